/* The hook, as a real program. Its deadline is on a clock that the test moves. */
#include "perfd_rig.h"

#include "../../tools/perfd/alerts.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ALERTS "SELECT event, kind, hook FROM alerts"

static char hook[4096];

static struct alerts *start_with_hook(struct rig *rig, const char *script)
{
    rig_start(rig, "");
    snprintf(hook, sizeof(hook), "%s.hook", rig->sm->db_path);
    smq_ok(rig->sm->db_path,
           "printf '#!/bin/sh\\ncd \"${0%%%%/*}\"\\n%%s\\n' '%s' >%s; chmod +x %s", script, hook,
           hook);
    return alerts_new(rig->counters, rig->sm->db_path, hook);
}

static void look(struct rig *rig, struct alerts *alerts)
{
    rig_sweep(rig);
    assert_true(alerts_look(alerts, sim_now_at_ms(rig->sim)));
}

static void run_hooks(struct alerts *alerts)
{
    while (alerts_step(alerts, 0))
        usleep(1000);
}

static void a_problem_is_told_once_as_it_appears_and_once_as_it_clears(void **state)
{
    struct rig *rig = *state;
    struct alerts *alerts = start_with_hook(rig, "cat >>told");

    fabric_describe(rig->sim->fabric, "host2", "a\"$(b)\\");
    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 9000;
    look(rig, alerts);
    alerts_free(alerts);
    rig_restart(rig);
    alerts = alerts_new(rig->counters, rig->sm->db_path, hook);
    rig_counters(rig, "host2", 1)[RCV_ERRORS] += 9000;
    look(rig, alerts);
    sim_run(rig->sim, SECONDS(7500));
    look(rig, alerts);
    run_hooks(alerts);
    assert_rows(rig, ALERTS, "appeared|bad_cable|done\ncleared|bad_cable|done");
    assert_string_equal(
        smq_ok(
            rig->sm->db_path,
            "while read -r line; do smq --no-header \"SELECT printf('%%s %%s %%d', :j ->> 'event', "
            ":j ->> 'level', :j ->> 'subject' = (SELECT subject FROM alerts))\" \"j=$line\"; "
            "done <told"),
        "appeared warning 1\ncleared warning 1\n");
    alerts_free(alerts);
}

static void a_hung_hook_holds_up_no_other_alert_and_is_killed(void **state)
{
    struct rig *rig = *state;
    struct alerts *alerts = start_with_hook(rig, "! grep -q bad_cable || sleep 600");

    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 9000;
    look(rig, alerts);
    assert_true(alerts_step(alerts, 0));
    fabric_unlink(rig->sim->fabric, "leaf2", 3);
    look(rig, alerts);
    while (strcmp(rig_sql(rig, ALERTS),
                  "appeared|bad_cable|waiting\nappeared|missing_cable|done") != 0)
        assert_true(alerts_step(alerts, 0));
    while (alerts_step(alerts, SECONDS(HOOK_TIMEOUT_S)))
        usleep(1000);
    assert_int_equal(sim_logged(rig->sim, "was killed after 60 s on alert 1"), 1);
    alerts_free(alerts);
}

static void a_failing_hook_gets_three_attempts(void **state)
{
    struct rig *rig = *state;
    struct alerts *alerts = start_with_hook(rig, "exit 7");

    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 9000;
    look(rig, alerts);
    for (int turn = 1; turn <= 5; turn++) {
        run_hooks(alerts);
        assert_int_equal(sim_logged(rig->sim, "exited with 7"), MIN(turn, 3));
        alerts_retry(alerts);
    }
    assert_rows(rig, ALERTS, "appeared|bad_cable|failed");
    alerts_free(alerts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_problem_is_told_once_as_it_appears_and_once_as_it_clears),
        rig_test(a_hung_hook_holds_up_no_other_alert_and_is_killed),
        rig_test(a_failing_hook_gets_three_attempts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
