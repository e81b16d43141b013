/* Forwarding tables for the `file` engine, as OpenSM, dump_fts and ibroute print them. */
#pragma once

#include "sqlsm/base/cow.h"

struct lft_dump_route {
    /* The destination, or 0 if the line names none. Where it is known it outranks `lid`, which
     * may have changed since the dump; the low LMC bits of `lid` still choose the path. */
    uint64_t port_guid;
    uint16_t lid; /* Unicast. */
    uint8_t port; /* Not checked against the switch; may be IB_NO_ROUTE. */
};

struct lft_dump_switch {
    uint64_t guid;
    size_t n_routes;
    const struct lft_dump_route *routes; /* In the file's order. */
};

struct lft_dump {
    struct cow cow;
    size_t n_switches;
    const struct lft_dump_switch *switches; /* Sorted by GUID; no GUID twice. */
};

const struct lft_dump_switch *lft_dump_find(const struct lft_dump *dump, uint64_t switch_guid);
