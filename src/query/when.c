#include "sqlsm/query/when.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

enum { SECOND_MS = 1000, MINUTE_MS = 60000, HOUR_MS = 3600000, DAY_MS = 86400000 };

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool parse_whole(const char *text, int64_t *out)
{
    size_t digits = strspn(text, "0123456789");

    *out = strtoll(text, NULL, 10);
    return digits > 0 && digits <= 15 && !*after_blanks(text + digits);
}

static int64_t unit_ms(const char *word, size_t length)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {
        {"s", SECOND_MS},       {"ms", 1},
        {"seconds", SECOND_MS}, {"secs", SECOND_MS},
        {"minutes", MINUTE_MS}, {"mins", MINUTE_MS},
        {"hours", HOUR_MS},     {"hrs", HOUR_MS},
        {"days", DAY_MS},       {"weeks", 7 * DAY_MS},
    };

    if (length == 1 && tolower((uint8_t)*word) == 'm')
        return MINUTE_MS;
    for (size_t i = 0; length && i < COUNT_OF(units); i++)
        if (strncasecmp(word, units[i].name, length) == 0)
            return units[i].ms;
    return 0;
}

static bool parse_age(const char *text, int64_t *age_ms)
{
    const double longest_ms = 36500.0 * DAY_MS;
    double total_ms = 0;
    const char *at = text;

    while (isdigit((uint8_t)*at)) {
        char *end;
        double count = strtod(at, &end);
        size_t length = 0;

        at = after_blanks(end);
        while (isalpha((uint8_t)at[length]))
            length++;
        if (!unit_ms(at, length))
            return false;
        total_ms += count * (double)unit_ms(at, length);
        at = after_blanks(at + length);
    }
    if (at == text || total_ms > longest_ms)
        return false;
    *age_ms = (int64_t)total_ms;
    return !*after_blanks(at + (strncasecmp(at, "ago", 3) == 0 ? 3 : 0));
}

static const char *parse_clock(const char *text, struct tm *time, int64_t *fraction_ms)
{
    const char *at = strptime(text, "%H:%M", time);

    if (at && *at == ':')
        at = strptime(at, ":%S", time);
    if (at && *at == '.' && isdigit((uint8_t)at[1]))
        for (int weight = 100; isdigit((uint8_t) * ++at); weight /= 10)
            *fraction_ms += (*at - '0') * weight;
    return at;
}

static bool parse_timestamp(const char *text, struct when *out)
{
    struct tm time = {0}, zone = {0};
    int64_t fraction_ms = 0;
    const char *at = strptime(text, "%Y-%m-%d", &time);

    if (!at || strspn(text, "0123456789") != 4)
        return false;
    if (*at && strchr("Tt ", *at) && isdigit((uint8_t)at[1]))
        at = parse_clock(at + 1, &time, &fraction_ms);
    else
        out->length_ms = DAY_MS;
    if (!at)
        return false;
    at = after_blanks(at);
    if (strncasecmp(at, "UTC", 3) == 0)
        at += 3;
    else if (*at == 'z')
        at++;
    else if (*at)
        at = strptime(at, "%z", &zone);
    int day = time.tm_mday;

    out->value = (timegm(&time) - zone.tm_gmtoff) * SECOND_MS + fraction_ms;
    return at && !*after_blanks(at) && time.tm_mday == day; /* timegm moves February 30. */
}

bool when_parse(const char *text, int64_t now_at_ms, struct when *out)
{
    int64_t value = 0;

    text = after_blanks(text);
    *out = (struct when){.value = now_at_ms};
    if (parse_whole(text, &value))
        *out = (struct when){.is_change = true, .value = value};
    else if (*text == '@' && parse_whole(text + 1, &value))
        out->value = value * SECOND_MS;
    else if (parse_age(text, &value))
        out->value -= value;
    else if (strcasecmp(text, "yesterday") == 0)
        out->value -= DAY_MS;
    else if (strcasecmp(text, "now") == 0)
        out->is_now = true;
    else
        return parse_timestamp(text, out);
    return true;
}
