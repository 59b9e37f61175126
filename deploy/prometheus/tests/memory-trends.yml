# Leaks and idle GPUs, on a GPU of 80000 MiB.
# Each check lists all that fires then, or has fired until then.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 1m

tests:
  - name: GPUMemoryLeak fires with the time left, and not for the GPU's neighbour that has just allocated
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 32000+800x20
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}
        values: 48000-800x20
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="1"}
        values: 8000x9 64000x10
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="1"}
        values: 72000x9 16000x10
      - series: gpusleuth_finding{job="j", instance="n1", id="cause.leak", severity="warning", subject="0000:1a:00.0"}
        values: _x3 1x17
    promql_expr_test:
      - expr: &firing count by (alertname, severity, subject) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GPUMemoryLeak", severity="warning", subject="0000:1a:00.0"}', value: 1}
    alert_rule_test:
      - eval_time: 20m
        alertname: GPUMemoryLeak
        exp_alerts:
          - exp_labels:
              job: "j"
              instance: "n1"
              gpu: "0"
              pci_bus_id: "00000000:1A:00.0"
              subject: "0000:1a:00.0"
              severity: "warning"
            exp_annotations:
              summary: GPU 0 of n1 will run out of memory in 40m 0s
              description: Host n1, GPU 0. No job is known to be affected.
              runbook: docs/alerts.md#gpumemoryleak
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#gpumemoryleak

  - name: GPUMemoryLeak fires later where the agent has no finding
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", GPU_I_ID="1"}
        values: 1x60
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0", GPU_I_ID="1"}
        values: 32000+400x45
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0", GPU_I_ID="1"}
        values: 48000-400x45
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="GPUMemoryLeak", severity="warning", subject="0000:1a:00.0"}', value: 1}

  - name: GPUMemoryLeak is quiet with many hours left, and for a cache that levels off
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 8000+80x25
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="0"}
        values: 72000-80x25
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="1"}
        values: 8000+4800x4 32000+1200x4 38000+240x4 39200x10
      - series: DCGM_FI_DEV_FB_FREE{job="j", instance="n1", gpu="1"}
        values: 72000-4800x4 48000-1200x4 42000-240x4 40800x10
      - series: gpusleuth_finding{job="j", instance="n1", id="cause.leak", severity="warning", subject="0000:1a:00.0"}
        values: 1x25
    promql_expr_test:
      - expr: &ever count by (alertname, severity, subject) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 25m
        exp_samples: []

  - name: GPUAllocatedIdle fires for a GPU that a process, a pod or a job holds, and for a MIG instance
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="0"}
        values: 0x32
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 30000x32
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="1", pod="a"}
        values: 0x32
      - series: DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="1", pod="b"}
        values: 0x32
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="2", pci_bus_id="00000000:3A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_UTIL_RATIO{job="j", instance="n1", gpu="2", hpc_job="7"}
        values: 0.01x32
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="3", pci_bus_id="00000000:4A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="3", pci_bus_id="00000000:4A:00.0", GPU_I_ID="1"}
        values: 1x60
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="3", pci_bus_id="00000000:4A:00.0", GPU_I_ID="2"}
        values: 1x60
      - series: DCGM_FI_PROF_GR_ENGINE_ACTIVE{job="j", instance="n1", gpu="3", GPU_I_ID="1"}
        values: 0x32
      - series: DCGM_FI_PROF_GR_ENGINE_ACTIVE{job="j", instance="n1", gpu="3", GPU_I_ID="2"}
        values: 0.9x32
      - series: gpusleuth_gpu_process_memory_bytes{job="j", instance="n1", gpu="3", GPU_I_ID="1", pid="8"}
        values: 5000000000x32
      - series: gpusleuth_gpu_process_memory_bytes{job="j", instance="n1", gpu="3", GPU_I_ID="2", pid="9"}
        values: 5000000000x32
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 32m
        exp_samples:
          - {labels: '{alertname="GPUAllocatedIdle", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUAllocatedIdle", severity="warning", subject="0000:2a:00.0"}', value: 1}
          - {labels: '{alertname="GPUAllocatedIdle", severity="warning", subject="0000:3a:00.0"}', value: 1}
          - {labels: '{alertname="GPUAllocatedIdle", severity="warning", subject="0000:4a:00.0"}', value: 1}

  - name: GPUAllocatedIdle is quiet for a free GPU under the agent's own pod, a pause, and video work
    interval: 1m
    input_series:
      - series: up{job="j", instance="n1", pod="agent"}
        values: 1x32
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="0", pod="agent"}
        values: 0x32
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="0"}
        values: 300x32
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="1"}
        values: 0x19 90 0x11
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="1"}
        values: 30000x32
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="2", pci_bus_id="00000000:3A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_UTIL{job="j", instance="n1", gpu="2"}
        values: 0x32
      - series: DCGM_FI_DEV_FB_USED{job="j", instance="n1", gpu="2"}
        values: 3000x32
      - series: DCGM_FI_DEV_DEC_UTIL{job="j", instance="n1", gpu="2"}
        values: 60x32
    promql_expr_test:
      - expr: *ever
        eval_time: 32m
        exp_samples: []
