#include "log_file.h"

#include "clock.h"
#include "mailbox.h"
#include "sqlsm/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    QUEUE_LINES = 16384,
    SITE_SLOTS = 2048, /* Several times the number of call sites. */
    SITE_BURST = 1000,
    SITE_LINE_US = 200000, /* A site's pace once its burst is spent. */
    CLOSE_PATIENCE_S = 2,  /* For the next line to be written, */
    CLOSE_ROUNDS = 5,      /* so many times. */
};
enum { FLAG_INFO = 0x02, FLAG_VERBOSE = 0x04, FLAG_DEBUG = 0x08 }; /* OpenSM's log_flags. */

struct site {
    const void *key;
    int64_t paid_until_us;
    unsigned left_out;
};

struct line {
    int64_t at_ms;
    enum log_level level;
    char *text; /* NULL asks for the file to be reopened. */
};

struct log_file {
    struct worker writer;
    bool started, to_erase;
    _Atomic bool claimed;
    _Atomic uint64_t max_bytes;
    _Atomic unsigned lost, handled;

    pthread_mutex_t lock; /* For the next two. */
    struct site sites[SITE_SLOTS];
    char *last_error;

    char *path; /* NULL for a standard stream. This and the descriptor are the writer's. */
    int fd;
};

static struct site *find_site(struct log_file *log, const void *key)
{
    size_t slot = hash_u64((uintptr_t)key) % SITE_SLOTS;

    while (log->sites[slot].key && log->sites[slot].key != key)
        slot = (slot + 1) % SITE_SLOTS;
    log->sites[slot].key = key;
    return &log->sites[slot];
}

/* The line as it is to be written, or NULL if its site has said too much. */
static char *ration(struct site *site, const char *text)
{
    int64_t now_us = clock_now_us(NULL);
    unsigned left_out = site->left_out;

    if (site->paid_until_us - now_us >= (int64_t)SITE_BURST * SITE_LINE_US)
        return site->left_out++ ? NULL : xasprintf("%s (more like this may be left out)", text);
    site->paid_until_us = MAX(site->paid_until_us, now_us) + SITE_LINE_US;
    site->left_out = 0;
    return left_out > 1 ? xasprintf("%s (%u like this were left out)", text, left_out - 1)
                        : xstrdup(text);
}

static void take_line(void *context, enum log_level level, const void *site, const char *text)
{
    struct log_file *log = context;
    struct line line = {.at_ms = clock_now_at_ms(NULL), .level = level};
    bool milestone = !site && level == LEVEL_INFO;

    pthread_mutex_lock(&log->lock);
    line.text = site ? ration(find_site(log, site), text) : xstrdup(text);
    if (level == LEVEL_ERROR) {
        free(log->last_error);
        log->last_error = xstrdup(text);
    }
    pthread_mutex_unlock(&log->lock);
    if (line.text && !mailbox_put(&log->writer.box, &line, milestone ? NO_LIMIT : QUEUE_LINES)) {
        log->lost++;
        free(line.text);
    }
}

static int open_path(struct log_file *log, int flags)
{
    struct stat file;
    /* Opening a pipe only to write would wait for a reader. */
    int access = stat(log->path, &file) == 0 && S_ISFIFO(file.st_mode) ? O_RDWR : O_WRONLY;
    int fd = open(log->path, access | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0644);

    if (fd < 0)
        return -errno;
    if (log->fd != STDERR_FILENO)
        close(log->fd);
    log->fd = fd;
    return 0;
}

/* A full log becomes <log>.old. Where it cannot be renamed, it is emptied. */
static void make_room(struct log_file *log, size_t size)
{
    uint64_t max_bytes = log->max_bytes;
    struct stat file;

    if (!log->path || !log->claimed || !max_bytes || fstat(log->fd, &file) != 0 ||
        !S_ISREG(file.st_mode) || (uint64_t)file.st_size + size <= max_bytes)
        return;

    char *old = xasprintf("%s.old", log->path);
    rename(log->path, old);
    free(old);
    open_path(log, O_TRUNC);
}

static bool write_text(struct log_file *log, int64_t at_ms, enum log_level level, const char *text)
{
    static const char *const names[] = {"error", "warning", "info", "verbose", "debug"};
    time_t seconds = at_ms / 1000;
    struct tm utc;
    char when[32];

    strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    char *whole = xasprintf("%s.%03dZ %s: %s\n", when, (int)(at_ms % 1000), names[level], text);
    size_t size = strlen(whole);

    make_room(log, size);
    bool written = write(log->fd, whole, size) == (ssize_t)size;
    free(whole);
    return written;
}

static void write_line(void *context, void *item)
{
    struct log_file *log = context;
    struct line *line = item;
    unsigned lost = log->lost;
    char note[512];
    int rc;

    log->handled++;
    if (lost) {
        snprintf(note, sizeof(note), "%u lines were lost: the log's disk was slow or full", lost);
        if (write_text(log, line->at_ms, LEVEL_WARN, note))
            log->lost -= lost;
    }
    if (line->text) {
        log->lost += !write_text(log, line->at_ms, line->level, line->text);
        free(line->text);
    } else if (log->path && (rc = open_path(log, 0)) != 0) {
        snprintf(note, sizeof(note), "cannot reopen %s: %s; the log goes on in the old file",
                 log->path, strerror(-rc));
        write_text(log, line->at_ms, LEVEL_WARN, note);
    }
}

static void start_writer(struct log_file *log)
{
    if (!log->started)
        worker_start(&log->writer, "log", write_line, log);
    log->started = true;
}

struct log_file *log_file_new(void)
{
    struct log_file *log = xcalloc(1, sizeof(*log));

    log->fd = STDERR_FILENO;
    pthread_mutex_init(&log->lock, NULL);
    mailbox_init(&log->writer.box, sizeof(struct line));
    log_set_sink(take_line, log);
    return log;
}

int log_file_open(struct log_file *log, const struct options *options, char **error)
{
    const char *name = options->log_file ? options->log_file : "stderr";
    int rc = 0;

    log_file_configure(log, options);
    if (strcmp(name, "stdout") == 0 || strcmp(name, "-") == 0) {
        log->fd = STDOUT_FILENO;
    } else if (strcmp(name, "stderr") != 0) {
        log->path = xstrdup(name);
        log->to_erase = !options->accum_log_file;
        rc = open_path(log, 0);
    }
    if (rc != 0) {
        *error = xasprintf("cannot open the log %s: %s; name another with -f", name, strerror(-rc));
        return rc;
    }
    if (!log->to_erase)
        start_writer(log);
    return 0;
}

void log_file_claim(struct log_file *log)
{
    /* A pipe or a terminal has nothing to erase. */
    if (log->to_erase && ftruncate(log->fd, 0) != 0 && errno != EINVAL)
        log_warn("cannot empty the log %s: %s", log->path, strerror(errno));
    log->claimed = true;
    start_writer(log);
}

void log_file_configure(struct log_file *log, const struct options *options)
{
    unsigned flags = options->log_flags;

    log->max_bytes = (uint64_t)options->log_max_size << 20;
    log_set_level(flags & FLAG_DEBUG     ? LEVEL_DEBUG
                  : flags & FLAG_VERBOSE ? LEVEL_VERBOSE
                  : flags & FLAG_INFO    ? LEVEL_INFO
                  : flags                ? LEVEL_WARN
                                         : LEVEL_ERROR);
}

void log_file_reopen(struct log_file *log)
{
    mailbox_put(&log->writer.box, &(struct line){.at_ms = clock_now_at_ms(NULL)}, NO_LIMIT);
}

char *log_file_last_error(struct log_file *log)
{
    pthread_mutex_lock(&log->lock);
    char *copy = log->last_error ? xstrdup(log->last_error) : NULL;
    pthread_mutex_unlock(&log->lock);
    return copy;
}

static bool stop_writer(struct log_file *log)
{
    for (unsigned rounds = 1;; rounds++) {
        unsigned handled = log->handled;

        if (worker_stop_within(&log->writer, CLOSE_PATIENCE_S))
            return true;
        if (log->handled == handled || rounds == CLOSE_ROUNDS)
            return false;
    }
}

void log_file_close(struct log_file *log)
{
    log_set_sink(NULL, NULL);
    start_writer(log);
    if (!stop_writer(log))
        return; /* The writer is stuck, and keeps all this until the process ends. */
    if (log->fd > STDERR_FILENO)
        close(log->fd);
    pthread_mutex_destroy(&log->lock);
    free(log->last_error);
    free(log->path);
    free(log);
}
