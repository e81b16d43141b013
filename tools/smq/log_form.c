#include "log_form.h"

#include "sqlsm/base/naming.h"
#include "sqlsm/query/report.h"

#include <string.h>

struct log_form {
    struct rows rows;
    FILE *file;
    char *cells[CHANGE_COLUMNS]; /* Printable. */
    size_t next_column;
    bool oneline;
    char *heading;
};

static void shorten(char *name)
{
    char *full = xstrdup(name);

    naming_shorten(full, name, strlen(full) + 1);
    free(full);
}

/* A change that is followed comes again as it grows. */
static bool is_new_heading(struct log_form *form, char *heading)
{
    bool is_new = !form->heading || strcmp(heading, form->heading) != 0;

    free(form->heading);
    form->heading = heading;
    return is_new;
}

static void write_one_line(struct log_form *form)
{
    char *const *cell = form->cells;

    if (!is_new_heading(form, xasprintf("%s %s", cell[CHANGE_ID], cell[CHANGE_CAUSE])))
        return;
    fprintf(form->file, "%4s  %s  %s", cell[CHANGE_ID], cell[CHANGE_AT], cell[CHANGE_CAUSE]);
    if (*cell[CHANGE_WHO]) /* The cause ends with why. */
        fprintf(form->file, "  [%s]", cell[CHANGE_WHO]);
    fputc('\n', form->file);
}

static void write_heading(struct log_form *form)
{
    char *const *cell = form->cells;
    bool is_first = !form->heading;
    bool named = *cell[CHANGE_SM_NAME] && strncmp(cell[CHANGE_SM_NAME], "0x", 2) != 0;

    shorten(cell[CHANGE_SM_NAME]);
    if (!is_new_heading(form, xasprintf("change %s  %s  by %s%s%s%s\n  %s\n", cell[CHANGE_ID],
                                        cell[CHANGE_AT], cell[CHANGE_SM], named ? " (" : "",
                                        named ? cell[CHANGE_SM_NAME] : "", named ? ")" : "",
                                        cell[CHANGE_CAUSE])))
        return;
    fprintf(form->file, "%s%s", is_first ? "" : "\n", form->heading);
    if (*cell[CHANGE_WHO])
        fprintf(form->file, "  asked by %s\n", cell[CHANGE_WHO]);
}

static void write_line_of_history(struct log_form *form)
{
    char *const *cell = form->cells;
    const char *node = *cell[CHANGE_NODE] ? cell[CHANGE_NODE] : cell[CHANGE_NODE_GUID];

    write_heading(form);
    shorten(cell[CHANGE_NODE]);
    if (*cell[CHANGE_OBJECT])
        fprintf(form->file, "    %-17s %s%s%s\n", cell[CHANGE_OBJECT], node, *node ? "  " : "",
                cell[CHANGE_TEXT]);
    else if (*cell[CHANGE_TEXT])
        fprintf(form->file, "    %s\n", cell[CHANGE_TEXT]);
}

static void take_columns(struct rows *rows, const char *const *names, size_t n)
{
    (void)names;
    ((struct log_form *)rows)->oneline = n < CHANGE_COLUMNS;
}

static void keep_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    struct log_form *form = (struct log_form *)rows;

    (void)is_number;
    if (form->oneline && form->next_column == CHANGE_OBJECT)
        form->next_column = CHANGE_WHO;
    free(form->cells[form->next_column]);
    form->cells[form->next_column++] = printable(text, size);
    if (form->next_column < CHANGE_COLUMNS)
        return;
    form->next_column = 0;
    (form->oneline ? write_one_line : write_line_of_history)(form);
    rows->stopped = ferror(form->file);
}

static void flush(struct rows *rows)
{
    rows->stopped |= fflush(((struct log_form *)rows)->file) != 0;
}

struct rows *log_form_new(FILE *file)
{
    struct log_form *form = xcalloc(1, sizeof(*form));

    *form = (struct log_form){{take_columns, keep_cell, flush, false}, .file = file};
    return &form->rows;
}

void log_form_close(struct rows *rows)
{
    struct log_form *form = (struct log_form *)rows;

    for (size_t i = 0; i < CHANGE_COLUMNS; i++)
        free(form->cells[i]);
    free(form->heading);
    free(form);
}
