#include "support/commands.h"

#include "sqlsm/base/text.h"

#include <string.h>

struct sim_sm *commands_up(struct sim *sim, const char *options, const char *partitions)
{
    if (sim->fabric->devices.n == 0)
        fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", options);

    sim_set_partitions(sm, partitions);
    sim_start(sm);
    sim_settle(sim);
    sim_mark(sim);
    return sm;
}

struct command tenant_command(struct sim *sim, const char *name, unsigned key, const char *hosts)
{
    struct command command = sim_partition_command(sim, COMMAND_PARTITION_ADD, name, hosts);

    command.partition.pkey = (uint16_t)key;
    return command;
}

int64_t tenant_add(struct sim_sm *sm, const char *name, unsigned key, const char *hosts)
{
    return sim_command_done(sm, tenant_command(sm->sim, name, key, hosts));
}

int64_t tenant_remove(struct sim_sm *sm, const char *name, const char *hosts)
{
    return sim_command_done(sm,
                            sim_partition_command(sm->sim, COMMAND_PARTITION_REMOVE, name, hosts));
}

struct command revert_command(int64_t change)
{
    return (struct command){.verb = COMMAND_REVERT, .change = change};
}

const char *holders_of(struct sim *sim, unsigned key)
{
    static char text[2048];

    text[0] = '\0';
    for_each_item (device, &sim->fabric->devices) {
        const struct device_port *port = &(*device)->ports[1];

        for (unsigned i = 0; (*device)->type == IB_CA && i < port_pkey_capacity(port); i++)
            if ((port_pkey(port, i) & IB_PKEY_BASE) == key)
                text_append(text, sizeof(text), "%s%s%s", text[0] ? " " : "", (*device)->name,
                            port_pkey(port, i) & IB_PKEY_FULL ? "" : "(limited)");
    }
    return text;
}

void assert_refused(struct sim_sm *sm, struct command command, enum command_outcome outcome,
                    const char *text)
{
    const struct subnet *before = sm_subnet(sm->core) ? subnet_fork(sm_subnet(sm->core)) : NULL;
    unsigned long sets = sm->sim->fabric->counters.all_sets;
    struct sim_answer answer = sim_command(sm, command);

    assert_contains(answer.result.text, text);
    assert_string_equal(command_outcome_name(answer.result.outcome), command_outcome_name(outcome));
    assert_int_equal(answer.result.change, 0);
    assert_int_equal(sm->sim->fabric->counters.all_sets, sets);
    if (before) {
        assert_true(edits_same(&before->edits, &sm_subnet(sm->core)->edits));
        assert_memory_equal(before->policy, sm_subnet(sm->core)->policy, sizeof(before->policy));
    }
    cow_release(before);
}
