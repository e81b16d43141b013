#include "policy.h"

#include "../io/journal.h"
#include "../program/congestion.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/config/written.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/mgr/unknown_guids.h"
#include "sqlsm/plan/policy.h"

#include <inttypes.h>
#include <string.h>

struct policy {
    bool files_waiting;          /* sm->own_config has yet to be put in force. */
    enum hold_occasion occasion; /* HOLD_RELOAD once this term's first round has decided. */
    unsigned kept_kinds;         /* Of those files, the ones that this start passes over. */
    bool own_options_waiting;
    bool signalled;
    int64_t signalled_by_uid;
    char *options_error;
};

struct policy *policy_new(void)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));

    policy->files_waiting = true;
    return policy;
}

void policy_free(struct policy *policy)
{
    free(policy->options_error);
    free(policy);
}

void policy_reloaded(struct sm *sm, const char *error, int64_t uid)
{
    struct policy *policy = sm->policy;

    free(policy->options_error);
    policy->options_error = error ? xstrdup(error) : NULL;
    policy->files_waiting |= !error;
    policy->signalled = sm->state == IB_SM_MASTER;
    policy->signalled_by_uid = uid;
    if (!error)
        policy->kept_kinds = 0;
}

void policy_own_options_changed(struct sm *sm)
{
    sm->policy->own_options_waiting = true;
}

static const struct config *stored_config(const struct sm *sm)
{
    char *error = NULL;
    const struct config *config = plan_config(sm->own_config, sm->subnet, &error);

    if (!config)
        log_error("the stored policy cannot be used: %s", error);
    free(error);
    return config;
}

static bool use_stored_policy(struct sm *sm)
{
    const struct config *config = stored_config(sm);

    if (config)
        cow_replace(&sm->config, config);
    return config != NULL;
}

/* A file that is merely missing, or only advises, does not stop a start, as with OpenSM. Nor does
 * a bad dump of tables: the next engine routes, unless no_fallback forbids it. */
static bool has_something_to_run_on(const struct sm *sm)
{
    bool has = true;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct document *file = sm->own_config->documents[kind];

        if (file->error && (file->text || kind == DOCUMENT_PARTITIONS) &&
            !config_file_only_advises(kind) && kind != DOCUMENT_LFT_DUMP &&
            !sm->subnet->policy[kind]) {
            log_error("%s; no earlier %s policy is stored, so sqlsmd will not start",
                      blob_text(file->error), document_kind_name(kind));
            has = false;
        }
    }
    return has;
}

static struct hold_case present_case(const struct sm *sm)
{
    const struct policy *policy = sm->policy;
    bool overtaken = policy->occasion == HOLD_TAKEOVER && policy->files_waiting;

    return (struct hold_case){.occasion = overtaken ? HOLD_START : policy->occasion,
                              .own = sm->own_config,
                              .in_force = sm->config,
                              .kept_kinds = policy->kept_kinds,
                              .sm_guids = {sm->env.port_guid, sm->pair.partner_guid},
                              .drops_m_key = sm->keys.changing && !sm->own_config->options.m_key};
}

static bool may_start(const struct sm *sm, hold_judgement *judge)
{
    struct hold_case what = present_case(sm);
    struct hold_verdict verdict = judge(sm->subnet, &what);
    bool may = !hold_refuses(&verdict);

    for_each_item (finding, &verdict.findings)
        if (finding->refuses)
            log_error("sqlsmd will not start: %s", finding->text);
    hold_verdict_free(&verdict);
    return may;
}

/* Said before any election: beside another master, the takeover may be months away. */
static void warn_of_missing_partitions(const struct sm *sm)
{
    const struct document *file = sm->own_config->documents[DOCUMENT_PARTITIONS];

    if (!file->text && !file->error && *blob_text(file->path) &&
        !sm->subnet->policy[DOCUMENT_PARTITIONS] &&
        config_is_written(sm->own_config, config_path_option(DOCUMENT_PARTITIONS)))
        log_warn("%s is missing: every port will be a full member of the default partition, and "
                 "sqlsmd will not manage a subnet that has others",
                 blob_text(file->path));
}

bool policy_resume(struct sm *sm, bool old_copy)
{
    struct policy *policy = sm->policy;

    if (!sm->subnet->policy[DOCUMENT_OPTIONS] || old_copy) {
        policy->files_waiting = true;
    } else if (plan_keeps_stored_policy(sm->subnet, sm->own_config, sm->env.port_guid)) {
        policy->files_waiting = policy->signalled;
        plan_mark_outdated_files(sm->subnet, sm->own_config, ~0u, 0);
    }
    policy->kept_kinds = policy->files_waiting && !policy->signalled
                             ? plan_outdated_files(sm->subnet, sm->own_config)
                             : 0;
    policy->occasion = old_copy ? HOLD_RESTORE : policy->files_waiting ? HOLD_START : HOLD_TAKEOVER;
    warn_of_missing_partitions(sm);
    /* The files are judged now, as the first commit makes an old copy look like any other. */
    return has_something_to_run_on(sm) && use_stored_policy(sm) && may_start(sm, hold_judge_files);
}

bool policy_is_applied(const struct sm *sm)
{
    return sm->policy->occasion == HOLD_RELOAD;
}

bool policy_suits_fabric(const struct sm *sm)
{
    return policy_is_applied(sm) || may_start(sm, hold_judge);
}

static struct document *refused(const struct document *file, const char *error)
{
    struct document *copy = cow_clone(file);

    cow_replace(&copy->error, blob_new(error, strlen(error)));
    return copy;
}

static void record_refused_options(struct sm *sm)
{
    struct policy *policy = sm->policy;
    struct plan_observer observer = round_plan(sm).observer;
    struct document *load =
        refused(sm->own_config->documents[DOCUMENT_OPTIONS], policy->options_error);

    cow_replace(&load->text, NULL); /* The file may hold keys. */
    load->loaded_at_ms = sm->env.now_at_ms(sm->env.context);
    load->loaded_by_uid = policy->signalled_by_uid;
    plan_record_load(sm->subnet, DOCUMENT_OPTIONS, load, &observer);
    free(policy->options_error);
    policy->options_error = NULL;
}

static bool congestion_options_differ(const struct options *a, const struct options *b)
{
    return a->congestion_control != b->congestion_control || a->cc_key != b->cc_key ||
           memcmp(&a->cc, &b->cc, sizeof(a->cc)) != 0; /* NOLINT: it has no padding. */
}

static void log_verdict(const struct hold_verdict *verdict)
{
    for_each_item (finding, &verdict->findings)
        log_write(LEVEL_ERROR, false, "%s", finding->text);
    if (verdict->key_ports.n)
        log_error("%zu ports keep P_Keys that differ from the stored partitions, which may be out "
                  "of date; see `smq problems`",
                  verdict->key_ports.n);
    if (verdict->unconfirmed_ports.n)
        log_error("P_Keys are withheld from %zu ports that are down, as the stored partitions may "
                  "be out of date; see `smq problems`",
                  verdict->unconfirmed_ports.n);
}

static void warn_of_outdated_files(const struct sm *sm)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (sm->policy->kept_kinds >> kind & 1)
            log_warn("the %s policy in force is later than this host's, and stays; `smctl pull` "
                     "brings the file up to date, and a reload puts it in force as it is",
                     document_kind_name(kind));
}

/* Returns whether anything was loaded. */
static bool record_loads(struct sm *sm)
{
    struct hold_case what = present_case(sm);
    struct hold_verdict verdict = hold_judge(sm->subnet, &what);
    struct plan_observer observer = round_plan(sm).observer;

    log_verdict(&verdict);
    warn_of_outdated_files(sm);
    if (what.occasion != HOLD_TAKEOVER)
        plan_mark_outdated_files(sm->subnet, sm->own_config, 0, ~what.kept_kinds);
    bool loaded = plan_follow_verdict(sm->subnet, &what, &verdict, sm->now_at_ms, &observer);

    hold_verdict_free(&verdict);
    return loaded;
}

void policy_put_in_force(struct sm *sm, const struct config *config)
{
    const struct config *old = sm->config;

    sm->config = cow_retain(config);
    if (config_files(config) != config_files(old)) {
        pkey_check_guids(sm->subnet, config);
        unknown_guids_warn(sm->subnet, config, sm->suggested_lids);
    }
    if (congestion_options_differ(&old->options, &config->options))
        congestion_options_changed(sm);
    cow_release(old);
}

bool policy_is_waiting(const struct sm *sm)
{
    const struct policy *policy = sm->policy;

    return policy->files_waiting || policy->options_error || policy->own_options_waiting;
}

bool policy_apply(struct sm *sm)
{
    struct policy *policy = sm->policy;
    bool waiting = policy_is_waiting(sm);

    if (policy->signalled)
        journal_add_cause(sm, "SIGHUP from uid %" PRId64, policy->signalled_by_uid);
    bool loaded = (policy->files_waiting || policy->occasion != HOLD_RELOAD) && record_loads(sm);
    const struct config *config = loaded || policy->own_options_waiting ? stored_config(sm) : NULL;

    if (config)
        policy_put_in_force(sm, config);
    cow_release(config);
    policy->occasion = HOLD_RELOAD;
    if (policy->options_error)
        record_refused_options(sm);
    policy->files_waiting = policy->own_options_waiting = policy->signalled = false;
    policy->kept_kinds = 0;
    return waiting || loaded;
}
