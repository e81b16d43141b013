/* sqlsmd's command line. A flag that OpenSM has means the same here, and sets the same option. */
#pragma once

#include "sqlsm/config/config.h"

#include <stdio.h>

struct flags {
    enum {
        FLAGS_RUN,
        FLAGS_CHECK,
        FLAGS_DRY_RUN,
        FLAGS_WRITE_CONFIG,
        FLAGS_HELP,
        FLAGS_VERSION
    } action;
    const char *config_file, *output_file;
    const char *topology_file; /* This and `json` are for FLAGS_DRY_RUN. */
    bool json;
    ARRAY(struct config_override) overrides;
    ARRAY(char *) texts; /* What the overrides point to, besides argv. */
};

/* On failure the caller frees *error. Either way it calls flags_free. */
int flags_parse(int argc, char **argv, struct flags *out, char **error);
void flags_free(struct flags *flags);
void flags_print_help(FILE *out);

/* Reads the configuration with these flags on top, for the user `uid`. As config_load. */
const struct config *flags_load_config(const struct flags *flags, int64_t uid, char **error);
