groups:
  # Each rule's second line is for an attack that was counted before the sensor was first scraped.
  - name: ids-agent-attacks
    rules:
      - alert: IdsAttackDetected
        expr: >
          increase(ids_incidents_total[10m]) > 0
          or ids_incidents_total > 0 and ignoring (class) (time() - process_start_time_seconds < 600)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} opened an incident of class {{ $labels.class }}; see its alert log"

      - alert: IdsLoginSucceeded
        expr: >
          increase(ids_logins_succeeded_total[10m]) > 0
          or ids_logins_succeeded_total > 0 and ignoring (class) (time() - process_start_time_seconds < 600)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} saw a guessed password succeed; see its alert log"

  - name: ids-agent-sensor
    rules:
      - alert: IdsSensorDown
        expr: up{job="ids-agent"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: IdsSensorSilent
        expr: increase(ids_packets_total[10m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sees no packets; check the mirror port"

      - alert: IdsLinkDown
        expr: ids_link_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.interface }} on {{ $labels.instance }} is down"

      - alert: IdsPacketsDropped
        expr: >
          rate(ids_packets_dropped_total[5m])
          / (rate(ids_packets_total[5m]) + rate(ids_packets_dropped_total[5m])) > 0.001
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanizePercentage }} of its packets"

      - alert: IdsTapOneWay
        expr: ids_one_way_ratio > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees one direction of {{ $value | humanizePercentage }} of its streams"

      - alert: IdsConnectionTableFull
        expr: rate(ids_connections_evicted_total[5m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} scores connections early; raise max-connections"

      - alert: IdsOutputLost
        expr: increase(ids_output_errors_total[10m]) > 0 or increase(ids_output_lines_lost_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its {{ $labels.output }}"

      - alert: IdsOutputBlocked
        expr: ids_output_blocked == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting to write its {{ $labels.output }}"

      - alert: IdsNotificationsFailing
        expr: sum without (result) (increase(ids_notifications_total{result!="sent"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not send notifications; see its log"

      - alert: IdsReloadRejected
        expr: ids_last_reload_successful == 0 or ids_labels_last_load_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejected a file and keeps its old settings; see its log"

  - name: ids-agent-accuracy
    rules:
      # These two counters are read from the labels file, so they start where they stood, and fall if rows were
      # deleted before a restart. `increase` would take such a fall for that much new feedback.
      - alert: IdsFalseAlarmRateHigh
        expr: >
          (sum without (class) (ids_false_incidents_total - min_over_time(ids_false_incidents_total[7d])) >= 3)
          / clamp_min(sum without (class) (increase(ids_incidents_total[7d])), 3) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the week's incidents on {{ $labels.instance }} were false"

      - alert: IdsAttackMissed
        expr: ids_missed_attacks_total - min_over_time(ids_missed_attacks_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} missed an attack of class {{ $labels.class }}"

      - alert: IdsExpectedMissesHigh
        expr: >
          rate(ids_expected_misses_total[1h]) / sum without (verdict) (rate(ids_connections_total[1h])) > 0.02
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The model on {{ $labels.instance }} is unsure of the traffic that it passes"
