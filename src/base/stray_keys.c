#include "sqlsm/base/stray_keys.h"

#include <ctype.h>
#include <string.h>

/* Whether the word that ends before `end` is one of these, in any case, with its _ or without. */
static bool names_a_key(const char *text, const char *end)
{
    static const char *const stems[] = {"m", "sm", "sa", "cc", "vs", "n2n"};
    const char *start = end -= end > text && end[-1] == '_';

    while (start > text && (isalnum((uint8_t)start[-1]) || start[-1] == '_'))
        start--;
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strlen(stems[i]) == (size_t)(end - start) && !strncasecmp(stems[i], start, end - start))
            return true;
    return false;
}

void stray_keys_hide(const struct blob **blob, enum document_kind kind)
{
    if (!*blob)
        return;
    const char *text = (const char *)(*blob)->bytes;
    char *copy = NULL;

    for (const char *at = text; (at = strcasestr(at, "key")); at++) {
        const char *gap = at + strlen("key"), *value = gap + strspn(gap, " \t=:'\"");
        size_t length = strspn(value, "0123456789abcdefABCDEFxX");

        /* A partition may have such a name, and `sm_key=0x10` then gives its P_Key. */
        if (value == gap || !isdigit((uint8_t)*value) || !names_a_key(text, at) ||
            (kind == DOCUMENT_PARTITIONS && memchr(gap, '=', value - gap) &&
             strtoull(value, NULL, 0) <= UINT16_MAX))
            continue;
        if (!copy)
            copy = memcpy(xcalloc((*blob)->size, 1), text, (*blob)->size);
        memset(copy + (value - text), '*', length);
    }
    if (copy)
        cow_replace(blob, blob_new(copy, (*blob)->size));
    free(copy);
}
