/* From smctl's words to a command, on a real database and with no daemon to send it to. */
#include "../../src/client/parts.h"
#include "../../src/client/replacement.h"
#include "sim/sim.h"
#include "support/smq.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static struct sim_sm *sm;
static struct client client;

static void bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 2, 5);
    fabric_describe(sim->fabric, "host2", "gpu01 mlx5_0");
    fabric_describe(sim->fabric, "host6", "gpu01 mlx5_1");
    fabric_describe(sim->fabric, "host3", "gpu02.example.org HCA-1");
    fabric_describe(sim->fabric, "host7", "gpu02.example.org HCA-2");
    fabric_describe(sim->fabric, "host4", "localhost HCA-1");
    fabric_describe(sim->fabric, "host8", "localhost HCA-1");
    fabric_describe(sim->fabric, "host5", "rack[3], top");
    fabric_describe(sim->fabric, "host9", "gpu010 HCA-1");
    sm = sim_bring_up(sim, "host1", NULL);
}

static int run_words(char *const *list)
{
    struct client_words words;
    size_t n = 0;

    while (list[n])
        n++;
    client_close(&client);
    client = (struct client){.db_file = sm->db_path};
    int rc = client_read_words(&client, list, n, &words);

    rc = rc ? rc : client_run_words(&client, &words);
    array_free(&words.list);
    return rc;
}
#define run(...) run_words((char *[]){__VA_ARGS__, NULL})

/* The members' names, in the command's order. */
static const char *members_of(char *word)
{
    static char names[1024];

    assert_int_equal(run("partition", "add", "t", word), CLIENT_NO_DAEMON);
    names[0] = '\0';
    for_each_item (member, &client.command.partition.members)
        snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s;",
                 sim_sql(sm, "SELECT name FROM known_ports WHERE port_guid = '0x%016" PRIx64 "'",
                         member->guid));
    return names;
}

static const char *members_by_sql(const char *sql)
{
    char *word = xstrdup(sim_sql(sm, "%s", sql));
    const char *names = members_of(word);

    free(word);
    return names;
}

static void assert_both_rails(const char *names)
{
    assert_contains(names, "gpu01 mlx5_0;");
    assert_contains(names, "gpu01 mlx5_1;");
    assert_int_equal(client.command.partition.members.n, 2);
}

static void members_are_named_as_smq_and_slurm_name_them(void **state)
{
    struct sim *sim = *state;

    bring_up(sim);
    assert_both_rails(members_of("GPU01"));
    assert_both_rails(members_of("gpu01,gpu0[1]/1"));
    assert_string_equal(members_of("gpu01 mlx5_1"), "gpu01 mlx5_1;");
    assert_string_equal(members_of("gpu01 mlx5_1/1"), "gpu01 mlx5_1;");
    assert_string_equal(members_of("rack[3], top"), "rack[3], top;");
    assert_string_equal(members_of("host10\nleaf1,host1"), "host10;leaf1;host1;");
    assert_lacks(members_of("gpu[01-02]"), "gpu010");
    assert_int_equal(client.command.partition.members.n, 4);
    assert_string_equal(members_by_sql("SELECT lid FROM nodes WHERE name = 'host10'"), "host10;");
    assert_string_equal(members_by_sql("SELECT guid FROM nodes WHERE name = 'host10'"), "host10;");
    assert_string_equal(members_by_sql("SELECT port_guid FROM ports WHERE name = 'host10'"),
                        "host10;");
    assert_string_equal(members_of("0x2"), ";"); /* A port that is yet to come, not LID 2. */

    fabric_unlink(sim->fabric, "host6", 1);
    sim_settle(sim);
    assert_both_rails(members_of("gpu01"));
    fabric_unlink(sim->fabric, "host2", 1);
    sim_settle(sim);
    assert_both_rails(members_of("gpu01"));
    client_close(&client);
}

static void a_doubtful_member_fails_the_whole_command(void **state)
{
    bring_up(*state);
    assert_int_equal(run("partition", "add", "t", "gpu[01-03]"), CLIENT_FAILED);
    assert_int_equal(client.result.outcome, COMMAND_NOT_FOUND);
    assert_contains(client.result.text, "gpu03");
    assert_int_equal(run("partition", "add", "t", "localhost"), CLIENT_FAILED);
    assert_contains(client.result.text, "ambiguous");
    assert_int_equal(client.notes.n, 2);
    assert_int_equal(run("partition", "add", "t", "leaf1/2"), CLIENT_FAILED);
    assert_int_equal(run("partition", "add", "t", "gpu[01-"), CLIENT_USAGE);
    assert_int_equal(run("partition", "add", "t", "a[1-40000]", "b[1-40000]"), CLIENT_USAGE);
    /* An empty $SLURM_JOB_NODELIST must not mean the whole partition. */
    assert_int_equal(run("partition", "remove", "t", ""), CLIENT_USAGE);
    assert_int_equal(run("partition", "remove", "t", ","), CLIENT_USAGE);
    client_close(&client);
}

static void words_become_the_command_or_bad_usage(void **state)
{
    static char *const bad[][7] = {
        {NULL},
        {"partition"},
        {"partition", "add"},
        {"partition", "add", ""},
        {"partition", "add", "a\nb"},
        {"partition", "add", "t", "--limited"},
        {"partition", "add", "t", "--pkey", "0x8000"},
        {"partition", "add", "t", "--pkey", "010"},
        {"partition", "add", "t", "--sl", "16"},
        {"partition", "add", "t", "--mtu", "1500"},
        {"partition", "add", "t", "--rate", "100"},
        {"partition", "remove", "t", "--ipoib"},
        {"disable", "leaf1"},
        {"drain", "leaf1", "0"},
        {"drain", "leaf1", "1", "2"},
        {"revert", "last"},
        {"reload", "passwords"},
        {"reload", "--local", "drain"},
        {"sweep", "--frobnicate"},
        {"sweep", "-m"},
        /* Not without may_use_files: */
        {"sweep", "--db", "/tmp/other.db"},
        {"apply", "drain", "/etc/passwd"},
        {"pull"},
    };
    const struct command *command = &client.command;

    bring_up(*state);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (run_words(bad[i]) != CLIENT_USAGE || !*client.result.text)
            fail_msg("row %zu is taken: %s", i, client.result.text);
    run("-m", "why", "partition", "add", "--pkey=0x8010", "t", "host1", "--limited", "--index0",
        "--ipoib", "--sl", "0", "--mtu", "4096", "--rate", "16", "--force");
    assert_memory_equal(&command->partition.settings,
                        (&(struct partition_settings){true, true, 0, 5, 16}),
                        sizeof(struct partition_settings));
    assert_int_equal(command->partition.pkey, 0x10);
    assert_true(command->force && command->partition.members.items->index0);
    assert_int_equal(command->partition.members.items->membership, MEMBER_LIMITED);
    assert_string_equal(command->why, "why");

    assert_int_equal(run("drain", "leaf1", "6"), CLIENT_NO_DAEMON);
    assert_int_equal(command->port, 6);
    assert_true(command->node_guid ==
                strtoull(sim_sql(sm, "SELECT guid FROM nodes WHERE name = 'leaf1'"), NULL, 16));
    assert_int_equal(run("drain", "leaf1"), CLIENT_NO_DAEMON);
    assert_int_equal(command->port, 0);
    assert_int_equal(run("disable", "gpu01", "1"), CLIENT_FAILED);
    assert_contains(client.result.text, "2 adapters");
    client_close(&client);
}

static void pulled_options_leave_the_rest_of_the_file_alone(void **state)
{
    static const char text[] =
        "\xef\xbb\xbfLMC 1 # ours\r\n# lmc 3\nm_key 0x5\nextra TRUE\n qos\tTRUE";
    const struct blob *file = blob_new(text, strlen(text));
    const struct blob *merged = options_text_merge(file, "lmc 1\nqos TRUE\nsl 0 1\nextra TRUE\n",
                                                   "lmc 2\nqos TRUE\nsl 0 1\nsl 1 1\n");

    (void)state;
    assert_string_equal(blob_text(merged), "# LMC 1 # ours\r\n# lmc 3\nm_key 0x5\n# extra TRUE\n"
                                           " qos\tTRUE\nlmc 2\nsl 0 1\nsl 1 1\n");
    cow_release(merged);
    cow_release(file);
}

static void a_daemon_of_another_user_cannot_name_just_any_path(void **state)
{
    const struct sim *sim = *state;
    char *path = xasprintf("%s/crontab", sim->directory);
    struct client asker = {
        .db_file = sim->directory, .daemon_uid = geteuid() + 1, .daemon_gid = getegid() + 1};
    struct replacement replacement;
    char *error = replacement_begin(&replacement, path, &asker, false);

    assert_non_null(error);
    assert_contains(error, "to sqlsmd's group");
    replacement_end(&replacement);
    asker.daemon_gid = getegid();
    assert_null(replacement_begin(&replacement, path, &asker, false));
    replacement_end(&replacement);
    free(error);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(members_are_named_as_smq_and_slurm_name_them),
        sim_test(a_doubtful_member_fails_the_whole_command),
        sim_test(words_become_the_command_or_bad_usage),
        cmocka_unit_test(pulled_options_leave_the_rest_of_the_file_alone),
        sim_test(a_daemon_of_another_user_cannot_name_just_any_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
