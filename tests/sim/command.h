/* Commands, as the daemon's socket would pass them to an SM that is running. */
#pragma once

#include "sim/sim.h"

struct sim_answer {
    bool given;
    int64_t at_us;
    struct command_result result; /* With no `unconfirmed`: see the next. */
    char unconfirmed[1024];       /* "host1/1: REASON", with "; " between. */
    const struct sim *sim;
};

/* No time passes. *answer must last until it is given, which a kill does too. */
void sim_submit(struct sim_sm *sm, const struct command *command, struct sim_answer *answer);
/* Runs until it is answered, and frees what the command owns. */
struct sim_answer sim_command(struct sim_sm *sm, struct command command);
/* Likewise, and fails the test unless it is COMMAND_DONE. Returns its change. */
int64_t sim_command_done(struct sim_sm *sm, struct command command);

/* These come from root. `hosts` is devices' names with spaces between, or NULL; each is a full
 * member. `device` with port 0 is the whole node. */
struct command sim_partition_command(struct sim *sim, enum command_verb verb, const char *name,
                                     const char *hosts);
struct command sim_hardware_command(struct sim *sim, enum command_verb verb, const char *device,
                                    unsigned port);
/* Has `host` read its files again, or only one kind of them. The command is for the master. */
struct command sim_reload_command(struct sim_sm *host, enum document_kind kind);
