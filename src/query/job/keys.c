/* It goes by the tables that the ports have confirmed. A host holds a key if one of its active
 * ports does, and two hosts can talk if they hold one, and not both as limited members. */
#include "parts.h"

#include <string.h>

enum { N_KEYS = IB_PKEY_BASE + 1, WORD_BITS = 64 };

struct held {
    uint16_t pkey;
    bool full;
};

/* A key that a port or a host lacks. */
struct want {
    struct spell spell;
    bool was_full;
};

struct port_keys {
    ARRAY(struct held) held;
    bool known;
    ARRAY(struct held) settled; /* When it was last known and active. */
    ARRAY(struct want) lost;
    struct spell unknown;
};

struct host_keys {
    struct port_ref ref; /* Its first active port whose keys are known; node 0 for none. */
    ARRAY(struct want) lacked;
    struct spell cut_off;
};

/* The hosts that hold a key, as sets of bits. */
struct holders {
    uint16_t pkey;
    uint32_t n;
    uint64_t *any, *full;
};

struct keys {
    struct port_keys *ports; /* As the job's. */
    uint32_t *port_number;   /* By port of the fabric: 1 more than its index in the job. */
    struct host_keys *hosts;
    bool edited;

    size_t n_words;
    ARRAY(struct holders) holders;
    uint32_t holders_number[N_KEYS]; /* Likewise, by key. */
    bool shared[N_KEYS];             /* Two hosts have held it. */
};

static bool has_bit(const uint64_t *set, uint32_t bit)
{
    return set[bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

static void set_bit(uint64_t *set, uint32_t bit)
{
    set[bit / WORD_BITS] |= UINT64_C(1) << bit % WORD_BITS;
}

void job_keys_set(struct job *job, struct port_ref ref, const uint8_t *table, size_t size)
{
    uint32_t number = job->keys->port_number[job_port_index(job, ref)];

    if (!number)
        return;
    struct port_keys *port = &job->keys->ports[number - 1];

    job->keys->edited = true;
    port->known = table != NULL;
    port->held.n = 0;
    for (size_t i = 0; table && i < size; i += 2) {
        unsigned entry = table[i] << 8 | (i + 1 < size ? table[i + 1] : 0);

        if (entry & IB_PKEY_BASE)
            array_push(&port->held, (struct held){entry & IB_PKEY_BASE, entry > IB_PKEY_BASE});
    }
}

static enum membership membership_of(const struct port_keys *port, uint16_t pkey)
{
    enum membership found = MEMBER_NONE;

    for_each_item (held, &port->held)
        if (held->pkey == pkey && found != MEMBER_FULL)
            found = held->full ? MEMBER_FULL : MEMBER_LIMITED;
    return found;
}

static bool satisfies(enum membership membership, bool full)
{
    return membership == MEMBER_FULL || (membership == MEMBER_LIMITED && !full);
}

static void follow_losses(struct job *job, struct port_ref ref, struct port_keys *port)
{
    size_t n_lost = 0;

    for_each_item (want, &port->lost) {
        if (satisfies(membership_of(port, want->spell.pkey), want->was_full))
            spell_follow(job, SPELL_LOST_KEY, &want->spell, NULL);
        else
            port->lost.items[n_lost++] = *want;
    }
    port->lost.n = n_lost;
    for_each_item (was, &port->settled) {
        enum membership is = membership_of(port, was->pkey);
        struct spell lost = {job->change, ref, .pkey = was->pkey, .count = is == MEMBER_LIMITED};

        if (!satisfies(is, was->full) && (job->keys->shared[was->pkey] || job->n_hosts == 1))
            array_push(&port->lost, (struct want){lost, was->full});
    }
    port->settled.n = 0;
    for_each_item (held, &port->held)
        array_push(&port->settled, *held);
}

static void add_holder(struct keys *keys, uint32_t host, struct held held)
{
    if (!keys->holders_number[held.pkey]) {
        uint64_t *sets = xcalloc(2 * keys->n_words, sizeof(*sets));

        array_push(&keys->holders, (struct holders){held.pkey, 0, sets, sets + keys->n_words});
        keys->holders_number[held.pkey] = (uint32_t)keys->holders.n;
    }
    struct holders *holders = &keys->holders.items[keys->holders_number[held.pkey] - 1];

    holders->n += !has_bit(holders->any, host);
    set_bit(holders->any, host);
    if (held.full)
        set_bit(holders->full, host);
}

/* Returns the number of hosts whose keys are known. */
static uint32_t follow_ports(struct job *job)
{
    struct keys *keys = job->keys;
    uint32_t n_hosts = 0;

    for (uint32_t i = 0; i < job->n_hosts; i++)
        keys->hosts[i].ref.node = 0;
    for (size_t i = 0; i < job->ports.n; i++) {
        const struct job_port *own = &job->ports.items[i];
        struct port_keys *port = &keys->ports[i];
        struct spell unknown = {.at = own->ref};

        spell_follow(job, SPELL_UNKNOWN_KEYS, &port->unknown,
                     own->was.active && !port->known ? &unknown : NULL);
        if (!own->was.active || !port->known)
            continue;
        follow_losses(job, own->ref, port);
        if (!keys->hosts[own->host].ref.node) {
            keys->hosts[own->host].ref = own->ref;
            n_hosts++;
        }
        for_each_item (held, &port->held)
            add_holder(keys, own->host, *held);
    }
    return n_hosts;
}

static bool is_lacked(const struct keys *keys, uint16_t pkey, uint32_t host, uint32_t n_hosts)
{
    uint32_t number = keys->holders_number[pkey];
    const struct holders *holders = number ? &keys->holders.items[number - 1] : NULL;

    return holders && keys->hosts[host].ref.node && 2 * holders->n >= n_hosts &&
           !has_bit(holders->any, host);
}

/* A key that half of the hosts hold is taken to be the job's. */
static void follow_lacks(struct job *job, uint32_t n_hosts)
{
    struct keys *keys = job->keys;

    for (uint32_t i = 0; i < job->n_hosts; i++) {
        struct host_keys *host = &keys->hosts[i];
        size_t n_lacked = 0;

        for_each_item (want, &host->lacked) {
            if (is_lacked(keys, want->spell.pkey, i, n_hosts))
                host->lacked.items[n_lacked++] = *want;
            else
                spell_follow(job, SPELL_LACKS_KEY, &want->spell, NULL);
        }
        host->lacked.n = n_lacked;
    }
    for_each_item (holders, &keys->holders) {
        for (uint32_t i = 0; 2 * holders->n >= n_hosts && i < job->n_hosts; i++) {
            struct host_keys *host = &keys->hosts[i];
            bool is_new = is_lacked(keys, holders->pkey, i, n_hosts);

            for_each_item (want, &host->lacked)
                is_new &= want->spell.pkey != holders->pkey;
            if (is_new)
                array_push(&host->lacked,
                           (struct want){.spell = {job->change, host->ref, .pkey = holders->pkey,
                                                   .count = holders->n, .total = n_hosts}});
        }
    }
}

/* Counts, for each host, those that it can talk to, and itself. */
static void count_reached(const struct job *job, uint32_t *reached)
{
    const struct keys *keys = job->keys;
    uint64_t *set = xcalloc(keys->n_words, sizeof(*set));

    for (size_t i = 0; i < job->ports.n; i++) {
        const struct job_port *own = &job->ports.items[i];

        for (size_t k = 0; own->was.active && k < keys->ports[i].held.n; k++) {
            struct held held = keys->ports[i].held.items[k];
            const struct holders *all = &keys->holders.items[keys->holders_number[held.pkey] - 1];

            for (size_t word = 0; word < keys->n_words; word++)
                set[word] |= (held.full ? all->any : all->full)[word];
        }
        if (i + 1 < job->ports.n && own[1].host == own->host)
            continue;
        set_bit(set, own->host);
        for (size_t word = 0; word < keys->n_words; word++)
            reached[own->host] += (uint32_t)__builtin_popcountll(set[word]);
        memset(set, 0, keys->n_words * sizeof(*set));
    }
    free(set);
}

/* One stranger is cut off from all the rest, and each of them from it: only it is named. */
static void follow_reach(struct job *job, uint32_t n_hosts)
{
    struct host_keys *hosts = job->keys->hosts;
    uint32_t *reached = xcalloc(job->n_hosts, sizeof(*reached)), fewest = n_hosts;

    count_reached(job, reached);
    for (uint32_t i = 0; i < job->n_hosts; i++)
        if (hosts[i].ref.node)
            fewest = MIN(fewest, reached[i]);
    for (uint32_t i = 0; i < job->n_hosts; i++) {
        struct spell now = {
            .at = hosts[i].ref, .count = n_hosts - reached[i], .total = n_hosts - 1};
        bool named = hosts[i].ref.node && reached[i] < n_hosts &&
                     (reached[i] == fewest || 2 * reached[i] <= n_hosts);

        spell_follow(job, SPELL_CUT_OFF, &hosts[i].cut_off, named ? &now : NULL);
    }
    free(reached);
}

void job_keys_follow(struct job *job)
{
    struct keys *keys = job->keys;

    if (!keys->edited && !job->ports_moved)
        return;
    uint32_t n_hosts = follow_ports(job);

    follow_lacks(job, n_hosts);
    follow_reach(job, n_hosts);
    for_each_item (holders, &keys->holders) {
        keys->shared[holders->pkey] |= holders->n > 1;
        keys->holders_number[holders->pkey] = 0;
        free(holders->any);
    }
    keys->holders.n = 0;
    keys->edited = false;
}

void job_keys_start(struct job *job)
{
    struct keys *keys = job->keys = xcalloc(1, sizeof(*keys));

    keys->ports = xcalloc(job->ports.n, sizeof(*keys->ports));
    keys->port_number = xcalloc(job->n_ports, sizeof(*keys->port_number));
    keys->hosts = xcalloc(job->n_hosts, sizeof(*keys->hosts));
    keys->n_words = job->n_hosts / WORD_BITS + 1;
    for (uint32_t i = 0; i < job->ports.n; i++)
        keys->port_number[job_port_index(job, job->ports.items[i].ref)] = i + 1;
}

void job_keys_end(struct job *job)
{
    struct keys *keys = job->keys;

    for (struct port_keys *port = keys->ports; port < keys->ports + job->ports.n; port++) {
        spell_follow(job, SPELL_UNKNOWN_KEYS, &port->unknown, NULL);
        for_each_item (want, &port->lost)
            spell_follow(job, SPELL_LOST_KEY, &want->spell, NULL);
        array_free(&port->held);
        array_free(&port->settled);
        array_free(&port->lost);
    }
    for (struct host_keys *host = keys->hosts; host < keys->hosts + job->n_hosts; host++) {
        spell_follow(job, SPELL_CUT_OFF, &host->cut_off, NULL);
        for_each_item (want, &host->lacked)
            spell_follow(job, SPELL_LACKS_KEY, &want->spell, NULL);
        array_free(&host->lacked);
    }
    array_free(&keys->holders);
    free(keys->ports);
    free(keys->port_number);
    free(keys->hosts);
    free(keys);
}
