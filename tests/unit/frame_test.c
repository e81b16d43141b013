/* Frames of other releases. */
#include "../../src/ha/frame.h"
#include "support/test.h"

#include <string.h>

enum { WORD = 8, RELEASED_WORDS = 35 };

static void a_heartbeat_of_any_release_is_understood(void **state)
{
    enum { GUID = 0, SCHEMA_VERSION = 1, SEQUENCE = 6, SESSION = 8, KEYS = RELEASED_WORDS - 1 };
    uint8_t wire[1 + sizeof(struct heartbeat) + 5 * (size_t)WORD] = {FRAME_HEARTBEAT};
    const struct heartbeat expected = {
        .guid = 1, .schema_version = 2, .position.sequence = 3, .session = 4, .keys = 5};
    const size_t words[] = {GUID, SCHEMA_VERSION, SEQUENCE, SESSION, KEYS};
    struct frame frame;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        wire[(words[i] + 1) * WORD] = (uint8_t)(i + 1);
    for (size_t size = 1; size <= sizeof(wire); size++) {
        assert_int_equal(frame_decode(wire, size, &frame), size > RELEASED_WORDS * (size_t)WORD);
        if (size > RELEASED_WORDS * (size_t)WORD)
            assert_memory_equal(&frame.heartbeat, &expected, sizeof(expected));
    }
}

static void words_that_the_sender_lacks_read_as_zero(void **state)
{
    struct frame sent = {.kind = FRAME_HEARTBEAT}, heard;

    (void)state;
    memset(&sent.heartbeat, 0xff, sizeof(sent.heartbeat));
    sent.heartbeat.role = sent.heartbeat.feed_state = 0;
    const struct blob *wire = frame_encode(&sent);

    for (size_t size = RELEASED_WORDS * (size_t)WORD; size <= sizeof(sent.heartbeat);
         size += WORD) {
        struct heartbeat expected = {0};

        memcpy(&expected, &sent.heartbeat, size);
        assert_true(frame_decode(wire->bytes, 1 + size, &heard));
        assert_memory_equal(&heard.heartbeat, &expected, sizeof(expected));
    }
    cow_release(wire);
}

static void a_kind_of_a_later_release_is_passed_over(void **state)
{
    struct frame frame;

    (void)state;
    assert_true(frame_decode("\xf0 anything", 10, &frame));
    assert_int_equal(frame.kind, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heartbeat_of_any_release_is_understood),
        cmocka_unit_test(words_that_the_sender_lacks_read_as_zero),
        cmocka_unit_test(a_kind_of_a_later_release_is_passed_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
