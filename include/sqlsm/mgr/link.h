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
/* PortState is left at "no change", as ibportstate leaves it. Polling restarts a link that is up.
 */
void link_plan_physical_state(const struct port *port, enum ib_physical_state state, uint8_t *set);
/* PortInfo's modifier, for Gets and Sets. Without this bit a port may hide its extended speeds;
 * with it, one that has none may refuse. */
#define LINK_EXTENDED_SPEEDS (1u << 31)
uint32_t link_modifier(const struct node *node, unsigned port);
/* Whether a Set of ours that restarts this cable's link was under way, so that its fall is no loss.
 */
bool link_was_restarted(const struct subnet *subnet, const struct config *config,
                        struct port_ref end);
/* Such a Set has been sent, answered or not. After a few, a port in Init is set without one. */
void link_count_restart(struct subnet *subnet, struct port_ref ref);
/* Logs how many links are not given what the options ask for, and why. */
void link_warn_of_unmet_options(const struct subnet *subnet, const struct config *config);

/* What a port that takes the whole of a Set would answer. */
void link_expect_reply(const struct port *port, const uint8_t *set, uint8_t *reply);

/* Take in what a device has said, editing only what differs. */
void link_read_switch(struct subnet *subnet, node_id id, const uint8_t *switch_info);
void link_read_port(struct subnet *subnet, struct port_ref ref, const uint8_t *port_info);
/* As its cable's best, if it is that, or if it is all that the ports are now allowed. */
void link_record_rate(struct subnet *subnet, struct port_ref ref);
/* The best that both ends of this live cable have enabled. */
struct ib_link_rate link_enabled_rate(const struct subnet *subnet, struct port_ref ref);
bool link_port_differs(const struct port *port, const uint8_t *port_info);
bool link_port_drifted(const struct port *port, const uint8_t *port_info); /* In what we set. */
/* "PortInfo (LID 5 -> 77)", never with the M_Key. The caller frees it. */
char *link_describe_drift(const struct port *port, const uint8_t *port_info);
char *link_describe_switch_drift(const struct node *node, const uint8_t *switch_info);
bool link_switch_drifted(const struct node *node, const uint8_t *switch_info);

/* After taking in the reply to a planned Set: remember what the device did not keep. A port's
 * addresses are never given up on: the result is false if it did not keep those, or needs
 * another MTU or other VLs by now. `set` is NULL if the Set is long past. */
void link_confirm_switch(const struct link_goal *goal, struct subnet *subnet, node_id id);
bool link_confirm_port(const struct link_goal *goal, struct subnet *subnet, struct port_ref ref,
                       const uint8_t *set);
/* The same for a Set that has restarted the link, whose reply is not taken in. */
void link_confirm_restart(const struct link_goal *goal, struct subnet *subnet, struct port_ref ref,
                          const uint8_t *set, const uint8_t *reply);
