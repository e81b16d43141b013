/* smq bundle: one archive for a fault report. A part that cannot be had is named in errors.txt, as
 * a damaged database is when a bundle is most wanted. */
#include "bundle.h"

#include "commands.h"

#include "sqlsm/query/output.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define FOLDER "sqlsm-bundle/"
#define USUAL_CHANGES "200"

/* Each is a built-in report, or else SQL. */
static const struct part {
    const char *file;
    enum format format;
    const char *report, *sql;
} parts[] = {
    {"status.txt", FORMAT_TABLE, "status", NULL},
    {"problems.txt", FORMAT_TABLE, "problems", NULL},
    {"cable-errors.txt", FORMAT_TABLE, "errors", NULL},
    {"log.csv", FORMAT_CSV, "log", NULL},
    {"ports.csv", FORMAT_CSV, "ports", NULL},
    {"partitions.csv", FORMAT_CSV, "partitions", NULL},
    {"mcast.csv", FORMAT_CSV, "mcast", NULL},
    {"sms.csv", FORMAT_CSV, NULL, "SELECT * FROM sms"},
    {"policy-loads.csv", FORMAT_CSV, NULL,
     "SELECT change, kind, path, accepted, error, loaded_at FROM policy_loads "
     "ORDER BY change DESC LIMIT " USUAL_CHANGES},
};

FILE *bundle_add_file(struct bundle *bundle, const char *name)
{
    struct bundle_file *file = xcalloc(1, sizeof(*file));

    file->name = xasprintf(FOLDER "%s", name);
    file->stream = open_memstream(&file->text, &file->size);
    array_push(&bundle->files, file);
    return file->stream;
}

void bundle_write_redacted(struct bundle *bundle, FILE *file, const char *text, enum redaction how)
{
    char *shown = redact(&bundle->redactor, text, how);

    fputs(shown, file);
    free(shown);
}

/* Cells are redacted before they are escaped or aligned. */
struct redacting_rows {
    struct rows rows;
    struct rows *next;
    struct redactor *redactor;
    uint64_t own_columns; /* A bit for each that holds only our own words. */
    size_t n_columns, column;
    bool in_service_data;
};

static void pass_columns(struct rows *rows, const char *const *names, size_t n)
{
    static const char *const own[] = {"item", "level", "kind", "object", "state", "link"};
    struct redacting_rows *it = (struct redacting_rows *)rows;

    it->n_columns = n;
    it->own_columns = 0;
    for (size_t column = 0; column < MIN(n, 64); column++)
        for (size_t i = 0; i < COUNT_OF(own); i++)
            it->own_columns |= (uint64_t)(strcmp(names[column], own[i]) == 0) << column;
    rows_columns(it->next, names, n);
}

/* What a host has put in a service record is its own affair, and may be a secret. */
static bool is_service_data(struct redacting_rows *it, const char *text)
{
    if (it->n_columns != CHANGE_COLUMNS || it->column < CHANGE_KEY)
        return false;
    if (it->column == CHANGE_KEY)
        it->in_service_data = text && fnmatch("service * data", text, 0) == 0;
    return it->in_service_data && it->column > CHANGE_KEY && it->column <= CHANGE_TEXT;
}

static void pass_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    struct redacting_rows *it = (struct redacting_rows *)rows;

    if (is_service_data(it, text) && text) {
        rows_text(it->next, "(removed)");
    } else if (!text || is_number || (it->column < 64 && it->own_columns >> it->column & 1)) {
        it->next->cell(it->next, text, size, is_number);
    } else {
        char *shown = redact(it->redactor, text, REDACT_MESSAGE);

        rows_text(it->next, shown);
        free(shown);
    }
    it->column = it->column + 1 < it->n_columns ? it->column + 1 : 0;
}

static void add_part(struct bundle *bundle, const struct catalogue *catalogue,
                     const struct part *part)
{
    struct session *session = bundle->session;
    struct redacting_rows rows = {
        {pass_columns, pass_cell, NULL, false},
        .next = output_new(bundle_add_file(bundle, part->file), part->format, true),
        .redactor = &bundle->redactor};
    struct rows *callers = session->rows;
    const struct report *report = part->report ? catalogue_find(catalogue, part->report) : NULL;
    struct parameters none = {0};

    session->rows = &rows.rows;
    if (report)
        report->run(session, report);
    else
        query_run(session, part->file, part->sql, &none, query_pass_on, session->rows);
    session->rows = callers;
    output_close(rows.next);
}

/* `log` finds the bundle's own --since and --limit. A site's reports could show anything. */
static void add_parts(struct bundle *bundle)
{
    struct session *session = bundle->session;
    struct catalogue catalogue = {0};
    size_t n_words = session->words.n;

    catalogue_load_built_in(&catalogue);
    if (!session_setting(session, "since") && !session_setting(session, "limit"))
        array_push(&session->settings, (struct setting){"limit", USUAL_CHANGES, NULL});
    session->words.n = 1;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        add_part(bundle, &catalogue, &parts[i]);
    session->words.n = n_words;
    session->verdict = HEALTHY;
    catalogue_free(&catalogue);
}

static void add_versions(struct bundle *bundle)
{
    struct rows *rows = output_new(bundle_add_file(bundle, "versions.txt"), FORMAT_TABLE, true);
    struct parameters parameters = {0};
    struct utsname host = {0};

    uname(&host);
    char *system = xasprintf("%s %s %s", host.sysname, host.release, host.machine);

    parameters_text(&parameters, "version", SQLSM_VERSION);
    parameters_text(&parameters, "system", system);
    parameters_integer(&parameters, "as_of", bundle->session->change);
    parameters_integer(&parameters, "anonymous", bundle->redactor.anonymous);
    query_named(bundle->session, "bundle_versions", &parameters, query_pass_on, rows);
    parameters_free(&parameters);
    output_close(rows);
    free(system);
}

static void add_errors(struct bundle *bundle)
{
    struct session *session = bundle->session;
    char *errors = session->error;

    if (!errors)
        return;
    FILE *file = bundle_add_file(bundle, "errors.txt");

    session->error = NULL;
    for (char *rest = errors, *line; (line = strsep(&rest, "\n"));) {
        session_warn(session, "the bundle lacks a part: %s", line);
        bundle_write_redacted(bundle, file, line, REDACT_MESSAGE);
        fputc('\n', file);
    }
    free(errors);
}

/* Without all the names, some would be left in. */
static int gather(struct bundle *bundle)
{
    struct session *session = bundle->session;
    char *real_path = realpath(session->db_file, NULL);

    if (redactor_learn(&bundle->redactor, session) != QUERY_OK) {
        free(real_path);
        return QUERY_FAILED;
    }
    if (bundle->redactor.anonymous) {
        redactor_teach(&bundle->redactor, session->db_file, "/database");
        redactor_teach(&bundle->redactor, real_path ? real_path : "", "/database");
    }
    free(real_path);
    if (session_load(session, 0, &bundle->subnet) == QUERY_OK)
        bundle_read_policy(bundle);
    redactor_seal(&bundle->redactor);
    add_versions(bundle);
    add_parts(bundle);
    if (bundle->subnet) {
        bundle_add_policy(bundle);
        bundle_add_topology(bundle);
    }
    add_errors(bundle);
    return QUERY_OK;
}

static int write_archive(struct bundle *bundle, FILE *out, const char *path)
{
    struct archive *archive = archive_write_new();
    bool good = archive_write_add_filter_gzip(archive) == ARCHIVE_OK &&
                archive_write_set_format_ustar(archive) == ARCHIVE_OK &&
                archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
                archive_write_open_FILE(archive, out) == ARCHIVE_OK;

    for (size_t i = 0; good && i < bundle->files.n; i++) {
        struct bundle_file *file = bundle->files.items[i];
        struct archive_entry *entry = archive_entry_new();

        fflush(file->stream);
        archive_entry_set_pathname(entry, file->name);
        archive_entry_set_mode(entry, AE_IFREG | (strstr(file->name, ".sh") ? 0755 : 0644));
        archive_entry_set_size(entry, (la_int64_t)file->size);
        archive_entry_set_mtime(entry, bundle->session->now_at_ms / 1000, 0);
        good = archive_write_header(archive, entry) == ARCHIVE_OK &&
               archive_write_data(archive, file->text, file->size) == (la_ssize_t)file->size;
        archive_entry_free(entry);
    }
    good = good && archive_write_close(archive) == ARCHIVE_OK && fflush(out) == 0;
    if (!good)
        session_fail(bundle->session, QUERY_FAILED, "cannot write %s: %s", path,
                     strerror(archive_errno(archive) > 0 ? archive_errno(archive) : errno));
    archive_write_free(archive);
    return good ? QUERY_OK : QUERY_FAILED;
}

static int write_file(struct bundle *bundle, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

    if (!out)
        return session_fail(bundle->session, QUERY_FAILED, "cannot create %s: %s", path,
                            strerror(errno));
    int rc = write_archive(bundle, out, path);

    if (fclose(out) != 0 && rc == QUERY_OK)
        rc = session_fail(bundle->session, QUERY_FAILED, "cannot write %s: %s", path,
                          strerror(errno));
    if (rc != QUERY_OK)
        unlink(path);
    return rc;
}

static void bundle_free(struct bundle *bundle)
{
    for_each_item (file, &bundle->files) {
        fclose((*file)->stream);
        free((*file)->name);
        free((*file)->text);
        free(*file);
    }
    array_free(&bundle->files);
    own_options_free(&bundle->own_options);
    redactor_free(&bundle->redactor);
    cow_release(bundle->policy);
    cow_release(bundle->subnet);
}

/* With no FILE, it names one by the time, and says so. */
int command_bundle(struct session *session, const struct report *report)
{
    struct bundle bundle = {session, .redactor.anonymous = session_setting(session, "anonymize")};
    struct parameters checked = {0};
    char usual[64];
    time_t seconds = session->now_at_ms / 1000;

    strftime(usual, sizeof(usual), "sqlsm-bundle-%Y%m%dT%H%M%SZ.tar.gz",
             gmtime_r(&seconds, &(struct tm){0}));
    const char *path = session->words.n > 1 ? session->words.items[1] : usual;
    bool piped = strcmp(path, "-") == 0;
    int rc = report_bind(session, report, &checked);

    parameters_free(&checked);
    if (rc == QUERY_OK && !piped)
        rc = session_allow_file(session, path);
    if (rc == QUERY_OK && piped && isatty(fileno(session->file)))
        rc = session_fail(session, QUERY_USAGE,
                          "a bundle is not for a terminal: give a file, or a pipe");
    if (rc == QUERY_OK && (rc = gather(&bundle)) == QUERY_OK)
        rc =
            piped ? write_archive(&bundle, session->file, "the bundle") : write_file(&bundle, path);
    if (rc == QUERY_OK && path == usual)
        fprintf(session->file, "%s\n", path);
    bundle_free(&bundle);
    return rc;
}
