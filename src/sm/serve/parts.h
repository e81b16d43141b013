/* What serve.c, the owner's side of the SA, shares with reads.c, the readers' side. */
#pragma once

#include "serve.h"

#include "sqlsm/sa/queue.h"
#include "sqlsm/sa/report.h"

struct answer {
    struct ib_address address;
    struct umad_sa_packet packet;
};

struct serve {
    struct readers *readers;
    const struct sa_view *view;     /* The owner's own reference; NULL while we are silent. */
    const struct sa_view *prepared; /* Never published: the next view is made from it. */

    struct sa_writer *writer;
    struct sa_queue *writes;
    bool tables_wanted;
    /* The batch that is being committed. */
    bool committing, tables_touched;
    ARRAY(struct answer) answers;
    size_t n_group_events;

    struct sa_reporter *reporter;
    const struct cow_vec *announced_nodes; /* As subscribers last heard of them. */
    const struct cow_map *ports_gone;      /* Since then, even if they are back. */
};

NEVER_NULL struct readers *readers_new(void);
void readers_free(struct readers *readers);
/* Keeps a reference. NULL drops what waits. */
void readers_publish(struct readers *readers, const struct sa_view *view);

struct sa_request serve_request_of(const struct mad *mad, int64_t now_us);
/* Requests from the LIDs of one port share a line in the queues. */
unsigned serve_source_of(const struct subnet *subnet, const struct sa_request *request);
/* Its sender has given up on it, or has sent it again. */
bool serve_is_stale(const struct config *config, const struct sa_request *request, int64_t now_us);
