#include "routes.h"

#include <string.h>

static const struct work_limits reports = {
    .at_once = 16, .at_once_for_owner = 6, .seconds = 20, .mebibytes = 1024, .niceness = 1};
static const struct work_limits console = {
    .at_once = 8, .at_once_for_owner = 4, .seconds = 10, .mebibytes = 512, .niceness = 9};

/* The first whose path fits decides which methods there are. */
static const struct route routes[] = {
    {"GET", "/api/v1/*", api_report, &reports, ROLE_VIEWER},
    {"POST", "/api/sql", api_sql, &console, ROLE_VIEWER},
    {"GET", "/api/whoami", api_whoami, NULL, ROLE_VIEWER},
    {"GET", "/*", pages_serve, NULL, ROLE_VIEWER},
};

bool route_wants_token(const char *path)
{
    static const char base[] = "/ufmRestV3";

    return strncmp(path, base, strlen(base)) == 0 && strchr("/", path[strlen(base)]);
}

/* What follows the part that fits, or NULL. */
static const char *match(const char *pattern, const char *path)
{
    size_t length = strcspn(pattern, "*");

    return strncmp(pattern, path, length) == 0 && (pattern[length] || !path[length]) ? path + length
                                                                                     : NULL;
}

const struct route *route_find(struct request *request, struct reply *reply)
{
    const struct route *route = routes;

    while (route < routes + COUNT_OF(routes) &&
           !(request->rest = match(route->path, request->path)))
        route++;
    if (!request->rest) {
        reply_error(reply, STATUS_NOT_FOUND, "there is nothing at %s", request->path);
    } else if (strcmp(route->method, request->method) != 0) {
        reply_error(reply, STATUS_BAD_METHOD, "%s takes %s", request->path, route->method);
        reply_header(reply, "Allow", "%s", route->method);
    } else if (request->login.role < route->role) {
        reply_error(reply, STATUS_FORBIDDEN, "only an admin may change things");
    } else {
        return route;
    }
    return NULL;
}
