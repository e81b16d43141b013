# For `promtool test rules`. Host a is a sick master, b a healthy standby, and c is down.
rule_files: [../../etc/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sqlsm", instance="a"}', values: 1x20}
      - {series: 'up{job="sqlsm", instance="d"}', values: 0x20}
      - {series: 'up{job="other", instance="e"}', values: 0x20}
      - {series: 'sqlsm_daemon_up{instance="a"}', values: 1x20}
      - {series: 'sqlsm_daemon_up{instance="b"}', values: 1 0 1x18}
      - {series: 'sqlsm_daemon_up{instance="c"}', values: 0x20}
      - {series: 'sqlsm_master{instance="a"}', values: 1x20}
      - {series: 'sqlsm_master{instance="b"}', values: 0x20}
      - {series: 'sqlsm_subnet_up{instance="a"}', values: 0x20}
      - {series: 'sqlsm_subnet_up{instance="b"}', values: 0x20}
      - {series: 'sqlsm_disk_failing{instance="a"}', values: 1x20}
      - {series: 'sqlsm_disk_failing{instance="b"}', values: 0x20}
      - {series: 'sqlsm_status_current{instance="a"}', values: 0x20}
      - {series: 'sqlsm_status_current{instance="c"}', values: 0x20}
      - {series: 'sqlsm_standby_in_step{instance="a"}', values: 0x20}
      - {series: 'sqlsm_standby_in_step{instance="b"}', values: 1x20}
      - {series: 'sqlsm_counters_stale{instance="a"}', values: 1x20}
      - series: 'sqlsm_problems_by_kind{instance="a", kind="routing", level="critical"}'
        values: 1x20
      - series: 'sqlsm_problems_by_kind{instance="a", kind="bad_cable", level="warning"}'
        values: 2x20
      - series: 'sqlsm_problems_by_kind{instance="a", kind="stale_counters", level="warning"}'
        values: 1x20
      - series: 'sqlsm_problems_by_kind{instance="a", kind="drained_cable", level="notice"}'
        values: 1x20
    alert_rule_test:
      # A restart is no cause for alarm.
      - {eval_time: 1m, alertname: SqlsmDaemonDown, exp_alerts: []}
      - eval_time: 15m
        alertname: SqlsmDaemonDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: c}
            exp_annotations: {summary: sqlsmd is not running on c}
      - eval_time: 15m
        alertname: SqlsmFabricWarning
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: bad_cable, level: warning}
            exp_annotations: {summary: 2 of bad_cable; run smq problems on a}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SqlsmScrapeFailing", instance="d"}', value: 1}
          - {labels: '{alertname="SqlsmDaemonDown", instance="c"}', value: 1}
          - {labels: '{alertname="SqlsmSubnetNotUp", instance="a"}', value: 1}
          - {labels: '{alertname="SqlsmDiskFailing", instance="a"}', value: 1}
          - {labels: '{alertname="SqlsmStatusStale", instance="a"}', value: 1}
          - {labels: '{alertname="SqlsmStandbyNotInStep", instance="a"}', value: 1}
          - {labels: '{alertname="SqlsmFabricCritical", instance="a"}', value: 1}
          - {labels: '{alertname="SqlsmFabricWarning", instance="a"}', value: 1}
          - {labels: '{alertname="SqlsmCountersStale", instance="a"}', value: 1}
