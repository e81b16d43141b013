/* Datagram queue pairs and their completion queues. A send completes at once, and a packet that
 * finds no receive posted is dropped. */
#include "ib_model.h"

#include <linux/version.h>
#include <rdma/ib_cache.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
typedef struct ib_udata cq_user_data;
#else
typedef struct uverbs_attr_bundle cq_user_data;
#endif

enum { NEXT_HEADER_IBA = 0x1b, MAX_GROUPS = 64 };
#define USE_OWN_QKEY 0x80000000u

/* A posted receive, and then any work request's completion. */
struct work {
    struct list_head link;
    struct ib_wc wc;
    struct ib_sge buffer;
};

struct cq {
    struct ib_cq ib;
    spinlock_t lock;
    struct list_head done;
    bool armed;
};

struct qp {
    struct ib_qp ib;
    struct list_head link, receives;
    enum ib_qp_state state;
    u32 port, qkey;
    u16 pkey_index;
    union ib_gid groups[MAX_GROUPS]; /* Zero is a free place. */
};

struct ah {
    struct ib_ah ib;
    u16 lid;
    u8 sl, path_bits, has_grh;
    struct ib_grh grh;
};

/* ib_core allocates these, and wants its own part first in a struct of ours. */
struct pd {
    struct ib_pd ib;
};

#define ours(type, theirs) container_of(theirs, struct type, ib)

static void free_all(struct list_head *works)
{
    struct work *work, *next;

    list_for_each_entry_safe(work, next, works, link) kfree(work);
    INIT_LIST_HEAD(works);
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, cq_user_data *user)
{
    spin_lock_init(&ours(cq, ib)->lock);
    INIT_LIST_HEAD(&ours(cq, ib)->done);
    ib->cqe = attr->cqe;
    return 0;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *user)
{
    free_all(&ours(cq, ib)->done);
    return 0;
}

static int poll_cq(struct ib_cq *ib, int most, struct ib_wc *wcs)
{
    struct cq *cq = ours(cq, ib);
    unsigned long flags;
    int n = 0;

    spin_lock_irqsave(&cq->lock, flags);
    while (n < most && !list_empty(&cq->done)) {
        struct work *work = list_first_entry(&cq->done, struct work, link);

        wcs[n++] = work->wc;
        list_del(&work->link);
        kfree(work);
    }
    spin_unlock_irqrestore(&cq->lock, flags);
    return n;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags how)
{
    struct cq *cq = ours(cq, ib);
    unsigned long flags;

    spin_lock_irqsave(&cq->lock, flags);
    cq->armed = true;
    bool missed = how & IB_CQ_REPORT_MISSED_EVENTS && !list_empty(&cq->done);

    spin_unlock_irqrestore(&cq->lock, flags);
    return missed;
}

/* The handlers only schedule work, so the adapter's lock may be held. */
static void finish(struct ib_cq *ib, struct work *work)
{
    struct cq *cq = ours(cq, ib);
    unsigned long flags;

    spin_lock_irqsave(&cq->lock, flags);
    list_move_tail(&work->link, &cq->done);
    bool notify = cq->armed && ib->comp_handler;

    cq->armed = false;
    spin_unlock_irqrestore(&cq->lock, flags);
    if (notify)
        ib->comp_handler(ib, ib->cq_context);
}

static struct work *work_new(struct ib_qp *qp, u64 id, enum ib_wc_opcode opcode)
{
    struct work *work = kzalloc(sizeof(*work), GFP_ATOMIC);

    if (work) {
        INIT_LIST_HEAD(&work->link);
        work->wc = (struct ib_wc){.wr_id = id, .opcode = opcode, .qp = qp};
    }
    return work;
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *user)
{
    struct adapter *adapter = adapter_of(ib->device);
    struct qp *qp = ours(qp, ib);
    enum ib_qp_type type = attr->qp_type;

    if (user || (type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD))
        return -EOPNOTSUPP;
    INIT_LIST_HEAD(&qp->receives);
    qp->port = attr->port_num;
    spin_lock_irq(&adapter->lock);
    ib->qp_num = type == IB_QPT_UD ? ++adapter->last_qpn : type == IB_QPT_GSI;
    list_add(&qp->link, &adapter->qps);
    spin_unlock_irq(&adapter->lock);
    return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *user)
{
    spin_lock_irq(&adapter_of(ib->device)->lock);
    list_del(&ours(qp, ib)->link);
    spin_unlock_irq(&adapter_of(ib->device)->lock);
    free_all(&ours(qp, ib)->receives);
    return 0;
}

static void flush_receives(struct qp *qp)
{
    struct work *work, *next;

    list_for_each_entry_safe(work, next, &qp->receives, link)
    {
        work->wc.status = IB_WC_WR_FLUSH_ERR;
        finish(qp->ib.recv_cq, work);
    }
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *user)
{
    struct qp *qp = ours(qp, ib);

    local_bh_disable(); /* So that what a completion schedules runs when we are done. */
    spin_lock_irq(&adapter_of(ib->device)->lock);
    qp->port = mask & IB_QP_PORT ? attr->port_num : qp->port;
    qp->qkey = mask & IB_QP_QKEY ? attr->qkey : qp->qkey;
    qp->pkey_index = mask & IB_QP_PKEY_INDEX ? attr->pkey_index : qp->pkey_index;
    qp->state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
    if (qp->state == IB_QPS_ERR)
        flush_receives(qp);
    else if (qp->state == IB_QPS_RESET)
        free_all(&qp->receives);
    spin_unlock_irq(&adapter_of(ib->device)->lock);
    local_bh_enable();
    return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
                    struct ib_qp_init_attr *first)
{
    *attr = (struct ib_qp_attr){.qp_state = ours(qp, ib)->state};
    return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
    struct qp *qp = ours(qp, ib);
    unsigned long flags;

    for (; wr; wr = wr->next) {
        struct work *work = wr->num_sge == 1 ? work_new(ib, wr->wr_id, IB_WC_RECV) : NULL;

        if (!work) {
            *bad = wr;
            return -EINVAL;
        }
        work->buffer = wr->sg_list[0];
        spin_lock_irqsave(&adapter_of(ib->device)->lock, flags);
        list_add_tail(&work->link, &qp->receives);
        if (qp->state == IB_QPS_ERR)
            flush_receives(qp);
        spin_unlock_irqrestore(&adapter_of(ib->device)->lock, flags);
    }
    return 0;
}

static enum ib_wc_status transmit(struct qp *qp, const struct ib_ud_wr *wr)
{
    const struct ah *ah = ours(ah, wr->ah);
    size_t length = 0;

    if (qp->state != IB_QPS_RTS)
        return IB_WC_WR_FLUSH_ERR;
    for (int i = 0; i < wr->wr.num_sge; i++)
        length += wr->wr.sg_list[i].length;
    if (length > MODEL_MAX_PAYLOAD)
        return IB_WC_LOC_LEN_ERR;
    struct model_message *message = channel_new(MODEL_PACKET, adapter_of(qp->ib.device), qp->port);

    if (!message)
        return IB_WC_GENERAL_ERR;
    struct model_packet *packet = &message->packet;

    packet->source_qpn = qp->ib.qp_num;
    packet->destination_qpn = wr->remote_qpn;
    packet->qkey = wr->remote_qkey & USE_OWN_QKEY ? qp->qkey : wr->remote_qkey;
    packet->pkey_index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->pkey_index;
    packet->lid = ah->lid;
    packet->sl = ah->sl;
    packet->path_bits = ah->path_bits;
    packet->has_grh = ah->has_grh;
    memcpy(packet->grh, &ah->grh, sizeof(packet->grh));
    for (int i = 0; i < wr->wr.num_sge; i++) {
        const struct ib_sge *part = &wr->wr.sg_list[i];

        memcpy(packet->payload + packet->length, (const void *)part->addr, part->length);
        packet->length += part->length;
    }
    channel_post(message);
    return IB_WC_SUCCESS;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
    for (; wr; wr = wr->next) {
        struct work *work = work_new(ib, wr->wr_id, IB_WC_SEND);

        if (!work) {
            *bad = wr;
            return -ENOMEM;
        }
        work->wc.status = transmit(ours(qp, ib), ud_wr(wr));
        finish(ib->send_cq, work);
    }
    return 0;
}

static union ib_gid *find_group(struct qp *qp, const union ib_gid *mgid)
{
    for (size_t i = 0; i < MAX_GROUPS; i++)
        if (memcmp(qp->groups[i].raw, mgid->raw, sizeof(mgid->raw)) == 0)
            return &qp->groups[i];
    return NULL;
}

static int replace_group(struct ib_qp *ib, const union ib_gid *old, const union ib_gid *new)
{
    spin_lock_irq(&adapter_of(ib->device)->lock);
    union ib_gid *place = find_group(ours(qp, ib), old);

    if (place)
        *place = *new;
    spin_unlock_irq(&adapter_of(ib->device)->lock);
    return place ? 0 : -EINVAL;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
    return find_group(ours(qp, ib), mgid) ? 0 : replace_group(ib, &zgid, mgid);
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
    return replace_group(ib, mgid, &zgid);
}

static bool is_for(struct qp *qp, const struct model_port *port, const struct model_packet *packet)
{
    const struct ib_grh *grh = (const struct ib_grh *)packet->grh;

    if ((qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS) ||
        (qp->ib.qp_type != IB_QPT_SMI && qp->qkey != packet->qkey) ||
        (qp->ib.qp_type == IB_QPT_UD &&
         (port->pkeys[qp->pkey_index] ^ port->pkeys[packet->pkey_index]) & 0x7fff))
        return false;
    return packet->destination_qpn == IB_MULTICAST_QPN ? find_group(qp, &grh->dgid) != NULL
                                                       : packet->destination_qpn == qp->ib.qp_num;
}

static void deliver(struct qp *qp, const struct model_packet *packet)
{
    struct work *work = list_first_entry_or_null(&qp->receives, struct work, link);

    if (!work || MODEL_GRH_SIZE + packet->length > work->buffer.length)
        return;
    u8 *buffer = (u8 *)work->buffer.addr;

    memcpy(buffer, packet->grh, MODEL_GRH_SIZE);
    memcpy(buffer + MODEL_GRH_SIZE, packet->payload, packet->length);
    work->wc.byte_len = MODEL_GRH_SIZE + packet->length;
    work->wc.src_qp = packet->source_qpn;
    work->wc.slid = packet->lid;
    work->wc.sl = packet->sl;
    work->wc.dlid_path_bits = packet->path_bits;
    work->wc.pkey_index = packet->pkey_index;
    work->wc.port_num = qp->port;
    work->wc.wc_flags = packet->has_grh ? IB_WC_GRH : 0;
    finish(qp->ib.recv_cq, work);
}

void queues_receive(struct adapter *adapter, u8 port, const struct model_packet *packet)
{
    struct qp *qp;

    local_bh_disable();
    spin_lock_irq(&adapter->lock);
    list_for_each_entry(qp, &adapter->qps,
                        link) if (qp->port == port && is_for(qp, &adapter->ports[port], packet))
        deliver(qp, packet);
    spin_unlock_irq(&adapter->lock);
    local_bh_enable();
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *first, struct ib_udata *user)
{
    const struct rdma_ah_attr *attr = first->ah_attr;
    const struct ib_global_route *route = rdma_ah_read_grh(attr);
    struct ah *ah = ours(ah, ib);

    ah->lid = rdma_ah_get_dlid(attr);
    ah->sl = rdma_ah_get_sl(attr);
    ah->path_bits = rdma_ah_get_path_bits(attr);
    ah->has_grh = rdma_ah_get_ah_flags(attr) & IB_AH_GRH;
    if (ah->has_grh)
        ah->grh = (struct ib_grh){
            .version_tclass_flow =
                cpu_to_be32(6 << 28 | route->traffic_class << 20 | route->flow_label),
            .next_hdr = NEXT_HEADER_IBA,
            .hop_limit = route->hop_limit,
            .sgid = route->sgid_attr->gid,
            .dgid = route->dgid,
        };
    return 0;
}

/* ib_mad reads a response's address back, to match RMPP's acknowledgements to it. */
static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
    struct ah *ah = ours(ah, ib);

    *attr = (struct rdma_ah_attr){.type = RDMA_AH_ATTR_TYPE_IB};
    rdma_ah_set_dlid(attr, ah->lid);
    rdma_ah_set_sl(attr, ah->sl);
    rdma_ah_set_path_bits(attr, ah->path_bits);
    if (ah->has_grh)
        rdma_ah_set_grh(attr, &ah->grh.dgid, 0, 0, ah->grh.hop_limit, 0);
    return 0;
}

/* ib_core takes a driver for its own clients only if it has all of these. */
static int destroy_ah(struct ib_ah *ah, u32 flags)
{
    return 0;
}

static int keep_no_pd(struct ib_pd *pd, struct ib_udata *user)
{
    return 0;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
                                 struct ib_udata *user)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *user)
{
    return -EOPNOTSUPP;
}

const struct ib_device_ops queue_ops = {
    .alloc_pd = keep_no_pd,
    .dealloc_pd = keep_no_pd,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    .create_qp = create_qp,
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .destroy_qp = destroy_qp,
    .post_send = post_send,
    .post_recv = post_recv,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    .create_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
    INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
    INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
    INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
};
