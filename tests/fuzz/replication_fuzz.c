/* A master and its standby talk, and the input tampers with what they say. Each order is 4 bytes:
 * what to do, an offset into the next frame, and a byte. Neither keeper may crash or hang, and once
 * the link is sound again the standby must come back in step. */
#include "support/keeper_pair.h"

#include <assert.h>
#include <string.h>

enum order { RUN, COMMIT, ALTER, CUT_SHORT, REPEAT, INSERT, RESEED, ORDERS };
enum { ORDER_SIZE = 4, MOST_ORDERS = 200, TURN_US = 1000, PATIENCE = 200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The latest frame on its way to `side`, after waiting a little for one. */
static const struct blob **next_frame(struct side *side)
{
    for (int turn = 0; turn < PATIENCE && side->inbox.n == 0; turn++)
        pair_run(side->pair, 1);

    const struct blob **frame = side->inbox.n ? &side->inbox.items[side->inbox.n - 1].frame : NULL;
    return frame && *frame && (*frame)->size ? frame : NULL;
}

static void tamper(struct side *side, enum order order, size_t offset, uint8_t byte)
{
    const struct blob **frame = next_frame(side);

    if (!frame)
        return;
    if (order == ALTER) {
        struct blob *edited = cow_edit(frame);

        edited->bytes[offset % edited->size] = byte;
    } else if (order == CUT_SHORT) {
        cow_replace(frame, blob_new((*frame)->bytes, offset % (*frame)->size));
    } else {
        const struct blob *again = cow_retain(*frame);

        array_push(&side->inbox, (struct in_transit){0, again});
    }
}

static void obey(struct pair *pair, const uint8_t *bytes, size_t size)
{
    enum order order = (bytes[0] >> 1) % ORDERS;
    struct side *side = bytes[0] & 1 ? &pair->a : &pair->b;
    size_t offset = (size_t)bytes[1] << 8 | bytes[2];

    if (order == RUN) {
        pair_run(pair, bytes[3] * TURN_US);
    } else if (order == COMMIT) {
        side_edit(&pair->a);
        side_submit(&pair->a);
    } else if (order == INSERT) {
        const struct blob *frame = blob_new(bytes + 3, MIN(offset, size - 3));

        array_push(&side->inbox, (struct in_transit){0, frame});
    } else if (order == RESEED) {
        side_stop(&pair->b);
        side_lose_database(&pair->b);
        side_start(&pair->b);
        side_follow(&pair->b);
    } else {
        tamper(side, order, offset, bytes[3]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void *state;

    pair_setup(&state);
    struct pair *pair = state;

    side_lead(&pair->a);
    side_follow(&pair->b);
    pair_settle(pair);
    for (size_t at = 0; at + ORDER_SIZE <= size && at < MOST_ORDERS * ORDER_SIZE; at += ORDER_SIZE)
        obey(pair, data + at, size - at);

    pair_cut(pair, true);
    pair_cut(pair, false);
    side_commit(&pair->a);
    pair_settle(pair);
    assert(pair->a.state.in_step && pair->b.state.in_step);
    return pair_teardown(&state);
}
