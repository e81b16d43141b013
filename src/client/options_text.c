#include "parts.h"
#include "sqlsm/base/byte_order_mark.h"

#include <string.h>

struct line {
    const char *start, *name, *end; /* `end` is past the newline. */
    size_t name_length;
};

/* False at the end of the text. */
static bool next_line(const char *text, struct line *line)
{
    line->start = line->end ? line->end : text;
    line->end = strchrnul(line->start, '\n');
    line->end += *line->end == '\n';
    line->name = line->start + strspn(line->start, " \t");
    line->name_length = strcspn(line->name, " \t\r\n=#");
    return line->end > line->start;
}

/* The lines of a canonical text that set the option which `like` does. Some take several. */
static char *lines_for(const char *text, const struct line *like)
{
    const char *first = NULL, *end = NULL;

    for (struct line line = {0}; next_line(text, &line);)
        if (line.name_length == like->name_length &&
            strncasecmp(line.name, like->name, line.name_length) == 0) {
            first = first ? first : line.start;
            end = line.end;
        }
    return first ? xasprintf("%.*s", (int)(end - first), first) : xstrdup("");
}

static bool differs(const char *own, const char *wanted, const struct line *line)
{
    char *a = lines_for(own, line), *b = lines_for(wanted, line);
    bool different = strcmp(a, b) != 0;

    free(a);
    free(b);
    return different;
}

struct blob *options_text_merge(const struct blob *file, const char *own, const char *wanted)
{
    const char *text = blob_text(file);
    char *merged = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&merged, &size);

    if (!out)
        abort();
    text += byte_order_mark_length(text);
    for (struct line line = {0}; next_line(text, &line);)
        fprintf(out, "%s%.*s%s", differs(own, wanted, &line) ? "# " : "",
                (int)(line.end - line.start), line.start, line.end[-1] == '\n' ? "" : "\n");
    for (struct line line = {0}; next_line(wanted, &line);)
        if (differs(own, wanted, &line))
            fwrite(line.start, 1, line.end - line.start, out);
    fclose(out);
    struct blob *result = blob_new(merged, size);

    free(merged);
    return result;
}
