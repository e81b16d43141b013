#include "perfd_rig.h"

#include "fabric/model.h"
#include "sqlsm/query/query.h"

struct arrival {
    struct mad mad;
    struct umad_packet packet;
};

static void arrive(void *context, const struct mad *mad)
{
    struct rig *rig = context;
    struct arrival arrival = {.mad = *mad};

    memcpy(&arrival.packet, mad->data, MIN(mad->length, sizeof(arrival.packet)));
    array_push(&rig->arrivals, arrival);
}

static int receive(void *context, int64_t wait_us, struct mad *out)
{
    struct rig *rig = context;
    int64_t until_us = sim_now_us(rig->sim) + wait_us;

    while (rig->n_taken == rig->arrivals.n)
        if (!sim_step(rig->sim, until_us))
            return -EAGAIN;
    struct arrival *arrival = &rig->arrivals.items[rig->n_taken++];

    *out = arrival->mad;
    out->data = &arrival->packet;
    return 0;
}

static int64_t now_us(void *context)
{
    return sim_now_us(((struct rig *)context)->sim);
}

static int64_t now_at_ms(void *context)
{
    const struct rig *rig = context;

    return sim_now_at_ms(rig->sim) + rig->clock_error_ms;
}

int rig_setup(void **state)
{
    struct rig *rig = xcalloc(1, sizeof(*rig));
    void *sim;

    sim_setup(&sim);
    rig->sim = sim;
    fabric_tree2(rig->sim->fabric, 2, 2, 2);
    *state = rig;
    return 0;
}

static void stop(struct rig *rig)
{
    if (rig->collector)
        collector_free(rig->collector);
    counters_close(rig->counters);
    agent_close(rig->agent);
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    void *sim = rig->sim;

    stop(rig);
    array_free(&rig->arrivals);
    free(rig->answer);
    free(rig);
    return sim_teardown(&sim);
}

void rig_restart(struct rig *rig)
{
    char *error;

    stop(rig);
    assert_int_equal(counters_open(rig->sm->db_path, &rig->counters, &error), 0);
    rig->agent = agent_open(rig->sm->port, false, arrive, rig);
    rig->agent->watched = true;
    rig->gate = (struct read_only){agent_transport(rig->agent), rig->settings.clears_saturated
                                                                    ? READ_ONLY_CLEARS_COUNTERS
                                                                    : READ_ONLY_NO_EXCEPTION};
    rig->outside =
        (struct outside){read_only_transport(&rig->gate), rig, receive, now_us, now_at_ms};
    rig->collector = collector_new(&rig->settings, &rig->outside, rig->counters);
}

void rig_start(struct rig *rig, const char *options)
{
    char *quiet = xasprintf("scrub_rate 0\nsweep_interval 0\n%s", options);

    if (rig->sm) {
        sim_set_options(rig->sm, quiet);
        sim_start(rig->sm);
        sim_settle(rig->sim);
    } else {
        rig->sm = sim_bring_up(rig->sim, "host1", quiet);
    }
    free(quiet);
    rig->settings = (struct collector_settings){.db_file = rig->sm->db_path,
                                                .port_guid = rig->sm->port->guid,
                                                .interval_ms = 60000,
                                                .max_bytes = INT32_MAX};
    rig_restart(rig);
    rig_sweep(rig);
}

void rig_sweep(struct rig *rig)
{
    char *error;

    sim_run(rig->sim, SECONDS(60));
    rig->arrivals.n = rig->n_taken = 0;
    if (collector_sweep(rig->collector, &rig->last, &error) != 0)
        sim_fail(rig->sim, "the sweep failed: %s", error);
}

uint64_t *rig_counters(struct rig *rig, const char *device, unsigned port)
{
    return fabric_port(rig->sim->fabric, device, port)->counters;
}

static int add_row(void *context, sqlite3_stmt *statement, bool row)
{
    FILE *text = context;

    for (int i = 0; row && i < sqlite3_column_count(statement); i++)
        fprintf(text, "%s%s", i ? "|" : ftell(text) ? "\n" : "", column_text(statement, i));
    return QUERY_OK;
}

const char *rig_sql_at(struct rig *rig, const char *at, const char *sql)
{
    struct session session = {.db_file = rig->sm->db_path, .at = at, .now_at_ms = now_at_ms(rig)};
    struct parameters none = {0};
    size_t size;

    free(rig->answer);
    FILE *text = open_memstream(&rig->answer, &size);

    if (session_open(&session) != QUERY_OK ||
        query_run(&session, "the test", sql, &none, add_row, text) != QUERY_OK)
        sim_fail(rig->sim, "%s", session.error);
    fclose(text);
    session_close(&session);
    return rig->answer;
}
