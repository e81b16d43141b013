#include "scrub.h"

#include "../discover/discovery.h"
#include "../io/journal.h"
#include "../io/smp.h"
#include "../program/programmer.h"
#include "../round/round.h"
#include "notes.h"
#include "sqlsm/base/log.h"

#include <infiniband/umad_sm.h>
#include <string.h>

#define REST_US (60 * US_PER_S) /* Before the first pass, and between passes. */
/* Reads go in bursts and to many nodes at once, which costs far fewer wake-ups than a trickle, and
 * keeps no one switch busy. Each cursor walks every CURSORS-th node. */
enum { BURSTS_PER_S = 2, CURSORS = 64 };
enum { NAMES_PER_S = 1000 };  /* At least, and even if the scrub is turned off. */
enum { HURRIED_BURST = 256 }; /* Short, as each round makes the burst under way start again. */

/* Besides its tables' blocks, each port has these to read. */
enum { ITEM_PORT_INFO = TABLE_KINDS, ITEM_CABLE, ITEM_DESCRIPTION, ITEM_KINDS };

struct item {
    struct port_ref ref;
    unsigned kind;
    uint32_t block;
};

struct reading {
    struct item item;
    bool repaired; /* This read is to see whether the repair has held. */
    bool answered;
    uint8_t data[IB_SMP_DATA_SIZE];
};

struct position {
    struct item cursors[CURSORS];
    bool in_pass;
    bool names_only; /* Of the pass under way, or else the next. */
};

struct scrub {
    int64_t due_us; /* 0 until the subnet is up. */
    int64_t resting_until_us;
    struct position next, burst_start;
    ARRAY(struct reading) burst;
    size_t n_reads;
    uint64_t stamp;
    ARRAY(struct item) repaired;
    enum { AT_ITS_RATE, HURRY_WANTED, HURRYING } pace;
};

struct scrub *scrub_new(void)
{
    return xcalloc(1, sizeof(struct scrub));
}

void scrub_free(struct scrub *scrub)
{
    array_free(&scrub->burst);
    array_free(&scrub->repaired);
    free(scrub);
}

void scrub_reset(struct sm *sm)
{
    scrub_free(sm->scrub);
    sm->scrub = scrub_new();
}

void scrub_interrupt(struct sm *sm)
{
    struct scrub *scrub = sm->scrub;

    if (scrub->burst.n)
        scrub->next = scrub->burst_start;
    scrub->burst.n = scrub->n_reads = 0;
}

void scrub_want_names(struct sm *sm)
{
    sm->scrub->next = (struct position){.names_only = true};
}

void scrub_hurry(struct sm *sm)
{
    sm->scrub->pace = HURRY_WANTED;
}

bool scrub_is_hurrying(const struct sm *sm)
{
    return sm->scrub->pace != AT_ITS_RATE;
}

static void end_burst(struct sm *sm)
{
    struct scrub *scrub = sm->scrub;

    scrub->burst.n = 0;
    if (scrub->pace == HURRYING && !scrub->next.in_pass) {
        scrub->pace = AT_ITS_RATE;
        sm->step_again = true;
    }
}

void scrub_round_ended(struct sm *sm)
{
    if (sm->scrub->due_us == 0)
        sm->scrub->due_us = sm->now_us + (sm->scrub->next.names_only ? 0 : REST_US);
}

static bool is_worth_reading(const struct subnet *subnet, struct item item)
{
    const struct node *node = subnet_node(subnet, item.ref.node);

    if (!node || !node_port_present(node, item.ref.port))
        return false;
    const struct port *port = &node->ports[item.ref.port];

    switch (item.kind) {
    case ITEM_PORT_INFO:
        return true;
    case ITEM_CABLE:
        return node->type == IB_SWITCH && port->cable.live;
    case ITEM_DESCRIPTION:
        return node_is_end_port(node, item.ref.port);
    default:
        return table_descriptors[item.kind].attribute &&
               table_flags(port->tables[item.kind], item.block) == BLOCK_KNOWN;
    }
}

static void advance(const struct subnet *subnet, struct item *item)
{
    const struct node *node = subnet_node(subnet, item->ref.node);
    const struct table *table =
        node && item->kind < TABLE_KINDS ? node->ports[item->ref.port].tables[item->kind] : NULL;

    if (table && item->block + 1 < table->n_blocks)
        item->block++;
    else if (node && item->kind + 1 < ITEM_KINDS)
        *item = (struct item){item->ref, item->kind + 1, 0};
    else if (node && item->ref.port < node->n_ports)
        *item = (struct item){.ref = {node->id, (uint8_t)(item->ref.port + 1)}};
    else
        *item = (struct item){.ref = {item->ref.node + CURSORS, 0}};
}

static void note_drift(struct sm *sm, struct item item, const char *what)
{
    struct label port = port_label(sm->subnet, item.ref);
    char *note = xasprintf("%s was changed, and repaired", what);

    log_warn("drift: %s: %s has been changed behind our back; repairing it", port.text, what);
    journal_add_cause(sm, "drift: %s: %s repaired", port.text, what);
    notes_add(sm, NOTE_DRIFT, item.ref, note);
    free(note);
}

static void note_uncured(struct sm *sm, struct item item, const char *what)
{
    subnet_note(sm->subnet, NOTE_DRIFT_UNCURED, item.ref, sm->now_at_ms,
                "%s does not keep what is written, and is left as it is", what);
    log_error("drift: %s: %s does not keep what is written, and is left as it is",
              port_label(sm->subnet, item.ref).text, what);
}

static void check_block(struct sm *sm, const struct reading *reading)
{
    struct item item = reading->item;
    const struct table *stored = subnet_port(sm->subnet, item.ref)->tables[item.kind];

    if (table_holds(stored, item.block, reading->data))
        return;
    struct table *table = subnet_edit_table(sm->subnet, item.ref, item.kind, item.block + 1);
    char *what = xasprintf("%s block %u", table_descriptors[item.kind].name, item.block);

    if (reading->repaired) {
        table_set_flags(table, item.block, BLOCK_KNOWN | BLOCK_STUCK);
        note_uncured(sm, item, what);
    } else {
        table_put(table, item.block, reading->data, BLOCK_KNOWN);
        note_drift(sm, item, what);
        array_push(&sm->scrub->repaired, item);
        round_want(sm);
    }
    free(what);
}

/* A port without a link may go through the states of training for ever. */
static bool is_still_unlinked(const struct port *port, const uint8_t *info)
{
    return port_state(port) == IB_DOWN && ib_get(info, PI_STATE) == IB_DOWN &&
           (ib_get(info, PI_PHYSICAL_STATE) == IB_PHYSICAL_DISABLED) ==
               (ib_get(port->info, PI_PHYSICAL_STATE) == IB_PHYSICAL_DISABLED);
}

static void leave_port(struct sm *sm, const struct reading *reading, const char *what)
{
    struct link_goal goal = round_link_goal(sm);

    link_read_port(sm->subnet, reading->item.ref, reading->data);
    link_confirm_port(&goal, sm->subnet, reading->item.ref, NULL);
    note_uncured(sm, reading->item, what);
}

static void check_port(struct sm *sm, const struct reading *reading)
{
    const struct port *port = subnet_port(sm->subnet, reading->item.ref);

    if (is_still_unlinked(port, reading->data) ||
        (!link_port_differs(port, reading->data) && !port->m_key_differs))
        return;
    if (ib_get(reading->data, PI_STATE) == port_state(port) && port_state(port) != IB_DOWN &&
        link_port_drifted(port, reading->data)) {
        char *what = link_describe_drift(port, reading->data);

        if (reading->repaired)
            leave_port(sm, reading, what);
        else
            note_drift(sm, reading->item, what);
        free(what);
        if (reading->repaired)
            return;
        array_push(&sm->scrub->repaired, reading->item);
    }
    if (!subnet_find_note(sm->subnet, NOTE_REFUSES_SETS,
                          (struct port_ref){reading->item.ref.node, 0}))
        discovery_ask_port(sm, reading->item.ref);
}

static void check(struct sm *sm, const struct reading *reading)
{
    struct port_ref ref = reading->item.ref;
    const struct node *node = subnet_node(sm->subnet, ref.node);
    struct port_ref peer = node->ports[ref.port].cable.peer;

    if (!reading->answered) {
        if (reading->item.kind == ITEM_CABLE)
            discovery_ask_port(sm, ref);
    } else if (reading->item.kind == ITEM_PORT_INFO) {
        check_port(sm, reading);
    } else if (reading->item.kind == ITEM_CABLE) {
        if (ib_get(reading->data, NI_NODE_GUID) != subnet_node(sm->subnet, peer.node)->guid ||
            ib_get(reading->data, NI_LOCAL_PORT) != peer.port) {
            paths_note_sets(sm, true);
            discovery_ask_port(sm, ref);
        }
    } else if (reading->item.kind == ITEM_DESCRIPTION) {
        if (memcmp(reading->data, node->description, IB_SMP_DATA_SIZE) != 0)
            discovery_ask_description(sm, ref);
    } else {
        check_block(sm, reading);
    }
}

/* What was found is one change, and its repair the next. */
static void check_burst(struct sm *sm)
{
    struct scrub *scrub = sm->scrub;
    bool raced = scrub->stamp != programmer_stamp(sm->programmer);

    if (!round_quiet(sm)) {
        scrub_interrupt(sm);
        return;
    }
    scrub->repaired.n = 0;
    journal_aside_begin(sm);
    for_each_item (reading, &scrub->burst)
        if (is_worth_reading(sm->subnet, reading->item) &&
            !(raced && reading->item.kind < TABLE_KINDS &&
              table_descriptors[reading->item.kind].follows_hosts))
            check(sm, reading);
    journal_aside_end(sm, "drift: found by the scrub");
    end_burst(sm);
}

static void item_read(void *context, const struct mad_request *request,
                      const struct mad_result *result)
{
    struct sm *sm = context;
    struct reading *reading = &sm->scrub->burst.items[request->tag];
    const uint8_t *data = smp_answer(sm, request, result);

    reading->answered = data != NULL;
    if (data)
        memcpy(reading->data, data, sizeof(reading->data));
    if (--sm->scrub->n_reads == 0)
        check_burst(sm);
}

static void read_item(struct sm *sm, struct item item, bool repaired)
{
    struct scrub *scrub = sm->scrub;
    uint64_t tag = scrub->burst.n;

    if (!is_worth_reading(sm->subnet, item))
        return;
    array_push(&scrub->burst, (struct reading){.item = item, .repaired = repaired});
    scrub->n_reads++;
    if (item.kind == ITEM_PORT_INFO)
        smp_get_port_info(sm, item.ref, item_read, tag);
    else if (item.kind == ITEM_CABLE)
        smp_probe(sm, item.ref, item_read, tag);
    else if (item.kind == ITEM_DESCRIPTION)
        smp_get(sm, item.ref, UMAD_SM_ATTR_NODE_DESC, 0, item_read, tag);
    else
        smp_get_block(sm, item.ref, item.kind, item.block, item_read, tag);
}

/* Adds the cursor's next read to the burst. Returns false if it has none left in this pass. */
static bool read_at_cursor(struct sm *sm, struct item *next)
{
    size_t before = sm->scrub->burst.n;

    while (sm->scrub->burst.n == before && next->ref.node < sm->subnet->node_limit) {
        if (sm->scrub->next.names_only)
            next->kind = ITEM_DESCRIPTION;
        read_item(sm, *next, false);
        advance(sm->subnet, next);
    }
    return sm->scrub->burst.n > before;
}

static void start_burst(struct sm *sm, size_t size)
{
    struct scrub *scrub = sm->scrub;

    scrub->stamp = programmer_stamp(sm->programmer);
    scrub->burst_start = scrub->next;
    for_each_item (item, &scrub->repaired)
        read_item(sm, *item, true);
    for (unsigned cursor = 0; !scrub->next.in_pass && cursor < CURSORS; cursor++)
        scrub->next.cursors[cursor] = (struct item){.ref = {cursor, 0}};
    do {
        scrub->next.in_pass = false;
        for (unsigned cursor = 0; cursor < CURSORS; cursor++)
            scrub->next.in_pass |=
                scrub->burst.n >= size || read_at_cursor(sm, &scrub->next.cursors[cursor]);
    } while (scrub->next.in_pass && scrub->burst.n < size);
    if (!scrub->next.in_pass) {
        scrub->resting_until_us = sm->now_us + REST_US;
        scrub->next.names_only = false;
    }
}

static void hurry_on(struct sm *sm)
{
    struct scrub *scrub = sm->scrub;

    if (scrub->pace == HURRY_WANTED)
        scrub->next = (struct position){0};
    scrub->pace = HURRYING;
    start_burst(sm, HURRIED_BURST);
    if (!scrub->n_reads)
        end_burst(sm);
}

int64_t scrub_step(struct sm *sm)
{
    struct scrub *scrub = sm->scrub;
    unsigned rate = sm->own_config->options.scrub_rate;

    if (scrub->next.names_only)
        rate = MAX(rate, NAMES_PER_S);
    if (!scrub->due_us || scrub->n_reads || !sm->may_write || !round_quiet(sm))
        return NEVER;
    if (scrub->pace != AT_ITS_RATE)
        hurry_on(sm);
    if (!rate || scrub->n_reads)
        return NEVER;
    bool rests = !scrub->next.in_pass && !scrub->next.names_only;
    int64_t due_us = MAX(scrub->due_us, rests ? scrub->resting_until_us : 0);

    if (sm->now_us < due_us)
        return due_us;
    size_t size = MAX(rate / BURSTS_PER_S, 1);

    scrub->due_us = sm->now_us + (int64_t)size * US_PER_S / rate;
    start_burst(sm, size);
    return scrub->n_reads ? NEVER : scrub->due_us;
}
