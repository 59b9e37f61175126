# NVIDIA's GPU Operator as it is by default, with the RuntimeClass "nvidia".
nvidia:
  # The Operator changes this label to clear a node for a new driver, so the agent leaves and returns with its own pods.
  # Nodes whose GPUs go to virtual machines lack it.
  nodeLabels: [nvidia.com/gpu.deploy.dcgm-exporter=true]
  waitFor: /run/nvidia/validations/toolkit-ready
amd:
  enabled: false

# From version 26.7 the Operator also waits for the pods that select this label.
# nodeSelector:
#   nvidia.com/gpu.deploy.client: "true"
