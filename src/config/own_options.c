#include "sqlsm/config/own_options.h"

#include "settings.h"
#include "sqlsm/config/file.h"

#include <string.h>

static void add_option(const struct settings *settings, const struct option_row *row,
                       struct own_options *out)
{
    char line[OPTION_LINE_SIZE];

    option_format(settings, row, line);
    const char *value = unquote(line + strlen(row->name) + 1);
    bool is_text = row->type == TYPE_TEXT || row->type == TYPE_GROUP || row->type == TYPE_ADDRESS;

    if (row->scope == SCOPE_KEY)
        array_push(&out->keys, strtoull(value, NULL, 0));
    else
        array_push(&out->written, (struct own_option){row->name, xstrdup(value),
                                                      is_text && strcmp(value, row->initial) != 0 &&
                                                          strcmp(value, UNSET) != 0});
}

bool own_options_read(const char *path, struct own_options *out)
{
    const struct document *file = file_read(path);
    struct settings *settings = settings_new();
    struct reader reader = reader_open(path, file->text);

    reader.quiet = true;
    settings_read(settings, &reader);
    char *error = reader_close(&reader);
    bool good = file->text && !error;

    for (size_t i = 0; i < n_option_rows; i++)
        if (settings->written[i] && option_rows[i].scope != SCOPE_POLICY)
            add_option(settings, &option_rows[i], out);
    free(error);
    cow_release(settings);
    cow_release(file);
    return good;
}

void own_options_free(struct own_options *options)
{
    for_each_item (option, &options->written)
        free(option->value);
    array_free(&options->written);
    array_free(&options->keys);
}
