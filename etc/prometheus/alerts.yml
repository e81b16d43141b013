# Alert rules for the metrics of sqlsm-web, or of `smq metrics` through node_exporter. Name this file
# under rule_files, and call the scrape job `sqlsm`. Scrape both SMs of a pair.
#
# sqlsm judges cables itself, by its own thresholds, so no rule here looks at a raw counter.
groups:
  - name: sqlsm
    rules:
      - alert: SqlsmScrapeFailing
        expr: up{job="sqlsm"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped, so no other alert can come from it"

      - alert: SqlsmDaemonDown
        expr: sqlsm_daemon_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "sqlsmd is not running on {{ $labels.instance }}"

      - alert: SqlsmSubnetNotUp
        expr: sqlsm_subnet_up == 0 and sqlsm_master == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The master on {{ $labels.instance }} has not brought the subnet up"

      - alert: SqlsmDiskFailing
        expr: sqlsm_disk_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "sqlsmd on {{ $labels.instance }} cannot write its database"

      - alert: SqlsmStatusStale
        expr: sqlsm_status_current == 0 and sqlsm_daemon_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "sqlsmd on {{ $labels.instance }} has stopped reporting; it may be stuck"

      - alert: SqlsmStandbyNotInStep
        expr: sqlsm_standby_in_step == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The pair of {{ $labels.instance }} is not in step; a takeover would be slow"

      - alert: SqlsmFabricCritical
        expr: sqlsm_problems_by_kind{level="critical"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of {{ $labels.kind }}; run smq problems on {{ $labels.instance }}"

      - alert: SqlsmFabricWarning
        expr: sqlsm_problems_by_kind{level="warning", kind!="stale_counters"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of {{ $labels.kind }}; run smq problems on {{ $labels.instance }}"

      - alert: SqlsmCountersStale
        expr: sqlsm_counters_stale == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The port counters of {{ $labels.instance }} are old; is sqlsm-perfd running?"
