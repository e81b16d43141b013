/* An adapter as ib_core sees it: its attributes, its events and its own port's SMPs. Where drivers
 * differ, this does as mlx5 does. */
#include "ib_model.h"

#include <linux/module.h>
#include <linux/version.h>
#include <rdma/ib_smi.h>

/* Before Linux 6.11 no device is an SMI alone, so ours has a QP1 there that carries nothing. */
#define KNOWS_SMI_DEVICES (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0))
#define SMI_EXTRAS (KNOWS_SMI_DEVICES ? 0 : RDMA_CORE_CAP_PROT_IB | RDMA_CORE_CAP_IB_CM)

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
                        struct ib_udata *udata)
{
    attr->sys_image_guid = device->node_guid;
    attr->max_qp_wr = attr->max_cqe = 1 << 16;
    attr->max_send_sge = attr->max_recv_sge = 2;
    attr->max_pkeys = MODEL_PKEYS;
    attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
    return 0;
}

/* A device without QP0 says that it cannot host an SM. */
static u32 capabilities(const struct adapter *adapter, u32 of_port)
{
    return adapter->interfaces & MODEL_SMI ? of_port
                                           : (of_port | IB_PORT_SM_DISABLED) & ~IB_PORT_SM;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
    struct adapter *adapter = adapter_of(device);
    const struct model_port *port = &adapter->ports[number];
    unsigned long flags;

    spin_lock_irqsave(&adapter->lock, flags);
    *attr = (struct ib_port_attr){
        .state = port->state,
        .phys_state = port->physical_state,
        .max_mtu = port->mtu_cap,
        .active_mtu = port->mtu,
        .gid_tbl_len = MODEL_GUIDS,
        .pkey_tbl_len = MODEL_PKEYS,
        .port_cap_flags = capabilities(adapter, port->capabilities),
        .lid = port->lid,
        .lmc = port->lmc,
        .sm_lid = port->sm_lid,
        .sm_sl = port->sm_sl,
        .max_vl_num = port->vl_cap,
        .subnet_timeout = port->subnet_timeout,
        .active_width = port->width ? port->width : IB_WIDTH_4X,
        .active_speed = IB_SPEED_EDR,
    };
    spin_unlock_irqrestore(&adapter->lock, flags);
    return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
    if (index >= MODEL_PKEYS)
        return -EINVAL;
    *pkey = adapter_of(device)->ports[port].pkeys[index];
    return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
    const struct model_port *port = &adapter_of(device)->ports[number];

    if (index >= MODEL_GUIDS)
        return -EINVAL;
    gid->global.subnet_prefix = port->prefix;
    gid->global.interface_id = port->guids[index];
    return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *fixed)
{
    static const u32 cores[] = {
        [MODEL_SMI] = RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_SMI | SMI_EXTRAS,
        [MODEL_GSI] = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI,
        [MODEL_SMI | MODEL_GSI] = RDMA_CORE_PORT_IBA_IB,
    };

    *fixed = (struct ib_port_immutable){.pkey_tbl_len = MODEL_PKEYS,
                                        .gid_tbl_len = MODEL_GUIDS,
                                        .core_cap_flags = cores[adapter_of(device)->interfaces],
                                        .max_mad_size = IB_MGMT_MAD_SIZE};
    return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 port)
{
    return IB_LINK_LAYER_INFINIBAND;
}

/* This is how issm sets IsSM. */
static int modify_port(struct ib_device *device, u32 port, int mask, struct ib_port_modify *change)
{
    struct model_message *message = channel_new(MODEL_CAPABILITIES, adapter_of(device), port);

    if (!message)
        return -ENOMEM;
    message->capabilities =
        (struct model_capabilities){change->set_port_cap_mask, change->clr_port_cap_mask};
    channel_post(message);
    return 0;
}

/* ib_mad shows us every MAD. The model's SMA has already served those from the wire. */
static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
                       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
                       size_t *out_size, u16 *out_pkey_index)
{
    const struct ib_smp *smp = (const struct ib_smp *)in;

    if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE || smp->hop_cnt != 0 ||
        smp->method & IB_MGMT_METHOD_RESP || smp->attr_id == IB_SMP_ATTR_SM_INFO)
        return IB_MAD_RESULT_SUCCESS;
    struct model_message *message = channel_new(MODEL_LOCAL_SMP, adapter_of(device), port);

    if (!message)
        return IB_MAD_RESULT_FAILURE;
    message->packet.length = sizeof(*in);
    memcpy(message->packet.payload, in, sizeof(*in));
    return IB_MAD_RESULT_SUCCESS |
           (channel_ask(message, out) ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
}

static void dealloc_driver(struct ib_device *device)
{
    /* Having this lets ib_core free the adapter when it is unregistered. */
}

static const struct ib_device_ops adapter_ops = {
    .owner = THIS_MODULE,
    .query_device = query_device,
    .query_port = query_port,
    .query_pkey = query_pkey,
    .query_gid = query_gid,
    .get_port_immutable = get_port_immutable,
    .get_link_layer = get_link_layer,
    .modify_port = modify_port,
    .process_mad = process_mad,
    .dealloc_driver = dealloc_driver,
};

struct adapter *adapter_plug(u8 index, const struct model_adapter *what,
                             const struct model_port *ports)
{
    struct adapter *adapter = ib_alloc_device(adapter, ib);

    if (!adapter)
        return NULL;
    adapter->index = index;
    adapter->interfaces = what->interfaces;
    adapter->last_qpn = 0x100 * (index + 1);
    spin_lock_init(&adapter->lock);
    INIT_LIST_HEAD(&adapter->qps);
    memcpy(adapter->ports, ports, sizeof(adapter->ports));
    memcpy(adapter->ib.node_desc, what->description, sizeof(what->description));
    adapter->ib.node_type = RDMA_NODE_IB_CA;
    adapter->ib.node_guid = what->guid;
    adapter->ib.phys_port_cnt = what->n_ports;
    adapter->ib.num_comp_vectors = 1;
#if KNOWS_SMI_DEVICES
    if (what->interfaces == MODEL_SMI)
        adapter->ib.type = RDMA_DEVICE_TYPE_SMI;
#endif
    ib_set_device_ops(&adapter->ib, &adapter_ops);
    ib_set_device_ops(&adapter->ib, &queue_ops);
    /* With no DMA device, a work request's addresses are the kernel's own pointers. */
    if (ib_register_device(&adapter->ib, what->name, NULL) == 0)
        return adapter;
    ib_dealloc_device(&adapter->ib);
    return NULL;
}

static bool differ(const void *one, const void *other, size_t size)
{
    return memcmp(one, other, size) != 0;
}

/* A new SM LID alone raises no event. */
void adapter_update(struct adapter *adapter, u8 port, const struct model_port *state)
{
    const struct model_port *old = &adapter->ports[port];
    bool was_active = old->state == IB_PORT_ACTIVE, is_active = state->state == IB_PORT_ACTIVE;
    const bool happened[] = {
        [IB_EVENT_PORT_ACTIVE] = is_active && !was_active,
        [IB_EVENT_PORT_ERR] = was_active && !is_active,
        [IB_EVENT_LID_CHANGE] = old->lid != state->lid,
        [IB_EVENT_PKEY_CHANGE] = differ(old->pkeys, state->pkeys, sizeof(old->pkeys)),
        [IB_EVENT_CLIENT_REREGISTER] = old->reregisters != state->reregisters,
        [IB_EVENT_GID_CHANGE] =
            old->prefix != state->prefix || differ(old->guids, state->guids, sizeof(old->guids)),
    };

    spin_lock_irq(&adapter->lock);
    adapter->ports[port] = *state;
    spin_unlock_irq(&adapter->lock);
    for (size_t type = 0; type < ARRAY_SIZE(happened); type++)
        if (happened[type])
            ib_dispatch_event(&(struct ib_event){
                .device = &adapter->ib, .element.port_num = port, .event = type});
}

/* With its ports down first, its clients wait for no leave to be answered. */
void adapter_remove(struct adapter *adapter)
{
    for (u32 port = 1; port <= adapter->ib.phys_port_cnt; port++) {
        struct model_port state = adapter->ports[port];

        state.state = IB_PORT_DOWN;
        adapter_update(adapter, port, &state);
    }
    ib_unregister_device(&adapter->ib);
}
