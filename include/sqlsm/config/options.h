/* The value of every option. Names and meanings are OpenSM's wherever it has the option; the
 * option table has the defaults, ranges and explanations. Strings are NULL when unset. */
#pragma once

#include "sqlsm/base/util.h"

enum qos_port_kind { QOS_CA, QOS_SWITCH_PORT0, QOS_SWITCH_EXTERNAL, QOS_ROUTER, QOS_PORT_KINDS };

/* With the general qos_ options and the defaults already filled in. */
struct qos_options {
    unsigned max_vls; /* A count, 1 to 15. */
    unsigned high_limit;
    uint8_t sl2vl[16];
    struct {
        uint8_t vl, weight;
    } vlarb_high[64], vlarb_low[64];
};

enum { CC_TABLE_ENTRIES = 128 };

struct cc_options {
    unsigned sw_control_map, sw_threshold, sw_packet_size, sw_starvation_threshold;
    unsigned sw_starvation_return_delay, sw_marking_rate; /* The delay is shift:2 multiplier:14. */
    uint8_t sw_victim_mask[32], sw_credit_mask[32];       /* In wire order. */
    unsigned ca_port_control, ca_control_map;
    struct {
        unsigned ccti_timer, ccti_increase, trigger_threshold, ccti_min;
    } ca_sl[16];
    unsigned cct_length;
    uint16_t cct[CC_TABLE_ENTRIES];
};

/* For the judgement of cables, which the daemon only stores. */
struct diagnosis_options {
    double error_rate, error_rate_hdr;
    unsigned window_s, recoveries, link_downs, wait_percent, discards, drain_limit;
};

enum part_enforce { ENFORCE_OFF, ENFORCE_IN, ENFORCE_OUT, ENFORCE_BOTH };

struct options {
    /* This SM's own. */
    uint64_t guid;
    const char *db_file, *log_file, *pid_file, *control_group;
    unsigned log_flags, log_max_size;
    bool accum_log_file, daemon, once, sm_inactive;
    unsigned sm_priority, sminfo_polling_timeout, polling_retry_number;
    unsigned sweep_interval; /* Seconds; 0 turns light sweeps off. */
    bool sweep_on_trap, force_heavy_sweep, reassign_lids;
    unsigned scrub_rate; /* Reads a second; 0 turns the scrub off. */
    bool observe;
    unsigned observe_interval; /* Seconds. */
    unsigned observe_rate;     /* MADs a second; 0 is no limit. */
    unsigned max_wire_smps, max_smps_per_node;
    unsigned transaction_timeout, long_transaction_timeout, transaction_retries;
    unsigned max_msg_fifo_timeout, cc_max_outstanding_mads;
    const char *guid2lid_file;
    const char *ha_listen, *ha_peer, *ha_key_file;
    unsigned ha_poll_interval_ms, ha_takeover_ms; /* Polling our partner, and giving it up. */
    unsigned ha_standby_timeout_ms, ha_grace_ms;  /* Dropping a standby, and the wait after it. */
    bool floating_sm_lid;
    unsigned commit_timeout_ms; /* A slower commit counts as a failing disk. */
    unsigned history_max_days, history_max_mib, audit_max_days; /* 0 is no limit. */

    /* Keys: never stored, replicated or logged. */
    uint64_t m_key, sm_key, sa_key, cc_key;

    /* Where policy is read from. */
    const char *partition_config_file, *qos_policy_file, *drain_file, *node_name_map_name;
    const char *cabling_plan_file;
    const char *root_guid_file, *io_guid_file, *cn_guid_file, *guid_routing_order_file, *lfts_file;

    /* Policy: stored, replicated, and kept by a takeover. */
    uint64_t subnet_prefix;
    unsigned m_key_lease_period, m_key_protection_level;
    unsigned lmc, sm_sl, subnet_timeout, packet_life_time, max_op_vls;
    bool lmc_esp0, no_clients_rereg, use_mfttop;
    unsigned vl_stall_count, leaf_vl_stall_count;
    unsigned head_of_queue_lifetime, leaf_head_of_queue_lifetime;
    unsigned local_phy_errors_threshold, overrun_errors_threshold;
    unsigned force_link_speed, force_link_speed_ext, force_link_width;
    unsigned away_grace_period; /* Seconds that an unreachable port keeps its joins. */
    const char *routing_engine;
    bool port_profile_switch_nodes, adopt_routes;
    unsigned part_enforce; /* enum part_enforce, with no_partition_enforcement folded in. */
    bool allow_both_pkeys;
    unsigned max_ports_losing_keys; /* 0 follows the size of the fabric. */
    bool qos, use_optimized_slvl;
    struct qos_options qos_for[QOS_PORT_KINDS];
    bool congestion_control;
    struct cc_options cc;
    struct diagnosis_options diagnosis;
    bool disable_multicast, consolidate_ipv6_snm_req;
    bool ipoib_mcgroup_creation_validation, mcgroup_join_validation;
    int mlid_reserve; /* -1 is 1/64 of the table. */
    unsigned max_groups_per_port, max_services_per_port, max_subscriptions_per_port;
    unsigned sm_assigned_guid;
    unsigned max_rate_enum; /* With use_original_extended_sa_rates_only folded in. */
};

/* The rate code to give out in place of this one, under max_rate_enum. */
unsigned options_cap_rate(const struct options *options, unsigned rate_code);
