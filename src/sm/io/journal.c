#include "journal.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CAUSE_SIZE = 1024, CAUSES_NAMED = 6 };
/* While the disk stalls, changes beyond this many are merged, so that memory stays bounded. */
enum { MAX_WAITING_CHANGES = 256 };
/* A bring-up's commits grow with the fabric, and being large is no sign of a failing disk. */
#define PATIENCE_PER_NODE_US 500
#define RETRY_US (2 * US_PER_S)

struct waiters {
    ARRAY(journal_done *) list;
    bool durable;
};

struct journal {
    journal_show *show;
    const struct subnet *durable, *in_flight, *last_cut;
    ARRAY(struct store_change) cuts;
    bool sync_wanted, failing;
    struct waiters waiting, riding, finished; /* For the next commit, this one, and none. */
    unsigned stale_answers;                   /* To commits from before a reset. */
    int64_t due_us; /* When the commit in flight counts as stalled, or a failed one is retried. */

    uint64_t episode, last_episode;
    unsigned n_causes;
    char cause[CAUSE_SIZE];
};

struct journal *journal_new(journal_show *show)
{
    struct journal *journal = xcalloc(1, sizeof(*journal));

    journal->show = show;
    return journal;
}

static void clear(struct journal *journal)
{
    for_each_item (change, &journal->cuts) {
        cow_release(change->subnet);
        cow_release(change->author);
        free(change->cause);
    }
    array_free(&journal->cuts);
    array_free(&journal->waiting.list);
    array_free(&journal->riding.list);
    array_free(&journal->finished.list);
    journal->stale_answers += journal->in_flight != NULL;
    cow_replace(&journal->durable, NULL);
    cow_replace(&journal->in_flight, NULL);
    cow_replace(&journal->last_cut, NULL);
    journal->sync_wanted = journal->failing = false;
}

void journal_free(struct journal *journal)
{
    clear(journal);
    free(journal);
}

void journal_reset(struct sm *sm, const struct subnet *stored)
{
    clear(sm->journal);
    sm->journal->durable = cow_retain(stored);
    sm->journal->last_cut = stored ? subnet_snapshot(sm->subnet) : NULL;
    journal_new_episode(sm);
}

void journal_new_episode(struct sm *sm)
{
    struct journal *journal = sm->journal;

    journal->episode = ++journal->last_episode;
    journal->n_causes = 0;
    journal->cause[0] = '\0';
}

void journal_add_cause(struct sm *sm, const char *format, ...)
{
    struct journal *journal = sm->journal;
    char text[CAUSE_SIZE];
    va_list arguments;

    if (journal->n_causes >= CAUSES_NAMED) {
        journal->n_causes++;
        return;
    }
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    text_append(journal->cause, CAUSE_SIZE, "%s%s", journal->n_causes++ ? "; " : "", text);
}

void journal_add_first_cause(struct sm *sm, const char *text)
{
    struct journal *journal = sm->journal;
    char *others = xstrdup(journal->cause);

    journal->cause[0] = '\0';
    text_append(journal->cause, CAUSE_SIZE, "%s%s%s", text, *others ? "; " : "", others);
    journal->n_causes += journal->n_causes < CAUSES_NAMED;
    free(others);
}

const char *journal_cause(const struct sm *sm)
{
    return sm->journal->cause;
}

/* Takes over `cause` and `author`. */
static void add_change(struct sm *sm, uint64_t episode, char *cause,
                       const struct store_author *author)
{
    struct journal *journal = sm->journal;
    struct store_change *last = journal->cuts.n ? &journal->cuts.items[journal->cuts.n - 1] : NULL;

    cow_replace(&journal->last_cut, subnet_snapshot(sm->subnet));
    if (last && (last->episode == episode ||
                 (journal->cuts.n >= MAX_WAITING_CHANGES && !author && !last->author))) {
        if (last->episode != episode) {
            free(cause);
            cause = xstrdup("several changes, while the disk was stalled");
        }
        cow_release(last->subnet);
        free(last->cause);
        journal->cuts.n--;
    }
    array_push(&journal->cuts, (struct store_change){cow_retain(journal->last_cut), cause,
                                                     sm->now_at_ms, episode, author});
}

static bool has_uncut_edits(const struct sm *sm)
{
    return subnet_edited(sm->subnet) || sm->subnet->last_snapshot != sm->journal->last_cut;
}

static void cut_episode(struct sm *sm)
{
    struct journal *journal = sm->journal;

    if (!has_uncut_edits(sm))
        return;
    add_change(sm, journal->episode,
               journal->n_causes > CAUSES_NAMED
                   ? xasprintf("%s; and %u more", journal->cause, journal->n_causes - CAUSES_NAMED)
                   : xstrdup(journal->n_causes ? journal->cause : "read back from the fabric"),
               NULL);
}

void journal_aside_begin(struct sm *sm)
{
    cut_episode(sm);
}

void journal_aside_end(struct sm *sm, const char *cause_format, ...)
{
    char cause[CAUSE_SIZE];
    va_list arguments;

    if (!has_uncut_edits(sm))
        return;
    va_start(arguments, cause_format);
    vsnprintf(cause, sizeof(cause), cause_format, arguments);
    va_end(arguments);
    add_change(sm, ++sm->journal->last_episode, xstrdup(cause), NULL);
}

uint64_t journal_command_end(struct sm *sm, const char *cause, const struct store_author *author)
{
    add_change(sm, ++sm->journal->last_episode, xstrdup(cause), cow_retain(author));
    return sm->journal->last_episode;
}

void journal_sync(struct sm *sm, journal_done *done)
{
    cut_episode(sm);
    sm->journal->sync_wanted = true;
    if (done)
        array_push(&sm->journal->waiting.list, done);
}

void journal_stop_waiting(struct sm *sm, journal_done *done)
{
    struct waiters *all[] = {&sm->journal->waiting, &sm->journal->riding, &sm->journal->finished};

    for (size_t i = 0; i < COUNT_OF(all); i++)
        for_each_item (waiter, &all[i]->list)
            if (*waiter == done)
                *waiter = NULL;
}

bool journal_idle(const struct sm *sm)
{
    const struct journal *journal = sm->journal;

    return journal->failing ||
           (!journal->in_flight && !journal->sync_wanted && !journal->finished.list.n);
}

bool journal_failing(const struct sm *sm)
{
    return sm->journal->failing;
}

const struct subnet *journal_durable(const struct sm *sm)
{
    return sm->journal->durable;
}

bool journal_may_hold(const struct sm *sm, journal_fact *fact, const void *context)
{
    const struct journal *journal = sm->journal;
    const struct subnet *states[] = {journal->durable, journal->in_flight, journal->last_cut};

    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (states[i] && fact(states[i], context))
            return true;
    return false;
}

void journal_paused(struct sm *sm, int64_t pause_us)
{
    if (sm->journal->in_flight && !sm->journal->failing)
        sm->journal->due_us += pause_us;
}

static void move_waiters(struct waiters *from, struct waiters *to)
{
    for_each_item (done, &from->list)
        array_push(&to->list, *done);
    from->list.n = 0;
}

static void start_failing(struct journal *journal, const char *symptom)
{
    if (!journal->failing)
        log_error("the database %s: routing goes on and queries are answered, but new ports, "
                  "policy and joins are refused until it catches up; check the disk",
                  symptom);
    journal->failing = true;
    move_waiters(&journal->riding, &journal->finished);
    journal->finished.durable = false;
}

void journal_committed(struct sm *sm, int result)
{
    struct journal *journal = sm->journal;

    if (journal->stale_answers) {
        journal->stale_answers--;
        return;
    }
    assert(journal->in_flight);
    if (result != 0) {
        start_failing(journal, "cannot be written");
        journal->due_us = sm->now_us + RETRY_US;
    } else {
        if (journal->failing)
            log_info("the database has caught up");
        journal->failing = false;
        cow_replace(&journal->durable, cow_retain(journal->in_flight));
        /* Those already turned away may have edits that this commit does not hold. */
        journal->finished.durable |= journal->finished.list.n == 0;
        move_waiters(&journal->riding, &journal->finished);
        journal->show(sm, journal->durable);
    }
    cow_replace(&journal->in_flight, NULL);
}

static void submit(struct sm *sm)
{
    struct journal *journal = sm->journal;
    const struct options *options = &sm->own_config->options;
    struct db_writer_request request = {.verb = DB_WRITER_COMMIT};

    assert(!journal->in_flight && !journal->riding.list.n);
    if (journal->cuts.n == 0)
        add_change(sm, ++journal->last_episode, xstrdup("catching up after a disk failure"), NULL);
    for_each_item (change, &journal->cuts)
        array_push(&request.changes, *change);
    journal->cuts.n = 0;
    journal->sync_wanted = false;
    journal->in_flight = cow_retain(journal->last_cut);
    journal->due_us = sm->now_us + (int64_t)sm->subnet->node_limit * PATIENCE_PER_NODE_US +
                      US_PER_MS * options->commit_timeout_ms;
    move_waiters(&journal->waiting, &journal->riding);
    sm_tell_db_writer(sm, request);
}

static void call_back(struct sm *sm)
{
    struct waiters *finished = &sm->journal->finished;

    sm->step_again |= finished->list.n > 0;
    for (size_t i = 0; i < finished->list.n; i++)
        if (finished->list.items[i])
            finished->list.items[i](sm, finished->durable);
    finished->list.n = 0;
}

int64_t journal_step(struct sm *sm)
{
    struct journal *journal = sm->journal;

    call_back(sm);
    if (journal->in_flight && sm->pair.holds_up_commit) /* Our disk has done its part. */
        journal->due_us = MAX(journal->due_us, sm->now_us + RETRY_US);
    if (journal->in_flight && !journal->failing && sm->now_us >= journal->due_us)
        start_failing(journal, "has stalled");
    if (journal->sync_wanted && (journal->failing || (!journal->in_flight && !journal->cuts.n))) {
        journal->sync_wanted = false;
        move_waiters(&journal->waiting, &journal->finished);
        journal->finished.durable = !journal->failing;
        if (journal->failing)
            journal->show(sm, journal->last_cut);
    }
    if (journal->finished.list.n)
        return sm->now_us;
    /* Cuts are left over if the disk failed under them. */
    if (!journal->in_flight &&
        (journal->failing ? sm->now_us >= journal->due_us
                          : journal->sync_wanted || (journal->cuts.n && sm->may_write)))
        submit(sm);
    return (journal->in_flight != NULL) != journal->failing ? journal->due_us : NEVER;
}
