/* Our own SMInfo, as other SMs see it. The owner publishes under a lock, and the polls' thread
 * answers from that alone, so a busy owner is never taken for dead. Every call here is the owner's:
 * that thread enters only by sm_answer_poll. */
#pragma once

#include "../core.h"

/* The length of silence from the owner after which we no longer claim to be master. */
#define SMINFO_OWNER_PATIENCE_US (2 * US_PER_S)

NEVER_NULL struct sminfo *sminfo_new(void);
void sminfo_free(struct sminfo *sminfo);

/* Says what to answer from now on, and shows that the owner is making progress. */
void sminfo_publish(struct sm *sm, enum ib_sm_state state);
void sminfo_fill(struct sm *sm, enum ib_sm_state state, uint8_t *attribute);
/* SMInfo bypasses the port's own agent, so the M_Key is ours to check. */
bool sminfo_may_set(const struct sm *sm, const struct mad *request);
void sminfo_reply(struct sm *sm, const struct mad *request, uint16_t status);
/* The GUID of an SM that has polled us, master to master, since this was last asked; or 0. */
uint64_t sminfo_take_calling_master(struct sm *sm);
