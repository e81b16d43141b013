/* Whether what a host's files ask for may replace what is live. P_Keys, the GID prefix, the LMC,
 * the routing engine and drains change only because someone wrote so. Where a file or a line is
 * merely absent, what is live is held, or we do not start.
 *   (1) Judging edits, sends and logs nothing, so a dry run can report the verdict.
 *   (2) A port is live if an SM has armed it. Live values count only on a distrusted subnet:
 *       otherwise the stored policy says what is live.
 *   (3) No file can confirm what commands have granted. So where the rows may be out of date, a
 *       live port that differs in those keys keeps what it has. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

enum hold_occasion {
    HOLD_START,    /* A first start or a restart: this host's files are due. */
    HOLD_RESTORE,  /* Likewise, on an old copy of the database. */
    HOLD_RELOAD,   /* Likewise, for a master that is running. */
    HOLD_TAKEOVER, /* No file is due: the stored policy stays. */
};

struct hold_case {
    enum hold_occasion occasion;
    const struct config *own;      /* As read from this host's files. */
    const struct config *in_force; /* `own` with the subnet's stored policy and edits. */
    unsigned kept_kinds;  /* A bit for each kind of file that is not due, as at a takeover. */
    uint64_t sm_guids[2]; /* The ports that are SELF; 0 for none. */
    bool drops_m_key;     /* `own` has no M_Key, and the ports were given one. */
};

struct hold_finding {
    const char *subject; /* An option's name, or a document_kind_name. */
    bool refuses;        /* We must not start. Otherwise it is held, as a critical problem. */
    char *text;          /* Names the file, and what to write in it. */
};

struct hold_verdict {
    ARRAY(struct hold_finding) findings;
    /* What to load, by kind: NULL for nothing. One with an `error` leaves the policy as it is. */
    const struct document *loads[DOCUMENT_KINDS];
    /* Live ports whose keys would have changed unasked, and what that would have cost. */
    ARRAY(struct port_ref) key_ports;
    size_t keys_gained, keys_lost;
    /* Ports that are not live, to which a stored policy that may be out of date gives more than
     * this host's file does. */
    ARRAY(struct port_ref) unconfirmed_ports;
};

typedef struct hold_verdict hold_judgement(const struct subnet *subnet,
                                           const struct hold_case *what);

/* From the files and the stored policy alone: for before anything is read or committed. */
hold_judgement hold_judge_files;
/* The same and more, once the end ports and their P_Key tables have been read. */
hold_judgement hold_judge;
bool hold_refuses(const struct hold_verdict *verdict);
void hold_verdict_free(struct hold_verdict *verdict);
/* The first of the options that never fall back to their default in which two differ, or NULL. */
const char *hold_changed_option(const struct config *a, const struct config *b);

/* Carries out a verdict that does not refuse, but for its loads: notes what is held, fixes the keys
 * of `key_ports` as they are and those of `unconfirmed_ports` at what is confirmed, and ends the
 * holds that the files have now answered. */
void hold_adopt(struct subnet *subnet, const struct hold_case *what,
                const struct hold_verdict *verdict, int64_t now_at_ms);
