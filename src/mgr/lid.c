#include "sqlsm/mgr/lid.h"

#include "sqlsm/base/log.h"

#include <inttypes.h>
#include <string.h>

/* A present end port that has no LID at the moment. */
struct claimant {
    struct port_ref ref;
    unsigned lmc, live_lid, former_lid;
    unsigned rank;      /* Lower ranks choose first. */
    uint64_t leaf_guid; /* With leaf_port, where it is plugged in. */
    uint8_t leaf_port;
};

enum { RANK_SELF, RANK_SCARCE_SWITCH, RANK_HOST, RANK_SERVICE };

struct absentee {
    struct port_ref ref;
    int64_t since_at_ms;
};

struct allocation {
    struct subnet *subnet;
    const struct options *options;
    bool afresh;
    unsigned last_lid; /* That every switch can route. */
    bool *spoken_for;  /* By LID: imported for a port that we have not seen. */
    ARRAY(struct claimant) claimants;
    ARRAY(struct absentee) absentees;
    size_t n_evicted;
};

unsigned lid_last_routable(const struct subnet *subnet)
{
    unsigned last = IB_LID_UNICAST_LAST;

    for_each_switch (node, subnet) {
        unsigned capacity = (unsigned)ib_get(node->switch_info, SI_LFT_CAP);

        if (node->present && capacity)
            last = MIN(last, capacity - 1);
    }
    return last;
}

static bool is_valid(const struct allocation *a, unsigned lid, unsigned lmc)
{
    return lid && lid % (1u << lmc) == 0 && lid + (1u << lmc) - 1 <= a->last_lid;
}

static bool is_free(const struct allocation *a, unsigned lid, unsigned lmc)
{
    for (unsigned i = 0; i < 1u << lmc; i++)
        if (subnet_find_lid(a->subnet, lid + i).node)
            return false;
    return true;
}

static void add_claimant(struct allocation *a, const struct node *node, unsigned number,
                         unsigned lmc, unsigned rank)
{
    const struct port *port = &node->ports[number];
    const struct node *leaf = subnet_node(a->subnet, port->cable.peer.node);
    struct claimant claimant = {{node->id, (uint8_t)number},
                                lmc,
                                a->afresh ? 0 : ib_get(port->info, PI_LID),
                                port->lid,
                                rank,
                                leaf ? leaf->guid : node->guid,
                                port->cable.peer.port};

    array_push(&a->claimants, claimant);
    if (port->lid)
        subnet_set_lid(a->subnet, claimant.ref, 0, 0);
}

/* Lists the ports that need a LID, freeing those that cannot stay as they are. */
static void find_claimants(struct allocation *a, struct port_ref self)
{
    const struct options *options = a->options;

    for_each_node (node, a->subnet) {
        bool is_switch = node->type == IB_SWITCH;
        bool has_range = !is_switch || (options->lmc_esp0 && node_has_enhanced_port0(node));
        unsigned lmc = has_range ? options->lmc : 0;

        for (unsigned number = !is_switch; number <= (is_switch ? 0u : node->n_ports); number++) {
            const struct port *port = &node->ports[number];
            struct port_ref ref = {node->id, (uint8_t)number};
            unsigned live_lid = (unsigned)ib_get(port->info, PI_LID);
            bool live_wins =
                a->subnet->distrusted && live_lid != port->lid && is_valid(a, live_lid, lmc);

            if (!node_port_present(node, number)) {
                if (port->lid)
                    array_push(&a->absentees, (struct absentee){ref, port->away_since_at_ms});
            } else if (!is_valid(a, port->lid, lmc) || port->lmc != lmc || live_wins) {
                add_claimant(a, node, number, lmc,
                             port_ref_equal(ref, self)       ? RANK_SELF
                             : node_is_host(a->subnet, node) ? RANK_HOST
                                                             : RANK_SERVICE);
            }
        }
    }
}

/* Neighbours get neighbouring LIDs, so that a repair touches few blocks. A built-in adapter
 * follows its switch, whose routes it shares. */
static int by_place(const void *left, const void *right)
{
    const struct claimant *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->leaf_guid != b->leaf_guid)
        return a->leaf_guid < b->leaf_guid ? -1 : 1;
    return a->leaf_port - b->leaf_port;
}

static int longest_away_first(const void *left, const void *right)
{
    const struct absentee *a = left, *b = right;

    if (a->since_at_ms != b->since_at_ms)
        return a->since_at_ms < b->since_at_ms ? -1 : 1;
    return port_ref_pack(a->ref) < port_ref_pack(b->ref) ? -1 : 1;
}

static bool is_served(const struct allocation *a, const struct claimant *claimant)
{
    return subnet_port(a->subnet, claimant->ref)->lid != 0;
}

static void offer(struct allocation *a, const struct claimant *claimant, unsigned lid)
{
    if (!is_served(a, claimant) && is_valid(a, lid, claimant->lmc) &&
        is_free(a, lid, claimant->lmc))
        subnet_set_lid(a->subnet, claimant->ref, lid, claimant->lmc);
}

/* Our memory is not trusted, so a LID in use beats a reservation that is not. */
static void clear_way(struct allocation *a, size_t index)
{
    struct claimant claimant = a->claimants.items[index];

    if (!is_valid(a, claimant.live_lid, claimant.lmc))
        return;
    for (unsigned i = 0; i < 1u << claimant.lmc; i++) {
        struct port_ref holder = subnet_find_lid(a->subnet, claimant.live_lid + i);
        const struct node *node = subnet_node(a->subnet, holder.node);

        if (!node)
            continue;
        const struct port *port = &node->ports[holder.port];

        if (!node_port_present(node, holder.port))
            subnet_set_lid(a->subnet, holder, 0, 0);
        else if (ib_get(port->info, PI_LID) != port->lid)
            add_claimant(a, node, holder.port, port->lmc, RANK_HOST);
    }
}

static void keep_known_lids(struct allocation *a)
{
    for (size_t i = 0; i < a->claimants.n; i++) {
        if (a->subnet->distrusted)
            clear_way(a, i);
        else
            offer(a, &a->claimants.items[i], a->claimants.items[i].former_lid);
        offer(a, &a->claimants.items[i], a->claimants.items[i].live_lid);
    }
    for_each_item (claimant, &a->claimants) {
        struct cow_key guid = {0, subnet_port(a->subnet, claimant->ref)->guid};
        const struct imported_lid *imported = cow_map_get(a->subnet->imported_lids, guid);

        offer(a, claimant, claimant->former_lid);
        if (imported)
            offer(a, claimant, imported->lid);
    }
    for_each_entry (entry, a->subnet->imported_lids) {
        const struct imported_lid *imported = entry->object;
        unsigned lmc = MIN((unsigned)imported->lmc, (unsigned)a->options->lmc);

        if (!subnet_find_port(a->subnet, imported->guid).node && is_valid(a, imported->lid, lmc))
            memset(a->spoken_for + imported->lid, true, 1u << lmc);
    }
}

static bool import_is_void(const struct subnet *subnet, uint64_t guid, unsigned lid)
{
    const struct port *port = subnet_port(subnet, subnet_find_port(subnet, guid));

    return (port && port->lid) || subnet_find_lid(subnet, lid).node;
}

static void forget_void_imports(struct subnet *subnet)
{
    const struct cow_map *all = cow_retain(subnet->imported_lids);

    for_each_entry (entry, all) {
        const struct imported_lid *imported = entry->object;

        if (import_is_void(subnet, imported->guid, imported->lid))
            cow_map_remove(&subnet->imported_lids, entry->key);
    }
    cow_release(all);
}

void lid_import(struct subnet *subnet, const struct config *config, const struct cow_map *suggested)
{
    unsigned lmc = config->options.lmc;

    for_each_entry (entry, suggested) {
        const struct imported_lid *old = cow_map_get(subnet->imported_lids, entry->key);
        uint16_t lid = (uint16_t)entry->value;

        /* Our file may be staler than what was stored, unless another manager has run since. */
        if ((old && (old->lid == lid || !subnet->distrusted)) ||
            import_is_void(subnet, entry->key.low, lid))
            continue;
        struct imported_lid *imported = cow_new(sizeof(*imported), NULL);

        imported->guid = entry->key.low;
        imported->lid = lid;
        imported->lmc = (uint8_t)(lid % (1u << lmc) ? 0 : lmc);
        cow_replace(&cow_map_put(&subnet->imported_lids, entry->key)->object, imported);
    }
}

/* Without its switches' LIDs a fabric sends no traps, so they go first when not all will fit. */
static void favour_switches_if_scarce(struct allocation *a)
{
    size_t needed = 0, vacant = 0;

    for_each_item (claimant, &a->claimants)
        needed += is_served(a, claimant) ? 0 : 1u << claimant->lmc;
    for (unsigned lid = 1u << a->options->lmc; lid < a->last_lid; lid++)
        vacant += is_free(a, lid, 0);
    if (needed + (1u << a->options->lmc) <= vacant)
        return;
    for_each_item (claimant, &a->claimants)
        if (claimant->rank == RANK_SERVICE && claimant->ref.port == 0)
            claimant->rank = RANK_SCARCE_SWITCH;
    qsort(a->claimants.items, a->claimants.n, sizeof(struct claimant), by_place);
}

/* The last LID is never handed out: the sentinel must lie above them all. */
static void hand_out_free_lids(struct allocation *a, bool spare_imported)
{
    unsigned next[8] = {0};

    for_each_item (claimant, &a->claimants) {
        unsigned size = 1u << claimant->lmc, *lid = &next[claimant->lmc];

        for (; !is_served(a, claimant) && *lid + size <= a->last_lid; *lid += size)
            if (!spare_imported || !memchr(a->spoken_for + *lid, true, size))
                offer(a, claimant, *lid);
    }
}

static void take_from_absentees(struct allocation *a, const struct claimant *claimant)
{
    while (!is_served(a, claimant) && a->n_evicted < a->absentees.n) {
        if (a->n_evicted == 0)
            qsort(a->absentees.items, a->absentees.n, sizeof(struct absentee), longest_away_first);
        struct port_ref away = a->absentees.items[a->n_evicted++].ref;
        unsigned lid = subnet_port(a->subnet, away)->lid;

        if (lid == 0)
            continue;
        log_warn("LIDs have run out: %s is away, and loses LID %u",
                 port_label(a->subnet, away).text, lid);
        subnet_set_lid(a->subnet, away, 0, 0);
        offer(a, claimant, lid & ~((1u << claimant->lmc) - 1));
    }
}

static void report(struct allocation *a, int64_t now_at_ms)
{
    size_t n_without = 0;
    bool news = false;

    for_each_item (claimant, &a->claimants) {
        const struct port *port = subnet_port(a->subnet, claimant->ref);

        if (port->lid == 0) {
            n_without++;
            news |= subnet_note(a->subnet, NOTE_NO_LID, claimant->ref, now_at_ms,
                                "no LID is left for this port");
            continue;
        }
        subnet_clear_note(a->subnet, NOTE_NO_LID, claimant->ref);
        if (claimant->live_lid != port->lid && is_valid(a, claimant->live_lid, 0))
            log_warn("port 0x%016" PRIx64 " (%s): its LID %u is taken or does not fit the LMC; it "
                     "gets LID %u",
                     port->guid, port_label(a->subnet, claimant->ref).text, claimant->live_lid,
                     port->lid);
    }
    if (news)
        log_error("out of LIDs: %zu ports get none and stay down, the rest keep running; the "
                  "switches route LIDs up to %u and LMC is %u; lower the LMC or split the subnet",
                  n_without, a->last_lid, a->options->lmc);
}

unsigned lid_highest(const struct subnet *subnet)
{
    unsigned lid = IB_LID_UNICAST_LAST;

    while (lid && !subnet_find_lid(subnet, lid).node)
        lid--;
    return lid;
}

/* It never sinks by itself: that would cost a Set on every switch, and gain nothing. */
static void raise_top(struct subnet *subnet, unsigned last_lid)
{
    unsigned top = MAX(subnet->lft_top, lid_highest(subnet) + 1) | (IB_LFT_BLOCK - 1);

    subnet->lft_top = (uint16_t)MIN(top, last_lid);
}

void lid_move(struct subnet *subnet, struct port_ref ref, unsigned lid)
{
    subnet_set_lid(subnet, ref, lid, subnet_port(subnet, ref)->lmc);
    raise_top(subnet, lid_last_routable(subnet));
}

void lid_plan(struct subnet *subnet, const struct config *config, struct port_ref self, bool afresh,
              int64_t now_at_ms)
{
    struct allocation a = {subnet, &config->options, afresh, .last_lid = lid_last_routable(subnet)};

    for (unsigned lid = 1; afresh && lid <= IB_LID_UNICAST_LAST; lid++)
        if (subnet_find_lid(subnet, lid).node)
            subnet_set_lid(subnet, subnet_find_lid(subnet, lid), 0, 0);
    if (afresh)
        cow_replace(&subnet->imported_lids, NULL);
    find_claimants(&a, self);
    if (a.claimants.n) {
        a.spoken_for = xcalloc(a.last_lid + 1, sizeof(bool));
        qsort(a.claimants.items, a.claimants.n, sizeof(struct claimant), by_place);
        keep_known_lids(&a);
        favour_switches_if_scarce(&a);
        hand_out_free_lids(&a, true);
        hand_out_free_lids(&a, false);
        for_each_item (claimant, &a.claimants)
            take_from_absentees(&a, claimant);
        hand_out_free_lids(&a, false);
        report(&a, now_at_ms);
        forget_void_imports(subnet);
    }
    raise_top(subnet, a.last_lid);
    free(a.spoken_for);
    array_free(&a.claimants);
    array_free(&a.absentees);
}
