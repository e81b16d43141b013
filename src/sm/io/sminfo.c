#include "sminfo.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct facts {
    enum ib_sm_state state;
    unsigned priority, protection;
    uint64_t sm_key;
    struct m_key_ring keys;
    int64_t published_us;
    uint32_t activity; /* ActCount: some SMs give up on a master whose count stands still. */
};

struct sminfo {
    pthread_mutex_t lock;
    struct facts facts;
    _Atomic uint64_t calling_master;
};

struct sminfo *sminfo_new(void)
{
    struct sminfo *sminfo = xcalloc(1, sizeof(*sminfo));

    pthread_mutex_init(&sminfo->lock, NULL);
    return sminfo;
}

void sminfo_free(struct sminfo *sminfo)
{
    pthread_mutex_destroy(&sminfo->lock);
    free(sminfo);
}

void sminfo_publish(struct sm *sm, enum ib_sm_state state)
{
    struct sminfo *sminfo = sm->sminfo;
    const struct options *own = &sm->own_config->options;

    pthread_mutex_lock(&sminfo->lock);
    sminfo->facts = (struct facts){.state = state,
                                   .priority = own->sm_priority,
                                   .protection = sm->config->options.m_key_protection_level,
                                   .sm_key = own->sm_key,
                                   .keys = sm->keys,
                                   .published_us = sm->now_us,
                                   .activity = sminfo->facts.activity + 1};
    pthread_mutex_unlock(&sminfo->lock);
}

static struct facts read_facts(struct sminfo *sminfo)
{
    pthread_mutex_lock(&sminfo->lock);
    sminfo->facts.activity++;
    struct facts facts = sminfo->facts;

    pthread_mutex_unlock(&sminfo->lock);
    return facts;
}

static void encode(const struct sm *sm, const struct facts *facts, uint8_t *attribute)
{
    memset(attribute, 0, IB_SMP_DATA_SIZE);
    ib_put(attribute, SMI_GUID, sm->env.port_guid);
    ib_put(attribute, SMI_SM_KEY, facts->sm_key);
    ib_put(attribute, SMI_ACTIVITY, facts->activity);
    ib_put(attribute, SMI_PRIORITY, facts->priority);
    ib_put(attribute, SMI_STATE, facts->state);
}

void sminfo_fill(struct sm *sm, enum ib_sm_state state, uint8_t *attribute)
{
    struct facts facts = read_facts(sm->sminfo);

    facts.state = state;
    encode(sm, &facts, attribute);
}

/* While the key is being changed, another SM may still be using the old one. */
static bool carries_key(const struct m_key_ring *keys, const struct mad *request)
{
    uint64_t key = be64toh(((const struct umad_smp *)request->data)->mkey);

    return keys->keys[0] == 0 || key == keys->keys[0] ||
           (keys->changing && keys->n > 1 && key == keys->keys[1]);
}

bool sminfo_may_set(const struct sm *sm, const struct mad *request)
{
    return carries_key(&sm->keys, request);
}

static void reply(struct sm *sm, const struct mad *request, const struct facts *facts,
                  uint16_t status)
{
    struct umad_smp smp = *(const struct umad_smp *)request->data;
    struct mad mad = {.address = request->address, .data = &smp, .length = sizeof(smp)};

    if (smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
        status |= UMAD_SMP_DIRECTION;
        mad.address = (struct ib_address){.lid = IB_LID_PERMISSIVE};
    }
    smp.method = UMAD_METHOD_GET_RESP;
    smp.status = htobe16(status);
    encode(sm, facts, smp.data);
    transport_send(&sm->env.transport, &mad, 0);
}

void sminfo_reply(struct sm *sm, const struct mad *request, uint16_t status)
{
    struct facts facts = read_facts(sm->sminfo);

    reply(sm, request, &facts, status);
}

uint64_t sminfo_take_calling_master(struct sm *sm)
{
    return atomic_exchange(&sm->sminfo->calling_master, 0);
}

void sm_answer_poll(struct sm *sm, const struct mad *mad)
{
    struct facts facts = read_facts(sm->sminfo);
    bool keyed = carries_key(&facts.keys, mad);
    const uint8_t *caller = ((const struct umad_smp *)mad->data)->data;

    /* Without the M_Key: no answer at level 2, and no SM_Key at 1 (OpenSM's osm_sminfo_rcv.c). */
    if (!keyed && facts.protection >= 2)
        return;
    if (facts.state == IB_SM_MASTER && ib_get(caller, SMI_STATE) == IB_SM_MASTER &&
        ib_get(caller, SMI_SM_KEY) == facts.sm_key)
        sm->sminfo->calling_master = ib_get(caller, SMI_GUID);
    if (!keyed && facts.protection == 1)
        facts.sm_key = 0;
    /* NotActive, because an SM that is merely Discovering is waited for by those it outranks. */
    if (facts.state == IB_SM_MASTER &&
        sm->env.now_us(sm->env.context) - facts.published_us > SMINFO_OWNER_PATIENCE_US)
        facts.state = IB_SM_NOT_ACTIVE;
    reply(sm, mad, &facts, 0);
}
