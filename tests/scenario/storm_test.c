/* Storms: see docs/reliability.md. `make replay SEED=n` shows one. */
#include "storm/storm.h"

enum { SEEDS = 100 };

static uint64_t weather(uint64_t seed)
{
    struct sim *sim = sim_new(seed);
    uint64_t digest = storm_run(sim);

    sim_free(sim);
    return digest;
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
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_replays_exactly),
        cmocka_unit_test(every_promise_survives_every_storm),
    };

    storm_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
