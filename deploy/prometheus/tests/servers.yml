# Inference servers. In the first test two GPUs fill their memory and do no work, and a server holds GPU 1.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 1m

tests:
  - name: GPUAllocatedIdle fires, as does HighGpuMemoryUsage, but not for an inference server
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x35
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:1B:00.0"}
        values: 1x35
      - series: gpusleuth_gpu_server_info{job="j", instance="n1", gpu="1", server="127.0.0.1:8000", kind="vllm"}
        values: 1x35
      - {series: 'DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}', values: 72000+200x35}
      - {series: 'DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="1"}', values: 72000+200x35}
      - {series: 'DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}', values: 8000-200x35}
      - {series: 'DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="1"}', values: 8000-200x35}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="0"}', values: 0x35}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="1"}', values: 0x35}
    promql_expr_test:
      - expr: count by (alertname, gpu) (ALERTS{alertstate="firing"})
        eval_time: 32m
        exp_samples:
          - {labels: '{alertname="GPUAllocatedIdle", gpu="0"}', value: 1}
          - {labels: '{alertname="HighGpuMemoryUsage", gpu="0"}', value: 1}

  - name: InferenceServerFinding fires for a finding that lasts
    interval: 1m
    input_series:
      - series: &finding gpusleuth_finding{job="j", instance="n1", id="serving.overloaded", severity="warning", subject="127.0.0.1:8000"}
        values: 1x7
    promql_expr_test:
      - expr: &firing count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="InferenceServerFinding", severity="warning"}', value: 1}

  - name: InferenceServerFinding is quiet for a burst
    interval: 1m
    input_series:
      - series: *finding
        values: 1 1 1 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
