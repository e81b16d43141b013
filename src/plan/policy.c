#include "sqlsm/plan/policy.h"

#include "sqlsm/base/log.h"
#include "sqlsm/config/edited.h"

const struct config *plan_config(const struct config *own, const struct subnet *subnet,
                                 char **error)
{
    const struct config *files = config_with_policy(own, subnet->policy, error);
    const struct config *config = files ? config_with_edits(files, &subnet->edits) : NULL;

    cow_release(files);
    return config;
}

void plan_take_policy(struct subnet *to, const struct subnet *from)
{
    edits_assign(&to->edits, &from->edits);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        cow_replace(&to->policy[kind], cow_retain(from->policy[kind]));
        cow_replace(&to->last_load[kind], cow_retain(from->last_load[kind]));
    }
    cow_replace(&to->notes, cow_retain(from->notes));
}

/* subnet->outdated_files holds one of these for each kind, big-endian, or 0 if it is not marked. */
static uint64_t file_mark(const struct document *file)
{
    return file->text ? hash_bytes(0, file->text->bytes, file->text->size) | 1 : 2;
}

static uint64_t stored_mark(const struct subnet *subnet, unsigned kind)
{
    const struct blob *marks = subnet->outdated_files;
    size_t at = kind * sizeof(uint64_t);

    return marks && at + sizeof(uint64_t) <= marks->size
               ? ib_get(marks->bytes + at, IB_FIELD(0, 64))
               : 0;
}

void plan_mark_outdated_files(struct subnet *subnet, const struct config *own, unsigned overtaken,
                              unsigned loaded)
{
    struct blob *marks = blob_new(NULL, DOCUMENT_KINDS * sizeof(uint64_t));
    bool any = false;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        uint64_t mark = overtaken >> kind & 1 ? file_mark(own->documents[kind])
                        : loaded >> kind & 1  ? 0
                                              : stored_mark(subnet, kind);

        ib_put(marks->bytes + kind * sizeof(mark), IB_FIELD(0, 64), mark);
        any |= mark != 0;
    }
    if (!blob_equal(subnet->outdated_files, any ? marks : NULL))
        cow_replace(&subnet->outdated_files, any ? cow_retain(marks) : NULL);
    cow_release(marks);
}

/* The SM may not have read its file for long when it marked it, so the file's age counts too. The
 * options have none, as flags are among them. */
static bool is_older(const struct document *file, const struct document *in_force, unsigned kind)
{
    return kind != DOCUMENT_OPTIONS && file->text && blob_equal(file->path, in_force->path) &&
           file->modified_at_ms < in_force->modified_at_ms;
}

unsigned plan_outdated_files(const struct subnet *subnet, const struct config *own)
{
    unsigned kinds = 0;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct document *file = own->documents[kind], *in_force = subnet->policy[kind];
        uint64_t mark = stored_mark(subnet, kind);

        if (mark && in_force && !blob_equal(file->text, in_force->text) &&
            (mark == file_mark(file) || is_older(file, in_force, kind)))
            kinds |= 1u << kind;
    }
    return kinds;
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
        log_error("%s; the %s policy in force stays as it is", blob_text(load->error),
                  document_kind_name(kind));
        tell_cause(observer, "refused ", blob_text(load->path));
    } else if (!old || !blob_equal(old->text, load->text)) {
        if (old && kind == DOCUMENT_OPTIONS)
            tell_cause(observer, "options changed", "");
        else if (kind != DOCUMENT_OPTIONS && (old || load->text))
            tell_cause(observer, "loaded ", blob_text(load->path));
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
