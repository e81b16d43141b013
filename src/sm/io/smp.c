#include "smp.h"

#include "sqlsm/mgr/link.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <string.h>

/* A node has two targets: itself, and whatever its probes will meet. */
static uint32_t target_of(struct port_ref ref, bool probe)
{
    return 2 * ref.node + probe;
}

struct port_ref smp_port(const struct mad_request *request)
{
    return (struct port_ref){request->target / 2, request->port};
}

static bool is_probe(const struct mad_request *request)
{
    return request->target % 2;
}

static struct port_ref key_holder(const struct sm *sm, struct port_ref ref)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);

    return node && node->type == IB_SWITCH ? (struct port_ref){ref.node, 0} : ref;
}

static unsigned likeliest_key(const struct sm *sm, struct port_ref ref)
{
    if (sm->keys.n <= 1)
        return 0;
    const struct port *port = subnet_port(sm->subnet, key_holder(sm, ref));

    return (port && port->m_key_slot ? port->m_key_slot - 1u : sm->likely_m_key) % sm->keys.n;
}

uint64_t smp_key_of(const struct sm *sm, struct port_ref ref)
{
    return sm->keys.keys[likeliest_key(sm, ref)];
}

void smp_address_by_path(const struct dr_path *path, struct ib_address *address, void *packet)
{
    struct umad_smp *smp = packet;

    *address = (struct ib_address){.lid = IB_LID_PERMISSIVE};
    smp->mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    smp->class_version = 1;
    smp->hop_cnt = path->hops;
    smp->dr_slid = smp->dr_dlid = IB_LID_PERMISSIVE;
    memcpy(smp->initial_path, path->exits, path->hops + 1u);
}

static void fill_set(const struct sm *sm, const struct write *write, struct umad_smp *smp)
{
    memcpy(smp->data, write->data, write_size(write->kind));
    if (write->kind == WRITE_PORT_INFO)
        ib_put(smp->data, PI_M_KEY, sm->keys.keys[0]);
}

/* A wrong M_Key looks like a loss, so each retry tries the next. */
static unsigned key_of_attempt(const struct sm *sm, const struct mad_request *request,
                               unsigned attempt)
{
    return (request->first_key + attempt) % sm->keys.n;
}

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet)
{
    struct sm *sm = context;
    struct umad_smp *smp = packet;
    struct port_ref ref = smp_port(request);
    struct dr_path path;

    if (is_probe(request) ? sm->smp_hooks->has_probed(sm, ref) || !paths_through(sm, ref, &path)
                          : !paths_to(sm, ref, &path))
        return false;
    if (request->method == UMAD_METHOD_SET) {
        if (!sm_lease_is_fresh(sm))
            return false;
        fill_set(sm, request->data, smp);
        sm->n_sets++;
    } else {
        sm->n_reads++;
    }
    smp_address_by_path(&path, address, packet);
    smp->mkey = htobe64(sm->keys.keys[key_of_attempt(sm, request, attempt)]);
    return true;
}

struct scheduler *smp_scheduler_new(struct sm *sm)
{
    return scheduler_new(SCHEDULER_SMPS, &sm->env.transport,
                         &(struct scheduler_hooks){sm, compose});
}

uint8_t smp_retries(const struct sm *sm, unsigned for_one_key)
{
    return (uint8_t)MIN((for_one_key + 1) * sm->keys.n - 1, UINT8_MAX);
}

static struct mad_request request_for(const struct sm *sm, struct port_ref ref, uint16_t attribute,
                                      uint32_t modifier, mad_done *done, uint64_t tag)
{
    const struct options *options = &sm->own_config->options;

    return (struct mad_request){.target = target_of(ref, false),
                                .modifier = modifier,
                                .attribute = attribute,
                                .timeout_ms = MIN(options->transaction_timeout, UINT16_MAX),
                                .method = UMAD_METHOD_GET,
                                .retries = smp_retries(sm, options->transaction_retries),
                                .hasty = sm->smp_hooks->is_exploring(sm) && sm->keys.n == 1,
                                .port = ref.port,
                                .first_key = (uint8_t)likeliest_key(sm, ref),
                                .tag = tag,
                                .done = done};
}

void smp_get(struct sm *sm, struct port_ref ref, uint16_t attribute, uint32_t modifier,
             mad_done *done, uint64_t tag)
{
    struct mad_request request = request_for(sm, ref, attribute, modifier, done, tag);

    scheduler_submit(sm->smps, &request);
}

/* Which modifier suits a port shows only in its answer, so the first may have to be asked again.
 * Bit 31 says that we know of extended speeds (OpenSM's osm_link_mgr.c). */
static void port_info_read(void *context, const struct mad_request *request,
                           const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;
    struct mad_request again = *request;

    again.done = request->then;
    again.modifier ^= LINK_EXTENDED_SPEEDS;
    if (request->modifier & LINK_EXTENDED_SPEEDS
            ? result->status == UMAD_STATUS_INVALID_ATTR_VALUE
            : info && (ib_get(info, PI_CAP_MASK) & IB_CAP_EXTENDED_SPEEDS) &&
                  !ib_get(info, PI_SPEED_EXT_ACTIVE))
        scheduler_submit(sm->smps, &again);
    else
        again.done(context, request, result);
}

void smp_get_port_info(struct sm *sm, struct port_ref ref, mad_done *done, uint64_t tag)
{
    struct mad_request request = request_for(
        sm, ref, UMAD_SM_ATTR_PORT_INFO, link_modifier(subnet_node(sm->subnet, ref.node), ref.port),
        port_info_read, tag);

    request.then = done;
    scheduler_submit(sm->smps, &request);
}

void smp_get_block(struct sm *sm, struct port_ref ref, enum table_kind kind, uint32_t block,
                   mad_done *done, uint64_t tag)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);

    smp_get(sm, ref, table_descriptors[kind].attribute,
            table_descriptors[kind].modifier(node, ref.port, block), done, tag);
}

void smp_probe(struct sm *sm, struct port_ref exit, mad_done *done, uint64_t tag)
{
    struct mad_request request = request_for(sm, exit, UMAD_SM_ATTR_NODE_INFO, 0, done, tag);

    request.target = target_of(exit, true);
    /* A node that was never read may want another M_Key. The discovery itself asks it twice. */
    if (sm->observes && !subnet_port(sm->subnet, exit)->cable.live)
        request.retries = smp_retries(sm, 0);
    request.first_key = (uint8_t)likeliest_key(sm, subnet_port(sm->subnet, exit)->cable.peer);
    scheduler_submit(sm->smps, &request);
}

void smp_set(struct sm *sm, const struct write *write, mad_done *done, uint64_t tag)
{
    const struct node *node = subnet_node(sm->subnet, write->node);
    struct mad_request request = request_for(sm, (struct port_ref){write->node, write->port},
                                             UMAD_SM_ATTR_SWITCH_INFO, 0, done, tag);

    request.method = UMAD_METHOD_SET;
    request.hasty = false;
    request.data = write;
    if (write->kind == WRITE_PORT_INFO) {
        request.attribute = UMAD_SM_ATTR_PORT_INFO;
        request.modifier = link_modifier(node, write->port);
        /* The reply may go down with the link, and a retry would only restart it again. */
        if (ib_get(write->data, PI_STATE) == IB_DOWN)
            request.retries = smp_retries(sm, 0);
    } else if (write->kind != WRITE_SWITCH_INFO) {
        request.attribute = table_descriptors[write->kind].attribute;
        request.modifier =
            table_descriptors[write->kind].modifier(node, write->port, write->block) |
            (uint32_t)write->wildcard << 16;
    }
    if (write->wildcard)
        request.timeout_ms = MIN(sm->own_config->options.long_transaction_timeout, UINT16_MAX);
    scheduler_submit(sm->smps, &request);
}

/* A key that an unprotected port shows is kept, so that we can replace it with our own. */
static unsigned place_in_ring(struct m_key_ring *ring, uint64_t key)
{
    for (unsigned slot = 0; slot < ring->n; slot++)
        if (ring->keys[slot] == key)
            return slot;
    if (key == 0 || ring->n == M_KEY_RING_SIZE)
        return 0;
    ring->keys[ring->n] = key;
    return ring->n++;
}

static void remember_key(struct sm *sm, struct port_ref holder, unsigned slot)
{
    if (subnet_port(sm->subnet, holder)->m_key_slot != slot + 1)
        subnet_edit_port(sm->subnet, holder)->m_key_slot = (uint8_t)(slot + 1);
}

static void learn_from_port_info(struct sm *sm, const struct mad_request *request,
                                 const uint8_t *info)
{
    struct port_ref ref = smp_port(request);
    /* The reply to a Set may hide the key that the Set has just installed. */
    uint64_t key = request->method == UMAD_METHOD_SET ? sm->keys.keys[0] : ib_get(info, PI_M_KEY);
    bool hidden = request->method != UMAD_METHOD_SET && !key && ib_get(info, PI_M_KEY_PROTECT);
    bool differs = key != sm->keys.keys[0];

    if (subnet_port(sm->subnet, ref)->m_key_differs != differs)
        subnet_edit_port(sm->subnet, ref)->m_key_differs = differs;
    if (!hidden && (key || sm->keys.n > 1))
        remember_key(sm, ref, place_in_ring(&sm->keys, key));
}

/* NodeInfo names the port of entry too, so it shows whether ReturnPath can be believed. */
static void judge_return_path(struct sm *sm, const struct mad_request *request,
                              const struct umad_smp *reply)
{
    struct port_ref exit =
        is_probe(request) ? smp_port(request) : paths_last_exit(sm, smp_port(request));
    uint8_t entry = reply->return_path[MIN(reply->hop_cnt, IB_MAX_HOPS)];

    if (exit.node)
        paths_trust_return(sm, exit, !entry || entry == ib_get(reply->data, NI_LOCAL_PORT));
}

/* A reply lists the port by which the request entered each node (Linux's core/smi.c). Unless those
 * are the ones that we know, a cable has been moved, and the reply may be another node's. */
static bool came_the_known_way(struct sm *sm, const struct mad_request *request,
                               const struct umad_smp *reply)
{
    struct port_ref at = sm->self;

    for (unsigned hop = 1; hop + is_probe(request) <= MIN(reply->hop_cnt, IB_MAX_HOPS); hop++) {
        struct port_ref exit = {at.node, reply->initial_path[hop]};
        const struct port *port = subnet_port(sm->subnet, exit);

        if (!port || !port->cable.live)
            return false;
        at = port->cable.peer;
        if (reply->return_path[hop] && reply->return_path[hop] != at.port &&
            paths_return_is_trusted(sm, exit)) {
            sm->smp_hooks->cable_moved(sm, exit, request->method == UMAD_METHOD_SET);
            return false;
        }
    }
    return at.node == smp_port(request).node;
}

/* Below protection level 2 a Get is answered whatever its key (PortInfo.M_KeyProtectBits). */
static bool proves_key(const struct sm *sm, const struct mad_request *request)
{
    struct port_ref ref = smp_port(request);

    if (is_probe(request))
        ref = subnet_port(sm->subnet, ref)->cable.peer;
    const struct port *holder = subnet_port(sm->subnet, key_holder(sm, ref));

    return request->method == UMAD_METHOD_SET || !holder || !holder->has_info ||
           ib_get(holder->info, PI_M_KEY_PROTECT) >= 2;
}

const uint8_t *smp_answer(struct sm *sm, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct port_ref ref = smp_port(request);

    if (!result->reply || !subnet_port(sm->subnet, ref))
        return NULL;
    if (request->attribute == UMAD_SM_ATTR_NODE_INFO && !result->error)
        judge_return_path(sm, request, result->reply);
    if (!came_the_known_way(sm, request, result->reply) || result->error)
        return NULL;
    const uint8_t *data = ((const struct umad_smp *)result->reply)->data;

    if (result->attempt && sm->keys.n > 1 && proves_key(sm, request)) {
        sm->likely_m_key = key_of_attempt(sm, request, result->attempt);
        if (!is_probe(request))
            remember_key(sm, key_holder(sm, ref), sm->likely_m_key);
    }
    if (request->attribute == UMAD_SM_ATTR_PORT_INFO && port_ref_equal(ref, key_holder(sm, ref)))
        learn_from_port_info(sm, request, data);
    return data;
}

void smp_change_keys(struct sm *sm, const struct m_key_ring *keys)
{
    struct m_key_ring old = sm->keys;

    sm->keys = *keys;
    sm->keys.n = MAX(sm->keys.n, 1);
    sm->likely_m_key = old.n ? place_in_ring(&sm->keys, old.keys[sm->likely_m_key % old.n])
                             : keys->changing && keys->n > 1;
    if (!sm->subnet)
        return;
    for_each_node (node, sm->subnet) {
        for_each_port (port, node) {
            unsigned slot = node->ports[port].m_key_slot;

            if (slot)
                remember_key(sm, (struct port_ref){node->id, (uint8_t)port},
                             place_in_ring(&sm->keys, old.keys[slot - 1]));
        }
    }
}

void smp_settle_keys(struct sm *sm)
{
    if (!sm->keys.changing)
        return;
    for_each_node (node, sm->subnet)
        for_each_port (port, node)
            if (node->ports[port].m_key_differs && node_port_present(node, port))
                return;
    sm->keys.changing = false;
    sm->env.reached(sm->env.context, SM_M_KEY_SETTLED);
}
