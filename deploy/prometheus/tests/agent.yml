# The agent itself, and reboots.
# Each check lists all that fires then, or has fired until then.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 1m

tests:
  - name: GPUAgentDown fires under any job name
    interval: 1m
    input_series:
      - series: up{job="j", instance="n1"}
        values: 1 1 0x12 1
      - series: gpusleuth_build_info{job="j", instance="n1"}
        values: 1 1 stale _x12 1
    promql_expr_test:
      - expr: &firing count by (alertname, severity, subject) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="GPUAgentDown", severity="critical"}', value: 1}
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: GPUAgentDown fires for a target of the job gpusleuth that never answered
    interval: 1m
    input_series:
      - series: up{job="gpusleuth", instance="n1"}
        values: 0x11
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="GPUAgentDown", severity="critical"}', value: 1}

  - name: GPUAgentDown fires when the readings are no longer renewed
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000x12
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="GPUAgentDown", severity="critical"}', value: 1}

  - name: GPUAgentDown is quiet for other exporters
    interval: 1m
    input_series:
      - series: up{job="j", instance="n1"}
        values: 1x12
      - series: gpusleuth_build_info{job="j", instance="n1"}
        values: 1x12
      - series: up{job="j", instance="n2"}
        values: 1 0x11
      - series: up{job="node", instance="n1"}
        values: 1 0x11
    promql_expr_test:
      - expr: &ever count by (alertname, severity, subject) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 12m
        exp_samples: []

  - name: GPUAgentDown is quiet through a reboot, and so is every other alert
    interval: 1m
    input_series:
      - series: up{job="j", instance="n1"}
        values: 1x2 0x7 1x30
      - series: gpusleuth_build_info{job="j", instance="n1"}
        values: 1x2 stale _x7 1x30
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x2 stale _x7 90660+60x30
      - series: gpusleuth_host_boot_time_seconds{job="j", instance="n1"}
        values: 500x2 stale _x7 90600x30
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x2 stale _x7 1x30
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="0"}
        values: 1 1 0 stale _x7 0x4 1x25
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.driver_error", severity="critical", subject="host"}
        values: _x11 1x4 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.missing", severity="critical", subject="host"}
        values: _x11 1x4 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.fabric_down", severity="critical", subject="host"}
        values: _x15 1x3 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.link_down", severity="critical", subject="0000:1a:00.0"}
        values: _x15 1x3 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.port_down", severity="critical", subject="mlx5_0"}
        values: _ _ 1 stale _x11 1x3 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.link_errors", severity="warning", subject="mlx5_0"}
        values: _x18 1x9 stale
    promql_expr_test:
      - expr: *ever
        eval_time: 35m
        exp_samples: []

  - name: RDMAPortFault fires for a port that stays down after a reboot
    interval: 1m
    input_series:
      - series: up{job="j", instance="n1"}
        values: 1x2 0x7 1x30
      - series: gpusleuth_build_info{job="j", instance="n1"}
        values: 1x2 stale _x7 1x30
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x2 stale _x7 90660+60x30
      - series: gpusleuth_host_boot_time_seconds{job="j", instance="n1"}
        values: 500x2 stale _x7 90600x30
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.port_down", severity="warning", subject="mlx5_0"}
        values: _x15 1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="RDMAPortFault", severity="warning", subject="mlx5_0"}', value: 1}

  - name: GPUAgentBlind fires for GPUs that stay released
    interval: 1m
    input_series:
      - series: gpusleuth_devices_released{job="j", instance="n1"}
        values: 1x31
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="GPUAgentBlind", severity="warning"}', value: 1}
    alert_rule_test:
      - eval_time: 31m
        alertname: GPUAgentBlind
        exp_alerts:
          - exp_labels:
              job: "j"
              instance: "n1"
              severity: "warning"
            exp_annotations:
              summary: gpusleuth on n1 does not read all GPUs (released)
              description: Host n1. No job is known to be affected.
              runbook: docs/alerts.md#gpuagentblind
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#gpuagentblind

  - name: GPUAgentBlind fires for a driver that it may not open
    interval: 1m
    input_series:
      - series: gpusleuth_source_up{job="j", instance="n1", source="nvidia"}
        values: 0x31
    promql_expr_test:
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="GPUAgentBlind", severity="warning"}', value: 1}

  - name: GPUAgentBlind is quiet for a driver upgrade, and without the kernel log
    interval: 1m
    input_series:
      - series: gpusleuth_devices_released{job="j", instance="n1"}
        values: 1x19 0x11
      - series: gpusleuth_source_up{job="j", instance="n1", source="kernel_log"}
        values: 0x31
    promql_expr_test:
      - expr: *ever
        eval_time: 31m
        exp_samples: []

  - name: GPUThresholdsMissing is quiet with the thresholds
    interval: 1m
    input_series:
      - series: up{job="j", instance="n1"}
        values: 1x6
    promql_expr_test:
      - expr: *ever
        eval_time: 6m
        exp_samples: []
