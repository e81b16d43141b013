/* The fabric that a storm falls on, and its operator's files. */
#include "storm/floating.h"

#include "fabric/built_in.h"
#include "sqlsm/base/text.h"

#include <inttypes.h>

static void build_topology(struct storm *storm)
{
    unsigned shape = roll(storm, 8), a = roll(storm, 3), b = roll(storm, 3),
             hosts = 1 + roll(storm, 2);

    if (shape < 3)
        fabric_tree2(storm->fabric, 2 + a, 1 + b, 1 + hosts);
    else if (shape < 4)
        fabric_tree3(storm->fabric, 4);
    else if (shape < 5)
        fabric_torus(storm->fabric, 3 + a % 2, 1 + b, 1, hosts);
    else
        fabric_random(storm->fabric, 2 + a + 2 * b, 2 * a + b, hosts);
}

static void vary_switch(struct storm *storm, struct device *device)
{
    if (one_in(storm, 4))
        device_enhance_port0(device);
    if (one_in(storm, 8))
        ib_put(device->switch_info, SI_ENFORCEMENT_CAP, 0);
    ib_put(device->switch_info, SI_OPTIMIZED_SL2VL, roll(storm, 2));
    device->sl2vl_wildcards = one_in(storm, 4) ? REFUSED : SUPPORTED;
    if (one_in(storm, 8))
        ib_put(device->ports[1].ignored_bits, PI_HOQ_LIFE, ~UINT64_C(0));
    device->vl15_buffers = 1 + roll(storm, 2);
    device->service_us = 10 << roll(storm, 5);
}

void world_add_host(struct storm *storm, struct device *device)
{
    struct device_port *port = &device->ports[1];

    array_push(&storm->hosts, device);
    if (one_in(storm, 4))
        port_set_speed(port, (enum link_speed)(QDR + roll(storm, XDR - QDR + 1)), 4);
    if (one_in(storm, 4))
        ib_put(port->info, PI_MTU_CAP, 4);
    if (one_in(storm, 4))
        ib_put(port->info, PI_VL_CAP, 1 + roll(storm, 3));
    device->congestion_control = one_in(storm, 8) ? REFUSED : SUPPORTED;
    if (!one_in(storm, 4))
        host_join(port->host, IPOIB_BROADCAST, 1);
}

static void choose_policy(struct storm *storm)
{
    struct policy *policy = &storm->policy;

    *policy = (struct policy){.subnet_timeout = 18, .max_op_vls = 5, .engine = "auto"};
    policy->lmc = one_in(storm, 4) ? 1 + roll(storm, 3) : 0;
    policy->qos = one_in(storm, 6);
    policy->congestion_control = one_in(storm, 4);
    policy->m_key = one_in(storm, 4) ? 0x1111 : 0;
    policy->m_key_protection = roll(storm, 3);
    for (unsigned tenant = 0; tenant < TENANTS; tenant++)
        policy->members[tenant] = one_in(storm, 2) ? hash_u64(roll(storm, UINT32_MAX)) : 0;
}

static void write_partitions(struct storm *storm, struct sim_sm *sm)
{
    char text[8192] = "";

    text_append(text, sizeof(text),
                "Default=0x7fff, ipoib: ALL=full;\nsteady=0x%x, ipoib: ALL=full;\n", STEADY_PKEY);
    for (unsigned tenant = 0; tenant < TENANTS; tenant++) {
        if (!storm->policy.members[tenant])
            continue;
        text_append(text, sizeof(text), "tenant%u=0x%x: SELF", tenant, FIRST_TENANT_PKEY + tenant);
        for (size_t i = 0; i < storm->hosts.n; i++)
            if (storm->policy.members[tenant] >> i % 64 & 1)
                text_append(text, sizeof(text), ", 0x%" PRIx64 "=%s",
                            storm->hosts.items[i]->ports[1].guid, i % 3 ? "full" : "limited");
        text_append(text, sizeof(text), ";\n");
    }
    sim_set_partitions(sm, text);
}

/* The scrub would repair, and so hide, other faults than meddling. */
void world_write_files(struct storm *storm, unsigned sm)
{
    const struct policy *policy = &storm->policy;
    char *options =
        xasprintf("sm_priority %u\nscrub_rate %u\nlmc %u\nsubnet_timeout %u\nmax_op_vls %u\n"
                  "m_key 0x%" PRIx64 "\nm_key_protection_level %u\nrouting_engine %s\n"
                  "qos %s\nuse_optimized_slvl TRUE\ncongestion_control %s\n"
                  "cc_sw_cong_setting_control_map 0x10\ncc_sw_cong_setting_marking_rate %u\n"
                  "cc_ca_cong_setting_control_map 1\ncc_cct 0:1,0:2\nfloating_sm_lid %s\n",
                  storm->priorities[sm], has_trouble(storm, TROUBLE_MEDDLING) ? 200 : 0,
                  policy->lmc, policy->subnet_timeout, policy->max_op_vls, policy->m_key,
                  policy->m_key_protection, policy->engine, policy->qos ? "TRUE" : "FALSE",
                  policy->congestion_control ? "TRUE" : "FALSE", policy->marking_rate,
                  floating_is_offered(storm, sm) ? "TRUE" : "FALSE");

    sim_set_options(storm->sms[sm], options);
    free(options);
    write_partitions(storm, storm->sms[sm]);
}

static void add_pair(struct storm *storm)
{
    size_t first = roll(storm, storm->hosts.n);
    size_t second = (first + 1 + roll(storm, storm->hosts.n - 1)) % storm->hosts.n;
    struct device *homes[PAIR] = {storm->hosts.items[first], storm->hosts.items[second]};

    if (one_in(storm, 8))
        homes[1] = pick(storm, &storm->switches);
    for (unsigned i = 0; i < PAIR; i++) {
        storm->sms[i] = sim_add_sm(storm->sim, homes[i]->name, NULL);
        storm->sms[i]->commit_us = 200 << roll(storm, 7);
        storm->sms[i]->job_us = 200 << roll(storm, 8);
        storm->priorities[i] = roll(storm, 2);
        world_write_files(storm, i);
    }
    sim_pair(storm->sms[0], storm->sms[1]);
}

void world_build(struct storm *storm)
{
    for (unsigned n = 1 + roll(storm, TROUBLES); n > 0; n--)
        storm->troubles |= 1u << roll(storm, TROUBLES);
    /* Waiting for the scrub is slow. */
    if (storm->troubles != 1u << TROUBLE_MEDDLING && !one_in(storm, 4))
        storm->troubles &= ~(1u << TROUBLE_MEDDLING);
    build_topology(storm);
    /* An SM that has lost three Sets in a row gives up restarting a port in Init. */
    storm->fabric->lenient_in_init = true;
    for_each_item (device, &storm->fabric->devices) {
        if ((*device)->type != IB_SWITCH) {
            world_add_host(storm, *device);
            continue;
        }
        array_push(&storm->switches, *device);
        vary_switch(storm, *device);
    }
    if (storm->sim->seed % 4 == 3)
        fabric_add_all_built_in(storm->fabric);
    choose_policy(storm);
    add_pair(storm);
    sim_remark(storm->sim, "%zu switches, %zu hosts, troubles 0x%x, LMC %u, M_Key 0x%" PRIx64,
               storm->switches.n, storm->hosts.n, storm->troubles, storm->policy.lmc,
               storm->policy.m_key);
}
