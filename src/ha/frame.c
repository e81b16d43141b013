#include "frame.h"

#include <endian.h>
#include <string.h>

_Static_assert((int)DOCUMENT_KINDS <= (int)POLICY_SLOTS, "a heartbeat holds a digest of each kind");
_Static_assert(offsetof(struct heartbeat, epoch_ms) == 35 * sizeof(uint64_t) &&
                   sizeof(struct piece) == 12 * sizeof(uint64_t),
               "the first release's layout stays");

static size_t header_size(enum frame_kind kind)
{
    return kind == FRAME_HEARTBEAT ? sizeof(struct heartbeat) : sizeof(struct piece);
}

static void copy_swapped(void *to, const void *from, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, (const uint8_t *)from + at, sizeof(word));
        word = htobe64(word);
        memcpy((uint8_t *)to + at, &word, sizeof(word));
    }
}

struct blob *frame_encode(const struct frame *frame)
{
    size_t header = header_size(frame->kind);
    struct blob *wire = blob_new(NULL, 1 + header + frame->size);

    wire->bytes[0] = (uint8_t)frame->kind;
    copy_swapped(wire->bytes + 1, &frame->heartbeat, header);
    if (frame->size)
        memcpy(wire->bytes + 1 + header, frame->bytes, frame->size);
    return wire;
}

bool frame_decode(const void *wire, size_t size, struct frame *out)
{
    const uint8_t *bytes = wire;

    *out = (struct frame){0};
    if (size == 0 || bytes[0] == 0)
        return false;
    if (bytes[0] > FRAME_SERVICE_KEYS)
        return true;
    out->kind = bytes[0];

    size_t header = header_size(out->kind);
    if (out->kind == FRAME_HEARTBEAT && size > offsetof(struct heartbeat, epoch_ms))
        header = MIN(header, (size - 1) / sizeof(uint64_t) * sizeof(uint64_t));
    if (size < 1 + header)
        return false;
    copy_swapped(&out->heartbeat, bytes + 1, header);
    out->bytes = bytes + 1 + header;
    out->size = size - 1 - header;
    return out->kind != FRAME_HEARTBEAT ||
           (out->heartbeat.guid != 0 && out->heartbeat.role <= ROLE_GONE &&
            out->heartbeat.feed_state <= FEED_REFUSED);
}
