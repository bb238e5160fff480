# A whole Prometheus configuration. To use an existing server, copy over the rule file and the job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ids-agent.rules.yml

# Alertmanager decides who is told when a rule fires.
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  # The rules select on this name.
  - job_name: ids-agent
    static_configs:
      # One target for each sensor. A sensor on another host needs `metrics` set to an address that this one can reach.
      - targets: ["127.0.0.1:19464"]
