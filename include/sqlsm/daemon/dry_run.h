/* sqlsmd --dry-run. It writes nothing: to the fabric, the database or the files beside it. */
#pragma once

#include "sqlsm/daemon/flags.h"
#include "sqlsm/query/rows.h"
#include "sqlsm/sm/sm.h"

/* The exit status. */
enum dry_run_result { DRY_RUN_SAFE, DRY_RUN_DISTURBING, DRY_RUN_FAILED };

/* Prints the rows. After DRY_RUN_FAILED it has printed none, and the caller frees *error. */
enum dry_run_result dry_run(const struct flags *flags, char **error);

struct dry_run_fabric {
    struct sm_env env; /* Only the transport, the clocks, their context and the port are set. */
    /* As wire_receive, with env.context. */
    int (*receive)(void *context, int wait_ms, struct mad *out);
};

/* The part of that which reads a fabric and the database, if there is one, and gives the rows. */
enum dry_run_result dry_run_on_fabric(const struct dry_run_fabric *fabric,
                                      const struct config *config, const char *db_file,
                                      struct rows *rows, char **error);
