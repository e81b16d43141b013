/* Replacing a policy file. A reader, or a crash, sees the old text or the new. The owner, mode and
 * ACL stay, a symbolic link is followed, and the old text is kept as PATH.previous.
 * The daemon names the path and is sandboxed, so it must not get root to write just anywhere: the
 * place is judged once it is open, and no name is looked up twice. */
#pragma once

#include "sqlsm/base/document.h"
#include "sqlsm/client/client.h"

#include <sys/stat.h>

struct replacement {
    char *path, *previous; /* For messages. */
    char *name;            /* The same file, by way of `folder`. */
    int folder;            /* Locked against other replacements, until the end. */
    int file;              /* The old one; -1 if there is none. */
    const struct document *old;
    bool written;
    struct stat like;
};

/* Each returns NULL, or an error for the caller to free. A new file is for the database's readers,
 * or if it is `secret` for the database's owner alone. Call replacement_end even after an error. */
char *replacement_begin(struct replacement *self, const char *path, const struct client *client,
                        bool secret);
char *replacement_write(struct replacement *self, const struct blob *text); /* Unless it has it. */
char *replacement_undo(struct replacement *self);
void replacement_end(struct replacement *self);
