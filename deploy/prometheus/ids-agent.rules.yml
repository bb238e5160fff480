groups:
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

      - alert: IdsReloadRejected
        expr: ids_last_reload_successful == 0 or ids_labels_last_load_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejected a file and keeps its old settings; see its log"

  - name: ids-agent-accuracy
    rules:
      # Feedback labels mostly the mistakes, so the share is taken of all connections, not of the labelled ones.
      - alert: IdsFalseAlarmRateHigh
        expr: >
          sum without (class) (increase(ids_false_alarms_total[6h]))
          / sum without (verdict) (increase(ids_connections_total[6h])) > 0.005
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of connections on {{ $labels.instance }} were false alarms"

      - alert: IdsAttackMissed
        expr: increase(ids_misses_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} passed connections that are labelled {{ $labels.class }}"

      - alert: IdsExpectedMissesHigh
        expr: >
          rate(ids_expected_misses_total[1h]) / sum without (verdict) (rate(ids_connections_total[1h])) > 0.02
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The model on {{ $labels.instance }} is unsure of the traffic that it passes"
