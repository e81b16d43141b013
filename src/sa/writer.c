/* The SA's edits of the live subnet, in batches. */
#include "writer.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <string.h>

static void note_group_event(void *context, const struct mcast_group *group, bool created)
{
    struct sa_writer *writer = context;
    struct sa_group_event event = {.pkey = group->pkey, .created = created};

    log_verbose("multicast group %s %s, with MLID 0x%04x", mcast_mgid_text(group->mgid).text,
                created ? "created" : "deleted", group->mlid);
    memcpy(event.mgid, group->mgid, sizeof(event.mgid));
    if (cow_map_count(writer->subnet->subscriptions))
        array_push(&writer->events.list, event);
}

struct sa_writer *sa_writer_new(void)
{
    struct sa_writer *writer = xcalloc(1, sizeof(*writer));

    writer->mcast = mcast_new(note_group_event, writer);
    return writer;
}

void sa_writer_free(struct sa_writer *writer)
{
    const void *held[] = {
        writer->seen_services,         writer->services_by_port, writer->seen_subscriptions,
        writer->subscriptions_by_port, writer->seen_nodes,       writer->nodes_with_aliases,
        writer->refused_again,
    };

    for (size_t i = 0; i < COUNT_OF(held); i++)
        cow_release(held[i]);
    mcast_free(writer->mcast);
    array_free(&writer->events.list);
    free(writer);
}

void sa_writer_begin(struct sa_writer *writer, struct subnet *subnet, const struct config *config,
                     int64_t now_at_ms)
{
    writer->subnet = subnet;
    writer->config = config;
    writer->now_at_ms = now_at_ms;
    writer->n_causes = 0;
    if (subnet->services != writer->seen_services)
        services_index(writer);
    if (subnet->subscriptions != writer->seen_subscriptions)
        subscriptions_index(writer);
    cow_replace(&writer->seen_services, NULL);
    cow_replace(&writer->seen_subscriptions, NULL);
    aliases_watch(writer);
    mcast_begin(writer->mcast, subnet, config);
}

void sa_forget_nodes(struct sa_writer *writer)
{
    cow_replace(&writer->seen_nodes, NULL);
    mcast_forget_nodes(writer->mcast);
}

void sa_writer_end(struct sa_writer *writer)
{
    mcast_end(writer->mcast);
    writer->seen_services = cow_retain(writer->subnet->services);
    writer->seen_subscriptions = cow_retain(writer->subnet->subscriptions);
    writer->subnet = NULL;
    writer->config = NULL;
}

static void write_to(struct sa_writer *writer, const struct subnet *subnet, bool frozen,
                     const struct sa_request *request, struct sa_reply *reply)
{
    struct query query = {.subnet = subnet,
                          .config = writer->config,
                          .writer = writer,
                          .frozen = frozen,
                          .now_at_ms = writer->now_at_ms};

    query_answer(&query, request, reply);
}

void sa_write(struct sa_writer *writer, const struct sa_request *request, struct sa_reply *reply)
{
    write_to(writer, writer->subnet, false, request, reply);
}

void sa_write_nothing_new(struct sa_writer *writer, const struct subnet *durable,
                          const struct sa_request *request, struct sa_reply *reply)
{
    struct sa_reply from_disk = {0};

    write_to(writer, writer->subnet, true, request, reply);
    if (reply->length == 0 || reply->packet.mad_hdr.status != SA_OK)
        return;
    if (durable)
        write_to(writer, durable, true, request, &from_disk);
    if (memcmp(&from_disk.packet, &reply->packet, sizeof(reply->packet)) != 0) {
        reply->packet.mad_hdr.status = htobe16(SA_NO_RESOURCES);
        memcpy(reply->packet.data, request->packet.data, sizeof(reply->packet.data));
    }
}

bool writer_has_room(const struct query *query, struct port_ref port, size_t held, unsigned limit,
                     const char *option)
{
    if (held < limit)
        return true;
    log_warn("port %s has reached %s (%u), so its request is refused; raise the limit if the host "
             "really needs more",
             port_label(query->subnet, port).text, option, limit);
    return false;
}

void sa_expire(struct sa_writer *writer)
{
    int64_t lapse_at_ms = mcast_next_expiry_at_ms(writer->mcast);

    if (lapse_at_ms && lapse_at_ms <= writer->now_at_ms) {
        writer_explain(writer, "ports that reregistered did not rejoin");
        mcast_expire(writer->mcast, writer->now_at_ms);
    }
    services_expire(writer);
}

int64_t sa_next_expiry_at_ms(const struct sa_writer *writer)
{
    int64_t lapse = whole_second_at_ms(mcast_next_expiry_at_ms(writer->mcast));
    int64_t lease = writer->next_lease_end_at_ms;

    return lapse && lease ? MIN(lapse, lease) : MAX(lapse, lease);
}

void sa_port_gone(struct sa_writer *writer, struct port_ref end_port)
{
    mcast_drop_port(writer->mcast, end_port, 0);
    services_drop_port(writer, end_port);
    subscriptions_drop_port(writer, end_port);
    aliases_drop_port(writer, end_port);
    subnet_clear_note(writer->subnet, NOTE_JOIN_REFUSED, end_port);
}

void sa_port_reregisters(struct sa_writer *writer, struct port_ref end_port)
{
    mcast_make_provisional(writer->mcast, end_port, writer->now_at_ms);
}

void sa_follow_policy(struct sa_writer *writer)
{
    mcast_follow_policy(writer->mcast);
}

void sa_plan_tree_cuts(struct sa_writer *writer, struct outbox *out)
{
    mcast_plan_cuts(writer->mcast, out);
}

void sa_plan_tables(struct sa_writer *writer, struct outbox *out)
{
    mcast_plan(writer->mcast, out);
    aliases_plan(writer, out);
}

uint16_t sa_mft_top(const struct sa_writer *writer)
{
    return mcast_top(writer->mcast);
}

struct sa_cause sa_writer_cause(const struct sa_writer *writer)
{
    struct sa_cause cause = writer->n_causes ? writer->first_cause : (struct sa_cause){""};

    if (writer->n_causes > 1)
        text_append(cause.text, sizeof(cause.text), ", and %zu more from hosts",
                    writer->n_causes - 1);
    return cause;
}

struct sa_group_events *sa_writer_events(struct sa_writer *writer)
{
    return &writer->events;
}
