/* The option routing_engine. */
#include "engine.h"

#include "sqlsm/base/log.h"

#include <string.h>

static void choose(struct engine_list *choices, enum engine_id id)
{
    for (unsigned i = 0; i < choices->n; i++)
        if (choices->ids[i] == id)
            return;
    choices->ids[choices->n++] = id;
}

static void choose_automatically(struct engine_list *choices)
{
    choose(choices, ENGINE_FTREE);
    choose(choices, ENGINE_NUE);
    choose(choices, ENGINE_UPDN);
}

struct engine_list engine_list_read(const char *text)
{
    struct engine_list choices = {0};
    char *words = xstrdup(text), *rest = NULL;
    bool fall_back = true, automatic = false;

    for (char *word = strtok_r(words, ", \t", &rest); word; word = strtok_r(NULL, ", \t", &rest)) {
        unsigned id = 0;

        while (id < ENGINES && strcmp(word, engines[id].name) != 0)
            id++;
        if (id < ENGINES) {
            choose(&choices, id);
        } else if (strcmp(word, "auto") == 0) {
            automatic = true;
            choose_automatically(&choices);
        } else if (strcmp(word, "no_fallback") == 0) {
            fall_back = false;
        } else {
            log_warn("routing: there is no engine \"%s\" here, so it is skipped; routing_engine "
                     "may name auto, ftree, nue, updn, minhop and file",
                     word);
        }
        choices.n_named = automatic ? choices.n_named : choices.n;
    }
    if (fall_back)
        choose_automatically(&choices);
    free(words);
    return choices;
}
