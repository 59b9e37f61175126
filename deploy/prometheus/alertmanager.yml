# An example that sends one message for each node, and suppresses alerts that only follow from another alert.
# Replace the receivers with your own.
route:
  receiver: ticket
  group_by: [instance]
  group_wait: 30s
  # Keep this shorter than the shortest alert. Otherwise an alert that joins a node's group could end before it is sent.
  group_interval: 1m
  repeat_interval: 4h
  routes:
    - matchers: [severity="info"]
      receiver: nobody
    - matchers: [severity="critical"]
      receiver: page

receivers:
  - name: nobody
  - name: page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket

# A warning never hides a critical alert.
inhibit_rules:
  # A lost GPU suppresses its other alerts, except for its Xids and memory errors, which explain why it was lost.
  - source_matchers: [alertname="GPULost", severity="critical"]
    target_matchers: ['alertname=~"GPUFrozen|GPUDriverError|GPUNeedsReset|GPUPCIeDegraded|GPUPCIeErrors"']
    equal: [instance, subject]

  # These Xids only repeat what the other alert says.
  - source_matchers: [alertname="GPULost", severity="critical"]
    target_matchers: [alertname="GPUXIDErrors", code="79"]
    equal: [instance, subject]

  - source_matchers: [alertname="GPUUncorrectableECC", severity="critical"]
    target_matchers: [alertname="GPUXIDErrors", 'code=~"48|94|95"']
    equal: [instance, subject]

  # A lost GPU or a failed driver also takes down the links of the other GPUs, and stops their job.
  - source_matchers: ['alertname=~"GPULost|GPUDriverError"', severity="critical"]
    target_matchers: ['alertname=~"GPUInterconnectFault|GPUAllocatedIdle|GPUAgentBlind"']
    equal: [instance]

  - source_matchers: ['alertname=~"GPUXIDErrors|GPUUncorrectableECC|GPURowRemapFailed"', severity="critical"]
    target_matchers: [alertname="GPUNeedsReset"]
    equal: [instance, subject]

  - source_matchers: [alertname="GPUThermalSlowdown"]
    target_matchers: [alertname="HighGPUTemperature"]
    equal: [instance, subject]

  - source_matchers: ['alertname=~"GPUThermalSlowdown|HighGPUTemperature"']
    target_matchers: [id="gpu.hot", severity="warning"]
    equal: [instance, subject]

  - source_matchers: [severity="critical"]
    target_matchers: [severity="warning"]
    equal: [instance, subject, alertname]
