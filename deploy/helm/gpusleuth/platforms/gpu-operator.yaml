# For NVIDIA's GPU Operator with its default settings, which provide the RuntimeClass "nvidia".
nvidia:
  # Before a driver upgrade, the Operator changes this label to remove its pods from the node. By selecting the label,
  # the agent leaves and returns together with those pods. Nodes whose GPUs go to virtual machines do not have it.
  nodeLabels: [nvidia.com/gpu.deploy.dcgm-exporter=true]
  waitFor: /run/nvidia/validations/toolkit-ready
amd:
  enabled: false

# From version 26.7 the Operator also waits for the pods that select this label.
# nodeSelector:
#   nvidia.com/gpu.deploy.client: "true"
