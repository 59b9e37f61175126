{{- $v := .Values }}
{{- $c := $v.controller | default dict }}
{{- if and (or $c.cordon $c.dryRun) (not $c.enabled) }}
{{- fail "controller.cordon and controller.dryRun need controller.enabled" }}
{{- end }}
{{- if $c.enabled }}
{{- $name := printf "%s-controller" (include "gpusleuth.fullname" . | trunc 52 | trimSuffix "-") }}
{{- $account := $c.serviceAccountName | default $name }}
{{- if eq $account (include "gpusleuth.serviceAccountName" .) }}
{{- fail "controller.serviceAccountName is the agents' account, and they must get no right to change nodes" }}
{{- end }}
{{- if and $v.webConfig.secretName (not (or $c.agents.tls $c.agents.credentialsKey)) }}
{{- fail "webConfig guards the agents, so the controller needs controller.agents.tls or controller.agents.credentialsKey" }}
{{- end }}
{{- if and (or $c.agents.caKey $c.agents.credentialsKey) (not $c.agents.secretName) }}
{{- fail "controller.agents.caKey and credentialsKey need controller.agents.secretName" }}
{{- end }}
{{- /* With a name of its own, so that neither the Service nor the controller takes its pod for an agent's. */}}
{{- $selector := dict "app.kubernetes.io/name" (printf "%s-controller" .Chart.Name) "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := include "gpusleuth.labelsWith" (list . $selector) }}

{{- if not $c.serviceAccountName }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
automountServiceAccountToken: false
{{- end }}

{{- if $v.rbac.create }}
{{- $nodeRules := list (dict "resource" "nodes" "verbs" (list "list")) }}
{{- $roles := list (dict "name" $name "namespace" .Release.Namespace "rules" (list (dict "resource" "pods" "verbs" (list "list")))) }}
{{- /* What lies outside the release's namespace has that in its name. */}}
{{- $wideName := printf "%s-%s" $name .Release.Namespace }}
{{- if not $c.dryRun }}
{{- $nodeRules = append $nodeRules (dict "resource" "nodes/status" "verbs" (list "patch")) }}
{{- if $c.cordon }}
{{- $nodeRules = append $nodeRules (dict "resource" "nodes" "verbs" (list "patch")) }}
{{- end }}
{{- /* The Events of nodes lie there. */}}
{{- $roles = append $roles (dict "name" $wideName "namespace" "default" "rules" (list (dict "resource" "events" "verbs" (list "create")))) }}
{{- end }}
{{- range append $roles (dict "name" $wideName "rules" $nodeRules) }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := pick . "name" "namespace" | merge (dict "labels" (fromYaml $labels)) | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- range .rules }}
  - apiGroups: [""]
    resources: [{{ .resource }}]
    verbs: {{ toJson .verbs }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  {{- /* Never two at once, each of which would count the cordons by itself. */}}
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $selector | nindent 8 }}
    spec:
      serviceAccountName: {{ $account }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- with $c.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with $v.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $c.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $c.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ include "gpusleuth.image" . | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - controller
            - --kubernetes
            - --namespace={{ .Release.Namespace }}
            - --pod-selector=app.kubernetes.io/name={{ .Chart.Name }},app.kubernetes.io/instance={{ .Release.Name }}
            - --agent-port={{ int $v.port }}
            {{- range $flag, $isSet := dict "act" $c.cordon "dry-run" $c.dryRun "agent-tls" $c.agents.tls }}
            {{- if $isSet }}
            - --{{ $flag }}
            {{- end }}
            {{- end }}
            {{- range $flag, $value := dict "confirm-after" $c.confirmAfter "return-after" $c.returnAfter "max-out" $c.maxOutPercent "max-faults" $c.maxFaults "fault-window" $c.faultWindow "agent-tls-name" $c.agents.serverName }}
            {{- with $value }}
            - --{{ $flag }}={{ include "gpusleuth.flagValue" . }}
            {{- end }}
            {{- end }}
            {{- with $c.agents.caKey }}
            - --ca-file=/etc/gpusleuth-agents/{{ . }}
            {{- end }}
            {{- with $c.agents.credentialsKey }}
            - --token-file=/etc/gpusleuth-agents/{{ . }}
            {{- end }}
            {{- range $c.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- /* The image asks NVIDIA's runtime for all GPUs, and a broken one would keep this pod from starting. */}}
            - name: NVIDIA_VISIBLE_DEVICES
              value: void
          resources:
            {{- toYaml $c.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      {{- with $c.agents.secretName }}
          volumeMounts:
            - name: agents
              mountPath: /etc/gpusleuth-agents
              readOnly: true
      volumes:
        - name: agents
          secret:
            secretName: {{ . | quote }}
      {{- end }}
{{- end }}
