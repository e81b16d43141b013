/* The device model as a program, in step with the guest's clock. It reads commands from standard
 * input, and answers each with one line: "ok", or what is wrong. */
#include "kernel/bridge.h"

#include <err.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Waking for each of the model's microsecond delays would cost more than they last. */
#define RUN_AHEAD_US MILLISECONDS(1)
enum { MAX_WORDS = 8 };

static struct fabric *fabric;

static unsigned number(const char *word)
{
    return word ? (unsigned)strtoul(word, NULL, 0) : 0;
}

static const char *legal_and_working(const char *sm)
{
    if (bridge_segment_to_lose)
        return "the segment that was to be lost has not been sent";
    for (unsigned kind = 0; kind < VIOLATION_KINDS; kind++)
        if (fabric->violations[kind])
            return fabric->first_violation[kind];
    return sm ? fabric_check(fabric_end_port(fabric, sm)) : NULL;
}

/* Returns NULL, or what is wrong. */
static const char *obey(char *const *words)
{
    const char *verb = words[0];

    if (strcmp(verb, "tree") == 0) /* LEAVES SPINES HOSTS_PER_LEAF */
        fabric_tree2(fabric, number(words[1]), number(words[2]), number(words[3]));
    else if (strcmp(verb, "host") == 0) /* NAME PORTS */
        fabric_add_host(fabric, words[1], number(words[2]));
    else if (strcmp(verb, "link") == 0) /* NAME PORT NAME PORT */
        fabric_link(fabric, words[1], number(words[2]), words[3], number(words[4]));
    else if (strcmp(verb, "unlink") == 0) /* NAME PORT */
        fabric_unlink(fabric, words[1], number(words[2]));
    else if (strcmp(verb, "reboot") == 0) /* NAME */
        fabric_reboot(fabric, words[1]);
    else if (strcmp(verb, "plug") == 0) /* NAME [PLANES] */
        bridge_plug(fabric_device(fabric, words[1]), number(words[2]));
    else if (strcmp(verb, "unplug") == 0) /* NAME */
        bridge_unplug(fabric_device(fabric, words[1]));
    else if (strcmp(verb, "lose_segment") == 0) /* NUMBER */
        bridge_segment_to_lose = number(words[1]);
    else if (strcmp(verb, "check") == 0) /* [SM] */
        return legal_and_working(words[1]);
    else
        return "no such command";
    return NULL;
}

/* The script waits for each answer, so a read is one line. */
static bool serve_command(void)
{
    char line[256] = "", *words[MAX_WORDS + 1] = {0}, *rest = NULL;

    if (read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
        return false;
    for (size_t i = 0; i < MAX_WORDS; i++)
        words[i] = strtok_r(i ? NULL : line, " \n", &rest);
    const char *fault = words[0] ? obey(words) : "no command";

    bridge_show_changes();
    dprintf(STDOUT_FILENO, "%s\n", fault ? fault : "ok");
    return true;
}

static int64_t guest_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec / 1000;
}

/* Returns the milliseconds until there is more to do, or -1. */
static int run_due_timers(struct clock *clock)
{
    while (clock->heap.n) {
        int64_t next_us = clock->heap.items[0]->at_us;

        if (next_us > clock->now_us + RUN_AHEAD_US)
            return (int)((next_us - clock->now_us) / 1000);
        clock_step(clock, next_us);
    }
    return -1;
}

int main(void)
{
    fabric = fabric_new(1);
    struct pollfd inputs[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                              {.fd = bridge_open(fabric), .events = POLLIN}};

    /* Hardware does not wait for the host's processor. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0)
        err(1, "sched_setscheduler");
    for (int64_t last_us = guest_us();;) {
        int wait_ms = run_due_timers(&fabric->clock);

        bridge_show_changes();
        poll(inputs, COUNT_OF(inputs), wait_ms);
        int64_t now_us = guest_us();

        clock_run(&fabric->clock, now_us - last_us);
        last_us = now_us;
        bridge_serve();
        if (inputs[0].revents && !serve_command())
            return 0;
    }
}
