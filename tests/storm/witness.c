/* Watches what the SMs send. Hosts that rejoin and ports that are read back can hide a broken rule
 * from the final checks, so these rules are checked at the moment of sending:
 *   (1) A LID or a join is on disk before anyone hears of it; on both disks, while in step.
 *   (2) A master that has been replaced sends no Set.
 *   (3) While the disks are sound, the intent to overwrite a stored LFT block is on disk first.
 *   (4) A floating SM LID is on one Active port of a connected subnet. */
#include "storm/floating.h"

#include <arpa/inet.h>
#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <string.h>

/* With any of these, two SMs may each be right to lead, unable to hear the other. */
#define MAY_DIVIDE                                                                                 \
    (1u << TROUBLE_WEATHER | 1u << TROUBLE_CABLES | 1u << TROUBLE_MOVES | 1u << TROUBLE_REBOOTS |  \
     1u << TROUBLE_SPLITS)

static void require_row(struct sim_sm *sm, const char *what, const char *sql)
{
    struct sim_sm *const holders[] = {sm, sm->partner};
    size_t n = sm->pair.in_step && sm->partner->pair.in_step ? 2 : 1;

    for (size_t i = 0; i < n; i++)
        if (!*sim_sql(holders[i], "%s", sql))
            sim_fail(sm->sim, "%s announced %s before the database on %s had it: %s",
                     sm->port->device->name, what, holders[i]->port->device->name, sql);
}

static void see_lid(struct storm *storm, unsigned sm, unsigned lid)
{
    if (lid == 0 || lid >= WITNESSED_LIDS || storm->lid_seen[sm][lid])
        return;
    char *sql = xasprintf("SELECT 1 FROM known_ports WHERE lid = %u", lid);

    require_row(storm->sms[sm], "a LID", sql);
    storm->lid_seen[sm][lid] = true;
    free(sql);
}

static bool awaits_join(const struct host *host, const uint8_t *mgid)
{
    for_each_item (group, &host->groups)
        if (memcmp((*group)->mgid, mgid, IB_GID_SIZE) == 0)
            return (*group)->wanted && (*group)->busy && !(*group)->leaves_left;
    return false;
}

static void see_join(struct storm *storm, unsigned sm, const uint8_t *record)
{
    uint64_t guid = ib_get(record + IB_GID_SIZE, IB_FIELD(64, 64));
    char mgid[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, record, mgid, sizeof(mgid));
    for_each_item (host, &storm->hosts) {
        if ((*host)->ports[1].guid != guid || !awaits_join((*host)->ports[1].host, record))
            continue;
        char *sql = xasprintf(
            "SELECT 1 FROM mcast_members WHERE mgid = '%s' AND port_guid = '0x%016" PRIx64 "'",
            mgid, guid);

        require_row(storm->sms[sm], "a join", sql);
        free(sql);
    }
}

static void see_set(struct storm *storm, unsigned sm)
{
    unsigned masterships = storm->sms[sm]->reached[SM_BECAME_MASTER];

    if (!(storm->troubles & MAY_DIVIDE) && storm->last_writer == storm->sms[!sm] &&
        storm->masterships_at_last_set[sm] == masterships)
        sim_fail(storm->sim, "%s sent a Set after it was replaced",
                 storm->sms[sm]->port->device->name);
    storm->last_writer = storm->sms[sm];
    storm->masterships_at_last_set[sm] = masterships;
}

/* Which switch it is for is not worked out: some switch's rows must allow for it. */
static void see_routes(struct storm *storm, unsigned sm, uint32_t block)
{
    if (has_trouble(storm, TROUBLE_DISK))
        return;
    char *sql = xasprintf("SELECT 1 FROM intent WHERE block_flags NOTNULL UNION ALL "
                          "SELECT 1 FROM port p WHERE port = 0 AND NOT EXISTS "
                          "(SELECT 1 FROM lft_block WHERE node = p.node AND block = %u) LIMIT 1",
                          block);

    require_row(storm->sms[sm], "new routes", sql);
    free(sql);
}

bool witness(void *context, const struct device_port *from, const struct mad *mad)
{
    struct storm *storm = context;
    const struct umad_hdr *header = mad->data;
    unsigned sm = from == storm->sms[1]->port, attribute = be16toh(header->attr_id);

    floating_check(storm);
    if (header->mgmt_class == UMAD_CLASS_SUBN_ADM) {
        if (header->method == UMAD_METHOD_GET_RESP && attribute == UMAD_SA_ATTR_MCMEMBER_REC &&
            !header->status)
            see_join(storm, sm, ((const struct umad_sa_packet *)mad->data)->data);
    } else if (header->method == UMAD_METHOD_SET && attribute != UMAD_SM_ATTR_SM_INFO) {
        see_set(storm, sm);
        if (header->mgmt_class != UMAD_CLASS_CONG_MGMT && attribute == UMAD_SM_ATTR_LINEAR_FT)
            see_routes(storm, sm, be32toh(header->attr_mod));
        if (header->mgmt_class != UMAD_CLASS_CONG_MGMT && attribute == UMAD_SM_ATTR_PORT_INFO)
            see_lid(storm, sm,
                    (unsigned)ib_get(((const struct umad_smp *)mad->data)->data, PI_LID));
    }
    return true;
}
