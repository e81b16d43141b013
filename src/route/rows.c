/* The switches' rows of exit ports, in pages that equal rows share. */
#include "routes.h"

#include <string.h>

static void rows_children(const void *object, void (*visit)(const void *))
{
    const struct rows *rows = object;

    for (size_t i = 0; i < rows->n_pages; i++)
        visit(rows->pages[i]);
}

static const struct page **page_slot(struct routes *routes, unsigned at, uint32_t column)
{
    return &routes->rows->pages[(size_t)(column / PAGE_BYTES) * routes->n_switches + at];
}

size_t routes_row_size(const struct routes *routes)
{
    return (routes->targets.n / PAGE_BYTES + 1) * PAGE_BYTES;
}

static void widen_rows(struct routes *routes)
{
    size_t n_pages = routes_row_size(routes) / PAGE_BYTES * routes->n_switches;

    if (!routes->rows)
        routes->rows = cow_new(sizeof(struct rows), rows_children);
    if (n_pages > routes->rows->n_pages) {
        cow_resize(&routes->rows, sizeof(struct rows) + n_pages * sizeof(struct page *));
        routes->rows->n_pages = n_pages;
    }
}

void routes_make_columns(struct routes *routes, uint32_t first)
{
    const struct page *blank = page_filled_with(IB_NO_ROUTE);
    uint32_t in_page = first % PAGE_BYTES;

    widen_rows(routes);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        routes->switches[at].changed = true;
        if (in_page)
            memset(page_edit(page_slot(routes, at, first)) + in_page, IB_NO_ROUTE,
                   PAGE_BYTES - in_page);
        for (uint32_t column = in_page ? first - in_page + PAGE_BYTES : first;
             column < routes_row_size(routes); column += PAGE_BYTES)
            cow_replace(page_slot(routes, at, column), cow_retain(blank));
    }
    cow_release(blank);
    for (uint32_t column = first; column < routes->targets.n; column++) {
        struct target target = routes->targets.items[column];

        if (target.at != NO_SWITCH)
            routes_set_port(routes, target.at, column, target.port);
    }
}

uint8_t *routes_edit_page(struct routes *routes, unsigned at, uint32_t column)
{
    routes->switches[at].changed = true;
    return page_edit(page_slot(routes, at, column));
}

void routes_share_page(struct routes *routes, uint32_t column)
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        page_share(page_slot(routes, at, column));
}

void routes_share_pages(struct routes *routes)
{
    for (size_t i = 0; i < routes->rows->n_pages; i++)
        page_share(&routes->rows->pages[i]);
}

void routes_read_row(const struct routes *routes, unsigned at, uint8_t *row)
{
    for (uint32_t column = 0; column < routes_row_size(routes); column += PAGE_BYTES)
        memcpy(row + column, routes_page(routes, at, column), PAGE_BYTES);
}

void routes_write_row(struct routes *routes, unsigned at, const uint8_t *row)
{
    routes->switches[at].changed = true;
    for (uint32_t column = 0; column < routes_row_size(routes); column += PAGE_BYTES)
        cow_replace(page_slot(routes, at, column), page_with(row + column));
}

uint32_t routes_find_port(const struct routes *routes, unsigned at, unsigned port, uint32_t from)
{
    uint32_t n = (uint32_t)routes->targets.n;

    for (; from < n; from += PAGE_BYTES - from % PAGE_BYTES) {
        const uint8_t *start = routes_page(routes, at, from) + from % PAGE_BYTES;
        const uint8_t *hit = memchr(start, (int)port, PAGE_BYTES - from % PAGE_BYTES);

        if (hit)
            return MIN(from + (uint32_t)(hit - start), n);
    }
    return n;
}
