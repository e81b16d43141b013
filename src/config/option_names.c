/* Finding an option by name: ours, one of OpenSM's that does nothing here, or a likely typo. */
#include "option_table.h"

#include "sqlsm/base/text.h"

#include <string.h>

#define NO_PERFMGR "counters are read by sqlsm-perfd, which has its own flags"
#define NO_PLUGINS "sqlsm has no plugins; its events are in the database"
#define NO_CONSOLE "sqlsm has no console; use smq"
#define IN_DATABASE "all state is kept in the database; use smq"
#define OTHER_ENGINES "it tunes OpenSM's routing engines, not sqlsm's"
#define ONE_WINDOW "max_wire_smps and max_smps_per_node set the pace"
#define ONE_LOG "the log has one form, and each line is flushed"
#define NOT_SUPPORTED "sqlsm lacks this feature"

static const struct idle_option idle_options[] = {
    {"perfmgr", "FALSE", NO_PERFMGR},
    {"perfmgr_redir", "TRUE", NO_PERFMGR},
    {"perfmgr_sweep_time_s", "180", NO_PERFMGR},
    {"perfmgr_max_outstanding_queries", "500", NO_PERFMGR},
    {"perfmgr_ignore_cas", "FALSE", NO_PERFMGR},
    {"perfmgr_rm_nodes", "TRUE", NO_PERFMGR},
    {"perfmgr_log_errors", "TRUE", NO_PERFMGR},
    {"perfmgr_query_cpi", "TRUE", NO_PERFMGR},
    {"perfmgr_xmit_wait_log", "FALSE", NO_PERFMGR},
    {"perfmgr_xmit_wait_threshold", "65535", NO_PERFMGR},
    {"event_db_dump_file", UNSET, NO_PERFMGR},
    {"event_plugin_name", UNSET, NO_PLUGINS},
    {"event_plugin_options", UNSET, NO_PLUGINS},
    {"console", "off", NO_CONSOLE},
    {"console_port", "10000", NO_CONSOLE},
    {"sa_db_file", UNSET, IN_DATABASE},
    {"sa_db_dump", "FALSE", IN_DATABASE},
    {"dump_files_dir", "/var/log/", IN_DATABASE},
    {"fsync_high_avail_files", "TRUE", IN_DATABASE},
    {"honor_guid2lid_file", "FALSE", IN_DATABASE},
    {"port_prof_ignore_file", UNSET, OTHER_ENGINES},
    {"hop_weights_file", UNSET, OTHER_ENGINES},
    {"port_search_ordering_file", UNSET, OTHER_ENGINES},
    {"dimn_ports_file", UNSET, OTHER_ENGINES},
    {"avoid_throttled_links", "FALSE", OTHER_ENGINES},
    {"connect_roots", "FALSE", OTHER_ENGINES},
    {"lid_matrix_dump_file", UNSET, OTHER_ENGINES},
    {"quasi_ftree_indexing", "FALSE", OTHER_ENGINES},
    {"max_reverse_hops", "0", OTHER_ENGINES},
    {"ids_guid_file", UNSET, OTHER_ENGINES},
    {"do_mesh_analysis", "FALSE", OTHER_ENGINES},
    {"lash_start_vl", "0", OTHER_ENGINES},
    {"nue_max_num_vls", "1", OTHER_ENGINES},
    {"nue_include_switches", "FALSE", OTHER_ENGINES},
    {"port_shifting", "FALSE", OTHER_ENGINES},
    {"scatter_ports", "0", OTHER_ENGINES},
    {"guid_routing_order_no_scatter", "FALSE", OTHER_ENGINES},
    {"torus_config", "/torus-2QoS.conf", OTHER_ENGINES},
    {"max_wire_smps2", "4", ONE_WINDOW},
    {"max_smps_timeout", "600000", ONE_WINDOW},
    {"force_log_flush", "FALSE", ONE_LOG},
    {"per_module_logging_file", "/per-module-logging.conf", ONE_LOG},
    {"log_prefix", UNSET, ONE_LOG},
    {"fdr10", "1", NOT_SUPPORTED},
    {"force_link_speed_ext2", "7", NOT_SUPPORTED},
    {"m_key_per_port", "FALSE", NOT_SUPPORTED},
    {"cc_key_lease_period", "60", NOT_SUPPORTED},
    {"vs_key_lease_period", "60", NOT_SUPPORTED},
    {"vs_max_outstanding_mads", "500", NOT_SUPPORTED},
    {"prefix_routes_file", "/prefix-routes.conf", NOT_SUPPORTED},
    {"babbling_port_policy", "FALSE", NOT_SUPPORTED},
    {"drop_event_subscriptions", "FALSE", NOT_SUPPORTED},
    {"enable_quirks", "FALSE", NOT_SUPPORTED},
    {"single_thread", "FALSE", NOT_SUPPORTED},
    {"exit_on_fatal", "TRUE", NOT_SUPPORTED},
    {"suppress_sl2vl_mad_status_errors", "FALSE", NOT_SUPPORTED},
    {"use_ucast_cache", "FALSE", "routes are always kept, and repaired in place"},
    {"keep_pkey_indexes", "TRUE", "P_Key indices are always kept"},
    {"m_key_lookup", "TRUE", "earlier M_Keys are always tried"},
    {"ignore_other_sm", "FALSE", "other subnet managers are never ignored"},
};

const struct option_row *option_find(const char *name)
{
    if (same_word(name, "max_wire_smps_per_device")) /* As NVIDIA's OpenSM calls it. */
        name = "max_smps_per_node";
    for (size_t i = 0; i < n_option_rows; i++)
        if (same_word(name, option_rows[i].name))
            return &option_rows[i];
    return NULL;
}

const struct idle_option *idle_option_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(idle_options); i++)
        if (same_word(name, idle_options[i].name))
            return &idle_options[i];
    return NULL;
}

bool idle_option_is_usual(const struct idle_option *option, const char *value)
{
    const char *last_part = strrchr(value, '/');
    uint64_t given, usual;

    if (parse_number(value, &given) && parse_number(option->usual, &usual))
        return given == usual;
    return same_word(value, option->usual) || (last_part && same_word(last_part, option->usual));
}

const char *option_most_like(const char *name)
{
    unsigned fewest = TEXT_UNLIKE;
    const char *best = NULL;

    for (size_t i = 0; i < n_option_rows; i++) {
        unsigned slips = text_slips(name, option_rows[i].name);

        if (slips < fewest) {
            fewest = slips;
            best = option_rows[i].name;
        }
    }
    return best;
}
