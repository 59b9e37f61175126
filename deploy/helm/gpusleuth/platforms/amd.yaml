# AMD Instinct nodes, with AMD's GPU Operator or with Node Feature Discovery alone. No runtime and no ROCm is needed.
nvidia:
  enabled: false
amd:
  nodeLabels:
    - feature.node.kubernetes.io/amd-gpu=true
    - feature.node.kubernetes.io/amd-vgpu=true
    # AMD's processing accelerators and display controllers, as Node Feature Discovery names them
    - feature.node.kubernetes.io/pci-1200_1002.present=true
    - feature.node.kubernetes.io/pci-0380_1002.present=true
  # For partitions and each process's memory
  privileged: true
