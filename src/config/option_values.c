/* Each type of option: how it is read, written and described. */
#include "option_table.h"

#include "bundle.h"
#include "sqlsm/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { PORT_MASK_SIZE = 32 };

static const char *const enforcements[] = {"off", "in", "out", "both"};

static const struct list_shape {
    unsigned max_items, max_first, max_second; /* A max_second of 0: single numbers. */
    const char *phrase;
} list_shapes[] = {
    [TYPE_SL2VL] = {N_SLS, 15, 0, "up to 16 VLs from 0 to 15, with commas between"},
    [TYPE_VLARB] = {64, 14, 255,
                    "up to 64 of VL:WEIGHT (0 to 14, and 0 to 255), with commas between"},
    [TYPE_DELAY] = {1, 3, 16383, "SHIFT:MULTIPLIER (0 to 3, and 0 to 16383)"},
    [TYPE_DELAYS] = {CC_TABLE_ENTRIES, 3, 16383,
                     "up to 128 of SHIFT:MULTIPLIER (0 to 3, and 0 to 16383), with commas between"},
};

static bool is_unset(const char *value)
{
    return !*value || same_word(value, UNSET);
}

static bool parse_up_to(const char *word, uint64_t max, uint64_t *number)
{
    return parse_number(word, number) && *number <= max;
}

static bool set_bool(bool *field, const char *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (same_word(value, words[i])) {
            *field = i % 2;
            return true;
        }
    }
    return false;
}

static bool set_number(unsigned *field, const struct option_row *row, const char *value)
{
    bool negative = *value == '-';
    uint64_t magnitude;

    if (!parse_up_to(value + (negative || *value == '+'), UINT32_MAX, &magnitude))
        return false;
    int64_t number = negative ? -(int64_t)magnitude : (int64_t)magnitude;

    if (number < row->min || number > row->max)
        return false;
    *field = (unsigned)number;
    return true;
}

static bool set_hex64(uint64_t *field, const char *value)
{
    uint64_t number;

    if (!parse_number(value, &number))
        return false;
    *field = number;
    return true;
}

static bool set_text(struct settings *settings, const char **field, const char *value)
{
    *field = is_unset(value) ? NULL : bundle_string(settings, value);
    return true;
}

static bool is_address(const char *value)
{
    const char *colon = strrchr(value, ':');
    uint64_t port;

    return colon && colon > value && colon[1] != '0' && parse_up_to(colon + 1, UINT16_MAX, &port);
}

static bool set_engines(struct settings *settings, const char **field, char *value)
{
    char names[OPTION_LINE_SIZE] = "";

    for (char *rest = is_unset(value) ? NULL : value; rest;) {
        char *name = cut(&rest, ", \t");

        for (char *at = name; *at; at++) {
            if (!isalnum((unsigned char)*at) && !strchr("_-", *at))
                return false;
            *at = (char)tolower((unsigned char)*at);
        }
        if (*name)
            text_append(names, OPTION_LINE_SIZE / 2, "%s%s", *names ? "," : "", name);
    }
    return set_text(settings, field, *names ? names : "auto");
}

static bool set_enforcement(unsigned *field, const char *value)
{
    for (unsigned i = 0; i < COUNT_OF(enforcements); i++) {
        if (same_word(value, enforcements[i])) {
            *field = i;
            return true;
        }
    }
    return false;
}

static bool set_port_mask(uint8_t *field, const char *value)
{
    const char *digits = strncasecmp(value, "0x", 2) == 0 ? value + 2 : value;
    size_t n = strspn(digits, "0123456789abcdefABCDEF");

    if (n == 0 || n > 2 * PORT_MASK_SIZE || digits[n])
        return false;
    memset(field, 0, PORT_MASK_SIZE);
    for (size_t i = 0; i < n; i++) {
        char digit[] = {digits[n - 1 - i], '\0'};

        field[PORT_MASK_SIZE - 1 - i / 2] |= strtoul(digit, NULL, 16) << 4 * (i % 2);
    }
    return true;
}

static bool set_list(struct number_list *field, const struct list_shape *shape, char *value)
{
    struct number_list list = {0};

    for (char *rest = is_unset(value) ? NULL : value; rest && *rest; list.n++) {
        char *item = cut(&rest, ",");
        uint64_t first, second = 0;

        if (list.n == shape->max_items || !parse_up_to(cut(&item, ":"), shape->max_first, &first))
            return false;
        if (shape->max_second ? !parse_up_to(cut(&item, ""), shape->max_second, &second) : !!item)
            return false;
        list.items[list.n].first = first;
        list.items[list.n].second = second;
    }
    *field = list;
    return true;
}

static bool set_error_rate(double *field, const char *value)
{
    char *end;
    double rate = strtod(value, &end);

    if (*end || !(rate >= 1e-20 && rate <= 1e-3))
        return false;
    *field = rate;
    return true;
}

static bool set_per_sl(unsigned *field, const struct option_row *row, char *value)
{
    uint64_t sl;

    return parse_up_to(cut(&value, " \t"), N_SLS - 1, &sl) &&
           set_number(&field[sl], row, cut(&value, ""));
}

static bool set(struct settings *settings, const struct option_row *row, char *value)
{
    void *field = (char *)settings + row->offset;

    switch (row->type) {
    case TYPE_BOOL:
        return set_bool(field, value);
    case TYPE_NUMBER:
    case TYPE_HEX:
        return set_number(field, row, value);
    case TYPE_HEX64:
        return set_hex64(field, value);
    case TYPE_ERROR_RATE:
        return set_error_rate(field, value);
    case TYPE_TEXT:
    case TYPE_GROUP:
        return !(row->min && is_unset(value)) && set_text(settings, field, value);
    case TYPE_ADDRESS:
        return (is_unset(value) || is_address(value)) && set_text(settings, field, value);
    case TYPE_ENGINES:
        return set_engines(settings, field, value);
    case TYPE_ENFORCEMENT:
        return set_enforcement(field, value);
    case TYPE_PORT_MASK:
        return set_port_mask(field, value);
    case TYPE_PER_SL:
        return set_per_sl(field, row, value);
    default:
        return set_list(field, &list_shapes[row->type], value);
    }
}

/* Whether `name` stands in `value` as a word after a space, or anywhere before a number. */
static bool holds_option(const char *value, const char *name)
{
    for (const char *at = value; (at = strcasestr(at, name)); at++) {
        const char *end = at + strlen(name);
        size_t gap = strspn(end, " \t=:");

        if (at > value && isspace((unsigned char)at[-1]) ? gap || !*end
                                                         : gap && isdigit((unsigned char)end[gap]))
            return true;
    }
    return false;
}

bool option_value_is_alone(const char *value, struct reader *reader)
{
    for (size_t i = 0; i < n_option_rows; i++)
        if (option_rows[i].scope == SCOPE_KEY && holds_option(value, option_rows[i].name))
            return reader_fail(reader, "the value holds the name %s, which needs a line of its own",
                               option_rows[i].name);
    return true;
}

bool option_set(struct settings *settings, const struct option_row *row, const char *value,
                struct reader *reader)
{
    if (!option_value_is_alone(value, reader))
        return false;
    char *scratch = xstrdup(value), valid[OPTION_LINE_SIZE];
    bool good = set(settings, row, scratch);

    free(scratch);
    if (good)
        return true;
    option_describe_values(row, valid);
    /* A misspelt key's line may have been joined to this one. */
    if (row->scope == SCOPE_KEY || strcasestr(value, "_key"))
        return reader_fail(reader, "bad %s; valid values are %s", row->name, valid);
    return reader_fail(reader, "bad %s '%.64s'; valid values are %s", row->name, value, valid);
}

void option_reset(struct settings *settings, const struct option_row *row)
{
    char *scratch = xstrdup(row->initial);

    if (row->type == TYPE_PER_SL)
        memset((char *)settings + row->offset, 0, N_SLS * sizeof(unsigned));
    set(settings, row, scratch);
    free(scratch);
}

#define append(out, ...) text_append(out, OPTION_LINE_SIZE, __VA_ARGS__)

static void format_text(char *out, const char *text)
{
    if (!text)
        append(out, UNSET);
    else
        append(out, !strpbrk(text, "#; \t") ? "%s" : strchr(text, '"') ? "'%s'" : "\"%s\"", text);
}

static void format_port_mask(char *out, const uint8_t *mask)
{
    size_t first = 0;

    while (first < PORT_MASK_SIZE - 1 && !mask[first])
        first++;
    append(out, "0x");
    for (size_t i = first; i < PORT_MASK_SIZE; i++)
        append(out, "%02x", mask[i]);
}

static void format_list(char *out, const struct number_list *list, const struct list_shape *shape)
{
    if (list->n == 0)
        append(out, UNSET);
    for (unsigned i = 0; i < list->n; i++) {
        append(out, "%s%u", i ? "," : "", list->items[i].first);
        if (shape->max_second)
            append(out, ":%u", list->items[i].second);
    }
}

static void format_per_sl(char *out, const char *name, const unsigned *values)
{
    append(out, "0 %u", values[0]);
    for (unsigned sl = 1; sl < N_SLS; sl++)
        if (values[sl])
            append(out, "\n%s %u %u", name, sl, values[sl]);
}

void option_format(const struct settings *settings, const struct option_row *row,
                   char lines[OPTION_LINE_SIZE])
{
    const void *field = (const char *)settings + row->offset;

    *lines = '\0';
    append(lines, "%s ", row->name);
    switch (row->type) {
    case TYPE_BOOL:
        append(lines, "%s", *(const bool *)field ? "TRUE" : "FALSE");
        break;
    case TYPE_NUMBER:
        append(lines, "%d", *(const int *)field);
        break;
    case TYPE_HEX:
        append(lines, "0x%02x", *(const unsigned *)field);
        break;
    case TYPE_HEX64:
        append(lines, "0x%016" PRIx64, *(const uint64_t *)field);
        break;
    case TYPE_ERROR_RATE:
        append(lines, "%g", *(const double *)field);
        break;
    case TYPE_TEXT:
    case TYPE_GROUP:
    case TYPE_ADDRESS:
    case TYPE_ENGINES:
        format_text(lines, *(const char *const *)field);
        break;
    case TYPE_ENFORCEMENT:
        append(lines, "%s", enforcements[*(const unsigned *)field]);
        break;
    case TYPE_PORT_MASK:
        format_port_mask(lines, field);
        break;
    case TYPE_PER_SL:
        format_per_sl(lines, row->name, field);
        break;
    default:
        format_list(lines, field, &list_shapes[row->type]);
    }
}

void option_describe_values(const struct option_row *row, char phrase[OPTION_LINE_SIZE])
{
    static const char *const fixed[] = {
        [TYPE_BOOL] = "TRUE or FALSE",
        [TYPE_HEX64] = "0x and up to 16 hex digits",
        [TYPE_ERROR_RATE] = "1e-20 to 1e-3",
        [TYPE_TEXT] = "a path",
        [TYPE_GROUP] = "a name or a number",
        [TYPE_ADDRESS] = "ADDRESS:PORT, with a port from 1 to 65535",
        [TYPE_ENGINES] = "names of engines, with commas between",
        [TYPE_ENFORCEMENT] = "both, in, out or off",
        [TYPE_PORT_MASK] = "0x and up to 64 hex digits",
    };

    *phrase = '\0';
    if (row->type == TYPE_NUMBER || row->type == TYPE_HEX)
        append(phrase, "%" PRId64 " to %" PRId64, row->min, row->max);
    else if (row->type == TYPE_PER_SL)
        append(phrase, "SL VALUE (0 to 15, and 0 to %" PRId64 "), a line for each SL", row->max);
    else if (row->type < COUNT_OF(fixed))
        append(phrase, "%s", fixed[row->type]);
    else
        append(phrase, "%s", list_shapes[row->type].phrase);
}
