#include "sqlsm/store/pulse.h"

#include "files.h"
#include "internal.h"

#include <glob.h>
#include <string.h>

/* A lock of length 0 covers the whole file, and says nothing. */
enum { LENGTH_UNWRITABLE = 1, LENGTH_AT_BOOT = 2, US_PER_SECOND = 1000000 };

void store_give_pulse(struct store *store, int64_t alive_us, bool status_written)
{
    int64_t length = status_written ? LENGTH_AT_BOOT + alive_us / US_PER_SECOND : LENGTH_UNWRITABLE;

    if (length != store->lock_length)
        lock_resize(store->lock_fd, length);
    store->lock_length = length;
}

struct pulse store_take_pulse(const char *path, int64_t now_us)
{
    char *real = file_real_path(path);
    int64_t length = lock_length(real), age_s = now_us / US_PER_SECOND - (length - LENGTH_AT_BOOT);

    free(real);
    if (length == LENGTH_UNWRITABLE)
        return (struct pulse){.state = PULSE_UNWRITABLE};
    if (length >= LENGTH_AT_BOOT && age_s > PULSE_STALE_S)
        return (struct pulse){PULSE_STALE, age_s};
    return (struct pulse){.state = PULSE_CURRENT};
}

char **store_files_set_aside(const char *path)
{
    char *real = file_real_path(path), *literal = xcalloc(2 * strlen(real) + 1, 1);
    glob_t found = {0};

    for (size_t from = 0, to = 0; real[from]; literal[to++] = real[from++])
        if (strchr("*?[]{},\\", real[from]))
            literal[to++] = '\\';
    char *pattern = xasprintf("%s.{damaged,replaced}-*[Z0-9]", literal);

    glob(pattern, GLOB_BRACE, NULL, &found);
    char **paths = (char **)xcalloc(found.gl_pathc + 1, sizeof(*paths));

    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = xstrdup(found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
    free(literal);
    free(real);
    return paths;
}
