/* The core on its threads:
 *   receiver  reads the wire and sorts what comes; it never sends, and waits for nobody
 *   polls     answers SMInfo, whatever the others are doing
 *   sa        answers SA reads
 *   owner     hands the core its events in batches, and steps it
 *   job       runs the core's long computations
 *   database writer    see db_writer_thread.h
 * Any thread may make the calls between start and stop. */
#pragma once

#include "sqlsm/mad/umad.h"
#include "sqlsm/sm/sm.h"

struct engine;

/* Called from the engine's threads, and must not block. `m_key` is the one in use. */
typedef void engine_listener(void *context, enum sm_milestone milestone, uint64_t m_key);

/* Takes over DB_WRITER_ASKED and DB_WRITER_REPLIED, on the database writer's thread. */
typedef void engine_relay(void *context, const struct db_writer_event *event);

/* Opens the database, and touches no fabric yet. On failure the caller frees *error. */
int engine_open(const struct config *config, const struct local_port *port, engine_relay *relay,
                void *relay_context, struct engine **out, char **error);
int engine_take_port(struct engine *engine, char **error); /* Fails if another SM has it. */
void engine_start(struct engine *engine, const struct m_key_ring *keys, engine_listener *listener,
                  void *context);
/* Once SM_STOPPED or SM_FAILED has been heard, or if it was never started. Accepts NULL. */
void engine_close(struct engine *engine);

/* As sm_reload, and takes over `config` and `error`. */
void engine_reload(struct engine *engine, const struct config *config,
                   const struct m_key_ring *keys, char *error, int64_t uid);
/* As sm_files_reread, and takes over `config`. */
void engine_files_reread(struct engine *engine, const struct config *config,
                         const struct m_key_ring *keys, enum document_kind kind);
/* As sm_command, but borrows the command until `done`, which is called by engine_close at last. */
void engine_command(struct engine *engine, const struct command *command, sm_command_done *done,
                    void *context);
void engine_tell_db_writer(struct engine *engine, struct db_writer_request *request);
void engine_ask_to_stop(struct engine *engine);
int64_t engine_last_step_us(const struct engine *engine); /* At most a second ago, if healthy. */
