#include "election.h"

#include "../io/sminfo.h"
#include "../io/smp.h"
#include "sqlsm/base/log.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <string.h>

enum { WINDOW = 16, PARTNER_TIMEOUT_MS = 100, PARTNER_RETRIES = 1 };
enum { NOTICE_INFORMATIONAL = 4, CHANGED_SM_PRIORITY = 1 << 3 };

struct election {
    struct scheduler *scheduler;
    ARRAY(struct contender) contenders;
    unsigned n_polls;
    bool has_news;
};

static struct contender *find(const struct election *election, uint64_t guid)
{
    for_each_item (contender, &election->contenders)
        if (contender->guid == guid)
            return contender;
    return NULL;
}

const struct contender *election_find(const struct sm *sm, uint64_t guid)
{
    return find(sm->election, guid);
}

/* A port that has rebooted shows 0, and some show a LID outside the unicast range. */
static uint16_t lid_shown(const struct port *port)
{
    uint64_t lid = ib_get(port->info, PI_LID);

    return lid <= IB_LID_UNICAST_LAST ? (uint16_t)lid : 0;
}

static void address_by_lid(uint16_t lid, struct ib_address *address, struct umad_smp *smp)
{
    *address = (struct ib_address){.lid = lid};
    smp->mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
    smp->class_version = 1;
}

/* OpenSM takes an order only from an SM in the right state (osm_sminfo_rcv.c), whatever we have
 * become since. */
static enum ib_sm_state state_to_show(const struct sm *sm, const struct mad_request *request)
{
    if (request->method == UMAD_METHOD_GET)
        return sm->state;
    return request->modifier == IB_ACKNOWLEDGE ? IB_SM_STANDBY : IB_SM_MASTER;
}

/* An M_Key is spent once it has been answered without an SM_Key. */
_Static_assert(M_KEY_RING_SIZE <= 8, "a bit for each key");

static unsigned key_of_attempt(const struct sm *sm, const struct mad_request *request,
                               unsigned attempt)
{
    unsigned untried[M_KEY_RING_SIZE], n = 0;

    for (unsigned slot = 0; slot < sm->keys.n; slot++)
        if (!(request->spent_keys >> slot & 1))
            untried[n++] = slot;
    return n ? untried[attempt % n] : 0;
}

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet)
{
    static const struct dr_path to_self;
    struct sm *sm = context;
    const struct contender *contender = find(sm->election, request->tag);
    struct umad_smp *smp = packet;

    if (request->tag && !contender)
        return false;
    if (contender && request->by_lid && contender->lid)
        address_by_lid(contender->lid, address, smp);
    else
        smp_address_by_path(contender ? &contender->path : &to_self, address, packet);
    if (contender)
        sminfo_fill(sm, state_to_show(sm, request), smp->data);
    smp->mkey = htobe64(sm->keys.keys[key_of_attempt(sm, request, attempt)]);
    return true;
}

struct election *election_new(struct sm *sm)
{
    struct election *election = xcalloc(1, sizeof(*election));

    election->scheduler =
        scheduler_new(SCHEDULER_POLLS, &sm->env.transport, &(struct scheduler_hooks){sm, compose});
    scheduler_set_windows(election->scheduler, WINDOW, WINDOW);
    return election;
}

void election_free(struct election *election)
{
    scheduler_free(election->scheduler);
    array_free(&election->contenders);
    free(election);
}

void election_cancel(struct sm *sm)
{
    scheduler_cancel(sm->election->scheduler);
    sm->election->n_polls = 0;
    sm->election->has_news = false;
}

void election_forget(struct sm *sm)
{
    election_cancel(sm);
    sm->election->contenders.n = 0;
}

static struct mad_request request_to(const struct sm *sm, uint64_t guid, mad_done *done)
{
    const struct options *options = &sm->own_config->options;

    return (struct mad_request){.target = guid != 0,
                                .attribute = UMAD_SM_ATTR_SM_INFO,
                                .timeout_ms = MIN(options->transaction_timeout, UINT16_MAX),
                                .method = UMAD_METHOD_GET,
                                .retries = smp_retries(sm, options->transaction_retries),
                                .tag = guid,
                                .done = done};
}

/* At protection level 1 the wrong M_Key is answered too, but with an SM_Key of 0
 * (osm_sminfo_rcv.c). */
static bool ask_with_next_key(struct sm *sm, const struct mad_request *request,
                              const struct mad_result *result)
{
    struct contender *contender = find(sm->election, request->tag);
    const uint8_t *info = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;
    struct mad_request again = *request;

    if (!contender || !info || ib_get(info, SMI_SM_KEY) || !sm->own_config->options.sm_key)
        return false;
    again.spent_keys |= 1u << key_of_attempt(sm, request, result->attempt);
    if (again.spent_keys >> key_of_attempt(sm, &again, 0) & 1)
        return false; /* None is left. */
    memcpy(contender->keyless_answer, info, sizeof(contender->keyless_answer));
    scheduler_submit(sm->election->scheduler, &again);
    return true;
}

static void asked(void *context, const struct mad_request *request, const struct mad_result *result)
{
    if (!ask_with_next_key(context, request, result))
        request->then(context, request, result);
}

void election_ask(struct sm *sm, uint64_t guid, enum election_route route, unsigned timeout_ms,
                  unsigned retries, mad_done *done)
{
    struct mad_request request = request_to(sm, guid, asked);

    request.then = done;
    request.by_lid = route == BY_LID;
    request.timeout_ms = MIN(timeout_ms, UINT16_MAX);
    request.retries = smp_retries(sm, retries);
    scheduler_submit(sm->election->scheduler, &request);
}

void election_order(struct sm *sm, uint64_t guid, enum ib_sm_order order, mad_done *done)
{
    struct mad_request request = request_to(sm, guid, done);

    request.method = UMAD_METHOD_SET;
    request.modifier = order;
    scheduler_submit(sm->election->scheduler, &request);
}

void election_read_self(struct sm *sm, uint16_t attribute, mad_done *done)
{
    struct mad_request request = request_to(sm, 0, done);

    request.attribute = attribute;
    request.modifier = attribute == UMAD_SM_ATTR_PORT_INFO ? sm->env.port : 0;
    scheduler_submit(sm->election->scheduler, &request);
}

/* No priority has changed, but this is how OpenSM calls a master's attention (osm_sminfo_rcv.c). */
void election_call_attention(struct sm *sm, uint64_t guid, uint16_t own_lid)
{
    const struct contender *master = find(sm->election, guid);
    struct umad_smp smp = {.base_version = UMAD_BASE_VERSION,
                           .method = UMAD_METHOD_TRAP,
                           .tid = htobe64((uint32_t)(sm->now_us / US_PER_MS) % (1u << 28) | 1),
                           .attr_id = htobe16(UMAD_ATTR_NOTICE),
                           .mkey = htobe64(sm->keys.keys[0])};
    struct mad mad = {.data = &smp, .length = sizeof(smp)};

    if (!master || !master->lid || !own_lid)
        return;
    address_by_lid(master->lid, &mad.address, &smp);
    ib_put(smp.data, NOTICE_IS_GENERIC, 1);
    ib_put(smp.data, NOTICE_TYPE, NOTICE_INFORMATIONAL);
    ib_put(smp.data, NOTICE_PRODUCER, sm->env.port ? IB_CA : IB_SWITCH);
    ib_put(smp.data, NOTICE_TRAP, UMAD_SM_LOCAL_CHANGES_TRAP);
    ib_put(smp.data, NOTICE_ISSUER_LID, own_lid);
    ib_put(smp.data, NOTICE_LID, own_lid);
    ib_put(smp.data, NOTICE_144_FLAGS_VALID, 1);
    ib_put(smp.data, NOTICE_144_CAP_MASK, IB_CAP_IS_SM);
    ib_put(smp.data, NOTICE_144_FLAGS, CHANGED_SM_PRIORITY);
    transport_send(&sm->env.transport, &mad, (int)sm->own_config->options.transaction_timeout);
}

void election_take_answer(struct sm *sm, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct contender *contender = find(sm->election, request->tag);
    const uint8_t *info = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;
    uint64_t own_key = sm->own_config->options.sm_key;

    if (!contender)
        return;
    if (!info && request->spent_keys)
        info = contender->keyless_answer;
    contender->answered = info && ib_get(info, SMI_GUID) == contender->guid &&
                          ib_get(info, SMI_STATE) <= IB_SM_MASTER;
    if (!contender->answered)
        return;
    bool key_differs = own_key && ib_get(info, SMI_SM_KEY) != own_key;

    if (key_differs && !contender->key_differs)
        log_error("the SM on port 0x%016" PRIx64 " has another SM_Key: neither will hand the "
                  "subnet to the other; give both the same sm_key%s",
                  contender->guid,
                  sm->keys.keys[0] && !ib_get(info, SMI_SM_KEY) ? " and m_key" : "");
    contender->key_differs = key_differs;
    contender->priority = (uint8_t)ib_get(info, SMI_PRIORITY);
    contender->state = (uint8_t)ib_get(info, SMI_STATE);
}

static void polled(void *context, const struct mad_request *request,
                   const struct mad_result *result)
{
    struct sm *sm = context;

    election_take_answer(sm, request, result);
    assert(sm->election->n_polls > 0);
    sm->election->has_news |= --sm->election->n_polls == 0;
}

static void list_port(struct sm *sm, const struct election *old, const struct node *node,
                      unsigned number)
{
    const struct port *port = &node->ports[number];
    struct port_ref ref = {node->id, (uint8_t)number};
    const struct contender *known = find(old, port->guid);
    struct contender contender = {.guid = port->guid, .first_seen_us = sm->now_us};

    if (known)
        contender = *known;
    contender.port = ref;
    contender.lid = lid_shown(port);
    if (!port_ref_equal(ref, sm->self) && paths_to(sm, ref, &contender.path))
        array_push(&sm->election->contenders, contender);
}

static void list_contenders(struct sm *sm)
{
    const struct subnet *subnet = sm->subnet;
    const struct port *own = subnet_port(subnet, sm->self);
    struct port_ref named = subnet_find_lid(subnet, own ? ib_get(own->info, PI_SM_LID) : 0);
    struct election old = *sm->election;

    memset(&sm->election->contenders, 0, sizeof(sm->election->contenders));
    for_each_node (node, subnet) {
        bool is_switch = node->type == IB_SWITCH;

        for (unsigned port = !is_switch; port <= (is_switch ? 0u : node->n_ports); port++) {
            /* A port read in this round says for itself whether it runs an SM. */
            bool remembered = node->ports[port].read_in_round == 0 &&
                              port_ref_equal(named, (struct port_ref){node->id, (uint8_t)port});

            /* The trap that says so may have been lost. */
            bool is_partner = sm->pair.connected && node->ports[port].guid == sm->pair.partner_guid;

            if (node_port_present(node, port) &&
                (remembered || is_partner || (node_cap_mask(node, port) & IB_CAP_IS_SM)))
                list_port(sm, &old, node, port);
        }
    }
    array_free(&old.contenders);
}

void election_poll(struct sm *sm, bool all)
{
    const struct options *options = &sm->own_config->options;

    list_contenders(sm);
    for_each_item (contender, &sm->election->contenders) {
        /* Our partner answers at once if it can, and a takeover is waiting for this. */
        bool quick = contender->guid == sm->pair.partner_guid;

        if (contender->polled && !all)
            continue;
        contender->polled = true;
        sm->election->n_polls++;
        election_ask(sm, contender->guid, BY_PATH,
                     quick ? PARTNER_TIMEOUT_MS : options->transaction_timeout,
                     quick ? PARTNER_RETRIES : options->transaction_retries, polled);
    }
    if (all && sm->election->n_polls == 0)
        sm->election->has_news = sm->step_again = true;
}

/* PortInfo does not say whose it is, but by its LID. */
static void port_read(void *context, const struct mad_request *request,
                      const struct mad_result *result)
{
    struct sm *sm = context;
    struct contender *contender = find(sm->election, request->tag);
    const uint8_t *info = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;

    if (contender)
        contender->port_answered = info && ib_get(info, PI_LID) == contender->lid;
    sm->election->has_news |= --sm->election->n_polls == 0;
}

void election_poll_port(struct sm *sm, uint64_t guid)
{
    const struct contender *contender = find(sm->election, guid);
    struct mad_request request = request_to(sm, guid, port_read);

    if (!contender)
        return;
    request.attribute = UMAD_SM_ATTR_PORT_INFO;
    request.modifier = contender->port.port;
    request.timeout_ms = PARTNER_TIMEOUT_MS;
    request.retries = smp_retries(sm, PARTNER_RETRIES);
    sm->election->n_polls++;
    scheduler_submit(sm->election->scheduler, &request);
}

void election_follow_lids(struct sm *sm, const struct subnet *subnet)
{
    for_each_item (contender, &sm->election->contenders) {
        const struct port *port = subnet_port(subnet, subnet_find_port(subnet, contender->guid));

        if (port && port->has_info)
            contender->lid = lid_shown(port);
    }
}

void election_expect_change(struct sm *sm, uint64_t guid)
{
    struct contender *contender = find(sm->election, guid);

    if (contender)
        contender->polled = false;
}

bool election_is_polling(const struct sm *sm)
{
    return sm->election->n_polls > 0;
}

bool election_take_news(struct sm *sm)
{
    bool news = sm->election->has_news && !election_is_polling(sm);

    sm->election->has_news &= !news;
    return news;
}

/* The higher priority wins and, between equals, the lower GUID (OpenSM's osm_sm.h). */
static bool outranks(const struct contender *contender, unsigned priority, uint64_t guid)
{
    return contender->priority != priority ? contender->priority > priority
                                           : contender->guid < guid;
}

bool election_outranks_us(const struct sm *sm, const struct contender *contender)
{
    return outranks(contender, sm->own_config->options.sm_priority, sm->env.port_guid);
}

const struct contender *election_highest(const struct sm *sm, unsigned states, bool same_key_only)
{
    const struct contender *best = NULL;

    for_each_item (contender, &sm->election->contenders)
        if (contender->answered && (states >> contender->state & 1) &&
            !(same_key_only && contender->key_differs) &&
            (!best || outranks(contender, best->priority, best->guid)))
            best = contender;
    return best;
}

static void record(struct subnet *subnet, const struct contender *contender)
{
    struct cow_key key = {0, contender->guid};
    const struct known_sm *old = cow_map_get(subnet->sms, key);

    if (old && port_ref_equal(old->port, contender->port) && old->priority == contender->priority &&
        old->state == contender->state)
        return;
    struct known_sm *known = cow_new(sizeof(*known), NULL);

    known->guid = contender->guid;
    known->port = contender->port;
    known->priority = contender->priority;
    known->state = contender->state;
    cow_replace(&cow_map_put(&subnet->sms, key)->object, known);
}

void election_record(struct sm *sm)
{
    const struct cow_map *old = cow_retain(sm->subnet->sms);

    for_each_entry (entry, old) {
        const struct contender *contender = find(sm->election, entry->key.low);

        if (entry->key.low != sm->env.port_guid && !(contender && contender->answered))
            cow_map_remove(&sm->subnet->sms, entry->key);
    }
    cow_release(old);
    for_each_item (contender, &sm->election->contenders)
        if (contender->answered)
            record(sm->subnet, contender);
    record(sm->subnet, &(struct contender){.guid = sm->env.port_guid,
                                           .port = sm->self,
                                           .priority = sm->own_config->options.sm_priority,
                                           .state = IB_SM_MASTER});
}

bool election_receive(struct sm *sm, const struct mad *mad)
{
    return scheduler_receive(sm->election->scheduler, mad, sm->now_us);
}

int64_t election_step(struct sm *sm)
{
    struct scheduler *scheduler = sm->election->scheduler;
    size_t load = scheduler_load(scheduler);
    int64_t due_us = scheduler_step(scheduler, sm->now_us);

    sm->step_again |= scheduler_load(scheduler) != load;
    return due_us;
}
