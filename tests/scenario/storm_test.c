/* Storms: see docs/reliability.md. `make replay SEED=n` shows one. */
#include "storm/storm.h"

enum { SEEDS = 200 };

/* A seed that once failed. It stands for its story only as long as storms are drawn alike. */
struct past_failure {
    const char *name;
    uint64_t seed;
};

static const struct past_failure past_failures[] = {
    {"a_higher_partner_is_found_though_its_trap_was_lost", 94},
    {"a_join_made_in_a_split_outlives_its_dropped_rows", 287},
    {"a_read_over_a_moved_cable_ends_no_join", 429},
    {"a_cable_swapped_behind_a_clearing_is_found", 508},
    {"a_read_over_a_moved_cable_changes_no_lid", 512},
    {"a_set_that_went_astray_is_undone", 636},
    {"a_host_left_in_init_may_have_rebooted", 740},
    {"a_pause_of_the_daemon_is_no_stall_of_the_disk", 794},
    {"a_poll_from_a_port_without_a_lid_gets_no_reply", 846},
    {"hosts_are_read_only_once_the_cables_to_them_are_known", 869},
    {"a_reboot_behind_a_restored_mark_reactivates_port_0", 1112},
    {"a_doubt_from_a_merge_is_stored_before_the_set", 1328},
    {"a_failing_disk_waits_for_the_standby_without_spinning", 1361},
    {"a_host_that_reboots_before_it_is_armed_gets_its_p_keys", 1876},
    {"a_merge_is_found_though_the_other_master_cleared_its_signs", 2339},
    {"rows_that_show_the_mark_taken_off_are_not_trusted", 3215},
    {"a_merge_during_a_whole_read_has_it_all_read_again", 3624},
    {"a_handover_from_an_unnoticed_master_is_a_merge", 4795},
    {"a_walk_after_a_divergence_outlives_a_handover", 6419},
    {"sets_that_went_astray_over_our_own_moved_cable_are_undone", 7411},
    {"an_mtu_that_was_never_asked_for_is_not_given_up_on", 9383},
    {"a_master_looks_for_the_rival_that_polls_it", 10693},
    {"a_stray_clearing_of_port_state_change_is_made_up_for", 11752},
    {"a_master_writes_no_table_before_it_has_signed_the_switches", 13306},
    {"a_block_that_a_deposed_master_wrote_is_read_back", 13888},
    {"a_reboot_behind_a_clearing_shows_with_no_link_active", 15159},
    {"a_table_read_over_a_moved_cable_is_read_again", 18335},
};

static uint64_t weather(uint64_t seed)
{
    struct sim *sim = sim_new(seed);
    uint64_t digest = storm_run(sim);

    sim_free(sim);
    return digest;
}

static void a_past_failure_stays_fixed(void **state)
{
    weather(((const struct past_failure *)*state)->seed);
}

static void a_seed_replays_exactly(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++)
        assert_int_equal(weather(seed), weather(seed));
    assert_int_not_equal(weather(1), weather(2));
}

static void every_promise_survives_every_storm(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        weather(seed);
}

int main(void)
{
    struct CMUnitTest tests[2 + COUNT_OF(past_failures)] = {
        cmocka_unit_test(a_seed_replays_exactly),
        cmocka_unit_test(every_promise_survives_every_storm),
    };

    for (size_t i = 0; i < COUNT_OF(past_failures); i++)
        tests[2 + i] = (struct CMUnitTest){.name = past_failures[i].name,
                                           .test_func = a_past_failure_stays_fixed,
                                           .initial_state = (void *)&past_failures[i]};
    storm_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
