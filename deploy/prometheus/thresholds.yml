# The limits of alerts.yml. Change a number and reload Prometheus.
groups:
  - name: gpusleuth-thresholds
    rules:
      # Memory in use, as a share of what programs can have.
      - record: gpusleuth:threshold:memory_ratio
        expr: 0.95
      # Memory that moves by no more than this share counts as flat.
      - record: gpusleuth:threshold:memory_flat_ratio
        expr: 0.005
      # A leak warns once it has less time left than this.
      - record: gpusleuth:threshold:out_of_memory_seconds
        expr: 6 * 3600

      # NVIDIA's sensor, and AMD's edge sensor.
      - record: gpusleuth:threshold:temperature_celsius
        expr: 85
      # AMD's junction sensor, at the hottest spot of the die.
      - record: gpusleuth:threshold:junction_temperature_celsius
        expr: 100

      # A GPU is idle below this share of time at work,
      - record: gpusleuth:threshold:idle_ratio
        expr: 0.02
      # and allocated from this much memory in use. A driver or a desktop takes less.
      - record: gpusleuth:threshold:allocated_bytes
        expr: 2 ^ 30

      # An Xid is news for this long.
      - record: gpusleuth:threshold:xid_seconds
        expr: 300
      # A fault must hold for more than this much of the last 5 minutes,
      - record: gpusleuth:threshold:fault_seconds
        expr: 60
      # and a slowdown or a degraded link for more than this. Both must be under 300.
      - record: gpusleuth:threshold:slowdown_seconds
        expr: 120
      # After a boot, drivers, Fabric Manager and links get this long to come up.
      - record: gpusleuth:threshold:boot_seconds
        expr: 600

      # The address of your own copy of docs/alerts.md. Without one, alerts link to /runbook on one of the agents.
      - record: gpusleuth:setting:runbook
        expr: 1
        labels:
          url: ""
