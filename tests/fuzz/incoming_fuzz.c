/* Incoming SMPs, traps and congestion control replies. The core brings a small fabric up, and each
 * 4 bytes of input spoil one byte of what it receives: how many MADs to let by, what to do, where,
 * and the value. It must not crash or spin, whatever the devices say. */
#include "fabric/foreign.h"
#include "sqlsm/base/log.h"
#include "sqlsm/sm/sm.h"
#include "support/config_files.h"

#include <assert.h>
#include <infiniband/umad_sm.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { STEP_SIZE = 4, MAX_EVENTS = 6000, MAX_STEPS_AT_ONCE = 10000 };
enum { SPOIL_DATA, SPOIL_ANYWHERE, SPOIL_TO_TRAP, SPOIL_TO_ORDER, SPOILS };

struct rig {
    struct fabric *fabric;
    struct sm *sm;
    struct timer step;
    const uint8_t *input, *end;
    unsigned let_by;
    ARRAY(struct db_writer_request *) requests;
    struct sm_job *job;
    const struct subnet *stored;
};

static int64_t now_us(void *context)
{
    return ((struct rig *)context)->fabric->clock.now_us + 1;
}

static int64_t now_at_ms(void *context)
{
    return now_us(context) / 1000 + 1;
}

static void to_db_writer(void *context, struct db_writer_request *request)
{
    array_push(&((struct rig *)context)->requests, request);
}

static void start_job(void *context, struct sm_job *job)
{
    ((struct rig *)context)->job = job;
}

static void reached(void *context, enum sm_milestone milestone)
{
    (void)context, (void)milestone;
}

static void ignore_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site, (void)line;
}

/* A database writer that keeps the last snapshot, for speed. */
static void keep(struct rig *rig, struct db_writer_request *request)
{
    for_each_item (change, &request->changes)
        cow_replace(&rig->stored, cow_retain(change->subnet));
    if (request->verb == DB_WRITER_COMMIT)
        sm_db_writer_event(rig->sm, &(struct db_writer_event){.news = DB_WRITER_COMMITTED});
    if (request->verb == DB_WRITER_LOAD)
        sm_db_writer_event(rig->sm, &(struct db_writer_event){.news = DB_WRITER_LOADED,
                                                              .subnet = cow_retain(rig->stored)});
    db_writer_request_free(request);
}

static void step(void *context)
{
    struct rig *rig = context;
    int64_t due_us = 0;

    for (unsigned n = 0; due_us <= now_us(rig) || rig->job || rig->requests.n; n++) {
        struct sm_job *job = rig->job;

        assert(n < MAX_STEPS_AT_ONCE);
        rig->job = NULL;
        if (job) {
            job->run(job);
            sm_job_done(rig->sm, job);
        }
        for (size_t i = 0; i < rig->requests.n; i++)
            keep(rig, rig->requests.items[i]);
        rig->requests.n = 0;
        due_us = sm_step(rig->sm);
    }
    timer_start(&rig->fabric->clock, &rig->step, due_us - now_us(rig));
}

static void spoil(const uint8_t *how, struct umad_smp *smp, struct mad *mad)
{
    if (how[1] % SPOILS == SPOIL_TO_TRAP) {
        smp->method = UMAD_METHOD_TRAP;
        smp->attr_id = htobe16(UMAD_ATTR_NOTICE);
        ib_put(smp->data, NOTICE_IS_GENERIC, 1);
        ib_put(smp->data, NOTICE_TRAP, 128 + how[2]);
        mad->address.lid = how[3] % 16;
    } else if (how[1] % SPOILS == SPOIL_TO_ORDER) {
        smp->method = UMAD_METHOD_GET + how[2] % 2;
        smp->attr_id = htobe16(UMAD_SM_ATTR_SM_INFO);
        smp->attr_mod = htobe32(how[3] % 8);
        ib_put(smp->data, SMI_SM_KEY, 1);
        ib_put(smp->data, SMI_STATE, IB_SM_MASTER);
    } else if (how[1] % SPOILS == SPOIL_DATA) {
        smp->data[how[2] % sizeof(smp->data)] = how[3];
    } else {
        ((uint8_t *)smp)[how[2]] = how[3];
    }
}

static void receive(void *context, const struct mad *original)
{
    struct rig *rig = context;
    struct umad_smp smp = *(const struct umad_smp *)original->data;
    struct mad mad = *original;

    mad.data = &smp;
    for (; rig->end - rig->input >= STEP_SIZE && rig->let_by >= rig->input[0];
         rig->input += STEP_SIZE, rig->let_by = 0)
        spoil(rig->input, &smp, &mad);
    rig->let_by++;
    if (sm_thread_for(&mad) == SM_THREAD_POLL)
        sm_answer_poll(rig->sm, &mad);
    else if (sm_thread_for(&mad) == SM_THREAD_OWNER)
        sm_receive(rig->sm, &mad);
    timer_start(&rig->fabric->clock, &rig->step, 0);
}

static const struct config *the_config(void)
{
    static const char *const files[] = {"options",
                                        "qos TRUE\nuse_optimized_slvl TRUE\n"
                                        "congestion_control TRUE\ncc_cct 0:1,0:2\n"
                                        "cc_sw_cong_setting_control_map 0x1f\n"
                                        "cc_ca_cong_setting_control_map 0x1\n",
                                        NULL};
    static const struct config *config;
    char *error = NULL;

    if (!config)
        config = config_from_files(files, &error);
    assert(config);
    log_set_sink(ignore_line, NULL);
    return config;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rig rig = {fabric_new(1), .input = data, .end = data + size, .stored = subnet_new()};

    fabric_tree2(rig.fabric, 2, 2, 2);
    for_each_item (device, &rig.fabric->devices)
        ib_put((*device)->switch_info, SI_OPTIMIZED_SL2VL, 1);
    foreign_sm_start(fabric_end_port(rig.fabric, "host4"), IB_SM_STANDBY, 0);
    struct device_port *port = fabric_end_port(rig.fabric, "host1");
    struct agent *agent = agent_open(port, true, receive, &rig);
    struct sm_env env = {&rig,
                         agent_transport(agent),
                         now_us,
                         now_at_ms,
                         to_db_writer,
                         start_job,
                         reached,
                         port->guid,
                         1};

    rig.sm = sm_new(&env, the_config(), &(struct m_key_ring){.n = 1});
    rig.step = (struct timer){.fire = step, .context = &rig};
    step(&rig);
    for (unsigned n = 0; n < MAX_EVENTS && clock_step(&rig.fabric->clock, SECONDS(65)); n++)
        continue;
    assert(size >= STEP_SIZE || !fabric_check(port));
    timer_stop(&rig.fabric->clock, &rig.step);
    agent_close(agent);
    sm_free(rig.sm);
    fabric_free(rig.fabric);
    array_free(&rig.requests);
    cow_release(rig.stored);
    return 0;
}
