/* However the standby or its connection misbehaves, the master's commits wait little, and ever
 * less. */
#include "../../src/ha/frame.h"
#include "support/db_writer_pair.h"

#define SECOND_US INT64_C(1000000)
#define ONE_WAIT_US (PAIR_TIMEOUT_US + PAIR_GRACE_US + 10000)

static int64_t commit_little(struct side *side)
{
    int64_t began_us = side->pair->now_us;

    side->live->prefix++;
    side_submit(side);
    while (side->committed < side->submitted) {
        assert_true(side->pair->now_us - began_us <= ONE_WAIT_US);
        pair_run(side->pair, 1);
    }
    return side->pair->now_us - began_us;
}

static void a_connection_that_carries_only_the_standbys_words_costs_one_wait(void **state)
{
    struct pair *pair = pair_in_step(state);

    pair->b.deaf = true;
    commit_little(&pair->a);
    for (int i = 0; i < 8; i++) {
        assert_true(commit_little(&pair->a) < 10000);
        assert_false(pair->a.state.in_step);
        pair_run(pair, SECOND_US);
    }
    pair->b.deaf = false;
    pair_settle(pair);
    pair_assert_equal(pair);
}

static void close_the_connection(struct pair *pair, bool bad)
{
    pair_cut(pair, bad);
}

static void freeze_the_standby(struct pair *pair, bool bad)
{
    pair->b.frozen = bad;
}

static void crash_the_standby(struct pair *pair, bool bad)
{
    if (bad) {
        side_kill(&pair->b);
    } else {
        side_start(&pair->b);
        side_follow(&pair->b);
    }
}

static int64_t fail_once(struct pair *pair, void (*fault)(struct pair *, bool))
{
    fault(pair, true);
    commit_little(&pair->a);
    fault(pair, false);
    int64_t mended_us = pair->now_us;

    pair_settle(pair);
    return pair->now_us - mended_us;
}

static void each_fault_of_any_kind_doubles_the_time_out_of_step(void **state)
{
    void (*const faults[])(struct pair *, bool) = {close_the_connection, crash_the_standby,
                                                   freeze_the_standby};
    struct pair *pair = pair_in_step(state);

    assert_true(fail_once(pair, close_the_connection) < SECOND_US / 10);
    for (size_t i = 0; i < 2 * COUNT_OF(faults); i++)
        assert_in_range(fail_once(pair, faults[i % COUNT_OF(faults)]) + PAIR_GRACE_US,
                        (SECOND_US << i) - SECOND_US / 10, (SECOND_US << i) + SECOND_US / 2);
    pair_run(pair, 601 * SECOND_US);
    assert_true(fail_once(pair, close_the_connection) < SECOND_US / 10);
}

static void faults_that_hold_up_no_commit_are_not_held_against_the_standby(void **state)
{
    struct pair *pair = pair_in_step(state);

    for (int i = 0; i < 8; i++) {
        pair_cut(pair, true);
        pair_run(pair, SECOND_US);
        commit_little(&pair->a);
        pair_cut(pair, false);
        pair_run(pair, SECOND_US / 10);
        assert_true(pair->a.state.in_step);
    }
}

static void seeds_that_never_finish_come_ever_more_seldom(void **state)
{
    struct pair *pair = *state;
    unsigned seeds = 0;

    side_stop(&pair->b);
    side_lead(&pair->a);
    side_commit(&pair->a);
    side_start(&pair->b);
    side_follow(&pair->b);
    for (int64_t end_us = pair->now_us + 30 * SECOND_US; pair->now_us < end_us;) {
        pair->sent[FRAME_SEED] = 0;
        pair_run(pair, 1);
        if (pair->sent[FRAME_SEED]) {
            assert_true(++seeds <= 6);
            pair_cut(pair, true);
            pair_run(pair, SECOND_US / 10);
            pair_cut(pair, false);
        }
    }
    assert_true(seeds > 3);
    pair_settle(pair);
    pair_assert_equal(pair);
}

static void a_frame_may_take_any_time_while_its_bytes_arrive(void **state)
{
    struct pair *pair = pair_in_step(state);

    pair->b.deaf = true;
    for (int i = 0; i < 30; i++) {
        db_writer_receiving(pair->b.db_writer);
        pair_run(pair, SECOND_US);
    }
    assert_false(pair_logged("silent"));
    pair_run(pair, 10 * SECOND_US);
    assert_true(pair_logged("silent"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(a_connection_that_carries_only_the_standbys_words_costs_one_wait),
        pair_test(each_fault_of_any_kind_doubles_the_time_out_of_step),
        pair_test(faults_that_hold_up_no_commit_are_not_held_against_the_standby),
        pair_test(seeds_that_never_finish_come_ever_more_seldom),
        pair_test(a_frame_may_take_any_time_while_its_bytes_arrive),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
