/* A dry run's counts, against what the real start then sends to the device model. */
#include "fabric/built_in.h"
#include "sim/process.h"
#include "sqlsm/daemon/dry_run.h"
#include "support/commands.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BASE "guid2lid_file (null)\nobserve_rate 0\n"
#define DEFAULT "Default=0x7fff, ipoib: ALL=full;\n"

struct run {
    struct rows rows;
    struct sim *sim;
    ARRAY(struct message *) inbox;
    size_t n_received;
    ARRAY(char *) cells;
    enum dry_run_result result;
};

static void no_columns(struct rows *rows, const char *const *names, size_t n)
{
    (void)rows, (void)names;
    assert_int_equal(n, 3);
}

static void keep_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    (void)size, (void)is_number;
    array_push(&((struct run *)rows)->cells, xstrdup(text ? text : ""));
}

static void arrive(void *context, const struct mad *mad)
{
    struct message *message = message_new(MESSAGE_MAD, mad->data, IB_MAD_SIZE);

    message->mad = *mad;
    message->mad.data = message->bytes;
    array_push(&((struct run *)context)->inbox, message);
}

static int receive(void *context, int wait_ms, struct mad *out)
{
    struct run *run = context;
    int64_t until_us = sim_now_us(run->sim) + 1000L * wait_ms;

    while (run->n_received == run->inbox.n)
        if (!sim_step(run->sim, until_us)) {
            sim_run(run->sim, until_us - sim_now_us(run->sim));
            return -EAGAIN;
        }
    *out = run->inbox.items[run->n_received++]->mad;
    return 0;
}

static int64_t now_us(void *run)
{
    return sim_now_us(((struct run *)run)->sim);
}

static int64_t now_at_ms(void *run)
{
    return sim_now_at_ms(((struct run *)run)->sim);
}

/* With no read-only transport in the way, so that any Set would be counted. */
static struct run rehearse(struct sim_sm *sm)
{
    struct run run = {{no_columns, keep_cell, NULL, false}, .sim = sm->sim};
    struct agent *agent = agent_open(sm->port, false, arrive, &run);
    char *error = NULL;
    const struct config *config = sim_load_config(sm, &error);
    const struct dry_run_fabric fabric = {{.context = &run,
                                           .transport = agent_transport(agent),
                                           .now_us = now_us,
                                           .now_at_ms = now_at_ms,
                                           .port_guid = sm->port->guid,
                                           .port = (uint8_t)sm->port->number},
                                          receive};

    sim_mark(sm->sim);
    run.result = dry_run_on_fabric(&fabric, config, sm->db_path, &run.rows, &error);
    assert_string_equal(error ? error : "", "");
    assert_int_equal(sm->sim->fabric->counters.all_sets, 0);
    agent_close(agent);
    cow_release(config);
    for_each_item (message, &run.inbox)
        message_free(*message);
    array_free(&run.inbox);
    return run;
}

static void run_free(struct run *run)
{
    for_each_item (cell, &run->cells)
        free(*cell);
    array_free(&run->cells);
}

static char **row_of(const struct run *run, const char *item)
{
    size_t at = 0;

    while (at < run->cells.n && strcmp(run->cells.items[at], item) != 0)
        at += 3;
    if (at == run->cells.n)
        sim_fail(run->sim, "no row %s", item);
    return &run->cells.items[at];
}

static unsigned long figure(const struct run *run, const char *item)
{
    assert_true(*row_of(run, item)[1]);
    return strtoul(row_of(run, item)[1], NULL, 10);
}

/* What the end ports hold, and what the Sets did to it. */
enum { KEYS_WATCHED = 8 };
struct holding {
    struct device_port *port;
    unsigned lid, reregisters, keys[KEYS_WATCHED];
};

static struct holding holding_of(struct device_port *port)
{
    struct holding holding = {port, (unsigned)port_get(port, PI_LID), port->reregisters, {0}};

    for (unsigned i = 0; i < KEYS_WATCHED; i++)
        holding.keys[i] = port_pkey(port, i);
    return holding;
}

/* 0 for no member, 1 for a limited one, 2 for a full one. */
static unsigned rank_in(const struct holding *holding, unsigned key)
{
    for (unsigned i = 0; i < KEYS_WATCHED; i++)
        if ((holding->keys[i] & IB_PKEY_BASE) == (key & IB_PKEY_BASE))
            return holding->keys[i] & IB_PKEY_FULL ? 2 : 1;
    return 0;
}

static unsigned count_better(const struct holding *a, const struct holding *b)
{
    unsigned n = 0;

    for (unsigned i = 0; i < KEYS_WATCHED; i++)
        n += (a->keys[i] & IB_PKEY_BASE) && rank_in(a, a->keys[i]) > rank_in(b, a->keys[i]);
    return n;
}

static unsigned count_moved(const struct holding *old, const struct holding *new)
{
    unsigned n = 0;

    for (unsigned i = 0; i < KEYS_WATCHED; i++)
        n += (old->keys[i] & IB_PKEY_BASE) && rank_in(new, old->keys[i]) &&
             ((old->keys[i] ^ new->keys[i]) & IB_PKEY_BASE);
    return n;
}

static bool count_restart(void *restarts, const struct device_port *from, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;

    (void)from;
    *(unsigned *)restarts +=
        smp->method == UMAD_METHOD_SET && smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
        be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO && ib_get(smp->data, PI_STATE) == IB_DOWN;
    return true;
}

static void assert_blocks_as_told(const struct run *run, const struct fabric_counters *counters)
{
    assert_int_equal(figure(run, "lft_blocks_to_write"), counters->sets[UMAD_SM_ATTR_LINEAR_FT]);
    assert_int_equal(figure(run, "mft_blocks_to_write"), counters->sets[UMAD_SM_ATTR_MCAST_FT]);
    assert_int_equal(figure(run, "pkey_blocks_to_write"), counters->sets[UMAD_SM_ATTR_PKEY_TABLE]);
    assert_int_equal(figure(run, "sl2vl_blocks_to_write"), counters->sets[UMAD_SM_ATTR_SLVL_TABLE]);
    assert_int_equal(figure(run, "vlarb_blocks_to_write"),
                     counters->sets[UMAD_SM_ATTR_VL_ARB_TABLE]);
}

/* Rehearses, starts, and compares. The caller frees the run. */
static struct run rehearse_and_start(struct sim_sm *sm, enum dry_run_result result)
{
    struct fabric *fabric = sm->sim->fabric;
    struct run run = rehearse(sm);
    ARRAY(struct holding) before = {0};
    unsigned restarts = 0, lids = 0, gained = 0, lost = 0, moved = 0, told = 0;

    for_each_item (device, &fabric->devices)
        array_push(&before, holding_of(fabric_end_port(fabric, (*device)->name)));
    fabric->tap = count_restart;
    fabric->tap_context = &restarts;
    sim_start(sm);
    sim_settle(sm->sim);
    fabric->tap = NULL;
    for_each_item (old, &before) {
        struct holding new = holding_of(old->port);

        lids += old->lid && old->lid != new.lid;
        gained += count_better(&new, old);
        lost += count_better(old, &new);
        told += new.reregisters - old->reregisters;
        moved += count_moved(old, &new);
    }
    array_free(&before);
    assert_int_equal(figure(&run, "lids_changed"), lids);
    assert_int_equal(figure(&run, "links_restarted"), restarts);
    assert_int_equal(figure(&run, "keys_gained"), gained);
    assert_int_equal(figure(&run, "keys_lost"), lost);
    assert_int_equal(figure(&run, "pkey_indices_moved"), moved);
    if (restarts == 0) { /* Otherwise the hosts leave the routes, and come back. */
        assert_blocks_as_told(&run, &fabric->counters);
        assert_int_equal(figure(&run, "ports_to_reregister"), told);
    }
    assert_int_equal(run.result, result);
    return run;
}

static void expect(struct sim_sm *sm, enum dry_run_result result, const char *item,
                   unsigned long value)
{
    struct run run = rehearse_and_start(sm, result);

    assert_int_equal(figure(&run, item), value);
    run_free(&run);
}

static void run_other_sm(struct sim *sim)
{
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host2"), IB_SM_MASTER, 0);

    foreign_sm_sweep(other);
    foreign_sm_stop(other);
}

static struct sim_sm *small_site(struct sim *sim, const char *options)
{
    fabric_tree2(sim->fabric, 4, 2, 3);
    run_other_sm(sim);
    return sim_add_sm(sim, "host1", options);
}

static void give_key(struct sim *sim, const char *host, unsigned index, unsigned key)
{
    ib_put(port_block(fabric_end_port(sim->fabric, host), TABLE_PKEY, 0), IB_FIELD(16 * index, 16),
           key);
}

static void damaged_trees_with_partitions_and_qos(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        struct sim *sim = sim_new(seed);
        char name[32], partitions[256];

        fabric_tree3(sim->fabric, 6);
        for (uint64_t i = 0; i < 5; i++) {
            snprintf(name, sizeof(name), "leaf%" PRIu64, 1 + 3 * i + seed % 3);
            fabric_unlink(sim->fabric, name, 4 + hash_u64(seed + i) % 3);
        }
        run_other_sm(sim);
        bool broken = seed % 3 == 0;

        if (broken)
            fabric_unlink(sim->fabric, "leaf17",
                          device_route(fabric_device(sim->fabric, "leaf17"),
                                       fabric_lid(sim->fabric, "host1")));
        sim_run(sim, SECONDS(1));
        struct sim_sm *sm = sim_add_sm(
            sim, "host1", seed % 2 ? BASE "qos TRUE\nadopt_routes TRUE" : BASE "qos TRUE");

        give_key(sim, "host7", 3, 0x8010);
        snprintf(partitions, sizeof(partitions),
                 DEFAULT "a=0x10, ipoib: 0x%" PRIx64 "=full; b=0x20: ALL_CAS;",
                 fabric_guid(sim->fabric, "host7"));
        sim_set_partitions(sm, partitions);
        struct run run = rehearse_and_start(sm, DRY_RUN_SAFE);

        assert_int_equal(figure(&run, "keys_gained"), 54);
        assert_int_equal(figure(&run, "unreachable_pairs_after"), 0);
        assert_int_equal(figure(&run, "unreachable_pairs_before") > 0, broken);
        assert_int_equal(figure(&run, "routes_adoptable"), !broken);
        assert_int_not_equal(figure(&run, "sl2vl_blocks_to_write"), 0);
        sim_assert_healthy(sim);
        run_free(&run);
        sim_free(sim);
    }
}

/* 65-port switches with an aggregation node each, and several cables from each leaf to a spine. */
static void an_ndr_fabric(void **state)
{
    enum { LEAVES = 8, SPINES = 4, HOSTS = 17, TRUNK = 4 };
    struct sim *sim = *state;
    char leaf[32], far[32];

    for (unsigned spine = 0; spine < SPINES; spine++) {
        snprintf(far, sizeof(far), "spine%u", spine + 1);
        fabric_add_switch(sim->fabric, far, 65);
    }
    for (unsigned i = 0; i < LEAVES; i++) {
        snprintf(leaf, sizeof(leaf), "leaf%u", i + 1);
        device_enhance_port0(fabric_add_switch(sim->fabric, leaf, 65));
        for (unsigned k = 0; k < HOSTS; k++) {
            snprintf(far, sizeof(far), "host%u", i * HOSTS + k + 1);
            fabric_add_host(sim->fabric, far, 1);
            fabric_link(sim->fabric, far, 1, leaf, k + 1);
        }
        for (unsigned k = i % 2; k < SPINES * TRUNK; k++) {
            snprintf(far, sizeof(far), "spine%u", k / TRUNK + 1);
            fabric_link(sim->fabric, leaf, 33 + k, far, i * TRUNK + k % TRUNK + 1);
        }
    }
    fabric_add_all_built_in(sim->fabric);
    run_other_sm(sim);
    expect(sim_add_sm(sim, "host1", BASE), DRY_RUN_SAFE, "hosts", (unsigned long)LEAVES * HOSTS);
}

static void a_fabric_that_has_had_no_sm(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 2, 3);
    expect(sim_add_sm(sim, "host1", BASE "qos TRUE"), DRY_RUN_SAFE, "lids_assigned", 18);
}

static void adopted_routes_cost_no_block(void **state)
{
    expect(small_site(*state, BASE "adopt_routes TRUE"), DRY_RUN_SAFE, "lft_blocks_to_write", 0);
}

static void a_new_lmc_changes_lids(void **state)
{
    struct run run = rehearse_and_start(small_site(*state, BASE "lmc 1"), DRY_RUN_DISTURBING);

    assert_int_not_equal(figure(&run, "lids_changed"), 0);
    run_free(&run);
}

static void fewer_vls_restart_links(void **state)
{
    expect(small_site(*state, BASE "max_op_vls 2"), DRY_RUN_DISTURBING, "links_restarted", 12);
}

static void a_key_that_becomes_limited_is_lost(void **state)
{
    struct sim_sm *sm = small_site(*state, BASE);

    give_key(*state, "host5", 1, 0x8010);
    sim_set_partitions(sm, DEFAULT "a=0x10: ALL_CAS=limited;");
    expect(sm, DRY_RUN_DISTURBING, "keys_lost", 1);
}

static void a_key_that_takes_index_0_moves_another(void **state)
{
    struct sim_sm *sm = small_site(*state, BASE);

    sim_set_partitions(sm, DEFAULT "a=0x10, indx0: ALL_CAS=full;");
    expect(sm, DRY_RUN_DISTURBING, "pkey_indices_moved", 12);
}

static void a_missing_partitions_file_is_named_with_its_cost(void **state)
{
    struct sim_sm *sm = small_site(*state, BASE);

    give_key(*state, "host5", 1, 0x8010);
    give_key(*state, "host6", 1, 0x8010);
    struct run run = rehearse(sm);

    assert_int_equal(run.result, DRY_RUN_DISTURBING);
    assert_non_null(strstr(row_of(&run, "start_refused")[2], SIM_PARTITIONS " is missing"));
    assert_int_equal(figure(&run, "keys_lost"), 2);
    run_free(&run);
}

static void a_restart_goes_by_the_database(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_site(sim, BASE "qos TRUE\nm_key 0x77\nm_key_protection_level 2");

    sim_set_partitions(sm, DEFAULT "a=0x10: ALL_CAS=full;");
    sim_start(sm);
    sim_settle(sim);
    sim_kill(sm);
    expect(sm, DRY_RUN_SAFE, "lft_blocks_to_write", 0);
    sim_kill(sm);
    fabric_unlink(sim->fabric, "leaf3", 4);
    sim_set_options(sm, BASE "qos TRUE\nm_key 0x78\nm_key_protection_level 2");
    expect(sm, DRY_RUN_SAFE, "unreachable_pairs_after", 0);
    sim_kill(sm);
    sim_set_partitions(sm, NULL);
    struct run run = rehearse(sm);

    assert_int_equal(run.result, DRY_RUN_DISTURBING);
    assert_non_null(strstr(row_of(&run, "policy_held")[2], SIM_PARTITIONS " is missing"));
    assert_int_equal(figure(&run, "keys_lost"), 12);
    run_free(&run);
}

static void an_observers_database_is_taken_as_a_start_takes_it(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_site(sim, BASE "observe TRUE");

    sim_start(sm);
    sim_settle(sim);
    sim_kill(sm);
    sim_set_options(sm, BASE "qos TRUE\nadopt_routes TRUE");
    expect(sm, DRY_RUN_SAFE, "lft_blocks_to_write", 0);
    sim_assert_healthy(sim);
}

static void a_second_switch_over_goes_by_the_fabric(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_site(sim, BASE "qos TRUE");

    sim_set_partitions(sm, DEFAULT "a=0x10: ALL_CAS=full;");
    sim_start(sm);
    sim_settle(sim);
    sim_kill(sm);
    run_other_sm(sim);
    expect(sm, DRY_RUN_SAFE, "keys_gained", 12);
}

static void what_is_unread_or_lacking_is_not_safe(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_site(sim, BASE "routing_engine ar_updn");
    struct run run = rehearse(sm);

    assert_int_equal(run.result, DRY_RUN_DISTURBING);
    assert_string_equal(row_of(&run, "feature_lost")[2], "adaptive routing");
    run_free(&run);
    sim_set_options(sm, BASE);
    fabric_device(sim->fabric, "leaf4")->silent = true;
    run = rehearse(sm);
    assert_int_equal(run.result, DRY_RUN_DISTURBING);
    assert_non_null(strstr(row_of(&run, "problem")[2], "silent"));
    run_free(&run);
}

static void what_commands_have_made_is_no_loss(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, BASE, DEFAULT);

    tenant_add(sm, "t1", 0x10, "host2 host3");
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_DRAIN, "spine1", 0));
    sim_settle(sim);
    sim_kill(sm);
    struct run run = rehearse(sm);

    assert_int_equal(figure(&run, "keys_lost"), 0);
    assert_int_equal(figure(&run, "lft_blocks_to_write"), 0);
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_trees_with_partitions_and_qos),
        sim_test(an_ndr_fabric),
        sim_test(a_fabric_that_has_had_no_sm),
        sim_test(adopted_routes_cost_no_block),
        sim_test(a_new_lmc_changes_lids),
        sim_test(fewer_vls_restart_links),
        sim_test(a_key_that_becomes_limited_is_lost),
        sim_test(a_key_that_takes_index_0_moves_another),
        sim_test(a_missing_partitions_file_is_named_with_its_cost),
        sim_test(a_restart_goes_by_the_database),
        sim_test(an_observers_database_is_taken_as_a_start_takes_it),
        sim_test(a_second_switch_over_goes_by_the_fabric),
        sim_test(what_is_unread_or_lacking_is_not_safe),
        sim_test(what_commands_have_made_is_no_loss),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
