/* Reading this host's configuration while the daemon runs, for SIGHUP and for the control socket.
 * It waits for the disk, so it is the files thread's. */
#pragma once

#include "control.h"
#include "engine.h"
#include "log_file.h"
#include "sqlsm/daemon/flags.h"

/* Set before any thread starts, and not changed after. */
struct daemon_parts {
    const struct flags *flags;
    const struct config *config; /* As at the start. */
    struct log_file *log;
    struct engine *engine;
    struct control *control;
};

struct reloader {
    const struct daemon_parts *parts;
    struct m_key_ring keys;
    bool had_options_file;
    const struct config *taken; /* The last whose own options were taken up, if not the first. */
};

/* Puts the key first in `keys`, and on disk. On failure the caller frees *error. */
int reload_use_m_key(struct reloader *self, uint64_t m_key, char **error);
/* A control_group that cannot be used is logged, and said in *result. */
void reload_admit_group(struct reloader *self, const struct config *config,
                        struct command_result *result);

void reload_for_signal(struct reloader *self, int64_t uid);
/* As control_env.to_files asks. */
void reload_for_request(struct reloader *self, struct control_request *request,
                        struct control_answer *answer);
