#include "sqlsm/sa/queue.h"

struct waiting {
    struct waiting *next;
    struct sa_request request;
};

struct line {
    struct waiting *last; /* A ring: its `next` is the first. */
    uint32_t length;
    uint32_t next_source; /* In the rotation. */
};

struct sa_queue {
    unsigned per_source, total, length;
    uint32_t first_source, last_source;
    struct line lines[IB_LID_UNICAST_LAST + 1];
};

struct sa_queue *sa_queue_new(unsigned per_source, unsigned total)
{
    struct sa_queue *queue = xcalloc(1, sizeof(*queue));

    queue->per_source = per_source;
    queue->total = total;
    return queue;
}

void sa_queue_free(struct sa_queue *queue)
{
    sa_queue_clear(queue);
    free(queue);
}

bool sa_queue_push(struct sa_queue *queue, unsigned source, const struct sa_request *request)
{
    if (source > IB_LID_UNICAST_LAST)
        return false;
    struct line *line = &queue->lines[source];

    if (line->length >= (queue->length < queue->total ? queue->per_source : 1))
        return false;
    struct waiting *added = xrealloc(NULL, sizeof(*added));

    added->request = *request;
    if (line->last) {
        added->next = line->last->next;
        line->last->next = added;
    } else {
        added->next = added;
        *(queue->length ? &queue->lines[queue->last_source].next_source : &queue->first_source) =
            source;
        queue->last_source = source;
    }
    line->last = added;
    line->length++;
    queue->length++;
    return true;
}

bool sa_queue_pop(struct sa_queue *queue, struct sa_request *request)
{
    if (queue->length == 0)
        return false;
    uint32_t source = queue->first_source;
    struct line *line = &queue->lines[source];
    struct waiting *first = line->last->next;

    *request = first->request;
    line->last->next = first->next;
    free(first);
    queue->length--;
    if (--line->length == 0) {
        line->last = NULL;
    } else {
        queue->lines[queue->last_source].next_source = source;
        queue->last_source = source;
    }
    queue->first_source = line->next_source;
    return true;
}

size_t sa_queue_length(const struct sa_queue *queue)
{
    return queue->length;
}

void sa_queue_clear(struct sa_queue *queue)
{
    struct sa_request dropped;

    while (sa_queue_pop(queue, &dropped))
        continue;
}
