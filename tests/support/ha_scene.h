/* A pair of SMs on the device model, for the tests of elections and takeovers. */
#pragma once

#include "sim/sim.h"

#define SCENE_GROUP "ff12:401b:ffff::77"

struct scene {
    struct sim *sim;
    struct sim_sm *a, *b; /* On host1 with priority 10, and on host3 with priority 5. */
};

/* Three leaves of two hosts under two spines, and the pair, not started. `options` is for both. */
struct scene scene_new(struct sim *sim, const char *options);
/* Then a is master and b in step; host2, host4 and host5 are in SCENE_GROUP; the sim is marked. */
struct scene scene_up(struct sim *sim, const char *options);

/* Settles; then `master` leads a healthy fabric, and its partner, if running, holds its rows. */
void scene_assert_led_by(struct sim_sm *master);
/* Since the mark: no table was written, and each end port got at most `takeovers` Sets. */
void scene_assert_nothing_reprogrammed(const struct sim *sim, unsigned takeovers);
