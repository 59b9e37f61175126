# An example. The rules work with any job name. With the name "gpusleuth", GPUAgentDown also fires for a target that
# has never responded.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - thresholds.yml
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: gpusleuth
    static_configs:
      - targets: ["127.0.0.1:9400"]
