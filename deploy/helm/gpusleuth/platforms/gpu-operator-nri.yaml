# For NVIDIA's GPU Operator with cdi.nriPluginEnabled. In that mode there is no RuntimeClass.
# Its plugin gives the GPUs only to pods in the Operator's namespace, so install the chart there. From toolkit 1.20 on,
# you may instead name the chart's namespace in NRI_MANAGEMENT_CDI_DEVICE_NAMESPACES of the Operator's toolkit.env.
nvidia:
  nodeLabels: [nvidia.com/gpu.deploy.dcgm-exporter=true]
  runtimeClassName: ""
  nri: true
  waitFor: /run/nvidia/validations/toolkit-ready
amd:
  enabled: false
