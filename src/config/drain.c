#include "parsers.h"

#include "sqlsm/base/naming.h"
#include "sqlsm/base/text.h"

#include <string.h>

enum { REASON_SIZE = 256, GUID_DIGITS = 16 };

/* Cuts `NODE` or `NODE/PORT` off the line. The port is NULL if there is none. */
static bool cut_target(struct reader *reader, char **rest, char **node, char **port)
{
    char *start = *rest, *closing = closing_quote(start, start);

    *node = start;
    *port = NULL;
    if (*start == '"' && (!closing || !strchr("/ \t", closing[1])))
        return reader_fail(reader, "write a name with spaces as \"NAME\" or \"NAME\"/PORT");
    if (closing)
        *rest = closing;
    char *slash = strrchr(cut(rest, " \t"), '/');

    if (slash && (closing || (slash[1] && !slash[1 + strspn(slash + 1, "0123456789")]))) {
        *slash = '\0';
        *port = slash + 1;
    }
    return true;
}

static bool parse_kind(struct reader *reader, const char *verb, bool has_port,
                       enum drain_kind *kind)
{
    if (same_word(verb, "retire"))
        *kind = has_port ? DRAIN_RETIRE_CABLE : DRAIN_RETIRE_NODE;
    else if (same_word(verb, has_port ? "cable" : "switch"))
        *kind = has_port ? DRAIN_CABLE : DRAIN_SWITCH;
    else
        return reader_fail(reader, "a line is `cable NODE/PORT`, `switch NODE` or `retire "
                                   "NODE[/PORT]`, then a reason; quote a name that holds a space");
    return true;
}

static bool parse_entry(struct reader *reader, struct drain_list *list, char *line,
                        struct drain_entry *entry)
{
    char *verb = cut(&line, " \t"), *node, *port, reason[REASON_SIZE];
    uint64_t number = 0;

    line = cut(&line, "");
    if (!cut_target(reader, &line, &node, &port) || !parse_kind(reader, verb, port, &entry->kind))
        return false;
    while (port && port[0] == '0' && port[1]) /* Front panels say 08, which is not octal. */
        port++;
    if (port && !reader_number(reader, "port", port, 1, IB_MAX_PORTS, &number))
        return false;
    entry->port = number;
    if (strncasecmp(node, "0x", 2) == 0)
        reader_guid(reader, node, &entry->guid);
    else if (strlen(node) >= GUID_DIGITS && naming_parse_guid(node, &number))
        entry->guid = number;
    else if (*(node = unquote(node)))
        entry->name = bundle_string(list, node);
    else
        reader_fail(reader, "%s needs a GUID or a name", verb);
    line = unquote(cut(&line, ""));
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    text_printable(reason, sizeof(reason), line, strlen(line));
    entry->reason = bundle_string(list, reason);
    return !reader->error;
}

const struct drain_list *drain_parse(struct reader *reader)
{
    struct drain_list *list = bundle_new(sizeof(*list));
    ARRAY(struct drain_entry) entries = {0};

    for (char *line; (line = reader_line(reader));) {
        struct drain_entry entry = {.line = reader->line};

        if (parse_entry(reader, list, line, &entry))
            array_push(&entries, entry);
    }
    list->entries = bundle_array(list, &entries);
    list->n = entries.n;
    array_free(&entries);
    return list;
}
