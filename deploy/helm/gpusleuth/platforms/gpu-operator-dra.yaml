# NVIDIA's GPU Operator with a GPUCluster, whose DRA driver hands out the GPUs. It needs Kubernetes 1.34, and first:
#   kubectl label namespace gpusleuth resource.kubernetes.io/admin-access=true
nvidia:
  nodeLabels: [nvidia.com/gpu.deploy.dcgm-exporter-dra=true]
  runtimeClassName: ""
  adminClaim: true
amd:
  enabled: false
kubernetes:
  enableDRA: true
