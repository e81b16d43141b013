#include "support/smq.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct smq_result last;

char *read_whole_file(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t room = 0;

    assert_non_null(file);
    bool empty = getdelim(&text, &room, '\0', file) < 0;

    fclose(file);
    if (!empty)
        return text;
    free(text);
    return xstrdup("");
}

static void collect(char **text, const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);

    free(*text);
    *text = read_whole_file(path);
    unlink(path);
    free(path);
}

static void run(const char *db_file, const char *format, va_list arguments)
{
    char *build = realpath(getenv("SQLSM_BUILD") ? getenv("SQLSM_BUILD") : "build", NULL);
    char *folder = xstrdup(db_file), *command = NULL;

    assert_non_null(build);
    assert_true(vasprintf(&command, format, arguments) > 0);
    *strrchr(folder, '/') = '\0';
    char *script = xasprintf("cd '%s' && export PATH='%s':\"$PATH\" SQLSM_DB='%s' && "
                             "{ %s\n} </dev/null >smq.out 2>smq.err",
                             folder, build, db_file, command);
    int status = system(script);

    assert_true(WIFEXITED(status));
    last.code = WEXITSTATUS(status);
    collect(&last.out, folder, "smq.out");
    collect(&last.err, folder, "smq.err");
    free(script);
    free(command);
    free(folder);
    free(build);
    assert_lacks(last.err, "Sanitizer");
    assert_lacks(last.err, "runtime error");
}

struct smq_result smq_shell(const char *db_file, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    run(db_file, format, arguments);
    va_end(arguments);
    return last;
}

const char *smq_ok(const char *db_file, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    run(db_file, format, arguments);
    va_end(arguments);
    if (last.code != 0 || *last.err)
        fail_msg("`%s` gave exit code %d:\n%s%s", format, last.code, last.err, last.out);
    return last.out;
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if ((strstr(text, part) != NULL) == wanted)
        return;
    print_error("\"%s\" is %s:\n", part, wanted ? "not in" : "in");
    fputs(text, stderr);
    _fail(file, line);
}
