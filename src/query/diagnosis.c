#include "diagnosis.h"

#include "stored_policy.h"

#include "sqlsm/base/ib.h"
#include "sqlsm/query/query.h"

#include <string.h>

enum { WIDTH_4X = 2, WIDTH_2X = 16, M_KEY_SIZE = 8 };

static int parse_options(void *context, sqlite3_stmt *text, bool row)
{
    const struct config **config = context;

    if (row)
        cow_replace(config, stored_policy_parse(column_text(text, 0), NULL, NULL));
    return QUERY_OK;
}

int diagnosis_bind_thresholds(struct session *session, sqlite3_stmt *insert)
{
    const struct config *config = NULL;
    struct parameters none = {0};
    int rc = query_named(session, "options_text", &none, parse_options, (void *)&config);

    if (!config)
        config = stored_policy_parse("", NULL, NULL);
    if (!config)
        return session_fail(session, QUERY_FAILED, "cannot read the options in force");
    const struct diagnosis_options *options = &config->options.diagnosis;

    sqlite3_bind_double(insert, 1, options->error_rate);
    sqlite3_bind_double(insert, 2, options->error_rate_hdr);
    sqlite3_bind_int64(insert, 3, options->window_s * INT64_C(1000));
    sqlite3_bind_int64(insert, 4, options->link_downs);
    sqlite3_bind_int64(insert, 5, options->wait_percent);
    sqlite3_bind_int64(insert, 6, options->discards);
    sqlite3_bind_int64(insert, 7, options->recoveries);
    sqlite3_bind_int64(insert, 8, options->drain_limit);
    cow_release(config);
    return rc;
}

void diagnosis_bind_period(const struct session *session, sqlite3_stmt *insert)
{
    sqlite3_bind_int64(insert, 1, session->at_ms);
    sqlite3_bind_text(insert, 2, session->counters_trouble, -1, SQLITE_TRANSIENT);
}

static void port_info_of(sqlite3_value *raw_info, uint8_t info[IB_SMP_DATA_SIZE])
{
    const void *bytes = sqlite3_value_blob(raw_info);

    memset(info, 0, IB_SMP_DATA_SIZE);
    if (bytes)
        memcpy(info + M_KEY_SIZE, bytes,
               (size_t)MIN(sqlite3_value_bytes(raw_info), IB_SMP_DATA_SIZE - M_KEY_SIZE));
}

static uint64_t in_common(const uint8_t *near, const uint8_t *far, ib_field supported,
                          ib_field enabled)
{
    return ib_get(near, supported) & ib_get(near, enabled) & ib_get(far, supported) &
           ib_get(far, enabled);
}

static void link_allowed(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    static const struct {
        ib_field supported, enabled, active;
    } speeds[] = {{PI_SPEED_SUPPORTED, PI_SPEED_ENABLED, PI_SPEED_ACTIVE},
                  {PI_SPEED_EXT_SUPPORTED, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT_ACTIVE},
                  {PI_SPEED_EXT2_SUPPORTED, PI_SPEED_EXT2_ENABLED, PI_SPEED_EXT2_ACTIVE}};
    uint8_t near[IB_SMP_DATA_SIZE], far[IB_SMP_DATA_SIZE], end[IB_SMP_DATA_SIZE];

    (void)n_values;
    port_info_of(values[0], near);
    port_info_of(values[1], far);
    port_info_of(values[2], end);
    uint64_t widths = in_common(near, far, PI_WIDTH_SUPPORTED, PI_WIDTH_ENABLED);

    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        uint64_t best = in_common(near, far, speeds[i].supported, speeds[i].enabled);

        while (best & (best - 1))
            best &= best - 1;
        if (best)
            ib_put(near, speeds[i].active, best);
    }
    struct ib_link_rate rate = ib_link_rate(near, end);

    if (strcmp(value_text(values[3]), "lanes") == 0)
        sqlite3_result_int(call, widths & WIDTH_4X ? 4 : widths & WIDTH_2X ? 2 : 1);
    else
        sqlite3_result_int64(call, rate.mbps / MAX(rate.lanes, 1));
}

void diagnosis_add_function(struct session *session)
{
    sqlite3_create_function(session->db, "link_allowed", 4, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                            NULL, link_allowed, NULL, NULL);
}
