#include "support/ha_scene.h"

#include <infiniband/umad_sm.h>

static struct sim_sm *add_sm(struct sim *sim, const char *host, int priority, const char *options)
{
    char *text = xasprintf("sm_priority %d\n%s", priority, options ? options : "");
    struct sim_sm *sm = sim_add_sm(sim, host, text);

    free(text);
    return sm;
}

struct scene scene_new(struct sim *sim, const char *options)
{
    struct scene scene = {.sim = sim};

    fabric_tree2(sim->fabric, 3, 2, 2);
    scene.a = add_sm(sim, "host1", 10, options);
    scene.b = add_sm(sim, "host3", 5, options);
    sim_pair(scene.a, scene.b);
    return scene;
}

struct scene scene_up(struct sim *sim, const char *options)
{
    static const char *const members[] = {"host2", "host4", "host5"};
    struct scene scene = scene_new(sim, options);

    sim_start(scene.a);
    sim_start(scene.b);
    sim_settle(sim);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        assert_int_equal(sim_join(sim, members[i], SCENE_GROUP), 0);
    sim_settle(sim);
    assert_true(sim_master(sim) == scene.a && scene.b->pair.in_step);
    sim_mark(sim);
    return scene;
}

void scene_assert_led_by(struct sim_sm *master)
{
    struct sim *sim = master->sim;
    struct sim_sm *partner = master->partner;

    sim_settle(sim);
    if (sim_master(sim) != master)
        sim_fail(sim, "%s is not the one master", master->port->device->name);
    sim_assert_healthy(sim);
    if (partner && partner->life == SIM_RUNNING && partner->pair.connected &&
        sm_state(partner->core) == IB_SM_STANDBY) {
        assert_true(partner->pair.in_step);
        sim_assert_passes(sim, sim_check_copies(master, partner));
    }
}

void scene_assert_nothing_reprogrammed(const struct sim *sim, unsigned takeovers)
{
    const struct fabric_counters *counters = &sim->fabric->counters;

    if (counters->all_sets != counters->sets[UMAD_SM_ATTR_PORT_INFO])
        sim_fail((struct sim *)sim, "%lu Sets were not of PortInfo",
                 counters->all_sets - counters->sets[UMAD_SM_ATTR_PORT_INFO]);
    assert_in_range(counters->all_sets, 0, takeovers * sim->fabric->devices.n);
}
