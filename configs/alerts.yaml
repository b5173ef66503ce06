# Prometheus alert rules. docs/operations.md says what to do about each.
# They expect each installation to be one scrape job, whose name starts with barid.
# Every process reports the shared gauges, so those are taken with max, never sum.
groups:
  - name: barid
    rules:
      # Critical: the platform cannot publish, or no merchant gets anything.
      - alert: BaridDown
        expr: max by (job) (up{job=~"barid.*"}) == 0 or absent(up{job=~"barid.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Barid process answers a scrape.

      - alert: BaridDatabaseDown
        expr: min by (job) (barid_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database takes no writes from at least one process.

      - alert: BaridPublishesUnavailable
        expr: |
          sum by (job) (rate(barid_publishes_total{result="unavailable"}[2m]))
            > 0.01 * sum by (job) (rate(barid_publishes_total[2m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of publishes get a 503.

      - alert: BaridSendingStalled
        expr: max by (job) (barid_sending_stalled) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Nothing is being sent. There is no scheduler, or it cannot reach Redis.

      # Warning: somebody should look today.
      - alert: BaridProcessDown
        expr: up{job=~"barid.*"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer a scrape."

      - alert: BaridSendingHeldUp
        expr: sum by (job) (rate(barid_released_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Deliveries keep being put back for a fault of ours, such as the egress proxy.

      - alert: BaridPaused
        expr: max by (job) (barid_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Sending has been paused for half an hour.

      - alert: BaridDeliveriesLate
        expr: max by (job) (barid_oldest_due_seconds) > 300 unless max by (job) (barid_paused + barid_sending_stalled) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The oldest due delivery is {{ $value | humanizeDuration }} late."

      - alert: BaridFirstAttemptsSlow
        expr: histogram_quantile(0.5, sum by (job, le) (rate(barid_first_attempt_seconds_bucket{mode="live"}[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Half of the live deliveries wait over 5 s for their first attempt.

      - alert: BaridMostAttemptsFail
        # The floor keeps one broken merchant from firing it on a quiet night.
        expr: |
          sum by (job) (rate(barid_attempts_total{mode="live", outcome!="succeeded"}[5m]))
            > clamp_min(sum by (job) (rate(barid_attempts_total{mode="live", outcome="succeeded"}[5m])), 0.2)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most live attempts fail. Rule out our own DNS, network and certificates.

      - alert: BaridSocketsScarce
        # Endpoints that hang are held to three quarters, so a higher mark would miss them.
        expr: sum by (job) (barid_in_flight) > 0.7 * sum by (job) (barid_sockets)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 70% of the workers' sockets are in use.

      - alert: BaridEndpointsBeingDisabled
        expr: max by (job) (delta(barid_disabled_endpoints{mode="live"}[1h])) >= 5
        labels: {severity: warning}
        annotations:
          summary: Five or more live endpoints were disabled within an hour.

      - alert: BaridMailStuck
        expr: max by (job) (barid_mail_backlog) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Mail to merchants has been waiting for half an hour.

      - alert: BaridNobodyTold
        expr: sum by (job) (increase(barid_mail_total{fate="nobody_told"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A merchant's endpoint is failing, and there was nobody to mail.
