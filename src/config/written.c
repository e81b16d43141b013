#include "sqlsm/config/written.h"

#include "settings.h"

#include <assert.h>
#include <string.h>

bool config_is_written(const struct config *config, const char *name)
{
    return config->settings->written[option_find(name) - option_rows];
}

const char *config_policy_option(size_t index)
{
    for (size_t i = 0; i < n_option_rows; i++)
        if (option_rows[i].scope == SCOPE_POLICY && index-- == 0)
            return option_rows[i].name;
    return NULL;
}

char *config_option_line(const struct config *config, const char *name)
{
    char line[OPTION_LINE_SIZE];

    option_format(config->settings, option_find(name), line);
    return xstrdup(line);
}

bool config_own_options_differ(const struct config *a, const struct config *b)
{
    char one[OPTION_LINE_SIZE], other[OPTION_LINE_SIZE];

    for (const struct option_row *row = option_rows; row < option_rows + n_option_rows; row++) {
        option_format(a->settings, row, one);
        option_format(b->settings, row, other);
        if (row->scope != SCOPE_POLICY && strcmp(one, other) != 0)
            return true;
    }
    return false;
}

const struct config *config_with_files_of(const struct config *own, const struct config *read)
{
    struct settings *settings = settings_copy(own->settings);
    char *error = NULL;

    for (size_t i = 0; i < n_option_rows; i++)
        if (option_rows[i].scope == SCOPE_POLICY)
            settings->written[i] = read->settings->written[i];
    const struct config *config =
        config_with_policy(&(struct config){.settings = settings}, read->documents, &error);

    assert(config); /* They have been parsed with these options, and each fault is marked. */
    cow_release(settings);
    return config;
}

struct document *config_options_with(const struct config *config, const char *lines)
{
    struct document *document = cow_clone(config->documents[DOCUMENT_OPTIONS]);
    struct settings *settings = settings_copy(config->settings);
    /* After its own, since reading a policy resets some of the options that it leaves out. */
    const struct blob *own = settings_policy_text(settings);
    char *all = xasprintf("%s%s", (const char *)own->bytes, lines);
    const struct blob *text = blob_new(all, strlen(all));

    settings_read_policy(settings, text);
    cow_replace(&document->text, settings_policy_text(settings));
    cow_release(text);
    cow_release(own);
    free(all);
    cow_release(settings);
    return document;
}
