/* Asking performance agents, many at once. A silent one costs a few timeouts, which overlap with
 * the other agents' answers. */
#pragma once

#include "pma.h"

#include "sqlsm/mad/transport.h"

/* The wire and the clocks. */
struct outside {
    struct transport transport;
    void *context;
    /* Returns 0, -EAGAIN if nothing came in time, or another negative errno to end the sweep. */
    int (*receive)(void *context, int64_t wait_us, struct mad *out);
    int64_t (*now_us)(void *context);
    int64_t (*now_at_ms)(void *context);
};

/* Readings of one LID stand together. */
typedef ARRAY(struct reading *) reading_list;

/* `address` gives the SL and the P_Key index. Both return 0, or what `receive` failed with. */

/* Takes each reading's LID, number, GUID to check, and abilities if known; fills in the rest. */
int sweep_read(const struct outside *outside, struct ib_address address, const reading_list *list);
/* Clears the saturated counters. Each that the agent confirms becomes 0 in its reading. */
int sweep_clear(const struct outside *outside, struct ib_address address, const reading_list *list);
