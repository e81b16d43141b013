/* From the options as given to the values in force. */
#include "settings.h"

#include "sqlsm/base/ib.h"

#include <string.h>

enum { MOST_WIRE_SMPS = 4096, DATA_VLS = 15, ALL_VLS_CODE = 5, USUAL_WEIGHT = 4 };
enum { LAST_EDR_RATE_CODE = 18, LAST_LIFETIME_CODE = 31 };

static struct qos_settings default_qos(void)
{
    struct qos_settings qos = {.max_vls = DATA_VLS};

    qos.vlarb_high.n = qos.vlarb_low.n = DATA_VLS;
    for (unsigned vl = 0; vl < DATA_VLS; vl++) {
        qos.vlarb_high.items[vl].first = qos.vlarb_low.items[vl].first = vl;
        qos.vlarb_high.items[vl].second = vl ? 0 : USUAL_WEIGHT;
        qos.vlarb_low.items[vl].second = vl ? USUAL_WEIGHT : 0;
        qos.sl2vl.items[vl].first = vl;
    }
    qos.sl2vl.items[N_SLS - 1].first = 7;
    return qos;
}

static void overlay_qos(struct qos_settings *qos, const struct qos_settings *given)
{
    if (given->max_vls)
        qos->max_vls = given->max_vls;
    if (given->high_limit >= 0)
        qos->high_limit = given->high_limit;
    if (given->vlarb_high.n)
        qos->vlarb_high = given->vlarb_high;
    if (given->vlarb_low.n)
        qos->vlarb_low = given->vlarb_low;
    if (given->sl2vl.n)
        qos->sl2vl = given->sl2vl;
}

static void resolve_qos(const struct settings *settings, unsigned kind, struct qos_options *out)
{
    struct qos_settings qos = default_qos();

    overlay_qos(&qos, &settings->qos);
    overlay_qos(&qos, &settings->qos_for[kind]);
    out->max_vls = MIN(qos.max_vls, DATA_VLS);
    out->high_limit = qos.high_limit;
    for (unsigned sl = 0; sl < N_SLS; sl++)
        out->sl2vl[sl] = qos.sl2vl.items[sl].first;
    for (size_t i = 0; i < COUNT_OF(out->vlarb_high); i++) {
        out->vlarb_high[i].vl = qos.vlarb_high.items[i].first;
        out->vlarb_high[i].weight = qos.vlarb_high.items[i].second;
        out->vlarb_low[i].vl = qos.vlarb_low.items[i].first;
        out->vlarb_low[i].weight = qos.vlarb_low.items[i].second;
    }
}

static uint16_t delay_at(const struct number_list *list, unsigned index)
{
    return list->items[index].first << 14 | list->items[index].second;
}

static void resolve_cc(const struct settings *settings, struct cc_options *cc)
{
    cc->sw_starvation_return_delay = delay_at(&settings->cc_return_delay, 0);
    for (unsigned sl = 0; sl < N_SLS; sl++) {
        cc->ca_sl[sl].ccti_timer = settings->ccti_timer[sl];
        cc->ca_sl[sl].ccti_increase = settings->ccti_increase[sl];
        cc->ca_sl[sl].trigger_threshold = settings->trigger_threshold[sl];
        cc->ca_sl[sl].ccti_min = settings->ccti_min[sl];
    }
    cc->cct_length = settings->cct.n;
    for (unsigned i = 0; i < settings->cct.n; i++)
        cc->cct[i] = delay_at(&settings->cct, i);
}

void settings_resolve(const struct settings *settings, struct options *options)
{
    memcpy(options, &settings->options, sizeof(*options));
    if (options->max_wire_smps == 0 || options->max_wire_smps > MOST_WIRE_SMPS)
        options->max_wire_smps = MOST_WIRE_SMPS;
    options->max_op_vls = MIN(options->max_op_vls, ALL_VLS_CODE);
    options->packet_life_time = MIN(options->packet_life_time, LAST_LIFETIME_CODE);
    options->head_of_queue_lifetime = MIN(options->head_of_queue_lifetime, LAST_LIFETIME_CODE);
    options->leaf_head_of_queue_lifetime =
        MIN(options->leaf_head_of_queue_lifetime, LAST_LIFETIME_CODE);
    if (settings->use_original_extended_sa_rates_only)
        options->max_rate_enum = MIN(options->max_rate_enum, LAST_EDR_RATE_CODE);
    if (settings->no_partition_enforcement)
        options->part_enforce = ENFORCE_OFF;
    for (unsigned kind = 0; kind < QOS_PORT_KINDS; kind++)
        resolve_qos(settings, kind, &options->qos_for[kind]);
    resolve_cc(settings, &options->cc);
}

/* Codes rise with the age of the rate, not with its speed. */
unsigned options_cap_rate(const struct options *options, unsigned rate_code)
{
    unsigned cap = options->max_rate_enum;

    if (rate_code <= cap || !ib_rate_mbps(cap))
        return rate_code;
    rate_code = ib_rate_code(MIN(ib_rate_mbps(rate_code), ib_rate_mbps(cap)));
    while (rate_code > cap)
        rate_code = ib_rate_code(ib_rate_mbps(rate_code) - 1);
    return rate_code;
}
