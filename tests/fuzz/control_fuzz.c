/* Any bytes are refused with a reason, or give a request that reads back as itself. A client's
 * never says who it is, and holds no file. */
#include "sqlsm/control/message.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct control_request *request, enum control_sender sender)
{
    const struct blob *line = control_request_encode(request, sender);
    struct command_result refusal = {0};
    struct control_request again;
    bool good = control_request_decode(line->bytes, line->size, sender, &again, &refusal);
    const struct blob *second = control_request_encode(&again, sender);

    assert(good && blob_equal(line, second));
    assert(again.command.partition.members.n == request->command.partition.members.n);
    cow_release(second);
    cow_release(line);
    command_free(&again.command);
}

static void try_request(const uint8_t *data, size_t size, enum control_sender sender)
{
    struct control_answer answer = {0};
    struct control_request request;

    if (!control_request_decode(data, size, sender, &request, &answer.result)) {
        assert(answer.result.outcome == COMMAND_INVALID && *answer.result.text);
        cow_release(control_answer_encode(&answer));
        return;
    }
    const struct command *command = &request.command;

    assert(command->verb < COMMAND_VERBS && request.kind <= CONTROL_ALL_KINDS);
    for (unsigned kind = 0; sender == CONTROL_FROM_CLIENT && kind < DOCUMENT_KINDS; kind++)
        assert(!command->files[kind] && !command->who.uid && !*command->who.user &&
               !command->who.via_guid);
    check_round_trip(&request, sender);
    command_free(&request.command);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct control_answer answer;

    try_request(data, size, CONTROL_FROM_CLIENT);
    try_request(data, size, CONTROL_FROM_PARTNER);
    if (control_answer_decode(data, size, &answer))
        cow_release(control_answer_encode(&answer));
    control_answer_free(&answer);
    return 0;
}
