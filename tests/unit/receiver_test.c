/* Taking turns at the wire, which is a count of messages here. */
#include "../../src/daemon/receiver.h"
#include "support/test.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PATIENCE_TRIES = 200000, TRY_US = 100 };

static struct {
    pthread_t borrower;
    _Atomic int arrived, read_by_borrower, read_by_receiver, readers, clashes;
} wire;

static int read_wire(void *context, int wait_ms)
{
    (void)context, (void)wait_ms;
    wire.clashes += wire.readers++ > 0;
    usleep(TRY_US);
    int n = atomic_exchange(&wire.arrived, 0);

    if (pthread_equal(pthread_self(), wire.borrower))
        wire.read_by_borrower += n;
    else
        wire.read_by_receiver += n;
    wire.readers--;
    return n;
}

static void never_broken(void *context, int number)
{
    (void)context, (void)number;
    abort();
}

static int start(void **state)
{
    wire.borrower = pthread_self();
    wire.arrived = wire.read_by_borrower = wire.read_by_receiver = wire.clashes = 0;
    *state = receiver_start(&(struct receiver_hooks){NULL, read_wire, never_broken});
    return 0;
}

static int stop(void **state)
{
    receiver_stop(*state);
    return 0;
}

/* Returns how many messages it took until the borrower had read `n` of them. */
static int borrow_for(struct receiver *receiver, int n)
{
    int sent = 0;

    for (; wire.read_by_borrower < n; sent++) {
        assert_true(sent < PATIENCE_TRIES);
        wire.arrived++;
        if (!receiver_borrow(receiver, 1))
            usleep(TRY_US);
    }
    return sent;
}

static void await_all_read(int sent)
{
    for (int tries = 0; wire.read_by_borrower + wire.read_by_receiver != sent; tries++) {
        assert_true(tries < PATIENCE_TRIES);
        usleep(TRY_US);
    }
}

static void one_thread_reads_at_a_time_and_nothing_is_left_unread(void **state)
{
    int sent = 0;

    for (int turn = 1; turn <= 50; turn++) {
        sent += borrow_for(*state, wire.read_by_borrower + 3);
        receiver_give_back(*state);
        wire.arrived++;
        await_all_read(++sent);
    }
    assert_int_equal(wire.clashes, 0);
    assert_true(wire.read_by_receiver >= 50);
}

static void the_wire_is_read_though_the_borrower_never_gives_it_back(void **state)
{
    int sent = borrow_for(*state, 10);

    wire.arrived++;
    await_all_read(sent + 1);
    assert_true(wire.read_by_receiver > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(one_thread_reads_at_a_time_and_nothing_is_left_unread,
                                        start, stop),
        cmocka_unit_test_setup_teardown(the_wire_is_read_though_the_borrower_never_gives_it_back,
                                        start, stop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
