#include "sqlsm/base/status.h"

#include "sqlsm/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_SIZE = 1024 };
enum form { WORDS, GUID, COUNT, FLAG };

#define AT(name) #name, offsetof(struct status_file, name), sizeof(((struct status_file *)0)->name)
static const struct field {
    const char *name;
    size_t offset, size;
    enum form form;
} fields[] = {
    {AT(role), WORDS},           {AT(guid), GUID},           {AT(master_guid), GUID},
    {AT(partner_guid), GUID},    {AT(replication), WORDS},   {AT(lag), COUNT},
    {AT(subnet_up), FLAG},       {AT(own_link_down), FLAG},  {AT(disk_failing), FLAG},
    {AT(policy_differs), WORDS}, {AT(clock_trouble), WORDS}, {AT(log_held), FLAG},
    {AT(keys_set), WORDS},
};

static void format(const struct status_file *status, char text[TEXT_SIZE])
{
    text[0] = '\0';
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const void *value = (const char *)status + field->offset;

        text_append(text, TEXT_SIZE, "%s ", field->name);
        if (field->form == WORDS)
            text_append(text, TEXT_SIZE, "%s\n", (const char *)value);
        else if (field->form == GUID)
            text_append(text, TEXT_SIZE, "0x%016" PRIx64 "\n", *(const uint64_t *)value);
        else if (field->form == COUNT)
            text_append(text, TEXT_SIZE, "%" PRIu64 "\n", *(const uint64_t *)value);
        else
            text_append(text, TEXT_SIZE, "%s\n", *(const bool *)value ? "yes" : "no");
    }
}

static void parse_line(struct status_file *status, char *line)
{
    const char *name = strsep(&line, " ");

    for (const struct field *field = fields; line && field < fields + COUNT_OF(fields); field++) {
        void *value = (char *)status + field->offset;

        if (strcmp(name, field->name) != 0)
            continue;
        if (field->form == WORDS)
            text_printable(value, field->size, line, strlen(line));
        else if (field->form == FLAG)
            *(bool *)value = strcmp(line, "yes") == 0;
        else
            *(uint64_t *)value = strtoull(line, NULL, 0);
    }
}

int status_file_read(const char *db_file, struct status_file *out)
{
    char *path = xasprintf("%s.status", db_file), line[TEXT_SIZE];
    FILE *file = fopen(path, "re");
    int rc = file ? 0 : -errno;

    free(path);
    *out = (struct status_file){0};
    if (!file)
        return rc;
    while (fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = '\0';
        parse_line(out, line);
    }
    fclose(file);
    return 0;
}

int status_file_write(const char *db_file, const struct status_file *status)
{
    char *path = xasprintf("%s.status", db_file), *draft = xasprintf("%s.new", path);
    char text[TEXT_SIZE];
    FILE *file = fopen(draft, "we");
    int rc = file ? 0 : -errno;

    if (file) {
        format(status, text);
        fputs(text, file);
        if (fclose(file) != 0 || rename(draft, path) != 0) {
            rc = -errno;
            remove(draft);
        }
    }
    free(path);
    free(draft);
    return rc;
}

bool status_file_equal(const struct status_file *a, const struct status_file *b)
{
    char a_text[TEXT_SIZE], b_text[TEXT_SIZE];

    format(a, a_text);
    format(b, b_text);
    return strcmp(a_text, b_text) == 0;
}
