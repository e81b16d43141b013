#include "reader.h"

#include "sqlsm/base/byte_order_mark.h"
#include "sqlsm/base/ib.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/naming.h"
#include "sqlsm/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 1024, MAX_WARNINGS = 64, CURLY_QUOTE_SIZE = 3 };

#define NO_BREAK_SPACE "\xc2\xa0"

/* Text pasted from a web page brings these along. Each stands for one space, as in a name. */
static void plain_spaces(char *text)
{
    char *out = text;

    while (*text) {
        bool unbreakable = strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;

        *out++ = (char)(unbreakable ? ' ' : *text);
        text += unbreakable ? strlen(NO_BREAK_SPACE) : 1;
    }
    *out = '\0';
}

struct reader reader_open(const char *path, const struct blob *text)
{
    struct reader reader = {.path = path, .text = xstrdup(blob_text(text))};

    reader.next = reader.text;
    if (text && strlen(reader.text) != text->size)
        reader_fail(&reader, "holds a NUL byte, so it is damaged or UTF-16; save it as UTF-8");
    plain_spaces(reader.text);
    return reader;
}

char *reader_close(struct reader *reader)
{
    if (reader->n_warnings > MAX_WARNINGS)
        log_warn("%s: %u more warnings are left out", reader->path,
                 reader->n_warnings - MAX_WARNINGS);
    free(reader->text);
    array_free(&reader->guids);
    return reader->error;
}

char *closing_quote(const char *line, char *at)
{
    if (*at == '"')
        return strchr(at + 1, '"');
    /* Anywhere but around whole words, it is an apostrophe. */
    if (*at != '\'' || (at > line && !strchr(" \t=:", at[-1])))
        return NULL;
    while ((at = strchr(at + 1, '\'')) && !strchr(" \t/#", at[1]))
        continue;
    return at;
}

char *find_unquoted(char *line, const char *characters)
{
    for (char *at = line; *at; at++) {
        if (strchr(characters, *at))
            return at;
        char *closing = closing_quote(line, at);

        if (closing)
            at = closing;
        else if (*at == '\'' && (at == line || strchr(" \t=:", at[-1])))
            return strpbrk(at, characters); /* No later one closes either. */
    }
    return NULL;
}

/* The plain quote for a typographic one (U+2018 to U+201F); else 0. */
static char plain_quote(const char *at)
{
    if (strncmp(at, "\xe2\x80", 2) != 0 || ((unsigned char)at[2] & 0xf8) != 0x98)
        return 0;
    return at[2] & 4 ? '"' : '\'';
}

/* Word processors curl quotes. Those inside a plainly quoted text, and apostrophes, stay. */
static void straighten_quotes(char *line)
{
    const char *last_plain = strrchr(line, '"');
    char *out = line, open = 0;
    bool literal = false;

    for (const char *at = line; *at;) {
        char curled = literal ? 0 : plain_quote(at), quote = curled ? curled : *at;
        const char *next = at + (curled ? CURLY_QUOTE_SIZE : 1);
        bool starts_word = out == line || strchr(" \t=:", out[-1]);
        bool opens = !open && (quote == '"' || (curled && starts_word));
        bool closes = quote == open && (quote == '"' || strchr(" \t/#", *next));

        if (opens || closes) {
            open = opens ? quote : 0;
            literal = opens && !curled && at < last_plain;
            *out++ = quote;
            at = next;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

static void drop_comment(char *line)
{
    char *comment = find_unquoted(line, "#");

    if (comment)
        *comment = '\0';
}

char *reader_line(struct reader *reader)
{
    while (!reader->error && *reader->next) {
        char *line = reader->next, *end = line + strcspn(line, "\r\n");

        reader->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        reader->line++;
        *end = '\0';
        line += byte_order_mark_length(line);
        straighten_quotes(line);
        if (!reader->keeps_comments)
            drop_comment(line);
        line = trim(line);
        if (*line)
            return line;
    }
    return NULL;
}

PRINTF_LIKE(2, 0)
static char *placed_message(const struct reader *reader, const char *format, va_list arguments)
{
    char raw[MESSAGE_SIZE], printable[MESSAGE_SIZE];

    vsnprintf(raw, sizeof(raw), format, arguments);
    text_printable(printable, sizeof(printable), raw, sizeof(raw));
    return reader->line ? xasprintf("%s:%u: %s", reader->path, reader->line, printable)
                        : xasprintf("%s: %s", reader->path, printable);
}

static bool may_warn(struct reader *reader)
{
    return !reader->quiet && !reader->error && ++reader->n_warnings <= MAX_WARNINGS;
}

bool reader_fail(struct reader *reader, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = placed_message(reader, format, arguments);
    va_end(arguments);
    if (reader->skips_bad_lines && may_warn(reader))
        log_write(LEVEL_WARN, false, "%s; the line is skipped", message);
    if (reader->skips_bad_lines || reader->error)
        free(message);
    else
        reader->error = message;
    return false;
}

void reader_warn(struct reader *reader, const char *format, ...)
{
    va_list arguments;

    if (!may_warn(reader))
        return;
    va_start(arguments, format);
    char *message = placed_message(reader, format, arguments);
    va_end(arguments);
    log_write(LEVEL_WARN, false, "%s", message);
    free(message);
}

bool parse_number(const char *word, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(word, &end, 0);
    return isdigit((unsigned char)*word) && !*end && !errno;
}

bool reader_number(struct reader *reader, const char *what, const char *word, uint64_t min,
                   uint64_t max, uint64_t *number)
{
    if (parse_number(word, number) && *number >= min && *number <= max)
        return true;
    return reader_fail(reader, "bad %s '%.64s'; valid values are %" PRIu64 " to %" PRIu64, what,
                       word, min, max);
}

bool reader_mtu(struct reader *reader, const char *word, uint8_t *code)
{
    uint64_t number;

    if (!parse_number(word, &number) || number > UINT8_MAX || !ib_mtu_bytes(number))
        return reader_fail(reader,
                           "bad mtu '%.64s'; valid values are 1 to 5: "
                           "1 is 256 bytes, 2 is 512, 3 is 1024, 4 is 2048, 5 is 4096",
                           word);
    *code = number;
    return true;
}

bool reader_rate(struct reader *reader, const char *word, uint8_t *code)
{
    char valid[MESSAGE_SIZE] = "";
    uint64_t number;
    unsigned next = 3;

    if (parse_number(word, &number) && number <= UINT8_MAX && ib_rate_mbps(number)) {
        *code = number;
        return true;
    }
    for (; ib_rate_mbps(next); next++)
        text_append(valid, sizeof(valid), ", %u is %u", next, ib_rate_mbps(next) / 1000);
    return reader_fail(reader, "bad rate '%.64s'; valid values are 2 to %u: 2 is 2.5 Gb/s%s", word,
                       next - 1, valid);
}

void reader_mention_guid(struct reader *reader, uint64_t guid)
{
    array_push(&reader->guids, (struct guid_mention){guid, reader->line});
}

static bool take_guid(struct reader *reader, const char *word, bool pasted, uint64_t *guid)
{
    /* Hex digits that have lost their 0x must not pass as octal. */
    bool octal = word[0] == '0' && isdigit((unsigned char)word[1]);
    bool read = (!octal && parse_number(word, guid)) || (pasted && naming_parse_guid(word, guid));

    if (!read || !*guid)
        return reader_fail(reader, "bad GUID '%.64s'; write it like 0x0002c90300a1b2c3", word);
    reader_mention_guid(reader, *guid);
    return true;
}

bool reader_guid(struct reader *reader, const char *word, uint64_t *guid)
{
    return take_guid(reader, word, false, guid);
}

bool reader_pasted_guid(struct reader *reader, const char *word, uint64_t *guid)
{
    return take_guid(reader, word, true, guid);
}

bool same_word(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t n = strlen(text); n && isspace((unsigned char)text[n - 1]); n--)
        text[n - 1] = '\0';
    return text;
}

char *unquote(char *text)
{
    size_t n = strlen(text);

    if (n < 2 || text[0] != text[n - 1] || !strchr("\"'", text[0]))
        return text;
    text[n - 1] = '\0';
    return text + 1;
}

char *cut(char **rest, const char *separators)
{
    static char nothing[1];

    if (!*rest)
        return nothing;
    while (isspace((unsigned char)**rest))
        (*rest)++;
    return trim(strsep(rest, separators));
}
