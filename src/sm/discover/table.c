/* Reading tables back: samples that test our memory, and the dirty blocks. */
#include "parts.h"
#include "retry.h"
#include "sqlsm/mgr/lft.h"
#include "sqlsm/mgr/share.h"

#include <errno.h>
#include <string.h>

/* Where a read is in a node's tables, in the order in which they are read. */
struct place {
    unsigned port, kind;
    uint32_t block;
};

static uint64_t tag_of(struct place place)
{
    return (uint64_t)place.kind << 32 | place.block;
}

static struct place place_of(const struct mad_request *request)
{
    return (struct place){request->port, (unsigned)(request->tag >> 32), (uint32_t)request->tag};
}

static void read_block(struct sm *sm, node_id id, struct place place, mad_done *done)
{
    sm->discovery->n_reads++;
    smp_get_block(sm, (struct port_ref){id, (uint8_t)place.port}, place.kind, place.block, done,
                  tag_of(place));
}

void discovery_mark_table_dirty(struct sm *sm, struct port_ref ref, enum table_kind kind)
{
    const struct table *old = subnet_port(sm->subnet, ref)->tables[kind];
    uint32_t n_blocks = old ? old->n_blocks : 0;
    struct table *table = NULL;

    for (uint32_t block = 0; block < n_blocks; block++) {
        if (!table_certain(table ? table : old, block))
            continue;
        table = table ? table : subnet_edit_table(sm->subnet, ref, kind, n_blocks);
        table_set_flags(table, block, BLOCK_KNOWN | BLOCK_DIRTY);
    }
}

void discovery_mark_node_dirty(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);

    for_each_port (port, node)
        for (unsigned kind = 0; kind < TABLE_KINDS; kind++)
            discovery_mark_table_dirty(sm, (struct port_ref){id, (uint8_t)port}, kind);
}

static void sample_read(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *data = smp_answer(sm, request, result);
    struct port_ref ref = smp_port(request);
    struct place place = place_of(request);

    /* A sample that is lost says nothing; the scrub reads every block in time. */
    sm->discovery->n_reads--;
    if (!data)
        return;
    const struct node *node = subnet_node(sm->subnet, ref.node);
    const struct table *table = node->ports[ref.port].tables[place.kind];

    if (table_flags(table, place.block) != BLOCK_KNOWN || table_holds(table, place.block, data))
        return;
    if (node->type == IB_SWITCH)
        discovery_suspect(sm, ref.node, "a sampled block is not the stored one");
    else
        discovery_port_restarted(sm, ref);
}

static void sample(struct sm *sm, const struct node *node, struct place place)
{
    if (table_flags(node->ports[place.port].tables[place.kind], place.block) == BLOCK_KNOWN)
        read_block(sm, node->id, place, sample_read);
}

/* New hosts and groups go at the ends of their tables, so that is where an old copy shows. */
void discovery_sample(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);
    const struct table *mft = node->ports[0].tables[TABLE_MFT];
    uint32_t top_block = (uint32_t)ib_get(node->switch_info, SI_LFT_TOP) / IB_LFT_BLOCK;
    uint64_t dice = hash_u64(node->guid + (uint64_t)sm->now_at_ms);

    sample(sm, node, (struct place){0, TABLE_LFT, top_block});
    if (top_block)
        sample(sm, node, (struct place){0, TABLE_LFT, (uint32_t)(dice % top_block)});
    if (mft && mft->n_blocks >= node_mft_positions(node))
        sample(sm, node, (struct place){0, TABLE_MFT, mft->n_blocks - node_mft_positions(node)});
    for (unsigned i = 0; i <= node->n_ports; i++) {
        unsigned port = (unsigned)((dice + i) % (node->n_ports + 1u));

        if (table_flags(node->ports[port].tables[TABLE_PKEY], 0) == BLOCK_KNOWN) {
            sample(sm, node, (struct place){port, TABLE_PKEY, 0});
            break;
        }
    }
}

/* Only a block that a reboot would change is worth reading. */
void discovery_sample_host(struct sm *sm, struct port_ref ref)
{
    static const uint8_t factory_pkeys[IB_SMP_DATA_SIZE] = {0xff, 0xff};
    const struct node *node = subnet_node(sm->subnet, ref.node);
    bool has_pkeys = !table_holds(node->ports[ref.port].tables[TABLE_PKEY], 0, factory_pkeys);

    if (node->type != IB_SWITCH)
        sample(sm, node, (struct place){ref.port, has_pkeys ? TABLE_PKEY : TABLE_VLARB, 0});
}

/* How many blocks the managers build on, which must be read unless they are certain. */
static uint32_t blocks_needed(const struct sm *sm, const struct node *node, struct place at)
{
    const struct table_descriptor *kind = &table_descriptors[at.kind];
    uint32_t top = (uint32_t)ib_get(node->switch_info, SI_LFT_TOP);

    if (!node_is_end_port(node, at.port))
        return 0;
    if (kind->read_before_planning)
        return kind->read_before_planning(node, at.port);
    /* This host's files are put in force only after the reads. */
    if (at.kind == TABLE_LFT && top && top <= IB_LID_UNICAST_LAST &&
        (lft_reads_unknown_blocks(sm->subnet, sm->config) ||
         lft_reads_unknown_blocks(sm->subnet, sm->own_config)))
        return top / IB_LFT_BLOCK + 1;
    return 0;
}

static bool find_unread(const struct sm *sm, const struct node *node, struct place *at)
{
    for (; at->port <= node->n_ports; at->port++, at->kind = 0) {
        for (; node_port_present(node, at->port) && at->kind < TABLE_KINDS;
             at->kind++, at->block = 0) {
            const struct table *table = node->ports[at->port].tables[at->kind];
            const struct table_descriptor *kind = &table_descriptors[at->kind];
            uint32_t needed = blocks_needed(sm, node, *at);
            uint32_t end = MAX(needed, table && kind->read_back ? table->n_blocks : 0);

            for (; at->block < end; at->block++)
                if (at->block < needed ? !table_certain(table, at->block)
                                       : table_flags(table, at->block) & BLOCK_DIRTY)
                    return true;
        }
    }
    return false;
}

static void forget_block(struct sm *sm, struct port_ref ref, struct place place)
{
    uint8_t blank[IB_SMP_DATA_SIZE];

    memset(blank, table_descriptors[place.kind].blank, sizeof(blank));
    table_put(subnet_edit_table(sm->subnet, ref, place.kind, place.block + 1), place.block, blank,
              0);
}

static mad_done block_read;

static bool read_next(struct sm *sm, node_id id, struct place place)
{
    const struct node *node;

    for (; (node = subnet_node(sm->subnet, id)) && find_unread(sm, node, &place); place.block++) {
        uint64_t top = ib_get(node->switch_info, SI_LFT_TOP);

        if (!table_descriptors[place.kind].ends_at_lft_top || place.block <= top / IB_LFT_BLOCK) {
            sm->discovery->has_read_tables = true;
            read_block(sm, id, place, block_read);
            return true;
        }
        /* What a switch shows above its top need not be what it would use. */
        forget_block(sm, (struct port_ref){id, 0}, place);
    }
    return false;
}

static void block_read(void *context, const struct mad_request *request,
                       const struct mad_result *result)
{
    struct sm *sm = context;
    struct port_ref ref = smp_port(request);
    struct place place = place_of(request);

    if (result->error == -EREMOTEIO && subnet_port(sm->subnet, ref)) {
        sm->discovery->n_reads--;
        discovery_count(sm, TALLY_BLOCK_ERRORS, (struct port_ref){ref.node, 0});
        forget_block(sm, ref, place);
        if (table_descriptors[place.kind].read_before_planning)
            retry_later(sm, RETRY_PORT, ref);
    } else {
        const uint8_t *data = discovery_answer(sm, request, result);

        if (!data)
            return;
        table_put(subnet_edit_table(sm->subnet, ref, place.kind, place.block + 1), place.block,
                  data, BLOCK_KNOWN);
        if (table_descriptors[place.kind].mostly_alike)
            share_table(sm->subnet, ref, place.kind);
    }
    place.block++;
    read_next(sm, ref.node, place);
}

bool discovery_read_tables(struct sm *sm, node_id id)
{
    struct cow_key refused = {TALLY_BLOCK_ERRORS, port_ref_pack((struct port_ref){id, 0})};
    const struct node *node = subnet_node(sm->subnet, id);

    if (!node || !node->present)
        return false;
    if (node->switch_info_dirty) {
        discovery_want(sm, id, 0);
        return true;
    }
    return !cow_map_find(sm->discovery->tallies, refused) && read_next(sm, id, (struct place){0});
}
