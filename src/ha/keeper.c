#include "sqlsm/base/log.h"
#include "state.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    IDLE_BEAT_US = 1000000,
    BEATS_PER_LEASE = 5,
    DEAD_LINK_US = 10000000,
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

int keeper_open(const struct keeper_env *env, const struct config *config, struct keeper **out,
                char **error)
{
    struct store *store;
    int rc = store_open_with(env->db_file, env->vfs, env->migrations, &store, error);

    *out = NULL;
    if (rc != 0)
        return rc;

    struct keeper *keeper = xcalloc(1, sizeof(*keeper));
    keeper->env = *env;
    keeper->env.db_file = xstrdup(env->db_file);
    keeper->config = cow_retain(config);
    keeper->store = store;
    keeper->opened_us = keeper_now(keeper);
    keeper->tidy_us = keeper->opened_us + TIDY_AT_REST_US;
    keeper->standing.status.role = IB_SM_DISCOVERING;
    standing_configure(keeper);
    timekeeping_open(keeper);
    if (may_have_given_lease(env->db_file))
        keeper->feed.grace_until_us = keeper->opened_us + keeper_grace_us(keeper);
    *out = keeper;
    return 0;
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    intake_end(keeper);
    feed_forget(keeper);
    store_close(keeper->store);
    for_each_item (request, &keeper->requests)
        keeper_request_free(*request);
    array_free(&keeper->requests);
    array_free(&keeper->answers);
    standing_free(&keeper->standing);
    cow_release(keeper->loaded_early);
    cow_release(keeper->config);
    free((char *)keeper->env.db_file);
    free(keeper);
}

/* What the owner hears */

static struct pair_state pair_state(struct keeper *keeper)
{
    bool leading = keeper->role == ROLE_LEADING;
    bool in_step = leading ? keeper->feed.state == FEED_IN_STEP : intake_in_step(keeper);

    return (struct pair_state){
        .partner_guid = keeper->partner.guid,
        .connected = keeper->connected,
        .in_step = in_step,
        .safe_until_us = in_step ? 0 : keeper->intake.lease_until_us,
        .ready_for_handover = leading && in_step && keeper->partner.has_lease, /* It knows too. */
        .level = keeper->standing.status.yielding && feed_is_level(keeper),
        .holds_up_commit = keeper->answers.n > 0 &&
                           keeper_due(keeper, keeper->answers.items[0].written_us + HELD_UP_US),
        .partner_leads = leading && keeper->connected && keeper->partner.role == ROLE_LEADING,
        .fenced = leading && partner_in_later_term(keeper),
        .divergences = keeper->divergences,
    };
}

static void report(struct keeper *keeper, struct keeper_event event)
{
    event.pair = keeper->reported = pair_state(keeper);
    keeper->env.report(keeper->env.context, &event);
}

static void report_pair(struct keeper *keeper)
{
    struct pair_state now = pair_state(keeper), before = keeper->reported;

    if (now.partner_guid != before.partner_guid || now.connected != before.connected ||
        now.in_step != before.in_step || now.safe_until_us != before.safe_until_us ||
        now.ready_for_handover != before.ready_for_handover || now.fenced != before.fenced ||
        now.partner_leads != before.partner_leads || now.divergences != before.divergences ||
        now.level != before.level || now.holds_up_commit != before.holds_up_commit)
        report(keeper, (struct keeper_event){.news = KEEPER_PAIR_CHANGED});
}

/* In order. Once we have stopped leading, one that would have to wait fails instead. */
static void answer_commits(struct keeper *keeper)
{
    while (keeper->answers.n > 0) {
        struct answer *first = keeper->answers.items, answer = *first;

        if (answer.result == 0 && !feed_may_answer(keeper, answer.sequence)) {
            if (keeper->role == ROLE_LEADING)
                return;
            answer.result = -ECANCELED;
        }
        if (answer.result == 0)
            keeper->answered = answer.sequence;
        memmove(first, first + 1, --keeper->answers.n * sizeof(*first));
        report(keeper, (struct keeper_event){.news = KEEPER_COMMITTED, .result = answer.result});
    }
}

/* The link */

void keeper_send(struct keeper *keeper, const struct frame *frame)
{
    const struct blob *wire = frame_encode(frame);

    keeper->env.send_frame(keeper->env.context, wire->bytes, wire->size);
    cow_release(wire);
}

static void announce(struct keeper *keeper)
{
    const struct feed *feed = &keeper->feed;
    const struct intake *intake = &keeper->intake;
    int64_t beat_us = IDLE_BEAT_US, now_us = keeper_now(keeper);
    struct notice notice = {
        .guid = keeper->env.port_guid,
        .schema_version = store_schema_version(keeper->store),
        .role = keeper->role,
        .position = store_position(keeper->store),
        .stamp_us = keeper->announced.stamp_us,
        .session = intake->session,
        .wants_seed = intake->wants_seed,
        .seed_was_damaged = intake->seed_was_damaged,
        .received = intake->received,
        .has_lease = now_us < intake->lease_until_us,
        .fed_session = feed->session,
        .feed_state = feed->state,
        .echo_us = feed->session && !intake->session ? keeper->partner.stamp_us : 0,
        .grace_us = (uint64_t)keeper_grace_us(keeper),
    };

    standing_describe(keeper, &notice);
    if (intake->session) {
        uint64_t lease_us = MIN(keeper->partner.grace_us, (uint64_t)keeper_patience_us(keeper));
        beat_us = MAX((int64_t)lease_us / BEATS_PER_LEASE, 1000);
    }
    if (memcmp(&notice, &keeper->announced, sizeof(notice)) == 0 &&
        !keeper_due(keeper, (int64_t)notice.stamp_us + beat_us))
        return;
    notice.stamp_us = (uint64_t)now_us;
    keeper->announced = notice;
    timekeeping_describe(keeper, &notice); /* No news in itself. */
    keeper_send(keeper, &(struct frame){.kind = FRAME_NOTICE, .notice = notice});
    keeper_due(keeper, now_us + beat_us);
}

static void part(struct keeper *keeper)
{
    intake_apply(keeper);
    intake_end(keeper);
    feed_end(keeper, "the replication link is down");
    keeper->connected = false;
}

void keeper_link_down(struct keeper *keeper)
{
    if (keeper->connected)
        log_warn("lost the replication link to 0x%016" PRIx64, keeper->partner.guid);
    keeper->expects_load = keeper->role == ROLE_FOLLOWING && intake_in_step(keeper);
    part(keeper);
    keeper->linked = false;
}

void keeper_link_up(struct keeper *keeper)
{
    part(keeper);
    keeper->expects_load = false;
    cow_replace(&keeper->loaded_early, NULL);
    keeper->linked = true;
    keeper->heard_us = keeper_now(keeper);
    keeper->announced = (struct notice){0};
}

static void hang_up(struct keeper *keeper, const char *why)
{
    log_warn("closing the replication link: %s", why);
    keeper->env.close_link(keeper->env.context);
    keeper_link_down(keeper);
}

static void hear(struct keeper *keeper, const struct notice *notice)
{
    bool leaving = notice->role == ROLE_GONE;

    if (notice->guid == keeper->env.port_guid) {
        hang_up(keeper, "the other end has this SM's own port GUID; check ha_peer");
        return;
    }
    if (!keeper->connected || leaving)
        log_info("partner 0x%016" PRIx64 " %s", notice->guid,
                 leaving ? "is stopping" : "is connected by the replication link");
    keeper->partner = *notice;
    timekeeping_hear(keeper, !keeper->connected);
    keeper->connected = true;
    feed_hear(keeper);
    intake_hear(keeper);
    if (leaving)
        part(keeper);
}

void keeper_receive(struct keeper *keeper, const void *wire, size_t size)
{
    struct frame frame;

    if (!keeper->linked)
        return;
    if (!frame_decode(wire, size, &frame))
        hang_up(keeper, "the partner sent a malformed frame");
    else if (frame.kind == FRAME_NOTICE)
        hear(keeper, &frame.notice);
    else if (frame.kind == FRAME_WITHDRAWALS)
        report(keeper, (struct keeper_event){.news = KEEPER_WITHDRAWALS,
                                             .withdrawals = blob_new(frame.bytes, frame.size)});
    else if (frame.kind)
        intake_take(keeper, &frame);
    keeper->heard_us = keeper_now(keeper);
}

void keeper_receiving(struct keeper *keeper)
{
    keeper->heard_us = keeper_now(keeper);
    if (keeper->intake.session)
        keeper->intake.progress_us = keeper->heard_us;
}

void keeper_say_goodbye(struct keeper *keeper)
{
    intake_apply(keeper);
    intake_end(keeper);
    keeper->intake.lease_until_us = 0;
    keeper->role = ROLE_GONE;
    if (keeper->linked)
        announce(keeper);
    keeper->connected = false;
    timekeeping_step(keeper);
    standing_step(keeper);
}

/* The owner's requests */

static void take_role(struct keeper *keeper, enum role role, uint64_t master_guid)
{
    if (keeper->role != role || keeper->master_guid != master_guid)
        intake_end(keeper);
    keeper->role = role;
    keeper->master_guid = master_guid;
    answer_commits(keeper);
}

/* An SM that starts with a lost or older database first takes the copy of a partner that is not
 * master. (If it is, we will be its standby.) */
static bool waits_for_better_copy(struct keeper *keeper)
{
    if (keeper->role != ROLE_IDLE || keeper->has_led || !keeper_paired(keeper))
        return false;
    if (!keeper->connected)
        return !keeper->partner.guid && !keeper_due(keeper, keeper->opened_us + FIRST_CONTACT_US);

    enum store_relation relation = store_compare(keeper->store, keeper->partner.position);
    if ((relation != STORE_AHEAD && relation != STORE_LATER_TERM) ||
        keeper->partner.role == ROLE_LEADING || intake_state(keeper) == FEED_REFUSED)
        return false;
    if (!keeper->fetching) {
        log_info("partner 0x%016" PRIx64 " has a later copy of the database; taking it first",
                 keeper->partner.guid);
        keeper->intake.progress_us = keeper_now(keeper);
        keeper->fetching = true;
    }
    return keeper->intake.pause_us == 0 &&
           !keeper_due(keeper, keeper->intake.progress_us + STALLED_FETCH_US);
}

/* If this fails, so will the load that counts, which says why. */
static void load_early(struct keeper *keeper)
{
    if (keeper->expects_load && store_load(keeper->store, &keeper->loaded_early) != 0)
        keeper->loaded_early = NULL;
    keeper->expects_load = false;
}

static void load(struct keeper *keeper)
{
    struct keeper_event event = {.news = KEEPER_LOADED, .subnet = keeper->loaded_early};

    keeper->loaded_early = NULL;
    keeper->expects_load = false;
    if (keeper->role == ROLE_LEADING)
        take_role(keeper, ROLE_IDLE, 0);
    if (keeper->fetching)
        intake_end(keeper);
    keeper->fetching = false;
    if (event.subnet || (event.result = store_load(keeper->store, &event.subnet)) == 0) {
        standing_see_policy(keeper, event.subnet);
    } else {
        log_error("cannot read %s: %s", keeper->env.db_file, store_error(keeper->store));
        event.subnet = NULL;
    }
    event.epoch_ms = timekeeping_resume(keeper);
    /* Nobody can vouch that a fetched copy holds the last master's last commit. */
    event.old_copy = store_is_old_copy(keeper->store) || keeper->fetched;
    report(keeper, event);
    take_role(keeper, ROLE_IDLE, 0);
}

static void lead(struct keeper *keeper)
{
    take_role(keeper, ROLE_LEADING, 0);
    keeper->has_led = true;
    keeper->fetched = false;
    keeper->intake.lease_until_us = 0;
    keeper->answered = store_position(keeper->store).sequence;
    if (keeper->partner.guid) /* So that the last master can come back without a seed. */
        feed_capture(keeper);
    if (partner_in_later_term(keeper))
        store_hear_of_term(keeper->store, keeper->partner.position.term);
    if (store_begin_term(keeper->store, keeper->env.port_guid) != 0)
        log_error("cannot write to %s: %s", keeper->env.db_file, store_error(keeper->store));
}

static void follow(struct keeper *keeper, uint64_t master_guid)
{
    take_role(keeper, ROLE_FOLLOWING, master_guid);
    keeper->fetched = false;
    if (master_guid != keeper->partner.guid)
        keeper->intake.lease_until_us = 0;
}

static void commit(struct keeper *keeper, const struct keeper_request *request)
{
    struct answer answer = {.result = -ECANCELED};
    size_t n = request->changes.n;

    if (keeper->role == ROLE_LEADING) {
        answer.result = store_commit(keeper->store, request->changes.items, n);
        if (answer.result != 0)
            log_error("cannot write to %s: %s", keeper->env.db_file, store_error(keeper->store));
        if (n > 0)
            standing_see_policy(keeper, request->changes.items[n - 1].subnet);
    }
    answer.sequence = store_position(keeper->store).sequence;
    answer.written_us = keeper_now(keeper);
    array_push(&keeper->answers, answer);
}

static void pass_on(struct keeper *keeper, const struct blob *withdrawals)
{
    size_t size = MIN(withdrawals->size, KEEPER_FRAME_LIMIT - 1 - sizeof(struct piece));

    if (size < withdrawals->size)
        log_warn("hosts have withdrawn more during this split than the partner can be told; if it "
                 "wins the merge, it keeps some of their old joins and services");
    if (keeper->connected)
        keeper_send(
            keeper,
            &(struct frame){.kind = FRAME_WITHDRAWALS, .bytes = withdrawals->bytes, .size = size});
}

static void carry_out(struct keeper *keeper, const struct keeper_request *request)
{
    switch (request->verb) {
    case KEEPER_LOAD:
        load(keeper);
        break;
    case KEEPER_LEAD:
        lead(keeper);
        break;
    case KEEPER_FOLLOW:
        follow(keeper, request->master_guid);
        break;
    case KEEPER_COMMIT:
        commit(keeper, request);
        break;
    case KEEPER_STATUS:
        keeper->standing.status = request->status;
        break;
    case KEEPER_PASS_ON:
        pass_on(keeper, request->withdrawals);
        break;
    case KEEPER_CONFIGURE:
        cow_replace(&keeper->config, cow_retain(request->config));
        standing_configure(keeper);
        break;
    }
}

void keeper_submit(struct keeper *keeper, struct keeper_request *request)
{
    array_push(&keeper->requests, request);
}

static void serve_requests(struct keeper *keeper)
{
    while (keeper->requests.n > 0) {
        struct keeper_request **first = keeper->requests.items, *request = *first;

        if (request->verb == KEEPER_LOAD && waits_for_better_copy(keeper))
            return;
        memmove(first, first + 1, --keeper->requests.n * sizeof(*first));
        carry_out(keeper, request);
        keeper_request_free(request);
    }
}

/* Pruning is a commit, so it is for a master that is sure of its place. */
static void tidy(struct keeper *keeper)
{
    const struct options *options = &keeper->config->options;
    const struct keeper_status *status = &keeper->standing.status;
    struct store_limits limits = {options->history_max_days, options->history_max_mib,
                                  options->audit_max_days};
    bool may_prune = keeper->role == ROLE_LEADING && status->role == IB_SM_MASTER &&
                     !status->disk_failing && !status->yielding && !partner_in_later_term(keeper);
    uint64_t sequence = store_position(keeper->store).sequence;

    if (sequence != keeper->tidied_sequence)
        keeper->tidy_us = MIN(keeper->tidy_us, keeper_now(keeper) + TIDY_AFTER_WRITE_US);
    if (!keeper_due(keeper, keeper->tidy_us))
        return;

    bool more =
        store_tidy(keeper->store, may_prune ? &limits : NULL, timekeeping_steady_at_ms(keeper));
    keeper->tidied_sequence = store_position(keeper->store).sequence;
    keeper->tidy_us = keeper_now(keeper) + (more ? TIDY_NEXT_STEP_US : TIDY_AT_REST_US);
    keeper->wake_us = keeper_now(keeper); /* To send what it pruned. */
}

int64_t keeper_step(struct keeper *keeper)
{
    keeper->wake_us = NEVER_US;
    /* The partner's silence is judged first: after our own disk work it would be ours. */
    if (keeper->linked && keeper_due(keeper, keeper->heard_us + DEAD_LINK_US))
        hang_up(keeper, "the partner has been silent for 10 s");
    feed_check_standby(keeper);

    timekeeping_step(keeper);
    intake_apply(keeper);
    serve_requests(keeper);
    intake_step(keeper);
    feed_step(keeper);
    answer_commits(keeper);
    report_pair(keeper); /* Before the partner hears of it, and hands over. */
    if (keeper->linked)
        announce(keeper);
    standing_step(keeper);
    load_early(keeper);
    tidy(keeper);
    return MIN(keeper->wake_us, feed_deadline_us(keeper));
}

bool keeper_settled(const struct keeper *keeper)
{
    enum feed_state fed = keeper->feed.state, taken = intake_state(keeper);
    bool should_take = keeper->connected && keeper->role == ROLE_FOLLOWING &&
                       keeper->master_guid == keeper->partner.guid &&
                       keeper->partner.role == ROLE_LEADING;

    return keeper->requests.n == 0 && keeper->answers.n == 0 &&
           keeper->linked == keeper->connected &&
           (keeper->role != ROLE_LEADING || keeper_now(keeper) >= keeper->feed.grace_until_us) &&
           (!keeper->feed.session || fed == FEED_REFUSED ||
            (fed == FEED_IN_STEP && keeper->partner.has_lease &&
             keeper->feed.backlog.changesets.n == 0)) &&
           (!should_take || taken == FEED_REFUSED || intake_in_step(keeper));
}
