#include "sqlsm/plan/policy.h"

#include "sqlsm/base/log.h"

static const char *text_of(const struct blob *blob)
{
    return blob ? (const char *)blob->bytes : "";
}

bool plan_keeps_stored_policy(const struct subnet *stored, const struct config *own,
                              uint64_t own_guid)
{
    return stored->policy[DOCUMENT_OPTIONS] && stored->master_guid != own_guid &&
           (own->options.ha_listen || own->options.ha_peer);
}

static void tell_cause(const struct plan_observer *observer, const char *what, const char *path)
{
    char *cause = xasprintf("%s%s", what, path);

    if (observer->cause)
        observer->cause(observer->context, cause);
    free(cause);
}

void plan_record_load(struct subnet *subnet, enum document_kind kind, const struct document *load,
                      const struct plan_observer *observer)
{
    const struct document *old = subnet->policy[kind];
    bool had_text = old && old->text;

    if (load->error) {
        log_error("%s; the %s policy in force stays as it is", text_of(load->error),
                  document_kind_name(kind));
        tell_cause(observer, "refused ", text_of(load->path));
    } else if (!old || !blob_equal(old->text, load->text)) {
        if (old && kind == DOCUMENT_OPTIONS)
            tell_cause(observer, "options changed", "");
        else if (kind != DOCUMENT_OPTIONS && (old || load->text))
            tell_cause(observer, "loaded ", text_of(load->path));
        cow_replace(&subnet->policy[kind], cow_retain(load));
    }
    if (load->text || load->error || had_text || kind == DOCUMENT_PARTITIONS)
        cow_replace(&subnet->last_load[kind], cow_retain(load));
    cow_release(load);
}

bool plan_follow_verdict(struct subnet *subnet, const struct hold_case *what,
                         const struct hold_verdict *verdict, int64_t now_at_ms,
                         const struct plan_observer *observer)
{
    bool loaded = false;

    hold_adopt(subnet, what, verdict, now_at_ms);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        if (verdict->loads[kind])
            plan_record_load(subnet, kind, cow_retain(verdict->loads[kind]), observer);
        loaded |= verdict->loads[kind] != NULL;
    }
    return loaded;
}
