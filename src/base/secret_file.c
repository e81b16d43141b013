#include "sqlsm/base/secret_file.h"

#include "sqlsm/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

/* Closes the descriptor. */
static int write_and_sync(int fd, const char *text)
{
    if (fd < 0)
        return -errno;

    int rc = (*text && dprintf(fd, "%s", text) < 0) || fsync(fd) != 0 ? -errno : 0;
    close(fd);
    return rc;
}

int secret_file_replace(const char *path, const char *text)
{
    char *draft = xasprintf("%s.new", path);
    int rc;

    unlink(draft);
    rc = write_and_sync(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), text);
    if (rc == 0 && rename(draft, path) != 0)
        rc = -errno;
    if (rc == 0)
        rc = write_and_sync(open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "");
    free(draft);
    return rc;
}

int secret_file_append(const char *path, const char *text)
{
    return write_and_sync(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), text);
}
