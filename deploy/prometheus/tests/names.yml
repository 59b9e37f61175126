# Which host, GPU and job an alert names, and where it links to.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 1m

tests:
  - name: GPUFrozen fires once through a change of the job and of the agent's pod
    interval: 1m
    input_series:
      - series: up{job="gpusleuth", instance="10.0.0.7:9400"}
        values: 1x30
      - series: gpusleuth_host_info{job="gpusleuth", instance="10.0.0.7:9400", hostname="gpu-07"}
        values: 1x30
      - series: gpusleuth_gpu_info{job="gpusleuth", instance="10.0.0.7:9400", gpu="2", UUID="GPU-c"}
        values: 1x30
      - series: gpusleuth_finding{job="gpusleuth", instance="10.0.0.7:9400", pod="a", id="gpu.frozen", severity="critical", subject="0000:1a:00.0", gpu="2", workload="job 1"}
        values: 1x4 stale
      - series: gpusleuth_finding{job="gpusleuth", instance="10.0.0.7:9400", pod="b", id="gpu.frozen", severity="critical", subject="0000:1a:00.0", gpu="2", workload="job 2"}
        values: _x5 1x25
      - series: gpusleuth_gpu_workload_info{job="gpusleuth", instance="10.0.0.7:9400", gpu="3", workload="job 9"}
        values: 1x30
    promql_expr_test:
      - expr: &ever count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="GPUFrozen"}', value: 1}
    alert_rule_test:
      - eval_time: 6m
        alertname: GPUFrozen
        exp_alerts:
          - exp_labels: &frozen
              {job: gpusleuth, instance: "10.0.0.7:9400", id: gpu.frozen, severity: critical, subject: "0000:1a:00.0", gpu: "2"}
            exp_annotations:
              summary: GPU 0000:1a:00.0 of 10.0.0.7:9400 has stopped working (gpu.frozen)
              description: "Host gpu-07, GPU 2 (GPU-c). Affected: job 1, job 2."
              runbook: docs/alerts.md#gpufrozen
              runbook_url: http://10.0.0.7:9400/runbook#gpufrozen
      - eval_time: 16m
        alertname: GPUFrozen
        exp_alerts:
          - exp_labels: *frozen
            exp_annotations:
              summary: GPU 0000:1a:00.0 of 10.0.0.7:9400 has stopped working (gpu.frozen)
              description: "Host gpu-07, GPU 2 (GPU-c). Affected: job 2."
              runbook: docs/alerts.md#gpufrozen
              runbook_url: http://10.0.0.7:9400/runbook#gpufrozen

  - name: GPULost fires with the job that the fault has ended, and your own runbook
    interval: 1m
    input_series:
      - series: gpusleuth:setting:runbook{url="https://wiki.example.com/gpu"}
        values: 1x9
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", Hostname="gpu-01"}
        values: 1x9
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="0"}
        values: 1 0x8
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.fell_off_bus", severity="critical", subject="0000:1a:00.0", gpu="0", workload="ml/train-0"}
        values: _ 1 stale
    promql_expr_test:
      - expr: *ever
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="GPULost"}', value: 1}
    alert_rule_test:
      - eval_time: 4m
        alertname: GPULost
        exp_alerts:
          - exp_labels:
              {job: j, instance: n1, gpu: "0", pci_bus_id: "00000000:1A:00.0", subject: "0000:1a:00.0", Hostname: gpu-01, severity: critical}
            exp_annotations:
              summary: GPU 0 of n1 does not answer
              description: "Host gpu-01, GPU 0. Affected: ml/train-0."
              runbook: docs/alerts.md#gpulost
              runbook_url: https://wiki.example.com/gpu#gpulost

  - name: GPUDriverError fires with all jobs of the node, and an old Xid with none of them
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.driver_error", severity="critical", subject="host"}
        values: 1x9
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", code="62", severity="critical", subject="0000:1a:00.0", gpu="0"}
        values: 1x9
      - series: gpusleuth_gpu_workload_info{job="j", instance="n1", gpu="0", workload="job 1"}
        values: 1x9
      - series: gpusleuth_gpu_workload_info{job="j", instance="n1", gpu="1", workload="job 2"}
        values: 1x9
      - series: gpusleuth_gpu_workload_info{job="j", instance="n2", gpu="0", workload="job 3"}
        values: 1x9
    promql_expr_test:
      - expr: *ever
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GPUDriverError"}', value: 1}
          - {labels: '{alertname="GPUNeedsReset"}', value: 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: GPUDriverError
        exp_alerts:
          - exp_labels: {job: j, instance: n1, id: gpu.driver_error, severity: critical, subject: host}
            exp_annotations:
              summary: The GPU driver of n1 fails (host)
              description: "Host n1. Affected: job 1, job 2."
              runbook: docs/alerts.md#gpudrivererror
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#gpudrivererror
      - eval_time: 3m
        alertname: GPUNeedsReset
        exp_alerts:
          - exp_labels: {job: j, instance: n1, id: gpu.xid, code: "62", severity: warning, subject: "0000:1a:00.0", gpu: "0"}
            exp_annotations:
              summary: GPU 0000:1a:00.0 of n1 has not been reset since Xid 62
              description: Host n1, GPU 0. No job is known to be affected.
              runbook: docs/alerts.md#gpuneedsreset
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#gpuneedsreset
