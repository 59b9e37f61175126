# docs/kubernetes.md explains the installation and the privileges. The folder platforms/ has values files for GKE, EKS,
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

# ---- Nodes. Each vendor has its own DaemonSet, because only NVIDIA nodes have NVIDIA's container runtime.

nvidia:
  enabled: true
  # A node gets a pod if it has any of these labels, given as KEY=VALUE or KEY. An empty list selects every node.
  nodeLabels:
    - nvidia.com/gpu.present=true
    - feature.node.kubernetes.io/pci-10de.present=true
    - feature.node.kubernetes.io/pci-0300_10de.present=true
    - feature.node.kubernetes.io/pci-0302_10de.present=true
  # A node with any of these labels gets no pod. The GPU Operator passes the GPUs of such nodes to virtual machines.
  excludedNodeLabels:
    - nvidia.com/gpu.deploy.vfio-manager
    - nvidia.com/gpu.deploy.vgpu-manager
  # The runtime class that puts NVML into the container. Leave it empty if NVIDIA's runtime is the nodes' default.
  runtimeClassName: nvidia
  # The next three values are other ways to get NVML. Set at most one, and only if runtimeClassName is empty.
  # A folder on the node whose lib64 contains the driver's libraries. Setting it makes the container privileged.
  driverHostPath: ""
  # Gets the driver from the NRI plugin of NVIDIA's container toolkit.
  nri: false
  # Claims all GPUs from NVIDIA's DRA driver with admin access, which takes no GPU away from jobs.
  adminClaim: false
  # The agent waits until this file exists on the node. A container that starts before the driver never gets the driver.
  waitFor: ""
  # Lets NVML read across MIG instances. This adds CAP_SYS_ADMIN, which NVIDIA's runtime requires for that.
  migMonitor: false
  # Set this if your runtime ignores NVIDIA_VISIBLE_DEVICES in unprivileged containers.
  privileged: false

amd:
  enabled: true
  # Works like nvidia.nodeLabels. A node that matches both lists gets only the NVIDIA pod, which reads both vendors.
  nodeLabels:
    - feature.node.kubernetes.io/amd-gpu=true
    - feature.node.kubernetes.io/amd-vgpu=true
  # Set this to see partitions and each process's memory. amdgpu shows them only to a container that may open the GPU.
  privileged: false

# Nodes must match this selector as well as the labels above.
nodeSelector:
  kubernetes.io/os: linux
# The pods tolerate every taint, because a node that is tainted for a fault needs monitoring most.
tolerations:
  - operator: Exists
priorityClassName: ""

# ---- Privileges

# /dev/kmsg is the only source of Xids 79, 119 and 120, of SXids, of PCIe errors and of amdgpu's faults.
#   privileged  The container is privileged. On a standard cluster, that is the only way to open the device.
#   syslog      Only CAP_SYSLOG is added. Your own device plugin or NRI plugin must allow the device.
#   none        The device is not mounted, so the agent misses those faults.
kernelLog: privileged

# Lets the agent see the processes on each GPU. It needs them to split a shared GPU among its pods.
hostPID: true

# Extra settings for the pod's security context, such as seLinuxOptions.
podSecurityContext: {}

# ---- Which pod uses each GPU

kubernetes:
  # Adds the labels pod, namespace and container. Only root may use the kubelet's socket, so the agent runs as user 0.
  enabled: true
  podResourcesDir: /var/lib/kubelet/pod-resources
  # The kind of GPU id that the device plugin uses: uid (default) or device-name.
  gpuIdType: ""
  # Additional resource names that stand for NVIDIA GPUs, such as nvidia.com/gpu.shared.
  nvidiaResourceNames: []
  # Each of the next four values makes the chart grant `get` on pods.
  # The pod labels by which the bill is broken down, such as [team]. Also set history.hostPath, to keep the bill.
  costLabels: []
  # Adds each pod's labels to the metrics of its GPUs.
  enablePodLabels: false
  # Adds the label pod_uid.
  enablePodUID: false
  # Exports a copy of a time-sliced GPU's series for each pod.
  virtualGPUs: false
  # Regular expressions that choose which pod labels to export. An empty list exports all of them.
  podLabelAllowlistRegex: []
  # Finds the pods of GPUs that are allocated through DRA. This makes the chart grant `list` on resourceslices.
  enableDRA: false

# The role is created only if one of the values above needs it.
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# ---- The agent. For an empty value, the agent uses its own default, which docs/flags.md lists.

port: 9400
# How often the metrics are updated: a duration such as 5s, or a number of milliseconds.
collectInterval: ""
# Which dcgm-exporter version's names to use: classic, 4.8.3 or 4.9. List several during a migration.
# For the dashboards, the list must include classic.
dialects: []
# Who may see the web page: loopback (which includes kubectl port-forward), all or "off".
page: ""
# Findings to ignore, such as gpu.xid:94.
ignore: []

# The contents of a counters file. Set it with --set-file counters=my-counters.csv.
counters: ""
# Sets of GPUs with limits of your own. docs/agent.md describes the keys.
watchGroups: []
#  - name: training
#    gpus: 0-3
#    interval: 500ms
#    limits: {temperature: 83, power: {min: 60}}

history:
  # The largest size of the history. 0 turns the history off.
  sizeMiB: 256
  # A folder on the node, such as /var/lib/gpusleuth. Without it, the history and the bill are deleted with the pod.
  hostPath: ""

# For TLS and authentication, name a Secret that contains Prometheus's web configuration file and the files that it
# refers to. The Secret is mounted at /etc/gpusleuth-web.
webConfig:
  secretName: ""
  key: web-config.yml

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Do not request a GPU here. That would take one GPU away from jobs, and hide the others from the agent.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

# Set only the timing of the probes here. The chart chooses between HTTP and TCP probes.
startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
readinessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
livenessProbe: {periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}

updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

podLabels: {}
podAnnotations: {}

# ---- Node conditions, Events and cordons. docs/acting.md explains the rules.

controller:
  # Runs one pod that shows the findings as node conditions and Events. The agents get no permission to change nodes.
  enabled: false
  # Makes the controller cordon a node that has a critical fault, and uncordon it when it is repaired.
  cordon: false
  # Makes the controller only log what it would cordon. It then gets no permission to write.
  dryRun: false
  # How long a fault must last before the node is cordoned. Default: 30s.
  confirmAfter: ""
  # How long the checks must pass before the node is uncordoned. Default: 5m.
  returnAfter: ""
  # The largest percentage of the GPU nodes that the controller keeps cordoned. Default: 10.
  maxOutPercent: ""
  # A node that is cordoned maxFaults times within faultWindow stays cordoned. Defaults: 3 and 24h.
  maxFaults: ""
  faultWindow: ""
  # Set these if the agents use webConfig. caKey and credentialsKey are keys in the Secret that secretName names.
  agents:
    tls: false
    # A name in the agents' certificate. It is needed because the controller connects to the pods by IP address.
    serverName: ""
    secretName: ""
    caKey: ""
    # The value under this key must have the form USER:PASSWORD.
    credentialsKey: ""
  # By default the chart creates a service account for the controller. It must not be the agents' account.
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

# serviceMonitor and prometheusRule need the CRDs of the Prometheus Operator.
serviceMonitor:
  enabled: true
  # The labels by which your Prometheus selects ServiceMonitors, such as release: kube-prometheus-stack.
  labels: {}
  # The scrape interval. The alert rules need one minute or less.
  interval: 15s
  # If true, the labels pod, namespace and container name the pod that uses the GPU, and are absent on a free GPU.
  # If false, they name the agent's pod, and the GPU's user is in exported_pod and so on, as with dcgm-exporter.
  honorLabels: true
  # Set the next three if the agents use webConfig. They have the same meaning as in a ServiceMonitor's endpoint.
  scheme: http
  tlsConfig: {}
  basicAuth: {}
  relabelings: []
  metricRelabelings: []

prometheusRule:
  enabled: true
  labels: {}
  # Overrides for deploy/prometheus/thresholds.yml. Use the last part of each name, as in temperature_celsius: 80.
  thresholds: {}
  # The names of alerts to leave out.
  disabledAlerts: []
  # Labels to add to every alert, for routing. You cannot set severity, because most alerts take it from their finding.
  alertLabels: {}
  # The runbook that alerts link to: your copy of docs/alerts.md, or the agents' /runbook behind an Ingress.
  # By default they link to /runbook at the address of the chart's Service.
  runbookUrl: ""

# Creates a ConfigMap for each dashboard, which Grafana's sidecar can load.
dashboards:
  enabled: true
  # The namespace for the ConfigMaps. Default: the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
