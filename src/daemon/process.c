#include "process.h"

#include "sqlsm/base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int process_fork(void)
{
    int ends[2];
    char ready;
    pid_t child;

    if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0)
        return -errno;
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    setsid();
    return ends[1];
}

void process_detach(int parent)
{
    int nothing = open("/dev/null", O_RDWR);

    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (nothing > STDERR_FILENO)
        close(nothing);
    dprintf(parent, "\n");
    close(parent);
}

int pid_file_write(const char *path, char **error)
{
    FILE *file = fopen(path, "we");

    if (file) {
        fprintf(file, "%ld\n", (long)getpid());
        if (fclose(file) == 0)
            return 0;
    }
    *error = xasprintf("cannot write the pid file %s: %s", path, strerror(errno));
    return -EIO;
}
