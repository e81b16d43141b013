/* What only a daemon with real files and a real clock does: looking after them while idle. */
#include "sqlsm/base/log.h"
#include "sqlsm/store/pulse.h"
#include "state.h"

#include <errno.h>

enum { WATCH_US = 1000000 };

static int replace_lost_rows(struct db_writer *writer)
{
    struct intake *intake = &writer->intake;

    if (writer->role == ROLE_LEADING)
        return store_commit(writer->store, NULL, 0);
    if (!intake->wants_seed)
        intake_end(writer);
    intake->wants_seed = true;
    intake->lease_until_us = 0;
    return -EBADMSG;
}

static void watch_files(struct db_writer *writer)
{
    struct standing *standing = &writer->standing;
    int rc = store_watch(writer->store);
    bool astray = (rc == -EBADMSG ? replace_lost_rows(writer) : rc) != 0;
    struct status_file found;

    if (astray && !standing->rows_astray)
        log_error("cannot keep %s on the disk: %s", writer->env.db_file,
                  store_error(writer->store));
    standing->rows_astray = astray;
    if (status_file_read(writer->env.db_file, &found) != 0)
        standing->written = (struct status_file){0};
}

bool db_writer_keep_up(struct db_writer *writer, int64_t owner_alive_us)
{
    struct standing *standing = &writer->standing;

    store_give_pulse(writer->store, owner_alive_us, !standing->write_failed);
    if (db_writer_now(writer) < standing->watch_us)
        return false;
    watch_files(writer);
    standing->watch_us = db_writer_now(writer) + WATCH_US;
    return true;
}
