# Memory that is nearly full, on a GPU of 80000 MiB.
# Each check lists all that fires then, or has fired until then.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 15s

tests:
  - name: HighGpuMemoryUsage fires a minute after a climb passes the limit
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 72000+400x16
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}
        values: 8000-400x16
    promql_expr_test:
      - expr: &firing count by (alertname, severity, subject) (ALERTS{alertstate="firing"})
        eval_time: 3m30s
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="critical", subject="0000:1a:00.0"}', value: 1}
    alert_rule_test:
      - eval_time: 4m
        alertname: HighGpuMemoryUsage
        exp_alerts:
          - exp_labels:
              job: "j"
              instance: "n1"
              gpu: "0"
              pci_bus_id: "00000000:1A:00.0"
              subject: "0000:1a:00.0"
              severity: "critical"
            exp_annotations:
              summary: The memory of GPU 0 of n1 is 98% full
              description: Host n1, GPU 0. No job is known to be affected.
              runbook: docs/alerts.md#highgpumemoryusage
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#highgpumemoryusage

  - name: HighGpuMemoryUsage fires for memory that creeps over the limit
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 75200x14 75440x7 75680x7 75920x7 76160x7
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}
        values: 4800x14 4560x7 4320x7 4080x7 3840x7
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: HighGpuMemoryUsage fires when preallocated memory moves, as the pods of a shared GPU change
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0", pod="a"}
        values: 76800x15 78400x1 stale
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0", pod="a"}
        values: 3200x15 1600x1 stale
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0", pod="b", hpc_job="7"}
        values: 76800x15 78400x7
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0", pod="b", hpc_job="7"}
        values: 3200x15 1600x7
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="info", subject="0000:1a:00.0"}', value: 1}
      - expr: *firing
        eval_time: 5m15s
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: HighGpuMemoryUsage fires for one MIG instance, in the names of 4.9
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", GPU_I_ID="1"}
        values: 1x9
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", GPU_I_ID="2"}
        values: 1x9
      - series: DCGM_FI_DEV_FB_USED_BYTES{job="j", instance="n1", gpu="0", GPU_I_ID="1"}
        values: 9600000000+30000000x8
      - series: DCGM_FI_DEV_FB_FREE_BYTES{job="j", instance="n1", gpu="0", GPU_I_ID="1"}
        values: 400000000-30000000x8
      - series: DCGM_FI_DEV_FB_USED_BYTES{job="j", instance="n1", gpu="0", GPU_I_ID="2"}
        values: 1000000000x8
      - series: DCGM_FI_DEV_FB_FREE_BYTES{job="j", instance="n1", gpu="0", GPU_I_ID="2"}
        values: 9000000000x8
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: HighGpuMemoryUsage fires only as information for a server that preallocates, even after a fuller job
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 0 24000 48000 74400 76400 79200 77600x3 77680x12 0 32000 78800x16
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}
        values: 80000 56000 32000 5600 3600 800 2400x3 2320x12 80000 48000 1200x16
    promql_expr_test:
      - expr: &ever count by (alertname, severity, subject) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="info", subject="0000:1a:00.0"}', value: 1}

  - name: HighGpuMemoryUsage fires where only the total is exported
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 78000x6
      - series: DCGM_FI_DEV_FB_TOTAL{job="j", instance="n1", gpu="0"}
        values: 80000x6
    promql_expr_test:
      - expr: *firing
        eval_time: 1m30s
        exp_samples:
          - {labels: '{alertname="HighGpuMemoryUsage", severity="info", subject="0000:1a:00.0"}', value: 1}

  - name: HighGpuMemoryUsage is quiet at the limit, and for a peak of under a minute
    interval: 15s
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x200
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 76000x7 76800 77600 78400 72000x5
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}
        values: 4000x7 3200 2400 1600 8000x5
    promql_expr_test:
      - expr: *ever
        eval_time: 4m
        exp_samples: []
