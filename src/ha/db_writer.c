#include "sqlsm/base/log.h"
#include "state.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    IDLE_BEAT_US = 1000000,
    BEATS_PER_LEASE = 5,
    DEAD_CONNECTION_US = 10000000,
    HELD_UP_US = 100000,
    FIRST_CONTACT_US = 250000, /* How long a start waits to learn of a better copy. */
    STALLED_FETCH_US = 5000000,
    TIDY_AFTER_WRITE_US = 1000000,
    TIDY_NEXT_STEP_US = 20000,
    TIDY_AT_REST_US = 60000000,
};

/* One that we gave before being killed may still be running. */
static bool may_have_given_lease(const char *db_file)
{
    struct status_file last_run;

    return status_file_read(db_file, &last_run) == 0 && last_run.partner_guid &&
           strcmp(last_run.role, "master") == 0;
}

int db_writer_open(const struct db_writer_env *env, const struct config *config,
                   struct db_writer **out, char **error)
{
    struct store *store;
    struct service_keys *keys;
    int rc = store_open(env->db_file, env->vfs, env->migrations, &store, error);

    *out = NULL;
    if (rc != 0)
        return rc;
    if ((rc = service_keys_open(env->db_file, &keys, error)) != 0) {
        store_close(store);
        return rc;
    }

    struct db_writer *writer = xcalloc(1, sizeof(*writer));
    writer->env = *env;
    writer->env.db_file = xstrdup(env->db_file);
    writer->config = cow_retain(config);
    writer->store = store;
    writer->keys = keys;
    writer->opened_us = db_writer_now(writer);
    writer->tidy_us = writer->opened_us + TIDY_AT_REST_US;
    writer->standing.status.role = IB_SM_DISCOVERING;
    standing_configure(writer);
    timekeeping_open(writer);
    if (may_have_given_lease(env->db_file))
        writer->feed.grace_until_us = writer->opened_us + db_writer_grace_us(writer);
    *out = writer;
    return 0;
}

void db_writer_close(struct db_writer *writer)
{
    if (!writer)
        return;
    intake_end(writer);
    feed_forget(writer);
    store_close(writer->store);
    service_keys_close(writer->keys);
    for_each_item (request, &writer->requests)
        db_writer_request_free(*request);
    array_free(&writer->requests);
    for_each_item (answer, &writer->answers)
        cow_release(answer->receipts);
    array_free(&writer->answers);
    standing_free(&writer->standing);
    relay_forget(&writer->relay);
    cow_release(writer->config);
    free((char *)writer->env.db_file);
    free(writer);
}

/* What the owner hears */

static struct pair_state pair_state(struct db_writer *writer)
{
    bool leading = writer->role == ROLE_LEADING;
    bool in_step = leading ? writer->feed.state == FEED_IN_STEP : intake_in_step(writer);

    return (struct pair_state){
        .partner_guid = writer->partner.guid,
        .connected = writer->greeted,
        .in_step = in_step,
        .safe_until_us = in_step ? 0 : writer->intake.lease_until_us,
        .ready_for_handover = leading && in_step && writer->partner.has_lease, /* It knows too. */
        .level = writer->standing.status.yielding && feed_is_level(writer),
        .holds_up_commit = writer->answers.n > 0 &&
                           db_writer_due(writer, writer->answers.items[0].written_us + HELD_UP_US),
        .partner_leads = leading && writer->greeted && writer->partner.role == ROLE_LEADING,
        .fenced = leading && partner_in_later_term(writer),
        .divergences = writer->divergences,
    };
}

void db_writer_report(struct db_writer *writer, struct db_writer_event event)
{
    event.pair = writer->reported = pair_state(writer);
    writer->env.report(writer->env.context, &event);
}

static void report_pair(struct db_writer *writer)
{
    struct pair_state now = pair_state(writer), before = writer->reported;

    if (now.partner_guid != before.partner_guid || now.connected != before.connected ||
        now.in_step != before.in_step || now.safe_until_us != before.safe_until_us ||
        now.ready_for_handover != before.ready_for_handover || now.fenced != before.fenced ||
        now.partner_leads != before.partner_leads || now.divergences != before.divergences ||
        now.level != before.level || now.holds_up_commit != before.holds_up_commit)
        db_writer_report(writer, (struct db_writer_event){.news = DB_WRITER_PAIR_CHANGED});
}

/* In order. Once we have stopped leading, one that would have to wait fails instead. */
static void answer_commits(struct db_writer *writer)
{
    while (writer->answers.n > 0) {
        struct answer *first = writer->answers.items, answer = *first;

        if (answer.result == 0 && !feed_may_answer(writer, answer.sequence)) {
            if (writer->role == ROLE_LEADING)
                return;
            answer.result = -ECANCELED;
        }
        if (answer.result == 0)
            writer->answered = answer.sequence;
        memmove(first, first + 1, --writer->answers.n * sizeof(*first));
        db_writer_report(writer, (struct db_writer_event){.news = DB_WRITER_COMMITTED,
                                                          .result = answer.result,
                                                          .receipts = answer.receipts});
    }
}

/* The connection */

void db_writer_send(struct db_writer *writer, const struct frame *frame)
{
    const struct blob *wire = frame_encode(frame);

    writer->env.send_frame(writer->env.context, wire->bytes, wire->size);
    cow_release(wire);
}

static void announce(struct db_writer *writer)
{
    const struct feed *feed = &writer->feed;
    const struct intake *intake = &writer->intake;
    int64_t beat_us = IDLE_BEAT_US, now_us = db_writer_now(writer);
    struct heartbeat heartbeat = {
        .guid = writer->env.port_guid,
        .schema_version = store_schema_version(writer->store),
        .role = writer->role,
        .position = store_position(writer->store),
        .stamp_us = writer->announced.stamp_us,
        .session = intake->session,
        .wants_seed = intake->wants_seed,
        .seed_was_damaged = intake->seed_was_damaged,
        .received = intake->received,
        .has_lease = now_us < intake->lease_until_us,
        .fed_session = feed->session,
        .feed_state = feed->state,
        .echo_us = feed->session && !intake->session ? writer->partner.stamp_us : 0,
        .grace_us = (uint64_t)db_writer_grace_us(writer),
        .takes_questions = true,
    };

    standing_describe(writer, &heartbeat);
    if (intake->session) {
        uint64_t lease_us = MIN(writer->partner.grace_us, (uint64_t)db_writer_patience_us(writer));
        beat_us = MAX((int64_t)lease_us / BEATS_PER_LEASE, 1000);
    }
    if (memcmp(&heartbeat, &writer->announced, sizeof(heartbeat)) == 0 &&
        !db_writer_due(writer, (int64_t)heartbeat.stamp_us + beat_us))
        return;
    heartbeat.stamp_us = (uint64_t)now_us;
    writer->announced = heartbeat;
    timekeeping_describe(writer, &heartbeat); /* No news in itself. */
    db_writer_send(writer, &(struct frame){.kind = FRAME_HEARTBEAT, .heartbeat = heartbeat});
    db_writer_due(writer, now_us + beat_us);
}

static void part(struct db_writer *writer)
{
    intake_apply(writer);
    intake_end(writer);
    feed_end(writer, "the replication connection is down");
    relay_end(writer);
    writer->greeted = false;
}

void db_writer_disconnected(struct db_writer *writer)
{
    if (writer->greeted)
        log_warn("lost the replication connection to 0x%016" PRIx64, writer->partner.guid);
    bool may_take_over = intake_in_step(writer);

    part(writer);
    if (may_take_over) /* While the owner makes sure that the master is dead. */
        mirroring_want(writer);
    writer->connected = false;
}

void db_writer_connected(struct db_writer *writer)
{
    part(writer);
    writer->connected = true;
    writer->heard_us = db_writer_now(writer);
    writer->announced = (struct heartbeat){0};
}

static void hang_up(struct db_writer *writer, const char *why)
{
    log_warn("closing the replication connection: %s", why);
    writer->env.close_connection(writer->env.context);
    db_writer_disconnected(writer);
}

static void hear(struct db_writer *writer, const struct heartbeat *heartbeat)
{
    bool leaving = heartbeat->role == ROLE_GONE;

    if (heartbeat->guid == writer->env.port_guid) {
        hang_up(writer, "the other end has this SM's own port GUID; check ha_peer");
        return;
    }
    if (!writer->greeted || leaving)
        log_info("partner 0x%016" PRIx64 " %s", heartbeat->guid,
                 leaving ? "is stopping" : "is connected for replication");
    writer->partner = *heartbeat;
    timekeeping_hear(writer, !writer->greeted);
    writer->greeted = true;
    feed_hear(writer);
    intake_hear(writer);
    if (leaving)
        part(writer);
}

void db_writer_receive(struct db_writer *writer, const void *wire, size_t size)
{
    struct frame frame;

    if (!writer->connected)
        return;
    if (!frame_decode(wire, size, &frame))
        hang_up(writer, "the partner sent a malformed frame");
    else if (frame.kind == FRAME_HEARTBEAT)
        hear(writer, &frame.heartbeat);
    else if (frame.kind == FRAME_WITHDRAWALS)
        db_writer_report(
            writer, (struct db_writer_event){.news = DB_WRITER_WITHDRAWALS,
                                             .withdrawals = blob_new(frame.bytes, frame.size)});
    else if (frame.kind == FRAME_SERVICE_KEYS)
        intake_take_service_keys(writer, &frame);
    else if (frame.kind == FRAME_CHANGESET || frame.kind == FRAME_SEED)
        intake_take(writer, &frame);
    else if (frame.kind && !relay_take(writer, &frame))
        hang_up(writer, "the partner sent a message that is too long");
    writer->heard_us = db_writer_now(writer);
}

void db_writer_receiving(struct db_writer *writer)
{
    writer->heard_us = db_writer_now(writer);
    if (writer->intake.session)
        writer->intake.progress_us = writer->heard_us;
}

void db_writer_say_goodbye(struct db_writer *writer)
{
    intake_apply(writer);
    intake_end(writer);
    writer->intake.lease_until_us = 0;
    writer->role = ROLE_GONE;
    if (writer->connected)
        announce(writer);
    writer->greeted = false;
    timekeeping_step(writer);
    standing_step(writer);
}

/* The owner's requests */

static void take_role(struct db_writer *writer, enum role role, uint64_t master_guid)
{
    if (writer->role != role || writer->master_guid != master_guid)
        intake_end(writer);
    writer->role = role;
    writer->master_guid = master_guid;
    answer_commits(writer);
}

/* An SM that starts with a lost or older database first takes the copy of a partner that is not
 * master. (If it is, we will be its standby.) */
static bool waits_for_better_copy(struct db_writer *writer)
{
    if (writer->role != ROLE_IDLE || writer->has_led || !db_writer_paired(writer))
        return false;
    if (!writer->greeted)
        return !writer->partner.guid &&
               !db_writer_due(writer, writer->opened_us + FIRST_CONTACT_US);

    enum store_relation relation = store_compare(writer->store, writer->partner.position);
    if ((relation != STORE_AHEAD && relation != STORE_LATER_TERM) ||
        writer->partner.role == ROLE_LEADING || intake_state(writer) == FEED_REFUSED)
        return false;
    if (!writer->fetching) {
        log_info("partner 0x%016" PRIx64 " has a later copy of the database; taking it first",
                 writer->partner.guid);
        writer->intake.progress_us = db_writer_now(writer);
        writer->fetching = true;
    }
    return writer->intake.pause_us == 0 &&
           !db_writer_due(writer, writer->intake.progress_us + STALLED_FETCH_US);
}

static void load(struct db_writer *writer)
{
    struct db_writer_event event = {.news = DB_WRITER_LOADED};
    bool followed = writer->role == ROLE_FOLLOWING;

    if (writer->role == ROLE_LEADING)
        take_role(writer, ROLE_IDLE, 0);
    if (writer->fetching)
        intake_end(writer);
    writer->fetching = false;
    event.result = (followed ? store_load_from_mirror : store_load)(writer->store, &event.subnet);
    if (event.result == 0) {
        service_keys_attach(writer->keys, &event.subnet);
        standing_see_policy(writer, event.subnet);
    } else {
        log_error("cannot read %s: %s", writer->env.db_file, store_error(writer->store));
        event.subnet = NULL;
    }
    event.epoch_ms = timekeeping_resume(writer);
    /* Nobody can vouch that a fetched copy holds the last master's last commit. */
    event.old_copy = store_is_old_copy(writer->store) || writer->fetched;
    event.fetched = !store_is_old_copy(writer->store) && writer->fetched;
    db_writer_report(writer, event);
    take_role(writer, ROLE_IDLE, 0);
}

static void lead(struct db_writer *writer)
{
    take_role(writer, ROLE_LEADING, 0);
    writer->has_led = true;
    writer->fetched = false;
    writer->intake.lease_until_us = 0;
    writer->answered = store_position(writer->store).sequence;
    if (writer->partner.guid) /* So that the last master can come back without a seed. */
        feed_capture(writer);
    if (partner_in_later_term(writer))
        store_hear_of_term(writer->store, writer->partner.position.term);
    if (store_begin_term(writer->store, writer->env.port_guid) != 0)
        log_error("cannot write to %s: %s", writer->env.db_file, store_error(writer->store));
}

static void follow(struct db_writer *writer, uint64_t master_guid)
{
    take_role(writer, ROLE_FOLLOWING, master_guid);
    writer->fetched = false;
    if (master_guid != writer->partner.guid)
        writer->intake.lease_until_us = 0;
}

static void commit(struct db_writer *writer, const struct db_writer_request *request)
{
    struct answer answer = {.result = -ECANCELED};
    size_t n = request->changes.n;

    if (writer->role == ROLE_LEADING) {
        if (n > 0)
            service_keys_learn(writer->keys, request->changes.items[n - 1].subnet);
        int keys_result = service_keys_save(writer->keys);

        answer.result = store_commit(writer->store, request->changes.items, n);
        if (answer.result != 0)
            log_error("cannot write to %s: %s", writer->env.db_file, store_error(writer->store));
        else
            answer.result = keys_result;
        if (answer.result == 0) {
            answer.receipts = store_receipts(writer->store);
            service_keys_prune(writer->keys, writer->store);
        }
        if (n > 0)
            standing_see_policy(writer, request->changes.items[n - 1].subnet);
    }
    answer.sequence = store_position(writer->store).sequence;
    answer.written_us = db_writer_now(writer);
    array_push(&writer->answers, answer);
}

static void pass_on(struct db_writer *writer, const struct blob *withdrawals)
{
    size_t size = MIN(withdrawals->size, DB_WRITER_FRAME_LIMIT - 1 - sizeof(struct piece));

    if (size < withdrawals->size)
        log_warn("hosts have withdrawn more during this split than the partner can be told; if it "
                 "wins the merge, it keeps some of their old joins and services");
    if (writer->greeted)
        db_writer_send(
            writer,
            &(struct frame){.kind = FRAME_WITHDRAWALS, .bytes = withdrawals->bytes, .size = size});
}

static void carry_out(struct db_writer *writer, const struct db_writer_request *request)
{
    switch (request->verb) {
    case DB_WRITER_LOAD:
        load(writer);
        break;
    case DB_WRITER_LEAD:
        lead(writer);
        break;
    case DB_WRITER_FOLLOW:
        follow(writer, request->master_guid);
        break;
    case DB_WRITER_COMMIT:
        commit(writer, request);
        break;
    case DB_WRITER_STATUS:
        writer->standing.status = request->status;
        break;
    case DB_WRITER_PASS_ON:
        pass_on(writer, request->withdrawals);
        break;
    case DB_WRITER_RECALL:
        db_writer_report(writer, (struct db_writer_event){.news = DB_WRITER_RECALLED,
                                                          .recalled = store_policy_change(
                                                              writer->store, request->change)});
        break;
    case DB_WRITER_ASK:
        relay_ask(writer, request->ticket, request->message);
        break;
    case DB_WRITER_REPLY:
        relay_reply(writer, request->ticket, request->message);
        break;
    case DB_WRITER_CONFIGURE:
        cow_replace(&writer->config, cow_retain(request->config));
        standing_configure(writer);
        break;
    }
}

void db_writer_submit(struct db_writer *writer, struct db_writer_request *request)
{
    array_push(&writer->requests, request);
}

static void serve_requests(struct db_writer *writer)
{
    while (writer->requests.n > 0) {
        struct db_writer_request **first = writer->requests.items, *request = *first;

        if (request->verb == DB_WRITER_LOAD && waits_for_better_copy(writer))
            return;
        memmove(first, first + 1, --writer->requests.n * sizeof(*first));
        carry_out(writer, request);
        db_writer_request_free(request);
    }
}

/* Pruning is a commit, so it is for a master that is sure of its place. */
static void tidy(struct db_writer *writer)
{
    const struct options *options = &writer->config->options;
    const struct db_writer_status *status = &writer->standing.status;
    struct store_limits limits = {options->history_max_days, options->history_max_mib,
                                  options->audit_max_days};
    bool may_prune = writer->role == ROLE_LEADING &&
                     (status->role == IB_SM_MASTER || status->observing) && !status->disk_failing &&
                     !status->yielding && !partner_in_later_term(writer);
    uint64_t sequence = store_position(writer->store).sequence;

    if (sequence != writer->tidied_sequence)
        writer->tidy_us = MIN(writer->tidy_us, db_writer_now(writer) + TIDY_AFTER_WRITE_US);
    if (!db_writer_due(writer, writer->tidy_us))
        return;

    bool more =
        store_tidy(writer->store, may_prune ? &limits : NULL, timekeeping_steady_at_ms(writer));
    writer->tidied_sequence = store_position(writer->store).sequence;
    writer->tidy_us = db_writer_now(writer) + (more ? TIDY_NEXT_STEP_US : TIDY_AT_REST_US);
    writer->wake_us = db_writer_now(writer); /* To send what it pruned. */
}

int64_t db_writer_step(struct db_writer *writer)
{
    writer->wake_us = NEVER_US;
    /* The partner's silence is judged first: after our own disk work it would be ours. */
    if (writer->connected && db_writer_due(writer, writer->heard_us + DEAD_CONNECTION_US))
        hang_up(writer, "the partner has been silent for 10 s");
    feed_check_standby(writer);

    timekeeping_step(writer);
    intake_apply(writer);
    if (intake_in_step(writer))
        service_keys_prune(writer->keys, writer->store);
    serve_requests(writer);
    intake_step(writer);
    feed_step(writer);
    answer_commits(writer);
    report_pair(writer); /* Before the partner hears of it, and hands over. */
    if (writer->connected)
        announce(writer);
    standing_step(writer);
    mirroring_step(writer);
    tidy(writer);
    return MIN(writer->wake_us, feed_deadline_us(writer));
}

bool db_writer_settled(const struct db_writer *writer)
{
    enum feed_state fed = writer->feed.state, taken = intake_state(writer);
    bool should_take = writer->greeted && writer->role == ROLE_FOLLOWING &&
                       writer->master_guid == writer->partner.guid &&
                       writer->partner.role == ROLE_LEADING;

    return writer->requests.n == 0 && writer->answers.n == 0 &&
           writer->connected == writer->greeted &&
           (writer->role != ROLE_LEADING || db_writer_now(writer) >= writer->feed.grace_until_us) &&
           (!writer->feed.session || fed == FEED_REFUSED ||
            (fed == FEED_IN_STEP && writer->partner.has_lease &&
             writer->feed.backlog.changesets.n == 0)) &&
           (!should_take || taken == FEED_REFUSED || intake_in_step(writer));
}
