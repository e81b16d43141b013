/* The Subnet Administrator. It has no thread, clock or wire of its own.
 *   (1) Reads use a view, which never changes: any thread may answer them.
 *   (2) Writes edit the live subnet. The caller commits it before it sends their replies.
 *   (3) A request that asks for what is already so edits nothing. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"

#include <infiniband/umad_sa.h>

enum { SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data), SA_MAX_REPLY_SIZE = 32 << 20 };

struct sa_request {
    struct ib_address address;
    uint16_t pkey; /* For writes: what the address's index stands for at our port. */
    int64_t received_us;
    struct umad_sa_packet packet;
};

/* The low 15 bits of the P_Key in that slot of a port, or the default key if none is known. */
uint16_t sa_pkey_at(const struct port *port, unsigned index);

/* Send `length` bytes of sa_reply_bytes to the request's address, then free `table`. */
struct sa_reply {
    size_t length;  /* 0 if the request is to be dropped. */
    uint8_t *table; /* Set as soon as the records outgrow `packet`. */
    struct umad_sa_packet packet;
};

static inline const void *sa_reply_bytes(const struct sa_reply *reply)
{
    return reply->table ? (const void *)reply->table : &reply->packet;
}

struct sa_writer;

/* A snapshot with what makes its paths quick to follow. Free it with cow_release. */
struct sa_view {
    struct cow cow;
    const struct subnet *subnet;
    const struct config *config;
    struct port_ref self;
    const struct cow_vec *route_nodes, *switches_with_hosts;
    struct clear_lids *clear_lids;
    const struct end_ports *end_ports;
};

/* Costs what differs from `previous`, which may be NULL. */
NEVER_NULL const struct sa_view *sa_view_new(const struct sa_view *previous,
                                             const struct subnet *snapshot,
                                             const struct config *config, struct port_ref self);

/* A long read calls this after every fraction of a millisecond of work. If it returns false the
 * read is abandoned, with no reply. */
struct sa_pause {
    bool (*carry_on)(void *context);
    void *context;
};

/* A write goes to sa_write, and any other request to sa_read. */
bool sa_is_write(const struct umad_hdr *request);
void sa_read(const struct sa_view *view, const struct sa_request *request, int64_t now_at_ms,
             struct sa_pause pause, struct sa_reply *reply);

/* The writer keeps indexes. It finds out by itself
 * what others have changed. All calls that follow belong between begin and end, unless they take
 * the writer as const. */
NEVER_NULL struct sa_writer *sa_writer_new(void);
void sa_writer_free(struct sa_writer *writer);
void sa_writer_begin(struct sa_writer *writer, struct subnet *subnet, const struct config *config,
                     int64_t now_at_ms);
void sa_writer_end(struct sa_writer *writer);

void sa_write(struct sa_writer *writer, const struct sa_request *request, struct sa_reply *reply);
/* For a failing disk: grants only what is already so, both now and in `durable`. */
void sa_write_nothing_new(struct sa_writer *writer, const struct subnet *durable,
                          const struct sa_request *request, struct sa_reply *reply);
/* Ends the leases, the lingering and the provisional memberships that have run out. */
void sa_expire(struct sa_writer *writer);
void sa_port_gone(struct sa_writer *writer, struct port_ref end_port);
void sa_port_reregisters(struct sa_writer *writer, struct port_ref end_port);
void sa_follow_policy(struct sa_writer *writer);
/* Lets go of the nodes as it last saw them. The next batch takes every node for a new one. */
void sa_forget_nodes(struct sa_writer *writer);
void sa_plan_tree_cuts(struct sa_writer *writer, struct outbox *out); /* See mcast_plan_cuts. */
/* Adds the MFT and GUIDInfo blocks that differ. */
void sa_plan_tables(struct sa_writer *writer, struct outbox *out);

int64_t sa_next_expiry_at_ms(const struct sa_writer *writer); /* 0 for never. */
uint16_t sa_mft_top(const struct sa_writer *writer);

/* What the edits since sa_writer_begin were for, in words; empty if there were none. */
struct sa_cause {
    char text[384];
};
struct sa_cause sa_writer_cause(const struct sa_writer *writer);

/* Groups that came and went while someone was subscribed. */
struct sa_group_event {
    uint8_t mgid[IB_GID_SIZE];
    uint16_t pkey;
    bool created;
};
struct sa_group_events {
    ARRAY(struct sa_group_event) list;
};
/* The caller empties it once it has reported them. Any time. */
NEVER_NULL struct sa_group_events *sa_writer_events(struct sa_writer *writer);
