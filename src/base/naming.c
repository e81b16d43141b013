#include "sqlsm/base/naming.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { GUID_DIGITS = 16, SHORT_NAME_SIZE = 160 };

#define MANAGED_SWITCH "MF0;"

bool naming_parse_guid(const char *typed, uint64_t *guid)
{
    bool prefixed =
        strncasecmp(typed, "0x", 2) == 0 || (*typed && strchr("SHR", *typed) && typed[1] == '-');
    char digits[GUID_DIGITS + 1] = "";
    size_t n = 0;

    for (const char *at = typed + (prefixed ? 2 : 0); *at; at++) {
        if (*at == ':')
            continue;
        if (n == GUID_DIGITS || !isxdigit((unsigned char)*at))
            return false;
        digits[n++] = *at;
    }
    *guid = strtoull(digits, NULL, 16);
    return prefixed ? n > 0 : n == GUID_DIGITS;
}

/* NULL unless it is the description of a managed switch. */
static const char *switch_host(const char *name)
{
    size_t n = strlen(MANAGED_SWITCH);

    return strncasecmp(name, MANAGED_SWITCH, n) == 0 ? name + n : NULL;
}

bool naming_shorten(const char *name, char *out, size_t size)
{
    const char *host = name + strlen(MANAGED_SWITCH);

    if (strncmp(name, MANAGED_SWITCH, strlen(MANAGED_SWITCH)) != 0 || *host == ':' ||
        !strchr(host, ':'))
        return false;
    int length = (int)strcspn(host, ":");
    const char *slash = strchr(host + length, '/'), *place = slash ? slash + 1 : "U1";

    if (strcmp(place, "U1") == 0)
        snprintf(out, size, "%.*s", length, host);
    else if (fnmatch("[LS][0-9][0-9]/U1", place, 0) == 0)
        snprintf(out, size, "%.*s:%.3s", length, host, place);
    else if (fnmatch("?([LS][0-9][0-9]/)U[0-9]", place, FNM_EXTMATCH) == 0)
        snprintf(out, size, "%.*s:%s", length, host, place);
    else
        return false;
    return true;
}

/* As naming_shorten, unless that is just the host, which matches as such. */
static bool names_one_chip(const char *name, char out[SHORT_NAME_SIZE])
{
    return naming_shorten(name, out, SHORT_NAME_SIZE) && strchr(out, ':');
}

static enum name_match match_start(const char *typed, const char *text, char host_end)
{
    size_t n = strlen(typed);

    if (n == 0 || strncasecmp(typed, text, n) != 0)
        return NAME_UNLIKE;
    return text[n] == host_end ? NAME_HOST : text[n] == '.' ? NAME_SHORT_HOST : NAME_UNLIKE;
}

enum name_match naming_match(const char *typed, const char *name)
{
    char chip[SHORT_NAME_SIZE];

    if (strcasecmp(typed, name) == 0)
        return strcmp(typed, name) == 0 ? NAME_EXACT : NAME_WHOLE;
    if (names_one_chip(name, chip) && strcasecmp(typed, chip) == 0)
        return NAME_WHOLE;
    enum name_match as_adapter = match_start(typed, name, ' ');
    const char *host = switch_host(name);

    return host && as_adapter == NAME_UNLIKE ? match_start(typed, host, ':') : as_adapter;
}

bool naming_same_host(const char *a, const char *b)
{
    size_t a_length = strcspn(a, " "), b_length = strcspn(b, " "), n = MIN(a_length, b_length);

    return n > 0 && strncasecmp(a, b, n) == 0 &&
           (a_length == b_length || (a_length > n ? a : b)[n] == '.');
}

bool naming_are_siblings(const char *a, const char *b)
{
    return naming_same_host(a, b) && strcasecmp(a, b) != 0;
}

static uint64_t extend_key(uint64_t key, char next)
{
    return hash_u64(key + (uint64_t)tolower((unsigned char)next));
}

uint64_t naming_key(const char *typed)
{
    uint64_t key = 0;

    for (; *typed; typed++)
        key = extend_key(key, *typed);
    return key;
}

static void visit_starts(const char *text, void (*visit)(void *context, uint64_t key),
                         void *context)
{
    for (uint64_t key = 0; *text; text++) {
        key = extend_key(key, *text);
        if (strchr(" .:", text[1]))
            visit(context, key);
    }
}

void naming_visit_keys(const char *name, void (*visit)(void *context, uint64_t key), void *context)
{
    char chip[SHORT_NAME_SIZE];

    visit_starts(name, visit, context);
    if (names_one_chip(name, chip))
        visit(context, naming_key(chip));
    if (switch_host(name))
        visit_starts(switch_host(name), visit, context);
}
