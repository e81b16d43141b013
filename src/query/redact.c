#include "redact.h"

#include "sqlsm/base/naming.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define REMOVED "(removed)"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define DEFAULT_PREFIX UINT64_C(0xfe80000000000000)

enum { GUID_DIGITS = 16, LONGEST_PLAIN_NUMBER = 5, SHORTEST_CUT_NAME = 4 };

/* The keywords of the policy files, and what reports call things. */
static const char common_words[] =
    " default ipoib indx0 defmember full limited both none all all_cas all_switches all_routers "
    "all_vcas self mgid mtu rate sl scope q_key tclass flowlabel end port ports group groups name "
    "use "
    "guid partition pkey node type ca switch router qos setup level levels limit packet life path "
    "bits match rule rules source destination service id class ulps any sdp rds iser srp target "
    "num "
    "cable retire host master standby subnet link links options partitions drain log down up "
    "active ";

static bool is_word_character(char character)
{
    return isalnum((uint8_t)character) || character == '_' || (uint8_t)character >= 0x80;
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (is_word_character(text[length]))
        length++;
    return length;
}

static bool is_common(const char *text, size_t length)
{
    char word[32];

    if (length <= LONGEST_PLAIN_NUMBER && strspn(text, "0123456789") >= length)
        return true;
    snprintf(word, sizeof(word), " %.*s ", (int)MIN(length, sizeof(word)), text);
    return !memchr(text, ' ', length) && strcasestr(common_words, word);
}

/* ---------------------------------------------------------------- Teaching */

static struct cow_key key_of(const char *phrase)
{
    return (struct cow_key){strlen(phrase), naming_key(phrase)};
}

static const char *stand_in_of(const struct redactor *redactor, const char *phrase)
{
    const struct cow_entry *known = cow_map_find(redactor->by_phrase, key_of(phrase));
    bool has_word = false;
    uint64_t guid;

    for (const char *at = phrase; *at; at++)
        has_word |= is_word_character(*at);
    if (!has_word || is_common(phrase, strlen(phrase)) ||
        (strlen(phrase) >= GUID_DIGITS && naming_parse_guid(phrase, &guid)))
        return phrase;
    return known ? redactor->phrases.items[known->value].stand_in : NULL;
}

const char *redactor_teach(struct redactor *redactor, const char *phrase, const char *stand_in)
{
    if (!stand_in_of(redactor, phrase)) {
        cow_map_put(&redactor->by_phrase, key_of(phrase))->value = redactor->phrases.n;
        array_push(&redactor->phrases, (struct phrase){xstrdup(phrase), xstrdup(stand_in)});
    }
    return stand_in_of(redactor, phrase);
}

const char *redactor_teach_kind(struct redactor *redactor, const char *phrase, const char *kind)
{
    const char *known = stand_in_of(redactor, phrase);

    if (known)
        return known;
    char *stand_in =
        xasprintf("%s_%" PRIu64, kind, ++cow_map_put(&redactor->counts, name_key(kind))->value);

    known = redactor_teach(redactor, phrase, stand_in);
    free(stand_in);
    return known;
}

static int by_text(const void *a, const void *b)
{
    return strcasecmp(((const struct phrase *)a)->text, ((const struct phrase *)b)->text);
}

void redactor_seal(struct redactor *redactor)
{
    if (redactor->phrases.n)
        qsort(redactor->phrases.items, redactor->phrases.n, sizeof(struct phrase), by_text);
    guid_aliases_assign(&redactor->guids);
}

void redactor_free(struct redactor *redactor)
{
    for_each_item (phrase, &redactor->phrases) {
        free(phrase->text);
        free(phrase->stand_in);
    }
    array_free(&redactor->phrases);
    array_free(&redactor->keys);
    guid_aliases_free(&redactor->guids);
    cow_release(redactor->by_phrase);
    cow_release(redactor->counts);
    cow_release(redactor->words);
}

/* ---------------------------------------------------------------- Rewriting */

/* Each rule writes what is to stand for the start of `at`, and returns its length; or returns 0. */
struct rewriting {
    struct redactor *redactor;
    enum redaction how;
    FILE *out;
    bool in_service_ids; /* The rest of the line lists numbers that only look like GUIDs. */
};

/* The first of these phrases whose character at `depth` is not below `character`. */
static size_t first_from(const struct phrase *phrases, size_t low, size_t high, size_t depth,
                         int character)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (tolower((uint8_t)phrases[middle].text[depth]) < character)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where a cause or a note that outgrew its room stops. */
static bool may_be_cut_at(const char *at)
{
    return !*at || strncmp(at, "; and ", strlen("; and ")) == 0 ||
           strncmp(at, " (2", strlen(" (2")) == 0;
}

/* The longest. */
static size_t rewrite_phrase(struct rewriting *it, const char *at)
{
    const struct phrase *phrases = it->redactor->phrases.items;
    size_t low = 0, high = it->redactor->phrases.n, length = 0;
    const char *stand_in = NULL;

    for (size_t depth = 1; at[depth - 1]; depth++) {
        int character = tolower((uint8_t)at[depth - 1]);

        low = first_from(phrases, low, high, depth - 1, character);
        high = first_from(phrases, low, high, depth - 1, character + 1);
        if (low == high)
            break;
        bool is_whole = !phrases[low].text[depth];

        if (is_whole ? !is_word_character(at[depth]) || !is_word_character(at[depth - 1])
                     : depth >= SHORTEST_CUT_NAME && may_be_cut_at(at + depth) &&
                           !is_common(at, depth) && it->how == REDACT_MESSAGE) {
            stand_in = is_whole ? phrases[low].stand_in : REMOVED;
            length = depth;
        }
    }
    if (stand_in)
        fputs(stand_in, it->out);
    return length;
}

static bool is_key(const struct redactor *redactor, uint64_t number)
{
    for_each_item (key, &redactor->keys)
        if (*key == number && number > UINT16_MAX)
            return true;
    return false;
}

/* As in "m_key 0x1234", or "SMKey=99". P_Keys and Q_Keys are in every packet, and are no secrets.
 */
static size_t rewrite_named_key(struct rewriting *it, const char *at)
{
    size_t name = word_length(at), gap = strspn(at + name, " \t=:'\"");
    size_t stem = name > 3 ? name - 3 - (at[name - 4] == '_') : 0;

    if (!stem || (stem > 2 && stem == name - 3) || strncasecmp(at + name - 3, "key", 3) != 0 ||
        !isdigit((uint8_t)at[name + gap]) ||
        (strchr("pqPQ", at[stem - 1]) && (stem == 1 || at[stem - 2] == '_')))
        return 0;
    fprintf(it->out, "%.*s" REMOVED, (int)(name + gap), at);
    return name + gap + word_length(at + name + gap);
}

static size_t rewrite_gid(struct rewriting *it, const char *at)
{
    size_t length = strspn(at, HEX_DIGITS ":");
    char text[INET6_ADDRSTRLEN];
    uint8_t gid[IB_GID_SIZE];
    uint64_t guid;

    length -= length > 2 && at[length - 1] == ':' && at[length - 2] != ':';
    if (!it->redactor->anonymous || length >= sizeof(text) || !memchr(at, ':', length))
        return 0;
    snprintf(text, sizeof(text), "%.*s", (int)length, at);
    if (inet_pton(AF_INET6, text, gid) == 1) {
        guid_alias_in_gid(&it->redactor->guids, gid);
        fputs(inet_ntop(AF_INET6, gid, text, sizeof(text)), it->out);
    } else if (naming_parse_guid(text, &guid)) {
        fprintf(it->out, "0x%016" PRIx64, guid_alias(&it->redactor->guids, guid));
    } else {
        return 0;
    }
    return length;
}

static size_t rewrite_number(struct rewriting *it, const char *at)
{
    struct redactor *redactor = it->redactor;
    size_t length = word_length(at), prefix = strncasecmp(at, "0x", 2) == 0 ? 2 : 0;
    bool is_hex = prefix || length >= GUID_DIGITS;

    if (length == prefix ||
        strspn(at + prefix, is_hex ? HEX_DIGITS : "0123456789") != length - prefix)
        return 0;
    /* A policy file may give a GUID in decimal. */
    bool is_decimal = !is_hex || (!prefix && *at != '0' && strspn(at, "0123456789") == length &&
                                  guid_alias_exists(&redactor->guids, strtoull(at, NULL, 10)));
    uint64_t number = strtoull(at, NULL, is_decimal ? 10 : 16);
    bool is_known = guid_alias_exists(&redactor->guids, number) && number > UINT16_MAX &&
                    (is_hex || it->how == REDACT_POLICY);
    bool looks_like_guid = is_hex && number > UINT32_MAX && number != DEFAULT_PREFIX &&
                           length - prefix <= GUID_DIGITS && !it->in_service_ids;

    if (is_key(redactor, number) || is_key(redactor, strtoull(at, NULL, 10)) ||
        (!prefix && !is_decimal && length > GUID_DIGITS))
        fputs(REMOVED, it->out);
    else if (redactor->anonymous && (is_known || looks_like_guid))
        fprintf(it->out, "%s%016" PRIx64, prefix || is_decimal ? "0x" : "",
                guid_alias(&redactor->guids, number));
    else
        fwrite(at, 1, length, it->out);
    return length;
}

static size_t rewrite_word(struct rewriting *it, const char *at)
{
    size_t length = MAX(word_length(at), 1);
    bool is_port = (*at == 'P' || *at == 'p') && is_common(at + 1, length - 1);

    it->in_service_ids = strncasecmp(at, "service-id", strlen("service-id")) == 0 ||
                         (it->in_service_ids && *at != '\n');
    if (it->how != REDACT_POLICY || !it->redactor->anonymous || !is_word_character(*at) ||
        is_port || is_common(at, length) || (length == 1 && at[1] == '-')) {
        fwrite(at, 1, length, it->out);
        return length;
    }
    char *word = strndup(at, length);
    struct cow_entry *known = cow_map_put(&it->redactor->words, key_of(word));

    known->value = known->value ? known->value : cow_map_count(it->redactor->words);
    fprintf(it->out, "word_%" PRIu64, known->value);
    free(word);
    return length;
}

char *redact(struct redactor *redactor, const char *text, enum redaction how)
{
    static size_t (*const rules[])(struct rewriting *, const char *) = {
        rewrite_phrase, rewrite_named_key, rewrite_gid, rewrite_number, rewrite_word};
    char *result = NULL;
    size_t size = 0;
    struct rewriting it = {redactor, how, open_memstream(&result, &size), false};

    while (*text) {
        size_t length = 0;

        for (size_t rule = 0; !length; rule++)
            length = rules[rule](&it, text);
        text += length;
    }
    fclose(it.out);
    return result;
}
