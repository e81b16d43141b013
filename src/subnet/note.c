#include "sqlsm/subnet/subnet.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct cow_key note_key(enum note_kind kind, struct port_ref ref)
{
    return (struct cow_key){kind, port_ref_pack(ref)};
}

const struct note *subnet_find_note(const struct subnet *subnet, enum note_kind kind,
                                    struct port_ref ref)
{
    return cow_map_get(subnet->notes, note_key(kind, ref));
}

bool subnet_note(struct subnet *subnet, enum note_kind kind, struct port_ref ref, int64_t at_ms,
                 const char *format, ...)
{
    const struct note *old = subnet_find_note(subnet, kind, ref);
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (old && strcmp(old->text, text) == 0)
        return false;
    size_t size = strlen(text) + 1;
    struct note *note = cow_new(sizeof(*note) + size, NULL);

    note->kind = kind;
    note->port = ref;
    note->noted_at_ms = at_ms;
    memcpy(note->text, text, size);
    cow_replace(&cow_map_put(&subnet->notes, note_key(kind, ref))->object, note);
    return true;
}

void subnet_clear_note(struct subnet *subnet, enum note_kind kind, struct port_ref ref)
{
    cow_map_remove(&subnet->notes, note_key(kind, ref));
}

const char *note_kind_name(enum note_kind kind)
{
    static const char *const names[NOTE_KINDS] = {
        [NOTE_TWIN_GUID] = "twin_guid",
        [NOTE_SILENT_NODE] = "silent_node",
        [NOTE_REFUSES_SETS] = "refuses_sets",
        [NOTE_NO_LID] = "no_lid",
        [NOTE_PKEY_TABLE_FULL] = "pkey_table_full",
        [NOTE_JOIN_REFUSED] = "join_refused",
        [NOTE_DRIFT] = "drift",
        [NOTE_DRIFT_UNCURED] = "drift_uncured",
        [NOTE_TOO_FAR] = "too_far",
        [NOTE_PORT_STUCK] = "port_stuck",
        [NOTE_ROUTING] = "routing",
        [NOTE_DRAIN_UNMET] = "drain_unmet",
        [NOTE_ROOT_FILE] = "root_guid_file",
        [NOTE_REPLAN_ADVISED] = "replan_advised",
        [NOTE_RETIREMENT] = "retirement",
        [NOTE_POLICY_HELD] = "policy_held",
        [NOTE_KEYS_HELD] = "keys_held",
        [NOTE_FLAPPING_CABLE] = "flapping_cable",
        [NOTE_LINK_INTEGRITY] = "link_integrity",
        [NOTE_BUFFER_OVERRUN] = "buffer_overrun",
        [NOTE_FLOW_CONTROL] = "flow_control",
        [NOTE_UNREACHABLE] = "unreachable",
        [NOTE_CREDIT_LOOP] = "credit_loop",
        [NOTE_OVERLOADED_LINK] = "overloaded_link",
        [NOTE_DUPLICATE_LID] = "duplicate_lid",
        [NOTE_DEGRADED_LINK] = "degraded_link",
        [NOTE_MASTERS] = "masters",
        [NOTE_UNREAD] = "unread",
        [NOTE_GROUPS_UNKNOWN] = "groups_unknown",
        [NOTE_DISABLED] = "disabled_port",
        [NOTE_ENABLING] = "enabling_port",
        [NOTE_DISABLE_UNMET] = "disable_unmet",
    };

    return names[kind];
}
