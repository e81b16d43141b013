#include "config_files.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <string.h>

static char logged[32768];

static void keep_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    text_append(logged, sizeof(logged), "%s\n", line);
}

static struct document *read_text(void *context, const char *path)
{
    struct document *document = document_new();

    for (const char *const *file = context; *file; file += 2)
        if (strcmp(file[0], path) == 0)
            document->text = blob_new(file[1], strlen(file[1]));
    return document;
}

const struct config *config_from_files(const char *const *files, char **error)
{
    struct config_source source = {
        .file = *files, .read = read_text, .read_context = (void *)files};

    *logged = '\0';
    log_set_sink(keep_line, NULL);
    return config_load(&source, error);
}

const char *config_files_log(void)
{
    return logged;
}
