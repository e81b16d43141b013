/* When a standby brings its subnet in memory up to its rows. That is never between a changeset and
 * its acknowledgement, and if possible not while another may follow. */
#include "state.h"

enum {
    QUIET_US = 250000, /* Longer than between the commits of a round. */
    LONGEST_LAG_US = 5000000,
    MOST_ROWS_BEHIND = 16384, /* Some tens of milliseconds of reading. */
};

static void catch_up(struct db_writer *writer)
{
    const struct subnet *subnet =
        writer->role == ROLE_FOLLOWING ? store_mirror(writer->store) : NULL;

    writer->mirroring.state = MIRROR_AS_IT_IS;
    if (subnet)
        db_writer_report(writer,
                         (struct db_writer_event){.news = DB_WRITER_MIRRORED, .subnet = subnet});
}

/* A whole load would hold up the master, so it is done only before the master counts on us. With
 * another schema each change is a seed, and a stopping master does not wait long for the last. */
void mirroring_begin(struct db_writer *writer)
{
    if (writer->partner.schema_version == store_schema_version(writer->store))
        catch_up(writer);
}

void mirroring_applied(struct db_writer *writer)
{
    struct mirroring *mirroring = &writer->mirroring;

    mirroring->applied_us = db_writer_now(writer);
    if (mirroring->state != MIRROR_AS_IT_IS || !store_mirror_lag(writer->store))
        return;
    mirroring->state = MIRROR_LAGS;
    mirroring->lags_since_us = mirroring->applied_us;
}

void mirroring_want(struct db_writer *writer)
{
    writer->mirroring.state = MIRROR_DUE;
}

void mirroring_step(struct db_writer *writer)
{
    struct mirroring *mirroring = &writer->mirroring;
    size_t lag = store_mirror_lag(writer->store);

    if (mirroring->state == MIRROR_LAGS && lag == 0)
        mirroring->state = MIRROR_AS_IT_IS;
    if (mirroring->state == MIRROR_DUE ||
        (mirroring->state == MIRROR_LAGS &&
         (lag >= MOST_ROWS_BEHIND ||
          db_writer_due(writer, MIN(mirroring->applied_us + QUIET_US,
                                    mirroring->lags_since_us + LONGEST_LAG_US)))))
        catch_up(writer);
}
