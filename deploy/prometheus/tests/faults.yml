# Lost GPUs, drivers, memory errors, heat and links.
# Each check lists all that fires then, or has fired until then.
rule_files: [../thresholds.yml, ../alerts.yml]
group_eval_order: [gpusleuth-thresholds, gpusleuth]
evaluation_interval: 1m

tests:
  - name: GPULost fires once for a GPU, with the labels of its target
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", hostname="a", rack="r7", vendor="nvidia"}
        values: 1x60
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="0"}
        values: 1 1 0x4 1x9
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.fell_off_bus", severity="critical", subject="0000:1a:00.0"}
        values: _ _ 1x4 stale
    promql_expr_test:
      - expr: &firing count by (alertname, severity, subject) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="GPULost", severity="critical", subject="0000:1a:00.0"}', value: 1}
      - expr: *firing
        eval_time: 13m
        exp_samples: []
    alert_rule_test:
      - eval_time: 4m
        alertname: GPULost
        exp_alerts:
          - exp_labels:
              job: "j"
              instance: "n1"
              gpu: "0"
              pci_bus_id: "00000000:1A:00.0"
              subject: "0000:1a:00.0"
              hostname: "a"
              rack: "r7"
              severity: "critical"
            exp_annotations:
              summary: GPU 0 of n1 does not answer
              description: Host a, GPU 0. No job is known to be affected.
              runbook: docs/alerts.md#gpulost
              runbook_url: file:///usr/share/doc/gpusleuth/docs/alerts.md#gpulost

  - name: GPULost fires for one that was gone before the agent started
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.missing", severity="critical", subject="host"}
        values: 1x5
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GPULost", severity="critical", subject="host"}', value: 1}

  - name: GPULost fires for one that comes and goes
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="0"}
        values: 0 stale 0 1 0 stale 0
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GPULost", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: GPULost is quiet for one bad scrape, and while the GPUs are released
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="0"}
        values: 1 0 1 stale
      - series: gpusleuth_devices_released{job="j", instance="n1"}
        values: 0x2 1x9
    promql_expr_test:
      - expr: &ever count by (alertname, severity, subject) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 10m
        exp_samples: []

  - name: GPUFrozen fires for readings that stand still, and for a hang that the driver ended
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.frozen", severity="critical", subject="0000:1a:00.0"}
        values: 1x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.hang", severity="warning", subject="0000:2a:00.0"}
        values: _ 1 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GPUFrozen", severity="critical", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUFrozen", severity="warning", subject="0000:2a:00.0"}', value: 1}

  - name: GPUFrozen is quiet for a driver that is busy for a moment
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.hang", severity="critical", subject="0000:1a:00.0"}
        values: _ 1 stale
    promql_expr_test:
      - expr: *ever
        eval_time: 7m
        exp_samples: []

  - name: GPUDriverError fires once for all GPUs
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="0"}
        values: 0x5
      - series: gpusleuth_gpu_down{job="j", instance="n1", gpu="0", reason="driver_down"}
        values: 1x5
      - series: gpusleuth_gpu_up{job="j", instance="n1", gpu="1"}
        values: 0x5
      - series: gpusleuth_gpu_down{job="j", instance="n1", gpu="1", reason="driver_down"}
        values: 1x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.driver_error", severity="critical", subject="host"}
        values: 1x5
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GPUDriverError", severity="critical", subject="host"}', value: 1}

  - name: GPUDriverError is quiet for a short reload
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.driver_error", severity="critical", subject="host"}
        values: _ 1 stale
    promql_expr_test:
      - expr: *ever
        eval_time: 7m
        exp_samples: []

  - name: GPUNeedsReset fires when the driver asks, or a remap waits
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.reset", severity="critical", subject="0000:1a:00.0"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.row_remap_pending", severity="warning", subject="0000:2a:00.0"}
        values: 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GPUNeedsReset", severity="critical", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUNeedsReset", severity="warning", subject="0000:2a:00.0"}', value: 1}

  - name: GPUNeedsReset is quiet for an Xid that needs none
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="warning", subject="0000:1a:00.0", code="92"}
        values: 1x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.xid", severity="info", subject="0000:1a:00.0", code="13"}
        values: 1x5
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples: []

  - name: GPUUncorrectableECC fires at once, and through a restart of the agent
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", UUID="GPU-0"}
        values: 1x60
      - series: DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{job="j", instance="n1", gpu="0", UUID="GPU-0"}
        values: 0 1 1 stale _ 1x3
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.ecc_uncorrectable", severity="critical", subject="0000:1a:00.0"}
        values: _ 1 1 stale _ 1x3
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GPUUncorrectableECC", severity="critical", subject="0000:1a:00.0"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="GPUUncorrectableECC", severity="critical", subject="0000:1a:00.0"}', value: 1}
      - expr: *ever
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="GPUUncorrectableECC", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: GPUUncorrectableECC fires for an error that amdgpu mended between two scrapes
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", UUID="GPU-0"}
        values: 1x60
      - series: DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{job="j", instance="n1", gpu="0", UUID="GPU-0"}
        values: 2x5 3x9
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="GPUUncorrectableECC", severity="warning", subject="0000:1a:00.0"}', value: 1}
      - expr: *firing
        eval_time: 12m
        exp_samples: []

  - name: GPUUncorrectableECC is quiet for corrected errors, and a count that is old or cleared
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", UUID="GPU-0"}
        values: 1x60
      - series: DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{job="j", instance="n1", gpu="0", UUID="GPU-0"}
        values: _ 2x6 0x5
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.ecc_correctable", severity="info", subject="0000:1a:00.0"}
        values: 1x12
    promql_expr_test:
      - expr: *ever
        eval_time: 12m
        exp_samples: []

  - name: GPURowRemapFailed fires, even just after a boot
    interval: 1m
    input_series:
      - series: gpusleuth_snapshot_timestamp_seconds{job="j", instance="n1"}
        values: 90000+60x60
      - series: gpusleuth_host_boot_time_seconds{job="j", instance="n1"}
        values: 89900x3
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.row_remap_failed", severity="critical", subject="0000:1a:00.0"}
        values: 1x3
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GPURowRemapFailed", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: GPURowRemapFailed is quiet for remaps that were made
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS{job="j", instance="n1", gpu="0"}
        values: 1+1x5
      - series: DCGM_FI_DEV_ROW_REMAP_FAILURE{job="j", instance="n1", gpu="0"}
        values: 0x5
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples: []

  - name: HighGPUTemperature fires after 5 minutes, once a GPU, across pods, instances and dialects
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_TEMP{job="j", instance="n1", gpu="0", pod="a"}
        values: 86x2 stale
      - series: DCGM_FI_DEV_GPU_TEMP{job="j", instance="n1", gpu="0", pod="b"}
        values: _x3 86x5
      - series: DCGM_FI_DEV_GPU_TEMP{job="j", instance="n1", gpu="0", pod="c"}
        values: 86x2 stale
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0", GPU_I_ID="1"}
        values: 1x60
      - series: gpusleuth_gpu_instance_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0", GPU_I_ID="2"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_TEMP_CELSIUS{job="j", instance="n1", gpu="1", GPU_I_ID="1"}
        values: 90x8
      - series: DCGM_FI_DEV_GPU_TEMP_CELSIUS{job="j", instance="n1", gpu="1", GPU_I_ID="2"}
        values: 90x8
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HighGPUTemperature", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="HighGPUTemperature", severity="warning", subject="0000:2a:00.0"}', value: 1}

  - name: HighGPUTemperature fires for AMD's junction and edge, each at its own limit
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_TEMP{job="j", instance="n1", gpu="0"}
        values: 101x7
      - series: gpusleuth_gpu_temperature_celsius{job="j", instance="n1", gpu="0", sensor="junction"}
        values: 101x7
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_temperature_celsius{job="j", instance="n1", gpu="1", sensor="edge"}
        values: 86x7
      - series: gpusleuth_gpu_temperature_celsius{job="j", instance="n1", gpu="1", sensor="junction"}
        values: 99x7
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HighGPUTemperature", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="HighGPUTemperature", severity="warning", subject="0000:2a:00.0"}', value: 1}

  - name: HighGPUTemperature is quiet at the limit, for a spike, a warm junction and a broken sensor
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_TEMP{job="j", instance="n1", gpu="0"}
        values: 85x6 95x3 70x2
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="1", pci_bus_id="00000000:2A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_GPU_TEMP{job="j", instance="n1", gpu="1"}
        values: 95x12
      - series: gpusleuth_gpu_temperature_celsius{job="j", instance="n1", gpu="1", sensor="junction"}
        values: 95x12
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="2", pci_bus_id="00000000:3A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_temperature_celsius{job="j", instance="n1", gpu="2", sensor="edge"}
        values: 511x12
      - series: gpusleuth_gpu_temperature_celsius{job="j", instance="n1", gpu="2", sensor="junction"}
        values: 511x12
    promql_expr_test:
      - expr: *ever
        eval_time: 12m
        exp_samples: []

  - name: GPUThermalSlowdown fires for one that comes and goes
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.thermal_throttle", severity="warning", subject="0000:1a:00.0"}
        values: 1 stale 1 stale 1 1 1
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="GPUThermalSlowdown", severity="warning", subject="0000:1a:00.0"}', value: 1}

  - name: GPUThermalSlowdown is quiet for a short one, and for an idle card's bit
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.thermal_throttle", severity="warning", subject="0000:1a:00.0"}
        values: 1 1 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.thermal_throttle", severity="info", subject="0000:2a:00.0"}
        values: 1x8
    promql_expr_test:
      - expr: *ever
        eval_time: 8m
        exp_samples: []

  - name: GPUPowerBrake fires
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.hw_slowdown", severity="critical", subject="0000:1a:00.0"}
        values: 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="GPUPowerBrake", severity="critical", subject="0000:1a:00.0"}', value: 1}

  - name: GPUPowerBrake is quiet at the power cap, and for one scrape
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_CLOCKS_EVENT_REASONS{job="j", instance="n1", gpu="0"}
        values: 4x7
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.hw_slowdown", severity="warning", subject="0000:1a:00.0"}
        values: _ 1 stale
    promql_expr_test:
      - expr: *ever
        eval_time: 7m
        exp_samples: []

  - name: GPUPCIeDegraded fires, and stays through a pause of the job
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="pcie.speed_degraded", severity="warning", subject="0000:1a:00.0"}
        values: 1x4 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="pcie.width_degraded", severity="warning", subject="mlx5_0"}
        values: 1x15
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="GPUPCIeDegraded", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUPCIeDegraded", severity="warning", subject="mlx5_0"}', value: 1}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GPUPCIeDegraded", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUPCIeDegraded", severity="warning", subject="mlx5_0"}', value: 1}

  - name: GPUPCIeDegraded is quiet for an idle link and an x8 slot
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_PCIE_LINK_GEN{job="j", instance="n1", gpu="0"}
        values: 1x6
      - series: DCGM_FI_DEV_PCIE_MAX_LINK_GEN{job="j", instance="n1", gpu="0"}
        values: 5x6
      - series: gpusleuth_finding{job="j", instance="n1", id="pcie.width_degraded", severity="info", subject="0000:1a:00.0"}
        values: 1x6
    promql_expr_test:
      - expr: *ever
        eval_time: 6m
        exp_samples: []

  - name: GPUPCIeErrors fires for replays and for a fatal error
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="pcie.replays", severity="warning", subject="0000:1a:00.0"}
        values: 1x2
      - series: gpusleuth_finding{job="j", instance="n1", id="pcie.aer_errors", severity="critical", subject="0000:2a:00.0"}
        values: 1x2
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GPUPCIeErrors", severity="warning", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUPCIeErrors", severity="critical", subject="0000:2a:00.0"}', value: 1}

  - name: GPUPCIeErrors is quiet for a few replays
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: DCGM_FI_DEV_PCIE_REPLAY_COUNTER{job="j", instance="n1", gpu="0"}
        values: 20000+5x6
      - series: gpusleuth_finding{job="j", instance="n1", id="pcie.replays", severity="info", subject="0000:1a:00.0"}
        values: 1x6
    promql_expr_test:
      - expr: *ever
        eval_time: 6m
        exp_samples: []

  - name: GPUInterconnectFault fires for links, switches and Fabric Manager
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.link_down", severity="critical", subject="0000:1a:00.0"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.link_errors", severity="warning", subject="0000:2a:00.0"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.fabric_down", severity="critical", subject="host"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.sxid", severity="critical", subject="0000:06:00.0", code="20034"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.fabric_degraded", severity="warning", subject="0000:3a:00.0"}
        values: 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GPUInterconnectFault", severity="warning", subject="0000:3a:00.0"}', value: 1}
          - {labels: '{alertname="GPUInterconnectFault", severity="critical", subject="0000:1a:00.0"}', value: 1}
          - {labels: '{alertname="GPUInterconnectFault", severity="warning", subject="0000:2a:00.0"}', value: 1}
          - {labels: '{alertname="GPUInterconnectFault", severity="critical", subject="host"}', value: 1}
          - {labels: '{alertname="GPUInterconnectFault", severity="critical", subject="0000:06:00.0"}', value: 1}

  - name: GPUInterconnectFault is quiet for cards without a bridge
    interval: 1m
    input_series:
      - series: gpusleuth_gpu_info{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0"}
        values: 1x60
      - series: gpusleuth_gpu_link_active{job="j", instance="n1", gpu="0", link="0"}
        values: 0x6
      - series: gpusleuth_finding{job="j", instance="n1", id="p2p.unsupported", severity="info", subject="host"}
        values: 1x6
    promql_expr_test:
      - expr: *ever
        eval_time: 6m
        exp_samples: []

  - name: RDMAPortFault fires for a port that is down, slow or flaps
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.port_down", severity="critical", subject="mlx5_0"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.rate_degraded", severity="warning", subject="mlx5_1"}
        values: 1x4
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.link_errors", severity="warning", subject="mlx5_2"}
        values: 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="RDMAPortFault", severity="critical", subject="mlx5_0"}', value: 1}
          - {labels: '{alertname="RDMAPortFault", severity="warning", subject="mlx5_1"}', value: 1}
          - {labels: '{alertname="RDMAPortFault", severity="warning", subject="mlx5_2"}', value: 1}

  - name: RDMAPortFault is quiet for a spare port
    interval: 1m
    input_series:
      - series: gpusleuth_rdma_port_active{job="j", instance="n1", device="mlx5_8", port="1"}
        values: 0x6
      - series: gpusleuth_finding{job="j", instance="n1", id="rdma.port_down", severity="info", subject="mlx5_8"}
        values: 1x6
    promql_expr_test:
      - expr: *ever
        eval_time: 6m
        exp_samples: []

  - name: GPUNodeFinding fires for a stuck clock
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.clock_stuck", severity="warning", subject="0000:1a:00.0"}
        values: 1x12
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="GPUNodeFinding", severity="warning", subject="0000:1a:00.0"}', value: 1}

  - name: GPUNodeFinding is quiet for a job's own limits
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="cause.cpu_bound", severity="warning", subject="workload"}
        values: 1x12
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.idle_ranks", severity="warning", subject="0000:1a:00.0"}
        values: 1x12
    promql_expr_test:
      - expr: *ever
        eval_time: 12m
        exp_samples: []

  - name: GPUWatchViolation fires once for a shared GPU
    interval: 1m
    input_series:
      - series: gpusleuth_watch_violation{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", group="g", field="f", pod="a"}
        values: 0 1x3
      - series: gpusleuth_watch_violation{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", group="g", field="f", pod="b"}
        values: 0 1x3
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GPUWatchViolation", severity="warning", subject="0000:1a:00.0"}', value: 1}

  - name: GPUWatchViolation is quiet for one scrape
    interval: 1m
    input_series:
      - series: gpusleuth_watch_violation{job="j", instance="n1", gpu="0", pci_bus_id="00000000:1A:00.0", group="g", field="f"}
        values: 0 1 0x3
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples: []

  - name: GPUPowerBrake fires once while jobs come and go on its GPU
    interval: 1m
    input_series:
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.hw_slowdown", severity="critical", subject="0000:1a:00.0", workload="job 1"}
        values: 1x4 stale
      - series: gpusleuth_finding{job="j", instance="n1", id="gpu.hw_slowdown", severity="critical", subject="0000:1a:00.0", workload="job 2"}
        values: _x5 1x9
    promql_expr_test:
      - expr: count by (alertname) (last_over_time(ALERTS{alertstate="firing"}[10m]))
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="GPUPowerBrake"}', value: 1}
