#include "support/test.h"

#include "sqlsm/mad/scheduler.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad_sm.h>

enum { TIMEOUT_MS = 200, TIMEOUT_US = TIMEOUT_MS * 1000 };

struct rig {
    struct scheduler *scheduler;
    ARRAY(struct umad_smp) sent;
    unsigned n_done;
    struct mad_result last;
};

static int record_send(void *context, const struct mad *mad, int timeout_ms)
{
    struct rig *rig = context;

    assert_true(timeout_ms >= TIMEOUT_MS);
    array_push(&rig->sent, *(const struct umad_smp *)mad->data);
    return 0;
}

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet)
{
    struct umad_smp *smp = packet;

    (void)context, (void)attempt, (void)address;
    smp->mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    smp->data[0] = (uint8_t)request->target;
    return true;
}

static void done(void *context, const struct mad_request *request, const struct mad_result *result)
{
    struct rig *rig = context;

    (void)request;
    rig->n_done++;
    rig->last = *result;
}

static int set_up(void **state)
{
    struct rig *rig = *state = xcalloc(1, sizeof(*rig));

    rig->scheduler = scheduler_new(1, &(struct transport){record_send, rig},
                                   &(struct scheduler_hooks){rig, compose});
    scheduler_set_windows(rig->scheduler, 16, 2);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    scheduler_free(rig->scheduler);
    array_free(&rig->sent);
    free(rig);
    return 0;
}

static void submit(struct rig *rig, unsigned n_targets, unsigned n_each)
{
    for (unsigned i = 0; i < n_targets * n_each; i++)
        scheduler_submit(rig->scheduler, &(struct mad_request){.target = i / n_each,
                                                               .modifier = i,
                                                               .attribute = UMAD_SM_ATTR_LINEAR_FT,
                                                               .timeout_ms = TIMEOUT_MS,
                                                               .method = UMAD_METHOD_GET,
                                                               .retries = 2,
                                                               .done = done});
    scheduler_step(rig->scheduler, 1);
}

/* The kernel has put its agent's id in the upper half. */
static void answer(struct rig *rig, struct umad_smp smp, uint16_t status)
{
    smp.method = UMAD_METHOD_GET_RESP;
    smp.status = htobe16(status | UMAD_SMP_DIRECTION);
    smp.tid |= htobe64(UINT64_C(7) << 32);
    assert_true(scheduler_receive(rig->scheduler, &(struct mad){.data = &smp, .length = 256}, 1));
}

static void one_target_gets_its_small_window_and_all_share_the_large_one(void **state)
{
    struct rig *rig = *state;

    submit(rig, 1, 10);
    assert_int_equal(rig->sent.n, 2);
    submit(rig, 30, 5);
    assert_int_equal(rig->sent.n, 16);
    for (size_t i = 2; i < rig->sent.n; i++)
        assert_int_equal(rig->sent.items[i].data[0], i - 1);
}

static void a_request_is_retried_under_new_ids_and_then_given_up(void **state)
{
    struct rig *rig = *state;

    submit(rig, 1, 1);
    for (int64_t i = 1; i <= 3; i++) {
        assert_int_equal(scheduler_step(rig->scheduler, i * TIMEOUT_US), i * TIMEOUT_US + 1);
        assert_int_equal(rig->n_done, 0);
        scheduler_step(rig->scheduler, i * TIMEOUT_US + 1);
    }
    assert_int_equal(rig->sent.n, 3);
    assert_int_not_equal(rig->sent.items[0].tid, rig->sent.items[1].tid);
    assert_int_equal(rig->last.error, -ETIMEDOUT);
    assert_int_equal(scheduler_load(rig->scheduler), 0);
}

static void a_late_reply_counts_once_and_never_for_the_next_request(void **state)
{
    struct rig *rig = *state;

    submit(rig, 1, 1);
    scheduler_step(rig->scheduler, TIMEOUT_US + 1);
    answer(rig, rig->sent.items[0], 0);
    submit(rig, 1, 1);
    answer(rig, rig->sent.items[0], 0);
    answer(rig, rig->sent.items[1], 0);
    assert_int_equal(rig->n_done, 1);
    assert_int_equal(rig->last.error, 0);
}

static void busy_is_retried_a_wrong_modifier_ignored_and_an_error_reported(void **state)
{
    struct rig *rig = *state;

    submit(rig, 1, 1);
    struct umad_smp other = rig->sent.items[0];

    other.attr_mod = htobe32(99);
    answer(rig, other, 0);
    answer(rig, rig->sent.items[0], UMAD_STATUS_BUSY);
    assert_int_equal(rig->n_done, 0);
    scheduler_step(rig->scheduler, TIMEOUT_US + 1);
    answer(rig, rig->sent.items[1], UMAD_STATUS_INVALID_ATTR_VALUE);
    assert_int_equal(rig->last.error, -EREMOTEIO);
    assert_int_equal(rig->last.status, UMAD_STATUS_INVALID_ATTR_VALUE);
}

static void a_rate_holds_in_every_second_and_counts_retries(void **state)
{
    enum { RATE = 50, TARGETS = 100, ATTEMPTS = 3 };
    struct rig *rig = *state;
    int64_t sent_us[TARGETS * ATTEMPTS] = {0};
    size_t n = 0;

    scheduler_set_rate(rig->scheduler, RATE);
    submit(rig, TARGETS, 1);
    for (int64_t now_us = 1, next_us; now_us != INT64_MAX; now_us = next_us)
        for (next_us = scheduler_step(rig->scheduler, now_us); n < rig->sent.n;)
            sent_us[n++] = now_us;
    assert_int_equal(n, COUNT_OF(sent_us));
    for (size_t i = RATE; i < n; i++)
        assert_true(sent_us[i] - sent_us[i - RATE] >= 1000000);
    assert_true(sent_us[n - 1] < 7000000);
}

static void dead_targets_leave_the_window_to_the_rest(void **state)
{
    struct rig *rig = *state;

    submit(rig, 32, 1);
    scheduler_step(rig->scheduler, TIMEOUT_US + 1);
    assert_int_equal(rig->sent.n, 16 + 16 + 16);
}

static void a_hasty_request_is_repeated_early_and_keeps_its_retries(void **state)
{
    struct rig *rig = *state;

    scheduler_submit(rig->scheduler, &(struct mad_request){.timeout_ms = TIMEOUT_MS,
                                                           .method = UMAD_METHOD_GET,
                                                           .retries = 1,
                                                           .hasty = true,
                                                           .done = done});
    int64_t now_us = scheduler_step(rig->scheduler, 1);

    assert_in_range(now_us, 1000, TIMEOUT_US / 10);
    while (rig->n_done == 0)
        now_us = scheduler_step(rig->scheduler, now_us);
    assert_int_equal(rig->sent.n, 3);
}

static void a_loss_halves_the_window(void **state)
{
    struct rig *rig = *state;

    submit(rig, 1, 1);
    scheduler_step(rig->scheduler, TIMEOUT_US + 1);
    answer(rig, rig->sent.items[1], 0);
    rig->sent.n = 0;
    submit(rig, 30, 2);
    assert_int_equal(rig->sent.n, 8);
}

/* The kernel refuses a send whose id is that of one still waiting for its reply. */
static void the_id_of_a_lost_attempt_is_not_soon_used_again(void **state)
{
    struct rig *rig = *state;

    submit(rig, 1, 1);
    uint64_t lost = rig->sent.items[0].tid;

    scheduler_step(rig->scheduler, TIMEOUT_US + 1);
    answer(rig, rig->sent.items[1], 0);
    for (unsigned i = 0; i < 200000; i++) {
        rig->sent.n = 0;
        submit(rig, 1, 1);
        assert_int_not_equal(rig->sent.items[0].tid, lost);
        answer(rig, rig->sent.items[0], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            one_target_gets_its_small_window_and_all_share_the_large_one, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_request_is_retried_under_new_ids_and_then_given_up,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_late_reply_counts_once_and_never_for_the_next_request,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            busy_is_retried_a_wrong_modifier_ignored_and_an_error_reported, set_up, tear_down),
        cmocka_unit_test_setup_teardown(dead_targets_leave_the_window_to_the_rest, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_rate_holds_in_every_second_and_counts_retries, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_hasty_request_is_repeated_early_and_keeps_its_retries,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_id_of_a_lost_attempt_is_not_soon_used_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_loss_halves_the_window, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
