/* Which handler answers a path, for whom, and within which limits. */
#pragma once

#include "workers.h"

struct route {
    const char *method;
    const char *path; /* One that ends in * is a prefix. */
    handler *handle;
    const struct work_limits *limits; /* NULL if it is quick, and needs no worker. */
    enum user_role role;
};

/* Sets request->rest. If the request may not go ahead, returns NULL, and the reply says why. */
const struct route *route_find(struct request *request, struct reply *reply);
bool route_wants_token(const char *path);

handler api_command, api_report, api_sql, api_whoami, metrics_serve, pages_serve;
handler ufm_add_guids, ufm_get_pkey, ufm_list_pkeys, ufm_ports, ufm_remove_guids, ufm_set_qos,
    ufm_smconf, ufm_unknown, ufm_version;
