/* smq: the command line. */
#include "log_form.h"

#include "sqlsm/base/log.h"
#include "sqlsm/query/naming.h"
#include "sqlsm/query/output.h"
#include "sqlsm/query/report.h"
#include "sqlsm/store/version.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_DB_FILE "/var/lib/sqlsm/sqlsm.db"

static const char help[] =
    "usage: smq [OPTION...] \"SQL\" [VALUE | NAME=VALUE]...\n"
    "       smq [OPTION...] REPORT [ARGUMENT...]\n"
    "Asks sqlsm's database about the fabric, now or in the past. It writes nothing.\n"
    "With no SQL, or -, it reads SQL from standard input.\n"
    "\n"
    "  --db FILE      the database (default: $SQLSM_DB, or " DEFAULT_DB_FILE ")\n"
    "  --at MOMENT    answer as of a change's number, a time in UTC, or \"2h ago\"\n"
    "  --csv, --json  instead of a table\n"
    "  --no-header    leave out the column names\n"
    "  --reports DIR  a site's own reports (default: $SQLSM_REPORTS, or /etc/sqlsm/reports)\n"
    "  --sql          show a report's SQL instead of running it\n"
    "  --help, --version\n"
    "\n"
    "Start with `smq status`. `smq reports` lists the reports, and `smq schema` the views.\n"
    "A NODE is a description, host name, GUID or LID, and may end in /PORT.\n"
    "Exit codes: 0 done, 1 failed, 2 bad usage, 3 no database.\n"
    "Those of `status`: 0 healthy, 1 warning, 2 critical, 3 unknown.\n";

enum { WORD = 1, SETTING = 256, CUT, DB, AT, CSV, JSON, NO_HEADER, REPORTS, SHOW_SQL };

static const struct option options[] = {
    {"db", required_argument, NULL, DB},
    {"at", required_argument, NULL, AT},
    {"csv", no_argument, NULL, CSV},
    {"json", no_argument, NULL, JSON},
    {"no-header", no_argument, NULL, NO_HEADER},
    {"reports", required_argument, NULL, REPORTS},
    {"sql", no_argument, NULL, SHOW_SQL},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {"follow", no_argument, NULL, 'f'},
    {"limit", required_argument, NULL, 'n'},
    {"cut", required_argument, NULL, CUT},
    {"drain", required_argument, NULL, CUT},
    {"since", required_argument, NULL, SETTING},
    {"from", required_argument, NULL, SETTING},
    {"to", required_argument, NULL, SETTING},
    {"anonymize", no_argument, NULL, SETTING},
    {"oneline", no_argument, NULL, SETTING},
    {"pairs", no_argument, NULL, SETTING},
    {"remove", required_argument, NULL, SETTING},
    {"engine", required_argument, NULL, SETTING},
    {"partitions", required_argument, NULL, SETTING},
    {0},
};

struct wishes {
    bool help, version, show_sql, header;
    enum format format;
    const char *reports_folder;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number)
{
    interrupted = signal_number;
}

static int choose_format(struct session *session, struct wishes *wishes, enum format format)
{
    if (wishes->format != FORMAT_TABLE && wishes->format != format)
        return session_fail(session, QUERY_USAGE, "give --csv or --json, not both");
    wishes->format = format;
    return QUERY_OK;
}

static int take_option(struct session *session, struct wishes *wishes, int option, const char *name,
                       char **argv)
{
    struct setting setting = {name, optarg ? optarg : "", NULL};
    int64_t port;

    switch (option) {
    case WORD:
        array_push(&session->words, optarg);
        break;
    case DB:
        session->db_file = optarg;
        break;
    case AT:
        session->at = optarg;
        break;
    case CSV:
    case JSON:
        return choose_format(session, wishes, option == CSV ? FORMAT_CSV : FORMAT_JSON);
    case NO_HEADER:
        wishes->header = false;
        break;
    case REPORTS:
        wishes->reports_folder = optarg;
        break;
    case SHOW_SQL:
        wishes->show_sql = true;
        break;
    case 'h':
        wishes->help = true;
        break;
    case 'V':
        wishes->version = true;
        break;
    case 'f':
    case 'n':
        setting.name = option == 'f' ? "follow" : "limit";
        array_push(&session->settings, setting);
        break;
    case CUT:
    case SETTING:
        if (option == CUT && argv[optind] && parse_up_to(argv[optind], INT64_MAX, &port))
            setting.port = argv[optind++];
        array_push(&session->settings, setting);
        break;
    case ':':
        return session_fail(session, QUERY_USAGE, "%s needs a value", argv[optind - 1]);
    default:
        if (isgraph(optopt))
            return session_fail(session, QUERY_USAGE, "unknown option -%c; see smq --help", optopt);
        return session_fail(session, QUERY_USAGE, "unknown option %s; see smq --help",
                            argv[optind - 1]);
    }
    return QUERY_OK;
}

/* SQL may open with a comment, and a value may be negative. */
static bool only_looks_like_option(const char *word)
{
    return word[0] == '-' && (isdigit((uint8_t)word[1]) || strncmp(word, "-- ", 3) == 0);
}

static int read_command_line(struct session *session, struct wishes *wishes, int argc, char **argv)
{
    int rc = QUERY_OK, index = 0;

    while (optind < argc) {
        if (only_looks_like_option(argv[optind])) {
            array_push(&session->words, argv[optind++]);
            continue;
        }
        int option = getopt_long(argc, argv, "-:fhn:V", options, &index);

        if (option == -1)
            break;
        int taken = take_option(session, wishes, option, options[index].name, argv);

        rc = rc ? rc : taken;
    }
    while (optind < argc)
        array_push(&session->words, argv[optind++]);
    return rc;
}

static int run_sql(struct session *session, const struct wishes *wishes)
{
    const char *given = session->words.n ? session->words.items[0] : "-";
    int rc;

    if (session->settings.n)
        return session_fail(session, QUERY_USAGE, "--%s is for reports, not SQL",
                            session->settings.items[0].name);
    if (session->words.n == 0 && isatty(STDIN_FILENO)) {
        fputs(help, stderr);
        return QUERY_USAGE;
    }
    char *sql = strcmp(given, "-") == 0 ? query_read_text(stdin) : xstrdup(given);

    if (!sql)
        return session_fail(session, QUERY_USAGE, "standard input: %s", strerror(errno));
    naming_lower_guids(sql);
    if (!sql[strspn(sql, " \t\r\n")])
        rc = session_fail(session, QUERY_USAGE, "give SQL or a report; see smq --help");
    else
        rc = session_open(session);
    if (rc == QUERY_OK) {
        session->rows = output_new(stdout, wishes->format, wishes->header);
        rc = query_command(session, sql);
        output_close(session->rows);
    }
    free(sql);
    return rc;
}

static int print_report(struct session *session, const struct wishes *wishes,
                        const struct report *report)
{
    bool for_people = wishes->format == FORMAT_TABLE;
    bool as_log = for_people && report->traits & REPORT_CHANGES;
    enum format format =
        for_people && report->traits & REPORT_LINES ? FORMAT_LINES : wishes->format;

    if (!for_people && report->traits & REPORT_OWN_FORMAT)
        return session_fail(session, QUERY_USAGE, "%s writes a format of its own, not CSV or JSON",
                            report->name);
    if (session_setting(session, "follow")) {
        signal(SIGINT, interrupt);
        signal(SIGTERM, interrupt);
    }
    session->rows = as_log ? log_form_new(stdout) : output_new(stdout, format, wishes->header);
    int rc = report->run(session, report);

    (as_log ? log_form_close : output_close)(session->rows);
    return rc;
}

static int run_report(struct session *session, const struct wishes *wishes,
                      const struct report *report)
{
    int rc;

    if (wishes->help) {
        char *usage = report_usage(report);

        printf("usage: smq %s\n%s\n", usage, report->summary);
        free(usage);
        return QUERY_OK;
    }
    if (wishes->show_sql && !report->sql)
        return session_fail(session, QUERY_FAILED, "%s is written in C, and has no SQL to show",
                            report->name);
    if (wishes->show_sql)
        return fputs(report->sql, stdout) < 0 ? QUERY_FAILED : QUERY_OK;
    if ((rc = report_open(session, report)) == QUERY_OK)
        rc = print_report(session, wishes, report);
    if (rc == QUERY_OK)
        return (int)session->verdict;
    return report->traits & REPORT_MONITOR ? HEALTH_UNKNOWN : rc;
}

/* No statement worth running is a single word. */
static bool is_one_word(const char *text)
{
    return isalpha((uint8_t)*text) && !text[strcspn(text, " \t\r\n(*;'\"")];
}

static int dispatch(struct session *session, const struct wishes *wishes, int usage_error)
{
    const char *first = session->words.n ? session->words.items[0] : "";
    struct catalogue catalogue = {0};
    int rc =
        usage_error ? usage_error : catalogue_load(session, wishes->reports_folder, &catalogue);
    const struct report *report = catalogue_find(&catalogue, first);

    if (rc != QUERY_OK)
        rc = strcmp(first, "status") == 0 ? HEALTH_UNKNOWN : rc;
    else if (wishes->version)
        version_print("smq");
    else if (report)
        rc = run_report(session, wishes, report);
    else if (wishes->help || strcmp(first, "help") == 0)
        fputs(help, stdout);
    else if (wishes->show_sql && !is_one_word(first))
        rc = session_fail(session, QUERY_USAGE,
                          "--sql shows the SQL of a report; to run your own, leave it out");
    else if (is_one_word(first))
        rc = session_fail(session, QUERY_USAGE,
                          "there is no report \"%s\"; `smq reports` lists them", first);
    else
        rc = run_sql(session, wishes);
    catalogue_free(&catalogue);
    return rc;
}

static const char *from_environment(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value && *value ? value : otherwise;
}

static void print_warning(void *context, const char *line)
{
    (void)context;
    fprintf(stderr, "smq: %s\n", line);
}

/* What the planners and the parsers would have logged. */
static void pass_on(void *context, enum log_level level, const void *site, const char *line)
{
    (void)level, (void)site;
    session_warn(context, "%s", line);
}

static void print_error(char *error)
{
    for (const char *line; (line = strsep(&error, "\n"));)
        fprintf(stderr, "%s%s\n", *line == ' ' ? "" : "smq: ", line);
}

int main(int argc, char **argv)
{
    struct session session = {.db_file = from_environment("SQLSM_DB", DEFAULT_DB_FILE),
                              .may_use_files = true,
                              .file = stdout,
                              .warn = print_warning,
                              .stop = &interrupted};
    struct wishes wishes = {.reports_folder = from_environment("SQLSM_REPORTS", NULL),
                            .header = true};
    struct timespec now;

    setlocale(LC_CTYPE, "C.UTF-8"); /* For the widths of characters: all output is UTF-8. */
    log_set_sink(pass_on, &session);
    log_set_level(LEVEL_WARN);
    clock_gettime(CLOCK_REALTIME, &now);
    session.now_at_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    int rc = dispatch(&session, &wishes, read_command_line(&session, &wishes, argc, argv));

    if (fflush(stdout) != 0 || ferror(stdout))
        rc = session_fail(&session, MAX(rc, QUERY_FAILED), "cannot write the output: %s",
                          strerror(errno));
    print_error(session.error);
    session_close(&session);
    return rc;
}
