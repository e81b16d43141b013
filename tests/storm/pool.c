/* Storms open thousands of databases, and SQLite spends a third of that time in malloc. Free lists
 * by size are enough for it here: there is one thread, and every storm needs the same sizes. */
#include "storm/storm.h"

#include <sqlite3.h>
#include <string.h>

enum { GRAIN = 16, CLASSES = 64, SLAB = 1 << 20 };

struct block {
    size_t size;
    struct block *next_free; /* The caller's bytes start here. */
};

static struct block *free_lists[CLASSES];
static ARRAY(char *) slabs;
static size_t slab_left;

static struct block *block_of(void *bytes)
{
    return (struct block *)((size_t *)bytes - 1);
}

static int round_up(int size)
{
    return (size + GRAIN - 1) / GRAIN * GRAIN;
}

static struct block *carve(size_t size)
{
    if (slab_left < size) {
        array_push(&slabs, xrealloc(NULL, SLAB));
        slab_left = SLAB;
    }
    slab_left -= size;
    return (struct block *)(slabs.items[slabs.n - 1] + slab_left);
}

static void *take(int asked)
{
    size_t size = (size_t)round_up(asked), class = size / GRAIN;
    struct block *block;

    if (class >= CLASSES)
        block = xrealloc(NULL, sizeof(block->size) + size);
    else if ((block = free_lists[class]))
        free_lists[class] = block->next_free;
    else
        block = carve(sizeof(block->size) + size);
    block->size = size;
    return &block->next_free;
}

static void give_back(void *bytes)
{
    struct block *block = block_of(bytes);

    if (block->size / GRAIN >= CLASSES) {
        free(block);
        return;
    }
    block->next_free = free_lists[block->size / GRAIN];
    free_lists[block->size / GRAIN] = block;
}

static int size_of(void *bytes)
{
    return (int)block_of(bytes)->size;
}

static void *resize(void *bytes, int size)
{
    void *moved = memcpy(take(size), bytes, (size_t)MIN(size, size_of(bytes)));

    give_back(bytes);
    return moved;
}

static int start(void *unused)
{
    (void)unused;
    return SQLITE_OK;
}

void storm_prepare(void)
{
    static const sqlite3_mem_methods methods = {take,     give_back, resize, size_of,
                                                round_up, start,     NULL,   NULL};

    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}
