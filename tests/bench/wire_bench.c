/* Bring-up in virtual time, on a model with latency per hop and small VL15 buffers: our scheduler
 * against the same core held to a fixed window of 4.
 *
 * usage: wire_bench [RADIX] */
#include "sim/sim.h"

#include <stdio.h>

struct wire {
    int64_t hop_us, service_us;
    unsigned buffers;
};

struct outcome {
    double seconds;
    unsigned long smps, drops;
};

static struct outcome bring_up(unsigned radix, struct wire wire, const char *options)
{
    struct sim *sim = sim_new(1);
    const struct fabric_counters *counters = &sim->fabric->counters;

    fabric_tree3(sim->fabric, radix);
    sim->fabric->hop_us = wire.hop_us;
    for_each_item (device, &sim->fabric->devices) {
        (*device)->service_us = wire.service_us;
        (*device)->vl15_buffers = wire.buffers;
    }
    struct sim_sm *sm = sim_add_sm(sim, "host1", options);

    sim_mark(sim);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    struct outcome outcome = {(double)(sm->subnet_up_us - sim->marked_us) / 1e6,
                              counters->all_gets + counters->all_sets, counters->vl15_drops};

    sim_free(sim);
    return outcome;
}

int main(int argc, char **argv)
{
    static const struct wire wires[] = {{1, 20, 2}, {1, 20, 1}, {5, 100, 2}, {5, 100, 1}};
    unsigned radix = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 16;

    printf("Three-level tree of radix %u, in virtual time\n", radix);
    printf("hop us  service us  buffers  window of 4     ours  ratio     SMPs  drops\n");
    for (size_t i = 0; i < COUNT_OF(wires); i++) {
        struct outcome fixed = bring_up(radix, wires[i], "max_wire_smps 4");
        struct outcome ours = bring_up(radix, wires[i], NULL);

        printf("%6d  %10d  %7u  %9.3f s  %5.3f s  %5.1f  %7lu  %5lu\n", (int)wires[i].hop_us,
               (int)wires[i].service_us, wires[i].buffers, fixed.seconds, ours.seconds,
               fixed.seconds / ours.seconds, ours.smps, ours.drops);
    }
    return 0;
}
