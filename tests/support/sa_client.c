#include "support/sa_client.h"

#include "sqlsm/base/text.h"

#include <inttypes.h>

void set_partitions(struct sim_sm *sm, const char *partitions)
{
    char text[2048] = "";

    for (const char *at = partitions; *at; at++) {
        if (*at == '@')
            text_append(text, sizeof(text), "0x%" PRIx64,
                        fabric_guid(sm->sim->fabric, (char[]){'h', 'o', 's', 't', *++at, '\0'}));
        else
            text_append(text, sizeof(text), "%c", *at);
    }
    sim_set_partitions(sm, text);
}

struct sim_sm *small_cluster(struct sim *sim, const char *options, const char *partitions)
{
    if (sim->fabric->devices.n == 0)
        fabric_tree2(sim->fabric, 3, 2, 3);
    struct sim_sm *sm = sim_add_sm(sim, "host1", options);

    if (partitions)
        set_partitions(sm, partitions);
    sim_start(sm);
    sim_settle(sim);
    sim_mark(sim);
    return sm;
}
