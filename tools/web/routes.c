#include "routes.h"

#include "commands.h"

#include <string.h>

#define UFM "/ufmRest"
#define UFM_BY_TOKEN "/ufmRestV3"

static const struct work_limits reports = {
    .at_once = 16, .at_once_for_owner = 6, .seconds = 20, .mebibytes = 1024, .niceness = 1};
static const struct work_limits console = {
    .at_once = 8, .at_once_for_owner = 4, .seconds = 10, .mebibytes = 512, .niceness = 9};
static const struct work_limits scrapes = {
    .at_once = 4, .at_once_for_owner = 2, .seconds = 20, .mebibytes = 1024};
static const struct work_limits changes = {
    .at_once = 32, .at_once_for_owner = 16, .seconds = COMMAND_PATIENCE_S + 10, .mebibytes = 1024};

/* The first that fits is taken. */
static const struct route routes[] = {
    {"GET", "/api/v1/*", api_report, &reports, ROLE_VIEWER},
    {"POST", "/api/sql", api_sql, &console, ROLE_VIEWER},
    {"POST", "/api/command", api_command, &changes, ROLE_ADMIN},
    {"GET", "/api/whoami", api_whoami, NULL, ROLE_VIEWER},
    {"GET", "/metrics", metrics_serve, &scrapes, ROLE_VIEWER},
    {"GET", "/*", pages_serve, NULL, ROLE_VIEWER},
    {0},
};

/* Below either base. */
static const struct route ufm_routes[] = {
    {"GET", "/app/ufm_version", ufm_version, NULL, ROLE_VIEWER},
    {"GET", "/app/smconf", ufm_smconf, &reports, ROLE_VIEWER},
    {"GET", "/resources/ports", ufm_ports, &reports, ROLE_VIEWER},
    {"GET", "/resources/pkeys", ufm_list_pkeys, &reports, ROLE_VIEWER},
    {"GET", "/resources/pkeys/*", ufm_get_pkey, &reports, ROLE_VIEWER},
    {"POST", "/resources/pkeys", ufm_add_guids, &changes, ROLE_ADMIN},
    {"POST", "/actions/remove_guids_from_pkey", ufm_remove_guids, &changes, ROLE_ADMIN},
    {"PUT", "/resources/pkeys/qos_conf", ufm_set_qos, &changes, ROLE_ADMIN},
    {0},
};

/* What follows `base`, or NULL. */
static const char *below(const char *base, const char *path)
{
    size_t length = strlen(base);

    return strncmp(path, base, length) == 0 && strchr("/", path[length]) ? path + length : NULL;
}

bool route_wants_token(const char *path)
{
    return below(UFM_BY_TOKEN, path);
}

/* What the * stands for, or NULL. ib-kubernetes ends a path with a slash. */
static const char *match(const char *pattern, const char *path)
{
    size_t length = strcspn(pattern, "*");

    if (strncmp(pattern, path, length) != 0)
        return NULL;
    path += length;
    return pattern[length] || !*path || strcmp(path, "/") == 0 ? path : NULL;
}

/* With `method` NULL, any will do. */
static const struct route *first_fit(const struct route *route, const char *method,
                                     const char *path)
{
    while (route->path &&
           !(match(route->path, path) && (!method || !strcmp(route->method, method))))
        route++;
    return route->path ? route : NULL;
}

const struct route *route_find(struct request *request, struct reply *reply)
{
    const char *call = below(route_wants_token(request->path) ? UFM_BY_TOKEN : UFM, request->path);
    const char *path = call ? call : request->path;
    const struct route *route =
        call ? first_fit(ufm_routes, request->method, path) : first_fit(routes, NULL, path);

    if (!route && call) {
        ufm_unknown(request, reply);
    } else if (!route) {
        reply_error(reply, STATUS_NOT_FOUND, "there is nothing at %s", path);
    } else if (strcmp(route->method, request->method) != 0) {
        reply_error(reply, STATUS_BAD_METHOD, "%s takes %s", path, route->method);
        reply_header(reply, "Allow", "%s", route->method);
    } else if (request->login.role < route->role) {
        reply_error(reply, STATUS_FORBIDDEN, "only an admin may change things");
    } else {
        request->rest = match(route->path, path);
        return route;
    }
    return NULL;
}
