#include "option_table.h"

#include "sqlsm/config/config.h"

enum { HOUR_MS = 3600 * 1000 };

#define AT(field) offsetof(struct settings, field)
#define OPTION(field) #field, AT(options.field)
#define ROW(...) SECTION(NULL, __VA_ARGS__)
#define SECTION(heading, ...)                                                                      \
    {                                                                                              \
        __VA_ARGS__, heading                                                                       \
    }
#define QOS_ROW(prefix, kind, ports, field, ...)                                                   \
    ROW("qos_" prefix "_" #field, AT(qos_for[kind].field), SCOPE_POLICY, __VA_ARGS__,              \
        "Takes the place of qos_" #field " for " ports ".")
#define QOS_ROWS(...)                                                                              \
    QOS_ROW(__VA_ARGS__, max_vls, TYPE_NUMBER, 0, 255, "0"),                                       \
        QOS_ROW(__VA_ARGS__, high_limit, TYPE_NUMBER, -1, 255, "-1"),                              \
        QOS_ROW(__VA_ARGS__, vlarb_high, TYPE_VLARB, 0, 0, UNSET),                                 \
        QOS_ROW(__VA_ARGS__, vlarb_low, TYPE_VLARB, 0, 0, UNSET),                                  \
        QOS_ROW(__VA_ARGS__, sl2vl, TYPE_SL2VL, 0, 0, UNSET)

/* Name and field, scope, type, least and greatest value, default, explanation. */
const struct option_row option_rows[] = {

    SECTION(
        "This subnet manager", OPTION(guid), SCOPE_START, TYPE_HEX64, 0, 0, "0",
        "The GUID of the local port to run on. 0 picks the port that last ran on this database, "
        "even without a link; or else the first InfiniBand port that has a link and can run a "
        "subnet manager. If several can and none has a link, the daemon refuses to start."),
    ROW(OPTION(db_file), SCOPE_START, TYPE_TEXT, 1, 0, CONFIG_DEFAULT_DB_FILE,
        "The database. Each subnet manager needs its own, on a local file system."),
    ROW(OPTION(pid_file), SCOPE_START, TYPE_TEXT, 0, 0, UNSET, "Where to write the process id."),
    ROW(OPTION(control_group), SCOPE_OWN, TYPE_GROUP, 0, 0, UNSET,
        "The group whose members may change the fabric with smctl as root "
        "may. It cannot be the group of the database's readers."),
    ROW(OPTION(daemon), SCOPE_START, TYPE_BOOL, 0, 0, "FALSE",
        "Go into the background after starting."),
    ROW(OPTION(once), SCOPE_START, TYPE_BOOL, 0, 0, "FALSE", "Bring the subnet up, then exit."),
    ROW(OPTION(guid2lid_file), SCOPE_START, TYPE_TEXT, 0, 0, DEFAULT_GUID2LID_FILE,
        "OpenSM's LID cache, for ports that the database does not know yet. OSM_CACHE_DIR moves "
        "the default, as it does for OpenSM."),
    ROW(OPTION(reassign_lids), SCOPE_START, TYPE_BOOL, 0, 0, "FALSE",
        "Give every port a new LID at start-up. This breaks running traffic."),

    SECTION("Log", OPTION(log_file), SCOPE_START, TYPE_TEXT, 1, 0, "/var/log/sqlsm/sqlsm.log",
            "The log."),
    ROW(OPTION(log_flags), SCOPE_OWN, TYPE_HEX, 0, 255, "0x03",
        "What to log: 0x01 errors, 0x02 events, 0x04 detail, 0x08 and above debugging."),
    ROW(OPTION(log_max_size), SCOPE_OWN, TYPE_NUMBER, 0, INT32_MAX, "0",
        "The most MiB that the log may hold. 0 is no limit."),
    ROW(OPTION(accum_log_file), SCOPE_START, TYPE_BOOL, 0, 0, "TRUE",
        "Add to the log at start-up, instead of emptying it."),

    SECTION("Sweeps and management packets", OPTION(sweep_interval), SCOPE_OWN, TYPE_NUMBER, 0,
            INT32_MAX, "10", "Seconds between light sweeps. 0 turns them off."),
    ROW(OPTION(sweep_on_trap), SCOPE_OWN, TYPE_BOOL, 0, 0, "TRUE",
        "Look at a switch as soon as it reports a change."),
    ROW(OPTION(force_heavy_sweep), SCOPE_OWN, TYPE_BOOL, 0, 0, "FALSE",
        "Walk the whole fabric at every sweep."),
    ROW(OPTION(scrub_rate), SCOPE_OWN, TYPE_NUMBER, 0, 1000000, "300",
        "Reads a second by the scrub, which finds and repairs tables that have drifted. 0 turns"
        " it off."),
    ROW(OPTION(max_wire_smps), SCOPE_OWN, TYPE_NUMBER, 0, INT32_MAX, "64",
        "The most SMPs in flight. 0, or more than 4096, means 4096. A file written by OpenSM "
        "says 4, which makes a large fabric slow to come up: raise it."),
    ROW(OPTION(max_smps_per_node), SCOPE_OWN, TYPE_NUMBER, 1, 255, "2",
        "The most SMPs in flight to one node."),
    ROW(OPTION(transaction_timeout), SCOPE_OWN, TYPE_NUMBER, 1, HOUR_MS, "200",
        "Milliseconds to wait for a reply."),
    ROW(OPTION(long_transaction_timeout), SCOPE_OWN, TYPE_NUMBER, 1, HOUR_MS, "500",
        "Milliseconds to wait for the reply to a slow request, such as an optimized SL2VL Set."),
    ROW(OPTION(transaction_retries), SCOPE_OWN, TYPE_NUMBER, 0, 1000, "3",
        "How many times to send a request again before giving it up."),

    SECTION("Observing", OPTION(observe), SCOPE_START, TYPE_BOOL, 0, 0, "FALSE",
            "Follow a subnet that another SM manages, and change nothing in it."),
    ROW(OPTION(observe_interval), SCOPE_OWN, TYPE_NUMBER, 1, 86400, "30",
        "Seconds of rest between an observer's passes."),
    ROW(OPTION(observe_rate), SCOPE_OWN, TYPE_NUMBER, 0, 1000000, "5000",
        "The most MADs a second when only reading the fabric. 0 is no limit."),

    SECTION("Election and failover", OPTION(sm_priority), SCOPE_OWN, TYPE_NUMBER, 0, 15, "0",
            "The highest priority becomes master; between equals, the lowest GUID."),
    ROW(OPTION(sm_inactive), SCOPE_START, TYPE_BOOL, 0, 0, "FALSE",
        "Start in the Not Active state, and stay out of elections."),
    ROW(OPTION(sminfo_polling_timeout), SCOPE_OWN, TYPE_NUMBER, 1, HOUR_MS, "10000",
        "Milliseconds between polls of a master that is not our partner."),
    ROW(OPTION(polling_retry_number), SCOPE_OWN, TYPE_NUMBER, 0, 1000, "4",
        "How many of those polls may go unanswered before a takeover."),
    ROW(OPTION(ha_listen), SCOPE_START, TYPE_ADDRESS, 0, 0, UNSET,
        "Where to listen for the partner that shares our database. Unless this is set, nothing "
        "listens."),
    ROW(OPTION(ha_peer), SCOPE_START, TYPE_ADDRESS, 0, 0, UNSET, "The partner's ha_listen."),
    ROW(OPTION(ha_key_file), SCOPE_START, TYPE_TEXT, 0, 0, UNSET,
        "A file with the secret that the partners share. ha_listen and ha_peer need it."),
    ROW(OPTION(ha_poll_interval_ms), SCOPE_OWN, TYPE_NUMBER, 1, HOUR_MS, "200",
        "Milliseconds between polls of our partner while it is master."),
    /* A master checks that it still is one only after a pause of 450 ms. */
    ROW(OPTION(ha_takeover_ms), SCOPE_OWN, TYPE_NUMBER, 500, HOUR_MS, "1200",
        "Milliseconds of silence from our partner before we take over."),
    ROW(OPTION(ha_standby_timeout_ms), SCOPE_OWN, TYPE_NUMBER, 1, HOUR_MS, "1000",
        "Milliseconds that a master waits for its standby before dropping it."),
    ROW(OPTION(ha_grace_ms), SCOPE_OWN, TYPE_NUMBER, 50, HOUR_MS, "2000",
        "Milliseconds after losing its standby in which a master promises nothing new."),
    ROW(OPTION(floating_sm_lid), SCOPE_OWN, TYPE_BOOL, 0, 0, "FALSE",
        "At a takeover, exchange LIDs with our partner's port, so that hosts are told nothing. "
        "Both partners need it, on ports that carry nothing but the SM."),

    SECTION("Database", OPTION(commit_timeout_ms), SCOPE_OWN, TYPE_NUMBER, 1, HOUR_MS, "5000",
            "A commit that takes more milliseconds than this counts as a failing disk."),
    ROW(OPTION(history_max_days), SCOPE_OWN, TYPE_NUMBER, 0, 36500, "90",
        "Days of history to keep. 0 is no limit."),
    ROW(OPTION(history_max_mib), SCOPE_OWN, TYPE_NUMBER, 0, INT32_MAX, "2048",
        "MiB of history to keep. 0 is no limit."),
    ROW(OPTION(audit_max_days), SCOPE_OWN, TYPE_NUMBER, 0, 36500, "0",
        "Days to keep the history of partition membership and configuration loads. 0 is for "
        "ever."),

    SECTION("Keys", OPTION(m_key), SCOPE_KEY, TYPE_HEX64, 0, 0, "0",
            "The key that ports demand of a subnet manager. 0 is none."),
    ROW(OPTION(m_key_protection_level), SCOPE_POLICY, TYPE_NUMBER, 0, 3, "0",
        "Without the M_Key: 0 allows reads, 1 allows reads but hides the key, 2 and 3 allow "
        "nothing."),
    ROW(OPTION(m_key_lease_period), SCOPE_POLICY, TYPE_NUMBER, 0, 65535, "0",
        "Seconds after a refused request until a port that has not heard from its manager drops"
        " its protection. 0 is never."),
    ROW(OPTION(sm_key), SCOPE_KEY, TYPE_HEX64, 0, 0, "1",
        "The key by which subnet managers know each other."),
    ROW(OPTION(sa_key), SCOPE_KEY, TYPE_HEX64, 0, 0, "1",
        "The key that makes an SA request trusted."),
    ROW(OPTION(cc_key), SCOPE_KEY, TYPE_HEX64, 0, 0, "0",
        "The key for congestion control requests."),

    SECTION("Ports and links", OPTION(subnet_prefix), SCOPE_POLICY, TYPE_HEX64, 0, 0,
            "0xfe80000000000000", "The upper half of every GID."),
    ROW(OPTION(lmc), SCOPE_POLICY, TYPE_NUMBER, 0, 7, "0",
        "Each adapter port gets 2 to the power of this many LIDs."),
    ROW(OPTION(lmc_esp0), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Apply lmc to a switch's enhanced port 0 too."),
    ROW(OPTION(sm_sl), SCOPE_POLICY, TYPE_NUMBER, 0, 15, "0",
        "The SL on which ports reach the SM and the SA."),
    ROW(OPTION(subnet_timeout), SCOPE_POLICY, TYPE_NUMBER, 0, 31, "18",
        "The longest trip across the subnet: 4.096 microseconds times 2 to this power."),
    ROW(OPTION(packet_life_time), SCOPE_POLICY, TYPE_HEX, 0, 255, "0x12",
        "How long a packet may stay in a switch, in the same code. 0x14 and above is for ever."),
    ROW(OPTION(head_of_queue_lifetime), SCOPE_POLICY, TYPE_HEX, 0, 255, "0x12",
        "How long a packet may wait at the head of a switch port's queue, in the same code."),
    ROW(OPTION(leaf_head_of_queue_lifetime), SCOPE_POLICY, TYPE_HEX, 0, 255, "0x10",
        "The same, for switch ports that face an adapter or a router."),
    ROW(OPTION(vl_stall_count), SCOPE_POLICY, TYPE_HEX, 0, 7, "0x07",
        "How many packets in a row a switch port drops for age before it counts the VL as "
        "stalled."),
    ROW(OPTION(leaf_vl_stall_count), SCOPE_POLICY, TYPE_HEX, 0, 7, "0x07",
        "The same, for switch ports that face an adapter or a router."),
    ROW(OPTION(max_op_vls), SCOPE_POLICY, TYPE_NUMBER, 1, 255, "5",
        "The most data VLs on a link: 1 is one, 2 is two, 3 is four, 4 is eight, 5 and above is"
        " fifteen. With 5, a link in use keeps what it has; any other value restarts the hosts'"
        " links that differ."),
    ROW(OPTION(force_link_speed), SCOPE_POLICY, TYPE_NUMBER, 0, 15, "15",
        "The speeds to enable, as a sum: 1 SDR, 2 DDR, 4 QDR. 15 is all that are supported, and"
        " 0 leaves ports alone."),
    ROW(OPTION(force_link_speed_ext), SCOPE_POLICY, TYPE_NUMBER, 0, 31, "31",
        "The extended speeds to enable, as a sum: 1 FDR, 2 EDR, 4 HDR, 8 NDR. 30 is none, 31 is"
        " all that are supported, and 0 leaves ports alone."),
    ROW(OPTION(force_link_width), SCOPE_POLICY, TYPE_NUMBER, 0, 255, "255",
        "The widths to enable, as a sum: 1 1x, 2 4x, 4 8x, 8 12x, 16 2x. 255 is all that are "
        "supported, and 0 leaves ports alone. A link that would fall below both the widest of "
        "these and its own best is left alone; so it is with the speeds."),
    ROW(OPTION(local_phy_errors_threshold), SCOPE_POLICY, TYPE_HEX, 0, 15, "0x08",
        "The level of physical errors at which a port sends a trap."),
    ROW(OPTION(overrun_errors_threshold), SCOPE_POLICY, TYPE_HEX, 0, 15, "0x08",
        "The level of buffer overruns at which a port sends a trap."),
    ROW(OPTION(node_name_map_name), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "A file of node GUIDs and names, to use in place of the nodes' own descriptions."),

    SECTION("Routing", OPTION(routing_engine), SCOPE_POLICY, TYPE_ENGINES, 0, 0, "auto",
            "The engines to try, in order. auto picks one for the topology; no_fallback forbids any"
            " that is not listed."),
    ROW(OPTION(adopt_routes), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "On taking over from another SM, keep its forwarding tables if they are sound. Change it "
        "to FALSE and reload to have routing_engine plan new ones."),
    ROW(OPTION(root_guid_file), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "A file of root switches, one GUID a line. Without it, roots are found from the "
        "topology."),
    ROW(OPTION(cn_guid_file), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "A file of compute nodes, one GUID a line."),
    ROW(OPTION(io_guid_file), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "A file of storage and other I/O nodes, one GUID a line, whose routes are spread over "
        "separate links."),
    ROW(OPTION(guid_routing_order_file), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "A file of port GUIDs, one a line, to route first and in that order."),
    ROW(OPTION(lfts_file), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "A dump of forwarding tables, for the file engine."),
    ROW(OPTION(drain_file), SCOPE_OWN, TYPE_TEXT, 0, 0, "/etc/sqlsm/drain.conf",
        "A file of cables and switches to move traffic off, and of missing hardware to forget."),
    ROW(OPTION(cabling_plan_file), SCOPE_OWN, TYPE_TEXT, 0, 0, UNSET,
        "How the fabric should be cabled, as an ibnetdiscover file or a CSV. What differs is the "
        "problem miscabled; routing does not heed it."),
    ROW(OPTION(port_profile_switch_nodes), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Count routes to switches when balancing links."),

    SECTION("Partitions", OPTION(partition_config_file), SCOPE_OWN, TYPE_TEXT, 0, 0,
            "/etc/opensm/partitions.conf", "The partitions file."),
    ROW(OPTION(part_enforce), SCOPE_POLICY, TYPE_ENFORCEMENT, 0, 0, "both",
        "Which way switches filter a host's packets by P_Key."),
    ROW("no_partition_enforcement", AT(no_partition_enforcement), SCOPE_POLICY, TYPE_BOOL, 0, 0,
        "FALSE", "The older way to say part_enforce off."),
    ROW(OPTION(max_ports_losing_keys), SCOPE_POLICY, TYPE_NUMBER, 0, INT32_MAX, "0",
        "A command that takes P_Keys from more ports needs --force. 0 is half the hosts' ports, "
        "but at least 64 and at most 1024."),
    ROW(OPTION(allow_both_pkeys), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Let a port hold the full and the limited key of one partition. Otherwise, both means "
        "full."),

    SECTION("Subnet administration and multicast", OPTION(max_msg_fifo_timeout), SCOPE_OWN,
            TYPE_NUMBER, 0, INT32_MAX, "10000",
            "Drop an SA request that has waited this many milliseconds. 0 is no limit."),
    ROW(OPTION(no_clients_rereg), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Never ask hosts to register again."),
    ROW(OPTION(away_grace_period), SCOPE_POLICY, TYPE_NUMBER, 0, INT32_MAX, "3600",
        "Seconds that an unreachable port keeps its joins, services and subscriptions."),
    ROW(OPTION(sm_assigned_guid), SCOPE_POLICY, TYPE_HEX, 0, 255, "0x00",
        "The byte that marks the alias GUIDs which this SM makes up."),
    ROW(OPTION(max_rate_enum), SCOPE_POLICY, TYPE_NUMBER, 2, 255, "63",
        "The highest rate code in paths and new groups, for drivers that know no later one: 18 "
        "covers EDR, and 22 HDR. A later code gives way to a rate that is no faster than this "
        "one's."),
    ROW("use_original_extended_sa_rates_only", AT(use_original_extended_sa_rates_only),
        SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE", "The older way to say max_rate_enum 18."),
    ROW(OPTION(disable_multicast), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Refuse joins, and route no multicast."),
    ROW(OPTION(use_mfttop), SCOPE_POLICY, TYPE_BOOL, 0, 0, "TRUE",
        "Tell switches that support it the highest MLID in use."),
    ROW(OPTION(consolidate_ipv6_snm_req), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Put IPv6 solicited-node groups on one MLID for each P_Key and scope."),
    ROW(OPTION(ipoib_mcgroup_creation_validation), SCOPE_POLICY, TYPE_BOOL, 0, 0, "TRUE",
        "Refuse a new IPoIB group whose parameters differ from its broadcast group's."),
    ROW(OPTION(mcgroup_join_validation), SCOPE_POLICY, TYPE_BOOL, 0, 0, "TRUE",
        "Refuse a join whose Q_Key, P_Key, SL, TClass, FlowLabel or HopLimit is not the group's."),
    ROW(OPTION(mlid_reserve), SCOPE_POLICY, TYPE_NUMBER, -1, 16383, "-1",
        "How many MLIDs to keep free for partitions that hold none. -1 is 1/64 of the table."),
    ROW(OPTION(max_groups_per_port), SCOPE_POLICY, TYPE_NUMBER, 1, 1000000, "16384",
        "The most multicast groups that one port may join."),
    ROW(OPTION(max_services_per_port), SCOPE_POLICY, TYPE_NUMBER, 1, 1000000, "1024",
        "The most services that one port may register."),
    ROW(OPTION(max_subscriptions_per_port), SCOPE_POLICY, TYPE_NUMBER, 1, 1000000, "1024",
        "The most event subscriptions that one port may hold."),

    SECTION("Quality of service", OPTION(qos), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
            "Program SL2VL and VL arbitration, and use the QoS policy and the SLs of partitions."),
    ROW(OPTION(qos_policy_file), SCOPE_OWN, TYPE_TEXT, 0, 0, "/etc/opensm/qos-policy.conf",
        "The policy that picks the SL, MTU and rate of each path."),
    ROW(OPTION(use_optimized_slvl), SCOPE_POLICY, TYPE_BOOL, 0, 0, "FALSE",
        "Program a whole switch's SL2VL with one Set, where the switch can do that."),
    ROW("qos_max_vls", AT(qos.max_vls), SCOPE_POLICY, TYPE_NUMBER, 0, 255, "0",
        "The most data VLs. 0, or more than 15, means 15."),
    ROW("qos_high_limit", AT(qos.high_limit), SCOPE_POLICY, TYPE_NUMBER, -1, 255, "-1",
        "How many units of 4 KiB the high-priority table may send before the low one gets a "
        "turn. 255 is no limit, and -1 means 0."),
    ROW("qos_vlarb_high", AT(qos.vlarb_high), SCOPE_POLICY, TYPE_VLARB, 0, 0, UNSET,
        "The high-priority arbitration table. Unset, VL 0 has weight 4."),
    ROW("qos_vlarb_low", AT(qos.vlarb_low), SCOPE_POLICY, TYPE_VLARB, 0, 0, UNSET,
        "The low-priority arbitration table. Unset, VLs 1 to 14 have weight 4."),
    ROW("qos_sl2vl", AT(qos.sl2vl), SCOPE_POLICY, TYPE_SL2VL, 0, 0, UNSET,
        "The VL of each SL from 0 up; VL 15 drops, and SLs left out get VL 0. Unset, each SL "
        "has the VL of its own number, and SL 15 has VL 7."),
    QOS_ROWS("ca", QOS_CA, "adapters"),
    QOS_ROWS("sw0", QOS_SWITCH_PORT0, "port 0 of switches"),
    QOS_ROWS("swe", QOS_SWITCH_EXTERNAL, "the external ports of switches"),
    QOS_ROWS("rtr", QOS_ROUTER, "routers"),

    SECTION("Congestion control", OPTION(congestion_control), SCOPE_POLICY, TYPE_BOOL, 0, 0,
            "FALSE", "Send the settings below to the devices that support them."),
    ROW(OPTION(cc_max_outstanding_mads), SCOPE_OWN, TYPE_NUMBER, 1, 65535, "500",
        "The most congestion control requests in flight."),
    ROW("cc_sw_cong_setting_control_map", AT(options.cc.sw_control_map), SCOPE_POLICY, TYPE_HEX, 0,
        UINT32_MAX, "0x00",
        "Which switch settings count, as a sum: 1 victim mask, 2 credit mask, 4 threshold and "
        "packet size, 8 credit starvation, 16 marking rate."),
    ROW("cc_sw_cong_setting_victim_mask", AT(options.cc.sw_victim_mask), SCOPE_POLICY,
        TYPE_PORT_MASK, 0, 0, "0x0",
        "The ports that mark packets even when they are only victims of congestion. The lowest "
        "bit is port 0."),
    ROW("cc_sw_cong_setting_credit_mask", AT(options.cc.sw_credit_mask), SCOPE_POLICY,
        TYPE_PORT_MASK, 0, 0, "0x0", "The ports that apply credit starvation."),
    ROW("cc_sw_cong_setting_threshold", AT(options.cc.sw_threshold), SCOPE_POLICY, TYPE_HEX, 0, 15,
        "0x00", "How readily a switch marks packets: 0 is never, 15 is soonest."),
    ROW("cc_sw_cong_setting_packet_size", AT(options.cc.sw_packet_size), SCOPE_POLICY, TYPE_NUMBER,
        0, 255, "0", "Packets of fewer credits than this are not marked."),
    ROW("cc_sw_cong_setting_credit_starvation_threshold", AT(options.cc.sw_starvation_threshold),
        SCOPE_POLICY, TYPE_HEX, 0, 15, "0x00",
        "How readily a switch withholds credits: 0 is never, 15 is soonest."),
    ROW("cc_sw_cong_setting_credit_starvation_return_delay", AT(cc_return_delay), SCOPE_POLICY,
        TYPE_DELAY, 0, 0, "0:0", "How long it withholds them."),
    ROW("cc_sw_cong_setting_marking_rate", AT(options.cc.sw_marking_rate), SCOPE_POLICY,
        TYPE_NUMBER, 0, 65535, "0", "The mean number of packets between marks."),
    ROW("cc_ca_cong_setting_port_control", AT(options.cc.ca_port_control), SCOPE_POLICY, TYPE_HEX,
        0, 65535, "0x00", "0 slows each queue pair by itself, and 1 slows a whole SL."),
    ROW("cc_ca_cong_setting_control_map", AT(options.cc.ca_control_map), SCOPE_POLICY, TYPE_HEX, 0,
        65535, "0x00", "The SLs to configure on adapters, one bit each."),
    ROW("cc_ca_cong_setting_ccti_timer", AT(ccti_timer), SCOPE_POLICY, TYPE_PER_SL, 0, 65535, "0 0",
        "How often the index into the delay table falls by one, in units of 1.024 microseconds."),
    ROW("cc_ca_cong_setting_ccti_increase", AT(ccti_increase), SCOPE_POLICY, TYPE_PER_SL, 0, 255,
        "0 0", "How far each congestion notice raises the index."),
    ROW("cc_ca_cong_setting_trigger_threshold", AT(trigger_threshold), SCOPE_POLICY, TYPE_PER_SL, 0,
        255, "0 0", "The index at which an adapter logs an event."),
    ROW("cc_ca_cong_setting_ccti_min", AT(ccti_min), SCOPE_POLICY, TYPE_PER_SL, 0, 255, "0 0",
        "The lowest that the index may fall."),
    ROW("cc_cct", AT(cct), SCOPE_POLICY, TYPE_DELAYS, 0, 0, UNSET,
        "The adapters' table of delays between packets."),

    SECTION("Bad cables and congestion", "bad_cable_error_rate", AT(options.diagnosis.error_rate),
            SCOPE_POLICY, TYPE_ERROR_RATE, 0, 0, "1e-12",
            "A cable slower than HDR is bad above this many errors for each bit."),
    ROW("bad_cable_error_rate_hdr", AT(options.diagnosis.error_rate_hdr), SCOPE_POLICY,
        TYPE_ERROR_RATE, 0, 0, "1e-14",
        "The same from HDR up, where error correction should leave almost none."),
    ROW("bad_cable_window", AT(options.diagnosis.window_s), SCOPE_POLICY, TYPE_NUMBER, 60, 604800,
        "7500", "The seconds over which an error rate is taken."),
    ROW("bad_cable_recoveries", AT(options.diagnosis.recoveries), SCOPE_POLICY, TYPE_NUMBER, 1,
        INT32_MAX, "10",
        "A cable is bad if its link retrains after errors this often in a window."),
    ROW("bad_cable_link_downs", AT(options.diagnosis.link_downs), SCOPE_POLICY, TYPE_NUMBER, 1,
        INT32_MAX, "2", "A cable is bad if its link falls this often in a day, with no excuse."),
    ROW("bad_cable_drain_limit", AT(options.diagnosis.drain_limit), SCOPE_POLICY, TYPE_NUMBER, 0,
        INT32_MAX, "0",
        "sqlsm-perfd drains bad cables between switches, up to this many at a time. 0 is off."),
    ROW("congested_wait_percent", AT(options.diagnosis.wait_percent), SCOPE_POLICY, TYPE_NUMBER, 1,
        100, "20", "A port is congested if it waits to send for this share of ten minutes."),
    ROW("congested_discards", AT(options.diagnosis.discards), SCOPE_POLICY, TYPE_NUMBER, 1,
        INT32_MAX, "10", "Or if it discards this many packets in ten minutes."),
};
const size_t n_option_rows = COUNT_OF(option_rows);
_Static_assert(COUNT_OF(option_rows) <= MOST_OPTIONS, "raise MOST_OPTIONS");

bool option_is_stored_only_if_set(const struct option_row *row)
{
    return row->offset == AT(options.adopt_routes) || row->offset == AT(options.max_rate_enum) ||
           row->offset == AT(options.max_ports_losing_keys) ||
           row->offset == AT(use_original_extended_sa_rates_only) ||
           row->offset - AT(options.diagnosis) < sizeof(struct diagnosis_options);
}
