/* Asking our own port how it is, and the SMs who they are. */
#include "../discover/discovery.h"
#include "parts.h"

#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <string.h>

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet)
{
    struct sm *sm = context;

    if (request->by_lid) {
        groups_compose(sm, request, address, packet);
        return true;
    }
    smp_address_by_path(&(struct dr_path){0}, address, packet);
    ((struct umad_smp *)packet)->mkey = htobe64(sm->keys.keys[attempt % sm->keys.n]);
    return true;
}

struct scheduler *queries_scheduler_new(struct sm *sm)
{
    return scheduler_new(SCHEDULER_QUERIES, &sm->env.transport,
                         &(struct scheduler_hooks){sm, compose});
}

static mad_done own_port_read;

/* No SMP is lost at hop 0, and with a wrong M_Key each one is a violation: a key gets one try. */
static void read_own(struct sm *sm, uint16_t attribute, uint32_t modifier)
{
    enum { PATIENCE_MS = 1000 };

    sm->observer->n_reads++;
    scheduler_submit(sm->observer->queries, &(struct mad_request){.attribute = attribute,
                                                                  .modifier = modifier,
                                                                  .timeout_ms = PATIENCE_MS,
                                                                  .method = UMAD_METHOD_GET,
                                                                  .retries = smp_retries(sm, 0),
                                                                  .done = own_port_read});
}

static void own_port_read(void *context, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct sm *sm = context;
    struct observer *observer = sm->observer;
    const uint8_t *data = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;

    observer->n_reads--;
    observer->own_link = OWN_PORT_SILENT;
    if (data && request->attribute == UMAD_SM_ATTR_PORT_INFO) {
        observer->own_link =
            sm->env.port && ib_get(data, PI_STATE) <= IB_DOWN ? OWN_PORT_DOWN : OWN_PORT_UP;
    } else if (data && discovery_has_our_port(sm, data)) {
        memcpy(observer->own_node_info, data, sizeof(observer->own_node_info));
        read_own(sm, UMAD_SM_ATTR_PORT_INFO, sm->env.port);
    }
}

void queries_read_own_port(struct sm *sm)
{
    read_own(sm, UMAD_SM_ATTR_NODE_INFO, 0);
}

static void sm_answered(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct port_ref ref = smp_port(request);
    struct cow_key key = {0, subnet_port(sm->subnet, ref)->guid};
    const struct known_sm *old = cow_map_get(sm->subnet->sms, key);

    sm->observer->n_reads--;
    if (!info || ib_get(info, SMI_STATE) > IB_SM_MASTER) {
        if (old)
            cow_map_remove(&sm->subnet->sms, key);
        return;
    }
    if (old && port_ref_equal(old->port, ref) && old->state == ib_get(info, SMI_STATE) &&
        old->priority == ib_get(info, SMI_PRIORITY))
        return;
    struct known_sm *known = cow_new(sizeof(*known), NULL);

    known->guid = key.low;
    known->port = ref;
    known->priority = (uint8_t)ib_get(info, SMI_PRIORITY);
    known->state = (uint8_t)ib_get(info, SMI_STATE);
    cow_replace(&cow_map_put(&sm->subnet->sms, key)->object, known);
}

static bool runs_sm(const struct node *node, unsigned port)
{
    return node && port <= node->n_ports && node_is_end_port(node, port) &&
           node_port_present(node, port) && (node_cap_mask(node, port) & IB_CAP_IS_SM);
}

/* The request carries no SMInfo of ours, so nobody can take us for a candidate. */
void queries_ask_sms(struct sm *sm)
{
    const struct cow_map *old = cow_retain(sm->subnet->sms);

    for_each_entry (entry, old) {
        struct port_ref ref = ((const struct known_sm *)entry->object)->port;
        const struct node *node = subnet_node(sm->subnet, ref.node);

        if (!runs_sm(node, ref.port) || node->ports[ref.port].guid != entry->key.low)
            cow_map_remove(&sm->subnet->sms, entry->key);
    }
    cow_release(old);
    for_each_node (node, sm->subnet)
        for_each_port (port, node) {
            if (!runs_sm(node, port))
                continue;
            sm->observer->n_reads++;
            smp_get(sm, (struct port_ref){node->id, (uint8_t)port}, UMAD_SM_ATTR_SM_INFO, 0,
                    sm_answered, 0);
        }
}

const struct known_sm *queries_master(const struct subnet *subnet)
{
    const struct known_sm *master = NULL;

    for_each_entry (entry, subnet->sms) {
        const struct known_sm *known = entry->object;

        if (known->state == IB_SM_MASTER && (!master || known->priority > master->priority))
            master = known;
    }
    return master;
}
