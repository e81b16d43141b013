#include "sqlsm/base/log.h"

#include "sqlsm/base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { LINE_SIZE = 8192 };

static void to_stderr(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    fprintf(stderr, "%s\n", line);
}

static log_sink *current_sink = to_stderr;
static void *sink_context;
static _Atomic enum log_level threshold = LEVEL_INFO;

void log_set_sink(log_sink *sink, void *context)
{
    current_sink = sink ? sink : to_stderr;
    sink_context = context;
}

void log_set_level(enum log_level most_detailed)
{
    threshold = most_detailed;
}

void log_write(enum log_level level, bool limited, const char *format, ...)
{
    char raw[LINE_SIZE], line[LINE_SIZE];
    va_list arguments;

    if (level > threshold && (limited || level != LEVEL_INFO))
        return;
    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    text_printable(line, sizeof(line), raw, sizeof(raw));
    current_sink(sink_context, level, limited ? format : NULL, line);
}
