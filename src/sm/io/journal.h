/* Turns edits of the live subnet into commits. One commit is in flight at a time, and whatever is
 * edited meanwhile shares the next. Only a master commits. */
#pragma once

#include "../core.h"

/* Gets each state that hosts may be shown: what is durable or, while the disk fails, the latest. */
typedef void journal_show(struct sm *sm, const struct subnet *snapshot);
NEVER_NULL struct journal *journal_new(journal_show *show);
void journal_free(struct journal *journal);

/* Starts afresh from rows just loaded, or from nothing (NULL). Waiters are dropped uncalled. */
void journal_reset(struct sm *sm, const struct subnet *stored);

/* Edits belong to the current episode, one change in the history, unless they are made between
 * the two `aside` calls, which makes them a change of their own. */
void journal_new_episode(struct sm *sm);
PRINTF_LIKE(2, 3) void journal_add_cause(struct sm *sm, const char *format, ...);
/* Never left out, however many there are: the view `gaps` goes by how a cause starts. */
void journal_add_first_cause(struct sm *sm, const char *text);
const char *journal_cause(const struct sm *sm);
void journal_aside_begin(struct sm *sm);
PRINTF_LIKE(2, 3) void journal_aside_end(struct sm *sm, const char *cause_format, ...);
/* Ends an aside that is a command's, even if it has edited nothing. Returns the episode that its
 * struct store_receipt will name. */
uint64_t journal_command_end(struct sm *sm, const char *cause, const struct store_author *author);

/* Calls back, from a later journal_step, once every edit so far is durable, or with `durable`
 * false if the disk fails or stalls. `done` may be NULL. */
typedef void journal_done(struct sm *sm, bool durable);
void journal_sync(struct sm *sm, journal_done *done);
void journal_stop_waiting(struct sm *sm, journal_done *done); /* It is not called after all. */

bool journal_idle(const struct sm *sm);                    /* A sync now would start at once. */
bool journal_failing(const struct sm *sm);                 /* Make no new promise. */
const struct subnet *journal_durable(const struct sm *sm); /* The last state known to be so. */
/* Whether `fact` is true of the stored state, or of one that is on its way to the disk. */
typedef bool journal_fact(const struct subnet *subnet, const void *context);
bool journal_may_hold(const struct sm *sm, journal_fact *fact, const void *context);

void journal_paused(struct sm *sm, int64_t pause_us); /* That time is not held against the disk. */
void journal_committed(struct sm *sm, int result);
int64_t journal_step(struct sm *sm);
