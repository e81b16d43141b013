/* What all our file formats share: lines, comments, words, numbers, and errors that say where. */
#pragma once

#include "sqlsm/config/config.h"

struct reader {
    const char *path;
    unsigned line; /* Of the line last returned; 0 leaves it out of messages. */
    char *error;   /* The first one. */
    bool quiet;    /* The text has been read before: give no warnings. */
    bool keeps_comments;
    bool skips_bad_lines; /* A failure is only a warning. */
    unsigned n_warnings;
    char *text, *next;
    ARRAY(struct guid_mention) guids; /* Those read so far. */
};

/* A NULL text reads as empty. */
struct reader reader_open(const char *path, const struct blob *text);
char *reader_close(struct reader *reader); /* Returns the error, for the caller to free. */

/* The next line that is not blank, without its comment or outer white space. The caller may edit
 * it, and it lasts until reader_close. NULL at the end, and after an error. */
char *reader_line(struct reader *reader);

PRINTF_LIKE(2, 3) bool reader_fail(struct reader *reader, const char *format, ...); /* False. */
PRINTF_LIKE(2, 3) void reader_warn(struct reader *reader, const char *format, ...);

/* These fail the reader, with `what` or the word in the message. */
bool reader_number(struct reader *reader, const char *what, const char *word, uint64_t min,
                   uint64_t max, uint64_t *number);
bool reader_mtu(struct reader *reader, const char *word, uint8_t *code);
bool reader_rate(struct reader *reader, const char *word, uint8_t *code);
bool reader_guid(struct reader *reader, const char *word, uint64_t *guid);
/* Also in the forms of naming_parse_guid, which OpenSM would misread. */
bool reader_pasted_guid(struct reader *reader, const char *word, uint64_t *guid);
void reader_mention_guid(struct reader *reader, uint64_t guid); /* One read by other means. */

bool parse_number(const char *word, uint64_t *number); /* As C spells it, unsigned. */
bool same_word(const char *a, const char *b);          /* In any letter case. */
char *trim(char *text);
char *unquote(char *text);
/* The end of the quoted text that starts at `at`, within `line`; NULL if none starts there. */
char *closing_quote(const char *line, char *at);
char *find_unquoted(char *line, const char *characters); /* As strpbrk. */
/* Returns, trimmed, what precedes the first separator, and moves *rest past it, or to NULL if
 * there is none. A NULL *rest gives "". */
NEVER_NULL char *cut(char **rest, const char *separators);
