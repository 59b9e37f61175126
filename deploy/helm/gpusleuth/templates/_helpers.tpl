{{/* Short enough for the longest suffix within 63 characters. */}}
{{- define "gpusleuth.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 56 | trimSuffix "-" -}}
{{- end }}

{{- define "gpusleuth.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpusleuth.labels" -}}
{{ include "gpusleuth.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the top context and further labels, which win. */}}
{{- define "gpusleuth.labelsWith" -}}
{{- mergeOverwrite (include "gpusleuth.labels" (first .) | fromYaml) (last .) | toYaml -}}
{{- end }}

{{- define "gpusleuth.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "gpusleuth.fullname" .) "default") -}}
{{- end }}

{{- define "gpusleuth.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{/* What the agent asks of the API server. Empty if it never talks to it. */}}
{{- define "gpusleuth.apiRules" -}}
{{- with .Values.kubernetes -}}
{{- if and .enabled (or .enablePodLabels .enablePodUID .virtualGPUs .costLabels) }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
{{- end -}}
{{- if and .enabled .enableDRA }}
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list]
{{- end -}}
{{- end -}}
{{- end }}

{{/* Helm reads numbers as floats, and would print a large one with an exponent. */}}
{{- define "gpusleuth.flagValue" -}}
{{- kindIs "float64" . | ternary (int64 .) . -}}
{{- end }}

{{- define "gpusleuth.args" -}}
- serve
- --address=:{{ int .Values.port }}
- --history-size={{ int .Values.history.sizeMiB }}
{{- with .Values.collectInterval }}
- --collect-interval={{ include "gpusleuth.flagValue" . }}
{{- end }}
{{- with .Values.dialects }}
- --dialect={{ join "," . }}
{{- end }}
{{- with .Values.page }}
- --page={{ . }}
{{- end }}
{{- if .Values.counters }}
- --collectors=/etc/gpusleuth/counters.csv
{{- end }}
{{- if .Values.watchGroups }}
- --config-file=/etc/gpusleuth/config.yaml
{{- end }}
{{- if .Values.webConfig.secretName }}
- --web-config-file=/etc/gpusleuth-web/{{ .Values.webConfig.key }}
{{- end }}
{{- range .Values.ignore }}
- {{ printf "--ignore=%s" . | quote }}
{{- end }}
{{- with .Values.kubernetes }}
{{- if .enabled }}
- --kubernetes
{{- with .gpuIdType }}
- --kubernetes-gpu-id-type={{ . }}
{{- end }}
{{- with .nvidiaResourceNames }}
- {{ join "," . | printf "--nvidia-resource-names=%s" | quote }}
{{- end }}
{{- if .enablePodLabels }}
- --kubernetes-enable-pod-labels
{{- with .podLabelAllowlistRegex }}
- {{ join "," . | printf "--kubernetes-pod-label-allowlist-regex=%s" | quote }}
{{- end }}
{{- end }}
{{- with .costLabels }}
- {{ join "," . | printf "--cost-labels=%s" | quote }}
{{- end }}
{{- if .enablePodUID }}
- --kubernetes-enable-pod-uid
{{- end }}
{{- if .virtualGPUs }}
- --kubernetes-virtual-gpus
{{- end }}
{{- if .enableDRA }}
- --kubernetes-enable-dra
{{- end }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ include "gpusleuth.flagValue" . | quote }}
{{- end }}
{{- end }}

{{/* Node selector terms, as JSON, for the nodes with any label of `any` and no label of `none`. */}}
{{- define "gpusleuth.nodeTerms" -}}
{{- $excluded := list -}}
{{- range .none -}}
{{- $label := splitList "=" . -}}
{{- $test := contains "=" . | ternary (dict "operator" "NotIn" "values" (rest $label)) (dict "operator" "DoesNotExist") -}}
{{- $excluded = set $test "key" (first $label) | append $excluded -}}
{{- end -}}
{{- $terms := list -}}
{{- range .any -}}
{{- $label := splitList "=" . -}}
{{- $test := contains "=" . | ternary (dict "operator" "In" "values" (rest $label)) (dict "operator" "Exists") -}}
{{- $terms = set $test "key" (first $label) | prepend $excluded | dict "matchExpressions" | append $terms -}}
{{- end -}}
{{- if and $excluded (not $terms) -}}
{{- $terms = dict "matchExpressions" $excluded | list -}}
{{- end -}}
{{- toJson $terms -}}
{{- end }}
