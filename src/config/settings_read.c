#include "settings.h"

#include "bundle.h"
#include "lost_features.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <ini.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SUGGESTIONS = 10, MAX_NAMES_COMPARED = 1000, NAMES_SIZE = 7000 };
enum { LONGEST_NAME = 128, LONGEST_LINE = OPTION_LINE_SIZE - 3 };

struct reading {
    struct settings *settings;
    struct reader *reader;
    const char *value; /* Of the line that inih has been given. */
    unsigned *line_of; /* By row: where it was last set. */
    unsigned n_unknown, n_suggestions;
    char unknown[NAMES_SIZE];
};

struct settings *settings_new(void)
{
    struct settings *settings = bundle_new(sizeof(*settings));

    for (size_t i = 0; i < n_option_rows; i++)
        option_reset(settings, &option_rows[i]);
    return settings;
}

struct settings *settings_copy(const struct settings *original)
{
    struct settings *copy = bundle_new(sizeof(*copy));

    memcpy(&copy->cow + 1, &original->cow + 1, sizeof(*copy) - sizeof(copy->cow));
    bundle_hold(copy, cow_retain(original)); /* For its strings. */
    return copy;
}

static void drop_ini_comment(char *line)
{
    for (char *at = line; (at = find_unquoted(at, ";")); at++) {
        if (at > line && strchr(" \t", at[-1])) {
            *at = '\0';
            return;
        }
    }
}

/* Hands inih each line as `name=`, whether it was written that way or OpenSM's. The value goes
 * round it: as upstream builds it, it cuts a line at 200 bytes, and finds comments in quotes. */
static char *next_ini_line(char *out, int size, void *context)
{
    struct reading *reading = context;
    char *line;

    while ((line = reader_line(reading->reader)) && (*line == ';' || *line == '['))
        continue;
    if (!line)
        return NULL;
    if (strlen(line) < OPTION_LINE_SIZE)
        drop_ini_comment(line);
    if (strlen(line) > LONGEST_LINE) {
        reader_fail(reading->reader, "the line is longer than %d bytes", LONGEST_LINE);
        return NULL;
    }
    size_t name_length = strcspn(line, " \t=:");
    char *value = line + name_length + strspn(line + name_length, " \t");

    snprintf(out, size, "%.*s=\n", (int)MIN(name_length, LONGEST_NAME), line);
    reading->value = trim(value + (*value == '=' || *value == ':'));
    return out;
}

static void note_unknown(struct reading *reading, const char *name, const char *value)
{
    bool suggest =
        reading->n_suggestions < MAX_SUGGESTIONS && reading->n_unknown < MAX_NAMES_COMPARED;
    const char *likely = suggest ? option_most_like(name) : NULL;

    if (likely) {
        reading->n_suggestions++;
        reader_warn(reading->reader, "unknown option '%s' has no effect; did you mean '%s'?", name,
                    likely);
    } else if (!*value || !*name) { /* It may be a key that has come apart from its name. */
        reader_warn(reading->reader, "the line is not NAME VALUE, and has no effect");
    } else if (strlen(reading->unknown) < NAMES_SIZE - 1) {
        text_append(reading->unknown, NAMES_SIZE, "%s%.64s", reading->n_unknown++ ? ", " : "",
                    name);
    } else {
        reading->n_unknown++;
    }
}

static void note_unused(struct reading *reading, const char *name, const char *value)
{
    const struct idle_option *idle = idle_option_find(name);

    if (lost_features_see_option(reading->settings, name, value, reading->reader))
        return;
    if (!idle)
        note_unknown(reading, name, value);
    else if (!idle_option_is_usual(idle, value))
        reader_warn(reading->reader, "%s has no effect: %s", idle->name, idle->reason);
}

/* OpenSM runs without a word on any number in these, so a site's file may hold one. */
static bool is_unchecked_by_opensm(const struct option_row *row)
{
    static const char *const names[] = {
        "transaction_timeout",
        "long_transaction_timeout",
        "transaction_retries",
        "sminfo_polling_timeout",
        "polling_retry_number",
        "max_msg_fifo_timeout",
        "sweep_interval",
        "log_max_size",
        "sm_sl",
        "subnet_timeout",
        "vl_stall_count",
        "leaf_vl_stall_count",
        "max_op_vls",
        "local_phy_errors_threshold",
        "overrun_errors_threshold",
        "max_rate_enum",
        "cc_max_outstanding_mads",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(row->name, names[i]) == 0)
            return true;
    return false;
}

static bool is_tolerated_out_of_range(const struct option_row *row, const char *value)
{
    uint64_t number;

    return is_unchecked_by_opensm(row) && parse_number(value, &number) && number <= UINT32_MAX &&
           ((int64_t)number < row->min || (int64_t)number > row->max);
}

static void take_known(struct reading *reading, const struct option_row *row, const char *value)
{
    unsigned *line = &reading->line_of[row - option_rows];
    char before[OPTION_LINE_SIZE], after[OPTION_LINE_SIZE];

    option_format(reading->settings, row, before);
    if (is_tolerated_out_of_range(row, value)) {
        reader_warn(reading->reader,
                    "%s %.32s is not from %" PRId64 " to %" PRId64
                    ", so the line has no effect; %s applies",
                    row->name, value, row->min, row->max, before);
        return;
    }
    option_set(reading->settings, row, value, reading->reader);
    option_format(reading->settings, row, after);
    if (*line && row->type != TYPE_PER_SL && strcmp(before, after) != 0)
        reader_warn(reading->reader, "%s is set again, so line %u has no effect", row->name, *line);
    *line = reading->reader->line;
    reading->settings->written[row - option_rows] = true;
}

static int take_option(void *context, const char *section, const char *name, const char *blank)
{
    struct reading *reading = context;
    const struct option_row *row = option_find(name);
    char *copy = xstrdup(reading->value), *value = unquote(copy);

    (void)section;
    (void)blank;
    if (row)
        take_known(reading, row, value);
    else if (option_value_is_alone(value, reading->reader))
        note_unused(reading, name, value);
    free(copy);
    return true;
}

static int take_policy(void *context, const char *section, const char *name, const char *blank)
{
    struct reading *reading = context;
    const struct option_row *row = option_find(name);
    const char *value = reading->value;
    struct reader verdict = {.path = name};

    (void)section;
    (void)blank;
    if (!row || row->scope != SCOPE_POLICY) {
        note_unknown(reading, name, value);
        return true;
    }
    if (row->type == TYPE_PER_SL && !reading->line_of[row - option_rows]++)
        option_reset(reading->settings, row);
    if (!option_set(reading->settings, row, value, &verdict))
        reader_warn(reading->reader, "this release cannot use %s %s, and keeps its own value", name,
                    option_value_is_alone(value, &verdict) ? value : "as given");
    free(reader_close(&verdict));
    return true;
}

static void read_with(struct reading *reading, ini_handler handler)
{
    struct reader *reader = reading->reader;

    reading->line_of = xcalloc(n_option_rows, sizeof(*reading->line_of));
    if (ini_parse_stream(next_ini_line, reading, handler, reading) != 0)
        reader_fail(reader, "a line is not NAME VALUE");
    if (reading->n_unknown && !reader->error)
        log_warn("%s: %u unknown option%s no effect: %s", reader->path, reading->n_unknown,
                 reading->n_unknown == 1 ? " has" : "s have", reading->unknown);
    free(reading->line_of);
}

void settings_read(struct settings *settings, struct reader *reader)
{
    read_with(&(struct reading){.settings = settings, .reader = reader}, take_option);
}

void settings_read_policy(struct settings *settings, const struct blob *text)
{
    struct reader reader = reader_open("the stored policy", text);
    struct reading reading = {
        .settings = settings, .reader = &reader, .n_suggestions = MAX_SUGGESTIONS};

    for (size_t i = 0; i < n_option_rows; i++)
        if (option_is_stored_only_if_set(&option_rows[i]))
            option_reset(settings, &option_rows[i]);
    read_with(&reading, take_policy);
    if (reader.error)
        log_warn("%s; this SM's own options apply from there on", reader.error);
    free(reader_close(&reader));
}

char *settings_override(struct settings *settings, const struct config_override *override)
{
    const struct option_row *row = option_find(override->name);
    const struct idle_option *idle = idle_option_find(override->name);
    struct reader reader = {.path = override->flag ? override->flag : override->name};

    if (row)
        settings->written[row - option_rows] = option_set(settings, row, override->value, &reader);
    else if (!idle)
        reader_fail(&reader, "unknown option '%s'", override->name);
    else if (!lost_features_see_option(settings, idle->name, override->value, &reader))
        reader_warn(&reader, "%s has no effect: %s", idle->name, idle->reason);
    return reader_close(&reader);
}
