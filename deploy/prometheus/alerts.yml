# Alerts for gpusleuth. They need thresholds.yml, and Prometheus 2.42 or later. The runbook is docs/alerts.md.
#
# All rules are in one group, so that each sees what the rules above it have just recorded. The right side of every
# arithmetic join is aggregated to the join's labels, so no added label can make it many-to-many.
groups:
  - name: gpusleuth
    rules:
      # ---- Nodes and their faults

      # `up`, for the targets that are agents. The rule reads its own past, to remember an agent that is down.
      - record: gpusleuth:agent_up
        expr: |
          (up and on (job, instance) gpusleuth_build_info)
          or (up == 0 and on (job, instance) last_over_time(gpusleuth:agent_up[2h]))
          or up{job="gpusleuth"}

      # Where the alerts link to: the page that thresholds.yml names, or else the copy that every agent serves.
      - record: gpusleuth:runbook
        expr: |
          group by (url) (gpusleuth:setting:runbook{url!=""})
          or on () group by (url) (
            label_replace(topk(1, gpusleuth:agent_up{instance=~".+:[0-9]+"}), "url", "http://$1/runbook", "instance", "(.+)")
          )
          or on () label_replace(vector(1), "url", "file:///usr/share/doc/gpusleuth/docs/alerts.md", "", "")

      # This uses the node's own clock, which may differ from Prometheus's.
      - record: gpusleuth:uptime_seconds
        expr: |
          max by (job, instance) (gpusleuth_snapshot_timestamp_seconds)
          - max by (job, instance) (gpusleuth_host_boot_time_seconds)

      - record: gpusleuth:booting
        expr: gpusleuth:uptime_seconds < scalar(gpusleuth:threshold:boot_seconds)

      # The findings, except those that a recent boot explains. The agent reports a grown error counter for 600 s, so
      # errors from link training during the boot are ignored for 600 s longer.
      # The labels workload and pod are dropped, so that a fault stays one series when either changes.
      - record: gpusleuth:fault
        expr: |
          group without (workload, pod) (
            gpusleuth_finding{severity=~"warning|critical"}
            unless (
              gpusleuth_finding{id=~"gpu.missing|gpu.driver_error|gpu.hang|(pcie|p2p|rdma|gdr)[.].+"}
              and on (job, instance) gpusleuth:booting
            )
            unless (
              gpusleuth_finding{id=~"pcie.replays|pcie.aer_errors|p2p.link_errors|rdma.link_errors", severity="warning"}
              and on (job, instance) gpusleuth:uptime_seconds < scalar(gpusleuth:threshold:boot_seconds) + 600
            )
          )

      # For how many seconds of the last 5 minutes each fault was present. Unlike `for`, this catches a fault that comes
      # and goes, and it keeps an alert firing while the agent restarts.
      - record: gpusleuth:fault:seconds5m
        expr: 15 * count_over_time(gpusleuth:fault[5m:15s])

      - record: gpusleuth:fault:lasting
        expr: gpusleuth:fault:seconds5m > scalar(gpusleuth:threshold:fault_seconds)

      # ---- GPUs

      # One series for each GPU, MIG instance and partition, with the target's labels but without any job's labels.
      # Readings take their labels from it, so an alert continues when a pod ends, and fires once for a shared GPU.
      - record: gpusleuth:device
        expr: |
          group without (
            vendor, model, architecture, driver_version, vbios_version, xgmi_hive, instance_uuid, GPU_I_PROFILE,
            pod, namespace, container, exported_pod, exported_namespace, exported_container, hpc_job
          ) (gpusleuth_gpu_info or gpusleuth_gpu_instance_info)

      # If the whole driver is down, one GPUDriverError fires in place of a GPULost for each GPU.
      - record: gpusleuth:gpu_down
        expr: |
          gpusleuth:device{GPU_I_ID=""}
          and on (job, instance, gpu) gpusleuth_gpu_up == 0
          unless on (job, instance, gpu) (
            gpusleuth_gpu_down{reason="driver_down"}
            and on (job, instance) gpusleuth:fault{id="gpu.driver_error", subject="host"}
          )
          unless on (job, instance) gpusleuth:booting

      - record: gpusleuth:gpu_down:lasting
        expr: 15 * count_over_time(gpusleuth:gpu_down[5m:15s]) > scalar(gpusleuth:threshold:fault_seconds)

      - alert: GPULost
        expr: gpusleuth:gpu_down:lasting
        labels:
          severity: critical
          # The PCI address in the format that findings use, so that Alertmanager can match both kinds of alert.
          subject: &pci '{{ $labels.pci_bus_id | toLower | reReplaceAll "^0000(....:)" "$1" }}'
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} does not answer
          # The job is not a label, because each new job would then start a new alert. The description lists the jobs
          # that the agent has recently named with this finding, or else those that have the GPU now, or else those that
          # a critical fault has just ended. An Xid stays with the job that had the GPU when it happened.
          description: &where |-
            {{- $of := printf "job=%q,instance=%q" $labels.job $labels.instance -}}
            {{- $host := $labels.instance -}}
            {{- range printf "last_over_time(gpusleuth_host_info{%s,hostname!=''}[2h])" $of | query -}}
              {{- $host = label "hostname" . -}}
            {{- end -}}
            Host {{ or $labels.Hostname $labels.hostname $host "unknown" -}}
            {{- if $labels.gpu -}}
              {{- $of = printf "%s,gpu=%q" $of $labels.gpu -}}
              , GPU {{ $labels.gpu -}}
              {{- range printf "group by (UUID) (last_over_time(gpusleuth_gpu_info{%s,UUID!=''}[10m]))" $of | query }} ({{ label "UUID" . }}){{ end -}}
            {{- end -}}
            {{- $found := "last_over_time(gpusleuth_finding{%s,%s,workload!=''}[10m])" -}}
            {{- $jobs := printf $found $of (printf "code=%q" $labels.code) -}}
            {{- if not $labels.code -}}
              {{- $named := printf $found $of (printf "id=%q" $labels.id) -}}
              {{- $holders := printf "gpusleuth_gpu_workload_info{%s,GPU_I_ID=~%q}" $of (or $labels.GPU_I_ID ".*") -}}
              {{- $ended := printf $found $of "severity='critical'" -}}
              {{- $jobs = printf "%s or on () %s or on () %s" $named $holders $ended -}}
            {{- end -}}
            {{- with printf "group by (workload) (%s)" $jobs | query | sortByLabel "workload" -}}
              . Affected: {{ range $at, $job := . }}{{ if $at }}, {{ end }}{{ label "workload" $job }}{{ end }}.
            {{- else -}}
              . No job is known to be affected.
            {{- end -}}
          runbook: docs/alerts.md#gpulost
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpulost'

      # A GPU that was gone before the agent started has no series of its own.
      - alert: GPULost
        expr: |
          gpusleuth:fault:lasting{id=~"gpu.fell_off_bus|gpu.missing"}
          unless on (job, instance) gpusleuth:gpu_down:lasting
        annotations:
          summary: '{{ $labels.instance }} is missing a GPU ({{ $labels.id }} at {{ $labels.subject }})'
          description: *where
          runbook: docs/alerts.md#gpulost
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpulost'

      # The warnings are for hangs that the driver has already ended. They last only until the job is gone.
      - alert: GPUFrozen
        expr: |
          gpusleuth:fault:lasting{id=~"gpu.frozen|gpu.hang"}
          or gpusleuth:fault:seconds5m{id=~"gpu.hang|gpu.reset", severity="warning"}
        annotations:
          summary: GPU {{ $labels.subject }} of {{ $labels.instance }} has stopped working ({{ $labels.id }})
          description: *where
          runbook: docs/alerts.md#gpufrozen
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpufrozen'

      - alert: GPUDriverError
        expr: gpusleuth:fault:lasting{id="gpu.driver_error"}
        annotations:
          summary: The GPU driver of {{ $labels.instance }} fails ({{ $labels.subject }})
          description: *where
          runbook: docs/alerts.md#gpudrivererror
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpudrivererror'

      # ---- Xids

      # The Xid counters that have just grown. increase() would miss the first Xid of a new series, and would count the
      # old Xids that a restarted agent finds in the kernel log. Using the time of the last Xid avoids both problems.
      - record: gpusleuth:xid:recent
        expr: |
          max without (pod, namespace, container, exported_pod, exported_namespace, exported_container, hpc_job) (
            gpusleuth_gpu_xid_errors_total > 0
          )
          * on (job, instance, pci_bus_id, code) group_left (class)
          group by (job, instance, pci_bus_id, code, class) (
            gpusleuth_gpu_xid_last_timestamp_seconds
            > on (job, instance) group_left ()
            (max by (job, instance) (gpusleuth_snapshot_timestamp_seconds) - scalar(gpusleuth:threshold:xid_seconds))
          )

      # The range selectors keep the alert firing even if the Xid crashes the node.
      - alert: GPUXIDErrors
        expr: |
          max_over_time(gpusleuth:xid:recent[2m])
          and on (job, instance, code) max_over_time(gpusleuth_finding{id="gpu.xid", severity="critical"}[10m])
        labels:
          severity: critical
          subject: *pci
        annotations: &xid
          summary: Xid {{ $labels.code }} ({{ $labels.class }}) on GPU {{ $labels.pci_bus_id }} of {{ $labels.instance }}
          description: *where
          runbook: docs/alerts.md#gpuxiderrors
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuxiderrors'

      # This rule does not require a finding, because a finding that ends with its job may never be scraped. The `for`
      # gives the agent time to classify the Xid as critical or harmless.
      - alert: GPUXIDErrors
        expr: |
          max_over_time(gpusleuth:xid:recent{class=~"hardware|driver|unknown"}[2m])
          unless on (job, instance, code) max_over_time(gpusleuth_finding{id="gpu.xid", severity=~"critical|info"}[10m])
        for: 30s
        labels:
          severity: warning
          subject: *pci
        annotations: *xid

      - alert: GPUXIDErrors
        expr: max_over_time(gpusleuth:xid:recent{class="application"}[2m])
        labels:
          severity: info
          subject: *pci
        annotations: *xid

      - alert: GPUNeedsReset
        expr: |
          gpusleuth:fault:lasting{id="gpu.reset", severity="critical"}
          or gpusleuth:fault:lasting{id="gpu.row_remap_pending"}
        annotations:
          summary: GPU {{ $labels.subject }} of {{ $labels.instance }} needs a reset ({{ $labels.id }})
          description: *where
          runbook: docs/alerts.md#gpuneedsreset
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuneedsreset'

      # The Xid may be weeks old, so this rule pages nobody.
      - alert: GPUNeedsReset
        expr: gpusleuth:fault:lasting{id="gpu.xid", severity="critical"}
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.subject }} of {{ $labels.instance }} has not been reset since Xid {{ $labels.code }}
          description: *where
          runbook: docs/alerts.md#gpuneedsreset
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuneedsreset'

      # ---- Memory errors

      - alert: GPUUncorrectableECC
        expr: gpusleuth:fault:seconds5m{id="gpu.ecc_uncorrectable"}
        annotations:
          summary: GPU {{ $labels.subject }} of {{ $labels.instance }} has uncorrectable memory errors
          description: *where
          runbook: docs/alerts.md#gpuuncorrectableecc
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuuncorrectableecc'

      # amdgpu can reset the GPU between two scrapes, which ends the finding. The error count still shows the error.
      - alert: GPUUncorrectableECC
        expr: |
          gpusleuth:device{GPU_I_ID=""}
          and on (job, instance, UUID) (
            max by (job, instance, UUID) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL)
            > max by (job, instance, UUID) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL offset 5m)
          )
          unless on (job, instance) gpusleuth:fault:seconds5m{id="gpu.ecc_uncorrectable"}
        for: 1m
        labels:
          severity: warning
          subject: *pci
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has counted an uncorrectable memory error
          description: *where
          runbook: docs/alerts.md#gpuuncorrectableecc
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuuncorrectableecc'

      - alert: GPURowRemapFailed
        expr: gpusleuth:fault:seconds5m{id="gpu.row_remap_failed"}
        annotations:
          summary: GPU {{ $labels.subject }} of {{ $labels.instance }} cannot take more bad memory out of use
          description: *where
          runbook: docs/alerts.md#gpurowremapfailed
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpurowremapfailed'

      # ---- Heat and power

      # On AMD, GPU_TEMP is a copy of one of the named sensors. A sensor that cannot be read reports 255 or 511.
      - record: gpusleuth:temperature_celsius
        expr: |
          gpusleuth:device{GPU_I_ID=""} * on (job, instance, gpu) group_left ()
          max by (job, instance, gpu) (
            gpusleuth_gpu_temperature_celsius{sensor="edge"}
            or (
              (DCGM_FI_DEV_GPU_TEMP or DCGM_FI_DEV_GPU_TEMP_CELSIUS)
              unless on (job, instance, gpu) gpusleuth_gpu_temperature_celsius
            )
          ) < 150

      - alert: HighGPUTemperature
        expr: gpusleuth:temperature_celsius > scalar(gpusleuth:threshold:temperature_celsius)
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
          subject: *pci
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is at {{ $value | printf "%.0f" }} C
          description: *where
          runbook: docs/alerts.md#highgputemperature
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#highgputemperature'

      - alert: HighGPUTemperature
        expr: |
          gpusleuth:device{GPU_I_ID=""} * on (job, instance, gpu) group_left ()
          max by (job, instance, gpu) (gpusleuth_gpu_temperature_celsius{sensor="junction"} < 150)
          > scalar(gpusleuth:threshold:junction_temperature_celsius)
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
          subject: *pci
          sensor: junction
        annotations:
          summary: The junction of GPU {{ $labels.gpu }} of {{ $labels.instance }} is at {{ $value | printf "%.0f" }} C
          description: *where
          runbook: docs/alerts.md#highgputemperature
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#highgputemperature'

      - alert: GPUThermalSlowdown
        expr: gpusleuth:fault:seconds5m{id="gpu.thermal_throttle"} > scalar(gpusleuth:threshold:slowdown_seconds)
        annotations:
          summary: GPU {{ $labels.subject }} of {{ $labels.instance }} is throttled because it is too hot
          description: *where
          runbook: docs/alerts.md#gputhermalslowdown
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gputhermalslowdown'

      - alert: GPUPowerBrake
        expr: gpusleuth:fault:lasting{id="gpu.hw_slowdown"}
        annotations:
          summary: The power brake or another hardware signal slows GPU {{ $labels.subject }} of {{ $labels.instance }}
          description: *where
          runbook: docs/alerts.md#gpupowerbrake
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpupowerbrake'

      # ---- Links. The alerts for errors fire at once, because the agent has already compared their rate with a limit.

      # A link's speed shows only under load, so the alert keeps firing during a job's pauses.
      - alert: GPUPCIeDegraded
        expr: |
          gpusleuth:fault:seconds5m{id=~"pcie.width_degraded|pcie.speed_degraded"}
          > scalar(gpusleuth:threshold:slowdown_seconds)
        keep_firing_for: 15m
        annotations:
          summary: The PCIe link of {{ $labels.subject }} on {{ $labels.instance }} is slow ({{ $labels.id }})
          description: *where
          runbook: docs/alerts.md#gpupciedegraded
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpupciedegraded'

      - alert: GPUPCIeErrors
        expr: gpusleuth:fault:seconds5m{id=~"pcie.replays|pcie.aer_errors"}
        annotations:
          summary: The PCIe link of {{ $labels.subject }} on {{ $labels.instance }} has errors ({{ $labels.id }})
          description: *where
          runbook: docs/alerts.md#gpupcieerrors
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpupcieerrors'

      - alert: GPUInterconnectFault
        expr: |
          gpusleuth:fault:lasting{id=~"p2p.link_down|p2p.fabric_down|p2p.fabric_degraded|p2p.unsupported"}
          or gpusleuth:fault:seconds5m{id=~"p2p.link_errors|gpu.sxid"}
        annotations:
          summary: NVLink or xGMI has a fault on {{ $labels.instance }} ({{ $labels.id }} at {{ $labels.subject }})
          description: *where
          runbook: docs/alerts.md#gpuinterconnectfault
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuinterconnectfault'

      - alert: RDMAPortFault
        expr: |
          gpusleuth:fault:lasting{id=~"rdma.port_down|rdma.rate_degraded"}
          or gpusleuth:fault:seconds5m{id="rdma.link_errors"}
        annotations:
          summary: RDMA port {{ $labels.subject }} of {{ $labels.instance }} has a fault ({{ $labels.id }})
          description: *where
          runbook: docs/alerts.md#rdmaportfault
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#rdmaportfault'

      # ---- Other findings and limits

      - alert: GPUNodeFinding
        expr: gpusleuth:fault{id=~"gpu.hot|gpu.clock_stuck|gdr.disabled|gdr.acs_redirect|gdr.far_nic"}
        for: 10m
        keep_firing_for: 5m
        annotations:
          summary: '{{ $labels.instance }} has the finding {{ $labels.id }} at {{ $labels.subject }}'
          description: *where
          runbook: docs/alerts.md#gpunodefinding
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpunodefinding'

      - alert: InferenceServerFinding
        expr: gpusleuth:fault{id=~"serving[.].+"}
        for: 5m
        keep_firing_for: 5m
        annotations:
          summary: The inference server at {{ $labels.subject }} on {{ $labels.instance }} has the finding {{ $labels.id }}
          description: *where
          runbook: docs/alerts.md#inferenceserverfinding
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#inferenceserverfinding'

      - alert: GPUWatchViolation
        expr: |
          max without (pod, namespace, container, exported_pod, exported_namespace, exported_container, hpc_job) (
            gpusleuth_watch_violation
          ) == 1
        for: 1m
        labels:
          severity: warning
          subject: *pci
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} violates the {{ $labels.field }} limit of the watch group {{ $labels.group }}
          description: *where
          runbook: docs/alerts.md#gpuwatchviolation
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuwatchviolation'

      # ---- Memory use

      - record: gpusleuth:memory_used_bytes
        expr: |
          gpusleuth:device * on (job, instance, gpu, GPU_I_ID) group_left ()
          max by (job, instance, gpu, GPU_I_ID) (DCGM_FI_DEV_FB_USED_BYTES or DCGM_FI_DEV_FB_USED * 2 ^ 20)

      # Used plus free is the memory that programs can use. The total is not used here, because it includes the driver's
      # part, and because dcgm-exporter's default counters file does not list it.
      - record: gpusleuth:memory_used_ratio
        expr: |
          gpusleuth:memory_used_bytes / on (job, instance, gpu, GPU_I_ID) group_left () (
            max by (job, instance, gpu, GPU_I_ID) (gpusleuth:memory_used_bytes)
            + max by (job, instance, gpu, GPU_I_ID) (DCGM_FI_DEV_FB_FREE_BYTES or DCGM_FI_DEV_FB_FREE * 2 ^ 20)
            or max by (job, instance, gpu, GPU_I_ID) (DCGM_FI_DEV_FB_CAPACITY_BYTES or DCGM_FI_DEV_FB_TOTAL * 2 ^ 20)
          )

      # The lowest use since the memory came within 0.05 of the threshold ratio. It ignores the first 3 minutes,
      # in which a server is still allocating. The rule carries its own value forward, and the series ends with the job.
      - record: gpusleuth:memory_floor_ratio
        expr: |
          (gpusleuth:memory_floor_ratio < gpusleuth:memory_used_ratio or gpusleuth:memory_used_ratio)
          and min_over_time(gpusleuth:memory_used_ratio[3m]) > scalar(gpusleuth:threshold:memory_ratio) - 0.05

      # An inference server takes all the memory on purpose.
      - record: gpusleuth:memory_full
        expr: |
          gpusleuth:memory_used_ratio > scalar(gpusleuth:threshold:memory_ratio)
          unless on (job, instance, gpu, GPU_I_ID) gpusleuth_gpu_server_info

      # Memory use is rising right now, or has risen above its lowest level within the last half hour.
      - record: gpusleuth:memory_full:moving
        expr: |
          gpusleuth:memory_full and (
            gpusleuth:memory_full - gpusleuth:memory_used_ratio offset 30s
            > scalar(gpusleuth:threshold:memory_flat_ratio) / 5
            or (
              max_over_time(gpusleuth:memory_full[1m]) - gpusleuth:memory_floor_ratio
              > scalar(gpusleuth:threshold:memory_flat_ratio)
              and max_over_time(gpusleuth:memory_full[1m]) - min_over_time(gpusleuth:memory_used_ratio[30m])
              > scalar(gpusleuth:threshold:memory_flat_ratio)
            )
          )

      - alert: HighGpuMemoryUsage
        expr: gpusleuth:memory_full:moving
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: critical
          subject: *pci
        annotations:
          summary: The memory of GPU {{ $labels.gpu }} of {{ $labels.instance }} is {{ $value | humanizePercentage }} full
          description: *where
          runbook: docs/alerts.md#highgpumemoryusage
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#highgpumemoryusage'

      - alert: HighGpuMemoryUsage
        expr: gpusleuth:memory_full unless gpusleuth:memory_full:moving
        for: 1m
        labels:
          severity: info
          subject: *pci
        annotations:
          summary: >-
            The memory of GPU {{ $labels.gpu }} of {{ $labels.instance }} is {{ $value | humanizePercentage }} full,
            and not growing
          description: *where
          runbook: docs/alerts.md#highgpumemoryusage
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#highgpumemoryusage'

      # Growth is measured by the lowest use, because peaks come and go with each step.
      - record: gpusleuth:memory_growth_bytes:5m
        expr: min_over_time(gpusleuth:memory_used_bytes[5m]) - min_over_time(gpusleuth:memory_used_bytes[5m] offset 5m)

      # This exists only while memory grows about as fast as before. That rules out one allocation or a filling cache.
      - record: gpusleuth:out_of_memory_seconds
        expr: |
          300 * (gpusleuth:memory_used_bytes / gpusleuth:memory_used_ratio - gpusleuth:memory_used_bytes)
          / (gpusleuth:memory_growth_bytes:5m > 0)
          and gpusleuth:memory_growth_bytes:5m / gpusleuth:memory_growth_bytes:5m offset 5m >= 0.5 <= 2

      # This fires if the agent reports cause.leak, which rules out growing load, or else after half an hour of growth.
      - alert: GPUMemoryLeak
        expr: |
          gpusleuth:out_of_memory_seconds < scalar(gpusleuth:threshold:out_of_memory_seconds)
          and (
            gpusleuth:out_of_memory_seconds and on (job, instance) gpusleuth:fault{id="cause.leak"}
            or count_over_time(gpusleuth:out_of_memory_seconds[30m:1m]) >= 25
          )
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
          subject: *pci
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} will run out of memory in {{ $value | humanizeDuration }}
          description: *where
          runbook: docs/alerts.md#gpumemoryleak
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpumemoryleak'

      # A MIG instance has no GPU_UTIL.
      - record: gpusleuth:busy_ratio
        expr: |
          max by (job, instance, gpu, GPU_I_ID, pod, exported_pod, hpc_job) (
            DCGM_FI_DEV_GPU_UTIL_RATIO or DCGM_FI_DEV_GPU_UTIL / 100
            or DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO or DCGM_FI_PROF_GR_ENGINE_ACTIVE
          )

      # If `up` has the same pod label, that label names the agent's own pod and not a job.
      - alert: GPUAllocatedIdle
        expr: |
          gpusleuth:device
          and on (job, instance, gpu, GPU_I_ID)
            max by (job, instance, gpu, GPU_I_ID) (gpusleuth:busy_ratio) < scalar(gpusleuth:threshold:idle_ratio)
          and on (job, instance, gpu, GPU_I_ID) (
            gpusleuth:memory_used_bytes >= scalar(gpusleuth:threshold:allocated_bytes)
            or gpusleuth_gpu_process_memory_bytes >= scalar(gpusleuth:threshold:allocated_bytes)
            or gpusleuth_gpu_workload_info
            or gpusleuth:busy_ratio{hpc_job!=""}
            or gpusleuth:busy_ratio{exported_pod!=""}
            or (gpusleuth:busy_ratio{pod!=""} unless on (job, instance, pod) up)
          )
          unless on (job, instance, gpu) (
            DCGM_FI_DEV_ENC_UTIL > 0 or DCGM_FI_DEV_ENC_UTIL_RATIO > 0
            or DCGM_FI_DEV_DEC_UTIL > 0 or DCGM_FI_DEV_DEC_UTIL_RATIO > 0
          )
          unless on (job, instance, gpu, GPU_I_ID) gpusleuth_gpu_server_info
        for: 30m
        labels:
          severity: warning
          subject: *pci
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is allocated and does no work
          description: *where
          runbook: docs/alerts.md#gpuallocatedidle
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuallocatedidle'

      # ---- The agent itself

      - alert: GPUAgentDown
        expr: gpusleuth:agent_up == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: gpusleuth on {{ $labels.instance }} cannot be scraped
          description: *where
          runbook: docs/alerts.md#gpuagentdown
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuagentdown'

      - alert: GPUAgentDown
        expr: gpusleuth_snapshot_timestamp_seconds == gpusleuth_snapshot_timestamp_seconds offset 5m
        for: 5m
        labels:
          severity: critical
          reason: stalled
        annotations:
          summary: gpusleuth on {{ $labels.instance }} answers with old readings
          description: *where
          runbook: docs/alerts.md#gpuagentdown
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuagentdown'

      - alert: GPUAgentBlind
        expr: |
          (
            gpusleuth_devices_released == 1
            or gpusleuth_source_up{source=~"nvidia|amd"} == 0
            or gpusleuth_source_degraded{source=~"nvidia|amd"} == 1
          )
          unless on (job, instance) gpusleuth:fault{id="gpu.driver_error"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: gpusleuth on {{ $labels.instance }} does not read all GPUs ({{ or $labels.source "released" }})
          description: *where
          runbook: docs/alerts.md#gpuagentblind
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gpuagentblind'

      - alert: GPUThresholdsMissing
        expr: absent(gpusleuth:threshold:fault_seconds)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: thresholds.yml is not loaded, so most GPU alerts cannot fire
          runbook: docs/alerts.md#gputhresholdsmissing
          runbook_url: '{{ with query "gpusleuth:runbook" }}{{ . | first | label "url" }}{{ end }}#gputhresholdsmissing'
