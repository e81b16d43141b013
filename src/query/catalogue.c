#include "commands.h"

#include "sqlsm/base/byte_order_mark.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

enum { LONGEST_TEXT = 16 << 20 };

/* One with no usage takes that, and its summary, from the .sql file of its name. */
static const struct {
    const char *name;
    command *run;
    unsigned traits;
    const char *usage, *summary;
} commands[] = {
    {"backup", command_backup, REPORT_OWN_FORMAT | REPORT_FILE_AS_IT_IS, "backup FILE",
     "Makes a consistent copy of the database."},
    {"bundle", command_bundle, REPORT_OWN_FORMAT,
     "bundle [FILE] [--anonymize] [--since MOMENT:moment] [--limit N:integer]",
     "Writes one archive for a fault report, with no keys in it."},
    {"cable", command_cable, 0, "cable NODE [PORT] [--pairs]", "Whose routes cross a cable."},
    {"guid2lid", command_guid2lid, REPORT_OWN_FORMAT | REPORT_LINES, NULL, NULL},
    {"job", command_job, 0,
     "job HOSTLIST [--since MOMENT] [--from MOMENT] [--to MOMENT] [--limit N]",
     "What touched a job's hosts and the routes between them, worst first."},
    {"log", command_log, REPORT_CHANGES, NULL, NULL},
    {"map", command_map, REPORT_OWN_FORMAT, "map",
     "A Graphviz picture by tier, with load and dead cables."},
    {"policy", command_policy, REPORT_OWN_FORMAT, "policy [KIND]",
     "The policy in force, commands included, as files that load again."},
    {"port_metrics", command_port_metrics, REPORT_OWN_FORMAT, NULL, NULL},
    {"overview", command_overview, REPORT_MONITOR, NULL, NULL},
    {"reports", command_reports, REPORT_NO_DATABASE, "reports", "This list."},
    {"show", command_show, REPORT_CHANGES, NULL, NULL},
    {"slurm", command_slurm, REPORT_OWN_FORMAT, "slurm", "A topology.conf for Slurm."},
    {"status", command_status, REPORT_MONITOR, NULL, NULL},
    {"topology", command_topology, REPORT_OWN_FORMAT, "topology",
     "The fabric as ibnetdiscover and ibsim have it."},
    {"verify", command_verify, 0, "verify [PLAN]",
     "How the cables differ from a plan or a past moment. Exits 1 if they do."},
    {"whatif", command_whatif, 0,
     "whatif [--cut NODE PORT] [--remove NODE] [--drain NODE PORT] [--engine NAME] [--partitions "
     "FILE]",
     "What a change would cost, by the daemon's own planners."},
};

char *query_read_text(FILE *file)
{
    char *text = xcalloc(LONGEST_TEXT + 1, 1);
    size_t size = fread(text, 1, LONGEST_TEXT, file);

    if (ferror(file) || size == LONGEST_TEXT || strlen(text) != size) {
        int cause = ferror(file) ? errno : size == LONGEST_TEXT ? EFBIG : EILSEQ;

        free(text);
        errno = cause;
        return NULL;
    }
    /* SQLite ends a comment only at a line feed, so with bare CRs it would swallow the query. */
    for (char *at = strchr(text, '\n') ? NULL : text; at && (at = strchr(at, '\r'));)
        *at = '\n';
    char *exact = xstrdup(text + byte_order_mark_length(text));

    free(text);
    return exact;
}

/* The rest of the first opening comment line that starts with `label`, or NULL. */
static char *header_line(const char *sql, const char *label)
{
    for (sql += strspn(sql, " \t\r\n"); strncmp(sql, "--", 2) == 0; sql += strspn(sql, " \t\r\n")) {
        const char *text = sql + strspn(sql, "- \t");

        sql = text + strcspn(text, "\r\n");
        if (strncasecmp(text, label, strlen(label)) == 0) {
            text += strlen(label);
            text += strspn(text, " \t");
            return xasprintf("%.*s", (int)(sql - text), text);
        }
    }
    return NULL;
}

static void report_clear(struct report *report)
{
    free(report->name);
    free(report->summary);
    free(report->usage);
    free(report->origin);
    free(report->sql);
}

static struct report *entry_for(struct catalogue *catalogue, const char *name)
{
    const struct report *found = catalogue_find(catalogue, name);

    if (found)
        return &catalogue->reports.items[found - catalogue->reports.items];
    array_push(&catalogue->reports, (struct report){.name = xstrdup(name)});
    return &catalogue->reports.items[catalogue->reports.n - 1];
}

static void add_sql(struct catalogue *catalogue, const char *name, const char *origin,
                    const char *sql)
{
    struct report *report = entry_for(catalogue, name);
    char *summary = header_line(sql, ""), *usage = header_line(sql, "usage:");
    char *output = header_line(sql, "output: lines");

    report_clear(report);
    *report = (struct report){.name = xstrdup(name),
                              .summary = summary ? summary : xstrdup(""),
                              .usage = usage ? usage : xstrdup(name),
                              .origin = xstrdup(origin),
                              .sql = xstrdup(sql),
                              .run = report_run_sql,
                              .traits = output ? REPORT_LINES : 0};
    free(output);
}

static void add_site_file(struct session *session, struct catalogue *catalogue, const char *folder,
                          const char *file_name)
{
    char *path = xasprintf("%s/%s", folder, file_name);
    char *name = xasprintf("%.*s", (int)(strlen(file_name) - strlen(".sql")), file_name);
    FILE *file = fopen(path, "re");
    char *sql = file ? query_read_text(file) : NULL;

    if (sql)
        add_sql(catalogue, name, path, sql);
    else
        session_warn(session, "leaving out the report %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    free(sql);
    free(name);
    free(path);
}

static int add_site_folder(struct session *session, struct catalogue *catalogue, const char *folder,
                           bool required)
{
    DIR *listing = opendir(folder);

    if (!listing)
        return required ? session_fail(session, QUERY_USAGE, "%s: %s", folder, strerror(errno))
                        : QUERY_OK;
    for (struct dirent *entry; (entry = readdir(listing));) {
        const char *extension = strrchr(entry->d_name, '.');

        if (entry->d_name[0] != '.' && extension && strcmp(extension, ".sql") == 0)
            add_site_file(session, catalogue, folder, entry->d_name);
    }
    closedir(listing);
    return QUERY_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct report *)a)->name, ((const struct report *)b)->name);
}

void catalogue_load_built_in(struct catalogue *out)
{
    for (const struct embedded_file *file = embedded_reports; file->name; file++)
        add_sql(out, file->name, file->name, file->text);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct report *report = entry_for(out, commands[i].name);

        report->run = commands[i].run;
        report->traits = commands[i].traits;
        if (commands[i].usage) {
            report->usage = xstrdup(commands[i].usage);
            report->summary = xstrdup(commands[i].summary);
        }
    }
}

int catalogue_load(struct session *session, const char *site_folder, struct catalogue *out)
{
    catalogue_load_built_in(out);
    int rc = add_site_folder(session, out, site_folder ? site_folder : "/etc/sqlsm/reports",
                             site_folder);

    qsort(out->reports.items, out->reports.n, sizeof(*out->reports.items), by_name);
    for_each_item (report, &out->reports)
        report->catalogue = out;
    return rc;
}

const struct report *catalogue_find(const struct catalogue *catalogue, const char *name)
{
    for (size_t i = 0; i < catalogue->reports.n; i++)
        if (strcmp(catalogue->reports.items[i].name, name) == 0)
            return &catalogue->reports.items[i];
    return NULL;
}

void catalogue_free(struct catalogue *catalogue)
{
    for_each_item (report, &catalogue->reports)
        report_clear(report);
    array_free(&catalogue->reports);
}

int command_reports(struct session *session, const struct report *report)
{
    static const char *const columns[] = {"report", "summary", "arguments"};
    struct rows *out = session->rows;

    rows_columns(out, columns, COUNT_OF(columns));
    for_each_item (listed, &report->catalogue->reports) {
        char *usage = report_usage(listed);
        const char *arguments = usage + strcspn(usage, " ");

        rows_text(out, listed->name);
        rows_text(out, listed->summary);
        rows_text(out, arguments + strspn(arguments, " "));
        free(usage);
    }
    return QUERY_OK;
}
