/* Shared by command.c, which keeps the queue, and the files that accept and confirm one. */
#pragma once

#include "command.h"

enum order_state {
    ORDER_WAITING,
    ORDER_RECALLING, /* A revert, for which the database writer reads the history. */
    ORDER_PREPARED,  /* That has been read; or, for a handover, the other SMs are polled afresh. */
    ORDER_SWEEPING,  /* Accepted, and the scrub reads. A round then repairs what it has found. */
    ORDER_ACCEPTED,
    ORDER_HANDING_OVER,
    ORDER_ANSWERED,
};

/* A command on its way. */
struct order {
    enum order_state state;
    struct command command;
    struct command_result result;
    sm_command_done *done;
    void *context;
    int64_t came_us;
    const struct policy_change *reverted;

    /* Once it is accepted. */
    uint64_t episode; /* Of its change; 0 if it has none. */
    uint32_t round;   /* The last that began before it. */
    int64_t accepted_at_ms;
    struct edits edits_before, edits_after;
    bool concerns_every_port;
    uint64_t reads_before, sets_before;
};

/* accept.c. False if it is refused: then order->result says why. */
bool order_accept(struct sm *sm, struct order *order);

/* confirm.c. Adds to order->result whatever the fabric has not confirmed. */
void order_confirm(const struct sm *sm, struct order *order);
