#include "log_form.h"

#include "sqlsm/query/report.h"

#include <string.h>

struct log_form {
    struct rows rows;
    FILE *file;
    char *cells[CHANGE_COLUMNS]; /* Printable. */
    size_t next_column;
    char *heading;
};

static void write_row(struct log_form *form)
{
    char *const *cell = form->cells;
    const char *node = *cell[CHANGE_NODE] ? cell[CHANGE_NODE] : cell[CHANGE_NODE_GUID];
    char *heading = xasprintf("change %s  %s  by %s\n  %s\n", cell[CHANGE_ID], cell[CHANGE_AT],
                              cell[CHANGE_SM], cell[CHANGE_CAUSE]);

    if (!form->heading || strcmp(heading, form->heading) != 0)
        fprintf(form->file, "%s%s", form->heading ? "\n" : "", heading);
    free(form->heading);
    form->heading = heading;
    if (*cell[CHANGE_OBJECT])
        fprintf(form->file, "    %-17s %s%s%s\n", cell[CHANGE_OBJECT], node, *node ? "  " : "",
                cell[CHANGE_SUMMARY]);
    else if (*cell[CHANGE_SUMMARY])
        fprintf(form->file, "    %s\n", cell[CHANGE_SUMMARY]);
    form->rows.stopped = ferror(form->file);
}

static void ignore_columns(struct rows *rows, const char *const *names, size_t n)
{
    (void)rows, (void)names, (void)n;
}

static void keep_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    struct log_form *form = (struct log_form *)rows;

    (void)is_number;
    free(form->cells[form->next_column]);
    form->cells[form->next_column++] = printable(text, size);
    if (form->next_column == CHANGE_COLUMNS) {
        form->next_column = 0;
        write_row(form);
    }
}

static void flush(struct rows *rows)
{
    rows->stopped |= fflush(((struct log_form *)rows)->file) != 0;
}

struct rows *log_form_new(FILE *file)
{
    struct log_form *form = xcalloc(1, sizeof(*form));

    *form = (struct log_form){{ignore_columns, keep_cell, flush, false}, .file = file};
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
