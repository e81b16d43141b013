/* What the owner and the database writer say to each other. The database writer holds the store and
 * the replication connection, so that the owner waits for neither. Requests are carried out in
 * order. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/store/store.h"

enum db_writer_verb {
    /* Stop taking the partner's changes, and read the rows. Answered by DB_WRITER_LOADED. */
    DB_WRITER_LOAD,
    /* We are master: start a new term on the rows last loaded, and feed the partner. */
    DB_WRITER_LEAD,
    /* The fabric says that `master_guid` is master: take its changes, if it is our partner. */
    DB_WRITER_FOLLOW,
    /* Answered by DB_WRITER_COMMITTED, once the changes are on our disk and either on the standby's
     * too or the grace after losing it has passed. It may hold no change: that retries a failed
     * commit. One that is not followed through because we stopped leading fails. */
    DB_WRITER_COMMIT,
    /* For <db>.status, which is rewritten only if it differs. */
    DB_WRITER_STATUS,
    /* A new configuration as read from our own files: timers, limits, and the policy that a
     * standby compares with the replicated one. */
    DB_WRITER_CONFIGURE,
    /* For a partner that leads too, whose owner gets it as DB_WRITER_WITHDRAWALS. */
    DB_WRITER_PASS_ON,
    /* What `change` did to the policy. Answered by DB_WRITER_RECALLED. */
    DB_WRITER_RECALL,
    /* A `message` for a partner that leads. Answered by DB_WRITER_REPLIED with the same `ticket`,
     * and either the reply, or -ECONNRESET if the connection was lost after it was sent. It was not
     * sent after -ENOTCONN, -ENXIO (the partner does not lead), -EPROTONOSUPPORT (its release takes
     * none) or -EMSGSIZE. */
    DB_WRITER_ASK,
    /* The `message` that answers DB_WRITER_ASKED. It is dropped if that connection has gone. */
    DB_WRITER_REPLY,
};

struct db_writer_status {
    enum ib_sm_state role;
    uint64_t master_guid; /* 0 if unknown. */
    bool subnet_up;       /* Has converged since it became master. */
    bool observing;       /* Then `role` means nothing, and subnet_up that a pass has ended. */
    bool own_link_down, disk_failing;
    bool yielding; /* About to hand over or stop: the database writer makes no commit of its own. */
};

/* On the heap. Whoever receives it frees it, with db_writer_request_free. */
struct db_writer_request {
    enum db_writer_verb verb;
    uint64_t master_guid;
    ARRAY(struct store_change) changes;
    struct db_writer_status status;
    const struct config *config;
    const struct blob *withdrawals; /* See sa/withdrawals.h. */
    int64_t change;
    uint64_t ticket;
    const struct blob *message;
};
void db_writer_request_free(struct db_writer_request *request);

/* Times are on the monotonic clock that the owner reads too. */
struct pair_state {
    uint64_t partner_guid; /* 0 until one has proved the key; kept when the connection drops. */
    bool connected;
    /* Master: the standby holds every commit that was answered. Standby: we do. */
    bool in_step;
    /* Standby, no longer in step: the master answers no commit that we lack before this moment.
     * 0 if we never were in step, or the master has told us that we are not. */
    int64_t safe_until_us;
    /* Master: a handover now loses nothing, because the standby is in step, or has a newer
     * schema and has migrated a snapshot of the last commit. */
    bool ready_for_handover;
    /* Master, once it has said that it is yielding: the standby holds every commit made. */
    bool level;
    /* Master: a commit is on our disk, and has waited a while for the standby or the grace. */
    bool holds_up_commit;
    /* Master: the partner has led in a later term than ours, so we may have been deposed. */
    bool fenced;
    bool partner_leads; /* Master: it is connected, and writes its own database too. */
    /* Counts the times that either database held commits which a seed then replaced. */
    unsigned divergences;
};

enum db_writer_news {
    DB_WRITER_LOADED,
    DB_WRITER_COMMITTED,
    DB_WRITER_PAIR_CHANGED,
    DB_WRITER_WITHDRAWALS,
    DB_WRITER_RECALLED,
    DB_WRITER_MIRRORED, /* On a standby: `subnet` is what the rows held a moment ago. */
    DB_WRITER_ASKED,    /* These two are for the control thread, not the owner. */
    DB_WRITER_REPLIED,
};

struct db_writer_event {
    enum db_writer_news news;
    int result;                  /* 0 or a negative errno, already logged. */
    const struct subnet *subnet; /* DB_WRITER_LOADED: the receiver's reference; NULL on failure. */
    bool old_copy;               /* DB_WRITER_LOADED: see store_is_old_copy. */
    bool fetched;                /* DB_WRITER_LOADED: it counts as one, being the partner's copy. */
    int64_t
        epoch_ms; /* DB_WRITER_LOADED: its steady clock (store/clock.h), less the monotonic one. */
    const struct blob *withdrawals; /* DB_WRITER_WITHDRAWALS: the receiver's reference. */
    /* The receiver's references, or NULL: see store_receipts and store_policy_change. */
    const struct blob *receipts;          /* DB_WRITER_COMMITTED */
    const struct policy_change *recalled; /* DB_WRITER_RECALLED */
    const struct blob *message; /* DB_WRITER_ASKED and DB_WRITER_REPLIED, as is the ticket. */
    uint64_t ticket;
    struct pair_state pair; /* With every event. */
};
void db_writer_event_drop(const struct db_writer_event *event); /* One that nobody will receive. */
