/* The LFTs that the routes amount to. They are kept from one plan to the next, at little cost: a
 * page that a switch holds already is the same object in both tables. */
#include "routes.h"

#include <endian.h>
#include <string.h>

enum { MOST_PAGES = (IB_LID_UNICAST_LAST + 1) / PAGE_BYTES };

struct update {
    const struct routes *routes;
    const uint32_t *columns; /* By LID. */
    uint32_t n_blocks;
    bool has_news, moved[MOST_PAGES]; /* Some LID of that page has another column than before. */
    uint8_t *row;
};

static void gather(const uint8_t *row, const uint32_t *columns, uint8_t *restrict ports)
{
    for (size_t lid = 0; lid < PAGE_BYTES; lid += sizeof(uint64_t)) {
        uint64_t word = 0;

#pragma GCC unroll 8
        for (unsigned i = 0; i < sizeof(word); i++)
            word |= (uint64_t)row[columns[lid + i]] << 8 * i;
        word = htole64(word);
        memcpy(ports + lid, &word, sizeof(word));
    }
}

static void update_table(const struct update *update, unsigned at, const struct table **slot)
{
    bool whole =
        update->routes->switches[at].changed || !*slot || (*slot)->n_blocks != update->n_blocks;
    uint8_t ports[PAGE_BYTES];

    if (!whole && !update->has_news)
        return;
    if (*slot && (*slot)->n_blocks > update->n_blocks)
        cow_replace(slot, NULL);
    struct table *lft = table_edit(slot, TABLE_LFT, update->n_blocks);

    routes_read_row(update->routes, at, update->row);
    for (uint32_t index = 0; index * LFT_PAGE_BLOCKS < update->n_blocks; index++)
        if (whole || update->moved[index]) {
            gather(update->row, update->columns + index * PAGE_BYTES, ports);
            table_put_lft_page(lft, index, ports);
        }
}

void wanted_update(struct wanted *wanted, struct routes *routes, const struct lid_columns *lids)
{
    struct update update = {.routes = routes,
                            .columns = wanted->columns,
                            .n_blocks = lids->n_blocks,
                            .row = xcalloc(routes_row_size(routes), 1)};

    for (uint32_t lid = 0; lid < COUNT_OF(wanted->columns); lid++) {
        uint32_t column = lid / IB_LFT_BLOCK < lids->n_blocks ? lids->of[lid] : NO_COLUMN;

        column = MIN(column, (uint32_t)routes->targets.n);
        if (column != wanted->columns[lid])
            update.has_news = update.moved[lid / PAGE_BYTES] = true;
        wanted->columns[lid] = column;
    }
    while (wanted->tables.n < routes->n_switches)
        array_push(&wanted->tables, NULL);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        update_table(&update, at, &wanted->tables.items[at]);
        routes->switches[at].changed = false;
    }
    free(update.row);
}

void wanted_forget(struct wanted *wanted)
{
    for_each_item (table, &wanted->tables)
        cow_release(*table);
    array_free(&wanted->tables);
}
