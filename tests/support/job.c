#include "job.h"

#include "sqlsm/query/output.h"
#include "sqlsm/query/report.h"

#include <stdarg.h>
#include <string.h>

static struct session session;
static char *answer;

struct session *job_session(void)
{
    return &session;
}

void job_forget(void)
{
    session_close(&session);
    session = (struct session){0};
    free(answer);
    answer = NULL;
}

const char *job_ask(struct sim_sm *sm, const char *line, ...)
{
    static char words[256];
    struct catalogue catalogue = {0};
    char *rest = words;
    va_list arguments;
    size_t size;

    va_start(arguments, line);
    vsnprintf(words, sizeof(words), line, arguments);
    va_end(arguments);
    job_forget();
    FILE *text = open_memstream(&answer, &size);

    session = (struct session){.db_file = sm->db_path,
                               .now_at_ms = sim_now_at_ms(sm->sim),
                               .rows = output_new(text, FORMAT_CSV, false)};
    array_push(&session.words, "job");
    array_push(&session.words, strsep(&rest, " "));
    for (char *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");

        if (strcmp(name, "at") == 0)
            session.at = value;
        else
            array_push(&session.settings, (struct setting){name, value, NULL});
    }
    catalogue_load_built_in(&catalogue);
    if (report_answer(&session, catalogue_find(&catalogue, "job")) != QUERY_OK)
        sim_fail(sm->sim, "%s", session.error);
    output_close(session.rows);
    fclose(text);
    catalogue_free(&catalogue);
    return answer;
}
