#include "sqlsm/base/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Address space only. Pages must be advised before their first use, so the heap grows in leaps. */
enum { LEAP_SIZE = 256 << 20, HUGE_PAGE_SIZE = 2 << 20 };

static char *start, *advised_end;

void heap_tune(void)
{
    /* Most of what one thread allocates another frees, so separate arenas would each keep a peak.
     */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, LEAP_SIZE);
    start = sbrk(0);
    start += -(uintptr_t)start % HUGE_PAGE_SIZE;
}

/* Walking nodes and tables touches a new page at nearly every step, and waits for the TLB. */
void heap_follow_growth(void)
{
    char *end = sbrk(0);

    if (start && end > start && end != advised_end)
        madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
    advised_end = end;
}
