# For GKE Standard, with Google's driver and device plugin. Autopilot allows neither host paths nor privileged pods.
nvidia:
  nodeLabels: [cloud.google.com/gke-accelerator]
  # GKE has no NVIDIA runtime. Its installer leaves the driver in this folder.
  runtimeClassName: ""
  driverHostPath: /home/kubernetes/bin/nvidia
  # Google's device plugin waits for the same file.
  waitFor: /dev/nvidia-uvm
amd:
  enabled: false
kubernetes:
  gpuIdType: device-name

# Turn these on if you run the Prometheus Operator.
serviceMonitor:
  enabled: false
prometheusRule:
  enabled: false
