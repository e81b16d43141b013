/* The files whose lines start with a GUID: plain lists, the node-name map and guid2lid. */
#include "option_table.h"
#include "parsers.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/file.h"
#include "sqlsm/config/guid2lid.h"

#include <inttypes.h>
#include <string.h>

/* False if the GUID was there already. */
static bool add_to_set(const struct cow_map **set, uint64_t guid)
{
    return !cow_map_put(set, (struct cow_key){0, guid})->value++;
}

struct guid_list guid_list_parse(struct reader *reader, void *bundle)
{
    const struct cow_map *seen = NULL;
    ARRAY(uint64_t) guids = {0};

    reader->skips_bad_lines = true;
    for (char *line; (line = reader_line(reader));) {
        uint64_t guid;

        if (reader_pasted_guid(reader, cut(&line, " \t"), &guid) && add_to_set(&seen, guid))
            array_push(&guids, guid);
        if (strncasecmp(cut(&line, ""), "0x", 2) == 0)
            reader_warn(reader, "only the first GUID of a line counts");
    }
    struct guid_list list = {guids.n, bundle_array(bundle, &guids)};

    array_free(&guids);
    cow_release(seen);
    return list;
}

static int compare_names(const void *left, const void *right)
{
    const struct node_name *a = left, *b = right;

    return (a->guid > b->guid) - (a->guid < b->guid);
}

const struct node_names *node_names_parse(struct reader *reader)
{
    struct node_names *names = bundle_new(sizeof(*names));
    const struct cow_map *seen = NULL;
    ARRAY(struct node_name) entries = {0};

    reader->skips_bad_lines = true;
    for (char *line; (line = reader_line(reader));) {
        char printable[NODE_NAME_SIZE];
        uint64_t guid;

        if (!reader_pasted_guid(reader, cut(&line, " \t"), &guid))
            continue;
        char *name = cut(&line, ""), *closing = closing_quote(name, name);

        if (closing)
            *closing = '\0';
        if (closing || *name == '"')
            name = trim(name + 1);
        text_printable(printable, sizeof(printable), name, strlen(name));
        if (!*name)
            reader_fail(reader, "the GUID has no name; a line is GUID \"NAME\"");
        else if (add_to_set(&seen, guid))
            array_push(&entries, (struct node_name){guid, bundle_string(names, printable)});
        else
            reader_warn(reader, "0x%016" PRIx64 " keeps the name that it was given first", guid);
    }
    struct node_name *sorted = bundle_array(names, &entries);

    qsort(sorted, entries.n, sizeof(*sorted), compare_names);
    names->entries = sorted;
    names->n = entries.n;
    array_free(&entries);
    cow_release(seen);
    return names;
}

const char *node_names_find(const struct node_names *names, uint64_t node_guid)
{
    const struct node_name *found = bsearch(&(struct node_name){.guid = node_guid}, names->entries,
                                            names->n, sizeof(*found), compare_names);

    return found ? found->name : NULL;
}

static size_t report_lids(struct reader *reader,
                          void (*found)(void *context, uint64_t port_guid, unsigned lid),
                          void *context)
{
    size_t n = 0;

    for (char *line; (line = reader_line(reader));) {
        uint64_t guid, lid;

        if (parse_number(cut(&line, " \t"), &guid) && parse_number(cut(&line, " \t"), &lid) &&
            guid && lid && lid <= IB_LID_UNICAST_LAST) {
            found(context, guid, lid);
            n++;
        } else {
            reader_warn(reader, "the line is not a GUID and unicast LIDs, so it is skipped");
        }
    }
    return n;
}

size_t guid2lid_read(const struct config *config,
                     void (*found)(void *context, uint64_t port_guid, unsigned lid), void *context)
{
    const char *named = config->options.guid2lid_file, *cache = getenv("OSM_CACHE_DIR");

    if (!named)
        return 0;
    bool is_default = strcmp(named, DEFAULT_GUID2LID_FILE) == 0;
    char *path = is_default && cache && *cache ? xasprintf("%s/guid2lid", cache) : xstrdup(named);
    const struct document *document = file_read(path);
    struct reader reader = reader_open(path, document->text);
    size_t n = report_lids(&reader, found, context);

    if (!document->text && !document->error && !is_default)
        reader_fail(&reader, "no such file");
    if (document->error || reader.error)
        log_warn("%s; no LIDs are imported from it",
                 reader.error ? reader.error : (const char *)document->error->bytes);
    free(reader_close(&reader));
    cow_release(document);
    free(path);
    return n;
}
