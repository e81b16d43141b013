/* Questions from a standby to its master, and the replies. Their bytes mean nothing here. A ticket
 * is good on one connection only, so that no reply can meet a later question of the same number. */
#include "state.h"

#include <errno.h>
#include <string.h>

/* Not by way of db_writer_report: the owner does not see these, and must miss no pair_state.
 */
static void tell(struct db_writer *writer, enum db_writer_news news, uint64_t ticket, int result,
                 const struct blob *message)
{
    writer->env.report(writer->env.context, &(struct db_writer_event){.news = news,
                                                                      .result = result,
                                                                      .ticket = ticket,
                                                                      .message = message,
                                                                      .pair = writer->reported});
}

static void send_pieces(struct db_writer *writer, enum frame_kind kind, uint64_t ticket,
                        const struct blob *message)
{
    size_t at = 0;

    do {
        size_t size = MIN(message->size - at, (size_t)PIECE_SIZE);
        struct frame frame = {.kind = kind, .bytes = message->bytes + at, .size = size};

        at += size;
        frame.piece = (struct piece){.session = ticket, .is_last = at == message->size};
        db_writer_send(writer, &frame);
    } while (at < message->size);
}

static int why_not_asked(const struct db_writer *writer, const struct blob *question)
{
    if (!writer->greeted)
        return -ENOTCONN;
    if (writer->partner.role != ROLE_LEADING)
        return -ENXIO;
    if (!writer->partner.takes_questions)
        return -EPROTONOSUPPORT;
    return question->size > DB_WRITER_MESSAGE_LIMIT ? -EMSGSIZE : 0;
}

void relay_ask(struct db_writer *writer, uint64_t ticket, const struct blob *question)
{
    int rc = why_not_asked(writer, question);

    if (rc != 0) {
        tell(writer, DB_WRITER_REPLIED, ticket, rc, NULL);
        return;
    }
    cow_map_put(&writer->relay.asked, (struct cow_key){0, ticket});
    send_pieces(writer, FRAME_QUESTION, ticket, question);
}

void relay_reply(struct db_writer *writer, uint64_t ticket, const struct blob *reply)
{
    const struct cow_entry *owed = cow_map_find(writer->relay.owed, (struct cow_key){0, ticket});

    if (!owed)
        return;
    send_pieces(writer, FRAME_REPLY, owed->value, reply);
    cow_map_remove(&writer->relay.owed, owed->key);
}

bool relay_take(struct db_writer *writer, const struct frame *frame)
{
    struct relay *relay = &writer->relay;
    const struct cow_key key = {0, frame->piece.session};

    if (!writer->greeted)
        return true;
    if (relay->partial_size + frame->size > DB_WRITER_MESSAGE_LIMIT)
        return false;
    relay->partial = xrealloc(relay->partial, relay->partial_size + frame->size + 1);
    memcpy(relay->partial + relay->partial_size, frame->bytes, frame->size);
    relay->partial_size += frame->size;
    if (!frame->piece.is_last)
        return true;
    if (frame->kind == FRAME_QUESTION) {
        cow_map_put(&relay->owed, (struct cow_key){0, ++relay->last_ticket})->value = key.low;
        tell(writer, DB_WRITER_ASKED, relay->last_ticket, 0,
             blob_new(relay->partial, relay->partial_size));
    } else if (cow_map_find(relay->asked, key)) {
        cow_map_remove(&relay->asked, key);
        tell(writer, DB_WRITER_REPLIED, key.low, 0, blob_new(relay->partial, relay->partial_size));
    }
    free(relay->partial);
    relay->partial = NULL;
    relay->partial_size = 0;
    return true;
}

void relay_forget(struct relay *relay)
{
    cow_release(relay->asked);
    cow_release(relay->owed);
    free(relay->partial);
    *relay = (struct relay){.last_ticket = relay->last_ticket};
}

void relay_end(struct db_writer *writer)
{
    for_each_entry (entry, writer->relay.asked)
        tell(writer, DB_WRITER_REPLIED, entry->key.low, -ECONNRESET, NULL);
    relay_forget(&writer->relay);
}
