/* Writing <db>.counters: see schema/counters.sql. One process has it open, and uses it from one
 * thread. Failures are negative errnos, and leave the file as it was. */
#pragma once

#include "sqlsm/base/util.h"

/* The numbers of these enums are stored. The errors come first, in the order of their select bits.
 */
enum counter {
    CABLE_LOSSES = -1, /* Only as a rise: the SM's count. */
    SYMBOL_ERRORS,
    LINK_RECOVERIES,
    LINK_DOWNS,
    RCV_ERRORS,
    RCV_REMOTE_ERRORS,
    RCV_RELAY_ERRORS,
    XMIT_DISCARDS,
    XMIT_CONSTRAINT_ERRORS,
    RCV_CONSTRAINT_ERRORS,
    INTEGRITY_ERRORS,
    BUFFER_OVERRUNS,
    VL15_DROPPED,
    QP1_DROPPED,
    XMIT_WAIT,
    XMIT_DATA,
    RCV_DATA,
    XMIT_PACKETS,
    RCV_PACKETS,
    UNICAST_XMIT_PACKETS,
    UNICAST_RCV_PACKETS,
    MULTICAST_XMIT_PACKETS,
    MULTICAST_RCV_PACKETS,
    COUNTERS,
    ERROR_COUNTERS = XMIT_WAIT
};

enum read_outcome { READ_NOT_ASKED, READ_DONE, READ_UNANSWERED, READ_REFUSED };

/* Why a rise is not the cable's fault. */
enum excuse {
    EXCUSE_NONE,
    EXCUSE_UNDECIDED, /* The link fell, and an end has not been read since. */
    EXCUSE_REBOOT,
    EXCUSE_LINK_RESTART,
    EXCUSE_RECABLED,
    EXCUSE_DRAINED,
    EXCUSE_PRESUMED_REBOOT, /* An end was away, and did not count the fall of its link. */
};

enum { COUNT_UNKNOWN = -1 };

/* A port, and all that must be remembered of it from one sweep to the next. */
struct counted_port {
    uint64_t node_guid;
    uint32_t id, peer; /* From 1, with no gaps. */
    uint8_t number;
    uint8_t outcome; /* enum read_outcome, of the last sweep. */
    uint32_t abilities, saturated;
    uint32_t losses, link_settings, outage;
    int64_t read_at_ms, booted_at_ms;
    int64_t values[COUNTERS]; /* As last read, or COUNT_UNKNOWN. */
};
typedef ARRAY(struct counted_port) counted_ports; /* By id, less one. */

struct counter_sweep {
    int64_t at_ms, interval_ms, took_ms;
    unsigned n_ports, n_unread;
};

struct counter_rise {
    uint32_t port, peer;
    enum counter counter;
    int64_t increase, ms;
    bool at_least;
    unsigned mbps;
    enum excuse excuse;
};

/* Each amount may be COUNT_UNKNOWN. */
struct counter_flow {
    uint32_t port;
    int64_t ms, xmit_words, rcv_words, xmit_wait, waited_ms;
    bool at_least;
};

struct counters;

/* `db_file` is the subnet's database. A damaged file is set aside, and a new one begun. On failure
 * the caller frees *error. */
int counters_open(const char *db_file, struct counters **out, char **error);
void counters_close(struct counters *counters);              /* Accepts NULL. */
const char *counters_error(const struct counters *counters); /* The last failure, in words. */

int counters_load_ports(struct counters *counters, counted_ports *out);

/* What lies between these two is stored whole or not at all, and only the commit can fail. */
void counters_begin(struct counters *counters);
int counters_commit(struct counters *counters);

void counters_put_port(struct counters *counters, const struct counted_port *port);
/* Rises and flows belong to the sweep that was added last. Add flows in the order of their ports.
 */
void counters_add_sweep(struct counters *counters, const struct counter_sweep *sweep);
void counters_add_rise(struct counters *counters, const struct counter_rise *rise);
void counters_add_flow(struct counters *counters, const struct counter_flow *flow);
void counters_decide(struct counters *counters, uint32_t port, enum excuse excuse);

/* Folds old sweeps together, then drops the oldest rows while the file is above `max_bytes`. */
int counters_thin(struct counters *counters, int64_t now_at_ms, int64_t max_bytes);

/* Alerts. Between begin and commit, give every problem that there is, then call note_changes. */
void counters_put_problem(struct counters *counters, const char *level, const char *kind,
                          const char *subject, const char *detail);
void counters_note_changes(struct counters *counters, int64_t now_at_ms);
/* The first waiting alert after `after` that is its problem's oldest, as JSON for the caller to
 * free; or NULL. */
char *counters_next_alert(struct counters *counters, int64_t after, int64_t *id);
/* After `most_attempts` failures it waits no longer. */
int counters_note_attempt(struct counters *counters, int64_t id, bool done, unsigned most_attempts);
