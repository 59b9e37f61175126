# For AMD Instinct nodes that are labelled by AMD's GPU Operator or by Node Feature Discovery.
# The agent needs neither a special container runtime nor ROCm.
nvidia:
  enabled: false
amd:
  nodeLabels:
    - feature.node.kubernetes.io/amd-gpu=true
    - feature.node.kubernetes.io/amd-vgpu=true
    # AMD's processing accelerators and display controllers, as Node Feature Discovery names them
    - feature.node.kubernetes.io/pci-1200_1002.present=true
    - feature.node.kubernetes.io/pci-0380_1002.present=true
  # The agent needs this to see partitions and each process's memory.
  privileged: true
