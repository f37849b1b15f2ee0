# Prometheus alert rules for Spillway. docs/operations.md says what to do for each.
# Scrape every replica, with one job for each group of replicas. A dry run needs a job of its own.
# The rules drop `instance` where they can, so that a failover does not restart their clocks.
groups:
- name: spillway
  rules:
  - alert: SpillwayAbsent
    expr: absent(spillway_leading) # with several groups, repeat this rule for each {job="..."}
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No Spillway replica answers, so nothing may be scaling.

  - alert: SpillwayNoLeader
    expr: max by (job) (spillway_leading) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Every replica of {{ $labels.job }} stands by, so nothing is scaling.

  - alert: SpillwaySeveralLeaders
    expr: sum by (job) (spillway_leading) > 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "{{ $value }} replicas of {{ $labels.job }} lead. They do not share a state table."

  - alert: SpillwayStuck
    expr: spillway_alive == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: A control loop of {{ $labels.instance }} has stopped turning.

  - alert: SpillwayRestarting
    expr: changes(process_start_time_seconds[30m]) > 3 and on (job, instance) spillway_leading
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.instance }} restarted {{ $value }} times in 30 minutes."

  - alert: SpillwaySourceDown
    expr: max by (job, source) (spillway_problem{scope="source", kind="source-unreadable"})
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.source }} cannot be read, so its services keep their counts."

  - alert: SpillwayCannotScale
    expr: max by (job, kind) (spillway_problems{kind=~"change-failed|counts-unreadable|tier-failed|backfill-blocked|launch-failing"}) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "{{ $value }} services or tiers cannot be scaled: {{ $labels.kind }}."

  - alert: SpillwayProblem
    expr: max by (job, kind) (spillway_problems{kind!~"change-failed|counts-unreadable|tier-failed|backfill-blocked|launch-failing"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} things have the problem {{ $labels.kind }}. The status page names them."

  - alert: SpillwayWaitTooLong
    expr: max by (job, service) (spillway_service_expected_wait_seconds > spillway_service_max_wait_seconds)
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Messages of {{ $labels.service }} wait {{ $value | humanizeDuration }}, which is over its maxMessageWait.

  - alert: SpillwayTasksNotStarting
    # Against the lowest recent count, so that a long ramp is not taken for a fault.
    expr: max by (job, service) (min_over_time(spillway_service_desired_tasks[10m]) - spillway_service_running_tasks) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.service }} is {{ $value }} tasks short of its desired count."

  - alert: SpillwayLongPause
    expr: max by (job, service) (spillway_service_limit{limit="paused"})
    for: 12h
    labels: {severity: info}
    annotations:
      summary: "{{ $labels.service }} has been paused for 12 hours."
