#include "hold_live.h"

#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/config/written.h"
#include "sqlsm/mgr/lft.h"
#include "sqlsm/mgr/pkey.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define OPEN_RULE "`Default=0x7fff, ipoib: ALL=full;`"

enum { TEXT_SIZE = 2048, LIST_SIZE = 1024 };

/* Options that never fall back to their default. Those with a field can be read off the ports. */
static const struct held_option {
    const char *name;
    ib_field field;
} held_options[] = {
    {"subnet_prefix", PI_GID_PREFIX}, {"lmc", PI_LMC},     {"lmc_esp0", 0}, {"routing_engine", 0},
    {"allow_both_pkeys", 0},          {"adopt_routes", 0},
};

struct judging {
    const struct subnet *subnet;
    const struct hold_case *what;
    bool ports_tell; /* They have been read, and may differ from the stored policy. */
    struct hold_verdict verdict;
};

static bool is_due(const struct hold_case *what, enum document_kind kind)
{
    return what->occasion != HOLD_TAKEOVER && !(what->kept_kinds >> kind & 1);
}

static bool has_edited_partitions(const struct hold_case *what)
{
    return cow_map_count(what->in_force->edits.partitions) > 0;
}

static const char *options_path(const struct config *config)
{
    const char *path = blob_text(config->documents[DOCUMENT_OPTIONS]->path);

    return *path ? path : CONFIG_DEFAULT_FILE;
}

/* Returns the text, which the verdict owns. */
PRINTF_LIKE(4, 5)
static const char *find(struct judging *judging, const char *subject, bool refuses,
                        const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    struct hold_finding finding = {subject, refuses, xstrdup(text)};

    array_push(&judging->verdict.findings, finding);
    return finding.text;
}

/* ---------------------------------------------------------------- Options */

/* The option's line for what the fabric runs on now. */
static char *present_line(const struct judging *judging, const struct held_option *option)
{
    uint64_t value = 0;

    if (judging->ports_tell && option->field &&
        live_port_value(judging->subnet, option->field, &value)) {
        if (option->field == PI_LMC)
            return xasprintf("%s %" PRIu64, option->name, value);
        if (value)
            return xasprintf("%s 0x%016" PRIx64, option->name, value);
    }
    return config_option_line(judging->what->in_force, option->name);
}

/* Adds a line to `kept` if the option must not have the value that `due` gives it. */
static void judge_option(struct judging *judging, const struct held_option *option,
                         const struct config *due, char kept[TEXT_SIZE])
{
    const struct config *own = judging->what->own;
    char *present = present_line(judging, option), *asked = config_option_line(due, option->name);
    char *here = config_option_line(own, option->name);
    bool written = config_is_written(own, option->name);

    if (strcmp(present, asked) != 0 && !(written && strcmp(here, asked) == 0)) {
        text_append(kept, TEXT_SIZE, "%s\n", present);
        if (!written)
            find(judging, option->name, false,
                 "the subnet runs with `%s`, and %s does not set %s; write that line there, or "
                 "`%s` to change the subnet",
                 present, options_path(own), option->name, here);
        else if (strcmp(here, present) != 0)
            find(judging, option->name, false,
                 "the subnet runs with `%s`, and %s says `%s`; correct it if need be, and reload",
                 present, options_path(own), here);
    }
    free(present);
    free(asked);
    free(here);
}

static void judge_options(struct judging *judging)
{
    const struct hold_case *what = judging->what;
    const struct config *due = is_due(what, DOCUMENT_OPTIONS) ? what->own : what->in_force;
    char kept[TEXT_SIZE] = "";

    for (size_t i = 0; i < COUNT_OF(held_options); i++)
        if (strcmp(held_options[i].name, "adopt_routes") != 0 || lft_is_adopted(judging->subnet))
            judge_option(judging, &held_options[i], due, kept);
    if (*kept)
        judging->verdict.loads[DOCUMENT_OPTIONS] = config_options_with(due, kept);
    else if (due == what->own)
        judging->verdict.loads[DOCUMENT_OPTIONS] = cow_retain(due->documents[DOCUMENT_OPTIONS]);
}

const char *hold_changed_option(const struct config *a, const struct config *b)
{
    const char *changed = NULL;

    for (size_t i = 0; !changed && i < COUNT_OF(held_options); i++) {
        char *one = config_option_line(a, held_options[i].name);
        char *other = config_option_line(b, held_options[i].name);

        if (strcmp(one, other) != 0)
            changed = held_options[i].name;
        free(one);
        free(other);
    }
    return changed;
}

static bool is_held_option(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(held_options); i++)
        if (strcmp(held_options[i].name, name) == 0)
            return true;
    return false;
}

/* Whether the policy would lose this file, or get another's text, for want of its option. A file
 * that is then missing is judged as any missing file is. */
static bool path_is_lost(const struct hold_case *what, enum document_kind kind)
{
    const struct document *old = what->in_force->documents[kind];
    const struct document *file = what->own->documents[kind];

    return old->text && kind != DOCUMENT_NODE_NAMES &&
           (kind != DOCUMENT_QOS_POLICY || what->own->options.qos) &&
           !config_is_written(what->own, config_path_option(kind)) &&
           !blob_equal(old->path, file->path) && !blob_equal(old->text, file->text) &&
           (file->text || !*blob_text(file->path));
}

static void list_lost_options(const struct hold_case *what, char lost[LIST_SIZE])
{
    const char *name;

    for (size_t i = 0; (name = config_policy_option(i)); i++) {
        char *old = config_option_line(what->in_force, name);
        char *now = config_option_line(what->own, name);

        if (!is_held_option(name) && !config_is_written(what->own, name) && strcmp(old, now) != 0)
            text_append(lost, LIST_SIZE, "%s`%.*s`", *lost ? ", " : "", (int)strcspn(old, "\n"),
                        old);
        free(old);
        free(now);
    }
    for (enum document_kind kind = DOCUMENT_PARTITIONS; kind < DOCUMENT_KINDS; kind++)
        if (path_is_lost(what, kind))
            text_append(lost, LIST_SIZE, "%s`%s %s`", *lost ? ", " : "", config_path_option(kind),
                        blob_text(what->in_force->documents[kind]->path));
}

/* Deleting a line gives any other option its default. Losing the whole file must not. */
static void judge_options_file(struct judging *judging)
{
    const struct hold_case *what = judging->what;
    const struct document *last = judging->subnet->last_load[DOCUMENT_OPTIONS];
    bool has_file = what->own->documents[DOCUMENT_OPTIONS]->owner_uid >= 0;
    bool vanished = !has_file && last && last->owner_uid >= 0;
    char lost[LIST_SIZE] = "";

    if (what->occasion != HOLD_RESTORE && (what->occasion != HOLD_START || !vanished))
        return;
    if (is_due(what, DOCUMENT_OPTIONS))
        list_lost_options(what, lost);
    if (what->drops_m_key && !config_is_written(what->own, "m_key"))
        text_append(lost, LIST_SIZE, "%san `m_key`", *lost ? ", " : "");
    if (*lost)
        find(judging, document_kind_name(DOCUMENT_OPTIONS), true,
             "the subnet last ran with %s, and %s %s; write that there, or what you want instead",
             lost, options_path(what->own), has_file ? "does not say so" : "is missing");
}

/* ---------------------------------------------------------------- Files */

static bool drains_anything(const struct drain_list *drain)
{
    for (size_t i = 0; i < drain->n; i++)
        if (drain->entries[i].kind == DRAIN_CABLE || drain->entries[i].kind == DRAIN_SWITCH)
            return true;
    return false;
}

/* An emptied drain file ends the drains. One that a restore finds so may be a package's sample. */
static bool is_unedited_drain_file(const struct judging *judging)
{
    const struct document *file = judging->what->own->documents[DOCUMENT_DRAIN];
    const struct document *last = judging->subnet->last_load[DOCUMENT_DRAIN];
    bool refused_before = last && last->error && blob_equal(last->text, file->text) &&
                          last->modified_at_ms == file->modified_at_ms;

    return judging->what->own->drain->n == 0 &&
           (judging->what->occasion == HOLD_RESTORE || refused_before);
}

/* OpenSM takes a last rule with no ';', so a site whose file has always ended so may go on. */
static bool is_cut_short(const struct config *own, const struct config *in_force)
{
    return own->partitions->ends_in_mid_rule && in_force->partitions->from_file &&
           !in_force->partitions->ends_in_mid_rule;
}

/* What to write to give up the policy in force, if the file does not replace it; else NULL. */
static const char *remedy_for_absence(const struct judging *judging, enum document_kind kind)
{
    const struct config *own = judging->what->own, *in_force = judging->what->in_force;
    const struct document *file = own->documents[kind], *old = judging->subnet->policy[kind];
    bool missing = !file->text && *blob_text(file->path);

    if (!old || !old->text || (file->error && file->text) || config_file_only_advises(kind))
        return NULL;
    if (kind == DOCUMENT_PARTITIONS && is_cut_short(own, in_force))
        return "end its last rule with `;`";
    if (kind == DOCUMENT_PARTITIONS)
        return in_force->partitions->from_file && !own->partitions->from_file
                   ? "to drop them, write " OPEN_RULE " in it"
                   : NULL;
    if (kind == DOCUMENT_DRAIN)
        return drains_anything(in_force->drain) &&
                       (missing || (file->text && is_unedited_drain_file(judging)))
                   ? "to end every drain, write `# none` in it"
                   : NULL;
    return missing ? "to do without, set its option to (null)" : NULL;
}

static const struct document *refused(const struct document *file, const char *error)
{
    struct document *load = cow_clone(file);

    cow_replace(&load->error, blob_new(error, strlen(error)));
    return load;
}

static const struct document *judge_against_edits(const struct judging *judging,
                                                  const struct document *file)
{
    char *clash = config_clash_with_edits(judging->what->own, &judging->subnet->edits);
    const struct document *load = clash ? refused(file, clash) : cow_retain(file);

    free(clash);
    return load;
}

static const struct document *judge_file(struct judging *judging, enum document_kind kind)
{
    const struct document *file = judging->what->own->documents[kind];
    const char *remedy = remedy_for_absence(judging, kind), *name = document_kind_name(kind);
    char state[TEXT_SIZE];

    if (file->error)
        snprintf(state, sizeof(state), "%s", blob_text(file->error));
    else
        snprintf(state, sizeof(state), "%s is %s", blob_text(file->path),
                 !file->text ? "missing"
                 : kind == DOCUMENT_PARTITIONS && judging->what->own->partitions->from_file
                     ? "cut short"
                     : "empty");
    /* A port that has rebooted cannot show whether it had lost a key since the backup. */
    if (kind == DOCUMENT_PARTITIONS && judging->what->occasion == HOLD_RESTORE &&
        judging->what->in_force->partitions->from_file &&
        !judging->what->own->partitions->from_file)
        find(judging, name, true,
             "%s, and the partitions in an old copy of the database may grant keys that have since "
             "been revoked; put the current file there (the old text is in the view policy_loads)",
             state);
    if (!remedy)
        return kind == DOCUMENT_PARTITIONS ? judge_against_edits(judging, file) : cow_retain(file);
    const char *error =
        find(judging, name, false, "%s, but %s from a file are in force; put it back, or %s", state,
             kind == DOCUMENT_PARTITIONS ? "partitions"
             : kind == DOCUMENT_DRAIN    ? "drains"
                                         : "settings",
             remedy);

    return refused(file, error);
}

/* ---------------------------------------------------------------- Keys */

/* Whether the partitions that will be in force are those of a file on this host. */
static bool partitions_are_written(const struct hold_case *what)
{
    return what->own->partitions->from_file &&
           (is_due(what, DOCUMENT_PARTITIONS) ||
            blob_equal(what->own->documents[DOCUMENT_PARTITIONS]->text,
                       what->in_force->documents[DOCUMENT_PARTITIONS]->text));
}

/* Keys are held only beside a stored policy. With none, the tenants would lose their broadcast
 * groups, and the next host to boot would be a full member of the default partition. */
static void judge_keys(struct judging *judging)
{
    const struct hold_case *what = judging->what;
    const struct document *file = what->own->documents[DOCUMENT_PARTITIONS];
    struct hold_verdict *verdict = &judging->verdict;

    /* A lone SM that restarts knows of every command. */
    bool may_lack_commands =
        has_edited_partitions(what) && (what->occasion != HOLD_START ||
                                        what->own->options.ha_listen || what->own->options.ha_peer);
    bool written = partitions_are_written(what);

    if (!judging->ports_tell || (written && !may_lack_commands))
        return;
    live_compare_keys(judging->subnet, what, written ? LIVE_KEYS_OF_COMMANDS : LIVE_ALL_KEYS,
                      verdict);
    if ((what->own->partitions->from_file && !written) || verdict->key_ports.n)
        live_find_unconfirmed(judging->subnet, what, verdict);
    if (verdict->key_ports.n && is_due(what, DOCUMENT_PARTITIONS) && !written &&
        !what->in_force->partitions->from_file && !has_edited_partitions(what))
        find(judging, document_kind_name(DOCUMENT_PARTITIONS), true,
             "%s is %s, but the subnet has partitions: %zu of its ports, such as %s, would lose "
             "%zu P_Keys and gain %zu; name the right file with -P, or write " OPEN_RULE
             " in it to open the subnet up",
             blob_text(file->path),
             file->error  ? "unusable"
             : file->text ? "empty"
                          : "missing",
             verdict->key_ports.n, port_label(judging->subnet, verdict->key_ports.items[0]).text,
             verdict->keys_lost, verdict->keys_gained);
}

/* ---------------------------------------------------------------- The verdict */

static struct hold_verdict judge(const struct subnet *subnet, const struct hold_case *what,
                                 bool ports_tell)
{
    struct judging judging = {.subnet = subnet, .what = what, .ports_tell = ports_tell};

    judge_options_file(&judging);
    judge_options(&judging);
    for (enum document_kind kind = DOCUMENT_PARTITIONS; kind < DOCUMENT_KINDS; kind++)
        if (is_due(what, kind))
            judging.verdict.loads[kind] = judge_file(&judging, kind);
    judge_keys(&judging);
    return judging.verdict;
}

struct hold_verdict hold_judge_files(const struct subnet *subnet, const struct hold_case *what)
{
    return judge(subnet, what, false);
}

struct hold_verdict hold_judge(const struct subnet *subnet, const struct hold_case *what)
{
    return judge(subnet, what, subnet->distrusted && what->occasion != HOLD_RELOAD);
}

bool hold_refuses(const struct hold_verdict *verdict)
{
    for_each_item (finding, &verdict->findings)
        if (finding->refuses)
            return true;
    return false;
}

void hold_verdict_free(struct hold_verdict *verdict)
{
    for_each_item (finding, &verdict->findings)
        free(finding->text);
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(verdict->loads[kind]);
    array_free(&verdict->findings);
    array_free(&verdict->key_ports);
    array_free(&verdict->unconfirmed_ports);
}

/* A note on no node has one text, so the findings share it. */
static void note_findings(struct subnet *subnet, const struct hold_case *what,
                          const struct hold_verdict *verdict, int64_t now_at_ms)
{
    char text[TEXT_SIZE] = "";

    for_each_item (finding, &verdict->findings)
        text_append(text, sizeof(text), "%s%s", *text ? ". Also, " : "", finding->text);
    if (*text)
        subnet_note(subnet, NOTE_POLICY_HELD, (struct port_ref){0}, now_at_ms, "%s", text);
    else if (what->occasion != HOLD_TAKEOVER && !what->kept_kinds)
        subnet_clear_note(subnet, NOTE_POLICY_HELD, (struct port_ref){0});
}

static void release_keys(struct subnet *subnet)
{
    const struct cow_map *notes = cow_retain(subnet->notes);

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_KEYS_HELD)
            subnet_clear_note(subnet, NOTE_KEYS_HELD, note->port);
    }
    cow_release(notes);
}

void hold_adopt(struct subnet *subnet, const struct hold_case *what,
                const struct hold_verdict *verdict, int64_t now_at_ms)
{
    const char *path = blob_text(what->own->documents[DOCUMENT_PARTITIONS]->path);
    const char *commands = has_edited_partitions(what) ? ", repeat any command that is lost" : "";
    /* A site that makes all its partitions by command has no file to confirm them with. */
    bool needs_no_file = what->occasion == HOLD_RELOAD && has_edited_partitions(what) &&
                         !what->in_force->partitions->from_file;
    /* A restart may be a crash's, and does not say that lost commands have been repeated. */
    bool awaits_reload = what->occasion == HOLD_START && has_edited_partitions(what);

    note_findings(subnet, what, verdict, now_at_ms);
    if (is_due(what, DOCUMENT_PARTITIONS) && !awaits_reload &&
        (partitions_are_written(what) || needs_no_file))
        release_keys(subnet);
    for_each_item (ref, &verdict->key_ports) {
        pkey_keep_installed(subnet, *ref);
        subnet_note(subnet, NOTE_KEYS_HELD, *ref, now_at_ms,
                    "it keeps P_Keys that differ from the stored partitions, which may be out of "
                    "date; put the current ones in %s%s, and reload",
                    path, commands);
    }
    live_withhold_keys(subnet, what, verdict, now_at_ms);
    for_each_item (ref, &verdict->unconfirmed_ports)
        subnet_note(subnet, NOTE_KEYS_HELD, *ref, now_at_ms,
                    "P_Keys are withheld that only the stored partitions grant, which may be out "
                    "of date; put the current ones in %s%s, and reload",
                    path, commands);
}
