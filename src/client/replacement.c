#include "replacement.h"

#include "sqlsm/config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"

static char *cannot(const char *what, const char *path)
{
    return xasprintf("cannot %s %s: %s", what, path, strerror(errno));
}

char *replacement_begin(struct replacement *self, const char *path, const char *db_file,
                        bool secret)
{
    char *real = realpath(path, NULL);

    *self = (struct replacement){.path = real ? real : xstrdup(path)};
    self->previous = xasprintf("%s.previous", self->path);
    char *copy = xstrdup(self->path);

    self->folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    if (self->folder < 0)
        return cannot("open the folder of", path);
    flock(self->folder, LOCK_EX); /* NFS has no such lock, and goes without. */
    if (lstat(self->path, &self->like) == 0) {
        if (!S_ISREG(self->like.st_mode))
            return xasprintf("%s is not a regular file, so it is not replaced", path);
    } else if (stat(db_file, &self->like) == 0) {
        self->like.st_uid = secret ? self->like.st_uid : geteuid();
        self->like.st_mode = secret ? 0600 : 0640;
    } else {
        return cannot("read", db_file);
    }
    self->old = file_read(self->path);
    return self->old->error ? xstrdup((const char *)self->old->error->bytes) : NULL;
}

static bool copy_rights(const struct replacement *self, int fd)
{
    char *acl = xcalloc(1, XATTR_SIZE_MAX);
    ssize_t size = getxattr(self->path, ACCESS_ACL, acl, XATTR_SIZE_MAX);
    bool copied = fchown(fd, self->like.st_uid, self->like.st_gid) == 0 &&
                  fchmod(fd, self->like.st_mode & ACCESSPERMS) == 0 &&
                  (size <= 0 || fsetxattr(fd, ACCESS_ACL, acl, size, 0) == 0);

    free(acl);
    return copied;
}

static bool write_all(int fd, const struct blob *text)
{
    for (size_t done = 0; done < text->size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, text->bytes + done, text->size - done));

        if (n < 0)
            return false;
        done += n;
    }
    return true;
}

static char *put(const struct replacement *self, const char *path, const struct blob *text)
{
    const struct timespec times[] = {self->like.st_atim, self->like.st_mtim};
    char *draft = xasprintf("%s.XXXXXX", self->path), *error = NULL;
    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd >= 0 && !copy_rights(self, fd))
        error = cannot("keep the owner and mode of", self->path);
    else if (fd < 0 || !write_all(fd, text) ||
             (path == self->previous && futimens(fd, times) != 0) || fsync(fd) != 0 ||
             rename(draft, path) != 0)
        error = cannot("write", self->path);
    if (error && fd >= 0)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    fsync(self->folder);
    free(draft);
    return error;
}

char *replacement_write(struct replacement *self, const struct blob *text)
{
    if (self->old->text && blob_equal(self->old->text, text))
        return NULL;
    char *error = self->old->text ? put(self, self->previous, self->old->text) : NULL;

    error = error ? error : put(self, self->path, text);
    self->written = !error;
    return error;
}

char *replacement_undo(struct replacement *self)
{
    if (self->written &&
        (self->old->text ? rename(self->previous, self->path) : unlink(self->path)) != 0)
        return cannot("put back", self->path);
    self->written = false;
    fsync(self->folder);
    return NULL;
}

void replacement_end(struct replacement *self)
{
    if (self->folder >= 0)
        close(self->folder);
    cow_release(self->old);
    free(self->previous);
    free(self->path);
}
