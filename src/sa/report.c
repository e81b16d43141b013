#include "sqlsm/sa/report.h"

#include "inform.h"

#include "sqlsm/base/log.h"
#include "sqlsm/subnet/holdings.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/queue.h>

enum {
    NOTICE_SIZE = 80,
    NOTICE_KIND = IB_FIELD(0, 48), /* IsGeneric, the type, the producer and the trap. */
    NOTICE_SUBJECT_AT = 16,
    NOTICE_ISSUER_GID_AT = 64,
    NOTICE_256_M_KEY = IB_FIELD(192, 64),
    TYPE_SUBNET_MANAGEMENT = 3,
    PRODUCER_CLASS_MANAGER = 4,
    TRAP_PORT_IN = 64,
    TRAP_PORT_OUT = 65,
    TRAP_GROUP_CREATED = 66,
    TRAP_GROUP_DELETED = 67,
    TRAP_BAD_M_KEY = 256,

    TIMEOUT_MS = 1000,
    RETRIES = 3,
    WINDOW = 512,
    WINDOW_PER_PORT = 1, /* So that a subscriber hears of events in their order. */
    BACKLOG = 1 << 18,
    BACKLOG_PER_PORT = 1 << 14,
    KINDS_REMEMBERED = 16,
};

struct report {
    LIST_ENTRY(report) link;
    struct port_ref port;
    struct ib_address address;
    uint64_t serial;
    uint8_t notice[NOTICE_SIZE];
};

/* The subscriptions to one kind of notice. When every host has some, a burst of events must not
 * cost a look at them all for each event. */
struct audience {
    struct cow cow;
    uint64_t n_done;  /* The reporter's, when `n_open` was last reset. */
    size_t n, n_open; /* Those after the open ones were found to have no room. */
    const struct subscription *items[];
};

struct sa_reporter {
    struct scheduler *scheduler;
    LIST_HEAD(, report) reports;
    const struct cow_map *backlogs;                  /* By port. */
    const struct cow_map *subscriptions, *audiences; /* The second indexes the first, by kind. */
    uint64_t n_made, n_done;
    /* By port and queue pair: `n_made` when it last let a Report go unanswered. A subscription
     * outlives a killed program, whose backlog would hold up its successor's for seconds each. */
    const struct cow_map *given_up;
};

/* Whose partition a subscriber must share: a port's, or else a group's. */
struct subject {
    const struct port *port;
    uint16_t pkey;
    const uint8_t *gid;
};

static struct cow_key listener_of(const struct report *report)
{
    return (struct cow_key){port_ref_pack(report->port), report->address.qpn};
}

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *bytes)
{
    const struct sa_reporter *reporter = context;
    const struct report *report = request->data;
    const struct cow_entry *given_up = cow_map_find(reporter->given_up, listener_of(report));
    struct umad_sa_packet *packet = bytes;

    (void)attempt;
    if (given_up && report->serial < given_up->value)
        return false;
    *address = report->address;
    packet->mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
    packet->mad_hdr.class_version = UMAD_SA_CLASS_VERSION;
    packet->attr_offset = htobe16(NOTICE_SIZE / 8);
    memcpy(packet->data, report->notice, NOTICE_SIZE);
    return true;
}

struct sa_reporter *sa_reporter_new(unsigned scheduler_id, const struct transport *transport)
{
    struct sa_reporter *reporter = xcalloc(1, sizeof(*reporter));

    reporter->scheduler =
        scheduler_new(scheduler_id, transport, &(struct scheduler_hooks){reporter, compose});
    scheduler_set_windows(reporter->scheduler, WINDOW, WINDOW_PER_PORT);
    return reporter;
}

void sa_reporter_free(struct sa_reporter *reporter)
{
    scheduler_free(reporter->scheduler);
    for (struct report *report = LIST_FIRST(&reporter->reports), *next; report; report = next) {
        next = LIST_NEXT(report, link);
        free(report);
    }
    cow_release(reporter->backlogs);
    cow_release(reporter->subscriptions);
    cow_release(reporter->audiences);
    cow_release(reporter->given_up);
    free(reporter);
}

struct scheduler *sa_reporter_scheduler(const struct sa_reporter *reporter)
{
    return reporter->scheduler;
}

static void report_done(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sa_reporter *reporter = context;
    struct report *report = (struct report *)request->data;

    if (result->error == -ETIMEDOUT) {
        log_verbose("the subscriber at LID %u, QP %u did not answer the Report of trap %u, and "
                    "misses any that were waiting",
                    report->address.lid, report->address.qpn,
                    (unsigned)ib_get(report->notice, NOTICE_TRAP));
        cow_map_put(&reporter->given_up, listener_of(report))->value = reporter->n_made;
    }
    cow_map_put(&reporter->backlogs, port_ref_key(report->port))->value--;
    reporter->n_done++;
    LIST_REMOVE(report, link);
    free(report);
    if (LIST_EMPTY(&reporter->reports))
        cow_replace(&reporter->given_up, NULL);
}

/* Returns false if there is no room for it. */
static bool send_report(struct sa_reporter *reporter, const struct sa_view *view,
                        const struct subscription *to, const uint8_t *notice)
{
    const struct subnet *subnet = view->subnet;
    struct cow_entry *backlog = cow_map_put(&reporter->backlogs, port_ref_key(to->port));

    if (backlog->value >= (scheduler_load(reporter->scheduler) < BACKLOG ? BACKLOG_PER_PORT : 1))
        return false;
    struct report *report = xcalloc(1, sizeof(*report));

    backlog->value++;
    report->serial = reporter->n_made++;
    report->port = to->port;
    report->address = subscription_address(to, subnet_port(subnet, view->self));
    if (!port_ref_equal(subnet_find_lid(subnet, to->address.lid), to->port))
        report->address.lid = subnet_port(subnet, to->port)->lid;
    memcpy(report->notice, notice, NOTICE_SIZE);
    LIST_INSERT_HEAD(&reporter->reports, report, link);
    scheduler_submit(reporter->scheduler, &(struct mad_request){.target = to->port.node,
                                                                .attribute = UMAD_ATTR_NOTICE,
                                                                .method = UMAD_METHOD_REPORT,
                                                                .timeout_ms = TIMEOUT_MS,
                                                                .retries = RETRIES,
                                                                .data = report,
                                                                .done = report_done});
    return true;
}

static bool field_matches(const uint8_t *info, ib_field field, uint64_t any, uint64_t value)
{
    return ib_get(info, field) == any || ib_get(info, field) == value;
}

static bool lid_in_range(const uint8_t *info, uint64_t lid)
{
    uint64_t first = ib_get(info, INFORM_FIRST_LID);

    return first == INFORM_ANY ||
           (first <= lid && lid <= MAX(first, ib_get(info, INFORM_LAST_LID)));
}

/* A GID or a range of LIDs may name the issuer, or the port or group that the notice is about. */
static bool origin_matches(const uint8_t *info, const uint8_t *notice, struct subject subject)
{
    if (ib_get(info, GID_PREFIX) || ib_get(info, GID_GUID))
        return memcmp(info, notice + NOTICE_ISSUER_GID_AT, IB_GID_SIZE) == 0 ||
               memcmp(info, subject.gid, IB_GID_SIZE) == 0;
    return lid_in_range(info, ib_get(notice, NOTICE_ISSUER_LID)) ||
           (subject.port && lid_in_range(info, subject.port->lid));
}

static bool kind_matches(const uint8_t *info, const uint8_t *notice)
{
    uint64_t is_generic = ib_get(notice, NOTICE_IS_GENERIC), trap = ib_get(notice, NOTICE_TRAP);

    return ib_get(info, INFORM_IS_GENERIC) == is_generic &&
           field_matches(info, INFORM_TRAP, is_generic && trap_is_secret(trap) ? trap : INFORM_ANY,
                         trap) &&
           field_matches(info, INFORM_TYPE, INFORM_ANY, ib_get(notice, NOTICE_TYPE)) &&
           field_matches(info, INFORM_PRODUCER, INFORM_ANY_PRODUCER,
                         ib_get(notice, NOTICE_PRODUCER));
}

static bool may_hear(const struct port *subscriber, struct subject subject)
{
    if (!subject.port)
        return port_membership(subscriber, subject.pkey) != MEMBER_NONE;
    return subscriber->guid == subject.port->guid || ports_share_a_key(subscriber, subject.port);
}

static struct audience *audience_new(const struct cow_map *subscriptions, const uint8_t *notice)
{
    struct audience *audience = cow_new(
        sizeof(*audience) + cow_map_count(subscriptions) * sizeof(audience->items[0]), NULL);

    for_each_entry (entry, subscriptions) {
        const struct subscription *subscription = entry->object;

        if (kind_matches(subscription->inform_info, notice))
            audience->items[audience->n++] = subscription;
    }
    audience->n_open = audience->n;
    return audience;
}

static struct audience *audience_of(struct sa_reporter *reporter, const struct subnet *subnet,
                                    const uint8_t *notice)
{
    if (reporter->subscriptions != subnet->subscriptions ||
        cow_map_count(reporter->audiences) > KINDS_REMEMBERED) {
        cow_replace(&reporter->subscriptions, cow_retain(subnet->subscriptions));
        cow_replace(&reporter->audiences, NULL);
    }
    struct cow_entry *entry =
        cow_map_put(&reporter->audiences, (struct cow_key){0, ib_get(notice, NOTICE_KIND)});

    if (!entry->object)
        entry->object = audience_new(subnet->subscriptions, notice);
    struct audience *audience = cow_edit(&entry->object);

    if (audience->n_done != reporter->n_done)
        audience->n_open = audience->n;
    audience->n_done = reporter->n_done;
    return audience;
}

static bool is_told(const struct subnet *subnet, const struct subscription *subscription,
                    const uint8_t *notice, struct subject subject)
{
    const struct node *node = subnet_node(subnet, subscription->port.node);

    return origin_matches(subscription->inform_info, notice, subject) && node &&
           sa_port_is_up(node, subscription->port.port) &&
           may_hear(&node->ports[subscription->port.port], subject);
}

static void report_notice(struct sa_reporter *reporter, const struct sa_view *view,
                          const uint8_t *notice, struct subject subject)
{
    const struct subnet *subnet = view->subnet;
    struct audience *audience = audience_of(reporter, subnet, notice);
    size_t n_open = audience->n_open;

    for (size_t i = n_open; i-- > 0;) {
        const struct subscription *to = audience->items[i];

        if (!is_told(subnet, to, notice, subject) || send_report(reporter, view, to, notice))
            continue;
        audience->items[i] = audience->items[--audience->n_open];
        audience->items[audience->n_open] = to;
    }
    if (audience->n_open < n_open)
        log_warn("%zu subscribers, such as port %s, miss Reports: events come faster than they "
                 "answer",
                 n_open - audience->n_open,
                 port_label(subnet, audience->items[audience->n_open]->port).text);
}

static void report_own_notice(struct sa_reporter *reporter, const struct sa_view *view,
                              unsigned trap, struct subject subject)
{
    const struct port *self = subnet_port(view->subnet, view->self);
    uint8_t notice[NOTICE_SIZE] = {0};

    if (!self)
        return;
    ib_put(notice, NOTICE_IS_GENERIC, 1);
    ib_put(notice, NOTICE_TYPE, TYPE_SUBNET_MANAGEMENT);
    ib_put(notice, NOTICE_PRODUCER, PRODUCER_CLASS_MANAGER);
    ib_put(notice, NOTICE_TRAP, trap);
    ib_put(notice, NOTICE_ISSUER_LID, self->lid);
    memcpy(notice + NOTICE_SUBJECT_AT, subject.gid, IB_GID_SIZE);
    sa_put_gid(notice + NOTICE_ISSUER_GID_AT, view->subnet, self->guid);
    report_notice(reporter, view, notice, subject);
}

void sa_report_port(struct sa_reporter *reporter, const struct sa_view *view,
                    const struct port *port, bool in_service)
{
    uint8_t gid[IB_GID_SIZE];

    sa_put_gid(gid, view->subnet, port->guid);
    report_own_notice(reporter, view, in_service ? TRAP_PORT_IN : TRAP_PORT_OUT,
                      (struct subject){.port = port, .gid = gid});
}

void sa_report_group(struct sa_reporter *reporter, const struct sa_view *view,
                     const struct sa_group_event *event)
{
    report_own_notice(reporter, view, event->created ? TRAP_GROUP_CREATED : TRAP_GROUP_DELETED,
                      (struct subject){.pkey = event->pkey, .gid = event->mgid});
}

void sa_report_trap(struct sa_reporter *reporter, const struct sa_view *view,
                    const uint8_t trap[IB_SMP_DATA_SIZE])
{
    const struct port *issuer =
        subnet_port(view->subnet, subnet_find_lid(view->subnet, ib_get(trap, NOTICE_ISSUER_LID)));
    uint8_t notice[NOTICE_SIZE];

    if (!issuer)
        return;
    memcpy(notice, trap, IB_SMP_DATA_SIZE);
    sa_put_gid(notice + NOTICE_ISSUER_GID_AT, view->subnet, issuer->guid);
    /* The wrong key may be our own, old or new. */
    if (ib_get(notice, NOTICE_IS_GENERIC) && ib_get(notice, NOTICE_TRAP) == TRAP_BAD_M_KEY)
        ib_put(notice, NOTICE_256_M_KEY, 0);
    report_notice(reporter, view, notice,
                  (struct subject){.port = issuer, .gid = notice + NOTICE_ISSUER_GID_AT});
}
