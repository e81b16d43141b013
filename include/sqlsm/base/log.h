/* The log. Any thread may write a line; the sink decides where it goes and how often. */
#pragma once

#include "sqlsm/base/util.h"

enum log_level { LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_VERBOSE, LEVEL_DEBUG };

/* `line` has no newline and no control character. `site` is the same for every line from one
 * call site, for rate limits; it is NULL for a line that must never be dropped. */
typedef void log_sink(void *context, enum log_level level, const void *site, const char *line);

/* Call before any thread starts. Until then lines go to standard error. */
void log_set_sink(log_sink *sink, void *context);
void log_set_level(enum log_level most_detailed);

PRINTF_LIKE(3, 4) void log_write(enum log_level level, bool limited, const char *format, ...);

#define log_error(...) log_write(LEVEL_ERROR, true, __VA_ARGS__)
#define log_warn(...) log_write(LEVEL_WARN, true, __VA_ARGS__)
#define log_info(...) log_write(LEVEL_INFO, true, __VA_ARGS__)
#define log_verbose(...) log_write(LEVEL_VERBOSE, true, __VA_ARGS__)
#define log_debug(...) log_write(LEVEL_DEBUG, false, __VA_ARGS__)
/* For lines that scripts wait for: written at every level, and never rate-limited. */
#define log_milestone(...) log_write(LEVEL_INFO, false, __VA_ARGS__)
