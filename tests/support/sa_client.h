/* Asking the SA of a simulated subnet. */
#pragma once

#include "sim/sim.h"
#include "support/sa_records.h"

enum {
    PATH = UMAD_SA_ATTR_PATH_REC,
    MEMBER = UMAD_SA_ATTR_MCMEMBER_REC,
    SERVICE = UMAD_SA_ATTR_SERVICE_REC,
    DEFAULT_SA_KEY = 1,
};

static inline const struct host_reply *ask_with(struct sim *sim, const char *host,
                                                struct host_request request, struct record record)
{
    request.record = record.bytes;
    request.size = sizeof(record.bytes);
    return sim_ask(sim, host, &request);
}

static inline const struct host_reply *ask(struct sim *sim, const char *host, uint8_t method,
                                           uint16_t attribute, uint64_t mask, struct record record)
{
    return ask_with(sim, host,
                    (struct host_request){.method = method, .attribute = attribute, .mask = mask},
                    record);
}

static inline const struct host_reply *ask_trusted(struct sim *sim, const char *host,
                                                   uint8_t method, uint16_t attribute,
                                                   uint64_t mask, struct record record)
{
    return ask_with(
        sim, host,
        (struct host_request){
            .method = method, .attribute = attribute, .mask = mask, .sa_key = DEFAULT_SA_KEY},
        record);
}

/* A field of a successful reply's first record. */
static inline uint64_t answer(const struct host_reply *reply, ib_field field)
{
    assert_int_equal(reply->status, 0);
    assert_true(reply->n_records > 0);
    return ib_get(reply->records, field);
}

static inline size_t count(const struct host_reply *reply)
{
    assert_int_equal(reply->status, 0);
    return reply->n_records;
}

static inline struct record path_between(struct sim *sim, const char *from, const char *to)
{
    return path_record(fabric_guid(sim->fabric, from), fabric_guid(sim->fabric, to));
}

static inline struct record join_of(struct sim *sim, const char *host, const char *mgid,
                                    unsigned join_state)
{
    return join_record(mgid, fabric_guid(sim->fabric, host), join_state);
}

/* Brings up an SM on host1. An empty fabric first gets three leaves of three hosts under two
 * spines. In `partitions`, @N stands for hostN's GUID. */
struct sim_sm *small_cluster(struct sim *sim, const char *options, const char *partitions);
void set_partitions(struct sim_sm *sm, const char *partitions);
