# For NVIDIA's GPU Operator with a GPUCluster, where a DRA driver allocates the GPUs. It needs Kubernetes 1.34.
# Before you install the chart, label its namespace:
#   kubectl label namespace gpusleuth resource.kubernetes.io/admin-access=true
nvidia:
  nodeLabels: [nvidia.com/gpu.deploy.dcgm-exporter-dra=true]
  runtimeClassName: ""
  adminClaim: true
amd:
  enabled: false
kubernetes:
  enableDRA: true
