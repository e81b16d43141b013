/* MultiPathRecord: a PathRecord query for each pair of the GIDs that fit in one MAD. */
#include "path.h"

#include <string.h>

enum {
    MULTI_COUNT = IB_FIELD(41, 7),
    MULTI_SERVICE_ID_TOP = IB_FIELD(104, 8),
    MULTI_N_SOURCES = IB_FIELD(120, 8),
    MULTI_N_DESTINATIONS = IB_FIELD(128, 8),
    MULTI_SERVICE_ID_REST = IB_FIELD(136, 56),
    MULTI_GIDS_AT = 24,
    MULTI_HAS_COUNT = COMPONENT(6),
    MULTI_HAS_GID_COUNTS = COMPONENT(19) | COMPONENT(20),
    MULTI_HAS_SERVICE_ID = COMPONENT(16) | COMPONENT(21),
    /* From RawTraffic to the lifetime, both records have the same fields in the same order. */
    SHARED_AT_IN_PATH = 44,
    SHARED_SIZE = 13,
    SHARED_COMPONENTS = 0xffff,
    SHARED_FIRST_COMPONENT_IN_PATH = 6,
    MOST_GIDS = (UMAD_LEN_SA_DATA - MULTI_GIDS_AT) / IB_GID_SIZE,
    MOST_PATHS = 127,
};

/* Makes the query one for the paths that `record` describes, but for their ends and number. */
static void turn_into_path_query(struct query *query, uint8_t record[PATH_SIZE])
{
    memcpy(record + SHARED_AT_IN_PATH, query->record, SHARED_SIZE);
    ib_put(record, PATH_SERVICE_ID,
           ib_get(query->record, MULTI_SERVICE_ID_TOP) << 56 |
               ib_get(query->record, MULTI_SERVICE_ID_REST));
    query->mask = (query->mask & SHARED_COMPONENTS) << SHARED_FIRST_COMPONENT_IN_PATH | HAS_SGID |
                  HAS_DGID | HAS_COUNT |
                  (query_has(query, MULTI_HAS_SERVICE_ID) ? HAS_SERVICE_ID : 0);
    query->record = record;
}

/* Unlike a PathRecord query, this one takes no group, and an unknown port is an error. */
static bool are_ports(const struct query *query, const uint8_t *gids, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        struct port_ref port = sa_port_at_gid(query->subnet, gids + i * IB_GID_SIZE);

        if (!port.node || !query_sees_port(query, port))
            return false;
    }
    return true;
}

static enum sa_status get_multipaths(struct query *query)
{
    const uint8_t *asked = query->record, *gids = asked + MULTI_GIDS_AT;
    size_t n_sources = ib_get(asked, MULTI_N_SOURCES);
    size_t n_destinations = ib_get(asked, MULTI_N_DESTINATIONS);
    size_t n_pairs = n_sources * n_destinations;
    size_t wanted = query_has(query, MULTI_HAS_COUNT) ? ib_get(asked, MULTI_COUNT) : MOST_PATHS;
    uint8_t record[PATH_SIZE] = {0};
    enum sa_status status = SA_OK;

    if (!query_has(query, MULTI_HAS_GID_COUNTS) ||
        (query->mask & MULTI_HAS_SERVICE_ID && !query_has(query, MULTI_HAS_SERVICE_ID)))
        return SA_INSUFFICIENT_COMPONENTS;
    if (n_pairs == 0 || n_sources + n_destinations > MOST_GIDS)
        return SA_INVALID;
    if (!are_ports(query, gids, n_sources + n_destinations))
        return SA_INVALID_GID;
    turn_into_path_query(query, record);
    for (size_t pair = 0; pair < n_pairs && query->n_records < wanted && !status; pair++) {
        memcpy(record + PATH_SGID_AT, gids + pair / n_destinations * IB_GID_SIZE, IB_GID_SIZE);
        memcpy(record + PATH_DGID_AT, gids + (n_sources + pair % n_destinations) * IB_GID_SIZE,
               IB_GID_SIZE);
        ib_put(record, PATH_COUNT, (wanted - query->n_records - 1) / (n_pairs - pair) + 1);
        status = path_record_type.get(query);
    }
    query->record = asked;
    return status;
}

const struct record_type multipath_record_type = {
    .attribute = UMAD_SA_ATTR_MULTI_PATH_REC,
    .size = PATH_SIZE,
    .get_multi = get_multipaths,
};
