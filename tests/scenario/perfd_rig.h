/* sqlsm-perfd's real collector beside a real SM, on the device model and its clock. The fabric is
 * two leaves of two hosts, and two spines; both programs are on host1. */
#pragma once

#include "../../tools/perfd/collector.h"
#include "sim/sim.h"
#include "sqlsm/mad/read_only.h"
#include "support/smq.h"

struct rig {
    struct sim *sim;
    struct sim_sm *sm;
    struct collector_settings settings;
    struct counters *counters;
    struct counter_sweep last;
    int64_t clock_error_ms;

    /* The rig's own. */
    struct collector *collector;
    struct agent *agent;
    struct read_only gate;
    struct outside outside;
    ARRAY(struct arrival) arrivals;
    size_t n_taken;
    char *answer;
};

int rig_setup(void **state); /* The fabric is built, and nothing is started. */
int rig_teardown(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

void rig_start(struct rig *rig, const char *options); /* Brings up the subnet, and sweeps once. */
void rig_restart(struct rig *rig);                    /* Only the collector. */
void rig_sweep(struct rig *rig);                      /* After a minute. */

uint64_t *rig_counters(struct rig *rig, const char *device, unsigned port);
/* Through the query library, at the sim's time; in the form of sim_sql. `at` may be NULL. */
const char *rig_sql_at(struct rig *rig, const char *at, const char *sql);
#define rig_sql(rig, sql) rig_sql_at(rig, NULL, sql)
#define assert_rows(rig, sql, rows) assert_string_equal(rig_sql(rig, sql), rows)
