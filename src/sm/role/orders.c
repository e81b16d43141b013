/* The orders of other SMs: Sets of SMInfo. */
#include "../discover/discovery.h"
#include "../io/sminfo.h"
#include "parts.h"
#include "sqlsm/base/log.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>

#define HANDOVER_RETRIES_US (5 * US_PER_S) /* For so long, another handover is the same one. */

static void acknowledged(void *context, const struct mad_request *request,
                         const struct mad_result *result)
{
    (void)context, (void)request, (void)result;
}

static void accept_handover(struct sm *sm, uint64_t from)
{
    struct role *role = sm->role;

    if (role->state == ROLE_STANDBY) {
        log_info("0x%016" PRIx64 " has handed the subnet over", from);
        role_start_over(sm);
        role->cause = CAUSE_HANDOVER;
        role->silent_since_us = sm->now_us;
        role_enter(sm, ROLE_READING_OWN_PORT, IB_SM_MASTER);
    } else if (role_is_leading(sm) || role->state == ROLE_RIVALLED) {
        role->next_poll_us = role->due_us = sm->now_us;
        if (role->cause != CAUSE_HANDOVER ||
            sm->now_us - role->silent_since_us > HANDOVER_RETRIES_US)
            discovery_after_merge(sm);
        else
            role_look_for_sm(sm, from);
    }
    if (election_find(sm, from))
        election_order(sm, from, IB_ACKNOWLEDGE, acknowledged);
}

/* Which order counts in which state is as in OpenSM (osm_sm_state_mgr.c). */
static bool obey(struct sm *sm, uint32_t order, const uint8_t *sender)
{
    enum role_state state = sm->role->state;
    uint64_t guid = ib_get(sender, SMI_GUID), own_key = sm->own_config->options.sm_key;

    if (order != IB_ACKNOWLEDGE && ib_get(sender, SMI_STATE) != IB_SM_MASTER)
        return false;
    if (own_key && ib_get(sender, SMI_SM_KEY) != own_key) {
        log_warn("refused an SMInfo order from 0x%016" PRIx64 ": its SM_Key is not ours", guid);
        return false;
    }
    if (order == IB_HANDOVER && sm->state != IB_SM_NOT_ACTIVE) {
        accept_handover(sm, guid);
    } else if (order == IB_DISABLE && state == ROLE_STANDBY) {
        log_warn("disabled by the master 0x%016" PRIx64, guid);
        role_drop_subnet(sm);
        role_enter(sm, ROLE_INACTIVE, IB_SM_NOT_ACTIVE);
    } else if (order == IB_STANDBY && state == ROLE_INACTIVE && election_find(sm, guid)) {
        role_stand_by(sm, guid);
    } else if ((order == IB_STANDBY && state == ROLE_INACTIVE) ||
               (order == IB_DISCOVER && state == ROLE_STANDBY)) {
        role_start_over(sm);
    } else {
        return order == IB_ACKNOWLEDGE && sm->state == IB_SM_STANDBY;
    }
    return true;
}

void role_take_order(struct sm *sm, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;

    if (sminfo_may_set(sm, mad))
        sminfo_reply(sm, mad,
                     obey(sm, be32toh(smp->attr_mod), smp->data) ? 0
                                                                 : UMAD_STATUS_INVALID_ATTR_VALUE);
}
