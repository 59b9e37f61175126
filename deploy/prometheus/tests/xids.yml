# Xids. The node's clock is a day ahead of Prometheus's.
# Each check lists all that fires then, or has fired until then.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 1m

tests:
  - name: GPUXIDErrors fires for the first Xid, whose counter starts at 1, and again for a repeat
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="62"}
        values: _ _ 1x12 2x3
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="62", class="hardware"}
        values: _ _ 90110x12 90890x3
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="critical", subject="0000:1a:00.0", code="62"}
        values: _ _ 1 stale _x11 1 stale
    promql_expr_test:
      - expr: &firing count by (alertname, severity, subject) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="GPUXIDErrors", severity="critical", subject="0000:1a:00.0"}', value: 1}
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GPUXIDErrors", severity="critical", subject="0000:1a:00.0"}', value: 1}
    alert_rule_test:
      - eval_time: 2m
        alertname: GPUXIDErrors
        exp_alerts:
          - exp_labels:
              job: "j"
              instance: "n1"
              gpu: "0"
              pci_bus_id: "00000000:1A:00.0"
              subject: "0000:1a:00.0"
              code: "62"
              class: "hardware"
              severity: "critical"
            exp_annotations:
              summary: Xid 62 (hardware) on GPU 00000000:1A:00.0 of n1
              description: Host n1, GPU 0. No job is known to be affected.
              runbook: docs/alerts.md#gpuxiderrors
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#gpuxiderrors

  - name: GPUXIDErrors fires on when the Xid takes the node down
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000 90060 stale
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="79"}
        values: 0 1 stale
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="79", class="hardware"}
        values: _ 90050 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="critical", subject="0000:1a:00.0", code="79"}
        values: _ 1 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="GPUXIDErrors", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: GPUXIDErrors fires a warning for one whose finding ended with its job, or that is unknown
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="94", pod="a"}
        values: 0 1x3
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="94", pod="a", class="hardware"}
        values: _ 90050x3
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="94", pod="b"}
        values: 0 1x3
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="94", pod="b", class="hardware"}
        values: _ 90050x3
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0", code="999"}
        values: _ 1x3
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0", code="999", class="unknown"}
        values: _ 90050x3
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="GPUXIDErrors", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUXIDErrors", severity="warning", subject="0000:2a:00.0"}', value: 1}

  - name: GPUXIDErrors fires for a GPU that the driver does not list
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", pci_bus_id="00000008:0B:00.0", code="143"}
        values: 1x2
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", pci_bus_id="00000008:0B:00.0", code="143", class="hardware"}
        values: 89990x2
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="critical", subject="0008:0b:00.0", code="143"}
        values: 1x2
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="GPUXIDErrors", severity="critical", subject="0008:0b:00.0"}', value: 1}

  - name: GPUXIDErrors fires only as information for an application's Xid
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="31"}
        values: 1+1x5
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="31", class="application"}
        values: 90000+60x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="info", subject="0000:1a:00.0", code="31"}
        values: 1x5
    promql_expr_test:
      - expr: &ever count by (alertname, severity, subject) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GPUXIDErrors", severity="info", subject="0000:1a:00.0"}', value: 1}

  - name: GPUXIDErrors is quiet for a clean-up and for an NVLink error that is not fatal
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="45"}
        values: 900x5
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="45", class="informational"}
        values: 90000x5
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="145"}
        values: 1x5
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="145", class="hardware"}
        values: 90000x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="info", subject="0000:1a:00.0", code="145"}
        values: 1x5
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples: []

  - name: GPUXIDErrors is quiet for old Xids that a restarted agent counts again
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000 90060 stale 90180+60x5
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="119"}
        values: 5 5 stale 0 3x4
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="119", class="driver"}
        values: 500 500 stale _ 500x4
    promql_expr_test:
      - expr: *ever
        eval_time: 8m
        exp_samples: []

  - name: GPUNeedsReset fires a warning for an old Xid that no reset has followed
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_gpu_xid_errors_total{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="119"}
        values: 1x5
      - series: gpusleuth_gpu_xid_last_timestamp_seconds{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", code="119", class="driver"}
        values: 500x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="critical", subject="0000:1a:00.0", code="119"}
        values: 1x5
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GPUNeedsReset", severity="warning", subject="0000:1a:00.0"}', value: 1}
