/* What only a daemon with real files and a real clock does: looking after them while idle. */
#include "sqlsm/base/log.h"
#include "sqlsm/store/pulse.h"
#include "state.h"

#include <errno.h>

enum { WATCH_US = 1000000 };

static int replace_lost_rows(struct keeper *keeper)
{
    struct intake *intake = &keeper->intake;

    if (keeper->role == ROLE_LEADING)
        return store_commit(keeper->store, NULL, 0);
    if (!intake->wants_seed)
        intake_end(keeper);
    intake->wants_seed = true;
    intake->lease_until_us = 0;
    return -EBADMSG;
}

static void watch_files(struct keeper *keeper)
{
    struct standing *standing = &keeper->standing;
    int rc = store_watch(keeper->store);
    bool astray = (rc == -EBADMSG ? replace_lost_rows(keeper) : rc) != 0;
    struct status_file found;

    if (astray && !standing->rows_astray)
        log_error("cannot keep %s on the disk: %s", keeper->env.db_file,
                  store_error(keeper->store));
    standing->rows_astray = astray;
    if (status_file_read(keeper->env.db_file, &found) != 0)
        standing->written = (struct status_file){0};
}

bool keeper_keep_up(struct keeper *keeper, int64_t owner_alive_us)
{
    struct standing *standing = &keeper->standing;

    store_give_pulse(keeper->store, owner_alive_us, !standing->write_failed);
    if (keeper_now(keeper) < standing->watch_us)
        return false;
    watch_files(keeper);
    standing->watch_us = keeper_now(keeper) + WATCH_US;
    return true;
}
