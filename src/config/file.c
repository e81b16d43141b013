#include "sqlsm/config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_MIB = 256, READ_SIZE = 65536 };

static const struct blob *read_all(int fd)
{
    size_t size = 0, capacity = READ_SIZE;
    char *bytes = xrealloc(NULL, capacity);
    ssize_t n;

    while ((n = TEMP_FAILURE_RETRY(read(fd, bytes + size, capacity - size))) > 0) {
        size += n;
        if (size >= (size_t)MAX_FILE_MIB << 20) {
            errno = EFBIG;
            break;
        }
        if (size == capacity)
            bytes = xrealloc(bytes, capacity *= 2);
    }
    const struct blob *text = n == 0 ? blob_new(bytes, size) : NULL;

    free(bytes);
    return text;
}

struct document *file_read(const char *path)
{
    struct document *document = document_new();
    /* Opening must not wait for a pipe's writer, but reading may. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    if (fd < 0 && errno == ENOENT)
        return document;
    if (fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 && fstat(fd, &status) == 0) {
        document->owner_uid = status.st_uid;
        document->modified_at_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
        document->text = read_all(fd);
    }
    if (!document->text) {
        char *error = errno == EFBIG
                          ? xasprintf("%s: a file must be smaller than %d MiB", path, MAX_FILE_MIB)
                          : xasprintf("%s: cannot read it: %s", path, strerror(errno));

        document->error = blob_new(error, strlen(error));
        free(error);
    }
    if (fd >= 0)
        close(fd);
    return document;
}
