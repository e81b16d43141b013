#include "smp_sets.h"

#include "../io/smp.h"
#include "../serve/serve.h"
#include "sqlsm/mgr/qos.h"
#include "sqlsm/plan/plan.h"

#include <infiniband/umad_types.h>

/* Few nodes are written at a time, so that a commit finds few half-written tables to copy. */
enum { NODES_AT_ONCE = 256, WRITES_PER_NODE = 4 };

static bool confirm(struct sm *sm, const struct write *write, const uint8_t *reply)
{
    const struct write *later = NULL;

    if (!plan_confirm(&sm->smp_sets->goal, sm->subnet, write, reply, sm->now_at_ms))
        return false;
    /* A wildcard has covered blocks that the node's later writes are still to change. */
    while (write->wildcard && (later = programmer_unsent(sm->programmer, write->node, later)))
        if (later->kind == write->kind)
            qos_apply_sl2vl(sm->subnet, later, BLOCK_DIRTY);
    return true;
}

/* An Armed port becomes Active by itself when data reaches it, and a retry finds the state that it
 * asks for. A port refuses a change to the state that it is in; OpenSM allows for that too
 * (osm_port_info_rcv.c). */
static bool may_be_there_already(const struct write *write, const struct mad_result *result)
{
    return write->kind == WRITE_PORT_INFO && ib_get(write->data, PI_STATE) >= IB_ARMED &&
           result->status == UMAD_STATUS_INVALID_ATTR_VALUE;
}

static enum write_fate fail(struct sm *sm, const struct write *write, uint16_t status, bool replied)
{
    if (!sm_lease_is_fresh(sm))
        programmer_interrupt(sm->programmer);
    else if (!sm->smp_sets->failed(sm, write, status))
        programmer_end_with_wave(sm->programmer);
    /* The rest would only time out in turn, or build on a wildcard that was not taken. */
    return !replied || write->wildcard ? WRITE_FAILED_NODE : WRITE_FAILED;
}

static void answered(void *context, const struct mad_request *request,
                     const struct mad_result *result)
{
    struct sm *sm = context;
    const struct write *write = programmer_write(sm->programmer, request->tag);
    const uint8_t *reply = smp_answer(sm, request, result);
    bool read_back = request->method == UMAD_METHOD_GET;
    uint16_t status = read_back ? UMAD_STATUS_INVALID_ATTR_VALUE : result->status;

    if (!read_back && may_be_there_already(write, result))
        smp_get_port_info(sm, smp_port(request), answered, request->tag);
    else if (reply && confirm(sm, write, reply))
        programmer_answered(sm->programmer, request->tag, WRITE_CONFIRMED);
    else
        programmer_answered(sm->programmer, request->tag, fail(sm, write, status, result->reply));
}

static void send_write(struct sm *sm, const struct write *write, size_t index)
{
    /* The host's joins can overtake the reply. */
    if (write->kind == WRITE_PORT_INFO && ib_get(write->data, PI_CLIENT_REREGISTER))
        serve_port_reregisters(sm, (struct port_ref){write->node, write->port});
    smp_set(sm, write, answered, index);
}

static void committed(struct sm *sm, bool durable)
{
    programmer_committed(sm->programmer, durable);
}

void smp_sets_start(struct sm *sm, struct outbox *out, const struct smp_sets *sets)
{
    sm->smp_sets = sets;
    if (out->writes.n)
        paths_note_sets(sm, true);
    programmer_start(sm->programmer, out,
                     (struct carrier){send_write, committed,
                                      MAX(NODES_AT_ONCE, sm->own_config->options.max_wire_smps),
                                      WRITES_PER_NODE,
                                      sets->unrecorded ? DISK_NEVER : DISK_ALWAYS});
}
