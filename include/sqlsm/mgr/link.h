/* The link manager: PortInfo and SwitchInfo. A field that a device has answered with another value
 * is not asked for again, until we want something else there or the device's value changes. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"

struct link_goal {
    const struct subnet *subnet;
    const struct config *config;
    uint16_t sm_lid, lft_top, mft_top;
    /* Hosts rejoin as soon as they are told to, so Active ones are told only once the SA serves. */
    bool sa_serves;
};

/* Each of these fills `set`, all but the M_Key, and returns true if a Set is needed. */
bool link_plan_switch(const struct link_goal *goal, const struct node *node, uint8_t *set);
/* The Set asks for PortState Down if the link must restart for it to take effect. */
bool link_plan_port(const struct link_goal *goal, const struct node *node, unsigned port,
                    uint8_t *set);
/* `state` is IB_ARMED or IB_ACTIVE. Only a port that is ready for it, with its peer, gets one. */
bool link_plan_state(const struct subnet *subnet, const struct node *node, unsigned port,
                     enum ib_port_state state, uint8_t *set);
uint32_t link_set_modifier(const struct node *node, unsigned port);

/* Take in what a device has said, editing only what differs. */
void link_read_switch(struct subnet *subnet, node_id id, const uint8_t *switch_info);
void link_read_port(struct subnet *subnet, struct port_ref ref, const uint8_t *port_info);
void link_record_rate(struct subnet *subnet, struct port_ref ref); /* As its cable's best. */
bool link_port_differs(const struct port *port, const uint8_t *port_info);
bool link_port_drifted(const struct port *port, const uint8_t *port_info); /* In what we set. */
/* "PortInfo (LID 5 -> 77)", never with the M_Key. The caller frees it. */
char *link_describe_drift(const struct port *port, const uint8_t *port_info);
char *link_describe_switch_drift(const struct node *node, const uint8_t *switch_info);
bool link_switch_drifted(const struct node *node, const uint8_t *switch_info);

/* After taking in the reply to a planned Set: remember what the device did not keep. A port's
 * addresses are never given up on: the result is false if it did not keep those. `set` is NULL if
 * the Set is long past. */
void link_confirm_switch(const struct link_goal *goal, struct subnet *subnet, node_id id);
bool link_confirm_port(const struct link_goal *goal, struct subnet *subnet, struct port_ref ref,
                       const uint8_t *set);
