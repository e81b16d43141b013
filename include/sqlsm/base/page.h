/* Pieces of forwarding tables, copied on write (base/cow.h). Most switches of a tree forward most
 * LIDs alike, so the process keeps one pool in which pages of equal bytes are one object. Sharing
 * changes nothing but memory and time. Any thread may use the pool. */
#pragma once

#include "sqlsm/base/cow.h"

enum { PAGE_BYTES = 1024 };

struct page {
    struct cow cow;
    bool pooled; /* The pool then holds a reference too, so the bytes never change. */
    _Alignas(8) uint8_t bytes[PAGE_BYTES];
};

/* Each gives a new reference to a page from the pool. */
NEVER_NULL const struct page *page_with(const uint8_t bytes[PAGE_BYTES]);
NEVER_NULL const struct page *page_filled_with(uint8_t byte);

/* Makes *slot writable, and returns its bytes. Use it in place of cow_edit. */
NEVER_NULL uint8_t *page_edit(const struct page **slot);
/* Exchanges *slot for its equal in the pool. Call it once no more edits are expected soon. */
void page_share(const struct page **slot);

size_t page_pool_count(void); /* With some that are no longer in use: up to a fifth, and 256. */
