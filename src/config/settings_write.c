#include "settings.h"

#include "sqlsm/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMMENT_WIDTH = 78 };

struct blob *settings_policy_text(const struct settings *settings)
{
    char lines[OPTION_LINE_SIZE], *text = xstrdup("");

    for (size_t i = 0; i < n_option_rows; i++) {
        if (option_rows[i].scope != SCOPE_POLICY)
            continue;
        option_format(settings, &option_rows[i], lines);
        if (option_is_stored_only_if_set(&option_rows[i]) &&
            strcmp(strchr(lines, ' ') + 1, option_rows[i].initial) == 0)
            continue;
        char *longer = xasprintf("%s%s\n", text, lines);

        free(text);
        text = longer;
    }
    struct blob *blob = blob_new(text, strlen(text));

    free(text);
    return blob;
}

void config_warn_of_start_options(const struct config *at_start, const struct config *now)
{
    char old[OPTION_LINE_SIZE], new[OPTION_LINE_SIZE];

    for (const struct option_row *row = option_rows; row < option_rows + n_option_rows; row++) {
        if (row->scope != SCOPE_START)
            continue;
        option_format(at_start->settings, row, old);
        option_format(now->settings, row, new);
        if (strcmp(old, new) != 0)
            log_warn("%s has changed, which takes effect at the next start", row->name);
    }
}

static void write_comment(FILE *file, const char *text)
{
    while (*text) {
        size_t length = strlen(text);

        if (length > COMMENT_WIDTH)
            for (length = COMMENT_WIDTH; length > 1 && text[length] != ' ';)
                length--;
        fprintf(file, "# %.*s\n", (int)length, text);
        text += length + (text[length] == ' ');
    }
}

static void write_option(FILE *file, const struct settings *settings, const struct option_row *row)
{
    static const char *const scopes[] = {
        [SCOPE_START] = " Read only at start-up.",
        [SCOPE_OWN] = "",
        [SCOPE_KEY] = " Never stored or logged.",
        [SCOPE_POLICY] = " Policy.",
    };
    char text[OPTION_LINE_SIZE];

    if (row->heading)
        fprintf(file, "\n## %s\n", row->heading);
    option_describe_values(row, text);
    char *comment = xasprintf("%s Takes %s.%s", row->help, text, scopes[row->scope]);

    fputc('\n', file);
    write_comment(file, comment);
    free(comment);
    option_format(settings, row, text);
    fprintf(file, "%s\n", text);
}

/* 0 and 1 are the defaults, which everyone knows. */
static bool has_secret(const struct options *options)
{
    return (options->m_key | options->sm_key | options->sa_key | options->cc_key) > 1;
}

int settings_write(const struct settings *settings, const char *path)
{
    bool secret = has_secret(&settings->options);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, secret ? 0600 : 0644);
    struct stat status;

    if (fd < 0)
        return -errno;
    bool exposed =
        secret && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && fchmod(fd, 0600) != 0;
    FILE *file = exposed ? NULL : fdopen(fd, "w");

    if (!file) {
        int error = errno;

        close(fd);
        return -error;
    }
    write_comment(file, "Options for sqlsmd; see sqlsm.conf(5). " UNSET " leaves one unset. Those "
                        "marked Policy are stored in the database, and kept by a takeover.");
    for (size_t i = 0; i < n_option_rows; i++)
        write_option(file, settings, &option_rows[i]);
    bool failed = ferror(file);

    return fclose(file) != 0 ? -errno : failed ? -EIO : 0;
}
