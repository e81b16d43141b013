#include "fabric/clock.h"

static bool earlier(const struct timer *a, const struct timer *b)
{
    return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static struct timer *timer_at(const struct clock *clock, size_t place)
{
    return clock->heap.items[place - 1];
}

static void put(struct clock *clock, size_t place, struct timer *timer)
{
    clock->heap.items[place - 1] = timer;
    timer->place = place;
}

/* Puts the timer where it belongs, starting from the hole at `place`. */
static void sift(struct clock *clock, size_t place, struct timer *timer)
{
    for (; place > 1 && earlier(timer, timer_at(clock, place / 2)); place /= 2)
        put(clock, place, timer_at(clock, place / 2));
    for (size_t child; (child = place * 2) <= clock->heap.n; place = child) {
        if (child < clock->heap.n && earlier(timer_at(clock, child + 1), timer_at(clock, child)))
            child++;
        if (!earlier(timer_at(clock, child), timer))
            break;
        put(clock, place, timer_at(clock, child));
    }
    put(clock, place, timer);
}

void timer_start(struct clock *clock, struct timer *timer, int64_t delay_us)
{
    timer_stop(clock, timer);
    timer->at_us = clock->now_us + MAX(delay_us, 0);
    timer->order = clock->started++;
    array_push(&clock->heap, timer);
    sift(clock, clock->heap.n, timer);
}

void timer_stop(struct clock *clock, struct timer *timer)
{
    if (!timer->place)
        return;
    struct timer *last = clock->heap.items[--clock->heap.n];

    if (last != timer)
        sift(clock, timer->place, last);
    timer->place = 0;
}

bool clock_step(struct clock *clock, int64_t until_us)
{
    struct timer *next = clock->heap.n ? timer_at(clock, 1) : NULL;

    if (!next || next->at_us > until_us) {
        clock->now_us = MAX(clock->now_us, until_us);
        return false;
    }
    timer_stop(clock, next);
    clock->now_us = next->at_us;
    next->fire(next->context);
    return true;
}

void clock_run(struct clock *clock, int64_t duration_us)
{
    for (int64_t until_us = clock->now_us + duration_us; clock_step(clock, until_us);)
        continue;
}
