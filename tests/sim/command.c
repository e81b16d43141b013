#include "sim/command.h"

#include "sim/process.h"
#include "sqlsm/base/text.h"

#include <stdio.h>
#include <string.h>

static const struct command_origin root = {.user = "root"};

static void take_answer(void *context, const struct command_result *result)
{
    struct sim_answer *answer = context;

    assert_false(answer->given);
    answer->given = true;
    answer->at_us = sim_now_us(answer->sim);
    answer->result = *result;
    memset(&answer->result.unconfirmed, 0, sizeof(answer->result.unconfirmed));
    for_each_item (port, &result->unconfirmed)
        text_append(answer->unconfirmed, sizeof(answer->unconfirmed), "%s%s: %s",
                    answer->unconfirmed[0] ? "; " : "", port->label, port->reason);
}

static void act_as_owner(struct sim_sm *sm)
{
    if (!sm->process || !process_may_run(sm->process))
        sim_fail(sm->sim, "no SM is running on %s", sm->port->device->name);
    thread_wake(sm->process, OWNER, sim_now_us(sm->sim));
}

void sim_submit(struct sim_sm *sm, const struct command *command, struct sim_answer *answer)
{
    *answer = (struct sim_answer){.sim = sm->sim};
    sim_remark(sm->sim, "%s, to %s", command_verb_name(command->verb), sm->port->device->name);
    act_as_owner(sm);
    sm_command(sm->core, command, take_answer, answer);
}

struct sim_answer sim_command(struct sim_sm *sm, struct command command)
{
    static struct sim_answer answer; /* A test that fails leaves the SM to answer it later. */

    sim_submit(sm, &command, &answer);
    command_free(&command);
    sim_run_until(sm->sim, answer.given);
    return answer;
}

int64_t sim_command_done(struct sim_sm *sm, struct command command)
{
    struct sim_answer answer = sim_command(sm, command);

    if (answer.result.outcome != COMMAND_DONE)
        sim_fail(sm->sim, "%s: %s: %s (%s)", command_verb_name(command.verb),
                 command_outcome_name(answer.result.outcome), answer.result.text,
                 answer.unconfirmed);
    return answer.result.change;
}

struct command sim_partition_command(struct sim *sim, enum command_verb verb, const char *name,
                                     const char *hosts)
{
    struct command command = {.verb = verb, .who = root};
    char *list = xstrdup(hosts ? hosts : ""), *rest = NULL;

    snprintf(command.partition.name, sizeof(command.partition.name), "%s", name);
    for (char *host = strtok_r(list, " ", &rest); host; host = strtok_r(NULL, " ", &rest))
        array_push(
            &command.partition.members,
            (struct command_member){fabric_port(sim->fabric, host, 1)->guid, MEMBER_FULL, false});
    free(list);
    return command;
}

struct command sim_hardware_command(struct sim *sim, enum command_verb verb, const char *device,
                                    unsigned port)
{
    return (struct command){.verb = verb,
                            .who = root,
                            .node_guid = fabric_device(sim->fabric, device)->guid,
                            .port = (uint8_t)port};
}

struct command sim_reload_command(struct sim_sm *host, enum document_kind kind)
{
    struct command command = {.verb = COMMAND_RELOAD, .who = root};
    char *error = NULL;

    act_as_owner(host);
    const struct config *config = process_load_config(host, &error);

    if (!config)
        sim_fail(host->sim, "%s", error);
    sm_files_reread(host->core, config, &host->keys, kind);
    for (enum document_kind each = 0; each < DOCUMENT_KINDS; each++)
        if (kind == DOCUMENT_KINDS || kind == each)
            command.files[each] = cow_retain(config->documents[each]);
    cow_release(config);
    return command;
}
