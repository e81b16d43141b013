/* ServiceKeys, through restarts, takeovers and restores. */
#include "support/ha_scene.h"
#include "support/sa_client.h"
#include "support/smq.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SERVICE_ID = AT(0, 8), KEY_AT = 32, BY_IDENTITY = 0x7, WITH_KEY = 0x20 };
#define KEY "open sesame 123"
#define KEY_IN_HEX "6f70656e20736573616d652031323300"
#define OTHER_KEY "swordfish 45678"

static struct record keyed(struct sim *sim, const char *key)
{
    struct record record = with(record_of(SERVICE_ID, 1), AT(24, 2), 0xffff);

    put_gid(record.bytes + 8, fabric_guid(sim->fabric, "host4"));
    memcpy(record.bytes + KEY_AT, key, 16);
    return record;
}

static int set(struct sim *sim, const char *host, const char *key)
{
    return ask(sim, host, SET, SERVICE, BY_IDENTITY | WITH_KEY, keyed(sim, key))->status;
}

static const char *key_held(struct sim *sim)
{
    return (const char *)ask_trusted(sim, "host6", GET, SERVICE, 0, (struct record){0})->records +
           KEY_AT;
}

static const char *key_file(const struct sim_sm *sm)
{
    static char path[512];

    snprintf(path, sizeof(path), "%s.service.keys", sm->db_path);
    return path;
}

/* The key opens the service to a stranger, and another key does not. */
static void assert_guarded_by(struct sim *sim, const char *key, const char *wrong)
{
    assert_string_equal(key_held(sim), key);
    assert_int_equal(set(sim, "host5", wrong), DENIED);
    assert_int_equal(
        ask(sim, "host5", DELETE, SERVICE, BY_IDENTITY | WITH_KEY, keyed(sim, key))->status, 0);
}

static void take_over(struct scene s)
{
    sim_cut_power(s.a);
    sim_run_until(s.sim, sim_master(s.sim) == s.b);
    sim_settle(s.sim);
}

static void a_key_outlasts_a_restart_and_stays_out_of_every_copy(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct stat file;

    assert_int_not_equal(stat(key_file(sm), &file), 0);
    assert_int_equal(set(sim, "host4", KEY), 0);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(stat(key_file(sm), &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
    assert_string_equal(smq_ok(sm->db_path, "smq backup copy.db && smq bundle report.tgz >/dev/null"
                                            " && tar xzOf report.tgz >unpacked && "
                                            "grep -rlie sesame -e " KEY_IN_HEX " ."),
                        "./sm1.db.service.keys\n");

    unsigned commits = sm->commits;

    assert_int_equal(set(sim, "host4", KEY), 0);
    assert_int_equal(sm->commits, commits);
    assert_guarded_by(sim, KEY, OTHER_KEY);
}

static void the_standby_holds_a_key_once_it_is_answered(void **state)
{
    struct scene s = scene_up(*state, NULL);

    assert_int_equal(set(s.sim, "host4", OTHER_KEY), 0);
    assert_int_equal(set(s.sim, "host4", KEY), 0);
    sim_cut_power(s.a);
    sim_restart(s.b);
    sim_run_until(s.sim, sim_master(s.sim) == s.b);
    sim_settle(s.sim);
    assert_guarded_by(s.sim, KEY, OTHER_KEY);
}

static void a_new_standby_is_sent_the_keys_that_there_are(void **state)
{
    struct scene s = scene_up(*state, NULL);

    assert_int_equal(set(s.sim, "host4", KEY), 0);
    sim_kill(s.b);
    sim_remove_database(s.b);
    assert_int_equal(unlink(key_file(s.b)), 0);
    sim_start(s.b);
    scene_assert_led_by(s.a);
    take_over(s);
    assert_guarded_by(s.sim, KEY, OTHER_KEY);
}

static void an_old_key_file_opens_nothing_and_locks_no_owner_out(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(set(sim, "host4", OTHER_KEY), 0);
    smq_ok(sm->db_path, "cp sm1.db.service.keys old");
    assert_int_equal(set(sim, "host4", KEY), 0);
    sim_kill(sm);
    smq_ok(sm->db_path, "cp old sm1.db.service.keys");
    sim_start(sm);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "lacks the ServiceKeys of 1 services"), 1);
    assert_int_equal(set(sim, "host5", OTHER_KEY), DENIED);
    assert_int_equal(ask(sim, "host5", SET, SERVICE, BY_IDENTITY, keyed(sim, KEY))->status, DENIED);
    assert_int_equal(set(sim, "host4", KEY), 0);
    assert_guarded_by(sim, KEY, OTHER_KEY);
}

static void a_key_that_cannot_be_written_is_not_promised(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(mkdir(key_file(sm), 0700), 0);
    assert_int_not_equal(set(sim, "host4", KEY), 0);
    assert_int_not_equal(set(sim, "host4", KEY), 0);
    assert_int_equal(rmdir(key_file(sm)), 0);
    sim_run(sim, SECONDS(5));
    assert_int_equal(set(sim, "host4", KEY), 0);
    sim_restart(sm);
    sim_settle(sim);
    assert_guarded_by(sim, KEY, OTHER_KEY);
}

static void a_standby_that_cannot_write_a_key_is_out_of_step(void **state)
{
    struct scene s = scene_up(*state, NULL);

    assert_int_equal(mkdir(key_file(s.b), 0700), 0);
    assert_int_equal(set(s.sim, "host4", KEY), 0);
    for (unsigned i = 0; i < 20; i++) {
        assert_false(s.a->pair.in_step || s.b->pair.in_step);
        sim_run(s.sim, SECONDS(1) / 4);
    }
    assert_int_equal(rmdir(key_file(s.b)), 0);
    sim_run_until(s.sim, s.a->pair.in_step);
    sim_cut_power(s.a);
    sim_restart(s.b);
    sim_run_until(s.sim, sim_master(s.sim) == s.b);
    sim_settle(s.sim);
    assert_guarded_by(s.sim, KEY, OTHER_KEY);
}

static void a_line_that_a_crash_cut_short_harms_no_other(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(set(sim, "host4", OTHER_KEY), 0);
    sim_kill(sm);
    smq_ok(sm->db_path, "printf '0000000000000003 6f70' >>sm1.db.service.keys");
    sim_start(sm);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "service.keys:2: the line is not"), 1);
    assert_string_equal(key_held(sim), OTHER_KEY);
    assert_int_equal(set(sim, "host4", KEY), 0);
    sim_restart(sm);
    sim_settle(sim);
    assert_guarded_by(sim, KEY, OTHER_KEY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_key_outlasts_a_restart_and_stays_out_of_every_copy),
        sim_test(the_standby_holds_a_key_once_it_is_answered),
        sim_test(a_new_standby_is_sent_the_keys_that_there_are),
        sim_test(an_old_key_file_opens_nothing_and_locks_no_owner_out),
        sim_test(a_key_that_cannot_be_written_is_not_promised),
        sim_test(a_standby_that_cannot_write_a_key_is_out_of_step),
        sim_test(a_line_that_a_crash_cut_short_harms_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
