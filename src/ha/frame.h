/* What two database writers send each other. A frame is its kind, a header of big-endian 64-bit
 * words, and bytes. So that a pair can be upgraded one side at a time:
 *   (1) No word moves, or changes its meaning, and no role or feed_state is added.
 *   (2) A heartbeat may gain words at its end. A side that knows fewer passes over them, and one
 *       that knows more reads them as 0.
 *   (3) A piece never grows. A new kind of frame may be added, and is passed over. */
#pragma once

#include "sqlsm/store/replica.h"

enum frame_kind {
    FRAME_HEARTBEAT = 1,
    FRAME_CHANGESET,
    FRAME_SEED,
    FRAME_WITHDRAWALS,
    FRAME_QUESTION,
    FRAME_REPLY,
    FRAME_SERVICE_KEYS,
};

enum role { ROLE_IDLE, ROLE_FOLLOWING, ROLE_LEADING, ROLE_GONE };

enum feed_state {
    FEED_NONE,
    FEED_SEEDING,
    FEED_CATCHING_UP,
    FEED_CLOSING_IN, /* New commits wait for the standby, which lacks some that were answered. */
    FEED_IN_STEP,
    FEED_BROKEN,  /* Changesets cannot take it further: ask again. */
    FEED_REFUSED, /* Its schema is older than ours. */
};

enum { POLICY_SLOTS = 16, PIECE_SIZE = 256 << 10 };

/* All that one side has to say of itself. It is sent when it changes and at intervals, so it is
 * greeting, request, acknowledgement, lease and goodbye in one. */
struct heartbeat {
    uint64_t guid, schema_version;
    uint64_t role; /* enum role */
    struct store_position position;
    uint64_t stamp_us; /* The sender's own clock. */

    /* As the side that takes changes. */
    uint64_t session; /* A new number asks to be fed from `position`; 0 asks for nothing. */
    uint64_t wants_seed;
    uint64_t seed_was_damaged; /* The last one. */
    uint64_t received;         /* Bytes of this session. */
    uint64_t has_lease;

    /* As the side that feeds. In step, it answers no commit alone before echo_us + grace_us. */
    uint64_t fed_session;
    uint64_t feed_state; /* enum feed_state */
    uint64_t echo_us, grace_us;

    /* Digests: of the policy in force from a master, else of the sender's own files. */
    uint64_t has_policy, policy[POLICY_SLOTS];
    uint64_t keys; /* Too few bits to tell anything but that two sets of keys differ. */

    /* The first release ends here. */
    int64_t epoch_ms, wall_epoch_ms; /* The steady clock and the wall clock, less stamp_us. */
    int64_t wall_behind_ms;          /* How far its wall clock is known to be behind ours. */
    uint64_t is_not_master; /* On the fabric. It may still be ROLE_LEADING, with its link down. */
    uint64_t takes_questions;
};

/* A changeset is sent as one or more pieces, and so is a seed. A list of withdrawals is one piece,
 * with a blank header, and so is one of ServiceKeys. A question or a reply has its ticket in
 * `session`. */
struct piece {
    uint64_t session, is_last;
    uint64_t keep_aside; /* Seeds: it replaces commits that the sender never had. */
    uint64_t schema_version;
    struct store_position from, to; /* Changesets. */
};

struct frame {
    enum frame_kind kind;
    union {
        struct heartbeat heartbeat;
        struct piece piece;
    };
    const uint8_t *bytes; /* Of a piece; borrowed. */
    size_t size;
};

NEVER_NULL struct blob *frame_encode(const struct frame *frame);
/* False if it is malformed. A kind that we do not know comes back as 0. */
bool frame_decode(const void *wire, size_t size, struct frame *out);
