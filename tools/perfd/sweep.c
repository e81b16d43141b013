#include "sweep.h"

#include "sqlsm/mad/scheduler.h"

#include <infiniband/umad_sm.h>

/* An agent is firmware that also serves the SM, so each is asked little at a time. */
enum { WINDOW = 64, WINDOW_PER_AGENT = 2, TIMEOUT_MS = 300, RETRIES = 2 };
/* After so many timeouts in a row, an agent's other ports are not asked in this sweep. */
enum { PATIENCE = 4 };

struct agent {
    size_t first, n; /* In the list. */
    unsigned timeouts;
};

struct sweep {
    const struct outside *outside;
    struct ib_address address;
    struct reading *const *readings;
    ARRAY(struct agent) agents; /* By the request's target. Its tag is the reading. */
    struct scheduler *scheduler;
};

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet)
{
    const struct sweep *sweep = context;
    const struct reading *reading = sweep->readings[request->tag];
    struct umad_hdr *header = packet;
    uint8_t *data = (uint8_t *)packet + PMA_DATA;

    (void)attempt;
    *address = sweep->address;
    address->lid = reading->lid;
    if (request->attribute == UMAD_SM_ATTR_NODE_INFO) {
        header->mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
        header->class_version = 1;
        return true;
    }
    address->qpn = 1;
    header->mgmt_class = UMAD_CLASS_PERF_MGMT;
    header->class_version = PMA_VERSION;
    if (request->attribute != PMA_CLASS_PORT_INFO)
        pma_select_port(data, reading->number);
    if (request->method == UMAD_METHOD_SET)
        pma_select_counters(data, reading->abilities, reading->saturated);
    return sweep->agents.items[request->target].timeouts < PATIENCE;
}

static void ask(struct sweep *sweep, uint32_t agent, size_t reading, uint8_t method,
                uint16_t attribute, mad_done *done)
{
    scheduler_submit(sweep->scheduler, &(struct mad_request){.target = agent,
                                                             .tag = reading,
                                                             .method = method,
                                                             .attribute = attribute,
                                                             .timeout_ms = TIMEOUT_MS,
                                                             .retries = RETRIES,
                                                             .done = done});
}

static const uint8_t *data_of(const struct mad_result *result)
{
    return (const uint8_t *)result->reply + PMA_DATA;
}

static void take_counters(void *context, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct sweep *sweep = context;
    struct agent *agent = &sweep->agents.items[request->target];
    struct reading *reading = sweep->readings[request->tag];
    bool extended = request->attribute == PMA_PORT_COUNTERS_EXTENDED;

    agent->timeouts = result->reply ? 0 : agent->timeouts + 1;
    if (!result->error) {
        pma_take(reading, request->attribute, data_of(result));
    } else if (extended && result->status == UMAD_STATUS_ATTR_NOT_SUPPORTED) {
        reading->abilities &= ~(uint32_t)HAS_ANY_EXTENDED;
    } else {
        reading->outcome = result->reply ? READ_REFUSED : READ_UNANSWERED;
        return;
    }
    if (extended && !(reading->abilities & HAS_EXTENDED_ERRORS)) {
        ask(sweep, request->target, request->tag, UMAD_METHOD_GET, PMA_PORT_COUNTERS,
            take_counters);
    } else {
        reading->outcome = READ_DONE;
        reading->at_ms = sweep->outside->now_at_ms(sweep->outside->context);
    }
}

static void ask_for_counters(struct sweep *sweep, uint32_t target)
{
    const struct agent *agent = &sweep->agents.items[target];

    for (size_t i = agent->first; i < agent->first + agent->n; i++)
        ask(sweep, target, i, UMAD_METHOD_GET,
            sweep->readings[i]->abilities & HAS_EXTENDED ? PMA_PORT_COUNTERS_EXTENDED
                                                         : PMA_PORT_COUNTERS,
            take_counters);
}

/* An agent that refuses ClassPortInfo still has PortCounters. */
static void take_abilities(void *context, const struct mad_request *request,
                           const struct mad_result *result)
{
    struct sweep *sweep = context;
    const struct agent *agent = &sweep->agents.items[request->target];

    if (!result->reply)
        return;
    uint32_t abilities = result->error ? HAS_COUNTERS : pma_abilities(data_of(result));

    for (size_t i = agent->first; i < agent->first + agent->n; i++)
        sweep->readings[i]->abilities = abilities;
    ask_for_counters(sweep, request->target);
}

static void ask_agent(struct sweep *sweep, uint32_t target)
{
    const struct agent *agent = &sweep->agents.items[target];
    bool known = true;

    for (size_t i = agent->first; i < agent->first + agent->n; i++)
        known &= sweep->readings[i]->abilities != 0;
    if (known)
        ask_for_counters(sweep, target);
    else
        ask(sweep, target, agent->first, UMAD_METHOD_GET, PMA_CLASS_PORT_INFO, take_abilities);
}

static void take_node_info(void *context, const struct mad_request *request,
                           const struct mad_result *result)
{
    struct sweep *sweep = context;
    const struct umad_smp *smp = result->reply;

    if (!result->error &&
        ib_get(smp->data, NI_PORT_GUID) == sweep->readings[request->tag]->guid_to_check)
        ask_agent(sweep, request->target);
}

static void begin(struct sweep *sweep, const struct outside *outside, struct ib_address address,
                  const reading_list *list)
{
    *sweep = (struct sweep){.outside = outside, .address = address, .readings = list->items};
    sweep->scheduler =
        scheduler_new(1, &outside->transport, &(struct scheduler_hooks){sweep, compose});
    scheduler_set_windows(sweep->scheduler, WINDOW, WINDOW_PER_AGENT);
    for (size_t i = 0; i < list->n; i++) {
        if (i == 0 || list->items[i]->lid != list->items[i - 1]->lid)
            array_push(&sweep->agents, (struct agent){.first = i});
        sweep->agents.items[sweep->agents.n - 1].n++;
    }
}

static int finish(struct sweep *sweep)
{
    const struct outside *outside = sweep->outside;
    int rc = 0;

    while (rc == 0 || rc == -EAGAIN) {
        int64_t now_us = outside->now_us(outside->context);
        int64_t deadline_us = scheduler_step(sweep->scheduler, now_us);
        struct mad mad;

        if (scheduler_load(sweep->scheduler) == 0)
            break;
        if ((rc = outside->receive(outside->context, deadline_us - now_us, &mad)) == 0)
            scheduler_receive(sweep->scheduler, &mad, outside->now_us(outside->context));
    }
    scheduler_free(sweep->scheduler);
    array_free(&sweep->agents);
    return rc == -EAGAIN ? 0 : rc;
}

int sweep_read(const struct outside *outside, struct ib_address address, const reading_list *list)
{
    struct sweep sweep;

    begin(&sweep, outside, address, list);
    for (uint32_t target = 0; target < sweep.agents.n; target++) {
        const struct agent *agent = &sweep.agents.items[target];

        for (size_t i = agent->first; i < agent->first + agent->n; i++) {
            struct reading *reading = list->items[i];

            reading->outcome = READ_UNANSWERED;
            reading->saturated = 0;
            for (unsigned counter = 0; counter < COUNTERS; counter++)
                reading->values[counter] = COUNT_UNKNOWN;
        }
        if (list->items[agent->first]->guid_to_check)
            ask(&sweep, target, agent->first, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO,
                take_node_info);
        else
            ask_agent(&sweep, target);
    }
    return finish(&sweep);
}

static uint32_t clearable(const struct reading *reading)
{
    uint8_t data[IB_MAD_SIZE] = {0};

    return pma_select_counters(data, reading->abilities, reading->saturated);
}

/* The reply holds the counters after the Set. One that is still full must not be counted again. */
static void take_cleared(void *context, const struct mad_request *request,
                         const struct mad_result *result)
{
    const struct sweep *sweep = context;
    struct reading *reading = sweep->readings[request->tag];
    struct reading after = {.abilities = reading->abilities};

    if (result->error)
        return;
    pma_take(&after, PMA_PORT_COUNTERS, data_of(result));
    uint32_t cleared = clearable(reading) & ~after.saturated;

    for (unsigned counter = 0; counter < COUNTERS; counter++)
        if (cleared >> counter & 1)
            reading->values[counter] = 0;
    reading->saturated &= ~cleared;
}

int sweep_clear(const struct outside *outside, struct ib_address address, const reading_list *list)
{
    struct sweep sweep;

    begin(&sweep, outside, address, list);
    for (uint32_t target = 0; target < sweep.agents.n; target++) {
        const struct agent *agent = &sweep.agents.items[target];

        for (size_t i = agent->first; i < agent->first + agent->n; i++)
            if (clearable(list->items[i]))
                ask(&sweep, target, i, UMAD_METHOD_SET, PMA_PORT_COUNTERS, take_cleared);
    }
    return finish(&sweep);
}
