/* Sends Reports to the subscribers in a view, and repeats each until it is answered. A subscriber
 * hears only of ports and groups that it shares a partition with. */
#pragma once

#include "sqlsm/mad/scheduler.h"
#include "sqlsm/sa/sa.h"

struct sa_reporter;

NEVER_NULL struct sa_reporter *sa_reporter_new(unsigned scheduler_id,
                                               const struct transport *transport);
void sa_reporter_free(struct sa_reporter *reporter);
/* For the caller to step, and to hand ReportResps and timeouts to. */
NEVER_NULL struct scheduler *sa_reporter_scheduler(const struct sa_reporter *reporter);

/* Traps 64 and 65. The port is as it was while in service. */
void sa_report_port(struct sa_reporter *reporter, const struct sa_view *view,
                    const struct port *port, bool in_service);
/* Traps 66 and 67. */
void sa_report_group(struct sa_reporter *reporter, const struct sa_view *view,
                     const struct sa_group_event *event);
/* A device's own. */
void sa_report_trap(struct sa_reporter *reporter, const struct sa_view *view,
                    const uint8_t notice[IB_SMP_DATA_SIZE]);
