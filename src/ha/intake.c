/* Taking the partner's changes: as its standby, or at start-up if its copy is the better one. */
#include "sqlsm/base/log.h"
#include "state.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { PAUSE_FIRST_US = 100000, PAUSE_LONGEST_US = 30000000, LONGEST_GRACE_US = INT_MAX };

void intake_end(struct db_writer *writer)
{
    struct intake *intake = &writer->intake;

    intake->session = intake->received = intake->partial_size = 0;
    intake->installing = intake->was_in_step = false;
    free(intake->partial);
    intake->partial = NULL;
    backlog_clear(&intake->ready);
}

/* Giving the lease up spares the master its grace. */
static void give_up(struct db_writer *writer, int rc, const char *why)
{
    struct intake *intake = &writer->intake;

    intake->wants_seed |= rc == -ESTALE || rc == -EBADMSG || rc == -EPROTO;
    intake->pause_us = MIN(MAX(2 * intake->pause_us, PAUSE_FIRST_US), PAUSE_LONGEST_US);
    intake->retry_us = db_writer_now(writer) + intake->pause_us;
    intake->lease_until_us = 0;
    log_error("out of step with 0x%016" PRIx64 ": %s; asking for %s again in %" PRId64 " ms",
              writer->partner.guid, why, intake->wants_seed ? "a snapshot" : "its changes",
              intake->pause_us / 1000);
    intake_end(writer);
}

void intake_apply(struct db_writer *writer)
{
    struct backlog *ready = &writer->intake.ready;
    int rc;

    if (ready->changesets.n == 0)
        return;
    rc = store_apply(writer->store, ready->changesets.items, ready->changesets.n);
    backlog_clear(ready);
    if (rc != 0) {
        give_up(writer, rc, store_error(writer->store));
        return;
    }
    writer->intake.pause_us = 0;
    mirroring_applied(writer);
}

static void take_changeset(struct db_writer *writer, const struct frame *frame)
{
    struct intake *intake = &writer->intake;
    const struct piece *piece = &frame->piece;

    if (piece->to.term < store_position(writer->store).term) {
        give_up(writer, -ESTALE, "it sent a changeset from an older term");
        return;
    }
    if (frame->size > INT_MAX - intake->partial_size) {
        give_up(writer, -EBADMSG, "it sent a changeset too large to apply");
        return;
    }
    intake->partial = xrealloc(intake->partial, intake->partial_size + frame->size + 1);
    memcpy(intake->partial + intake->partial_size, frame->bytes, frame->size);
    intake->partial_size += frame->size;
    if (!piece->is_last)
        return;
    backlog_add(&intake->ready,
                (struct store_changeset){(unsigned)piece->schema_version, piece->from, piece->to,
                                         intake->partial, intake->partial_size});
    intake->partial = NULL;
    intake->partial_size = 0;
}

static int keep_aside(struct db_writer *writer)
{
    struct store_position position = store_position(writer->store);
    char *path = NULL;
    int rc;

    if (store_position_equal(position, writer->intake.kept_aside))
        return 0;
    if ((rc = store_keep_aside(writer->store, writer->env.now_at_ms(writer->env.context), &path)))
        return rc == -EBADMSG ? 0 : rc;
    log_warn("this database has diverged from that of 0x%016" PRIx64
             ", which replaces it; ours is kept for audit as %s",
             writer->partner.guid, path);
    writer->intake.kept_aside = position;
    free(path);
    return 0;
}

static int take_seed(struct db_writer *writer, const struct frame *frame)
{
    struct intake *intake = &writer->intake;
    int rc;

    if (!intake->installing && (rc = store_install_begin(writer->store)) != 0)
        return rc;
    intake->installing = !frame->piece.is_last;
    if (frame->size && (rc = store_install_write(writer->store, frame->bytes, frame->size)) != 0)
        return rc;
    if (!frame->piece.is_last)
        return 0;
    writer->divergences += frame->piece.keep_aside != 0;
    if (frame->piece.keep_aside && (rc = keep_aside(writer)) != 0)
        return rc;
    rc = store_install_finish(writer->store);
    intake->wants_seed &= rc != 0;
    intake->seed_was_damaged = rc == -EBADMSG;
    if (rc == 0)
        mirroring_begin(writer);
    return rc;
}

void intake_take(struct db_writer *writer, const struct frame *frame)
{
    struct intake *intake = &writer->intake;
    int rc;

    if (!intake->session || frame->piece.session != intake->session)
        return;
    intake->received += frame->size + 1;
    writer->fetched |= writer->fetching;
    if (frame->kind == FRAME_CHANGESET)
        take_changeset(writer, frame);
    else if ((rc = take_seed(writer, frame)) != 0)
        give_up(writer, rc, store_error(writer->store));
    intake->progress_us = db_writer_now(writer);
}

/* No row may be acknowledged without its key. The next session brings every key again. */
void intake_take_service_keys(struct db_writer *writer, const struct frame *frame)
{
    if (service_keys_take_list(writer->keys, frame->bytes, frame->size) != 0 &&
        writer->intake.session)
        give_up(writer, -EIO, "its ServiceKeys cannot be written");
}

static void tell_of_schema(const struct db_writer *writer)
{
    unsigned own = store_schema_version(writer->store);

    if (writer->partner.schema_version > own)
        log_warn("out of step with 0x%016" PRIx64 ": its schema is version %" PRIu64
                 " and ours is %u, so a takeover would read the whole fabric; upgrade this SM",
                 writer->partner.guid, writer->partner.schema_version, own);
    else if (writer->partner.schema_version < own)
        log_info("the schema of 0x%016" PRIx64 " is version %" PRIu64 " and ours is %u: its "
                 "changes come as snapshots, which are migrated; stop it to hand over",
                 writer->partner.guid, writer->partner.schema_version, own);
}

void intake_hear(struct db_writer *writer)
{
    struct intake *intake = &writer->intake;
    const struct heartbeat *partner = &writer->partner;
    enum feed_state state = intake_state(writer);
    bool in_step = state == FEED_IN_STEP;

    if (state == FEED_NONE)
        return;
    if (in_step)
        intake->lease_until_us = (int64_t)MIN(partner->echo_us, (uint64_t)db_writer_now(writer)) +
                                 (int64_t)MIN(partner->grace_us, LONGEST_GRACE_US);
    else
        intake->lease_until_us = 0;
    if (in_step != intake->was_in_step &&
        partner->schema_version == store_schema_version(writer->store))
        log_write(in_step ? LEVEL_INFO : LEVEL_WARN, true, "%s step with master 0x%016" PRIx64 "%s",
                  in_step ? "in" : "out of", partner->guid,
                  in_step ? "" : ": it dropped us as too slow; catching up");
    intake->was_in_step = in_step;
    if (state == FEED_BROKEN)
        intake_end(writer);
}

void intake_step(struct db_writer *writer)
{
    struct intake *intake = &writer->intake;
    const struct heartbeat *partner = &writer->partner;
    bool follows = writer->role == ROLE_FOLLOWING && writer->master_guid == partner->guid;

    if (intake->lease_until_us)
        db_writer_due(writer, intake->lease_until_us);
    if (intake->session || !writer->greeted ||
        !(writer->fetching || (follows && partner->role == ROLE_LEADING)) ||
        !db_writer_due(writer, intake->retry_us))
        return;
    if (intake->schema_told != partner->schema_version)
        tell_of_schema(writer);
    intake->schema_told = partner->schema_version;
    feed_forget(writer);
    intake->wants_seed |= store_is_old_copy(writer->store);
    if (!intake->wants_seed)
        mirroring_begin(writer);
    intake->progress_us = db_writer_now(writer);
    intake->last_session = MAX(intake->last_session + 1, (uint64_t)intake->progress_us);
    intake->session = intake->last_session;
    intake->lease_until_us = 0;
}

bool intake_in_step(const struct db_writer *writer)
{
    return intake_state(writer) == FEED_IN_STEP &&
           db_writer_now(writer) < writer->intake.lease_until_us;
}
