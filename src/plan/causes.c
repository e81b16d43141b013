#include "causes.h"

#include "sqlsm/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CAUSE_SIZE = 512 };

/* Of one partition's ports. */
struct tally {
    unsigned added, removed, changed;
};

PRINTF_LIKE(2, 3) static void tell(const struct plan *plan, const char *format, ...)
{
    char text[CAUSE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    plan->observer.cause(plan->observer.context, text);
}

/* Both lists are sorted by key. */
static void count_claims(struct tally *tallies, const struct pkey_claims *old,
                         const struct pkey_claims *new)
{
    for (size_t i = 0, j = 0; i < old->n || j < new->n;) {
        unsigned old_key = i < old->n ? old->items[i].key : UINT16_MAX;
        unsigned new_key = j < new->n ? new->items[j].key : UINT16_MAX;
        unsigned key = MIN(old_key, new_key);
        unsigned was = old_key == key ? old->items[i++].membership : MEMBER_NONE;
        unsigned is = new_key == key ? new->items[j++].membership : MEMBER_NONE;

        tallies[key].added += !was && is;
        tallies[key].removed += was && !is;
        tallies[key].changed += was && is && was != is;
    }
}

/* A port that is new in this round owes its keys to its coming, not to the load. */
static void count_node(void *tallies, size_t id, const void *old_node, const void *new_node)
{
    const struct node *old = old_node, *node = new_node;

    (void)id;
    for (unsigned port = 0; old && node && port <= node->n_ports; port++)
        if (old->ports[port].pkeys && node->ports[port].pkeys &&
            old->ports[port].pkeys != node->ports[port].pkeys)
            count_claims(tallies, old->ports[port].pkeys, node->ports[port].pkeys);
}

static const char *plural(unsigned n)
{
    return n == 1 ? "" : "s";
}

static void add_count(char *list, unsigned n, const char *what)
{
    if (n)
        text_append(list, CAUSE_SIZE, "%s%u port%s %s", *list ? ", " : "", n, plural(n), what);
}

static struct label name_of(const struct partition *partition)
{
    struct label label;

    text_printable(label.text, sizeof(label.text), partition->name, sizeof(partition->name));
    return label;
}

static void tell_of_partition(const struct plan *plan, const struct partition *old,
                              const struct partition *new, struct tally tally)
{
    char list[CAUSE_SIZE] = "";

    if (!old || !new) {
        unsigned n = old ? tally.removed : tally.added;

        tell(plan, "%s %s: %u port%s", old ? "removed" : "added", name_of(old ? old : new).text, n,
             plural(n));
        return;
    }
    if (strcmp(old->name, new->name) != 0)
        text_append(list, sizeof(list), "was %s", name_of(old).text);
    add_count(list, tally.added, "added");
    add_count(list, tally.removed, "removed");
    add_count(list, tally.changed, "with another membership");
    if (old->ipoib != new->ipoib)
        text_append(list, sizeof(list), "%sIPoIB %s", *list ? ", " : "", new->ipoib ? "on" : "off");
    if (old->sl != new->sl)
        text_append(list, sizeof(list), "%sSL %u", *list ? ", " : "", new->sl);
    if (*list)
        tell(plan, "changed %s: %s", name_of(new).text, list);
}

static void tell_of_partitions(const struct plan *plan, const struct cow_vec *nodes,
                               const struct cow_map *partitions)
{
    struct tally *tallies = xcalloc(IB_PKEY_BASE + 1, sizeof(*tallies)); /* By key. */

    cow_vec_diff(nodes, plan->subnet->nodes, count_node, tallies);
    for (unsigned key = 1; key <= IB_PKEY_BASE; key++) {
        const struct partition *old = cow_map_get(partitions, (struct cow_key){0, key});
        const struct partition *new =
            cow_map_get(plan->subnet->partitions, (struct cow_key){0, key});

        if (old || new)
            tell_of_partition(plan, old, new, tallies[key]);
    }
    free(tallies);
}

static void tell_of_drains(void *context, size_t id, const void *old_node, const void *new_node)
{
    const struct plan *plan = context;
    const struct node *old = old_node, *node = new_node;

    if (!old || !node)
        return;
    if (old->drained != node->drained)
        tell(plan, "%s switch %s", node->drained ? "drained" : "undrained", node_label(node).text);
    for (unsigned port = 1; port <= node->n_ports; port++) {
        const struct cable *cable = &node->ports[port].cable;
        struct port_ref end = {(node_id)id, (uint8_t)port};

        if (cable->drained != old->ports[port].cable.drained &&
            port_ref_pack(end) < port_ref_pack(cable->peer))
            tell(plan, "%s %s - %s", cable->drained ? "drained" : "undrained",
                 port_label(plan->subnet, end).text, port_label(plan->subnet, cable->peer).text);
    }
}

static bool was_loaded(const struct plan *plan, enum document_kind kind)
{
    return !blob_equal(plan->config_before->documents[kind]->text,
                       plan->config->documents[kind]->text);
}

struct causes_before causes_remember(const struct plan *plan)
{
    /* Holding on to the nodes makes each edit of one a copy. */
    if (!plan->observer.cause || !plan->config_before || plan->config_before == plan->config)
        return (struct causes_before){0};
    return (struct causes_before){cow_retain(plan->subnet->nodes),
                                  cow_retain(plan->subnet->partitions)};
}

void causes_tell(const struct plan *plan, struct causes_before before)
{
    if (before.nodes && was_loaded(plan, DOCUMENT_PARTITIONS))
        tell_of_partitions(plan, before.nodes, before.partitions);
    if (before.nodes && was_loaded(plan, DOCUMENT_DRAIN))
        cow_vec_diff(before.nodes, plan->subnet->nodes, tell_of_drains, (void *)plan);
    cow_release(before.nodes);
    cow_release(before.partitions);
}
