/* Traps. A port has at most one of each number outstanding, and repeats it until it is repressed.
 */
#include "fabric/model.h"

#define FIRST_DELAY_US 50
#define REPEAT_US SECONDS(1)
enum { TYPE_URGENT = 1, TYPE_SECURITY = 2, TYPE_INFORMATIONAL = 4 };

struct trap {
    struct trap *next;
    struct device_port *port;
    struct timer timer;
    struct umad_smp smp;
};

static void send_trap(void *context)
{
    struct trap *trap = context;
    struct device_port *port = trap->port;
    struct fabric *fabric = port->device->fabric;
    struct mad mad = {{.lid = port_get(port, PI_SM_LID)}, &trap->smp, sizeof(trap->smp), false};

    if (!port->device->silent) {
        fabric->counters.traps++;
        wire_send(port, packet_new(fabric, &mad));
    }
    timer_start(&fabric->clock, &trap->timer, REPEAT_US);
}

static void write_notice(uint8_t *notice, const struct device_port *port, unsigned number,
                         const uint8_t *details)
{
    uint64_t lid = port_get(port, PI_LID);

    ib_put(notice, NOTICE_IS_GENERIC, 1);
    ib_put(notice, NOTICE_TYPE,
           number >= UMAD_SM_BAD_MKEY_TRAP        ? TYPE_SECURITY
           : number >= UMAD_SM_LOCAL_CHANGES_TRAP ? TYPE_INFORMATIONAL
                                                  : TYPE_URGENT);
    ib_put(notice, NOTICE_PRODUCER, port->device->type);
    ib_put(notice, NOTICE_TRAP, number);
    ib_put(notice, NOTICE_ISSUER_LID, lid);
    if (details)
        memcpy(notice + NOTICE_DETAILS, details, IB_SMP_DATA_SIZE - NOTICE_DETAILS);
    else
        ib_put(notice, number == UMAD_SM_LINK_STATE_CHANGED_TRAP ? NOTICE_128_LID : NOTICE_LID,
               lid);
    if (!details && number == UMAD_SM_LOCAL_CHANGES_TRAP)
        ib_put(notice, NOTICE_144_CAP_MASK, port_get(port, PI_CAP_MASK));
}

void port_raise_trap(struct device_port *port, unsigned number, const uint8_t *details)
{
    struct fabric *fabric = port->device->fabric;
    struct trap *trap = port->traps;

    if (!port_get(port, PI_SM_LID) || fabric_chance(fabric, fabric->weather.trap_loss))
        return;
    while (trap && ib_get(trap->smp.data, NOTICE_TRAP) != number)
        trap = trap->next;
    if (!trap) {
        trap = xcalloc(1, sizeof(*trap));
        trap->port = port;
        trap->timer = (struct timer){.fire = send_trap, .context = trap};
        LL_PREPEND(port->traps, trap);
    }
    trap->smp = (struct umad_smp){.base_version = 1,
                                  .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                                  .class_version = 1,
                                  .method = UMAD_METHOD_TRAP,
                                  .tid = htobe64(hash_u64(fabric->clock.started)),
                                  .attr_id = htobe16(UMAD_ATTR_NOTICE)};
    write_notice(trap->smp.data, port, number, details);
    timer_start(&fabric->clock, &trap->timer, FIRST_DELAY_US);
}

static void end_trap(struct trap *trap)
{
    timer_stop(clock_of(trap->port), &trap->timer);
    LL_DELETE(trap->port->traps, trap);
    free(trap);
}

void trap_repressed(struct device_port *end, uint64_t tid)
{
    struct trap *trap;

    LL_SEARCH_SCALAR(end->traps, trap, smp.tid, htobe64(tid));
    if (trap)
        end_trap(trap);
}

void port_forget_traps(struct device_port *port)
{
    while (port->traps)
        end_trap(port->traps);
}
