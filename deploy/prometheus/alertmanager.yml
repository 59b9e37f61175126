# An example: one message for each node, without the alerts that only follow from another. Put your own receivers in.
route:
  receiver: ticket
  group_by: [instance]
  group_wait: 30s
  # Shorter than the briefest alert, or one that joins a node's group could end unsent.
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
  # What else is wrong with a lost GPU can wait. Its Xid and its memory errors say why it was lost, and stay.
  - source_matchers: [alertname="GPULost", severity="critical"]
    target_matchers: ['alertname=~"GPUFrozen|GPUDriverError|GPUNeedsReset|GPUPCIeDegraded|GPUPCIeErrors"']
    equal: [instance, subject]

  # These Xids only say again what the other alert says.
  - source_matchers: [alertname="GPULost", severity="critical"]
    target_matchers: [alertname="GPUXIDErrors", code="79"]
    equal: [instance, subject]

  - source_matchers: [alertname="GPUUncorrectableECC", severity="critical"]
    target_matchers: [alertname="GPUXIDErrors", 'code=~"48|94|95"']
    equal: [instance, subject]

  # It takes its peers' links down, and their job stops.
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
