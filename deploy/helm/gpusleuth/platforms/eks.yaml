# For EKS with the NVIDIA images of Amazon Linux 2023 or Bottlerocket, and without the GPU Operator.
nvidia:
  nodeLabels:
    # Amazon Linux sets this from Kubernetes 1.35 on. Add it to any other managed node group yourself.
    - nvidia.com/gpu.present=true
    # Auto Mode and Karpenter set these.
    - eks.amazonaws.com/instance-gpu-manufacturer=nvidia
    - karpenter.k8s.aws/instance-gpu-manufacturer=nvidia
  # NVIDIA's runtime is the default on these images, and there is no RuntimeClass for it.
  runtimeClassName: ""
  # Bottlerocket ignores NVIDIA_VISIBLE_DEVICES in unprivileged containers.
  privileged: true
amd:
  enabled: false

# Turn these on if you run the Prometheus Operator.
serviceMonitor:
  enabled: false
prometheusRule:
  enabled: false
