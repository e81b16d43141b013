/* smctl: changes the fabric by command. The work is the client library's; this prints. */
#include "sqlsm/base/log.h"
#include "sqlsm/client/client.h"
#include "sqlsm/config/config.h"
#include "sqlsm/query/output.h"
#include "sqlsm/store/version.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <locale.h>
#include <string.h>
#include <time.h>

enum { MOST_PORTS_SHOWN = 20 };

static const char help[] =
    "usage: smctl [OPTION...] COMMAND...\n"
    "Changes the fabric through sqlsmd, and returns when the fabric has confirmed it.\n"
    "\n"
    "Commands:\n"
    "  partition add NAME [MEMBER...]     make a partition, or add members to it\n"
    "  partition remove NAME [MEMBER...]  remove those members, or the partition\n"
    "  drain NODE [PORT]                  move routes off a switch or a cable\n"
    "  undrain NODE [PORT]                let them back\n"
    "  retire NODE [PORT]                 forget a missing node or cable\n"
    "  disable NODE PORT                  shut a port down, until it is enabled\n"
    "  enable NODE PORT                   bring it back\n"
    "  reload [KIND]                      put this host's policy files in force\n"
    "  apply KIND FILE                    check FILE, install it, and reload it\n"
    "  pull                               write the policy files in force to this host\n"
    "  revert CHANGE                      undo what that change did to the policy\n"
    "  handover                           give the subnet to the standby\n"
    "  sweep                              read the whole fabric now\n"
    "\n"
    "Options:\n"
    "  --db FILE          the database (default: $SQLSM_DB, or " CONFIG_DEFAULT_DB_FILE ")\n"
    "  -m, --message WHY  the reason, for the history\n"
    "  --dry-run          show what it would do, and change nothing\n"
    "  --force            go ahead although it takes many keys or cuts hosts off\n"
    "  --json             print one object\n"
    "  --pkey KEY         partition add: its P_Key (default: a free one)\n"
    "  --limited          partition add: these members are limited, not full\n"
    "  --index0           partition add: these members get the key at index 0\n"
    "  --ipoib            partition add: make its IPoIB broadcast group\n"
    "  --sl N             partition add: its service level\n"
    "  --mtu N            partition add: the group's MTU, in bytes or as a code\n"
    "  --rate N           partition add: the group's rate, as the partitions file's code\n"
    "  --if-exists        partition remove: what is not there is no error\n"
    "  --local            reload: do just what SIGHUP does, and say how it went\n"
    "  -h, --help         this text\n"
    "  -V, --version      the release\n"
    "\n"
    "A NODE is a description, host name, GUID or LID, and may end in /PORT.\n"
    "A MEMBER is a port GUID, a NODE, or a Slurm host list such as 'node[01-18]'.\n";

static const char exit_codes[] =
    "Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 no daemon.\n";

static void print_help(void)
{
    fputs(help, stdout);
    fputs("A KIND is one of:", stdout);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        printf(" %s", document_kind_name(kind));
    printf("\n%s", exit_codes);
}

/* What the parsers and the planners would have logged. */
static void note_logged(void *context, enum log_level level, const void *site, const char *line)
{
    struct client *client = context;

    (void)level, (void)site;
    array_push(&client->notes, xstrdup(line));
}

static void print_ports(const struct command_result *result)
{
    size_t n = result->unconfirmed.n;

    if (n)
        fprintf(stderr, "smctl: it is in force, but %zu port%s not confirmed it:\n", n,
                n == 1 ? " has" : "s have");
    else
        fputs("smctl: it is in force, but the fabric has not confirmed it; see `smq problems`\n",
              stderr);
    for (size_t i = 0; i < MIN(n, MOST_PORTS_SHOWN); i++)
        fprintf(stderr, "  %s: %s\n", result->unconfirmed.items[i].label,
                result->unconfirmed.items[i].reason);
    if (n > MOST_PORTS_SHOWN)
        fprintf(stderr, "  and %zu more, which --json lists\n", n - MOST_PORTS_SHOWN);
}

static void print_success(const struct client *client)
{
    const struct command_result *result = &client->result;

    if (result->change)
        printf("change %" PRId64 ": ", result->change);
    printf("%s", result->text);
    if (result->pkey && client->command.verb == COMMAND_PARTITION_ADD)
        printf(" (P_Key 0x%04x)", result->pkey);
    putchar('\n');
    if (result->n_absent)
        printf("  %zu of the ports %s not in the fabric, and will get the key on arrival\n",
               result->n_absent, result->n_absent == 1 ? "is" : "are");
}

static void print_for_people(const struct client *client, const char *effects)
{
    const struct command_result *result = &client->result;
    bool made = result->outcome == COMMAND_DONE || result->outcome == COMMAND_UNCONFIRMED;

    fputs(effects, stdout);
    if (made && !*effects)
        print_success(client);
    fflush(stdout);
    if (!made)
        fprintf(stderr, "smctl: %s%s\n", result->text,
                result->outcome == COMMAND_NEEDS_FORCE && !strstr(result->text, "--force")
                    ? "; --force does it anyway"
                    : "");
    for_each_item (note, &client->notes)
        fprintf(made ? stdout : stderr, "  %s\n", *note);
    fflush(stdout);
    if (result->outcome == COMMAND_UNCONFIRMED && !client->dry_run)
        print_ports(result);
    if (made && result->standby == COMMAND_NOT_ON_STANDBY)
        fputs("smctl: warning: the standby is not in step, so only the master holds this change\n",
              stderr);
}

static int run(struct client *client, const struct client_words *words, int rc)
{
    char *effects = NULL;
    size_t size;
    FILE *held = open_memstream(&effects, &size);

    if (!held)
        abort();
    client->effects = output_new(held, words->json ? FORMAT_JSON : FORMAT_TABLE, true);
    if (rc == CLIENT_DONE)
        rc = client_run_words(client, words);
    output_close(client->effects);
    fclose(held);
    if (words->json) {
        json_t *object = client_result_json(client);

        if (client->dry_run)
            json_object_set_new(object, "effects", json_loads(effects, JSON_ALLOW_NUL, NULL));
        json_dumpf(object, stdout, 0);
        putchar('\n');
        json_decref(object);
        if (rc != CLIENT_DONE)
            fprintf(stderr, "smctl: %s\n", client->result.text);
    } else {
        print_for_people(client, effects);
    }
    free(effects);
    return rc;
}

int main(int argc, char **argv)
{
    const char *db_file = getenv("SQLSM_DB");
    struct client client = {.db_file = db_file && *db_file ? db_file : CONFIG_DEFAULT_DB_FILE,
                            .may_use_files = true};
    struct client_words words;
    struct timespec now;

    setlocale(LC_CTYPE, "C.UTF-8"); /* For the widths of characters: all output is UTF-8. */
    log_set_sink(note_logged, &client);
    log_set_level(LEVEL_WARN);
    clock_gettime(CLOCK_REALTIME, &now);
    client.now_at_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    int rc = client_read_words(&client, argv + 1, argc - 1, &words);

    if (rc == CLIENT_DONE && words.version)
        version_print("smctl");
    else if (rc == CLIENT_DONE && words.help)
        print_help();
    else
        rc = run(&client, &words, rc);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "smctl: cannot write the output: %s\n", strerror(errno));
        rc =
            client.result.change ? rc : MAX(rc, CLIENT_FAILED); /* A change that is made is done. */
    }
    array_free(&words.list);
    client_close(&client);
    return rc;
}
