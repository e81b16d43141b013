/* A driver for adapters that exist only in the device model. It offers the kernel's own clients
 * datagram QPs and nothing else, which is all that ib_mad, ib_umad, ib_sa and IPoIB need.
 * It trusts whoever opens /dev/ib_model: load it in a throwaway guest only. */
#pragma once

#include "message.h"

#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

struct adapter {
    struct ib_device ib;
    u8 index, interfaces;
    spinlock_t lock; /* Covers the rest, and the adapter's QPs. */
    struct list_head qps;
    u32 last_qpn;
    struct model_port ports[MODEL_MAX_PORTS + 1];
};

static inline struct adapter *adapter_of(struct ib_device *device)
{
    return container_of(device, struct adapter, ib);
}

/* adapter.c */
struct adapter *adapter_plug(u8 index, const struct model_adapter *what,
                             const struct model_port *ports);
void adapter_update(struct adapter *adapter, u8 port, const struct model_port *state);
void adapter_remove(struct adapter *adapter);

/* channel.c. channel_new may return NULL; the other two take the message. */
struct model_message *channel_new(enum model_message_type type, const struct adapter *adapter,
                                  u32 port);
void channel_post(struct model_message *message);
bool channel_ask(struct model_message *smp, struct ib_mad *reply);

/* queues.c */
extern const struct ib_device_ops queue_ops;
void queues_receive(struct adapter *adapter, u8 port, const struct model_packet *packet);
