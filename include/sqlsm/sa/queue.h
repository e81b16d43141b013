/* Requests that wait their turn. Each source has a line of its own, and the lines are served in
 * rotation, so one host's flood delays another's request by one request a round. Not locked. */
#pragma once

#include "sqlsm/sa/sa.h"

struct sa_queue;

/* Once `total` requests wait, only a source with none waiting may add one. */
NEVER_NULL struct sa_queue *sa_queue_new(unsigned per_source, unsigned total);
void sa_queue_free(struct sa_queue *queue);

/* `source` is a unicast LID. Returns false if there is no room. */
bool sa_queue_push(struct sa_queue *queue, unsigned source, const struct sa_request *request);
bool sa_queue_pop(struct sa_queue *queue, struct sa_request *request);
size_t sa_queue_length(const struct sa_queue *queue);
void sa_queue_clear(struct sa_queue *queue);
