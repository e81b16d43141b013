/* Brings the patch up to date, by the mildest means that passes the verifier. */
#pragma once

#include "routes.h"

/* Patches the routes for the live view and verifies them, and returns whether they may be sent.
 * `fault` says what is wrong, which for an engine without a rule may be a forgiven credit loop.
 * `recount` is needed unless only cables have changed since the loads were counted. */
enum { FAULT_SIZE = 512 };
bool patching_run(struct routes *routes, const struct subnet *subnet, bool recount,
                  char fault[FAULT_SIZE]);

/* Back to the nominal routes, with stale loads. `bent` is for the next patch. */
void patching_drop(struct routes *routes, bool bent);
