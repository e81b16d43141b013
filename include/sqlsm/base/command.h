/* A request to change the fabric, and its answer. It is fully resolved: whoever makes it has turned
 * names into GUIDs and port numbers. All zeroes is a valid start for both structs. */
#pragma once

#include "sqlsm/base/document.h"
#include "sqlsm/base/edits.h"

/* The numbers travel between the SMs of a pair: add at the end. */
enum command_verb {
    COMMAND_PARTITION_ADD,    /* Makes the partition if need be, and adds or changes members. */
    COMMAND_PARTITION_REMOVE, /* Those members; with none, the partition. */
    COMMAND_PARTITION_SET,    /* Its settings alone. COMMAND_NOT_FOUND unless it exists. */
    COMMAND_DRAIN,
    COMMAND_UNDRAIN, /* It also withdraws a `retire` that is still waiting. */
    COMMAND_RETIRE,
    COMMAND_DISABLE,
    COMMAND_ENABLE,
    COMMAND_RELOAD,
    COMMAND_REVERT,
    COMMAND_HANDOVER,
    COMMAND_SWEEP,
    COMMAND_VERBS
};

enum { COMMAND_WHY_SIZE = 256, COMMAND_LOGIN_SIZE = 64, COMMAND_MAX_MEMBERS = 65536 };
enum { COMMAND_BY_SM = -1 };

struct command_origin {
    int64_t uid;                    /* From the socket's credentials, or COMMAND_BY_SM. */
    char user[COMMAND_LOGIN_SIZE];  /* That uid's name on the asker's host, or "". */
    char login[COMMAND_LOGIN_SIZE]; /* For whom that user says it acts (a web login), or "". */
    uint64_t via_guid;              /* The standby that passed it on, or 0. */
};

struct command_member {
    uint64_t guid;      /* A port's. It need not have been seen. */
    uint8_t membership; /* MEMBER_FULL or MEMBER_LIMITED. Removing ignores this and the next. */
    bool index0;
};

/* By name, by P_Key or by both, which must then agree. One that is made without a key gets a free
 * one; one that is made without a name is called `api_pkey_0xa3`, as by UFM. */
struct command_partition {
    char name[PARTITION_NAME_SIZE];
    uint16_t pkey;                      /* The full bit is ignored; 0 for none. */
    struct partition_settings settings; /* What is not given stays as it is. */
    bool goes_with_last_member;         /* Counts if this command makes the partition. */
    /* Removing what is not there is done, with no change, instead of COMMAND_NOT_FOUND. */
    bool may_be_absent;
    ARRAY(struct command_member) members; /* Of a GUID's mentions, the last counts. */
};

struct command {
    enum command_verb verb;
    struct command_origin who;
    char why[COMMAND_WHY_SIZE]; /* Any bytes up to a NUL: they are made printable when stored. */
    bool force;                 /* Past the guards. */

    struct command_partition partition;

    /* Drain, undrain, retire, disable and enable. Port 0 is the whole node. */
    uint64_t node_guid;
    uint8_t port;

    /* Reload: the files as the asker's host has read them (struct config's `documents`, errors and
     * all), so that a standby's reach the master. NULL leaves that kind alone. Owned. */
    const struct document *files[DOCUMENT_KINDS];
    bool follows_signal; /* sm_reload has had those files: only answer for them, and record nothing.
                          */

    int64_t change; /* Revert: the id of a row of `changes`. */
};
/* Both deal with what the struct owns, not with the struct. */
struct command command_copy(const struct command *command);
void command_free(struct command *command);
const char *command_verb_name(enum command_verb verb); /* As it is typed: "partition add". */

/* These numbers travel too. */
enum command_outcome {
    COMMAND_DONE,        /* Durable, and confirmed by the fabric; or there was nothing to do. */
    COMMAND_UNCONFIRMED, /* Durable and in force, but not carried out in full: see `unconfirmed`. */
    COMMAND_IN_DOUBT,    /* The disk or the role was lost under it. It is whole or absent. */
    /* The rest are refusals, which change nothing. */
    COMMAND_INVALID,
    COMMAND_NOT_FOUND,
    COMMAND_CONFLICT,    /* With a file, another partition or a later change. */
    COMMAND_NEEDS_FORCE, /* A guard's refusal. */
    COMMAND_NOT_MASTER,  /* Ask the master. */
    COMMAND_UNAVAILABLE, /* Not now: a failing disk, a handover, a full queue. Or an observer. */
    COMMAND_OUTCOMES
};
const char *command_outcome_name(enum command_outcome outcome); /* "done", "needs_force" */

enum command_standby {
    COMMAND_NO_PAIR,       /* None is configured, or the command stored nothing. */
    COMMAND_ON_STANDBY,    /* It holds the change. */
    COMMAND_NOT_ON_STANDBY /* It is away, or not in step. */
};

enum { COMMAND_TEXT_SIZE = 1024 };

struct command_port {
    uint64_t node_guid;
    uint8_t port;
    char label[160];  /* NAME/PORT */
    char reason[128]; /* "its P_Key table is full" */
};

struct command_result {
    enum command_outcome outcome;
    int64_t change; /* Its row of `changes`; 0 if it changed nothing. */
    /* What was done ("added t1: 8 ports"), or why not. Printable, one line. */
    char text[COMMAND_TEXT_SIZE];
    uint16_t pkey; /* Of a partition command's partition. */
    enum command_standby standby;
    size_t n_absent; /* Members that are not in the fabric, and get their key when they come. */
    ARRAY(struct command_port) unconfirmed;
};
void command_result_free(struct command_result *result);
/* Sets the outcome and the text. Returns false, for a caller that returns whether it may go on. */
PRINTF_LIKE(3, 4)
bool command_refuse(struct command_result *result, enum command_outcome outcome, const char *format,
                    ...);
