/* How this SM stands, for the operator: <db>.status, and policy that differs within the pair. */
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LAG_REFRESH_US = 1000000, LONGEST_HANDOVER_US = 1000000 };
enum { RELOAD_GAP_US = 30 * 1000000 }; /* The two SMs are never reloaded at one instant. */

static uint64_t digest(const struct document *document)
{
    const struct blob *text = document ? document->text : NULL;

    return text && text->size ? hash_bytes(0, text->bytes, text->size) : 0;
}

static uint64_t keys_digest(const struct options *options)
{
    uint64_t folded = options->m_key;

    folded = hash_u64(folded) ^ options->sm_key;
    folded = hash_u64(folded) ^ options->sa_key;
    folded = hash_u64(folded) ^ options->cc_key;
    return hash_u64(folded) & UINT16_MAX;
}

void standing_configure(struct db_writer *writer)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        writer->standing.own_digests[kind] = digest(writer->config->documents[kind]);
}

void standing_see_policy(struct db_writer *writer, const struct subnet *subnet)
{
    struct standing *standing = &writer->standing;

    standing->knows_in_force = subnet->policy[DOCUMENT_OPTIONS] != NULL;
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        if (standing->in_force[kind] == subnet->policy[kind])
            continue;
        cow_replace(&standing->in_force[kind], cow_retain(subnet->policy[kind]));
        standing->in_force_digests[kind] = digest(subnet->policy[kind]);
    }
}

void standing_free(struct standing *standing)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(standing->in_force[kind]);
}

void standing_describe(const struct db_writer *writer, struct heartbeat *heartbeat)
{
    const struct standing *standing = &writer->standing;
    bool leading = writer->role == ROLE_LEADING;

    heartbeat->has_policy = !leading || standing->knows_in_force;
    memcpy(heartbeat->policy, leading ? standing->in_force_digests : standing->own_digests,
           sizeof(standing->own_digests));
    heartbeat->is_not_master = standing->status.role != IB_SM_MASTER;
    heartbeat->keys = keys_digest(&writer->config->options);
}

static unsigned differences(const uint64_t *a, const uint64_t *b)
{
    unsigned kinds = 0;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        kinds |= (unsigned)(a[kind] != b[kind]) << kind;
    return kinds;
}

static void name_kinds(unsigned kinds, char *out, size_t size)
{
    out[0] = '\0';
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (kinds >> kind & 1)
            text_append(out, size, "%s%s", out[0] ? "," : "", document_kind_name(kind));
}

/* Whether the log is to say `kinds` now: a new difference once it has lasted, and its end at once.
 */
static bool is_news(struct db_writer *writer, struct difference *difference, unsigned kinds)
{
    if (kinds != difference->seen)
        difference->due_us = db_writer_now(writer) + RELOAD_GAP_US;
    difference->seen = kinds;
    if (kinds == difference->told || (kinds && !db_writer_due(writer, difference->due_us)))
        return false;
    difference->told = kinds;
    return true;
}

static void tell_differences(struct db_writer *writer, unsigned kinds, uint64_t standby_guid)
{
    char names[sizeof(((struct status_file *)0)->policy_differs)];

    if (!is_news(writer, &writer->standing.policy, kinds))
        return;
    name_kinds(kinds, names, sizeof(names));
    if (kinds)
        log_warn("the policy in the files of standby 0x%016" PRIx64 " differs from that in force "
                 "(%s); a takeover keeps what is in force until the next SIGHUP; make both SMs' "
                 "files the same, and reload",
                 standby_guid, names);
    else
        log_info("the files of standby 0x%016" PRIx64 " match the policy in force", standby_guid);
}

static void compare_policy(struct db_writer *writer)
{
    struct standing *standing = &writer->standing;
    const struct heartbeat *partner = &writer->partner;
    bool heard = writer->greeted && partner->has_policy;
    bool keys_differ = writer->greeted && partner->keys != keys_digest(&writer->config->options);

    if (writer->role == ROLE_LEADING && standing->knows_in_force) {
        standing->own_differences = differences(standing->own_digests, standing->in_force_digests);
        if (heard && partner->role == ROLE_FOLLOWING)
            tell_differences(writer, differences(partner->policy, standing->in_force_digests),
                             partner->guid);
    } else if (writer->role == ROLE_FOLLOWING && heard && partner->role == ROLE_LEADING) {
        standing->own_differences = differences(standing->own_digests, partner->policy);
        tell_differences(writer, standing->own_differences, writer->env.port_guid);
    }
    if (is_news(writer, &standing->keys, keys_differ) && keys_differ)
        log_warn("m_key, sm_key, sa_key or cc_key differs from that of partner 0x%016" PRIx64
                 "; keys are never replicated, and a takeover needs the same ones on both SMs",
                 partner->guid);
}

static void watch_for_two_masters(struct db_writer *writer)
{
    struct standing *standing = &writer->standing;
    const struct heartbeat *partner = &writer->partner;
    bool both = writer->greeted && writer->role == ROLE_LEADING && partner->role == ROLE_LEADING &&
                standing->status.role == IB_SM_MASTER && !partner->is_not_master;
    bool was = standing->two_masters;

    if (!both)
        standing->two_masters_us = 0;
    else if (!standing->two_masters_us)
        standing->two_masters_us = db_writer_now(writer);
    standing->two_masters =
        both && db_writer_due(writer, standing->two_masters_us + LONGEST_HANDOVER_US);
    if (standing->two_masters && !was)
        log_error("partner 0x%016" PRIx64 " is master too, so the fabric is split between us and "
                  "nothing is replicated; look for the missing cables with `smq problems`",
                  partner->guid);
}

static enum feed_state present_feed(const struct db_writer *writer)
{
    return writer->role == ROLE_LEADING ? writer->feed.state : intake_state(writer);
}

static const char *replication_word(const struct db_writer *writer)
{
    enum feed_state state = present_feed(writer);
    bool silent = db_writer_now(writer) - writer->heard_us >= db_writer_patience_us(writer);

    if (!db_writer_paired(writer))
        return "off";
    if (!writer->greeted || (silent && state != FEED_NONE && state != FEED_SEEDING))
        return "disconnected";
    if (writer->standing.two_masters)
        return "two masters";
    if (writer->partner.schema_version != store_schema_version(writer->store))
        return "schema differs";
    if (state == FEED_NONE)
        return "connected";
    return state == FEED_IN_STEP ? "in step" : state == FEED_SEEDING ? "seeding" : "catching up";
}

static uint64_t lag(const struct db_writer *writer)
{
    struct store_position own = store_position(writer->store), other = writer->partner.position;
    struct store_position ahead = writer->role == ROLE_LEADING ? own : other;
    struct store_position behind = writer->role == ROLE_LEADING ? other : own;

    if (!writer->partner.guid || present_feed(writer) == FEED_IN_STEP)
        return 0;
    if (behind.lineage != ahead.lineage)
        return ahead.sequence;
    return ahead.sequence - MIN(ahead.sequence, behind.sequence);
}

/* The web server can open no file that holds a key, and UFM's clients ask whether they are set. */
static void name_keys_set(const struct options *options, char *out, size_t size)
{
    char names[sizeof(",m_key,sm_key,sa_key")];

    snprintf(names, sizeof(names), "%s%s%s", options->m_key != 0 ? ",m_key" : "",
             options->sm_key != 1 ? ",sm_key" : "", options->sa_key != 1 ? ",sa_key" : "");
    snprintf(out, size, "%s", *names ? names + 1 : "none");
}

void standing_step(struct db_writer *writer)
{
    static const char *const roles[] = {"not active", "discovering", "standby", "master"};
    struct standing *standing = &writer->standing;
    const struct db_writer_status *status = &standing->status;
    bool gone = writer->role == ROLE_GONE;
    struct status_file file = {
        .guid = writer->env.port_guid,
        .master_guid = status->master_guid,
        .partner_guid = writer->partner.guid,
        .lag = standing->written.lag,
        .subnet_up = status->subnet_up && !gone,
        .own_link_down = status->own_link_down,
        .disk_failing = status->disk_failing || standing->rows_astray,
        .log_held = store_log_is_held(writer->store),
    };

    if (!status->observing)
        compare_policy(writer);
    watch_for_two_masters(writer);
    snprintf(file.role, sizeof(file.role), "%s",
             gone                ? "stopped"
             : status->observing ? "observer"
                                 : roles[status->role]);
    snprintf(file.replication, sizeof(file.replication), "%s", replication_word(writer));
    snprintf(file.clock_trouble, sizeof(file.clock_trouble), "%s", writer->time.trouble);
    name_keys_set(&writer->config->options, file.keys_set, sizeof(file.keys_set));
    name_kinds(standing->own_differences, file.policy_differs, sizeof(file.policy_differs));

    /* A lag that grows with every commit, or a write that failed, can wait a second. */
    if (status_file_equal(&file, &standing->written) &&
        ((lag(writer) == file.lag && !standing->write_failed) ||
         !db_writer_due(writer, standing->lag_due_us)))
        return;
    file.lag = lag(writer);

    int rc = status_file_write(writer->env.db_file, &file);
    if (rc != 0 && !standing->write_failed)
        log_warn("cannot write %s.status: %s; `smq status` is critical until it can be",
                 writer->env.db_file, strerror(-rc));
    standing->write_failed = rc != 0;
    standing->written = file;
    standing->lag_due_us = db_writer_now(writer) + LAG_REFRESH_US;
}
