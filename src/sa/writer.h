/* What the handlers of Set and Delete share. */
#pragma once

#include "query.h"

#include "sqlsm/mgr/mcast.h"
#include "sqlsm/subnet/holdings.h"

#include <stdio.h>

struct sa_writer {
    struct subnet *subnet; /* Borrowed between begin and end, as is the configuration. */
    const struct config *config;
    int64_t now_at_ms;

    struct mcast *mcast;
    struct sa_group_events events;

    /* The maps as last seen, and the holdings that index them. */
    const struct cow_map *seen_services, *services_by_port;
    const struct cow_map *seen_subscriptions, *subscriptions_by_port;
    uint64_t n_keys_named;
    int64_t next_lease_end_at_ms;

    const struct cow_vec *seen_nodes;
    const struct cow_map *nodes_with_aliases; /* Those whose GUIDInfo may differ. */

    const struct cow_map *refused_again; /* By port: when the join in its note was last refused. */

    struct sa_cause first_cause;
    size_t n_causes;
};

/* Says what an edit is for. Of a batch, only the first is spelled out. */
#define writer_explain(writer, ...)                                                                \
    do {                                                                                           \
        if ((writer)->n_causes++ == 0)                                                             \
            snprintf((writer)->first_cause.text, sizeof((writer)->first_cause.text), __VA_ARGS__); \
    } while (0)

/* Whether a port that holds `held` things may have one more. `option` names the limit.
 * Logs a refusal. */
bool writer_has_room(const struct query *query, struct port_ref port, size_t held, unsigned limit,
                     const char *option);

/* Up to a whole second, so that a thousand deadlines share one scan and one commit. */
static inline int64_t whole_second_at_ms(int64_t at_ms)
{
    return (at_ms + 999) / 1000 * 1000;
}

void services_index(struct sa_writer *writer);
void services_expire(struct sa_writer *writer);
void service_remove(struct sa_writer *writer, struct cow_key key);
void services_drop_port(struct sa_writer *writer, struct port_ref port);

void subscriptions_index(struct sa_writer *writer);
void subscription_remove(struct sa_writer *writer, struct port_ref port, struct cow_key key);
void subscriptions_drop_port(struct sa_writer *writer, struct port_ref port);

void aliases_watch(struct sa_writer *writer);
void aliases_drop_port(struct sa_writer *writer, struct port_ref port);
void aliases_plan(struct sa_writer *writer, struct outbox *out);
