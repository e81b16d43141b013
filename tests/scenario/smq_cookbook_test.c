/* Runs every example in docs/smq.md on the small fabric that it describes. Each line shown must be
 * in the output, in order. Digits and spacing may differ: other tests check the figures. */
#include "sim/sim.h"
#include "sqlsm/base/status.h"
#include "sqlsm/base/text.h"
#include "support/smq.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static void let_storage_in(struct sim_sm *sm, const char *host)
{
    char *text =
        xasprintf("Default=0x7fff, ipoib: ALL=full;\n"
                  "storage=0x10, ipoib, rate=16: 0x%" PRIx64 "=full, 0x%" PRIx64 "=full;\n",
                  fabric_guid(sm->sim->fabric, "host7"), fabric_guid(sm->sim->fabric, host));

    sim_set_partitions(sm, text);
    free(text);
}

static struct sim_sm *live_through_a_morning(struct sim *sim)
{
    struct status_file status = {.role = "master", .replication = "off", .subnet_up = true};

    fabric_tree2(sim->fabric, 4, 3, 4);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "qos TRUE\nscrub_rate 0");

    let_storage_in(sm, "host2");
    sim_start(sm);
    sim_settle(sim);
    port_set_speed(fabric_port(sim->fabric, "host7", 1), EDR, 1);
    sim_run(sim, SECONDS(60));
    let_storage_in(sm, "host3");
    sim_reload(sm);
    sim_run(sim, SECONDS(60));
    assert_int_equal(sim_join(sim, "host7", IPOIB_BROADCAST), 0);
    assert_int_not_equal(sim_join(sim, "host7", "ff12:401b:8010::ffff:ffff"), 0);
    sim_run(sim, SECONDS(60));
    fabric_unlink(sim->fabric, "leaf3", 5);
    sim_settle(sim);
    status.guid = status.master_guid = sm->port->guid;
    assert_int_equal(status_file_write(sm->db_path, &status), 0);
    return sm;
}

/* Each run of digits becomes a 0 and each run of dashes one, and spaces go. */
static char *blurred(const char *text)
{
    char *out = xcalloc(strlen(text) + 2, 1), *end = out;

    for (*end = '\n'; *text; text++) {
        char next = isdigit((uint8_t)*text) ? '0' : *text;

        if (next != ' ' && !(next == *end && strchr("0-", next)))
            *++end = next;
    }
    return out;
}

/* Returns where the output goes on after that line. */
static const char *find_line(const char *rest, const char *shown, const char *command,
                             const char *output)
{
    char *line = xasprintf("%s\n", shown), *wanted = blurred(line);
    const char *found = strstr(rest, wanted);

    if (!found)
        fail_msg("$ %s\nshould show\n%s\nbut gave\n%s", command, shown, output);
    found += strlen(wanted) - 1;
    free(line);
    free(wanted);
    return found;
}

/* `lines` is just after the line that starts the command. */
static void run_example(const char *db, const char *first, char **lines)
{
    char command[2048] = "";

    text_append(command, sizeof(command), "%s", first);
    while (strncmp(*lines, "> ", 2) == 0)
        text_append(command, sizeof(command), "\n%s", strsep(lines, "\n") + 2);
    const char *output = smq_ok(db, "%s", command);
    char *all = blurred(output);
    const char *rest = all;

    while (strncmp(*lines, "$ ", 2) != 0 && strncmp(*lines, "```", 3) != 0) {
        const char *shown = strsep(lines, "\n");

        if (*shown && strcmp(shown + strspn(shown, " "), "...") != 0)
            rest = find_line(rest, shown, command, output);
    }
    free(all);
}

static void every_example_works_and_every_report_is_in_the_manual(void **state)
{
    const char *db = live_through_a_morning(*state)->db_path;
    char *manual = read_whole_file("docs/smq.md"), *rest = manual;
    char *reports = xstrdup(smq_ok(db, "smq --no-header reports | sed 's/ .*//; s/^/| `/'"));
    size_t n_examples = 0;

    for (char *names = reports, *name; *(name = strsep(&names, "\n"));)
        assert_contains(manual, name);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "$ ", 2) == 0) {
            run_example(db, line + 2, &rest);
            n_examples++;
        }
    }
    assert_true(n_examples >= 20);
    free(reports);
    free(manual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(every_example_works_and_every_report_is_in_the_manual),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
