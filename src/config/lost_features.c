#include "lost_features.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <assert.h>
#include <fnmatch.h>
#include <string.h>

#define ANY_SETTING NULL
#define OUR_ENGINES "auto,ftree,nue,updn,minhop,file"

enum feature {
    ADAPTIVE_ROUTING,
    FAST_RECOVERY,
    SHARP,
    VIRTUAL_PORTS,
    VENDOR_CONGESTION_CONTROL,
    ROUTES_WITH_SLS,
    ROUTING_CHAINS,
    ROUTERS,
    PORT_M_KEYS,
    CLASS_KEYS,
    SA_TRUST_MODEL,
    SERVICE_KEYS,
    SM_LIST,
    MASTER_PRIORITY,
    TENANTS,
    RATE_LIMITS,
    LINK_LIMITS,
    ISOLATION,
    PERFORMANCE_MANAGER,
    PLUGINS,
    FEATURES
};

static const struct {
    const char *name, *consequence;
} features[FEATURES] = {
    [ADAPTIVE_ROUTING] = {"adaptive routing",
                          "every destination gets one fixed route, so traffic no longer moves off "
                          "busy links, or off a failed one before the SM has rerouted"},
    [FAST_RECOVERY] = {"fault recovery in the switches",
                       "a failed link drops traffic until the SM has rerouted"},
    [SHARP] = {"SHARP", "switches are not enabled for it, so expect MPI and NCCL to reduce on the "
                        "hosts, and jobs that require SHARP to fail"},
    [VIRTUAL_PORTS] = {"virtual ports",
                       "SR-IOV virtual functions on ConnectX-4 and later get no address, so "
                       "virtual machines and containers that use them lose InfiniBand"},
    [VENDOR_CONGESTION_CONTROL] = {"NVIDIA's congestion control",
                                   "its policy file is not read; congestion_control sets up only "
                                   "the standard kind"},
    [ROUTES_WITH_SLS] = {"routes that avoid credit loops by SL",
                         "the engines here use one VL for that, so on a torus or a mesh some paths "
                         "get longer"},
    [ROUTING_CHAINS] = {"routing chains", "one engine routes the whole subnet"},
    [ROUTERS] = {"routing between subnets", "a path query for another subnet gets no answer"},
    [PORT_M_KEYS] = {"an M_Key for each port",
                     "only m_key is known, so ports that hold keys of their own cannot be managed"},
    [CLASS_KEYS] = {"generated CC, VS and N2N keys",
                    "none is set, so a device that restarts is left unprotected"},
    [SA_TRUST_MODEL] = {"the SA's enhanced trust model",
                        "hosts without sa_key may make every ordinary SA request"},
    [SERVICE_KEYS] = {"keys for service names", "any host may register any service name"},
    [SM_LIST] = {"the list of allowed SMs", "any SM that has sm_key takes part in elections"},
    [MASTER_PRIORITY] = {"a master's raised priority",
                         "an SM with a higher sm_priority takes the subnet over when it starts"},
    [TENANTS] = {"the tenants policy", "only the partitions file keeps tenants apart"},
    [RATE_LIMITS] = {"enhanced QoS", "ports get no bandwidth shares or rate limits"},
    [LINK_LIMITS] = {"limits on MTU, and on VLs by kind of port",
                     "links get the largest MTU that both ends support, and max_op_vls"},
    [ISOLATION] = {"isolation of listed or unhealthy hardware",
                   "it is brought up and routed over; see drain_file"},
    [PERFORMANCE_MANAGER] = {"the performance manager", "run sqlsm-perfd to collect port counters"},
    [PLUGINS] = {"plugins", "none is loaded; events are in the database"},
};

/* Options and values are shell patterns. */
static const struct request {
    const char *option, *value;
    enum feature feature;
} requests[] = {
    {"ar_mode", "[12]", ADAPTIVE_ROUTING},
    {"event_plugin_name", "*armgr*", ADAPTIVE_ROUTING},
    {"shield_mode", "[12]", FAST_RECOVERY},
    {"fast_recovery_enabled", "2", FAST_RECOVERY},
    {"sharp_enabled", "2", SHARP},
    {"virt_enabled", "2", VIRTUAL_PORTS},
    {"mlnx_congestion_control", "2", VENDOR_CONGESTION_CONTROL},
    {"topo_policy_file", ANY_SETTING, ROUTING_CHAINS},
    {"rch_policy_file", ANY_SETTING, ROUTING_CHAINS},
    {"rtr_aguid_enable", "1", ROUTERS},
    {"router_policy_enabled", ANY_SETTING, ROUTERS},
    {"m_key_per_port", ANY_SETTING, PORT_M_KEYS},
    {"cc_key_enable", "2", CLASS_KEYS},
    {"vs_key_enable", "2", CLASS_KEYS},
    {"n2n_key_enable", "2", CLASS_KEYS},
    {"sa_enhanced_trust_model", ANY_SETTING, SA_TRUST_MODEL},
    {"service_name2key_map_file", ANY_SETTING, SERVICE_KEYS},
    {"allowed_sm_guids", "[0-9]*", SM_LIST}, /* 0 allows no other SM. */
    {"master_sm_priority", ANY_SETTING, MASTER_PRIORITY},
    {"tenants_policy_enabled", ANY_SETTING, TENANTS},
    {"enhanced_qos_policy_file", ANY_SETTING, RATE_LIMITS},
    {"max_op_vls_ca", ANY_SETTING, LINK_LIMITS},
    {"max_op_vls_sw", ANY_SETTING, LINK_LIMITS},
    {"max_op_vls_rtr", ANY_SETTING, LINK_LIMITS},
    {"max_neighbor_mtu", ANY_SETTING, LINK_LIMITS},
    {"held_back_sw_file", ANY_SETTING, ISOLATION},
    {"hm_ports_health_policy_file", ANY_SETTING, ISOLATION},
    {"topo_config_enabled", ANY_SETTING, ISOLATION},
    {"hm_*_action", "isolate", ISOLATION},
    {"perfmgr", ANY_SETTING, PERFORMANCE_MANAGER},
    {"event_plugin_name", ANY_SETTING, PLUGINS},
    {"plugin_name", ANY_SETTING, PLUGINS},
};
static_assert(COUNT_OF(requests) <= 64, "settings->unmet_requests has a bit for each");

static const struct {
    const char *engine;
    enum feature feature;
} foreign_engines[] = {
    {"ar_*", ADAPTIVE_ROUTING}, {"dfp*", ADAPTIVE_ROUTING},      {"kdor-hc", ADAPTIVE_ROUTING},
    {"lash", ROUTES_WITH_SLS},  {"torus-2qos", ROUTES_WITH_SLS}, {"dfsssp", ROUTES_WITH_SLS},
    {"chain", ROUTING_CHAINS},
};

static bool matches(const char *pattern, const char *word)
{
    return fnmatch(pattern, word, FNM_CASEFOLD) == 0;
}

static bool is_asked(const struct request *request, const char *value)
{
    static const char *const unset[] = {"", UNSET, "false", "no", "off"};
    char decimal[24] = "";
    uint64_t number;

    if (parse_number(value, &number)) {
        text_append(decimal, sizeof(decimal), "%llu", (unsigned long long)number);
        return request->value ? matches(request->value, decimal) : number != 0;
    }
    for (size_t i = 0; i < COUNT_OF(unset); i++)
        if (same_word(value, unset[i]))
            return false;
    return !request->value || matches(request->value, value);
}

bool lost_features_see_option(struct settings *settings, const char *name, const char *value,
                              struct reader *reader)
{
    bool any = false;

    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        const struct request *request = &requests[i];

        if (!matches(request->option, name))
            continue;
        if (!strchr(request->option, '*')) /* The later line counts. */
            settings->unmet_requests &= ~(UINT64_C(1) << i);
        if (!is_asked(request, value))
            continue;
        settings->unmet_requests |= UINT64_C(1) << i;
        reader_warn(reader, "%s has no effect, and the site loses %s: %s", name,
                    features[request->feature].name, features[request->feature].consequence);
        any = true;
    }
    return any;
}

/* FEATURES if the engine has none that ours lack. */
static enum feature feature_of_engine(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign_engines); i++)
        if (matches(foreign_engines[i].engine, name))
            return foreign_engines[i].feature;
    return FEATURES;
}

static bool engine_can_run(const struct config *config, const char *name)
{
    char *listed = xasprintf(",%s,", name);
    bool is_ours = strstr("," OUR_ENGINES ",", listed);

    free(listed);
    return is_ours && (strcmp(name, "file") != 0 || config->lft_dump);
}

void lost_features_warn_of_engines(const struct config *config)
{
    char *names = xstrdup(config->options.routing_engine);

    for (char *rest = names; rest;) {
        const char *name = cut(&rest, ",");
        enum feature feature = feature_of_engine(name);

        if (engine_can_run(config, name) || strcmp(name, "no_fallback") == 0)
            continue;
        if (feature != FEATURES)
            log_warn("routing_engine %s has no effect, and the site loses %s: %s", name,
                     features[feature].name, features[feature].consequence);
        else if (strcmp(name, "file") == 0)
            log_warn("routing_engine file has no effect: no lfts_file was read");
        else
            log_warn("routing_engine %s has no effect: the engines here are " OUR_ENGINES, name);
    }
    free(names);
}

bool lost_features_leave_an_engine(const struct config *config)
{
    char *names = xstrdup(config->options.routing_engine);
    bool fall_back = true, any = false;

    for (char *rest = names; rest;) {
        const char *name = cut(&rest, ",");

        fall_back &= strcmp(name, "no_fallback") != 0;
        any |= engine_can_run(config, name);
    }
    free(names);
    return any || fall_back;
}

char *config_lost_features(const struct config *config)
{
    char *engines = xstrdup(config->options.routing_engine), names[1024] = "";
    bool lost[FEATURES + 1] = {false};

    for (char *rest = engines; rest;)
        lost[feature_of_engine(cut(&rest, ","))] = true;
    free(engines);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        lost[requests[i].feature] |= config->settings->unmet_requests >> i & 1;
    for (enum feature feature = 0; feature < FEATURES; feature++)
        if (lost[feature])
            text_append(names, sizeof(names), "%s%s", *names ? "; " : "", features[feature].name);
    return *names ? xstrdup(names) : NULL;
}
