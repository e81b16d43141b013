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

void standing_configure(struct keeper *keeper)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        keeper->standing.own_digests[kind] = digest(keeper->config->documents[kind]);
}

void standing_see_policy(struct keeper *keeper, const struct subnet *subnet)
{
    struct standing *standing = &keeper->standing;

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

void standing_describe(const struct keeper *keeper, struct notice *notice)
{
    const struct standing *standing = &keeper->standing;
    bool leading = keeper->role == ROLE_LEADING;

    notice->has_policy = !leading || standing->knows_in_force;
    memcpy(notice->policy, leading ? standing->in_force_digests : standing->own_digests,
           sizeof(standing->own_digests));
    notice->is_not_master = standing->status.role != IB_SM_MASTER;
    notice->keys = keys_digest(&keeper->config->options);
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
static bool is_news(struct keeper *keeper, struct difference *difference, unsigned kinds)
{
    if (kinds != difference->seen)
        difference->due_us = keeper_now(keeper) + RELOAD_GAP_US;
    difference->seen = kinds;
    if (kinds == difference->told || (kinds && !keeper_due(keeper, difference->due_us)))
        return false;
    difference->told = kinds;
    return true;
}

static void tell_differences(struct keeper *keeper, unsigned kinds, uint64_t standby_guid)
{
    char names[sizeof(((struct status_file *)0)->policy_differs)];

    if (!is_news(keeper, &keeper->standing.policy, kinds))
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

static void compare_policy(struct keeper *keeper)
{
    struct standing *standing = &keeper->standing;
    const struct notice *partner = &keeper->partner;
    bool heard = keeper->connected && partner->has_policy;
    bool keys_differ = keeper->connected && partner->keys != keys_digest(&keeper->config->options);

    if (keeper->role == ROLE_LEADING && standing->knows_in_force) {
        standing->own_differences = differences(standing->own_digests, standing->in_force_digests);
        if (heard && partner->role == ROLE_FOLLOWING)
            tell_differences(keeper, differences(partner->policy, standing->in_force_digests),
                             partner->guid);
    } else if (keeper->role == ROLE_FOLLOWING && heard && partner->role == ROLE_LEADING) {
        standing->own_differences = differences(standing->own_digests, partner->policy);
        tell_differences(keeper, standing->own_differences, keeper->env.port_guid);
    }
    if (is_news(keeper, &standing->keys, keys_differ) && keys_differ)
        log_warn("m_key, sm_key, sa_key or cc_key differs from that of partner 0x%016" PRIx64
                 "; keys are never replicated, and a takeover needs the same ones on both SMs",
                 partner->guid);
}

static void watch_for_two_masters(struct keeper *keeper)
{
    struct standing *standing = &keeper->standing;
    const struct notice *partner = &keeper->partner;
    bool both = keeper->connected && keeper->role == ROLE_LEADING &&
                partner->role == ROLE_LEADING && standing->status.role == IB_SM_MASTER &&
                !partner->is_not_master;
    bool was = standing->two_masters;

    if (!both)
        standing->two_masters_us = 0;
    else if (!standing->two_masters_us)
        standing->two_masters_us = keeper_now(keeper);
    standing->two_masters =
        both && keeper_due(keeper, standing->two_masters_us + LONGEST_HANDOVER_US);
    if (standing->two_masters && !was)
        log_error("partner 0x%016" PRIx64 " is master too, so the fabric is split between us and "
                  "nothing is replicated; look for the missing cables with `smq problems`",
                  partner->guid);
}

static enum feed_state present_feed(const struct keeper *keeper)
{
    return keeper->role == ROLE_LEADING ? keeper->feed.state : intake_state(keeper);
}

static const char *replication_word(const struct keeper *keeper)
{
    enum feed_state state = present_feed(keeper);
    bool silent = keeper_now(keeper) - keeper->heard_us >= keeper_patience_us(keeper);

    if (!keeper_paired(keeper))
        return "off";
    if (!keeper->connected || (silent && state != FEED_NONE && state != FEED_SEEDING))
        return "disconnected";
    if (keeper->standing.two_masters)
        return "two masters";
    if (keeper->partner.schema_version != store_schema_version(keeper->store))
        return "schema differs";
    if (state == FEED_NONE)
        return "connected";
    return state == FEED_IN_STEP ? "in step" : state == FEED_SEEDING ? "seeding" : "catching up";
}

static uint64_t lag(const struct keeper *keeper)
{
    struct store_position own = store_position(keeper->store), other = keeper->partner.position;
    struct store_position ahead = keeper->role == ROLE_LEADING ? own : other;
    struct store_position behind = keeper->role == ROLE_LEADING ? other : own;

    if (!keeper->partner.guid || present_feed(keeper) == FEED_IN_STEP)
        return 0;
    if (behind.lineage != ahead.lineage)
        return ahead.sequence;
    return ahead.sequence - MIN(ahead.sequence, behind.sequence);
}

void standing_step(struct keeper *keeper)
{
    static const char *const roles[] = {"not active", "discovering", "standby", "master"};
    struct standing *standing = &keeper->standing;
    const struct keeper_status *status = &standing->status;
    bool gone = keeper->role == ROLE_GONE;
    struct status_file file = {
        .guid = keeper->env.port_guid,
        .master_guid = status->master_guid,
        .partner_guid = keeper->partner.guid,
        .lag = standing->written.lag,
        .subnet_up = status->subnet_up && !gone,
        .own_link_down = status->own_link_down,
        .disk_failing = status->disk_failing || standing->rows_astray,
        .log_held = store_log_is_held(keeper->store),
    };

    compare_policy(keeper);
    watch_for_two_masters(keeper);
    snprintf(file.role, sizeof(file.role), "%s", gone ? "stopped" : roles[status->role]);
    snprintf(file.replication, sizeof(file.replication), "%s", replication_word(keeper));
    snprintf(file.clock_trouble, sizeof(file.clock_trouble), "%s", keeper->time.trouble);
    name_kinds(standing->own_differences, file.policy_differs, sizeof(file.policy_differs));

    /* A lag that grows with every commit, or a write that failed, can wait a second. */
    if (status_file_equal(&file, &standing->written) &&
        ((lag(keeper) == file.lag && !standing->write_failed) ||
         !keeper_due(keeper, standing->lag_due_us)))
        return;
    file.lag = lag(keeper);

    int rc = status_file_write(keeper->env.db_file, &file);
    if (rc != 0 && !standing->write_failed)
        log_warn("cannot write %s.status: %s; `smq status` is critical until it can be",
                 keeper->env.db_file, strerror(-rc));
    standing->write_failed = rc != 0;
    standing->written = file;
    standing->lag_due_us = keeper_now(keeper) + LAG_REFRESH_US;
}
