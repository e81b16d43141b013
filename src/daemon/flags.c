#include "sqlsm/daemon/flags.h"

#include "clock.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

enum special {
    SETS_OPTION,
    CONFIG,
    WRITE_CONFIG,
    CHECK,
    DRY_RUN,
    TOPOLOGY,
    JSON,
    HELP,
    VERSION,
    VERBOSE,
    DEBUG
};
enum { FIRST_CODE = 256, DEFAULT_LOG_FLAGS = 0x03 };

/* A flag sets `option` to its argument, or to `value` if it takes none. Those without help are
 * OpenSM's rarer ones: the configuration says which of them have no effect here. */
static const struct flag {
    char letter;
    const char *name, *argument, *option, *value, *help;
    enum special special;
} table[] = {
    {0, "db", "FILE", "db_file", .help = "the database (" CONFIG_DEFAULT_DB_FILE ")"},
    {'F', "config", "FILE", .help = "options (" CONFIG_DEFAULT_FILE ")", CONFIG},
    {0, "check", .help = "check the configuration, touching nothing, and exit", CHECK},
    {0, "dry-run", .help = "print what a start would do, touching nothing, and exit", DRY_RUN},
    {0, "topology", "FILE", .help = "with --dry-run: ibnetdiscover's output, as the fabric",
     TOPOLOGY},
    {0, "json", .help = "with --dry-run: print JSON", JSON},
    {'c', "create-config", "FILE", .help = "write every option to FILE and exit", WRITE_CONFIG},
    {0, "observe", NULL, "observe", "TRUE",
     .help = "follow another SM's subnet, and change nothing"},
    {'g', "guid", "GUID", "guid", .help = "the local port to run on, in hex"},
    {'p', "priority", "0-15", "sm_priority", .help = "the highest becomes master"},
    {'o', "once", NULL, "once", "TRUE", .help = "bring the subnet up, then exit"},
    {'B', "daemon", NULL, "daemon", "TRUE", .help = "run in the background"},
    {'J', "pidfile", "FILE", "pid_file", .help = "write the process id to FILE"},
    {'I', "inactive", NULL, "sm_inactive", "TRUE", .help = "start as an inactive SM"},
    {'P', "Pconfig", "FILE", "partition_config_file", .help = "partitions"},
    {'Z', "part_enforce", "HOW", "part_enforce", .help = "at switches: both, in, out or off"},
    {'W', "allow_both_pkeys", NULL, "allow_both_pkeys", "TRUE",
     .help = "allow full and limited membership at once"},
    {'Q', "qos", NULL, "qos", "TRUE", .help = "set up QoS"},
    {'Y', "qos_policy_file", "FILE", "qos_policy_file", .help = "the QoS policy"},
    {0, "congestion_control", NULL, "congestion_control", "TRUE",
     .help = "set up congestion control"},
    {'R', "routing_engine", "NAMES", "routing_engine", .help = "engines to try, with commas"},
    {'a', "root_guid_file", "FILE", "root_guid_file", .help = "root switches"},
    {'u', "cn_guid_file", "FILE", "cn_guid_file", .help = "compute nodes"},
    {'G', "io_guid_file", "FILE", "io_guid_file", .help = "I/O nodes"},
    {'X', "guid_routing_order_file", "FILE", "guid_routing_order_file",
     .help = "ports to route first"},
    {'U', "lfts_file", "FILE", "lfts_file", .help = "tables for the `file` engine"},
    {'l', "lmc", "0-7", "lmc", .help = "give each port 2^LMC LIDs"},
    {'r', "reassign_lids", NULL, "reassign_lids", "TRUE", .help = "give out all LIDs afresh"},
    {0, "subnet_prefix", "PREFIX", "subnet_prefix", .help = "the subnet prefix, in hex"},
    {'s', "sweep", "SECONDS", "sweep_interval", .help = "between light sweeps; 0 for none"},
    {'t', "timeout", "MS", "transaction_timeout", .help = "how long to wait for an SMP's answer"},
    {0, "retries", "N", "transaction_retries", .help = "how often to send it again"},
    {'n', "maxsmps", "N", "max_wire_smps", .help = "SMPs on the wire at once; 0 for no limit"},
    {'f', "log_file", "FILE", "log_file", .help = "the log, or `stdout` or `stderr`"},
    {'e', "erase_log_file", NULL, "accum_log_file", "FALSE", .help = "empty the log first"},
    {'L', "log_limit", "MIB", "log_max_size", .help = "start a new log at this size"},
    {'v', "verbose", .help = "log more; may be repeated", VERBOSE},
    {'D', "D", "FLAGS", "log_flags", .help = "1 errors, 2 information, 4 verbose, 8 debug"},
    {'V', "V", NULL, "log_flags", "0xff", .help = "log everything"},
    {0, "version", .help = "print the version and exit", VERSION},
    {'h', "help", .help = "print this and exit", HELP},
    {'d', "debug", "N", .special = DEBUG},
    {'k', "smkey", "", .option = "sm_key"},
    {0, "cc_key", "", .option = "cc_key"},
    {0, "sm_sl", "", .option = "sm_sl"},
    {'N', "no_part_enforce", NULL, "no_partition_enforcement", .value = "TRUE"},
    {0, "consolidate_ipv6_snm_req", NULL, "consolidate_ipv6_snm_req", .value = "TRUE"},
    {'A', "ucast_cache", NULL, "use_ucast_cache", .value = "TRUE"},
    {'z', "connect_roots", NULL, "connect_roots", .value = "TRUE"},
    {'x', "honor_guid2lid", NULL, "honor_guid2lid_file", .value = "TRUE"},
    {'y', "stay_on_fatal", NULL, "exit_on_fatal", .value = "FALSE"},
    {'M', "lid_matrix_file", "", .option = "lid_matrix_dump_file"},
    {'S', "sadb_file", "", .option = "sa_db_file"},
    {'H', "max_reverse_hops", "", .option = "max_reverse_hops"},
    {'m', "ids_guid_file", "", .option = "ids_guid_file"},
    {'i', "ignore_guids", "", .option = "port_prof_ignore_file"},
    {'w', "hop_weights_file", "", .option = "hop_weights_file"},
    {'O', "port_search_ordering_file", "", .option = "port_search_ordering_file"},
    {0, "dimn_ports_file", "", .option = "port_search_ordering_file"},
    {'q', "console", "", .option = "console"},
    {'C', "console-port", "", .option = "console_port"},
    {0, "do_mesh_analysis", NULL, "do_mesh_analysis", .value = "TRUE"},
    {0, "lash_start_vl", "", .option = "lash_start_vl"},
    {0, "nue_max_num_vls", "", .option = "nue_max_num_vls"},
    {0, "port-shifting", NULL, "port_shifting", .value = "TRUE"},
    {0, "scatter-ports", "", .option = "scatter_ports"},
    {0, "guid_routing_order_no_scatter", NULL, "guid_routing_order_no_scatter", .value = "TRUE"},
    {0, "torus_config", "", .option = "torus_config"},
    {0, "dump_files_dir", "", .option = "dump_files_dir"},
    {0, "prefix_routes_file", "", .option = "prefix_routes_file"},
    {0, "log_prefix", "", .option = "log_prefix"},
    {0, "perfmgr", NULL, "perfmgr", .value = "TRUE"},
    {0, "perfmgr_sweep_time_s", "", .option = "perfmgr_sweep_time_s"},
};

static const char *keep(struct flags *flags, char *text)
{
    array_push(&flags->texts, text);
    return text;
}

static struct config_override *find_override(struct flags *flags, const char *option)
{
    for_each_item (override, &flags->overrides)
        if (strcmp(override->name, option) == 0)
            return override;
    return NULL;
}

static void set_option(struct flags *flags, const char *option, const char *value,
                       const char *typed)
{
    struct config_override *earlier = find_override(flags, option);
    /* OpenSM reads these flags as hex, with or without 0x. */
    bool hex = strcmp(option, "guid") == 0 || strcmp(option, "subnet_prefix") == 0 ||
               strcmp(option, "sm_key") == 0;

    if (hex && strncasecmp(value, "0x", 2) != 0)
        value = keep(flags, xasprintf("0x%s", value));
    if (earlier)
        *earlier = (struct config_override){option, value, typed};
    else
        array_push(&flags->overrides, (struct config_override){option, value, typed});
}

static void log_more(struct flags *flags, const char *typed)
{
    const struct config_override *earlier = find_override(flags, "log_flags");
    unsigned long bits = earlier ? strtoul(earlier->value, NULL, 0) : DEFAULT_LOG_FLAGS;

    set_option(flags, "log_flags", keep(flags, xasprintf("%#lx", (bits << 1 | 1) & 0xff)), typed);
}

static void apply(struct flags *flags, const struct flag *flag, const char *typed,
                  const char *argument)
{
    switch (flag->special) {
    case SETS_OPTION:
        set_option(flags, flag->option, flag->argument ? argument : flag->value, typed);
        break;
    case CONFIG:
        flags->config_file = argument;
        break;
    case WRITE_CONFIG:
        flags->action = FLAGS_WRITE_CONFIG;
        flags->output_file = argument;
        break;
    case CHECK:
        flags->action = FLAGS_CHECK;
        break;
    case DRY_RUN:
        flags->action = FLAGS_DRY_RUN;
        break;
    case TOPOLOGY:
        flags->topology_file = argument;
        break;
    case JSON:
        flags->json = true;
        break;
    case HELP:
        flags->action = FLAGS_HELP;
        break;
    case VERSION:
        flags->action = FLAGS_VERSION;
        break;
    case VERBOSE:
        log_more(flags, typed);
        break;
    case DEBUG:
        if (strcmp(argument, "3") == 0)
            set_option(flags, "disable_multicast", "TRUE", typed);
        else if (strcmp(argument, "2") != 0) /* The log is always flushed. */
            log_warn("%s %s has no effect here", typed, argument);
        break;
    }
}

static const struct flag *flag_of(int code)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (code == FIRST_CODE + (int)i || code == table[i].letter)
            return &table[i];
    return NULL;
}

static char *complain(int code, const char *word)
{
    char *letter = xasprintf("-%c", optopt);
    const char *typed = optopt > 0 && optopt < FIRST_CODE ? letter : word;
    char *complaint = xasprintf("%s %s; see sqlsmd --help", typed,
                                code == ':'            ? "needs a value"
                                : optopt >= FIRST_CODE ? "takes no value"
                                                       : "is not a flag");
    free(letter);
    return complaint;
}

/* getopt would read `-inactve` as `-i nactve`. NULL if the word is like no long flag. */
static char *complain_of_slip(const char *word)
{
    for (const struct flag *flag = table; flag < table + COUNT_OF(table); flag++)
        if (strlen(flag->name) > 2 && text_slips(word + 1, flag->name) != TEXT_UNLIKE)
            return xasprintf("%s is not a flag; did you mean --%s?", word, flag->name);
    return NULL;
}

/* In a file, these would end or upset every later run. */
static void drop_single_run_flags(struct flags *flags)
{
    size_t n = 0;

    for_each_item (override, &flags->overrides) {
        if (strcmp(override->name, "once") == 0 || strcmp(override->name, "reassign_lids") == 0 ||
            strcmp(override->name, "observe") == 0)
            log_warn("%s is for one run, so it is not saved", override->flag);
        else
            flags->overrides.items[n++] = *override;
    }
    flags->overrides.n = n;
}

int flags_parse(int argc, char **argv, struct flags *out, char **error)
{
    struct option names[COUNT_OF(table) + 1] = {0};
    char letters[2 * COUNT_OF(table)] = ":";
    int code;

    *out = (struct flags){.config_file = CONFIG_DEFAULT_FILE};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        names[i] =
            (struct option){table[i].name, table[i].argument != NULL, NULL, FIRST_CODE + (int)i};
        if (table[i].letter)
            text_append(letters, sizeof(letters), "%c%s", table[i].letter,
                        table[i].argument ? ":" : "");
    }
    optind = 0;
    /* OpenSM takes long flags after one dash too. */
    while ((code = getopt_long_only(argc, argv, letters, names, NULL)) != -1) {
        const struct flag *flag = flag_of(code);

        if (!flag) {
            *error = complain(code, argv[optind - 1]);
            return -EINVAL;
        }
        bool value_is_attached = code < FIRST_CODE && flag->argument && optarg != argv[optind - 1];

        if (value_is_attached && (*error = complain_of_slip(argv[optind - 1])))
            return -EINVAL;
        apply(out, flag,
              keep(out, code < FIRST_CODE ? xasprintf("-%c", code) : xasprintf("--%s", flag->name)),
              optarg);
    }
    if (out->action == FLAGS_WRITE_CONFIG)
        drop_single_run_flags(out);
    if (optind < argc)
        *error = xasprintf("unexpected argument `%s`; see sqlsmd --help", argv[optind]);
    else if ((out->topology_file || out->json) && out->action < FLAGS_HELP &&
             out->action != FLAGS_DRY_RUN)
        *error = xasprintf("%s goes with --dry-run", out->json ? "--json" : "--topology");
    else
        return 0;
    return -EINVAL;
}

void flags_free(struct flags *flags)
{
    for_each_item (text, &flags->texts)
        free(*text);
    array_free(&flags->texts);
    array_free(&flags->overrides);
}

void flags_print_help(FILE *out)
{
    fputs("Usage: sqlsmd [FLAG...]\n"
          "An InfiniBand subnet manager that keeps its state in SQLite.\n\n",
          out);
    for (const struct flag *flag = table; flag < table + COUNT_OF(table); flag++) {
        char forms[64] = "";

        if (!flag->help)
            continue;
        text_append(forms, sizeof(forms), flag->letter ? "-%c" : "  ", flag->letter);
        if (flag->name[1])
            text_append(forms, sizeof(forms), "%c --%s", flag->letter ? ',' : ' ', flag->name);
        text_append(forms, sizeof(forms), " %s", flag->argument ? flag->argument : "");
        fprintf(out, "  %-35s %s\n", forms, flag->help);
    }
    fputs("\nA long flag may have one dash, as with OpenSM.\n"
          "OpenSM's other flags are accepted, and the log names any that have no effect.\n"
          "SIGHUP rereads the configuration, SIGUSR1 reopens the log, and SIGTERM hands over\n"
          "to a standby and stops. See sqlsmd(8) and sqlsm.conf(5).\n",
          out);
}

const struct config *flags_load_config(const struct flags *flags, int64_t uid, char **error)
{
    const struct config_source source = {
        .file = flags->config_file,
        .overrides = flags->overrides.items,
        .n_overrides = flags->overrides.n,
        .now_at_ms = clock_now_at_ms(NULL),
        .uid = uid,
    };

    return config_load(&source, error);
}
