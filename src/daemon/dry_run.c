#include "sqlsm/daemon/dry_run.h"

#include "clock.h"
#include "key_file.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/status.h"
#include "sqlsm/config/guid2lid.h"
#include "sqlsm/ha/connection.h"
#include "sqlsm/mad/umad.h"
#include "sqlsm/query/compare.h"
#include "sqlsm/query/output.h"
#include "sqlsm/rehearsal/rehearsal.h"
#include "sqlsm/store/reader.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_WAIT_MS = 1000, REPEATS_WITHIN = 256 /* lines */ };

static void suggest_lid(void *lids, uint64_t port_guid, unsigned lid)
{
    cow_map_put(lids, (struct cow_key){0, port_guid})->value = lid;
}

static enum dry_run_result report(struct rehearsal rehearsal, struct rows *rows)
{
    guid2lid_read(rehearsal.config, suggest_lid, &rehearsal.suggested_lids);
    bool safe = rehearsal_report(&rehearsal, rows);

    cow_release(rehearsal.suggested_lids);
    return safe ? DRY_RUN_SAFE : DRY_RUN_DISTURBING;
}

/* *stored stays NULL if a start would begin a new database. */
static int load_stored(const char *db_file, const struct subnet **stored, char **error)
{
    struct store_reader *reader = NULL;
    struct stat status;

    if (stat(db_file, &status) == 0 ? status.st_size == 0 : errno == ENOENT)
        return 0;
    int rc = store_reader_open_untouched(db_file, &reader, error);

    if (rc == 0 &&
        ((rc = store_reader_migrate(reader)) != 0 || (rc = store_reader_load(reader, stored)) != 0))
        *error = xasprintf("cannot read the database %s: %s", db_file, store_reader_error(reader));
    store_reader_close(reader);
    return rc;
}

static uint64_t last_partner(const struct config *config, const char *db_file)
{
    struct status_file last_run;
    bool paired = config->options.ha_listen || config->options.ha_peer;

    return paired && status_file_read(db_file, &last_run) == 0 ? last_run.partner_guid : 0;
}

struct pass {
    const struct dry_run_fabric *fabric;
    bool ended, failed;
};

static int64_t pass_now_us(void *context)
{
    const struct sm_env *env = &((struct pass *)context)->fabric->env;

    return env->now_us(env->context);
}

static int64_t pass_now_at_ms(void *context)
{
    const struct sm_env *env = &((struct pass *)context)->fabric->env;

    return env->now_at_ms(env->context);
}

static void reached(void *context, enum sm_milestone milestone)
{
    struct pass *pass = context;

    pass->failed |= milestone == SM_FAILED;
    pass->ended |= milestone == SM_FAILED || milestone == SM_STOPPED;
}

static int read_fabric(struct pass *pass, struct sm *sm, char **error)
{
    for (int64_t due_us; due_us = sm_step(sm), !pass->ended;) {
        int64_t wait_ms = MIN((due_us - pass_now_us(pass)) / 1000 + 1, LONGEST_WAIT_MS);
        struct mad mad;
        int rc = pass->fabric->receive(pass->fabric->env.context, (int)MAX(wait_ms, 1), &mad);

        if (rc == 0) {
            sm_receive(sm, &mad);
        } else if (rc != -EAGAIN) {
            *error = xasprintf("cannot receive from the port: %s", strerror(-rc));
            return rc;
        }
    }
    if (pass->failed)
        *error = xstrdup("the fabric cannot be read");
    return pass->failed ? -EIO : 0;
}

enum dry_run_result dry_run_on_fabric(const struct dry_run_fabric *fabric,
                                      const struct config *config, const char *db_file,
                                      struct rows *rows, char **error)
{
    enum dry_run_result result = DRY_RUN_FAILED;
    struct pass pass = {.fabric = fabric};
    const struct subnet *stored = NULL;
    struct sm_env env = fabric->env;
    struct m_key_ring keys;

    if (key_file_read(db_file, &keys, error) != 0 || load_stored(db_file, &stored, error) != 0)
        return result;
    keys = key_ring_with(&keys, config->options.m_key);
    env.context = &pass;
    env.now_us = pass_now_us;
    env.now_at_ms = pass_now_at_ms;
    env.reached = reached;
    struct sm *sm = sm_new_for_one_pass(&env, config, &keys, stored);

    if (read_fabric(&pass, sm, error) == 0)
        result = report((struct rehearsal){.discovered = sm_subnet_at_decision(sm),
                                           .installed = sm_subnet(sm),
                                           .self = sm_own_port(sm),
                                           .config = config,
                                           .partner_guid = last_partner(config, db_file),
                                           .drops_m_key = keys.changing && !config->options.m_key,
                                           .now_at_ms = pass_now_at_ms(&pass)},
                        rows);
    sm_free(sm);
    cow_release(stored);
    return result;
}

static int receive_from_wire(void *wire, int wait_ms, struct mad *out)
{
    return wire_receive(wire, wait_ms, out);
}

static enum dry_run_result run_on_port(const struct config *config, struct rows *rows, char **error)
{
    const struct options *options = &config->options;
    struct status_file last_run;
    struct local_port port;
    struct wire *wire;

    status_file_read(options->db_file, &last_run);
    if (local_port_choose(options->guid, last_run.guid, &port, error) != 0 ||
        wire_open_read_only(&port, READ_ONLY_NO_EXCEPTION, &wire, error) != 0)
        return DRY_RUN_FAILED;
    const struct dry_run_fabric fabric = {{.context = wire,
                                           .transport = wire_transport(wire),
                                           .now_us = clock_now_us,
                                           .now_at_ms = clock_now_at_ms,
                                           .port_guid = port.guid,
                                           .port = port.number},
                                          receive_from_wire};
    enum dry_run_result result = dry_run_on_fabric(&fabric, config, options->db_file, rows, error);

    wire_free(wire);
    return result;
}

static enum dry_run_result run_on_file(const struct config *config, const char *path,
                                       struct rows *rows, char **error)
{
    const struct topology_file *file = topology_file_read(path, error);
    struct rehearsal rehearsal = {.config = config, .now_at_ms = clock_now_at_ms(NULL)};
    uint64_t guid = config->options.guid;
    enum dry_run_result result = DRY_RUN_FAILED;

    if (!file)
        return result;
    if (!config->partitions->from_file && config->options.partition_config_file)
        log_warn("%s is missing or empty: if the subnet has partitions, a start would hold back",
                 config->options.partition_config_file);
    rehearsal.discovered =
        rehearsal_subnet_of_file(file, guid, rehearsal.now_at_ms, &rehearsal.self);
    if (rehearsal.discovered)
        result = report(rehearsal, rows);
    else if (guid)
        *error = xasprintf("%s has no port 0x%016" PRIx64 " to run on", path, guid);
    else
        *error = xasprintf("%s has no switch and no cable", path);
    cow_release(rehearsal.discovered);
    cow_release(file);
    return result;
}

/* What a start would log is part of the answer: above all, the options that have no effect. */
typedef ARRAY(char *) warnings;

static void keep_warning(void *kept, enum log_level level, const void *site, const char *line)
{
    (void)site;
    if (level <= LEVEL_WARN)
        array_push((warnings *)kept, xstrdup(line));
}

static bool is_repeated(const warnings *kept, char *const *line)
{
    for (char *const *earlier = line - MIN(line - kept->items, REPEATS_WITHIN); earlier < line;
         earlier++)
        if (strcmp(*earlier, *line) == 0)
            return true;
    return false;
}

static enum dry_run_result run(const struct flags *flags, struct rows *rows, char **error)
{
    const struct config *config = flags_load_config(flags, getuid(), error);
    enum dry_run_result result = DRY_RUN_FAILED;

    if (!config)
        return result;
    if (!config_check(config))
        *error = xstrdup("the configuration cannot be used");
    else if (flags->topology_file)
        result = run_on_file(config, flags->topology_file, rows, error);
    else if (connection_check(&config->options, error) == 0)
        result = run_on_port(config, rows, error);
    cow_release(config);
    return result;
}

enum dry_run_result dry_run(const struct flags *flags, char **error)
{
    static warnings kept; /* The log keeps its sink to the end. */
    struct rows *rows = output_new(stdout, flags->json ? FORMAT_JSON : FORMAT_TABLE, true);

    setlocale(LC_CTYPE, "C.UTF-8");
    log_set_sink(keep_warning, &kept);
    enum dry_run_result result = run(flags, rows, error);

    for_each_item (line, &kept) {
        if (result == DRY_RUN_FAILED)
            fprintf(stderr, "sqlsmd: %s\n", *line);
        else if (!is_repeated(&kept, line))
            items_fact(rows, "warning", *line);
    }
    for_each_item (line, &kept)
        free(*line);
    array_free(&kept);
    output_close(rows);
    if (fflush(stdout) == 0 || result == DRY_RUN_FAILED)
        return result;
    *error = xasprintf("cannot write the rows: %m");
    return DRY_RUN_FAILED;
}
