# The thresholds that alerts.yml uses. To change one, edit its number and reload Prometheus.
groups:
  - name: gpusleuth-thresholds
    rules:
      # GPU memory counts as full above this fraction of the memory that programs can use.
      - record: gpusleuth:threshold:memory_ratio
        expr: 0.95
      # Memory use counts as flat if it changes by no more than this fraction.
      - record: gpusleuth:threshold:memory_flat_ratio
        expr: 0.005
      # A leak raises a warning if the memory will run out within this time.
      - record: gpusleuth:threshold:out_of_memory_seconds
        expr: 6 * 3600

      # The highest temperature for NVIDIA's sensor and for AMD's edge sensor.
      - record: gpusleuth:threshold:temperature_celsius
        expr: 85
      # The highest temperature for AMD's junction sensor, which is at the hottest spot of the die.
      - record: gpusleuth:threshold:junction_temperature_celsius
        expr: 100

      # A GPU counts as idle if it is busy for less than this fraction of the time.
      - record: gpusleuth:threshold:idle_ratio
        expr: 0.02
      # A GPU counts as allocated if this much memory is in use. A driver or a desktop uses less.
      - record: gpusleuth:threshold:allocated_bytes
        expr: 2 ^ 30

      # An Xid counts as recent for this long.
      - record: gpusleuth:threshold:xid_seconds
        expr: 300
      # A fault must be present for more than this many of the last 300 seconds. Keep it below 300.
      - record: gpusleuth:threshold:fault_seconds
        expr: 60
      # The same for a slowdown or a degraded link. Keep it below 300.
      - record: gpusleuth:threshold:slowdown_seconds
        expr: 120
      # After a boot, drivers, Fabric Manager and links get this long to come up.
      - record: gpusleuth:threshold:boot_seconds
        expr: 600

      # Set url to the address of your own copy of docs/alerts.md. If it is empty, alerts link to an agent's /runbook.
      - record: gpusleuth:setting:runbook
        expr: 1
        labels:
          url: ""
