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

struct fd_path {
    char text[32];
};

static struct fd_path path_of(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

static bool is_the_daemons(int fd, const struct client *client)
{
    struct stat status;

    return fstat(fd, &status) == 0 &&
           (status.st_uid == client->daemon_uid || status.st_gid == client->daemon_gid);
}

static bool is_a_usual_folder(int folder)
{
    static const char *const usual[] = {"/etc/sqlsm/", "/etc/opensm/"};
    char *real = realpath(path_of(folder).text, NULL), *path = xasprintf("%s/", real ? real : "");
    bool is = false;

    for (size_t i = 0; i < COUNT_OF(usual); i++)
        is |= strncmp(path, usual[i], strlen(usual[i])) == 0;
    free(path);
    free(real);
    return is;
}

static bool may_write_at(const struct replacement *self, const struct client *client)
{
    return client->daemon_uid == 0 || client->daemon_uid == geteuid() ||
           is_a_usual_folder(self->folder) || is_the_daemons(self->folder, client) ||
           is_the_daemons(self->file, client);
}

static char *open_place(struct replacement *self, const char *path)
{
    char *real = realpath(path, NULL);

    *self = (struct replacement){.path = real ? real : xstrdup(path), .file = -1};
    self->previous = xasprintf("%s.previous", self->path);
    char *copy = xstrdup(self->path);

    self->folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    if (self->folder < 0)
        return cannot("open the folder of", path);
    flock(self->folder, LOCK_EX); /* NFS has no such lock, and goes without. */
    copy = xstrdup(self->path);
    self->name = xasprintf("%s/%s", path_of(self->folder).text, basename(copy));
    free(copy);
    self->file = open(self->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return self->file < 0 && errno != ENOENT ? cannot("read", path) : NULL;
}

char *replacement_begin(struct replacement *self, const char *path, const struct client *client,
                        bool secret)
{
    char *error = open_place(self, path);

    if (error)
        return error;
    if (!may_write_at(self, client))
        return xasprintf("sqlsmd names %s, which is outside /etc/sqlsm and /etc/opensm; if that is "
                         "meant, give the file or its folder to sqlsmd's group",
                         self->path);
    if (self->file < 0) {
        if (stat(client->db_file, &self->like) != 0)
            return cannot("read", client->db_file);
        self->like.st_uid = secret ? self->like.st_uid : geteuid();
        self->like.st_mode = secret ? 0600 : 0640;
        self->old = document_new();
        return NULL;
    }
    if (fstat(self->file, &self->like) != 0 || !S_ISREG(self->like.st_mode))
        return xasprintf("%s is not a regular file, so it is not replaced", path);
    self->old = file_read(path_of(self->file).text);
    return self->old->text ? NULL : xasprintf("cannot read %s", self->path);
}

static bool copy_rights(const struct replacement *self, int fd)
{
    char *acl = xcalloc(1, XATTR_SIZE_MAX);
    ssize_t size = getxattr(path_of(self->file).text, ACCESS_ACL, acl, XATTR_SIZE_MAX);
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

static char *put(const struct replacement *self, bool as_previous, const struct blob *text)
{
    const struct timespec times[] = {self->like.st_atim, self->like.st_mtim};
    char *path = xasprintf("%s%s", self->name, as_previous ? ".previous" : "");
    char *draft = xasprintf("%s.XXXXXX", self->name), *error = NULL;
    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd >= 0 && !copy_rights(self, fd))
        error = cannot("keep the owner and mode of", self->path);
    else if (fd < 0 || !write_all(fd, text) || (as_previous && futimens(fd, times) != 0) ||
             fsync(fd) != 0 || rename(draft, path) != 0)
        error = cannot("write", self->path);
    if (error && fd >= 0)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    fsync(self->folder);
    free(draft);
    free(path);
    return error;
}

char *replacement_write(struct replacement *self, const struct blob *text)
{
    if (self->old->text && blob_equal(self->old->text, text))
        return NULL;
    char *error = self->old->text ? put(self, true, self->old->text) : NULL;

    error = error ? error : put(self, false, text);
    self->written = !error;
    return error;
}

char *replacement_undo(struct replacement *self)
{
    char *previous = xasprintf("%s.previous", self->name), *error = NULL;

    if (self->written && (self->old->text ? rename(previous, self->name) : unlink(self->name)) != 0)
        error = cannot("put back", self->path);
    self->written = error != NULL;
    fsync(self->folder);
    free(previous);
    return error;
}

void replacement_end(struct replacement *self)
{
    if (self->folder >= 0)
        close(self->folder);
    if (self->file >= 0)
        close(self->file);
    cow_release(self->old);
    free(self->name);
    free(self->previous);
    free(self->path);
}
