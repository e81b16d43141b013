/* floating_sm_lid when SMPs are lost and SMs die: two Active ports never share the SM LID. Opening
 * databases is slow, so one pair goes through all of a test's takeovers. It tries only the Sets
 * unless it is given the argument `all`, as by `make soak-floating`. */
#include "sim/command.h"
#include "support/ha_scene.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <limits.h>

#define OPTIONS "floating_sm_lid TRUE\nscrub_rate 0\n"
#define FIRST_SET_OF_AN_SM UINT_MAX

static bool tries_all;

enum lost_part { NEITHER, REQUEST, REPLY };
enum extent {
    ONCE,
    FOR_GOOD,       /* With its retries, and whenever the same is asked again. */
    WITH_ALL_LATER, /* For good, and so is every other SMP to that device. */
};

struct loss {
    enum lost_part part;
    enum extent extent;
    unsigned nth; /* Of the SMPs sent since it was planned. */

    unsigned n_sent, n_lost, n_sets_of_sms;
    struct umad_smp first;
    const struct device *target; /* NULL until the first has been sent. */
};

struct trial {
    struct sim *sim;
    struct sim_sm *a, *b; /* b takes over from a. */
    struct loss loss;
    struct sim_answer answer;
};

static unsigned lid_of(const struct sim_sm *sm)
{
    return (unsigned)port_get(sm->port, PI_LID);
}

static const struct device *target_of(const struct device_port *at, const struct umad_smp *smp)
{
    for (unsigned hop = 1; at && hop <= smp->hop_cnt; hop++)
        at = at->device->ports[smp->initial_path[hop]].peer;
    return at ? at->device : NULL;
}

static bool loses(struct loss *loss, const struct device *target, const struct umad_smp *smp)
{
    bool same = smp->attr_id == loss->first.attr_id && smp->attr_mod == loss->first.attr_mod;
    bool lost = loss->target && target == loss->target &&
                (loss->extent == WITH_ALL_LATER ||
                 (same && (loss->extent == FOR_GOOD || loss->n_lost == 0)));

    loss->n_lost += lost;
    return lost;
}

static bool pass_request(void *context, const struct device_port *from, const struct mad *mad)
{
    struct trial *t = context;
    struct loss *loss = &t->loss;
    const struct umad_smp *smp = mad->data;

    if (smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE || smp->method == UMAD_METHOD_GET_RESP)
        return true;
    const struct device *target = target_of(from, smp);
    bool sets_an_sm = smp->method == UMAD_METHOD_SET &&
                      be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO &&
                      (target == t->a->port->device || target == t->b->port->device);
    bool counts = tries_all || smp->method == UMAD_METHOD_SET;

    loss->n_sets_of_sms += sets_an_sm;
    if ((counts && loss->n_sent++ == loss->nth) ||
        (loss->nth == FIRST_SET_OF_AN_SM && sets_an_sm && !loss->target)) {
        loss->first = *smp;
        loss->target = target;
    }
    return loss->part != REQUEST || !loses(loss, target, smp);
}

static bool pass_reply(void *context, const struct device_port *from, const struct mad *mad)
{
    struct trial *t = context;

    return t->loss.part != REPLY || !loses(&t->loss, from->device, mad->data);
}

static bool checked_step(const struct trial *t, int64_t until_us)
{
    bool stepped = sim_step(t->sim, until_us);
    unsigned lid = lid_of(t->a);

    if (lid != lid_of(t->b) || !port_is_active(t->a->port) || !port_is_active(t->b->port))
        return stepped;
    for_each_item (device, &t->sim->fabric->devices)
        if (port_get(fabric_end_port(t->sim->fabric, (*device)->name), PI_SM_LID) == lid)
            sim_fail(t->sim, "both SMs' ports are Active on LID %u, which is %s's SM LID", lid,
                     (*device)->name);
    return stepped;
}

static bool comes_up(const struct trial *t, const struct sim_sm *sm, int64_t limit_us)
{
    int64_t until_us = sim_now_us(t->sim) + limit_us;

    while (!sm->reached[SM_SUBNET_UP] && checked_step(t, until_us))
        continue;
    return sm->reached[SM_SUBNET_UP];
}

static void start_loss(struct trial *t, struct loss loss)
{
    sim_mark(t->sim);
    sim_remark(t->sim, "loss of part %d, to extent %d, of SMP %u", loss.part, loss.extent,
               loss.nth);
    t->loss = loss;
}

/* Ends the loss, and runs until a leads a sound fabric with b in step. */
static void recover(struct trial *t)
{
    struct sim *sim = t->sim;
    int64_t give_up_us = sim_now_us(sim) + SECONDS(120);

    t->loss.part = NEITHER;
    for_each_item (sm, &sim->sms)
        if ((*sm)->life == SIM_DEAD)
            sim_start(*sm);
        else
            sim_thaw(*sm);
    do {
        for (int64_t until_us = sim_now_us(sim) + SECONDS(2); checked_step(t, until_us);)
            assert_true(sim_now_us(sim) < give_up_us);
    } while (sim_master(sim) != t->a || !t->b->pair.in_step || fabric_check(t->a->port));
    assert_int_equal(sim_path(sim, "host2", "host4", 0)->status, 0);
}

static void bring_up(struct trial *t, struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 1, 2);
    *t = (struct trial){.sim = sim,
                        .a = sim_add_sm(sim, "host1", OPTIONS "sm_priority 10"),
                        .b = sim_add_sm(sim, "host3", OPTIONS "sm_priority 5")};
    sim_pair(t->a, t->b);
    sim->fabric->tap = pass_request;
    sim->fabric->reply_tap = pass_reply;
    sim->fabric->tap_context = t;
    recover(t);
    assert_int_equal(sim_join(sim, "host2", SCENE_GROUP), 0);
    recover(t);
}

static void lose_each_smp_in_turn(struct sim *sim, enum extent extent)
{
    struct trial t;

    bring_up(&t, sim);
    for (enum lost_part part = REQUEST; part <= REPLY; part++) {
        unsigned nth = 0;

        for (bool was_sent = true; was_sent; nth++) {
            unsigned sm_lid = lid_of(t.a);

            start_loss(&t, (struct loss){.part = part, .extent = extent, .nth = nth});
            sim_freeze(t.a);
            bool up = comes_up(&t, t.b, SECONDS(20));

            if (extent == ONCE)
                assert_true(up && lid_of(t.b) == sm_lid);
            was_sent = t.loss.n_sent > nth;
            recover(&t);
        }
        assert_true(nth > (tries_all ? 30 : 5));
    }
    scene_assert_led_by(t.a);
}

static void the_lid_moves_whichever_smp_is_lost_once(void **state)
{
    lose_each_smp_in_turn(*state, ONCE);
}

static void the_lid_is_never_shared_whichever_smp_is_lost_for_good(void **state)
{
    lose_each_smp_in_turn(*state, FOR_GOOD);
}

static void the_lid_is_never_shared_whichever_smp_is_a_devices_last(void **state)
{
    lose_each_smp_in_turn(*state, WITH_ALL_LATER);
}

static void the_lid_moves_if_only_the_old_ports_replies_to_its_set_are_lost(void **state)
{
    struct trial t;

    bring_up(&t, *state);
    unsigned sm_lid = lid_of(t.a);

    start_loss(&t,
               (struct loss){.part = REPLY, .extent = WITH_ALL_LATER, .nth = FIRST_SET_OF_AN_SM});
    sim_kill(t.a);
    sim_run_until(t.sim, t.loss.n_lost == 4);
    t.loss.part = NEITHER;
    assert_true(comes_up(&t, t.b, SECONDS(5)));
    assert_int_equal(lid_of(t.b), sm_lid);
    scene_assert_led_by(t.b);
}

/* It may have the old port's LID no more than the old port's new one, and cannot record a third. */
static void a_master_in_doubt_whose_disk_fails_waits_for_the_disk(void **state)
{
    struct trial t;

    bring_up(&t, *state);
    start_loss(&t,
               (struct loss){.part = REPLY, .extent = WITH_ALL_LATER, .nth = FIRST_SET_OF_AN_SM});
    sim_kill(t.a);
    sim_run_until(t.sim, t.loss.n_lost);
    sim_set_disk(t.b, DISK_FAILING);
    assert_true(comes_up(&t, t.b, SECONDS(20)));
    sim_set_disk(t.b, DISK_SOUND);
    sim_mark(t.sim);
    assert_true(comes_up(&t, t.b, SECONDS(20)));
    assert_int_equal(sim_path(t.sim, "host2", "host4", 0)->status, 0);
    recover(&t);
    scene_assert_led_by(t.a);
}

enum successor { B_AGAIN, A_WITH_OLD_ROWS, A_REBOOTED, A_IN_STEP };

/* a's port hears or answers nothing from its Set on. b dies after that many commits and Sets, or
 * for 0 at the first loss. Whoever follows gets no answer from the other's port. Returns false if b
 * had finished. */
static bool kill_during_exchange(struct trial *t, enum lost_part part, unsigned n_steps,
                                 enum successor successor)
{
    struct sim *sim = t->sim;
    struct sim_sm *next = successor == B_AGAIN ? t->b : t->a;
    int64_t give_up_us = sim_now_us(sim) + SECONDS(60);

    start_loss(t, (struct loss){.part = part, .extent = WITH_ALL_LATER, .nth = FIRST_SET_OF_AN_SM});
    if (successor == A_IN_STEP)
        sim_submit(t->a, &(struct command){.verb = COMMAND_HANDOVER}, &t->answer);
    else
        sim_kill(t->a);
    while ((n_steps ? t->b->commits + t->loss.n_sets_of_sms < n_steps : !t->loss.n_lost) &&
           !t->b->reached[SM_SUBNET_UP])
        assert_true(checked_step(t, give_up_us));
    bool finished = t->b->reached[SM_SUBNET_UP];

    sim_kill(t->b);
    sim_run(sim, MILLISECONDS(1));
    t->loss.part = REQUEST;
    t->loss.target = next->partner->port->device;
    if (successor == A_REBOOTED)
        fabric_reboot(sim->fabric, "host1");
    if (successor != A_IN_STEP)
        sim_start(next);
    sim_mark(sim);
    assert_true(comes_up(t, next, SECONDS(60)));
    assert_int_equal(sim_path(sim, "host2", "host4", 0)->status, 0);
    recover(t);
    return !finished;
}

static void the_lid_is_never_shared_whenever_the_new_master_dies(void **state)
{
    struct trial t;

    bring_up(&t, *state);
    for (enum successor successor = B_AGAIN; successor <= A_IN_STEP; successor++) {
        kill_during_exchange(&t, REPLY, 0, successor);
        for (enum lost_part part = NEITHER; tries_all && part <= REPLY; part++) {
            unsigned n_steps = 1;

            while (kill_during_exchange(&t, part, n_steps, successor))
                n_steps++;
            assert_true(n_steps > 3);
        }
    }
    scene_assert_led_by(t.a);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        sim_test(the_lid_moves_whichever_smp_is_lost_once),
        sim_test(the_lid_is_never_shared_whichever_smp_is_lost_for_good),
        sim_test(the_lid_is_never_shared_whichever_smp_is_a_devices_last),
        sim_test(the_lid_moves_if_only_the_old_ports_replies_to_its_set_are_lost),
        sim_test(a_master_in_doubt_whose_disk_fails_waits_for_the_disk),
        sim_test(the_lid_is_never_shared_whenever_the_new_master_dies),
    };

    tries_all = argc == 2 && strcmp(argv[1], "all") == 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
