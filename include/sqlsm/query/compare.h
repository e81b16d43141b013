/* What differs between a subnet and an edited fork of it, as rows of item, value and detail. It
 * needs no database. */
#pragma once

#include "sqlsm/query/rows.h"
#include "sqlsm/query/traffic.h"

void items_start(struct rows *rows);
void items_figure(struct rows *rows, const char *item, uint64_t value, const char *detail);
void items_fact(struct rows *rows, const char *item, const char *detail); /* It has no value. */
/* `subnet` gives the names of the link's ends. */
void items_busiest_link(struct rows *rows, const char *item, const struct subnet *subnet,
                        const struct traffic *traffic);

struct route_changes {
    size_t switches, entries;
};

struct route_changes compare_routes(const struct subnet *before, const struct subnet *after);
/* How many MLIDs have other ports on some switch. */
size_t compare_trees(const struct subnet *before, const struct subnet *after);

/* Counts the keys that ports hold in `has` and not in `lacks`. Unless `rows` is NULL, each becomes
 * a fact named `item`. */
size_t compare_keys(const struct subnet *has, const struct subnet *lacks, struct rows *rows,
                    const char *item);
