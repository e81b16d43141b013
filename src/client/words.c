/* smctl's command line. */
#include "parts.h"
#include "sqlsm/base/ib.h"
#include "sqlsm/base/text.h"

#include <getopt.h>
#include <pthread.h>
#include <string.h>

enum { WORD = 1, DB = 256, JSON, DRY_RUN, FORCE };
/* The flags that only some commands take. Each has a bit in client_words.given. */
enum { PKEY = 512, LIMITED, INDEX0, IPOIB, SL, MTU, RATE, IF_EXISTS, LOCAL };
#define BIT(flag) (1u << ((flag)-PKEY))

enum { LAST_SL = 15, ANY = INT32_MAX };

static const struct option options[] = {
    {"pkey", required_argument, NULL, PKEY},
    {"limited", no_argument, NULL, LIMITED},
    {"index0", no_argument, NULL, INDEX0},
    {"ipoib", no_argument, NULL, IPOIB},
    {"sl", required_argument, NULL, SL},
    {"mtu", required_argument, NULL, MTU},
    {"rate", required_argument, NULL, RATE},
    {"if-exists", no_argument, NULL, IF_EXISTS},
    {"local", no_argument, NULL, LOCAL},
    {"db", required_argument, NULL, DB},
    {"json", no_argument, NULL, JSON},
    {"message", required_argument, NULL, 'm'},
    {"dry-run", no_argument, NULL, DRY_RUN},
    {"force", no_argument, NULL, FORCE},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

/* Flags */

static int read_pkey(struct client *client, const char *word)
{
    int64_t number;

    /* The partitions file would read 010 as octal, and a person as 0x10 or ten. */
    if (!parse_up_to(word, UINT16_MAX, &number) || !(number & IB_PKEY_BASE) ||
        (word[0] == '0' && !strchr("xX", word[1])))
        return client_misused(client, "--pkey %s: a P_Key is from 0x1 to 0x7fff", word);
    client->command.partition.pkey = number & IB_PKEY_BASE;
    return CLIENT_DONE;
}

static int read_sl(struct client *client, const char *word)
{
    struct partition_settings *settings = &client->command.partition.settings;
    int64_t number;

    if (!parse_up_to(word, LAST_SL, &number))
        return client_misused(client, "--sl %s: an SL is from 0 to %d", word, LAST_SL);
    settings->has_sl = true;
    settings->sl = (uint8_t)number;
    return CLIENT_DONE;
}

static int read_mtu(struct client *client, const char *word)
{
    int64_t number;

    for (uint8_t code = 1; parse_up_to(word, ANY, &number) && ib_mtu_bytes(code); code++)
        if (number == code || number == ib_mtu_bytes(code)) {
            client->command.partition.settings.mtu = code;
            return CLIENT_DONE;
        }
    return client_misused(client,
                          "--mtu %s: give 256, 512, 1024, 2048 or 4096, or its code from 1 to 5 as "
                          "in the partitions file",
                          word);
}

static int read_rate(struct client *client, const char *word)
{
    char valid[COMMAND_TEXT_SIZE] = "";
    int64_t number;

    if (parse_up_to(word, UINT8_MAX, &number) && ib_rate_mbps(number)) {
        client->command.partition.settings.rate = (uint8_t)number;
        return CLIENT_DONE;
    }
    for (unsigned code = 3; ib_rate_mbps(code); code++)
        text_append(valid, sizeof(valid), ", %u is %u", code, ib_rate_mbps(code) / 1000);
    return client_misused(
        client, "--rate %s: give a code, as in the partitions file: 2 is 2.5 Gb/s%s", word, valid);
}

static int read_why(struct client *client, const char *word)
{
    char *why = printable(word, strlen(word));
    size_t size = strlen(why) + 1;

    if (size <= COMMAND_WHY_SIZE)
        memcpy(client->command.why, why, size);
    free(why);
    return size <= COMMAND_WHY_SIZE
               ? CLIENT_DONE
               : client_misused(client, "-m takes at most %d bytes", COMMAND_WHY_SIZE - 1);
}

static int take_option(struct client *client, struct client_words *out, int option, char **argv)
{
    struct command *command = &client->command;

    out->given |= option >= PKEY ? BIT(option) : 0;
    out->json |= option == JSON;
    out->help |= option == 'h';
    out->version |= option == 'V';
    out->local |= option == LOCAL;
    out->limited |= option == LIMITED;
    out->index0 |= option == INDEX0;
    client->dry_run |= option == DRY_RUN;
    command->force |= option == FORCE;
    command->partition.settings.ipoib |= option == IPOIB;
    command->partition.may_be_absent |= option == IF_EXISTS;
    switch (option) {
    case WORD:
        array_push(&out->list, optarg);
        return CLIENT_DONE;
    case DB:
        if (!client->may_use_files)
            return client_misused(client, "--db can be given only to smctl");
        client->db_file = optarg;
        return CLIENT_DONE;
    case 'm':
        return read_why(client, optarg);
    case PKEY:
        return read_pkey(client, optarg);
    case SL:
        return read_sl(client, optarg);
    case MTU:
        return read_mtu(client, optarg);
    case RATE:
        return read_rate(client, optarg);
    case ':':
        return client_misused(client, "%s needs a value", argv[optind - 1]);
    case '?':
        if (optopt > ' ' && optopt < DB && !strchr("hV", optopt))
            return client_misused(client, "unknown option -%c; see smctl --help", optopt);
        return client_misused(client, "unknown option %s; see smctl --help", argv[optind - 1]);
    default:
        return CLIENT_DONE;
    }
}

int client_read_words(struct client *client, char *const *words, size_t n, struct client_words *out)
{
    static pthread_mutex_t getopt_lock = PTHREAD_MUTEX_INITIALIZER;
    char **argv = xcalloc(n + 2, sizeof(*argv));
    int argc = (int)n + 1, rc = CLIENT_DONE;

    *out = (struct client_words){0};
    argv[0] = "smctl";
    for (size_t i = 0; i < n; i++)
        argv[i + 1] = words[i];
    pthread_mutex_lock(&getopt_lock);
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, "-:hm:V", options, NULL)) != -1;) {
        int taken = take_option(client, out, option, argv); /* All, for a --json after a fault. */

        rc = rc ? rc : taken;
    }
    while (optind < argc)
        array_push(&out->list, argv[optind++]);
    pthread_mutex_unlock(&getopt_lock);
    free(argv);
    return rc;
}

/* Commands */

struct call {
    const struct client_words *words;
    const char *const *arguments;
    size_t n;
};

static int change_partition(struct client *client, const struct call *call)
{
    struct command_partition *partition = &client->command.partition;
    const struct client_words *words = call->words;
    const char *name = call->arguments[0];

    text_printable(partition->name, sizeof(partition->name), name, strlen(name));
    if (!*name || strcmp(partition->name, name) != 0)
        return client_misused(client, "a partition's name is printable text of 1 to %d bytes",
                              PARTITION_NAME_SIZE - 1);
    if (call->n == 1 && (words->limited || words->index0))
        return client_misused(client, "--%s is about members, and none is given",
                              words->limited ? "limited" : "index0");
    int rc = client_add_members(client, call->arguments + 1, call->n - 1,
                                words->limited ? MEMBER_LIMITED : MEMBER_FULL, words->index0);

    return rc == CLIENT_DONE ? client_submit(client) : rc;
}

static int change_hardware(struct client *client, const struct call *call)
{
    return client_change_hardware(client, call->arguments[0],
                                  call->n > 1 ? call->arguments[1] : NULL);
}

static int read_kind(struct client *client, const char *word, unsigned *kind)
{
    char *name = xstrdup(word), known[COMMAND_TEXT_SIZE] = "";

    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    for (*kind = 0; *kind < DOCUMENT_KINDS && strcasecmp(name, document_kind_name(*kind)) != 0;
         ++*kind)
        text_append(known, sizeof(known), "%s%s", *kind ? ", " : "", document_kind_name(*kind));
    free(name);
    if (*kind < DOCUMENT_KINDS)
        return CLIENT_DONE;
    return client_misused(client, "\"%s\" is no kind of file; they are %s", word, known);
}

static int reload(struct client *client, const struct call *call)
{
    unsigned kind = CONTROL_ALL_KINDS;

    if (call->words->local && (call->n || *client->command.why || client->command.force))
        return client_misused(client, "--local does what SIGHUP does: no KIND, -m or --force");
    if (call->n && read_kind(client, call->arguments[0], &kind) != CLIENT_DONE)
        return CLIENT_USAGE;
    return client_reload(client, kind, call->words->local);
}

static int apply(struct client *client, const struct call *call)
{
    unsigned kind;
    int rc = read_kind(client, call->arguments[0], &kind);

    return rc == CLIENT_DONE ? client_apply(client, kind, call->arguments[1]) : rc;
}

static int pull(struct client *client, const struct call *call)
{
    (void)call;
    return client_pull(client);
}

static int revert(struct client *client, const struct call *call)
{
    int64_t *change = &client->command.change;

    if (!parse_up_to(call->arguments[0], INT64_MAX, change) || *change == 0)
        return client_misused(client, "\"%s\" is not a change's number; `smq log` lists them",
                              call->arguments[0]);
    return client_submit(client);
}

static int submit(struct client *client, const struct call *call)
{
    (void)call;
    return client_submit(client);
}

static const struct form {
    const char *first, *second, *usage;
    int (*run)(struct client *client, const struct call *call);
    enum command_verb verb;
    size_t least, most;
    unsigned flags;
    bool uses_files;
} forms[] = {
    {"partition", "add", " NAME [FLAG...] [MEMBER...]", change_partition, COMMAND_PARTITION_ADD, 1,
     ANY, BIT(IF_EXISTS) - 1, false},
    {"partition", "remove", " NAME [MEMBER...]", change_partition, COMMAND_PARTITION_REMOVE, 1, ANY,
     BIT(IF_EXISTS), false},
    {"drain", NULL, " NODE [PORT]", change_hardware, COMMAND_DRAIN, 1, 2, 0, false},
    {"undrain", NULL, " NODE [PORT]", change_hardware, COMMAND_UNDRAIN, 1, 2, 0, false},
    {"retire", NULL, " NODE [PORT]", change_hardware, COMMAND_RETIRE, 1, 2, 0, false},
    {"disable", NULL, " NODE PORT", change_hardware, COMMAND_DISABLE, 1, 2, 0, false},
    {"enable", NULL, " NODE PORT", change_hardware, COMMAND_ENABLE, 1, 2, 0, false},
    {"reload", NULL, " [KIND]", reload, COMMAND_RELOAD, 0, 1, BIT(LOCAL), false},
    {"apply", NULL, " KIND FILE", apply, COMMAND_RELOAD, 2, 2, 0, true},
    {"pull", NULL, "", pull, COMMAND_RELOAD, 0, 0, 0, true},
    {"revert", NULL, " CHANGE", revert, COMMAND_REVERT, 1, 1, 0, false},
    {"handover", NULL, "", submit, COMMAND_HANDOVER, 0, 0, 0, false},
    {"sweep", NULL, "", submit, COMMAND_SWEEP, 0, 0, 0, false},
};

static int no_such_command(struct client *client, const char *word)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (form->second && strcmp(word, form->first) == 0)
            return client_misused(client, "say `partition add` or `partition remove`");
        if (text_slips(word, form->first) < TEXT_UNLIKE)
            return client_misused(client, "there is no command \"%s\"; did you mean %s?", word,
                                  form->first);
    }
    return client_misused(client, "there is no command \"%s\"; see smctl --help", word);
}

static int run_form(struct client *client, const struct client_words *words,
                    const struct form *form)
{
    size_t n_own = form->second ? 2 : 1;
    struct call call = {words, words->list.items + n_own, words->list.n - n_own};
    const char *name = form->second ? command_verb_name(form->verb) : form->first;

    for (const struct option *option = options; option->val >= PKEY; option++)
        if (words->given & ~form->flags & BIT(option->val))
            return client_misused(client, "%s does not take --%s", name, option->name);
    if (call.n < form->least || call.n > form->most)
        return client_misused(client, "usage: smctl %s%s", name, form->usage);
    if (form->uses_files && !client->may_use_files)
        return client_misused(client, "%s writes this host's files, which only smctl may", name);
    client->command.verb = form->verb;
    return form->run(client, &call);
}

int client_run_words(struct client *client, const struct client_words *words)
{
    const char *const *list = words->list.items;

    if (words->list.n == 0)
        return client_misused(client, "give a command; see smctl --help");
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++)
        if (strcmp(list[0], form->first) == 0 &&
            (!form->second || (words->list.n > 1 && strcmp(list[1], form->second) == 0)))
            return run_form(client, words, form);
    return no_such_command(client, list[0]);
}
