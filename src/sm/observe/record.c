/* Commits what has been read, with a cause that says what was seen. */
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/observed.h"

#include <inttypes.h>
#include <string.h>

enum { CAUSE_SIZE = 1000, LINKS_SIZE = 600 };

struct difference {
    size_t rewritten[TABLE_KINDS], first_read[TABLE_KINDS]; /* Blocks. */
    size_t cable_ends, nodes_with_other_ports, lids, names;
    size_t groups, new_notes, ended_notes;
};

static void compare_tables(struct difference *difference, const struct table *old,
                           const struct table *table)
{
    for (uint32_t block = 0; table && old != table && block < table->n_blocks; block++) {
        if (!(table_flags(table, block) & BLOCK_KNOWN))
            continue;
        if (!(table_flags(old, block) & BLOCK_KNOWN))
            difference->first_read[table->kind]++;
        else if (memcmp(table_block(old, block), table_block(table, block), table->block_size) != 0)
            difference->rewritten[table->kind]++;
    }
}

static void compare_nodes(void *context, size_t id, const void *old_node, const void *new_node)
{
    static const struct port none;
    struct difference *difference = context;
    const struct node *old = old_node, *node = new_node;

    (void)id;
    if (!node)
        return;
    difference->nodes_with_other_ports += observed_ports_differ(old, node);
    difference->names +=
        old && (!blob_equal(old->name, node->name) ||
                memcmp(old->description, node->description, IB_SMP_DATA_SIZE) != 0);
    for_each_port (number, node) {
        const struct port *was = old ? &old->ports[number] : &none, *is = &node->ports[number];

        difference->cable_ends += was->cable.live != is->cable.live;
        difference->lids += was->lid && is->lid && was->lid != is->lid;
        for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
            compare_tables(difference, was->tables[kind], is->tables[kind]);
    }
}

static void count_group(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    (void)old, (void)new;
    ((struct difference *)context)->groups++;
}

static void count_note(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    struct difference *difference = context;

    difference->new_notes += !old;
    difference->ended_notes += !new;
}

static struct label master_label(const struct subnet *subnet)
{
    const struct known_sm *master = queries_master(subnet);
    struct label label = {"an SM that does not answer"};

    if (master) {
        label.text[0] = '\0';
        text_append(label.text, sizeof(label.text), "the SM at %.100s (0x%016" PRIx64 ")",
                    port_label(subnet, master->port).text, master->guid);
    }
    return label;
}

static void add_count(char *cause, size_t n, const char *thing, const char *what)
{
    if (n)
        text_append(cause, CAUSE_SIZE, "%s%zu %s%s %s", *cause ? "; " : "", n, thing,
                    n == 1 ? "" : "s", what);
}

static void describe(const struct sm *sm, const struct difference *difference, char *cause)
{
    const struct observer *observer = sm->observer;
    char *by = xasprintf("rewritten by %s", master_label(sm->subnet).text);

    if (observer->link_news)
        text_append(cause, LINKS_SIZE, "%s", observer->link_news);
    if (difference->cable_ends > 2)
        add_count(cause, difference->cable_ends / 2, "cable", "lost or found in all");
    if (!*cause)
        add_count(cause, difference->nodes_with_other_ports, "node", "with ports changed");
    add_count(cause, difference->lids, "LID", "changed");
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        char *thing = xasprintf("%s block", table_descriptors[kind].name);

        add_count(cause, difference->rewritten[kind], thing, by);
        free(thing);
    }
    if (observer->recorded->sms != sm->subnet->sms)
        text_append(
            cause, CAUSE_SIZE, "%sthe SMs have changed, and %s is master", *cause ? "; " : "",
            queries_master(sm->subnet) ? master_label(sm->subnet).text : "none that answers");
    add_count(cause, difference->groups, "multicast group", "changed");
    add_count(cause, difference->names, "node", "renamed");
    add_count(cause, difference->new_notes, "problem", "found");
    add_count(cause, difference->ended_notes, "problem", "ended");
    free(by);
}

static void announce(struct sm *sm, bool durable)
{
    struct observer *observer = sm->observer;

    if (!durable || !observer->announcement)
        return;
    log_milestone("SUBNET SEEN: %s", observer->announcement);
    free(observer->announcement);
    observer->announcement = NULL;
    sm->env.reached(sm->env.context, SM_SUBNET_SEEN);
}

static void describe_first_sight(const struct sm *sm, char *cause)
{
    size_t n[IB_ROUTER + 1] = {0};

    for_each_node (node, sm->subnet)
        n[node->type] += node->present;
    text_append(cause, CAUSE_SIZE, "observing %zu switches and %zu adapters, managed by %s",
                n[IB_SWITCH], n[IB_CA] + n[IB_ROUTER], master_label(sm->subnet).text);
}

bool record_commit(struct sm *sm)
{
    struct observer *observer = sm->observer;
    const struct subnet *old = observer->recorded, *now = subnet_snapshot(sm->subnet);
    struct difference difference = {0};
    char cause[CAUSE_SIZE] = "";

    cow_vec_diff(old->nodes, now->nodes, compare_nodes, &difference);
    cow_map_diff(old->groups, now->groups, count_group, &difference);
    cow_map_diff(old->notes, now->notes, count_note, &difference);
    if (!observer->has_announced)
        describe_first_sight(sm, cause);
    if (old->node_limit > 1)
        describe(sm, &difference, cause);
    if (*cause) {
        free(observer->announcement);
        observer->announcement = xstrdup(cause);
    }
    journal_new_episode(sm);
    if (*cause)
        journal_add_cause(sm, "%s", cause);
    for (enum table_kind kind = 0; !*cause && kind < TABLE_KINDS; kind++)
        if (difference.first_read[kind])
            journal_add_cause(sm, "%s tables read", table_descriptors[kind].name);
    if (old != now || observer->announcement)
        journal_sync(sm, announce);

    bool moved = old->node_limit > 1 && (difference.nodes_with_other_ports ||
                                         difference.rewritten[TABLE_LFT] || old->sms != now->sms);

    observer->has_announced = true;
    free(observer->link_news);
    observer->link_news = NULL;
    cow_replace(&observer->recorded, now);
    return moved;
}
