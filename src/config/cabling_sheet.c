/* A cabling plan as a spreadsheet saves it. The heading says which columns hold the two ends:
 *     Label,Switch,Port,Host,HCA,Port,Length
 *     C017,leaf1,3,gpu7,mlx5_0,1,2 m
 * With no heading, a row is NODE,PORT,NODE,PORT or NODE/PORT,NODE/PORT. */
#include "cabling_sheet.h"

#include "bundle.h"
#include "csv.h"
#include "reader.h"
#include "sqlsm/base/byte_order_mark.h"
#include "sqlsm/base/ib.h"
#include "sqlsm/base/naming.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MOST_COLUMNS = 256, NAME_SIZE = 256 };
enum column_role { COLUMN_NAME, COLUMN_GUID, COLUMN_ADAPTER, COLUMN_PORT, COLUMN_ROLES };
enum { NO_COLUMN = -1, OTHER_COLUMN = -2 /* Known to be about something else. */ };

/* Which column has each role, at each end. */
struct layout {
    int at[2][COLUMN_ROLES];
};

struct sheet {
    struct reader reader;
    struct cabling_plan *plan;
    ARRAY(char *) cells; /* Of the row being read. */
    bool has_layout, has_above;
    struct layout layout;
    unsigned unclear_line; /* The first row that is neither a heading nor a cable. */
    size_t above;          /* The first end's node in the rows above. */
    ARRAY(struct planned_node) nodes;
    ARRAY(struct planned_cable) cables;
    const struct cow_map *by_name;
};

/* `words` has a space before and after each. Letters alone count, so Port2 and srcPort have "port".
 */
static bool has_word(const char *text, const char *words)
{
    while (*text) {
        char word[NAME_SIZE];
        int length = 0;

        while (isalpha((uint8_t)text[length]) &&
               !(length && isupper((uint8_t)text[length]) && islower((uint8_t)text[length - 1])))
            length++;
        snprintf(word, sizeof(word), " %.*s ", length, text);
        if (length && strcasestr(words, word))
            return true;
        text += MAX(length, 1);
    }
    return false;
}

static int role_of(const char *heading)
{
    if (has_word(heading, " rack row u ru room location position cable label length type model "
                          "speed rate serial sn note notes comment comments colour color status "
                          "state lid ip mac count "))
        return OTHER_COLUMN;
    if (strcasestr(heading, "guid"))
        return COLUMN_GUID;
    if (strcasestr(heading, "port") || has_word(heading, " interface termination "))
        return COLUMN_PORT;
    if (has_word(heading, " hca adapter nic card "))
        return COLUMN_ADAPTER;
    if (has_word(heading, " node switch host hostname server device name description leaf spine "
                          "core from to source src destination dest dst target local remote peer "
                          "near far end side a b z "))
        return COLUMN_NAME;
    return NO_COLUMN;
}

static const char *cell_at(const struct sheet *sheet, int column)
{
    const char *cell =
        column >= 0 && (size_t)column < sheet->cells.n ? sheet->cells.items[column] : "";

    static const char *const blanks[] = {"-",     "n/a",   "na",   "none",
                                         "spare", "empty", "free", "unused"};

    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (same_word(cell, blanks[i]))
            return "";
    return cell;
}

/* "3", "03", "3.0", "P3", "Port 3" or "IB1/3". Returns 0 for anything else. */
static unsigned port_in(const char *text)
{
    static const char *const prefixes[] = {"port", "ib1/", "p", "#"};
    char *end;

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            text += strlen(prefixes[i]);
    text += strspn(text, " ");
    unsigned long port = strtoul(text, &end, 10);

    if (*end == '.' || *end == ',')
        end += 1 + strspn(end + 1, "0");
    return isdigit((uint8_t)*text) && !*end && port <= IB_MAX_PORTS ? (unsigned)port : 0;
}

/* Takes a final "/3" or ":3" off the name. */
static unsigned cut_port(char *name)
{
    char *slash = strrchr(name, '/'), *mark = slash ? slash : strrchr(name, ':');
    uint64_t guid;
    unsigned port = mark && !naming_parse_guid(name, &guid) ? port_in(mark + 1) : 0;

    if (port)
        *mark = '\0';
    return port;
}

static bool ends_in_port(const char *cell)
{
    char name[NAME_SIZE];

    snprintf(name, sizeof(name), "%s", cell);
    return cut_port(name);
}

/* The nearest column before a port's that could hold its node. */
static int name_before(const struct sheet *sheet, int column)
{
    while (column-- > 0) {
        int role = role_of(sheet->cells.items[column]);

        if (role == COLUMN_PORT)
            break;
        if (role == COLUMN_NAME || (role == NO_COLUMN && *sheet->cells.items[column]))
            return column;
    }
    return NO_COLUMN;
}

/* Whether another cell differs from this one only in ending in 2 for 1, or in 1 for 2. */
static bool has_numbered_twin(const struct sheet *sheet, const char *cell)
{
    size_t stem = strcspn(cell, "12");

    if (!stem || !cell[stem] || cell[stem + 1])
        return false;
    for_each_item (other, &sheet->cells)
        if (strncasecmp(*other, cell, stem) == 0 &&
            strcmp(*other + stem, cell[stem] == '1' ? "2" : "1") == 0)
            return true;
    return false;
}

/* In "Node 1,Port 1,Node 2,Port 2" the numbers are the ends', and no port's. */
static bool numbers_its_ends(const struct sheet *sheet)
{
    unsigned names = 0, ports = 0;

    for_each_item (cell, &sheet->cells) {
        if (!has_numbered_twin(sheet, *cell))
            continue;
        names += role_of(*cell) == COLUMN_NAME || role_of(*cell) == COLUMN_GUID;
        ports += role_of(*cell) == COLUMN_PORT;
    }
    return names >= 2 && ports == 2;
}

/* Two columns of one role are the two ends'. A lone one goes with the name that it follows. */
static bool find_heading(const struct sheet *sheet, struct layout *out)
{
    int found[COLUMN_ROLES][2], n[COLUMN_ROLES] = {0};
    bool numbered = !sheet->has_layout && numbers_its_ends(sheet);

    for (int column = 0; (size_t)column < sheet->cells.n; column++) {
        const char *cell = sheet->cells.items[column];
        int role = role_of(cell);

        if (!numbered && (port_in(cell) || ends_in_port(cell)))
            return false;
        if (role >= 0 && n[role]++ < 2)
            found[role][n[role] - 1] = column;
    }
    if (n[COLUMN_NAME] != 2 && n[COLUMN_PORT] == 2) {
        n[COLUMN_NAME] = 0;
        for (int end = 0; end < 2; end++) {
            found[COLUMN_NAME][end] = name_before(sheet, found[COLUMN_PORT][end]);
            n[COLUMN_NAME] += found[COLUMN_NAME][end] != NO_COLUMN;
        }
    }
    int nodes = n[COLUMN_NAME] ? COLUMN_NAME : COLUMN_GUID;

    for (int role = 0; role < COLUMN_ROLES; role++) {
        if (n[nodes] != 2 || n[role] > 2)
            return false;
        for (int end = 0; end < 2; end++)
            out->at[end][role] = n[role] == 2 ? found[role][end] : NO_COLUMN;
        if (n[role] == 1)
            out->at[found[role][0] > found[nodes][1]][role] = found[role][0];
    }
    return true;
}

static bool find_bare_layout(const struct sheet *sheet, struct layout *out)
{
    int first = 0;

    while ((size_t)first < sheet->cells.n && !*sheet->cells.items[first])
        first++;
    bool joined = ends_in_port(cell_at(sheet, first));
    int second = first + (joined ? 1 : 2);

    *out = (struct layout){{{first, NO_COLUMN, NO_COLUMN, joined ? NO_COLUMN : first + 1},
                            {second, NO_COLUMN, NO_COLUMN, joined ? NO_COLUMN : second + 1}}};
    return *cell_at(sheet, second) && (joined || port_in(cell_at(sheet, first + 1)));
}

static size_t node_named(struct sheet *sheet, const char *name, uint64_t guid)
{
    struct cow_key key = {guid, guid ? 0 : naming_key(name)};
    struct cow_entry *known = cow_map_put(&sheet->by_name, key);

    if (!known->value) {
        array_push(&sheet->nodes, (struct planned_node){bundle_string(sheet->plan, name), guid, 0});
        known->value = sheet->nodes.n;
    }
    return known->value - 1;
}

/* Where a host's port is asked for, people write its adapter: "mlx5_0", or "HCA-1/2". */
static bool is_adapter(const char *text)
{
    return has_word(text, " mlx hca qib mthca ibp ") && isalpha((uint8_t)*text);
}

/* False if the row names no node for that end. */
static bool read_end(struct sheet *sheet, const int at[COLUMN_ROLES], struct planned_end *out)
{
    const char *adapter = cell_at(sheet, at[COLUMN_ADAPTER]),
               *port = cell_at(sheet, at[COLUMN_PORT]);
    const char *node = cell_at(sheet, at[COLUMN_NAME]),
               *guid_text = cell_at(sheet, at[COLUMN_GUID]);
    char name[NAME_SIZE];
    uint64_t guid = 0;

    if (!*adapter && is_adapter(port)) {
        adapter = port;
        port = "";
    }
    snprintf(name, sizeof(name), "%s%s%s", node, *adapter ? " " : "", adapter);
    out->port = (uint8_t)(*port ? port_in(port) : cut_port(name));
    if (*port && !out->port)
        return reader_fail(
            &sheet->reader,
            "bad port '%.64s'; write the number that `smq ports` shows, from 1 to %d", port,
            IB_MAX_PORTS);
    if (*guid_text && !naming_parse_guid(guid_text, &guid))
        return reader_fail(&sheet->reader, "bad GUID '%.64s'; write it like 0x0002c90300a1b2c3",
                           guid_text);
    if (!*node && !guid)
        return false;
    uint64_t as_guid;
    bool name_is_guid = naming_parse_guid(name, &as_guid) && strlen(name) > strlen("S-ffff");

    out->node = node_named(sheet, name_is_guid || !*node ? "" : name,
                           !guid && name_is_guid ? as_guid : guid);
    return true;
}

/* A port with no far end is a spare. Merged cells name a switch on its first row only. */
static void read_cable(struct sheet *sheet)
{
    struct planned_cable cable = {.line = sheet->reader.line};
    bool has_near = read_end(sheet, sheet->layout.at[0], &cable.ends[0]);
    bool has_far = read_end(sheet, sheet->layout.at[1], &cable.ends[1]);

    if (!has_near && cable.ends[0].port && sheet->has_above) {
        cable.ends[0].node = sheet->above;
        has_near = true;
    }
    if (has_near && cable.ends[0].port) {
        sheet->above = cable.ends[0].node;
        sheet->has_above = true;
    }
    if (has_near && has_far && !cable.ends[0].port && !cable.ends[1].port)
        reader_fail(&sheet->reader, "neither end has a port");
    else if (has_near && has_far)
        array_push(&sheet->cables, cable);
    else if ((has_near && cable.ends[1].port) || (has_far && cable.ends[0].port))
        reader_fail(&sheet->reader, "one end has a port, but no node");
}

static size_t filled_cells(const struct sheet *sheet)
{
    size_t n = 0;

    for_each_item (cell, &sheet->cells)
        n += **cell != '\0';
    return n;
}

/* Any title may stand above a heading. With no heading, it could be a mistyped cable. */
static void read_row(struct sheet *sheet)
{
    struct layout layout;

    if (filled_cells(sheet) < 2)
        return;
    if (find_heading(sheet, &layout) &&
        (!sheet->has_layout || layout.at[0][COLUMN_PORT] != NO_COLUMN ||
         memcmp(&layout, &sheet->layout, sizeof(layout)) == 0)) {
        sheet->layout = layout;
        sheet->has_layout = true;
        return;
    }
    if (*sheet->cells.items[0] == '#' && !isdigit((uint8_t)sheet->cells.items[0][1]))
        return;
    if (!sheet->has_layout && !sheet->unclear_line)
        sheet->has_layout = find_bare_layout(sheet, &sheet->layout);
    if (sheet->has_layout)
        read_cable(sheet);
    else if (!sheet->unclear_line)
        sheet->unclear_line = sheet->reader.line;
}

/* An apostrophe is how a spreadsheet keeps digits as text. */
static void add_cell(struct sheet *sheet, char *text)
{
    char *cell = trim(text);

    if (sheet->cells.n < MOST_COLUMNS)
        array_push(&sheet->cells, xstrdup(cell + (*cell == '\'')));
}

static void end_row(struct sheet *sheet)
{
    if (!sheet->reader.error)
        read_row(sheet);
    for_each_item (cell, &sheet->cells)
        free(*cell);
    sheet->cells.n = 0;
}

static void read_rows(struct sheet *sheet, char separator)
{
    struct reader *reader = &sheet->reader;
    struct csv csv = {.next = reader->text, .separator = separator, .line = 1};

    csv.next += byte_order_mark_length(csv.next);
    while ((*csv.next || !csv.row_ended) && !reader->error) {
        char *cell = csv_cell(&csv);

        if (cell) {
            add_cell(sheet, cell);
            free(cell);
        } else {
            reader->line++;
            reader_fail(reader, "a quote is never closed");
        }
        if (csv.row_ended || !cell) {
            reader->line = csv.line;
            end_row(sheet);
        }
    }
}

/* `fit` says how far this separator made sense of the text, for choosing among complaints. */
static const struct cabling_plan *parse_with(const char *path, const struct blob *text,
                                             char separator, unsigned *fit, char **error)
{
    struct cabling_plan *plan = bundle_new(sizeof(*plan));
    struct sheet sheet = {.reader = reader_open(path, text), .plan = plan};

    read_rows(&sheet, separator);
    sheet.reader.line = sheet.has_layout ? 0 : sheet.unclear_line;
    if (!sheet.cables.n && sheet.reader.line)
        reader_fail(&sheet.reader, "cannot tell which columns hold the two ends; head them "
                                   "`From,From port,To,To port`");
    else if (!sheet.cables.n)
        reader_fail(&sheet.reader, "it lists no cable; a plan is an ibnetdiscover file, or a CSV "
                                   "headed `From,From port,To,To port`");
    plan->nodes = bundle_array(plan, &sheet.nodes);
    plan->n_nodes = sheet.nodes.n;
    plan->cables = bundle_array(plan, &sheet.cables);
    plan->n_cables = sheet.cables.n;
    *fit = sheet.has_layout ? 2 : sheet.unclear_line > 0;
    array_free(&sheet.cells);
    array_free(&sheet.nodes);
    array_free(&sheet.cables);
    cow_release(sheet.by_name);
    if ((*error = reader_close(&sheet.reader)))
        cow_replace(&plan, NULL);
    return plan;
}

const struct cabling_plan *cabling_sheet_parse(const char *path, const struct blob *text,
                                               char **error)
{
    unsigned best_fit = 0;

    *error = NULL;
    for (const char *separator = ",;\t"; *separator; separator++) {
        unsigned fit;
        char *complaint;
        const struct cabling_plan *plan = parse_with(path, text, *separator, &fit, &complaint);

        if (plan || !*error || fit > best_fit) {
            free(*error);
            *error = complaint;
            best_fit = fit;
        } else {
            free(complaint);
        }
        if (plan)
            return plan;
    }
    return NULL;
}
