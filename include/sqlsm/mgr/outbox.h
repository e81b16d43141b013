/* The Sets that a manager wants sent. Managers fill it; the programmer records the intent, sends,
 * and puts each confirmed block into the subnet. */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* Besides the table kinds, a write may be one of these. Its data is the whole attribute, ready to
 * send but for the M_Key. */
enum { WRITE_PORT_INFO = TABLE_KINDS, WRITE_SWITCH_INFO };

size_t write_size(unsigned kind); /* Of its data. */
const char *write_name(unsigned kind);

/* SL2VL wildcards, as the bits of the modifier's upper half. */
enum { WRITE_ALL_OUTPUTS = 1, WRITE_ALL_INPUTS = 2 };

struct write {
    const uint8_t *data;
    node_id node;
    uint32_t block;
    uint32_t wave; /* No write is sent until every write of an earlier wave is confirmed. */
    uint8_t port, kind, wildcard;
    bool superseded; /* The programmer's own: a later write covers the same block. */
};

struct outbox_data {
    const void *object;
    size_t end; /* No write from this one on points into it. */
};

/* All zeroes is an empty one. Within a wave, one node's writes are confirmed in order only if
 * one of them is a wildcard. */
struct outbox {
    ARRAY(struct write) writes; /* In order of wave. */
    uint32_t wave;
    ARRAY(struct outbox_data) held;
    size_t n_released, spare_held; /* Places in `held`. */
    uint8_t *spare;
    size_t spare_size;
};

/* Copies the data. The result is valid until the next write is added. */
struct write *outbox_add(struct outbox *out, struct port_ref ref, unsigned kind, uint32_t block,
                         const void *data);
/* Points into `table` and keeps it alive: it must not change afterwards. */
void outbox_add_block(struct outbox *out, struct port_ref ref, const struct table *table,
                      uint32_t block);
/* For so many more writes. Growing by steps would leave as much memory behind as it ends up with.
 */
void outbox_make_room(struct outbox *out, size_t n_writes);
void outbox_next_wave(struct outbox *out);
/* Moves all of `later`, of which no data has been released, into waves after those of `out`. */
void outbox_append(struct outbox *out, struct outbox *later);
/* Frees what it can of the first `n_writes` writes' data. Nothing may be added afterwards. */
void outbox_release_data(struct outbox *out, size_t n_writes);
void outbox_free(struct outbox *out);
