# promtool test rules ids-agent.rules.test.yml
# In each test, sensor `bad` must fire and sensor `good` must not.
rule_files: [ids-agent.rules.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ids-agent",instance="bad"}', values: 1 0x10}
      - {series: 'up{job="ids-agent",instance="good"}', values: 1x7 0 0 1}
    alert_rule_test:
      - alertname: IdsSensorDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: ids-agent, instance: bad}
            exp_annotations: {summary: bad does not answer}

  - interval: 1m
    input_series:
      - {series: 'ids_packets_total{instance="bad"}', values: 500x20}
      - {series: 'ids_packets_total{instance="good"}', values: 500+1x20}
      - {series: 'ids_link_up{instance="bad",interface="eth1"}', values: 0x20}
      - {series: 'ids_link_up{instance="good",interface="eth1"}', values: 1x20}
    alert_rule_test:
      - alertname: IdsSensorSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: bad sees no packets; check the mirror port}
      - alertname: IdsLinkDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, interface: eth1}
            exp_annotations: {summary: eth1 on bad is down}

  - interval: 1m
    input_series:
      - {series: 'ids_packets_total{instance="bad"}', values: 0+9000x40}
      - {series: 'ids_packets_dropped_total{instance="bad"}', values: 0+1000x40}
      - {series: 'ids_connections_evicted_total{instance="bad"}', values: 0+10x40}
      - {series: 'ids_packets_total{instance="good"}', values: 0+9000x40}
      - {series: 'ids_packets_dropped_total{instance="good"}', values: 0+1x40}
      - {series: 'ids_connections_evicted_total{instance="good"}', values: 0x35 10x4}
    alert_rule_test:
      - alertname: IdsPacketsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad loses 10% of its packets}
      - alertname: IdsConnectionTableFull
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad scores connections early; raise max-connections}

  - interval: 1m
    input_series:
      - {series: 'ids_output_lines_lost_total{instance="bad",output="alerts"}', values: 0x15 3x5}
      - {series: 'ids_output_errors_total{instance="good",output="alerts"}', values: 0 3x20}
      - {series: 'ids_output_blocked{instance="bad",output="records"}', values: 0 1x20}
      - {series: 'ids_output_blocked{instance="good",output="records"}', values: 0x18 1x2}
      - {series: 'ids_last_reload_successful{instance="bad"}', values: 1 0x20}
      - {series: 'ids_last_reload_successful{instance="good"}', values: 0x10 1x10}
    alert_rule_test:
      - alertname: IdsOutputLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, output: alerts}
            exp_annotations: {summary: bad cannot write its alerts}
      - alertname: IdsOutputBlocked
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, output: records}
            exp_annotations: {summary: bad is waiting to write its records}
      - alertname: IdsReloadRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad rejected a file and keeps its old settings; see its log}

  - interval: 1m
    input_series:
      - {series: 'ids_connections_total{instance="bad",verdict="normal"}', values: 0+980x70}
      - {series: 'ids_connections_total{instance="bad",verdict="probe"}', values: 0+20x70}
      - {series: 'ids_false_alarms_total{instance="bad",class="probe"}', values: 0+20x70}
      - {series: 'ids_misses_total{instance="bad",class="r2l"}', values: 0x60 4x9}
      - {series: 'ids_expected_misses_total{instance="bad"}', values: 0+50x70}
      - {series: 'ids_connections_total{instance="good",verdict="normal"}', values: 0+1000x70}
      - {series: 'ids_false_alarms_total{instance="good",class="probe"}', values: 0+1x70}
      - {series: 'ids_misses_total{instance="good",class="r2l"}', values: 0 4x69}
      - {series: 'ids_expected_misses_total{instance="good"}', values: 0+1x70}
    alert_rule_test:
      - alertname: IdsFalseAlarmRateHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: 2% of connections on bad were false alarms}
      - alertname: IdsAttackMissed
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, class: r2l}
            exp_annotations: {summary: bad passed connections that are labelled r2l}
      - alertname: IdsExpectedMissesHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, instance: bad}
            exp_annotations: {summary: The model on bad is unsure of the traffic that it passes}
