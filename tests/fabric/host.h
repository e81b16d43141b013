/* The SA's clients, which behave as Linux does:
 *   (1) The SA's address is cached until the port becomes Active, changes its LID or is told to
 *       reregister. A new SM LID alone goes unnoticed.
 *   (2) On ClientReregister or a new LID, every group is forgotten without a leave, and those
 *       that are still wanted are joined again.
 *   (3) A join that fails is tried again, with growing pauses, for as long as it is wanted.
 *   (4) A join, leave or path query is repeated ten times within its timeout, under one TID. */
#pragma once

#include "fabric/fabric.h"

#define IPOIB_BROADCAST "ff12:401b:ffff::ffff:ffff"

enum { HOST_NO_ANSWER = -1 }; /* In place of a status. */

/* Zeroes are what the kernel's own client would send. */
struct host_request {
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    uint64_t mask, sa_key;
    const void *record;
    size_t size;
    uint32_t qpn;        /* Where the reply must go; 0 is QP1. */
    uint16_t pkey_index; /* 0 is wherever the default key is. */
    uint8_t path_bits, class_version;
    bool grh;
    unsigned timeout_ms, retries; /* 0 ms is 1000. */
};

/* The host owns it, until the fabric is freed. */
struct host_reply {
    bool done;
    int status;   /* As on the wire (0x0300 is "no records"), or HOST_NO_ANSWER. */
    uint8_t *mad; /* The whole reply, reassembled; NULL if none came. */
    size_t length;
    const uint8_t *records;
    size_t n_records, stride; /* A good reply that is not a table has one record. */
    int64_t asked_us, answered_us;
};

struct host_group {
    uint8_t mgid[IB_GID_SIZE];
    uint8_t join_state;
    bool wanted;
    /* The SA acknowledged the join, and since then we have sent no leave and our link has stayed
     * up: the SM owes us this membership. */
    bool joined;
    bool busy;  /* A join or leave is unanswered. */
    int status; /* Of the last one. */
    uint16_t mlid;
    unsigned joins; /* Acknowledged so far. */

    /* The model's own. */
    struct host *host;
    unsigned leaves_left; /* Attempts at a leave that is due. */
    struct timer pause;
    int64_t pause_us;
    uint8_t record[56]; /* As last acknowledged. */
};

struct host_report {
    uint8_t notice[80];
    uint32_t qpn; /* That it was sent to. */
};

struct host {
    struct device_port *port;
    uint16_t sa_lid;
    ARRAY(struct host_group *) groups;
    ARRAY(struct host_report) reports; /* Repeats included. */
    bool leaves_first; /* Unlike Linux, it leaves each group before it joins again. */
    uint32_t dead_qpn; /* Reports to it get no ReportResp. */

    /* The model's own. */
    struct agent *agent;
    struct call *calls;
    ARRAY(struct host_reply *) replies;
    uint32_t next_tid;
};

NEVER_NULL struct host *host_on(struct device_port *port);
NEVER_NULL struct host *fabric_host(const struct fabric *fabric, const char *name); /* Port 1. */

/* These only send; let time pass for the answer. */
NEVER_NULL const struct host_reply *host_ask(struct host *host, const struct host_request *request);
/* IPoIB's PathRecord query. A P_Key of 0 is left out. */
NEVER_NULL const struct host_reply *host_ask_path(struct host *host, const struct device_port *to,
                                                  unsigned pkey);
/* As IPoIB does. A broadcast group is only joined; any other is created if need be, with the P_Key
 * in its MGID and the values of that partition's broadcast group, or else the usual ones. */
NEVER_NULL const struct host_group *host_join(struct host *host, const char *mgid,
                                              unsigned join_state);
NEVER_NULL const struct host_group *host_leave(struct host *host, const char *mgid);
/* Stops trying to join, without a leave. */
void host_give_up(struct host *host, const char *mgid);

/* For an answer, or to repeat a join that got none. */
bool host_is_waiting(const struct host *host);
/* It has joined, and still holds the group's P_Key, without which no membership lasts. */
bool host_is_member(const struct host_group *group);
