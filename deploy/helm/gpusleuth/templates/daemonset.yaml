{{- $v := .Values }}
{{- if not (or $v.nvidia.enabled $v.amd.enabled) }}
{{- fail "nvidia.enabled and amd.enabled are both false, so no node would get an agent" }}
{{- end }}
{{- if and $v.nvidia.enabled $v.amd.enabled (not $v.nvidia.nodeLabels) }}
{{- fail "an empty nvidia.nodeLabels takes every node, and that pod reads AMD GPUs too: set amd.enabled=false" }}
{{- end }}
{{- if and $v.nvidia.enabled (gt (list $v.nvidia.runtimeClassName $v.nvidia.driverHostPath $v.nvidia.nri $v.nvidia.adminClaim | compact | len) 1) }}
{{- fail "set only one of nvidia.runtimeClassName, driverHostPath, nri and adminClaim" }}
{{- end }}
{{- $hasConfig := or $v.counters $v.watchGroups }}
{{- $mapsProcesses := and $v.kubernetes.enabled $v.hostPID }}
{{- $readsKernelLog := ne $v.kernelLog "none" }}

{{- range $vendor := list "nvidia" "amd" }}
{{- $nodes := get $v $vendor }}
{{- if $nodes.enabled }}
{{- $isNvidia := eq $vendor "nvidia" }}
{{- $privileged := or $nodes.privileged $nodes.driverHostPath (eq $v.kernelLog "privileged") }}
{{- $capabilities := compact (list ($readsKernelLog | ternary "SYSLOG" "") (and $isNvidia $nodes.migMonitor | ternary "SYS_ADMIN" "")) }}
{{- /* Kubernetes gives capabilities to no user but root. */}}
{{- $needsRoot := or $privileged $capabilities $v.kubernetes.enabled $v.history.hostPath }}
{{- $taken := and (not $isNvidia) $v.nvidia.enabled | ternary $v.nvidia.nodeLabels list }}
{{- $excluded := concat $taken ($nodes.excludedNodeLabels | default list) }}
{{- $annotations := deepCopy ($v.podAnnotations | default dict) }}
{{- if $nodes.nri }}
{{- $_ := set $annotations "nvidia.cdi.k8s.io/container.gpusleuth" "management.nvidia.com/gpu=all" }}
{{- end }}
{{- $resources := deepCopy ($v.resources | default dict) }}
{{- if $nodes.adminClaim }}
{{- $_ := set $resources "claims" (list (dict "name" "admin-gpus")) }}
{{- end }}
{{- $component := dict "app.kubernetes.io/component" $vendor }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "gpusleuth.fullname" $ }}-{{ $vendor }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gpusleuth.labelsWith" (list $ $component) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gpusleuth.selectorLabels" $ | nindent 6 }}
      {{- toYaml $component | nindent 6 }}
  updateStrategy:
    {{- toYaml $v.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- merge (include "gpusleuth.selectorLabels" $ | fromYaml) $component $v.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gpusleuth.serviceAccountName" $ }}
      automountServiceAccountToken: {{ include "gpusleuth.apiRules" $ | empty | not }}
      enableServiceLinks: false
      hostPID: {{ $v.hostPID }}
      {{- /* The history's file is named after the host name, which would otherwise change with every pod. */}}
      hostname: gpusleuth
      {{- with $nodes.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      {{- with $v.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with $v.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "gpusleuth.nodeTerms" (dict "any" $nodes.nodeLabels "none" $excluded) | fromJsonArray }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- toYaml . | nindent 14 }}
      {{- end }}
      {{- with $v.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        {{- mergeOverwrite (dict "seccompProfile" (dict "type" "RuntimeDefault")) $v.podSecurityContext | toYaml | nindent 8 }}
      {{- if $nodes.adminClaim }}
      {{- /* The agent knows a claim of this name for a monitor's, and counts its pod as no GPU's workload. */}}
      resourceClaims:
        - name: admin-gpus
          resourceClaimTemplateName: {{ include "gpusleuth.fullname" $ }}
      {{- end }}
      {{- with $nodes.waitFor }}
      initContainers:
        - name: wait-for-driver
          image: {{ include "gpusleuth.image" $ | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          command:
            - sh
            - -c
            - until [ -e "$0" ]; do echo "Waiting for the node's $1"; sleep 5; done
            - {{ printf "/awaited/%s" (base .) | quote }}
            - {{ . | quote }}
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              value: void
          resources:
            {{- toYaml $v.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if $privileged }}
            {{- /* SELinux hides the node's files from any other container. */}}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            {{- end }}
          volumeMounts:
            - name: awaited
              mountPath: /awaited
              readOnly: true
      {{- end }}
      containers:
        - name: gpusleuth
          image: {{ include "gpusleuth.image" $ | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            {{- include "gpusleuth.args" $ | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- /* As variables, these also reach a command of `kubectl exec`. */}}
            - name: GPUSLEUTH_ROOT
              value: /host
            - name: GPUSLEUTH_DATA_DIR
              value: /var/lib/gpusleuth
            {{- if $isNvidia }}
            - name: NVIDIA_VISIBLE_DEVICES
              value: {{ if or $nodes.driverHostPath $nodes.nri $nodes.adminClaim }}void{{ else }}all{{ end }}
            {{- if $nodes.driverHostPath }}
            - name: LD_LIBRARY_PATH
              value: /usr/local/nvidia/lib64
            {{- end }}
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: utility
            {{- if $nodes.migMonitor }}
            - name: NVIDIA_MIG_MONITOR_DEVICES
              value: all
            {{- end }}
            {{- end }}
            {{- with $v.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ int $v.port }}
          {{- range $probe := list "startupProbe" "readinessProbe" "livenessProbe" }}
          {{ $probe }}:
            {{- /* The kubelet has neither a password nor a client certificate. */}}
            {{- if $v.webConfig.secretName }}
            tcpSocket:
              port: metrics
            {{- else }}
            httpGet:
              path: /health
              port: metrics
            {{- end }}
            {{- with get $v $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            runAsNonRoot: {{ not $needsRoot }}
            {{- if $needsRoot }}
            runAsUser: 0
            {{- end }}
            {{- if $privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              {{- with $capabilities }}
              add: {{ toJson . }}
              {{- end }}
            {{- end }}
          volumeMounts:
            {{- range list "proc" "sys" }}
            - name: {{ . }}
              mountPath: /host/{{ . }}
              readOnly: true
              {{- /* Otherwise what is mounted below, such as the cgroups, stays writable. */}}
              {{- if semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version }}
              recursiveReadOnly: IfPossible
              {{- end }}
            {{- end }}
            - name: data
              mountPath: /var/lib/gpusleuth
            {{- if $nodes.driverHostPath }}
            - name: driver
              mountPath: /usr/local/nvidia
              readOnly: true
            {{- end }}
            {{- if $readsKernelLog }}
            - name: kmsg
              mountPath: /host/dev/kmsg
              readOnly: true
            {{- end }}
            {{- if $v.kubernetes.enabled }}
            {{- /* The folder, since the kubelet makes a new socket when it restarts. */}}
            - name: pod-resources
              mountPath: /var/lib/kubelet/pod-resources
              readOnly: true
            {{- end }}
            {{- if $mapsProcesses }}
            - name: container-names
              mountPath: /host/var/log/containers
              readOnly: true
            {{- end }}
            {{- if $hasConfig }}
            - name: config
              mountPath: /etc/gpusleuth
              readOnly: true
            {{- end }}
            {{- if $v.webConfig.secretName }}
            - name: web-config
              mountPath: /etc/gpusleuth-web
              readOnly: true
            {{- end }}
            {{- with $v.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- range list "proc" "sys" }}
        - name: {{ . }}
          hostPath:
            path: /{{ . }}
            type: Directory
        {{- end }}
        - name: data
          {{- with $v.history.hostPath }}
          hostPath:
            path: {{ . | quote }}
            type: DirectoryOrCreate
          {{- else }}
          {{- /* Over this the pod is evicted, so it lies well above the agent's own bound. */}}
          emptyDir:
            sizeLimit: {{ mul $v.history.sizeMiB 2 | add 64 }}Mi
          {{- end }}
        {{- with $nodes.driverHostPath }}
        - name: driver
          hostPath:
            path: {{ . | quote }}
            type: Directory
        {{- end }}
        {{- with $nodes.waitFor }}
        - name: awaited
          hostPath:
            path: {{ dir . | quote }}
            type: DirectoryOrCreate
        {{- end }}
        {{- if $readsKernelLog }}
        - name: kmsg
          hostPath:
            path: /dev/kmsg
            type: CharDevice
        {{- end }}
        {{- if $v.kubernetes.enabled }}
        - name: pod-resources
          hostPath:
            path: {{ $v.kubernetes.podResourcesDir | quote }}
            type: Directory
        {{- end }}
        {{- if $mapsProcesses }}
        - name: container-names
          hostPath:
            path: /var/log/containers
            type: Directory
        {{- end }}
        {{- if $hasConfig }}
        - name: config
          configMap:
            name: {{ include "gpusleuth.fullname" $ }}
        {{- end }}
        {{- with $v.webConfig.secretName }}
        - name: web-config
          secret:
            secretName: {{ . | quote }}
        {{- end }}
        {{- with $v.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
