/* A standby works out, as the master's changes arrive, what it would need in order to take over. */
#include "../round/routing.h"
#include "../serve/serve.h"
#include "parts.h"

void role_forget_mirror(struct role *role)
{
    cow_replace(&role->unrouted_mirror, NULL);
    cow_replace(&role->mirrored_config, NULL);
}

static bool has_policy_of(const struct config *config, const struct subnet *subnet)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (subnet->policy[kind] && subnet->policy[kind] != config->documents[kind])
            return false;
    return true;
}

/* A policy that cannot be used is reported if we ever have to use it. */
static void follow_policy(struct sm *sm, const struct subnet *subnet)
{
    struct role *role = sm->role;
    char *error = NULL;

    if (!role->mirrored_config || !has_policy_of(role->mirrored_config, subnet))
        cow_replace(&role->mirrored_config,
                    config_with_policy(sm->own_config, subnet->policy, &error));
    free(error);
}

static void prepare(struct sm *sm, const struct subnet *subnet)
{
    struct role *role = sm->role;

    election_follow_lids(sm, subnet);
    serve_prepare(sm, subnet);
    if (!subnet->router_memory)
        return;
    follow_policy(sm, subnet);
    cow_replace(&role->unrouted_mirror, role->mirrored_config ? cow_retain(subnet) : NULL);
}

void role_mirrored(struct sm *sm, const struct subnet *subnet)
{
    if (sm->role->state == ROLE_STANDBY)
        prepare(sm, subnet);
    cow_release(subnet);
}

void role_follow_routes(struct sm *sm)
{
    struct role *role = sm->role;

    if (role->unrouted_mirror &&
        round_follow_routes(sm, role->unrouted_mirror, role->mirrored_config))
        cow_replace(&role->unrouted_mirror, NULL);
}
