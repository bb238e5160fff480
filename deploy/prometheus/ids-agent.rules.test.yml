# promtool test rules ids-agent.rules.test.yml
# In each test, the `good` sensors must not fire, and the others must.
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
      - {series: 'ids_expected_misses_total{instance="bad"}', values: 0+50x70}
      - {series: 'ids_connections_total{instance="good",verdict="normal"}', values: 0+1000x70}
      - {series: 'ids_expected_misses_total{instance="good"}', values: 0+1x70}
    alert_rule_test:
      - alertname: IdsExpectedMissesHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, instance: bad}
            exp_annotations: {summary: The model on bad is unsure of the traffic that it passes}

  - interval: 1m
    input_series:
      - {series: 'ids_incidents_total{instance="bad",class="probe"}', values: 0x9 10x60}
      - {series: 'ids_false_incidents_total{instance="bad",class="probe"}', values: 7x19 11x50}
      - {series: 'ids_missed_attacks_total{instance="bad",class="r2l"}', values: 2x50 _x9 3x10}
      - {series: 'ids_incidents_total{instance="good",class="probe"}', values: 0x9 2x60}
      - {series: 'ids_false_incidents_total{instance="good",class="probe"}', values: 7x19 9x50}
      - {series: 'ids_missed_attacks_total{instance="good",class="r2l"}', values: 0 4x50 _x9 4x9}
      - {series: 'ids_incidents_total{instance="good, with rows deleted",class="probe"}', values: 0x9 2x60}
      - {series: 'ids_false_incidents_total{instance="good, with rows deleted",class="probe"}', values: 9x19 8x50}
      - {series: 'ids_missed_attacks_total{instance="good, with rows deleted",class="r2l"}', values: 4x50 3x19}
      - {series: 'ids_missed_attacks_total{instance="good, and just started",class="r2l"}', values: _x60 4x10}
    alert_rule_test:
      - alertname: IdsFalseAlarmRateHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: 40% of the week's incidents on bad were false}
      - alertname: IdsAttackMissed
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, class: r2l}
            exp_annotations: {summary: bad missed an attack of class r2l}

  - interval: 1m
    input_series:
      - {series: 'ids_incidents_total{instance="bad",class="dos"}', values: 5x17 6x2}
      - {series: 'ids_logins_succeeded_total{instance="bad"}', values: 0x17 1x2}
      - {series: 'ids_incidents_total{instance="new",class="r2l"}', values: _x18 1x2}
      - {series: 'ids_logins_succeeded_total{instance="new"}', values: _x18 1x2}
      - {series: 'process_start_time_seconds{instance="new"}', values: _x18 1070x2}
      - {series: 'ids_incidents_total{instance="good",class="dos"}', values: 0 5x19}
      - {series: 'ids_logins_succeeded_total{instance="good"}', values: 0 1x19}
      - {series: 'process_start_time_seconds{instance="good"}', values: 0x20}
    alert_rule_test:
      - alertname: IdsAttackDetected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, class: dos}
            exp_annotations: {summary: bad opened an incident of class dos; see its alert log}
          - exp_labels: {severity: warning, instance: new, class: r2l}
            exp_annotations: {summary: new opened an incident of class r2l; see its alert log}
      - alertname: IdsLoginSucceeded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: bad saw a guessed password succeed; see its alert log}
          - exp_labels: {severity: critical, instance: new}
            exp_annotations: {summary: new saw a guessed password succeed; see its alert log}

  - interval: 1m
    input_series:
      - {series: 'ids_one_way_ratio{instance="bad"}', values: 0.9x20}
      - {series: 'ids_one_way_ratio{instance="good"}', values: 0.5x15 0.9x4}
      - {series: 'ids_notifications_total{instance="bad",result="failed"}', values: 0x15 1x4}
      - {series: 'ids_notifications_total{instance="good",result="sent"}', values: 0+1x20}
      - {series: 'ids_notifications_total{instance="good",result="failed"}', values: 0x20}
    alert_rule_test:
      - alertname: IdsTapOneWay
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad sees one direction of 90% of its streams}
      - alertname: IdsNotificationsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: bad could not send notifications; see its log}
