/* Slurm's topology.conf, for its tree plugin. A switch there has hosts or switches below it, never
 * both, and a job can span only what one switch has below it. */
#include "tiers.h"

#include "sqlsm/query/export.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

enum { LONGEST_NAME = 64 }; /* Of a switch, by topology.conf(5); no host name is longer either. */

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

struct names {
    ARRAY(struct label) list;
};

struct tree {
    const struct subnet *subnet;
    struct tiers tiers;
    /* By index in `tiers`. */
    bool *listed, *has_parent, *has_hosts;
    size_t *visited_from;
    size_t n_with_hosts;
    FILE *file;
};

static int by_version(const void *a, const void *b)
{
    return strverscmp(((const struct label *)a)->text, ((const struct label *)b)->text);
}

static int by_pointed_version(const void *a, const void *b)
{
    return by_version(*(const struct label *const *)a, *(const struct label *const *)b);
}

/* The length of what comes before a name's final number, if Slurm can put that in a range. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;

    while (stem && isdigit((uint8_t)name[stem - 1]))
        stem--;
    return length - stem <= 9 ? stem : length;
}

static bool same_stem(const char *a, const char *b)
{
    size_t stem = stem_length(a);

    return a[stem] && stem == stem_length(b) && b[stem] && strncmp(a, b, stem) == 0;
}

static bool follows(const char *number, const char *next)
{
    char expected[16];

    snprintf(expected, sizeof(expected), "%0*ld", (int)strlen(number), atol(number) + 1);
    return strcmp(expected, next) == 0;
}

static void write_ranges(FILE *file, const struct label *names, size_t n)
{
    size_t stem = stem_length(names->text);

    fprintf(file, "%.*s[", (int)stem, names->text);
    for (size_t first = 0, last = 0; first < n; first = ++last) {
        while (last + 1 < n && follows(names[last].text + stem, names[last + 1].text + stem))
            last++;
        fprintf(file, "%s%s", first ? "," : "", names[first].text + stem);
        if (last > first)
            fprintf(file, "-%s", names[last].text + stem);
    }
    fputc(']', file);
}

/* Writes a line such as `SwitchName=leaf1 Nodes=login,node[01-18]`, and empties `names`. */
static void write_switch(FILE *file, const char *name, const char *kind, struct names *names)
{
    struct label *items = names->list.items;
    size_t n = 0;

    if (names->list.n == 0)
        return;
    qsort(items, names->list.n, sizeof(*items), by_version);
    for (size_t i = 0; i < names->list.n; i++)
        if (n == 0 || by_version(&items[n - 1], &items[i]) != 0)
            items[n++] = items[i];
    fprintf(file, "SwitchName=%s %s=", name, kind);
    for (size_t first = 0, end = 1; first < n; first = end++) {
        while (end < n && same_stem(items[first].text, items[end].text))
            end++;
        fputs(first ? "," : "", file);
        if (end - first > 1)
            write_ranges(file, items + first, end - first);
        else
            fputs(items[first].text, file);
    }
    fputc('\n', file);
    array_free(&names->list);
}

/* Replaces the names that Slurm would refuse, and those that switches share. */
static void settle_names(struct tiers *tiers)
{
    ARRAY(struct label *) sorted = {0};
    ARRAY(struct label *) shared = {0};

    for_each_item (at, &tiers->switches) {
        for (char *c = at->name.text; *c; c++)
            *c = strchr(name_characters, *c) ? *c : '_';
        at->name.text[LONGEST_NAME] = '\0';
        array_push(&sorted, &at->name);
    }
    if (sorted.n)
        qsort(sorted.items, sorted.n, sizeof(*sorted.items), by_pointed_version);
    for (size_t i = 0; i < sorted.n; i++)
        if ((i && by_version(sorted.items[i - 1], sorted.items[i]) == 0) ||
            (i + 1 < sorted.n && by_version(sorted.items[i], sorted.items[i + 1]) == 0))
            array_push(&shared, sorted.items[i]);
    for_each_item (name, &shared)
        (*name)->text[0] = '\0';
    for_each_item (at, &tiers->switches)
        if (!at->name.text[0])
            snprintf(at->name.text, sizeof(at->name.text), "sw-%" PRIx64, at->node->guid);
    array_free(&sorted);
    array_free(&shared);
}

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns != NULL;
}

/* Linux describes an adapter as "HOST DEVICE". Until the host has its name, the description is the
 * maker's, or has a placeholder or nothing for HOST. */
static bool host_name(const struct node *host, struct label *out)
{
    static const char *const from_factory[] = {"* infiniband hca*", "* channel adapter*",
                                               "mt[0-9]* connectx*", "mt[0-9]* bluefield*", NULL};
    static const char *const no_host[] = {"localhost", "localhost[46]", "mlx[45]_[0-9]*",
                                          "hca-[0-9]*", NULL};

    *out = node_label(host);
    if (!node_is_named(host) || (!host->name && matches_any(out->text, from_factory)))
        return false;
    size_t length = strspn(out->text, name_characters);
    bool whole_word = length && strchr(". ", out->text[length]);
    bool is_address = out->text[length] == '.' && strspn(out->text, "0123456789") == length;

    out->text[length] = '\0';
    return whole_word && length <= LONGEST_NAME && !is_address && !matches_any(out->text, no_host);
}

/* For the hosts of a switch that has switches below it too. No real switch's name keeps a dot. */
static struct label name_for_own_hosts(const struct tiered_switch *at)
{
    struct label name;

    if (snprintf(name.text, sizeof(name.text), "%s.hosts", at->name.text) > LONGEST_NAME)
        snprintf(name.text, sizeof(name.text), "sw-%" PRIx64 ".hosts", at->node->guid);
    return name;
}

static void list_switch(struct tree *tree, size_t index)
{
    const struct tiered_switch *at = &tree->tiers.switches.items[index];
    struct names hosts = {0}, below = {0};

    for_each_port (number, at->node) {
        const struct tiered_switch *next = tiers_behind(&tree->tiers, at->node, number);
        const struct node *host = host_behind(tree->subnet, at->node, number);
        struct label name;

        if (host && host_name(host, &name))
            array_push(&hosts.list, name);
        else if (host)
            fprintf(tree->file, "# Left out, as it has no host name: 0x%016" PRIx64 " on %s/%u\n",
                    host->guid, at->name.text, number);
        if (next && next->tier < at->tier && tree->listed[next - tree->tiers.switches.items]) {
            array_push(&below.list, next->name);
            tree->has_parent[next - tree->tiers.switches.items] = true;
        }
    }
    tree->has_hosts[index] = hosts.list.n;
    tree->n_with_hosts += tree->has_hosts[index];
    tree->listed[index] = hosts.list.n || below.list.n;
    struct label own = below.list.n ? name_for_own_hosts(at) : at->name;

    if (hosts.list.n && below.list.n)
        array_push(&below.list, own);
    write_switch(tree->file, own.text, "Nodes", &hosts);
    write_switch(tree->file, at->name.text, "Switches", &below);
}

static size_t count_with_hosts_below(struct tree *tree, size_t index, size_t mark)
{
    const struct tiered_switch *at = &tree->tiers.switches.items[index];
    size_t count = tree->has_hosts[index];

    if (tree->visited_from[index] == mark)
        return 0;
    tree->visited_from[index] = mark;
    for_each_port (number, at->node) {
        const struct tiered_switch *next = tiers_behind(&tree->tiers, at->node, number);

        if (next && next->tier < at->tier)
            count += count_with_hosts_below(tree, next - tree->tiers.switches.items, mark);
    }
    return count;
}

static void add_root_if_needed(struct tree *tree)
{
    struct names tops = {0};

    for (size_t i = 0; i < tree->tiers.switches.n; i++) {
        if (!tree->listed[i] || tree->has_parent[i])
            continue;
        if (count_with_hosts_below(tree, i, i + 1) == tree->n_with_hosts) {
            array_free(&tops.list);
            return;
        }
        array_push(&tops.list, tree->tiers.switches.items[i].name);
    }
    if (tops.list.n)
        fputs("# No real switch is above every host. This one lets a job span them.\n", tree->file);
    write_switch(tree->file, "whole.fabric", "Switches", &tops);
}

void export_slurm(const struct subnet *subnet, FILE *file)
{
    struct tree tree = {.subnet = subnet, .file = file};

    tiers_find(subnet, &tree.tiers);
    settle_names(&tree.tiers);
    size_t n = tree.tiers.switches.n;

    tree.listed = xcalloc(n, sizeof(bool));
    tree.has_parent = xcalloc(n, sizeof(bool));
    tree.has_hosts = xcalloc(n, sizeof(bool));
    tree.visited_from = xcalloc(n, sizeof(size_t));
    fputs("# topology.conf, written by smq for TopologyPlugin=topology/tree\n", file);
    for (size_t i = 0; i < n; i++)
        list_switch(&tree, i);
    add_root_if_needed(&tree);
    free(tree.listed);
    free(tree.has_parent);
    free(tree.has_hosts);
    free(tree.visited_from);
    tiers_free(&tree.tiers);
}
