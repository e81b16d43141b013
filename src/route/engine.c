/* What the engines share, and those that are small. */
#include "engine.h"

#include <stdio.h>
#include <string.h>

bool engine_gives_up(struct job *job, const char *why)
{
    snprintf(job->remark, sizeof(job->remark), "%s", why);
    return false;
}

float engine_typical_load(const struct routes *routes)
{
    enum { TYPICAL_HOPS = 3 };
    float hosts = 0, channels = 1;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        hosts += (float)routes->switches[at].sources;
    for (uint32_t i = 0; i < routes->n_channels; i++)
        channels += (float)(routes->channels[i].state == CHANNEL_OPEN);
    return 1 + TYPICAL_HOPS * hosts * (float)routes_count_without_built_in(routes, 0) / channels;
}

bool engine_sibling_uses(const struct routes *routes, uint32_t column, unsigned at, unsigned port)
{
    enum { SIBLINGS_MINDED = 7 };
    struct target target = routes->targets.items[column];
    unsigned back = MIN(MIN(target.offset, SIBLINGS_MINDED), column);

    for (const struct target *other = &routes->targets.items[column - back]; back > 0;
         back--, other++)
        if (other->at == target.at && other->port == target.port &&
            routes_port(routes, at, column - back) == port)
            return true;
    return false;
}

void engine_start_afresh(struct routes *routes)
{
    routes_make_columns(routes, 0);
    memset(routes->load, 0, routes->n_channels * sizeof(*routes->load));
    memset(routes->turns, 0, routes_turns_size(routes));
}

static bool updn_route(struct job *job)
{
    snprintf(job->remark, sizeof(job->remark), "with the same roots");
    if (job->first || job->keep_heights)
        return fan_route(job);
    heights_from_job(job);
    if (fan_route(job))
        return true;
    if (job->roots_given)
        return false;
    engine_start_afresh(job->routes);
    heights_from_centre(job->routes);
    snprintf(job->remark, sizeof(job->remark), "the most central switch is the root");
    return fan_route(job);
}

static bool minhop_route(struct job *job)
{
    snprintf(job->remark, sizeof(job->remark), "shortest paths, balanced by load");
    return fan_route(job);
}

const struct engine engines[ENGINES] = {
    [ENGINE_FTREE] = {"ftree", RULE_UP_DOWN, ftree_route},
    [ENGINE_NUE] = {"nue", RULE_ACYCLIC, nue_route},
    [ENGINE_UPDN] = {"updn", RULE_UP_DOWN, updn_route},
    [ENGINE_MINHOP] = {"minhop", RULE_NONE, minhop_route},
    [ENGINE_FILE] = {"file", RULE_NONE, file_route},
};

bool engine_run(struct job *job)
{
    struct routes *routes = job->routes;

    routes->rule = (uint8_t)engines[routes->engine].rule;
    if (job->first == 0)
        engine_start_afresh(routes);
    else
        routes_make_columns(routes, job->first);
    job->n_columns = (uint32_t)routes->targets.n - job->first;
    job->n_listed = 0;
    job->columns = xcalloc(job->n_columns, sizeof(*job->columns));
    order_columns(job);
    bool good = engines[routes->engine].route(job);

    if (good)
        mend_blanks(routes, job->first);
    free(job->columns);
    job->columns = NULL;
    return good;
}
