/* A standby's questions to its master, over the pair's connection. */
#include "../../src/ha/frame.h"
#include "support/db_writer_pair.h"

#include <errno.h>
#include <string.h>

enum { MOMENT_US = 100000 };

static void submit(struct side *side, enum db_writer_verb verb, uint64_t ticket, size_t size)
{
    struct db_writer_request *request = xcalloc(1, sizeof(*request));
    struct blob *message = blob_new(NULL, size);

    for (size_t i = 0; i < size; i++)
        message->bytes[i] = (uint8_t)(i % 251);
    *request = (struct db_writer_request){.verb = verb, .ticket = ticket, .message = message};
    db_writer_submit(side->db_writer, request);
    side->wake_us = 0;
    pair_run(side->pair, MOMENT_US);
}

/* That it has been told just one thing. Returns its ticket. */
static uint64_t expect_told(struct side *side, enum db_writer_news news, int result, size_t size)
{
    assert_int_equal(side->relayed.n, 1);
    const struct db_writer_event event = side->relayed.items[0];

    assert_int_equal(event.news, news);
    assert_int_equal(event.result, result);
    assert_int_equal(event.message ? event.message->size : 0, size);
    for (size_t i = 0; i < size; i++)
        assert_int_equal(event.message->bytes[i], i % 251);
    db_writer_event_drop(&event);
    array_free(&side->relayed);
    return event.ticket;
}

static void replies_find_their_questions_in_any_order(void **state)
{
    struct pair *pair = pair_in_step(state);

    submit(&pair->b, DB_WRITER_ASK, 41, 2 * PIECE_SIZE + 1);
    uint64_t first = expect_told(&pair->a, DB_WRITER_ASKED, 0, 2 * PIECE_SIZE + 1);

    submit(&pair->b, DB_WRITER_ASK, 42, 5);
    submit(&pair->a, DB_WRITER_REPLY, expect_told(&pair->a, DB_WRITER_ASKED, 0, 5), PIECE_SIZE);
    assert_int_equal(expect_told(&pair->b, DB_WRITER_REPLIED, 0, PIECE_SIZE), 42);
    submit(&pair->a, DB_WRITER_REPLY, first, 3);
    assert_int_equal(expect_told(&pair->b, DB_WRITER_REPLIED, 0, 3), 41);
    assert_true(pair->b.state.in_step);
}

static void a_reply_does_not_outlive_its_connection(void **state)
{
    struct pair *pair = pair_in_step(state);

    submit(&pair->b, DB_WRITER_ASK, 1, 5);
    uint64_t stale = expect_told(&pair->a, DB_WRITER_ASKED, 0, 5);

    pair_cut(pair, true);
    pair_run(pair, MOMENT_US);
    expect_told(&pair->b, DB_WRITER_REPLIED, -ECONNRESET, 0);
    submit(&pair->b, DB_WRITER_ASK, 2, 5);
    expect_told(&pair->b, DB_WRITER_REPLIED, -ENOTCONN, 0);
    pair_cut(pair, false);
    pair_settle(pair);

    submit(&pair->b, DB_WRITER_ASK, 1, 6); /* As after a restart. */
    submit(&pair->a, DB_WRITER_REPLY, stale, 7);
    submit(&pair->a, DB_WRITER_REPLY, expect_told(&pair->a, DB_WRITER_ASKED, 0, 6), 8);
    expect_told(&pair->b, DB_WRITER_REPLIED, 0, 8);
}

static void as_the_first_release(const struct blob **frame)
{
    if ((*frame)->bytes[0] == FRAME_HEARTBEAT)
        cow_replace(frame, blob_new((*frame)->bytes, 1 + offsetof(struct heartbeat, epoch_ms)));
}

static void what_cannot_be_answered_is_not_sent(void **state)
{
    struct pair *pair = pair_in_step(state);

    submit(&pair->a, DB_WRITER_ASK, 1, 5);
    expect_told(&pair->a, DB_WRITER_REPLIED, -ENXIO, 0);
    submit(&pair->b, DB_WRITER_ASK, 1, DB_WRITER_MESSAGE_LIMIT + 1);
    expect_told(&pair->b, DB_WRITER_REPLIED, -EMSGSIZE, 0);
    pair->meddle = as_the_first_release;
    pair_run(pair, 2 * PAIR_TIMEOUT_US);
    submit(&pair->b, DB_WRITER_ASK, 2, 5);
    expect_told(&pair->b, DB_WRITER_REPLIED, -EPROTONOSUPPORT, 0);
    assert_int_equal(pair->sent[FRAME_QUESTION], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {pair_test(replies_find_their_questions_in_any_order),
                                       pair_test(a_reply_does_not_outlive_its_connection),
                                       pair_test(what_cannot_be_answered_is_not_sent)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
