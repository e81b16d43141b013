/* smq: the command line. */
#include "commands.h"
#include "naming.h"

#include "sqlsm/base/log.h"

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
    {"since", required_argument, NULL, SETTING},
    {"from", required_argument, NULL, SETTING},
    {"to", required_argument, NULL, SETTING},
    {"pairs", no_argument, NULL, SETTING},
    {"remove", required_argument, NULL, SETTING},
    {"engine", required_argument, NULL, SETTING},
    {"partitions", required_argument, NULL, SETTING},
    {0},
};

struct wishes {
    bool help, version, show_sql;
};

static int choose_format(struct session *session, enum format format)
{
    if (session->format != FORMAT_TABLE && session->format != format)
        return fail(SMQ_USAGE, "give --csv or --json, not both");
    session->format = format;
    return SMQ_OK;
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
        return choose_format(session, option == CSV ? FORMAT_CSV : FORMAT_JSON);
    case NO_HEADER:
        session->header = false;
        break;
    case REPORTS:
        session->reports_folder = optarg;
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
        return fail(SMQ_USAGE, "%s needs a value", argv[optind - 1]);
    default:
        if (isgraph(optopt))
            return fail(SMQ_USAGE, "unknown option -%c; see smq --help", optopt);
        return fail(SMQ_USAGE, "unknown option %s; see smq --help", argv[optind - 1]);
    }
    return SMQ_OK;
}

/* SQL may open with a comment, and a value may be negative. */
static bool only_looks_like_option(const char *word)
{
    return word[0] == '-' && (isdigit((uint8_t)word[1]) || strncmp(word, "-- ", 3) == 0);
}

static int read_command_line(struct session *session, struct wishes *wishes, int argc, char **argv)
{
    int rc = SMQ_OK, index = 0;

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

static int run_sql(struct session *session)
{
    const char *given = session->words.n ? session->words.items[0] : "-";
    int rc;

    if (session->settings.n)
        return fail(SMQ_USAGE, "--%s is for reports, not SQL", session->settings.items[0].name);
    if (session->words.n == 0 && isatty(STDIN_FILENO)) {
        fputs(help, stderr);
        return SMQ_USAGE;
    }
    char *sql = strcmp(given, "-") == 0 ? read_text(stdin) : xstrdup(given);

    if (!sql)
        return fail(SMQ_USAGE, "standard input: %s", strerror(errno));
    naming_lower_guids(sql);
    if (!sql[strspn(sql, " \t\r\n")])
        rc = fail(SMQ_USAGE, "give SQL or a report; see smq --help");
    else if ((rc = session_open(session)) == SMQ_OK)
        rc = query_command(session, sql);
    free(sql);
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
        return SMQ_OK;
    }
    if (wishes->show_sql && !report->sql)
        return fail(SMQ_FAILED, "%s is written in C, and has no SQL to show", report->name);
    if (wishes->show_sql)
        return fputs(report->sql, stdout) < 0 ? SMQ_FAILED : SMQ_OK;
    session->keep_schema = report->run == command_backup && !session->at;
    if ((rc = report_check_usage(session, report)) == SMQ_OK && !report->needs_no_database)
        rc = session_open(session);
    if (rc != SMQ_OK)
        return report->run == command_status ? HEALTH_UNKNOWN : rc;
    return report->run(session, report);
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
    int rc = usage_error ? usage_error : catalogue_load(session->reports_folder, &catalogue);
    const struct report *report = catalogue_find(&catalogue, first);

    if (rc != SMQ_OK)
        rc = strcmp(first, "status") == 0 ? HEALTH_UNKNOWN : rc;
    else if (wishes->version)
        puts("smq " SQLSM_VERSION);
    else if (report)
        rc = run_report(session, wishes, report);
    else if (wishes->help || strcmp(first, "help") == 0)
        fputs(help, stdout);
    else if (wishes->show_sql && !is_one_word(first))
        rc = fail(SMQ_USAGE, "--sql shows the SQL of a report; to run your own, leave it out");
    else if (is_one_word(first))
        rc = fail(SMQ_USAGE, "there is no report \"%s\"; `smq reports` lists them", first);
    else
        rc = run_sql(session);
    catalogue_free(&catalogue);
    return rc;
}

static const char *from_environment(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value && *value ? value : otherwise;
}

/* What the planners and the parsers would have logged. */
static void pass_on(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    fail(SMQ_OK, "%s", line);
}

int main(int argc, char **argv)
{
    struct session session = {.db_file = from_environment("SQLSM_DB", DEFAULT_DB_FILE),
                              .reports_folder = from_environment("SQLSM_REPORTS", NULL),
                              .header = true};
    struct wishes wishes = {0};
    struct timespec now;

    setlocale(LC_CTYPE, "C.UTF-8"); /* For the widths of characters: all output is UTF-8. */
    log_set_sink(pass_on, NULL);
    log_set_level(LEVEL_WARN);
    clock_gettime(CLOCK_REALTIME, &now);
    session.now_at_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    int rc = dispatch(&session, &wishes, read_command_line(&session, &wishes, argc, argv));

    session_close(&session);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(MAX(rc, SMQ_FAILED), "cannot write the output: %s", strerror(errno));
    return rc;
}
