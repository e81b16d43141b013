#include "sqlsm/base/page.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { FEWEST_BETWEEN_SWEEPS = 256 };

static struct {
    pthread_mutex_t lock;
    const struct cow_map *by_digest;
    size_t n_after_sweep;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct page *new_page(const uint8_t *bytes)
{
    struct page *page = cow_new(sizeof(*page), NULL);

    memcpy(page->bytes, bytes, PAGE_BYTES);
    return page;
}

static bool has_one_reference(const struct page *page)
{
    return atomic_load_explicit(&page->cow.references, memory_order_acquire) == 1;
}

/* hash_bytes waits for each word's result before it takes the next, and would be most of a load. */
static struct cow_key digest(const uint8_t *bytes)
{
    uint64_t lanes[4] = {0}, word;

    for (size_t at = 0; at < PAGE_BYTES; at += sizeof(lanes))
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT_OF(lanes); i++) {
            memcpy(&word, bytes + at + i * sizeof(word), sizeof(word));
            word = (lanes[i] ^ word) * 0x9e3779b97f4a7c15u;
            lanes[i] = word ^ word >> 29;
        }
    return (struct cow_key){hash_u64(lanes[0]) ^ lanes[1], hash_u64(lanes[2]) ^ lanes[3]};
}

/* Nobody can come by a page that only the pool holds, except under the lock. */
static void sweep(void)
{
    ARRAY(struct cow_key) unused = {0};

    for_each_entry (entry, pool.by_digest)
        if (has_one_reference(entry->object))
            array_push(&unused, entry->key);
    for_each_item (key, &unused)
        cow_map_remove(&pool.by_digest, *key);
    array_free(&unused);
    pool.n_after_sweep = cow_map_count(pool.by_digest);
}

static const struct page *add_to_pool(struct cow_key key, const uint8_t *bytes)
{
    struct page *page = new_page(bytes);

    if (cow_map_count(pool.by_digest) >= pool.n_after_sweep * 5 / 4 + FEWEST_BETWEEN_SWEEPS)
        sweep();
    page->pooled = true;
    cow_map_put(&pool.by_digest, key)->object = page;
    return page;
}

const struct page *page_with(const uint8_t bytes[PAGE_BYTES])
{
    struct cow_key key = digest(bytes);

    pthread_mutex_lock(&pool.lock);
    const struct page *page = cow_map_get(pool.by_digest, key);

    page = cow_retain(page ? page : add_to_pool(key, bytes));
    pthread_mutex_unlock(&pool.lock);
    if (memcmp(page->bytes, bytes, PAGE_BYTES) != 0) /* Another page has the same digest. */
        cow_replace(&page, new_page(bytes));
    return page;
}

const struct page *page_filled_with(uint8_t byte)
{
    uint8_t bytes[PAGE_BYTES];

    return page_with(memset(bytes, byte, sizeof(bytes)));
}

uint8_t *page_edit(const struct page **slot)
{
    if (!has_one_reference(*slot))
        cow_replace(slot, new_page((*slot)->bytes));
    return ((struct page *)*slot)->bytes;
}

void page_share(const struct page **slot)
{
    if (!(*slot)->pooled)
        cow_replace(slot, page_with((*slot)->bytes));
}

size_t page_pool_count(void)
{
    pthread_mutex_lock(&pool.lock);
    size_t n = cow_map_count(pool.by_digest);

    pthread_mutex_unlock(&pool.lock);
    return n;
}
