#include "sqlsm/base/hostlist.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

enum { MOST_DIGITS = 9 };

static const char too_long[] = "a name is longer than 255 characters";

struct range {
    long first, last;
    int width;
};

struct expansion {
    struct hostlist *out;
    char name[HOSTLIST_LONGEST_NAME + 1];
    const char *end; /* Of the pattern that is being expanded. */
};

static bool read_number(const char **at, long *out)
{
    size_t digits = strspn(*at, "0123456789");

    *out = strtol(*at, NULL, 10);
    *at += digits;
    return digits > 0 && digits <= MOST_DIGITS;
}

/* Leaves *at on the comma or bracket that follows. */
static const char *read_range(const char **at, struct range *out)
{
    const char *start = *at += strspn(*at, " ");
    bool valid = read_number(at, &out->first);

    out->width = (int)(*at - start);
    out->last = out->first;
    if (valid && **at == '-') {
        ++*at;
        valid = read_number(at, &out->last);
    }
    *at += strspn(*at, " ");
    if (!valid || (**at != ',' && **at != ']'))
        return "brackets hold numbers of up to 9 digits, and ranges, such as [1-4,07]";
    return out->last < out->first ? "a range runs backwards" : NULL;
}

/* The first `length` characters of the name are made. Each bracket adds one, so the depth is
 * bounded too. */
static const char *expand_from(struct expansion *expansion, const char *at, size_t length)
{
    size_t plain = strcspn(at, "[]" SEPARATORS);

    if (length + plain > HOSTLIST_LONGEST_NAME)
        return too_long;
    memcpy(expansion->name + length, at, plain);
    length += plain;
    at += plain;
    if (*at == ']')
        return "a ] has no [";
    if (*at != '[') {
        if (expansion->out->names.n >= HOSTLIST_MOST_NAMES)
            return "it has more than 65536 names";
        array_push(&expansion->out->names, xasprintf("%.*s", (int)length, expansion->name));
        expansion->end = at;
        return NULL;
    }
    const char *close = strchr(at, ']'), *fault = close ? NULL : "a [ has no ]";

    while (!fault && at != close) {
        struct range range;

        at++;
        fault = read_range(&at, &range);
        for (long number = range.first; !fault && number <= range.last; number++) {
            int digits = snprintf(expansion->name + length, sizeof(expansion->name) - length,
                                  "%0*ld", range.width, number);

            fault = expand_from(expansion, close + 1, length + (size_t)digits);
        }
    }
    return fault;
}

const char *hostlist_expand(const char *text, struct hostlist *out)
{
    struct expansion expansion = {.out = out, .end = text};
    size_t n_before = out->names.n;
    const char *fault = NULL;

    while (!fault && *(text = expansion.end + strspn(expansion.end, SEPARATORS)))
        fault = expand_from(&expansion, text, 0);
    if (!fault && out->names.n == n_before)
        fault = "it is empty";
    while (fault && out->names.n > n_before)
        free(out->names.items[--out->names.n]);
    return fault;
}

void hostlist_free(struct hostlist *list)
{
    for_each_item (name, &list->names)
        free(*name);
    array_free(&list->names);
}
