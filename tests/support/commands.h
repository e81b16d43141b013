/* What the tests of commands share. */
#pragma once

#include "sim/command.h"
#include "support/smq.h"

#define TENANTS_APART "Default=0x7fff, ipoib: ALL=limited, SELF=full;\n"
#define DRAIN_FILE "/etc/sqlsm/drain.conf"

/* Three leaves of two hosts under two spines, unless there is a fabric, with the SM on host1. */
struct sim_sm *commands_up(struct sim *sim, const char *options, const char *partitions);

/* These return the change. Key 0 lets the SM choose. */
struct command tenant_command(struct sim *sim, const char *name, unsigned key, const char *hosts);
int64_t tenant_add(struct sim_sm *sm, const char *name, unsigned key, const char *hosts);
int64_t tenant_remove(struct sim_sm *sm, const char *name, const char *hosts);
struct command revert_command(int64_t change);

/* The hosts whose own tables hold the key, as "host2 host3(limited)". */
const char *holders_of(struct sim *sim, unsigned key);

/* It must be refused so, with `text` in the reason, and change neither the policy nor a device. */
void assert_refused(struct sim_sm *sm, struct command command, enum command_outcome outcome,
                    const char *text);
