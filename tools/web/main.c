/* sqlsm-web: the command line. */
#include "server.h"
#include "users.h"

#include "sqlsm/base/log.h"
#include "sqlsm/config/config.h"
#include "sqlsm/store/version.h"

#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <termios.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, KEEP_GOING = -1, LONGEST_PASSWORD = 1024, MOST_DESCRIPTORS = 16384 };

#define DEFAULT_ADDRESS "127.0.0.1:7472"

static const char usage[] =
    "usage: sqlsm-web [OPTION]... --users FILE | --anonymous\n"
    "       sqlsm-web --users FILE --add-user NAME:ROLE | --add-token NAME:ROLE\n"
    "Serves sqlsmd's database over HTTP: pages, reports, metrics and UFM's REST calls.\n"
    "\n"
    "  --db FILE              The subnet's database; default $SQLSM_DB, or " CONFIG_DEFAULT_DB_FILE
    "\n"
    "  --listen ADDR:PORT     Default " DEFAULT_ADDRESS "; any but a loopback address needs TLS\n"
    "  --cert FILE            Speak TLS, with this certificate and its chain, in PEM\n"
    "  --key FILE             The certificate's private key, in PEM\n"
    "  --host NAME            Answer to this name too, as behind a proxy; may be repeated\n"
    "  --users FILE           Let in those who are listed there\n"
    "  --anonymous            Let every user of this host in, as a viewer\n"
    "  --add-user NAME:ROLE   Read a password from standard input; ROLE is viewer or admin\n"
    "  --add-token NAME:ROLE  Print a new token, for /ufmRestV3\n"
    "  --help                 Show this\n"
    "  --version              Show the version\n";

struct flags {
    struct server_settings settings;
    const char *certificate_file, *key_file, *new_user, *new_token;
    bool anonymous;
};

static int refuse(const char *why)
{
    log_error("%s; see sqlsm-web --help", why);
    return EXIT_USAGE;
}

/* Returns KEEP_GOING, or the code to exit with. */
static int parse_flags(int argc, char **argv, struct flags *flags)
{
    static const struct option options[] = {
        {"db", required_argument, NULL, 'd'},        {"listen", required_argument, NULL, 'l'},
        {"cert", required_argument, NULL, 'c'},      {"key", required_argument, NULL, 'k'},
        {"host", required_argument, NULL, 'n'},      {"users", required_argument, NULL, 'u'},
        {"anonymous", no_argument, NULL, 'a'},       {"add-user", required_argument, NULL, 'U'},
        {"add-token", required_argument, NULL, 'T'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},         {0}};
    struct server_settings *settings = &flags->settings;
    const char **texts[] = {
        ['d'] = &settings->db_file, ['l'] = &settings->listen,     ['c'] = &flags->certificate_file,
        ['k'] = &flags->key_file,   ['u'] = &settings->users_file, ['U'] = &flags->new_user,
        ['T'] = &flags->new_token};

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'n':
            array_push(&settings->names.given, optarg);
            break;
        case 'a':
            flags->anonymous = true;
            break;
        case 'h':
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        case 'v':
            version_print("sqlsm-web");
            return EXIT_SUCCESS;
        case '?':
            return refuse("bad usage");
        default:
            if ((option == 'U' || option == 'T') && (flags->new_user || flags->new_token))
                return refuse("add one user or token at a time");
            *texts[option] = optarg;
        }
    }
    return optind < argc ? refuse("it takes only options") : KEEP_GOING;
}

/* NULL, or an error for the caller to free. */
static char *read_password(struct user *user)
{
    char line[LONGEST_PASSWORD + sizeof("\r\n") + 1] = "", *error = NULL;
    struct termios before;
    bool is_terminal = tcgetattr(STDIN_FILENO, &before) == 0;

    if (is_terminal) {
        struct termios quiet = before;

        quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
        tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
        fprintf(stderr, "Password for %s: ", user->login.name);
    }
    size_t length = fgets(line, sizeof(line), stdin) ? strcspn(line, "\r\n") : 0;

    if (is_terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    line[length] = '\0';
    if (length == 0 || length > LONGEST_PASSWORD)
        error = xasprintf("give a password of 1 to %d bytes on standard input", LONGEST_PASSWORD);
    else
        user_set_password(user, line);
    explicit_bzero(line, sizeof(line));
    return error;
}

static int add_login(const struct flags *flags)
{
    struct user user = {0};
    char token[TOKEN_SIZE];
    int code = EXIT_USAGE;

    if (!flags->settings.users_file)
        return refuse("--add-user and --add-token need --users FILE");
    char *error = login_parse(flags->new_user ? flags->new_user : flags->new_token, &user.login);

    if (!error && flags->new_user)
        error = read_password(&user);
    else if (!error)
        user_set_token(&user, token);
    if (!error) {
        error = users_add(flags->settings.users_file, &user);
        code = error ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    if (!error && user.is_token && (puts(token) < 0 || fflush(stdout) != 0)) {
        error = xasprintf("cannot print the token: %m");
        code = EXIT_FAILURE;
    }
    if (error)
        log_error("%s", error);
    free(error);
    return code;
}

/* On a login node, loopback is everyone: nothing is open unless somebody said so. */
static const char *unsafe_because(struct flags *flags)
{
    struct server_settings *settings = &flags->settings;

    if (!address_parse(settings->listen, &settings->address))
        return "--listen takes an address and a port, such as 127.0.0.1:7472 or [::1]:7472";
    if (!settings->users_file && !flags->anonymous)
        return "say who may come in: --users FILE, or --anonymous for every user of this host";
    if (settings->users_file && flags->anonymous)
        return "give --users or --anonymous, not both";
    if (!flags->certificate_file != !flags->key_file)
        return "--cert and --key go together";
    if (address_is_loopback(&settings->address.any))
        return NULL;
    if (flags->anonymous)
        return "--anonymous is for a loopback address only; any other needs --users and TLS";
    return flags->certificate_file ? NULL
                                   : "any address but loopback needs TLS: give --cert and --key";
}

static int serve(struct flags *flags)
{
    struct server_settings *settings = &flags->settings;
    const char *unsafe = unsafe_because(flags);
    struct rlimit descriptors;
    char *error = NULL;

    if (unsafe)
        return refuse(unsafe);
    if (flags->certificate_file &&
        !(settings->tls = listener_tls(flags->certificate_file, flags->key_file, &error))) {
        log_error("%s", error);
        free(error);
        return EXIT_FAILURE;
    }
    settings->names.certificate = settings->tls ? SSL_CTX_get0_certificate(settings->tls) : NULL;
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = MIN(descriptors.rlim_max, MOST_DESCRIPTORS);
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    bool served = server_run(settings);

    SSL_CTX_free(settings->tls);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *db_file = getenv("SQLSM_DB");
    struct flags flags = {
        .settings = {.db_file = db_file && *db_file ? db_file : CONFIG_DEFAULT_DB_FILE,
                     .listen = DEFAULT_ADDRESS}};
    int code = parse_flags(argc, argv, &flags);

    if (code == KEEP_GOING)
        code = flags.new_user || flags.new_token ? add_login(&flags) : serve(&flags);
    array_free(&flags.settings.names.given);
    return code;
}
