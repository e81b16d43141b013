/* A master and its standby talk, and the input tampers with what they say. Each order is 4 bytes:
 * what to do, an offset into the next frame, and a byte. Neither database writer may crash or hang,
 * and once the connection is sound again the standby must come back in step.
 *
 * A new pair, or a seed, costs as much as dozens of inputs. So the next input carries on with the
 * same pair, and only a few inputs let the standby ask for a seed. */
#include "../../src/ha/frame.h"
#include "support/db_writer_pair.h"

#include <assert.h>
#include <string.h>

enum order { RUN, COMMIT, ALTER, CUT_SHORT, REPEAT, INSERT, RECONNECT, ORDERS };
enum { ORDER_SIZE = 4, MOST_ORDERS = 4, TURN_US = 1000, PATIENCE = 200 };
enum { INPUTS_PER_PAIR = 500, INPUTS_PER_SEED = 64 };

static void *shared_pair;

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

static void replace_connection(struct pair *pair)
{
    pair->connected = false;
}

static void commit(struct pair *pair, bool varied)
{
    if (varied)
        side_edit(&pair->a);
    else
        pair->a.live->prefix++;
    side_submit(&pair->a);
}

static void say_whether_seed_is_wanted(const struct blob **wire, bool wanted)
{
    struct frame frame;

    if (!frame_decode((*wire)->bytes, (*wire)->size, &frame) || frame.kind != FRAME_HEARTBEAT)
        return;
    frame.heartbeat.wants_seed = wanted;
    cow_replace(wire, frame_encode(&frame));
}

static void ask_for_seed(const struct blob **wire)
{
    say_whether_seed_is_wanted(wire, true);
}

static void ask_for_changesets(const struct blob **wire)
{
    say_whether_seed_is_wanted(wire, false);
}

static void obey(struct pair *pair, const uint8_t *bytes, size_t size)
{
    enum order order = (bytes[0] >> 1) % ORDERS;
    struct side *side = bytes[0] & 1 ? &pair->a : &pair->b;
    size_t offset = (size_t)bytes[1] << 8 | bytes[2];

    if (order == RUN) {
        pair_run(pair, bytes[3] * TURN_US);
    } else if (order == COMMIT) {
        commit(pair, bytes[3] == UINT8_MAX);
    } else if (order == INSERT) {
        const struct blob *frame = blob_new(bytes + 3, MIN(offset, size - 3));

        array_push(&side->inbox, (struct in_transit){0, frame});
    } else if (order == RECONNECT) {
        replace_connection(pair);
    } else {
        tamper(side, order, offset, bytes[3]);
    }
}

static void end_pair(void)
{
    if (shared_pair)
        pair_teardown(&shared_pair);
    shared_pair = NULL;
}

static struct pair *pair_for_next_input(void)
{
    static unsigned inputs;

    if (inputs == 0)
        atexit(end_pair);
    if (inputs++ % INPUTS_PER_PAIR != 0)
        return shared_pair;
    end_pair();
    pair_setup(&shared_pair);

    struct pair *pair = shared_pair;
    side_lead(&pair->a);
    side_follow(&pair->b);
    pair_settle(pair);
    return pair;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pair *pair = pair_for_next_input();

    pair->meddle = hash_bytes(0, data, size) % INPUTS_PER_SEED ? ask_for_changesets : ask_for_seed;
    for (size_t at = 0; at + ORDER_SIZE <= size && at < MOST_ORDERS * ORDER_SIZE; at += ORDER_SIZE)
        obey(pair, data + at, size - at);

    pair->meddle = ask_for_changesets;
    pair_run(pair, 2 * TURN_US);
    if (!pair->b.state.in_step) /* Only a changeset that fits ends its growing pauses. */
        commit(pair, false);
    replace_connection(pair);
    pair_settle(pair);
    assert(pair->a.state.in_step && pair->b.state.in_step);
    return 0;
}
