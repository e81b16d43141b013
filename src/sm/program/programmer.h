/* Carries out an outbox, whatever class its Sets travel in.
 *   (1) The intent is durable before the first Set leaves, so a successor knows what is dirty.
 *   (2) No write is sent until every write of an earlier wave has been answered.
 *   (3) The intent for a write that was never sent is taken back.
 * The carrier sends each write, and takes its reply into the subnet. */
#pragma once

#include "../io/journal.h"

struct carrier {
    /* Must lead to one programmer_answered for that index, though not from within this call. */
    void (*send)(struct sm *sm, const struct write *write, size_t index);
    journal_done *committed; /* Must call programmer_committed. */
    unsigned nodes_at_once, writes_per_node;
    enum {
        DISK_FOR_INTENT, /* Needed only if there is an intent to record. */
        DISK_ALWAYS,
        DISK_NEVER, /* The sentinels are off, so send even if the intent cannot be committed. */
    } disk;
};

enum programmer_state {
    PROGRAMMER_DONE,
    PROGRAMMER_CUT_SHORT, /* By a failure, or by programmer_interrupt. */
    PROGRAMMER_NO_DISK,   /* Nothing was sent. */
    PROGRAMMER_COMMITTING,
    PROGRAMMER_SENDING,
};

enum write_fate {
    WRITE_CONFIRMED,
    WRITE_FAILED,
    WRITE_FAILED_PORT, /* The port's other writes in this wave are dropped, */
    WRITE_FAILED_NODE, /* or the node's. */
};

NEVER_NULL struct programmer *programmer_new(struct sm *sm);
void programmer_free(struct programmer *programmer);
void programmer_reset(struct programmer *programmer); /* After its requests have been cancelled. */

/* Takes over the outbox, and leaves it empty. It must not be busy. */
void programmer_start(struct programmer *programmer, struct outbox *out, struct carrier carrier);
void programmer_committed(struct programmer *programmer, bool durable);
void programmer_answered(struct programmer *programmer, size_t index, enum write_fate fate);
/* Send no later wave; or no more at all. It ends once the Sets in flight have. */
void programmer_end_with_wave(struct programmer *programmer);
void programmer_interrupt(struct programmer *programmer);

enum programmer_state programmer_state(const struct programmer *programmer);
bool programmer_busy(const struct programmer *programmer);
const struct write *programmer_write(const struct programmer *programmer, size_t index);
/* A node's unsent writes in this wave, one by one: `after` is NULL at first, and NULL ends them. */
const struct write *programmer_unsent(const struct programmer *programmer, node_id node,
                                      const struct write *after);
size_t programmer_backlog(const struct programmer *programmer); /* Writes not yet answered. */
/* It changes whenever a block may have, so an unchanged one shows that a read raced with no Set. */
uint64_t programmer_stamp(const struct programmer *programmer);
