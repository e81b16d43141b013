#include "sqlsm/base/heap.h"
#include "sqlsm/base/text.h"
#include "sqlsm/control/socket.h"
#include "sqlsm/daemon/daemon.h"
#include "sqlsm/daemon/dry_run.h"
#include "sqlsm/ha/connection.h"
#include "sqlsm/store/version.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static int check_config(const struct config *config, char **error)
{
    if (!config_check(config)) {
        *error = xstrdup("the configuration cannot be used");
        return -EINVAL;
    }

    gid_t group;

    *error = control_group_find(config->options.control_group, config->options.db_file, &group);
    if (*error)
        return -EINVAL;

    int rc = connection_check(&config->options, error);
    char *lost = config_lost_features(config);

    if (rc == 0 && lost)
        printf("sqlsmd would start, but the site would lose: %s.\n", lost);
    else if (rc == 0)
        puts("The configuration is valid.");
    free(lost);
    return rc;
}

static int write_config(const struct config *config, const char *path, char **error)
{
    int rc = config_write(config, path);

    if (rc != 0)
        *error = xasprintf("cannot write %s: %s", path, strerror(-rc));
    return rc;
}

static int act(const struct flags *flags, char **error)
{
    const struct config *config = NULL;
    int rc = 0;

    if (flags->action == FLAGS_HELP)
        flags_print_help(stdout);
    else if (flags->action == FLAGS_VERSION)
        version_print("sqlsmd");
    else if (flags->action == FLAGS_RUN)
        rc = daemon_run(flags, error);
    else if (!(config = flags_load_config(flags, getuid(), error)))
        rc = -EINVAL;
    else if (flags->action == FLAGS_CHECK)
        rc = check_config(config, error);
    else
        rc = write_config(config, flags->output_file, error);
    cow_release(config);
    return rc;
}

int main(int argc, char **argv)
{
    struct flags flags;
    char *error = NULL, printable[8192];
    int status = EXIT_USAGE;

    heap_tune();
    bool parsed = flags_parse(argc, argv, &flags, &error) == 0;

    if (parsed && flags.action == FLAGS_DRY_RUN)
        status = (int)dry_run(&flags, &error);
    else if (parsed)
        status = act(&flags, &error) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    if (error) {
        text_printable(printable, sizeof(printable), error, strlen(error));
        fprintf(stderr, "sqlsmd: %s\n", printable);
    }
    free(error);
    flags_free(&flags);
    return status;
}
