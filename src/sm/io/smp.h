/* Directed-route SMPs to the subnet's nodes.
 *   (1) The route and the M_Key are chosen anew for each attempt.
 *   (2) No Set leaves unless the lease is fresh; it fails with -EHOSTUNREACH instead.
 *   (3) Each callback runs once, with the struct sm as its context, unless sm->smps is cancelled.
 */
#pragma once

#include "paths.h"

/* What this layer asks of the one that finds cables, and tells it. */
struct smp_hooks {
    /* Then reads may meet at a switch that has no name yet. */
    bool (*is_exploring)(const struct sm *sm);
    bool (*has_probed)(const struct sm *sm, struct port_ref exit); /* Then a probe is not sent. */
    /* A reply has shown that this port's cable leads elsewhere than we thought. */
    void (*cable_moved)(struct sm *sm, struct port_ref exit, bool carried_set);
};

NEVER_NULL struct scheduler *smp_scheduler_new(struct sm *sm);

void smp_get(struct sm *sm, struct port_ref ref, uint16_t attribute, uint32_t modifier,
             mad_done *done, uint64_t tag);
void smp_get_port_info(struct sm *sm, struct port_ref ref, mad_done *done, uint64_t tag);
void smp_get_block(struct sm *sm, struct port_ref ref, enum table_kind kind, uint32_t block,
                   mad_done *done, uint64_t tag);
/* Asks whatever is behind a port for its NodeInfo. */
void smp_probe(struct sm *sm, struct port_ref exit, mad_done *done, uint64_t tag);
/* The write must last until the callback. */
void smp_set(struct sm *sm, const struct write *write, mad_done *done, uint64_t tag);

/* In a callback: the port that the request named, and the attribute (NULL after a failure).
 * smp_answer also learns which M_Key the port holds. */
struct port_ref smp_port(const struct mad_request *request);
const uint8_t *smp_answer(struct sm *sm, const struct mad_request *request,
                          const struct mad_result *result);

/* Fills in an SMP's class and route. */
void smp_address_by_path(const struct dr_path *path, struct ib_address *address, void *packet);
/* Each key gets the configured number of tries, since a wrong one looks like a loss. */
uint8_t smp_retries(const struct sm *sm, unsigned for_one_key);
void smp_change_keys(struct sm *sm, const struct m_key_ring *keys);
void smp_settle_keys(struct sm *sm); /* Reaches SM_M_KEY_SETTLED, once that is so. */
uint64_t smp_key_of(const struct sm *sm, struct port_ref ref);
