#include "support/db_writer_pair.h"

#include "../../src/ha/frame.h"
#include "sqlsm/store/replica.h"
#include "support/config_files.h"
#include "support/random_subnet.h"
#include "support/store_digest.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TICK_US = 500, LIMIT_US = 700000000 }; /* Above the longest back-offs. */

#define run_until(pair, condition)                                                                 \
    for (int64_t limit_us = (pair)->now_us + LIMIT_US; !(condition); pair_run(pair, TICK_US))      \
    assert_true((pair)->now_us < limit_us)

static struct side *other(struct side *side)
{
    return side == &side->pair->a ? &side->pair->b : &side->pair->a;
}

static int64_t now_us(void *context)
{
    return ((struct side *)context)->pair->now_us;
}

static int64_t now_at_ms(void *context)
{
    return INT64_C(1800000000000) + now_us(context) / 1000;
}

static void report(void *context, const struct db_writer_event *event)
{
    struct side *side = context;

    if (event->news == DB_WRITER_ASKED || event->news == DB_WRITER_REPLIED) {
        array_push(&side->relayed, *event);
        return;
    }
    side->state = event->pair;
    if (event->news == DB_WRITER_COMMITTED)
        ++*(event->result == 0 ? &side->committed : &side->failed);
    if (event->news == DB_WRITER_MIRRORED)
        cow_release(event->subnet);
    if (event->news != DB_WRITER_LOADED)
        return;
    assert_int_equal(event->result, 0);
    cow_replace(&side->live, subnet_fork(event->subnet));
    cow_release(event->subnet);
    side->state_when_loaded = event->pair;
    side->old_copy = event->old_copy;
    side->loads++;
}

static void send_frame(void *context, const void *frame, size_t size)
{
    struct side *side = context;
    struct pair *pair = side->pair;

    assert_true(size <= DB_WRITER_FRAME_LIMIT);
    pair->sent[*(const uint8_t *)frame]++;
    if (!pair->connected)
        return;
    struct in_transit sent = {pair->now_us + pair->latency_us, blob_new(frame, size)};

    if (pair->meddle)
        pair->meddle(&sent.frame);
    array_push(&other(side)->inbox, sent);
}

static void empty_inbox(struct side *side)
{
    for_each_item (item, &side->inbox)
        cow_release(item->frame);
    array_free(&side->inbox);
}

/* A NULL frame is the end of the connection. */
static void close_connection(void *context)
{
    struct side *side = context;

    empty_inbox(side);
    if (side->pair->connected)
        array_push(&other(side)->inbox, (struct in_transit){side->pair->now_us, NULL});
    side->pair->connected = false;
}

static void step(struct side *side)
{
    struct pair *pair = side->pair;

    if (!side->db_writer || side->frozen)
        return;
    while (side->inbox.n && !pair->stalled && !side->deaf &&
           side->inbox.items[0].arrives_us <= pair->now_us) {
        const struct blob *frame = side->inbox.items[0].frame;

        memmove(side->inbox.items, side->inbox.items + 1,
                --side->inbox.n * sizeof(*side->inbox.items));
        if (frame)
            db_writer_receive(side->db_writer, frame->bytes, frame->size);
        else
            db_writer_disconnected(side->db_writer);
        cow_release(frame);
        side->wake_us = 0;
    }
    if (side->wake_us <= pair->now_us)
        side->wake_us = db_writer_step(side->db_writer);
}

static bool can_connect(const struct side *side)
{
    return side->db_writer && !side->frozen && side->inbox.n == 0;
}

void pair_run(struct pair *pair, int64_t duration_us)
{
    for (int64_t end_us = pair->now_us + duration_us; pair->now_us < end_us;) {
        if (!pair->connected && !pair->cut && can_connect(&pair->a) && can_connect(&pair->b)) {
            pair->connected = true;
            db_writer_connected(pair->a.db_writer);
            db_writer_connected(pair->b.db_writer);
            pair->a.wake_us = pair->b.wake_us = 0;
        }
        step(&pair->a);
        step(&pair->b);
        pair->now_us += TICK_US;
    }
}

static bool settled(const struct side *side)
{
    return !side->db_writer || (db_writer_settled(side->db_writer) && side->inbox.n == 0);
}

void pair_settle(struct pair *pair)
{
    bool whole = pair->a.db_writer && pair->b.db_writer && !pair->cut;

    pair_run(pair, 2 * pair->latency_us + TICK_US);
    run_until(pair, pair->connected == whole && settled(&pair->a) && settled(&pair->b));
}

void pair_cut(struct pair *pair, bool cut)
{
    pair->cut = cut;
    if (cut && pair->connected) {
        close_connection(&pair->a);
        array_push(&pair->a.inbox, (struct in_transit){pair->now_us, NULL});
    }
}

static uint64_t digest(struct side *side)
{
    struct store *store;
    char *error = NULL;
    uint64_t value;

    side_stop(side);
    assert_int_equal(
        store_open(side->path, fault_vfs_name(side->disk), side->migrations, &store, &error), 0);
    value = store_digest(store);
    store_close(store);
    return value;
}

void pair_assert_equal(struct pair *pair)
{
    assert_int_equal(digest(&pair->a), digest(&pair->b));
}

bool pair_logged(const char *text)
{
    return strstr(config_files_log(), text) != NULL;
}

static size_t find_files(const struct pair *pair, const char *pattern, bool remove_them)
{
    char *whole = xasprintf("%s/%s", pair->folder, pattern);
    glob_t found = {0};

    glob(whole, 0, NULL, &found);
    size_t n = found.gl_pathc;
    for (size_t i = 0; remove_them && i < n; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    free(whole);
    return n;
}

bool pair_has_file(const struct pair *pair, const char *pattern)
{
    return find_files(pair, pattern, false) > 0;
}

const struct config *pair_config(const char *options, const char *partitions)
{
    char *error = NULL;
    char *text = xasprintf("ha_peer 127.0.0.1:1\nha_key_file /key\nha_standby_timeout_ms %d\n"
                           "ha_grace_ms %d\npartition_config_file /partitions\n%s",
                           (int)(PAIR_TIMEOUT_US / 1000), (int)(PAIR_GRACE_US / 1000), options);
    const struct config *config = config_from_files(
        (const char *[]){"/options", text, "/partitions", partitions, NULL}, &error);

    free(text);
    assert_non_null(config);
    return config;
}

static void submit(struct side *side, struct db_writer_request request)
{
    struct db_writer_request *copy = xcalloc(1, sizeof(*copy));

    *copy = request;
    db_writer_submit(side->db_writer, copy);
    side->wake_us = 0;
}

void side_configure(struct side *side, const struct config *config)
{
    submit(side, (struct db_writer_request){.verb = DB_WRITER_CONFIGURE, .config = config});
}

void side_start(struct side *side)
{
    const struct db_writer_env env = {side,
                                      now_us,
                                      now_at_ms,
                                      report,
                                      send_frame,
                                      close_connection,
                                      side->path,
                                      fault_vfs_name(side->disk),
                                      side->migrations,
                                      side->guid,
                                      side->guid};
    char *error = NULL;

    assert_int_equal(db_writer_open(&env, side->pair->config, &side->db_writer, &error), 0);
    side->state = (struct pair_state){0};
    side->wake_us = side->submitted = side->committed = side->failed = 0;
}

static void end(struct side *side)
{
    db_writer_close(side->db_writer);
    side->db_writer = NULL;
    side->frozen = false;
    close_connection(side);
}

void side_kill(struct side *side)
{
    fault_vfs_set(side->disk, DISK_POWER_CUT);
    end(side);
}

void side_stop(struct side *side)
{
    if (side->db_writer)
        db_writer_say_goodbye(side->db_writer);
    end(side);
}

void side_lose_database(struct side *side)
{
    find_files(side->pair, side == &side->pair->a ? "a.db*" : "b.db*", true);
}

void side_load(struct side *side)
{
    unsigned loads = side->loads;

    submit(side, (struct db_writer_request){.verb = DB_WRITER_LOAD});
    run_until(side->pair, side->loads > loads);
}

static void tell_role(struct side *side, enum db_writer_verb verb, enum ib_sm_state role,
                      uint64_t master_guid)
{
    submit(side, (struct db_writer_request){.verb = verb, .master_guid = master_guid});
    submit(side,
           (struct db_writer_request){.verb = DB_WRITER_STATUS, .status = {role, master_guid}});
    pair_run(side->pair, TICK_US);
}

void side_lead(struct side *side)
{
    side_load(side);
    tell_role(side, DB_WRITER_LEAD, IB_SM_MASTER, side->guid);
}

void side_follow(struct side *side)
{
    tell_role(side, DB_WRITER_FOLLOW, IB_SM_STANDBY, other(side)->guid);
}

void side_submit(struct side *side)
{
    struct db_writer_request request = {.verb = DB_WRITER_COMMIT};

    array_push(&request.changes,
               (struct store_change){subnet_snapshot(side->live), xstrdup("test"), now_at_ms(side),
                                     ++side->pair->episode, NULL});
    submit(side, request);
    side->submitted++;
}

void side_edit(struct side *side)
{
    random_subnet_edit(side->live, &side->pair->seed, 5);
    side->live->prefix = side->pair->episode + 1;
}

int64_t side_commit(struct side *side)
{
    int64_t began_us = side->pair->now_us;

    side_edit(side);
    side_submit(side);
    run_until(side->pair, side->committed + side->failed == side->submitted);
    return side->pair->now_us - began_us;
}

struct status_file side_status(const struct side *side)
{
    struct status_file status;

    assert_int_equal(status_file_read(side->path, &status), 0);
    return status;
}

static void side_init(struct side *side, struct pair *pair, char name)
{
    *side = (struct side){.pair = pair, .guid = (uint64_t)name, .disk = fault_vfs_new(name)};
    snprintf(side->path, sizeof(side->path), "%s/%c.db", pair->folder, name);
    side_start(side);
}

int pair_setup(void **state)
{
    struct pair *pair = xcalloc(1, sizeof(*pair));

    *pair =
        (struct pair){.folder = "/dev/shm/sqlsm-pair-XXXXXX", .now_us = 1, .latency_us = TICK_US};
    assert_non_null(mkdtemp(pair->folder));
    pair->config = pair_config("", "");
    side_init(&pair->a, pair, 'a');
    side_init(&pair->b, pair, 'b');
    *state = pair;
    return 0;
}

static void side_free(struct side *side)
{
    db_writer_close(side->db_writer);
    empty_inbox(side);
    cow_release(side->live);
    fault_vfs_free(side->disk);
}

int pair_teardown(void **state)
{
    struct pair *pair = *state;

    side_free(&pair->a);
    side_free(&pair->b);
    find_files(pair, "*", true);
    rmdir(pair->folder);
    cow_release(pair->config);
    free(pair);
    return 0;
}

struct pair *pair_in_step(void **state)
{
    struct pair *pair = *state;

    side_lead(&pair->a);
    side_commit(&pair->a);
    side_follow(&pair->b);
    pair_settle(pair);
    assert_true(pair->a.state.in_step && pair->b.state.in_step);
    pair->sent[FRAME_SEED] = 0;
    return pair;
}
