# docs/kubernetes.md explains the installation and the privileges. The folder platforms has the values for GKE, EKS,
# the modes of the GPU Operator, and AMD nodes.

# No image is published. Build one, push it where your nodes can pull it, and name it here.
image:
  repository: gpusleuth
  # Default: the chart's appVersion. A digest such as sha256:... overrides it.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""

# ---- Nodes. Each vendor has a DaemonSet, since only NVIDIA's nodes have NVIDIA's runtime.

nvidia:
  enabled: true
  # A node with any one of these, as KEY=VALUE or KEY, gets a pod. An empty list takes every node.
  nodeLabels:
    - nvidia.com/gpu.present=true
    - feature.node.kubernetes.io/pci-10de.present=true
    - feature.node.kubernetes.io/pci-0300_10de.present=true
    - feature.node.kubernetes.io/pci-0302_10de.present=true
  # A node with any one of these gets none. The GPU Operator gives the GPUs of such nodes to virtual machines.
  excludedNodeLabels:
    - nvidia.com/gpu.deploy.vfio-manager
    - nvidia.com/gpu.deploy.vgpu-manager
  # The runtime that puts NVML into the container. Empty where it is the nodes' default.
  runtimeClassName: nvidia
  # Three other ways to NVML, for an empty runtimeClassName.
  # The node's folder whose lib64 holds the driver's libraries. It makes the container privileged.
  driverHostPath: ""
  # Ask the NRI plugin of NVIDIA's container toolkit.
  nri: false
  # Claim all GPUs from NVIDIA's DRA driver with admin access, which takes none from the jobs.
  adminClaim: false
  # The agent starts when this file of the node exists. A container that starts before the driver never gets it.
  waitFor: ""
  # Lets NVML read across MIG instances. NVIDIA's runtime grants that only with CAP_SYS_ADMIN, so this adds it.
  migMonitor: false
  # For a runtime that ignores NVIDIA_VISIBLE_DEVICES in unprivileged containers.
  privileged: false

amd:
  enabled: true
  # As above. A node that matches both lists gets only NVIDIA's pod, which reads both vendors.
  nodeLabels:
    - feature.node.kubernetes.io/amd-gpu=true
    - feature.node.kubernetes.io/amd-vgpu=true
  # amdgpu shows partitions and each process's memory only to a container that may open the GPU.
  privileged: false

# Nodes must match this as well.
nodeSelector:
  kubernetes.io/os: linux
# Every taint, since a node that is tainted for a fault is the one to watch.
tolerations:
  - operator: Exists
priorityClassName: ""

# ---- Privileges

# /dev/kmsg is the only source of Xids 79, 119 and 120, of SXids, of PCIe errors and of amdgpu's faults.
#   privileged  the container is privileged, which is all that opens the device on a stock cluster
#   syslog      only CAP_SYSLOG is added; a device plugin or an NRI plugin of yours must admit the device
#   none        it is not mounted, and those faults are missed
kernelLog: privileged

# Lets the agent see the processes on a GPU, and so split a shared one among its pods.
hostPID: true

# Added to the pod's, such as seLinuxOptions.
podSecurityContext: {}

# ---- Whose job it is

kubernetes:
  # The pod, namespace and container labels. The kubelet's socket is root's, so the agent then runs as user 0.
  enabled: true
  podResourcesDir: /var/lib/kubelet/pod-resources
  # uid (default) or device-name
  gpuIdType: ""
  # Further resources that are NVIDIA GPUs, such as nvidia.com/gpu.shared
  nvidiaResourceNames: []
  # Pod labels to bill by, such as [team]. Set history.hostPath too. These four need `get` on pods.
  costLabels: []
  enablePodLabels: false
  enablePodUID: false
  virtualGPUs: false
  # The pod labels to export. Empty: all.
  podLabelAllowlistRegex: []
  # This needs `list` on resourceslices.
  enableDRA: false

# The role is made only if an option above needs it.
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# ---- The agent. An empty value leaves its own default, which docs/flags.md gives.

port: 9400
# Such as 5s, or milliseconds
collectInterval: ""
# classic, 4.8.3 or 4.9; several for a migration. The dashboards need classic among them.
dialects: []
# Who may see the page: loopback (kubectl port-forward), all or "off"
page: ""
# Findings that are not to count, such as gpu.xid:94
ignore: []

# The text of a counters file: --set-file counters=my-counters.csv
counters: ""
watchGroups: []
#  - name: training
#    gpus: 0-3
#    interval: 500ms
#    limits: {temperature: 83, power: {min: 60}}

history:
  # 0 keeps none.
  sizeMiB: 256
  # A folder on the node, such as /var/lib/gpusleuth. Without one, the history and the bill end with the pod.
  hostPath: ""

# TLS and authentication: a Secret of yours with Prometheus's web configuration file and the files that it names.
# It is mounted at /etc/gpusleuth-web.
webConfig:
  secretName: ""
  key: web-config.yml

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Never a GPU: that would take one from the jobs, and hide the others.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

# Timing only. The chart chooses between HTTP and TCP.
startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
readinessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
livenessProbe: {periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}

updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

podLabels: {}
podAnnotations: {}

# ---- Node conditions, Events and cordons. docs/acting.md has the rules.

controller:
  # One pod that shows the findings as node conditions and Events. The agents get no right to change nodes.
  enabled: false
  # It also cordons a node with a critical fault, and uncordons it when it is repaired.
  cordon: false
  # It only logs what it would cordon, and gets no right to write.
  dryRun: false
  # An empty value leaves the default: 30s, 5m, 10, 3 and 24h.
  confirmAfter: ""
  returnAfter: ""
  maxOutPercent: ""
  maxFaults: ""
  faultWindow: ""
  # For agents behind webConfig. The Secret holds what caKey and credentialsKey name.
  agents:
    tls: false
    # A name in their certificate, since pods are asked by address
    serverName: ""
    secretName: ""
    caKey: ""
    # USER:PASSWORD
    credentialsKey: ""
  # Default: one of its own, which the chart makes. Never the agents'.
  serviceAccountName: ""
  extraArgs: []
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
    limits:
      memory: 512Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""

# ---- Prometheus and Grafana

service:
  annotations: {}

# This and prometheusRule need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: true
  # What your Prometheus selects by, such as release: kube-prometheus-stack
  labels: {}
  # The alert rules need a minute or less.
  interval: 15s
  # true: pod, namespace and container name the workload, and are absent on a free GPU.
  # false: they name the agent, and the workload is exported_pod and so on, as with dcgm-exporter's defaults.
  honorLabels: true
  # For webConfig, as in a ServiceMonitor's endpoint.
  scheme: http
  tlsConfig: {}
  basicAuth: {}
  relabelings: []
  metricRelabelings: []

prometheusRule:
  enabled: true
  labels: {}
  # Limits of deploy/prometheus/thresholds.yml by their last word, such as temperature_celsius: 80
  thresholds: {}
  # Names of alerts to leave out
  disabledAlerts: []
  # Added to every alert, for routing. Not severity, which most alerts take from their finding.
  alertLabels: {}
  # Where alerts link to: your copy of docs/alerts.md, or the agents' /runbook behind an Ingress. Default: the Service's
  runbookUrl: ""

# A ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: true
  # Default: the release's
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
