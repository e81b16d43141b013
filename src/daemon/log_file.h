/* The daemon's log sink. A thread of its own writes, so a stalled disk holds nobody up. */
#pragma once

#include "sqlsm/config/options.h"

struct log_file;

/* Becomes the sink, and keeps the lines until it has been opened. */
NEVER_NULL struct log_file *log_file_new(void);
/* On failure the lines go to standard error, and the caller frees *error. */
int log_file_open(struct log_file *log, const struct options *options, char **error);
/* Until this the file may be another daemon's, and is neither emptied nor rotated. Lines for a file
 * that is to be emptied wait for this, or for the close. */
void log_file_claim(struct log_file *log);
void log_file_configure(struct log_file *log, const struct options *options); /* Level and size. */
void log_file_reopen(struct log_file *log);
/* A copy of the latest error line, or NULL. */
char *log_file_last_error(struct log_file *log);
/* Writes what is left, unless nobody takes it within seconds. No other thread may still log. */
void log_file_close(struct log_file *log);
