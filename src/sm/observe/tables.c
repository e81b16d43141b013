/* Reads the nodes' tables, one kind after another. Each node keeps its place, so a pass can
 * interrupt the reading at any time. What a change may have touched is read at once; the scrub
 * reads everything again, slowly. */
#include "parts.h"
#include "sqlsm/mgr/observed.h"
#include "sqlsm/mgr/share.h"

#include <infiniband/umad_sm.h>
#include <string.h>

#define SCRUB_REST_US (60 * US_PER_S)
enum { NODES_AT_ONCE = 256, VLARB_BLOCK = 32, VLARB_BLOCKS = 4 };
/* If the M_Key has changed, every further read is a violation. The next pass will tell. */
enum { MOST_FAILURES_IN_A_ROW = 8 };

static const enum table_kind kind_of[SUBJECTS] = {[SUBJECT_LFT] = TABLE_LFT,
                                                  [SUBJECT_PKEY] = TABLE_PKEY,
                                                  [SUBJECT_MFT] = TABLE_MFT,
                                                  [SUBJECT_VLARB] = TABLE_VLARB,
                                                  [SUBJECT_SL2VL] = TABLE_SL2VL};

static uint32_t blocks_for(uint64_t entries, unsigned per_block)
{
    return (uint32_t)((entries + per_block - 1) / per_block);
}

static uint32_t lft_blocks(const struct node *node)
{
    uint64_t n = MIN(ib_get(node->switch_info, SI_LFT_TOP), (uint64_t)IB_LID_UNICAST_LAST) + 1;

    return blocks_for(MIN(n, ib_get(node->switch_info, SI_LFT_CAP)), IB_LFT_BLOCK);
}

/* A MulticastFDBTop of 0 sets no limit, and 0xbfff stops all multicast. */
static uint32_t mft_blocks(const struct node *node)
{
    uint64_t n = MIN(ib_get(node->switch_info, SI_MFT_CAP),
                     (uint64_t)(IB_LID_PERMISSIVE - IB_LID_MULTICAST_FIRST));
    uint64_t top = ib_get(node->switch_info, SI_MFT_TOP);

    if ((node_cap_mask(node, 0) & IB_CAP_MULTICAST_TOP) && top >= IB_LID_UNICAST_LAST)
        n = MIN(n, top - IB_LID_UNICAST_LAST);
    return blocks_for(n, IB_MFT_BLOCK) * node_mft_positions(node);
}

static bool has_qos_tables(const struct node *node, unsigned port)
{
    return (port != 0 || node_has_enhanced_port0(node)) &&
           ib_data_vls((unsigned)ib_get(node->ports[port].info, PI_VL_CAP)) > 1;
}

static uint32_t count_blocks(const struct node *node, unsigned port, enum subject subject)
{
    bool is_switch = node->type == IB_SWITCH;

    if (!node_port_present(node, port) || (port && port_state(&node->ports[port]) <= IB_DOWN))
        return 0;
    switch (subject) {
    case SUBJECT_LFT:
        return port == 0 ? lft_blocks(node) : 0;
    case SUBJECT_MFT:
        return port == 0 ? mft_blocks(node) : 0;
    case SUBJECT_PKEY:
        return blocks_for(node_pkey_capacity(node, port), IB_PKEY_BLOCK);
    case SUBJECT_VLARB:
        return has_qos_tables(node, port) ? VLARB_BLOCKS : 0;
    case SUBJECT_SL2VL:
        if (!has_qos_tables(node, port))
            return 0;
        return is_switch ? node->n_ports + 1u : !!(node_cap_mask(node, port) & IB_CAP_SL_MAPPING);
    default:
        return node_is_end_port(node, port);
    }
}

static bool block_exists(const struct node *node, enum subject subject, const struct cursor *at)
{
    const uint8_t *info = node->ports[at->port].info;

    if (subject == SUBJECT_VLARB)
        return ib_get(info, at->block < 2 ? PI_VLARB_LOW_CAP : PI_VLARB_HIGH_CAP) >
               (uint64_t)(at->block % 2) * VLARB_BLOCK;
    return subject != SUBJECT_SL2VL || node->type != IB_SWITCH || at->block ||
           node_has_enhanced_port0(node);
}

static struct cursor *cursor_of(struct table_reader *reader, node_id id, enum subject subject)
{
    while (reader->nodes.n <= id)
        array_push(&reader->nodes, (struct cursors){0});
    return &reader->nodes.items[id].of[subject];
}

static void restart(struct table_reader *reader, node_id id, enum subject subject,
                    enum urgency urgency)
{
    struct cursor *cursor = cursor_of(reader, id, subject);

    reader->n_due[subject][cursor->urgency] -= cursor->urgency != NOT_DUE;
    reader->n_due[subject][urgency] += urgency != NOT_DUE;
    *cursor = (struct cursor){.urgency = (uint8_t)urgency, .failed = cursor->failed};
}

/* A reading that is under way goes on, so that a fabric that never rests is read to the end. */
static void want(struct sm *sm, const struct node *node, enum subject subject, enum urgency urgency)
{
    struct table_reader *reader = &sm->observer->tables;
    struct cursor *cursor = cursor_of(reader, node->id, subject);
    bool of_switches = subject == SUBJECT_LFT || subject == SUBJECT_MFT;

    if (!node->present || (of_switches && node->type != IB_SWITCH))
        return;
    if (cursor->urgency < urgency)
        restart(reader, node->id, subject, urgency);
    else if (urgency == DUE_NOW)
        cursor->again |= cursor->port || cursor->block;
}

void tables_want_all(struct sm *sm, enum subject subject)
{
    for_each_node (node, sm->subnet)
        want(sm, node, subject, DUE_NOW);
}

void tables_want_changed(struct sm *sm, const struct subnet *before)
{
    for_each_node (node, sm->subnet) {
        bool changed = !before || observed_ports_differ(subnet_node(before, node->id), node);

        for (enum subject subject = 0; subject < SUBJECTS; subject++) {
            /* The walk itself reads the description of a node that is new. */
            if (subject == SUBJECT_DESCRIPTION && node->id >= sm->observer->recorded->node_limit)
                continue;
            if (changed || subject == SUBJECT_LFT || subject == SUBJECT_MFT ||
                cursor_of(&sm->observer->tables, node->id, subject)->failed)
                want(sm, node, subject, DUE_NOW);
        }
    }
}

static void forget_blocks(struct sm *sm, struct port_ref ref, enum table_kind kind, uint32_t first)
{
    const struct table *table = subnet_port(sm->subnet, ref)->tables[kind];
    uint32_t end = table ? table->n_blocks : 0;
    uint8_t blank[IB_SMP_DATA_SIZE];

    memset(blank, table_descriptors[kind].blank, sizeof(blank));
    for (uint32_t block = first; block < end; block++)
        if (table_flags(subnet_port(sm->subnet, ref)->tables[kind], block))
            table_put(subnet_edit_table(sm->subnet, ref, kind, end), block, blank, 0);
}

static void finish_port(struct sm *sm, struct port_ref ref, enum subject subject, uint32_t n_blocks)
{
    if (subject == SUBJECT_DESCRIPTION)
        return;
    forget_blocks(sm, ref, kind_of[subject], n_blocks);
    if (table_descriptors[kind_of[subject]].mostly_alike &&
        subnet_port(sm->subnet, ref)->tables[kind_of[subject]])
        share_table(sm->subnet, ref, kind_of[subject]);
}

static void finish_node(struct table_reader *reader, node_id id, bool failed)
{
    struct cursor *cursor = cursor_of(reader, id, reader->subject);

    cursor->failed = failed;
    restart(reader, id, reader->subject, cursor->again && !failed ? DUE_NOW : NOT_DUE);
}

static mad_done block_read;

static void read_next(struct sm *sm, node_id id)
{
    struct table_reader *reader = &sm->observer->tables;
    enum subject subject = reader->subject;
    struct cursor *at = cursor_of(reader, id, subject);
    const struct node *node;

    for (; (node = subnet_node(sm->subnet, id)) && at->port <= node->n_ports;
         at->port++, at->block = 0) {
        struct port_ref ref = {id, (uint8_t)at->port};
        uint32_t n_blocks = count_blocks(node, at->port, subject);

        while (at->block < n_blocks && !block_exists(node, subject, at))
            at->block++;
        if (at->block < n_blocks) {
            reader->n_reads++;
            if (subject == SUBJECT_DESCRIPTION)
                smp_get(sm, ref, UMAD_SM_ATTR_NODE_DESC, 0, block_read, at->block);
            else
                smp_get_block(sm, ref, kind_of[subject], at->block, block_read, at->block);
            return;
        }
        if (n_blocks || (at->port == 0 && node_port_present(node, 0)))
            finish_port(sm, ref, subject, n_blocks);
    }
    finish_node(reader, id, false);
}

static void take_description(struct sm *sm, node_id id, const uint8_t *description)
{
    const struct node *node = subnet_node(sm->subnet, id);

    if (node && memcmp(description, node->description, IB_SMP_DATA_SIZE) != 0)
        memcpy(subnet_edit_node(sm->subnet, id)->description, description, IB_SMP_DATA_SIZE);
}

/* What the scrub finds changed in one place has probably changed in many. */
static void take_block(struct sm *sm, struct port_ref ref, uint32_t block, const uint8_t *data)
{
    struct table_reader *reader = &sm->observer->tables;
    enum table_kind kind = kind_of[reader->subject];
    const struct table *table = subnet_port(sm->subnet, ref)->tables[kind];
    bool scrubbed = reader->urgency == DUE_FOR_SCRUB;

    if (table_holds(table, block, data))
        return;
    if (scrubbed && kind == TABLE_LFT) {
        sm->observer->walk_wanted = true;
        return;
    }
    if (scrubbed && (kind == TABLE_PKEY || kind == TABLE_MFT))
        tables_want_all(sm, reader->subject);
    table_put(subnet_edit_table(sm->subnet, ref, kind, block + 1), block, data, BLOCK_KNOWN);
}

/* The first silence may be a cable that has just been pulled. */
static void give_up(struct sm *sm, struct port_ref ref)
{
    struct table_reader *reader = &sm->observer->tables;

    if (!cursor_of(reader, ref.node, reader->subject)->failed)
        sm->observer->walk_wanted = true;
    else if (reader->subject != SUBJECT_DESCRIPTION)
        forget_blocks(sm, ref, kind_of[reader->subject], 0);
    finish_node(reader, ref.node, true);
}

static bool should_give_way(const struct sm *sm)
{
    const struct table_reader *reader = &sm->observer->tables;

    if (reader->urgency == DUE_FOR_SCRUB && tables_are_due(sm, SUBJECT_SL2VL))
        return true;
    return reader->failures_in_a_row >= MOST_FAILURES_IN_A_ROW &&
           sm->observer->state == OBSERVER_RESTING;
}

static void block_read(void *context, const struct mad_request *request,
                       const struct mad_result *result)
{
    struct sm *sm = context;
    struct table_reader *reader = &sm->observer->tables;
    struct port_ref ref = smp_port(request);
    const uint8_t *data = smp_answer(sm, request, result);

    reader->n_reads--;
    reader->failures_in_a_row = result->reply ? 0 : reader->failures_in_a_row + 1;
    if (!data) {
        give_up(sm, ref);
        return;
    }
    if (reader->subject == SUBJECT_DESCRIPTION)
        take_description(sm, ref.node, data);
    else
        take_block(sm, ref, (uint32_t)request->tag, data);
    if (should_give_way(sm))
        return;
    cursor_of(reader, ref.node, reader->subject)->block++;
    read_next(sm, ref.node);
}

void tables_interrupt(struct sm *sm)
{
    struct table_reader *reader = &sm->observer->tables;

    reader->n_reads = reader->failures_in_a_row = 0;
    reader->scrub_turn = (reader->scrub_turn + 1) % SUBJECTS;
}

bool tables_are_due(const struct sm *sm, enum subject last)
{
    for (enum subject subject = 0; subject <= last; subject++)
        if (sm->observer->tables.n_due[subject][DUE_NOW])
            return true;
    return false;
}

static void schedule_scrubs(struct sm *sm)
{
    struct table_reader *reader = &sm->observer->tables;

    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        int64_t *at_us = &reader->scrub_at_us[subject];

        if (!*at_us && !reader->n_due[subject][DUE_FOR_SCRUB])
            *at_us = sm->now_us + SCRUB_REST_US;
        if (!*at_us || sm->now_us < *at_us)
            continue;
        *at_us = 0;
        for_each_node (node, sm->subnet)
            want(sm, node, subject, DUE_FOR_SCRUB);
    }
}

/* The scrub's subjects take turns, since SL2VL tables are many times all the others. */
static void choose_work(struct sm *sm, enum subject last, bool may_scrub)
{
    struct table_reader *reader = &sm->observer->tables;

    reader->next = 1;
    reader->urgency = DUE_NOW;
    for (reader->subject = 0; reader->subject <= last; reader->subject++)
        if (reader->n_due[reader->subject][DUE_NOW])
            return;
    if (may_scrub)
        schedule_scrubs(sm);
    reader->urgency = DUE_FOR_SCRUB;
    for (unsigned i = 0; may_scrub && i < SUBJECTS; i++) {
        reader->subject = (reader->scrub_turn + i) % SUBJECTS;
        if (reader->n_due[reader->subject][DUE_FOR_SCRUB])
            return;
    }
    reader->urgency = NOT_DUE;
}

void tables_step(struct sm *sm, enum subject last, bool may_scrub)
{
    struct table_reader *reader = &sm->observer->tables;
    const struct options *options = &sm->own_config->options;
    unsigned rate = observer_smp_rate(sm);

    if (reader->n_reads == 0)
        choose_work(sm, last, may_scrub && options->scrub_rate);
    if (reader->urgency == NOT_DUE || should_give_way(sm))
        return;
    if (reader->urgency == DUE_FOR_SCRUB && options->scrub_rate)
        rate = rate ? MIN(rate, options->scrub_rate) : options->scrub_rate;
    scheduler_set_rate(sm->smps, rate);
    for (; reader->next < reader->nodes.n && reader->n_reads < NODES_AT_ONCE; reader->next++)
        if (cursor_of(reader, reader->next, reader->subject)->urgency == reader->urgency)
            read_next(sm, reader->next);
    sm->step_again |= reader->n_reads == 0;
}

bool tables_read_own_keys(struct sm *sm)
{
    struct table_reader *reader = &sm->observer->tables;

    if (reader->n_reads == 0 &&
        cursor_of(reader, sm->self.node, SUBJECT_PKEY)->urgency == DUE_NOW) {
        reader->subject = SUBJECT_PKEY;
        reader->urgency = DUE_NOW;
        read_next(sm, sm->self.node);
    }
    return reader->n_reads > 0;
}

void tables_list_unread(const struct sm *sm, struct findings *findings)
{
    const struct table_reader *reader = &sm->observer->tables;

    for (node_id id = 1; id < reader->nodes.n; id++) {
        const struct node *node = subnet_node(sm->subnet, id);

        for (enum subject subject = 0; node && node->present && subject < SUBJECTS; subject++) {
            if (!reader->nodes.items[id].of[subject].failed || subject == SUBJECT_DESCRIPTION)
                continue;
            findings_add(findings, NOTE_UNREAD, (struct port_ref){id, node->type != IB_SWITCH}, 0,
                         "its %s table cannot be read, and so is neither shown nor judged",
                         table_descriptors[kind_of[subject]].name);
            break;
        }
    }
}
