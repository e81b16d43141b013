#include "csv.h"

#include <string.h>

static bool ends_cell(const struct csv *csv, char character)
{
    return character == csv->separator || strchr("\r\n", character);
}

static size_t line_ending_length(const char *at)
{
    return at[0] == '\r' && at[1] == '\n' ? 2 : at[0] == '\r' || at[0] == '\n';
}

static char *take_quoted(struct csv *csv)
{
    ARRAY(char) cell = {0};

    for (const char *at = csv->next + 1; *at;) {
        size_t ending = line_ending_length(at), spaces = *at == '"' ? strspn(at + 1, " ") : 0;

        if (*at == '"' && ends_cell(csv, at[1 + spaces])) {
            csv->next = at + 1 + spaces;
            array_push(&cell, '\0');
            return cell.items;
        }
        array_push(&cell, (char)(ending ? '\n' : *at));
        csv->line += ending != 0;
        at += ending ? ending : at[0] == '"' && at[1] == '"' ? 2 : 1;
    }
    array_free(&cell);
    return NULL;
}

static char *take_plain(struct csv *csv)
{
    size_t length = strcspn(csv->next, (const char[]){csv->separator, '\r', '\n', '\0'});
    char *cell = memcpy(xcalloc(length + 1, 1), csv->next, length);

    csv->next += length;
    return cell;
}

char *csv_cell(struct csv *csv)
{
    csv->line += csv->row_ended;
    csv->next += strspn(csv->next, " ");
    char *cell = *csv->next == '"' ? take_quoted(csv) : take_plain(csv);

    if (!cell)
        return NULL;
    csv->row_ended = *csv->next != csv->separator;
    csv->next += csv->row_ended ? line_ending_length(csv->next) : 1;
    return cell;
}
