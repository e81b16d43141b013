/* The fabric as a Graphviz picture. Each switch is a cell, and hosts are a count in it. The
 * cables between two boxes of cells are one line. */
#include "boxes.h"

#include "sqlsm/query/export.h"
#include "sqlsm/query/traffic.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LABELLED_LINES = 48, NAME_BYTES = 28 };

static const char dead_colour[] = "#d7191c", avoided_colour[] = "#7b3294";
static const struct {
    const char *fill, *line;
} load_colours[] = {
    {"#e3eef7", "#9dbbd6"}, {"#b5d6ea", "#4f97c7"}, {"#c4e5b8", "#4ea24a"},
    {"#fde9a0", "#d9a908"}, {"#fdbe85", "#e66101"},
};

struct line {
    unsigned live, dead, avoided;
    uint64_t routes; /* On its busiest cable, in the busier direction. */
};

struct map {
    const struct subnet *subnet;
    struct tiers tiers;
    struct traffic traffic;
    struct boxes boxes;
    FILE *file;
};

static size_t load_band(const struct map *map, uint64_t routes)
{
    uint64_t most = traffic_routes(&map->traffic, map->traffic.busiest);

    return most ? MIN(routes * COUNT_OF(load_colours) / most, COUNT_OF(load_colours) - 1) : 0;
}

static void add_cable(const struct map *map, const struct node *node, unsigned number,
                      struct line *line)
{
    const struct cable *cable = &node->ports[number].cable;
    uint64_t out = traffic_routes(&map->traffic, (struct port_ref){node->id, (uint8_t)number});

    line->live += cable->live;
    line->dead += !cable->live;
    line->avoided += cable->live && (cable->drained || cable->damped);
    line->routes = MAX(line->routes, MAX(out, traffic_routes(&map->traffic, cable->peer)));
}

/* Graphviz reads a backslash even in an HTML label, and after it has read the entities. */
static void write_name(FILE *file, const char *name)
{
    size_t length = strlen(name), shown = MIN(length, NAME_BYTES);

    while (((uint8_t)name[shown] & 0xc0) == 0x80)
        shown--;
    for (size_t i = 0; i < shown; i++) {
        if (name[i] == '\\')
            fputs("\\\\", file);
        else if (strchr("<>&\"'[]", name[i]))
            fprintf(file, "&#%d;", name[i]);
        else
            fputc(name[i], file);
    }
    fputs(shown < length ? "&#8230;" : "", file);
}

static void write_cell(const struct map *map, const struct tiered_switch *at)
{
    struct line trunks = {0};
    unsigned hosts_up = 0;

    for_each_port (number, at->node) {
        if (tiers_behind(&map->tiers, at->node, number))
            add_cable(map, at->node, number, &trunks);
        else if (host_behind(map->subnet, at->node, number))
            hosts_up += at->node->ports[number].cable.live && at->node->present;
    }
    fprintf(map->file, "<td bgcolor=\"%s\"",
            at->node->present ? load_colours[load_band(map, trunks.routes)].fill : "#cccccc");
    if (trunks.dead || trunks.avoided)
        fprintf(map->file, " border=\"3\" color=\"%s\"",
                trunks.dead ? dead_colour : avoided_colour);
    fputc('>', map->file);
    write_name(map->file, at->name.text);
    if (!at->node->present)
        fprintf(map->file, "<br/><font color=\"%s\">missing</font>", dead_colour);
    else if (hosts_up < at->n_hosts)
        fprintf(map->file, "<br/><font color=\"%s\">%u of %u hosts</font>", dead_colour, hosts_up,
                at->n_hosts);
    else if (hosts_up)
        fprintf(map->file, "<br/>%u host%s", hosts_up, hosts_up == 1 ? "" : "s");
    fputs("</td>", map->file);
}

static void write_box(const struct map *map, size_t index)
{
    const struct box *box = &map->boxes.list.items[index];
    size_t columns = (size_t)ceil(sqrt((double)box->cells.n / 2));

    fprintf(map->file,
            "    b%zu [label=<<table border=\"%d\" cellborder=\"1\" cellspacing=\"3\" "
            "cellpadding=\"4\" color=\"#8a8a8a\" bgcolor=\"white\">\n      <tr>",
            index, box->cells.n > 1);
    for (size_t i = 0; i < box->cells.n; i++) {
        fputs(i && i % columns == 0 ? "</tr>\n      <tr>" : "", map->file);
        write_cell(map, box->cells.items[i]);
    }
    fputs("</tr></table>>]\n", map->file);
}

/* Keyed by upper box and lower box. */
static const struct cow_map *bundle_cables(const struct map *map)
{
    const struct cow_map *lines = NULL;

    for_each_item (at, &map->tiers.switches) {
        for_each_port (number, at->node) {
            struct port_ref here = {at->node->id, (uint8_t)number};
            struct port_ref there = at->node->ports[number].cable.peer;
            size_t a = map->boxes.of_node[here.node], b = map->boxes.of_node[there.node];

            if (!tiers_behind(&map->tiers, at->node, number) ||
                port_ref_pack(here) > port_ref_pack(there))
                continue;
            struct cow_entry *entry = cow_map_put(&lines, (struct cow_key){MAX(a, b), MIN(a, b)});

            if (!entry->object)
                entry->object = blob_new(NULL, sizeof(struct line));
            add_cable(map, at->node, number,
                      (struct line *)((struct blob *)cow_edit(&entry->object))->bytes);
        }
    }
    return lines;
}

/* It runs between the boxes' corners on one `side`, clear of the line for the cables in use. */
static void write_trouble(FILE *file, struct cow_key ends, unsigned count, const char *colour,
                          const char *word, char side)
{
    if (count)
        fprintf(file,
                "  b%" PRIu64 " -- b%" PRIu64 " [color=\"%s\" fontcolor=\"%s\" style=dashed "
                "penwidth=2.5 label=\" %u %s\" tailport=s%c headport=n%c weight=0]\n",
                ends.high, ends.low, colour, colour, count, word, side, side);
}

static int by_ends(const void *left, const void *right)
{
    struct cow_key a = ((const struct cow_entry *)left)->key,
                   b = ((const struct cow_entry *)right)->key;

    return a.high != b.high ? (int)a.high - (int)b.high : (int)a.low - (int)b.low;
}

/* Graphviz puts the boxes in the order of their lines. */
static void write_lines(const struct map *map)
{
    const struct cow_map *lines = bundle_cables(map);
    ARRAY(struct cow_entry) sorted = {0};

    for_each_entry (entry, lines)
        array_push(&sorted, *entry);
    if (sorted.n)
        qsort(sorted.items, sorted.n, sizeof(*sorted.items), by_ends);
    for_each_item (entry, &sorted) {
        const struct line *line = (const struct line *)((const struct blob *)entry->object)->bytes;
        unsigned used = line->live - line->avoided;

        if (used) {
            fprintf(map->file, "  b%" PRIu64 " -- b%" PRIu64 " [color=\"%s\" penwidth=%.1f",
                    entry->key.high, entry->key.low,
                    load_colours[load_band(map, line->routes)].line, 1 + log2(used) / 2);
            if (used > 1 && sorted.n <= LABELLED_LINES)
                fprintf(map->file, " label=\" %u\"", used);
            fputs("]\n", map->file);
        }
        write_trouble(map->file, entry->key, line->dead, dead_colour, "dead", 'e');
        write_trouble(map->file, entry->key, line->avoided, avoided_colour, "avoided", 'w');
    }
    array_free(&sorted);
    cow_release(lines);
}

static void write_legend(const struct map *map)
{
    uint64_t most = traffic_routes(&map->traffic, map->traffic.busiest);

    fprintf(map->file,
            "  label=<<table border=\"0\" cellspacing=\"4\" cellpadding=\"3\"><tr>"
            "<td>%zu switches, %zu host ports. Routes on the busiest cable:</td>",
            map->tiers.switches.n, map->traffic.hosts.n);
    for (size_t band = 0; band < COUNT_OF(load_colours); band++)
        fprintf(map->file, "<td bgcolor=\"%s\">&#8804; %" PRIu64 "</td>", load_colours[band].fill,
                most * (band + 1) / COUNT_OF(load_colours));
    fprintf(map->file,
            "<td border=\"2\" color=\"%s\">dead cable</td>"
            "<td border=\"2\" color=\"%s\">drained or damped</td></tr></table>>\n",
            dead_colour, avoided_colour);
}

void export_map(const struct subnet *subnet, FILE *file)
{
    struct map map = {.subnet = subnet, .file = file};

    tiers_find(subnet, &map.tiers);
    traffic_measure(subnet, NULL, &map.traffic);
    boxes_find(subnet, &map.tiers, &map.boxes);
    fputs("graph fabric {\n"
          "  graph [fontname=Helvetica fontsize=12 ranksep=0.7 nodesep=0.2 pad=0.2 splines=line "
          "outputorder=edgesfirst]\n"
          "  node [shape=plain fontname=Helvetica fontsize=11]\n"
          "  edge [fontname=Helvetica fontsize=11]\n",
          file);
    if (map.tiers.top == 1) /* A torus or a dragonfly has no up or down. */
        fputs("  graph [layout=neato overlap=scale]\n", file);
    else
        fputs("  graph [ordering=out]\n  edge [tailport=s headport=n]\n", file);
    write_legend(&map);
    for (unsigned tier = 1; tier <= map.tiers.top; tier++) {
        fprintf(file, "  subgraph tier%u {\n    rank=same\n", tier);
        for (size_t i = 0; i < map.boxes.list.n; i++)
            if (map.boxes.list.items[i].tier == tier)
                write_box(&map, i);
        fputs("  }\n", file);
    }
    write_lines(&map);
    fputs("}\n", file);
    boxes_free(&map.boxes);
    traffic_free(&map.traffic);
    tiers_free(&map.tiers);
}
