#include "../../src/ha/frame.h"
#include "support/db_writer_pair.h"

#include <string.h>
#include <sys/stat.h>

#define PROMPT_US INT64_C(10000)

static const struct embedded_file next_schema[] = {
    {"test", "CREATE TABLE novelty(id INTEGER PRIMARY KEY) STRICT;"}, {NULL, NULL}};

static void assert_recovers(struct pair *pair)
{
    pair_settle(pair);
    assert_true(pair->a.state.in_step && pair->b.state.in_step);
    pair_assert_equal(pair);
}

static void add_ballast(struct side *side, size_t size)
{
    struct blob *bytes = blob_new(NULL, size);

    memset(bytes->bytes, (int)side->pair->episode, size);
    cow_replace(&side->live->router_memory, bytes);
    side_submit(side);
}

static void alone_it_commits_at_once_and_only_while_it_leads(void **state)
{
    struct pair *pair = *state;
    struct side *a = &pair->a;

    side_stop(&pair->b);
    side_lead(a);
    assert_true(side_commit(a) < PROMPT_US);
    uint64_t prefix = a->live->prefix;

    side_follow(a);
    side_commit(a);
    assert_int_equal(a->failed, 1);
    side_kill(a);
    side_start(a);
    side_load(a);
    assert_int_equal(a->live->prefix, prefix);
}

static void a_commit_is_answered_only_when_both_disks_hold_it(void **state)
{
    struct pair *pair = pair_in_step(state);

    pair->latency_us = 50000;
    assert_true(side_commit(&pair->a) >= 2 * pair->latency_us);
    side_kill(&pair->a);
    side_kill(&pair->b);
    side_start(&pair->b);
    side_load(&pair->b);
    assert_int_equal(pair->b.live->prefix, pair->a.live->prefix);
    pair_assert_equal(pair);
}

static void a_settled_pair_writes_nothing(void **state)
{
    struct pair *pair = pair_in_step(state);
    char *path = xasprintf("%s.status", pair->a.path);
    struct stat before, after;

    pair_run(pair, 5000000);
    uint64_t writes = fault_vfs_writes(pair->a.disk) + fault_vfs_writes(pair->b.disk);
    assert_int_equal(stat(path, &before), 0);
    pair_run(pair, 130000000);
    assert_int_equal(fault_vfs_writes(pair->a.disk) + fault_vfs_writes(pair->b.disk), writes);
    side_commit(&pair->a);
    assert_int_equal(stat(path, &after), 0);
    assert_memory_equal(&before.st_mtim, &after.st_mtim, sizeof(before.st_mtim));
    assert_string_equal(side_status(&pair->a).replication, "in step");
    assert_string_equal(side_status(&pair->b).role, "standby");
    assert_int_equal(side_status(&pair->b).master_guid, pair->a.guid);
    free(path);
}

static void a_killed_standby_costs_one_grace_and_returns_without_a_seed(void **state)
{
    struct pair *pair = pair_in_step(state);

    side_kill(&pair->b);
    assert_in_range(side_commit(&pair->a), PAIR_GRACE_US, PAIR_GRACE_US + PROMPT_US);
    assert_true(side_commit(&pair->a) < PROMPT_US);
    assert_false(pair->a.state.in_step || pair->a.state.ready_for_handover);
    assert_true(pair_logged("dropped"));
    pair_run(pair, 2000000);
    assert_string_equal(side_status(&pair->a).replication, "disconnected");
    assert_int_equal(side_status(&pair->a).lag, 2);

    side_start(&pair->b);
    side_follow(&pair->b);
    assert_recovers(pair);
    assert_int_equal(pair->sent[FRAME_SEED], 0);
}

static void a_standby_that_says_goodbye_costs_no_grace(void **state)
{
    struct pair *pair = pair_in_step(state);

    side_stop(&pair->b);
    assert_true(side_commit(&pair->a) < PROMPT_US);
    assert_string_equal(side_status(&pair->b).role, "stopped");
}

static void a_new_master_whose_partner_is_gone_waits_for_nobody(void **state)
{
    struct pair *pair = pair_in_step(state);
    int64_t death_us = pair->now_us;

    side_kill(&pair->a);
    pair_run(pair, PROMPT_US);
    assert_false(pair->b.state.connected || pair->b.state.in_step);
    assert_in_range(pair->b.state.safe_until_us, death_us + PAIR_GRACE_US / 2,
                    death_us + PAIR_GRACE_US);
    side_lead(&pair->b);
    side_commit(&pair->b);
    assert_true(pair->now_us - death_us < 3 * PROMPT_US);
}

static void a_frozen_standby_is_dropped_in_bounded_time_and_told_so(void **state)
{
    struct pair *pair = pair_in_step(state);

    pair->b.frozen = true;
    assert_in_range(side_commit(&pair->a), PAIR_TIMEOUT_US,
                    PAIR_TIMEOUT_US + PAIR_GRACE_US + PROMPT_US);
    for (int i = 0; i < 20; i++)
        assert_true(side_commit(&pair->a) < PROMPT_US);
    pair->b.frozen = false;
    pair_run(pair, 1);
    assert_false(pair->b.state.in_step);
    assert_int_equal(pair->b.state.safe_until_us, 0);
    assert_recovers(pair);
}

static void a_standby_that_is_always_slow_seldom_stalls_the_master(void **state)
{
    struct pair *pair = pair_in_step(state);
    int64_t stalled_us = 0;

    pair->latency_us = PAIR_TIMEOUT_US * 3 / 4;
    for (int i = 0; i < 100; i++) {
        stalled_us += side_commit(&pair->a);
        pair_run(pair, 1000000);
    }
    assert_true(stalled_us < 10 * (PAIR_TIMEOUT_US + PAIR_GRACE_US));
}

/* Whatever befalls the connection, the standby never counts on a commit that it lacks. */
static void the_lease_never_covers_a_commit_answered_alone(void **state)
{
    struct pair *pair = pair_in_step(state);
    struct side *a = &pair->a, *b = &pair->b;
    unsigned alone = 0;

    for (int round = 0; round < 60; round++) {
        pair->latency_us = random_below(&pair->seed, 100000);
        pair_run(pair, 300000 + random_below(&pair->seed, 100000));
        pair->stalled = round % 2;
        pair_cut(pair, !pair->stalled);
        if (round % 3 == 0) { /* A restart does not void the promise. */
            side_kill(a);
            side_start(a);
            side_lead(a);
        }
        side_commit(a);
        alone += b->state.safe_until_us != 0;
        assert_false(b->state.in_step);
        assert_true(b->state.safe_until_us <= pair->now_us);
        pair->stalled = false;
        pair->latency_us = 0;
        pair_cut(pair, false);
        pair_settle(pair);
    }
    assert_int_equal(alone, 60);
    assert_recovers(pair);
}

static void a_standby_is_seeded_and_closes_in_under_steady_load(void **state)
{
    struct pair *pair = *state;
    struct side *a = &pair->a;

    pair->latency_us = 5000;
    side_stop(&pair->b);
    side_lead(a);
    add_ballast(a, 6 << 20);
    pair_run(pair, PROMPT_US);
    side_start(&pair->b);
    side_follow(&pair->b);
    for (int i = 0; !pair->b.state.in_step; i++) {
        assert_true(i < 1000);
        a->live->prefix++;
        side_submit(a);
        pair_run(pair, 2000);
        assert_true(a->submitted - a->committed < 20);
    }
    assert_true(pair->sent[FRAME_SEED] > 24);
    assert_recovers(pair);
}

static void a_changeset_larger_than_the_window_arrives_whole(void **state)
{
    struct pair *pair = pair_in_step(state);

    add_ballast(&pair->a, 5 << 20);
    assert_recovers(pair);
    assert_int_equal(pair->sent[FRAME_SEED], 0);
}

static void a_standby_too_far_behind_is_seeded_again(void **state)
{
    struct pair *pair = pair_in_step(state);

    side_stop(&pair->b);
    for (int i = 0; i < 5; i++)
        add_ballast(&pair->a, 8 << 20);
    pair_run(pair, PROMPT_US);
    side_start(&pair->b);
    side_follow(&pair->b);
    assert_recovers(pair);
    assert_true(pair->sent[FRAME_SEED] > 0);
    assert_false(pair_has_file(pair, "*diverged*"));
}

static void handovers_lose_nothing_and_need_no_seed(void **state)
{
    struct pair *pair = pair_in_step(state);
    struct side *master = &pair->a, *standby = &pair->b;

    for (int round = 0; round < 10; round++) {
        struct side *old = master;

        side_commit(master);
        assert_true(master->state.ready_for_handover);
        side_follow(master);
        pair_run(pair, PROMPT_US);
        side_lead(standby);
        assert_true(standby->state_when_loaded.in_step);
        assert_int_equal(standby->live->prefix, master->live->prefix);
        assert_true(side_commit(standby) < PROMPT_US);
        master = standby;
        standby = old;
        pair_settle(pair);
    }
    assert_int_equal(pair->sent[FRAME_SEED], 0);
    assert_recovers(pair);
}

static void a_commit_fails_if_we_stop_leading_before_it_is_safe(void **state)
{
    struct pair *pair = pair_in_step(state);

    pair->stalled = true;
    side_edit(&pair->a);
    side_submit(&pair->a);
    pair_run(pair, PROMPT_US);
    side_follow(&pair->a);
    assert_int_equal(pair->a.failed, 1);
}

static void split(struct pair *pair)
{
    pair_cut(pair, true);
    side_lead(&pair->b);
    side_commit(&pair->a);
    side_commit(&pair->b);
    pair_cut(pair, false);
    pair_run(pair, PROMPT_US);
    assert_true(pair->a.state.fenced);
    assert_false(pair->b.state.fenced);
}

static void a_deposed_master_is_fenced_and_its_rows_are_kept_aside(void **state)
{
    struct pair *pair = pair_in_step(state);

    split(pair);
    side_commit(&pair->a);
    assert_false(pair->a.state.in_step || pair->b.state.in_step);
    side_follow(&pair->a);
    assert_recovers(pair);
    assert_true(pair_has_file(pair, "a.db.diverged-*"));
    assert_false(pair_has_file(pair, "b.db.diverged-*"));
}

static void the_fabric_may_choose_the_master_of_the_earlier_term(void **state)
{
    struct pair *pair = pair_in_step(state);

    split(pair);
    side_follow(&pair->b);
    pair_settle(pair);
    assert_false(pair->a.state.fenced);
    assert_recovers(pair);
    assert_true(pair_has_file(pair, "b.db.diverged-*"));
}

static void send_to(struct side *side, const struct frame *frame)
{
    array_push(&side->inbox, (struct in_transit){side->pair->now_us, frame_encode(frame)});
}

static void a_changeset_from_an_older_term_is_refused(void **state)
{
    struct pair *pair = pair_in_step(state);
    struct frame beat;

    while (pair->a.inbox.n == 0)
        pair_run(pair, 1);
    const struct blob *wire = pair->a.inbox.items[0].frame;
    assert_true(frame_decode(wire->bytes, wire->size, &beat));
    struct piece piece = {beat.heartbeat.session, .is_last = true,
                          .schema_version = beat.heartbeat.schema_version, beat.heartbeat.position,
                          beat.heartbeat.position};

    piece.to.term--;
    piece.to.sequence++;
    send_to(&pair->b, &(struct frame){FRAME_CHANGESET, .piece = piece});
    pair_run(pair, PROMPT_US);
    assert_true(pair_logged("from an older term"));
    assert_false(pair->b.state.in_step);
    assert_recovers(pair);
}

static void a_malformed_frame_closes_the_connection_and_an_unknown_one_does_not(void **state)
{
    struct pair *pair = pair_in_step(state);

    array_push(&pair->b.inbox, (struct in_transit){0, blob_new("\x7f later", 7)});
    pair_run(pair, PROMPT_US);
    assert_false(pair_logged("closing"));
    array_push(&pair->b.inbox, (struct in_transit){0, blob_new("\x01 short", 7)});
    pair_run(pair, PROMPT_US);
    assert_true(pair_logged("malformed"));
    assert_recovers(pair);
}

static void a_standby_whose_disk_fails_steps_aside_until_it_is_mended(void **state)
{
    struct pair *pair = pair_in_step(state);

    fault_vfs_set(pair->b.disk, DISK_FAILING);
    for (int i = 0; i < 20; i++) {
        assert_true(side_commit(&pair->a) < PROMPT_US);
        assert_false(pair->b.state.in_step);
        pair_run(pair, 100000);
    }
    fault_vfs_set(pair->b.disk, DISK_SOUND);
    assert_recovers(pair);
}

static void the_standby_catches_up_with_a_master_whose_disk_failed(void **state)
{
    struct pair *pair = pair_in_step(state);

    fault_vfs_set(pair->a.disk, DISK_FAILING);
    side_commit(&pair->a);
    assert_int_equal(pair->a.failed, 1);
    assert_true(pair->a.state.ready_for_handover);
    fault_vfs_set(pair->a.disk, DISK_SOUND);
    side_commit(&pair->a);
    assert_int_equal(pair->a.failed, 1);
    assert_recovers(pair);
}

static void an_sm_that_lost_its_database_starts_from_the_standbys_copy(void **state)
{
    struct pair *pair = pair_in_step(state);
    uint64_t prefix = pair->a.live->prefix;

    side_kill(&pair->a);
    side_lose_database(&pair->a);
    side_start(&pair->a);
    side_lead(&pair->a);
    assert_int_equal(pair->a.live->prefix, prefix);
    assert_true(pair->a.old_copy);
    assert_recovers(pair);
    assert_false(pair_has_file(pair, "*diverged*"));
}

static void damage(struct side *side, const char *table)
{
    char *command = xasprintf(
        "db=%s; page=$(sqlite3 -readonly $db \"SELECT rootpage FROM sqlite_schema WHERE name = "
        "'%s'\"); yes | dd of=$db bs=4096 seek=$((page - 1)) count=1 conv=notrunc status=none "
        "iflag=fullblock",
        side->path, table);

    assert_int_equal(system(command), 0);
    free(command);
}

static void damage_in_the_masters_history_does_not_keep_a_standby_out(void **state)
{
    struct pair *pair = *state;
    struct side *a = &pair->a;

    side_lead(a);
    for (int i = 0; i < 10; i++)
        side_commit(a);
    uint64_t prefix = a->live->prefix;

    side_stop(a);
    damage(a, "service_past");
    side_start(a);
    side_lead(a);
    assert_false(pair_has_file(pair, "a.db.damaged-*"));
    side_follow(&pair->b);
    pair_settle(pair);
    assert_true(a->state.ready_for_handover && pair_has_file(pair, "a.db.damaged-*"));
    side_kill(a);
    side_load(&pair->b);
    assert_int_equal(pair->b.live->prefix, prefix);
}

static void spoil_a_seed(const struct blob **frame)
{
    enum { SPOILT_AT = 8192, SPOILT_BYTES = 8192 };

    if ((*frame)->bytes[0] == FRAME_SEED && (*frame)->size > SPOILT_AT + SPOILT_BYTES)
        memset(((struct blob *)cow_edit(frame))->bytes + SPOILT_AT, 'y', SPOILT_BYTES);
}

static void a_seed_that_is_damaged_on_its_way_costs_the_master_no_history(void **state)
{
    struct pair *pair = *state;

    side_lead(&pair->a);
    side_commit(&pair->a);
    side_stop(&pair->a); /* So that it holds no changesets to send instead. */
    side_start(&pair->a);
    side_lead(&pair->a);
    pair->meddle = spoil_a_seed;
    side_follow(&pair->b);
    pair_run(pair, 500000);
    assert_false(pair->b.state.in_step);
    pair->meddle = NULL;
    assert_recovers(pair);
    assert_true(pair_logged("was damaged: checking"));
    assert_false(pair_has_file(pair, "*damaged*"));
}

static void a_diverged_database_too_damaged_to_copy_is_renamed(void **state)
{
    struct pair *pair = pair_in_step(state);

    split(pair);
    pair_run(pair, 3000000); /* Until its log has been moved into the file. */
    damage(&pair->a, "identity");
    side_follow(&pair->a);
    assert_recovers(pair);
    assert_true(pair_has_file(pair, "a.db.d[ai]*"));
}

static void restart_with(struct side *side, const struct embedded_file *migrations)
{
    side_stop(side);
    side->migrations = migrations;
    side_start(side);
    side_follow(side);
    pair_settle(side->pair);
}

/* Leaves b as master on the next schema, and a as its standby on this one. */
static uint64_t upgrade_the_standby_and_hand_over(struct pair *pair)
{
    restart_with(&pair->b, next_schema);
    assert_true(pair_has_file(pair, "b.db.before-v*"));
    pair->sent[FRAME_CHANGESET] = 0;
    for (int i = 0; i < 3; i++) {
        assert_true(side_commit(&pair->a) < PROMPT_US);
        assert_false(pair->a.state.ready_for_handover || pair->b.state.in_step);
        pair_settle(pair);
        assert_true(pair->a.state.ready_for_handover);
    }
    side_follow(&pair->a);
    side_lead(&pair->b);
    assert_true(pair->b.state_when_loaded.in_step);
    assert_int_equal(pair->b.live->prefix, pair->a.live->prefix);

    side_commit(&pair->b);
    pair_settle(pair);
    assert_false(pair->a.state.in_step || pair->b.state.ready_for_handover);
    assert_string_equal(side_status(&pair->a).replication, "schema differs");
    assert_true(pair_logged("upgrade this SM"));
    assert_int_equal(pair->sent[FRAME_CHANGESET], 0);
    return pair->a.live->prefix;
}

static void a_pair_is_upgraded_one_at_a_time(void **state)
{
    struct pair *pair = pair_in_step(state);

    upgrade_the_standby_and_hand_over(pair);
    restart_with(&pair->a, next_schema);
    side_commit(&pair->b);
    assert_recovers(pair);
}

static void an_upgrade_is_rolled_back_from_the_copy_made_before_it(void **state)
{
    struct pair *pair = pair_in_step(state);
    uint64_t prefix = upgrade_the_standby_and_hand_over(pair);

    side_stop(&pair->b);
    side_lead(&pair->a);
    assert_false(pair->a.state_when_loaded.in_step);
    assert_int_equal(pair->a.live->prefix, prefix);
    side_commit(&pair->a);

    char *command = xasprintf("cd %s && rm -f b.db-* && mv b.db.before-v* b.db", pair->folder);
    assert_int_equal(system(command), 0);
    free(command);
    restart_with(&pair->b, NULL);
    assert_recovers(pair);
}

static void differing_policy_and_keys_are_reported_before_they_matter(void **state)
{
    struct pair *pair = pair_in_step(state);

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_replace(&pair->a.live->policy[kind], cow_retain(pair->config->documents[kind]));
    side_submit(&pair->a);
    pair_settle(pair);
    assert_string_equal(side_status(&pair->b).policy_differs, "");

    side_configure(&pair->b, pair_config("m_key 0x1234", "red=0x10: ALL;"));
    pair_settle(pair);
    assert_string_equal(side_status(&pair->b).policy_differs,
                        document_kind_name(DOCUMENT_PARTITIONS));
    assert_string_equal(side_status(&pair->a).policy_differs, "");
    assert_false(pair_logged("differs"));
    pair_run(pair, 30 * 1000000);
    assert_true(pair_logged("differs from that in force") && pair_logged("m_key"));
    assert_false(pair_logged("1234"));

    side_configure(&pair->b, pair_config("", ""));
    pair_settle(pair);
    assert_string_equal(side_status(&pair->b).policy_differs, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(alone_it_commits_at_once_and_only_while_it_leads),
        pair_test(a_commit_is_answered_only_when_both_disks_hold_it),
        pair_test(a_settled_pair_writes_nothing),
        pair_test(a_killed_standby_costs_one_grace_and_returns_without_a_seed),
        pair_test(a_standby_that_says_goodbye_costs_no_grace),
        pair_test(a_new_master_whose_partner_is_gone_waits_for_nobody),
        pair_test(a_frozen_standby_is_dropped_in_bounded_time_and_told_so),
        pair_test(a_standby_that_is_always_slow_seldom_stalls_the_master),
        pair_test(the_lease_never_covers_a_commit_answered_alone),
        pair_test(a_standby_is_seeded_and_closes_in_under_steady_load),
        pair_test(a_changeset_larger_than_the_window_arrives_whole),
        pair_test(a_standby_too_far_behind_is_seeded_again),
        pair_test(handovers_lose_nothing_and_need_no_seed),
        pair_test(a_commit_fails_if_we_stop_leading_before_it_is_safe),
        pair_test(a_deposed_master_is_fenced_and_its_rows_are_kept_aside),
        pair_test(the_fabric_may_choose_the_master_of_the_earlier_term),
        pair_test(a_changeset_from_an_older_term_is_refused),
        pair_test(a_malformed_frame_closes_the_connection_and_an_unknown_one_does_not),
        pair_test(a_standby_whose_disk_fails_steps_aside_until_it_is_mended),
        pair_test(the_standby_catches_up_with_a_master_whose_disk_failed),
        pair_test(an_sm_that_lost_its_database_starts_from_the_standbys_copy),
        pair_test(damage_in_the_masters_history_does_not_keep_a_standby_out),
        pair_test(a_seed_that_is_damaged_on_its_way_costs_the_master_no_history),
        pair_test(a_diverged_database_too_damaged_to_copy_is_renamed),
        pair_test(a_pair_is_upgraded_one_at_a_time),
        pair_test(an_upgrade_is_rolled_back_from_the_copy_made_before_it),
        pair_test(differing_policy_and_keys_are_reported_before_they_matter),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
