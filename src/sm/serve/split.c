#include "split.h"

#include "../io/journal.h"
#include "serve.h"

struct split {
    struct sa_registry shared; /* The last that both databases are known to have held. */
    struct sa_registry listed;
    bool knows_shared;
    const struct blob *told, *heard;
};

struct split *split_new(void)
{
    return xcalloc(1, sizeof(struct split));
}

void split_forget(struct split *split)
{
    sa_registry_take(&split->shared, NULL);
    sa_registry_take(&split->listed, NULL);
    split->knows_shared = false;
    cow_replace(&split->told, NULL);
    cow_replace(&split->heard, NULL);
}

void split_free(struct split *split)
{
    split_forget(split);
    free(split);
}

int64_t split_step(struct sm *sm)
{
    struct split *split = sm->split;
    const struct subnet *durable = journal_durable(sm);

    if (sm->pair.in_step || !split->knows_shared)
        sa_registry_take(&split->shared, durable);
    split->knows_shared = true;
    if (!sm->pair.partner_leads) {
        sa_registry_take(&split->listed, NULL);
        cow_replace(&split->told, NULL);
    } else if (sa_registry_take(&split->listed, durable) || !split->told) {
        const struct blob *list = sa_list_withdrawals(&split->shared, durable, sm->config);

        if (!split->told || !blob_equal(list, split->told))
            sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_PASS_ON,
                                                             .withdrawals = cow_retain(list)});
        cow_replace(&split->told, list);
    }
    return NEVER;
}

void split_hear(struct sm *sm, const struct blob *withdrawals)
{
    cow_replace(&sm->split->heard, withdrawals);
    if (!sm->subnet)
        cow_replace(&sm->split->heard, NULL);
}

void split_follow_partner(struct sm *sm)
{
    struct sa_writer *writer = serve_writer(sm);

    if (!sm->split->heard)
        return;
    sa_writer_begin(writer, sm->subnet, sm->config, sm->now_at_ms);
    if (sa_apply_withdrawals(writer, sm->split->heard, subnet_port(sm->subnet, sm->self)->lid)) {
        journal_add_cause(sm, "hosts withdrew what they held while the fabric was split");
        cow_replace(&sm->split->heard, NULL);
    }
    sa_writer_end(writer);
}
