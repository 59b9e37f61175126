{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $settings := . }}
{{- $limits := get ($.Files.Get "files/thresholds.yml" | fromYaml) "groups" }}
{{- $alerts := get ($.Files.Get "files/alerts.yml" | fromYaml) "groups" }}
{{- if not (and $limits $alerts) }}
{{- fail "files/ holds no rules: its symbolic links must lead to deploy/prometheus" }}
{{- end }}

{{- $limitNames := list }}
{{- range $limits }}
{{- range .rules }}
{{- if eq .record "gpusleuth:setting:runbook" }}
{{- $agents := printf "%s://%s.%s.svc:%d/runbook" $.Values.serviceMonitor.scheme (include "gpusleuth.fullname" $) $.Release.Namespace (int $.Values.port) }}
{{- $_ := set .labels "url" ($settings.runbookUrl | default $agents) }}
{{- $_ := toString .expr | set . "expr" }}
{{- else }}
{{- $name := trimPrefix "gpusleuth:threshold:" .record }}
{{- $limitNames = append $limitNames $name }}
{{- /* The CRD takes a whole number or a string, and so not 0.95. */}}
{{- $_ := dig $name .expr ($settings.thresholds | default dict) | toString | set . "expr" }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $_ := .thresholds }}
{{- if not (has $name $limitNames) }}
{{- fail (printf "prometheusRule.thresholds: %s is not one of %s" $name (join ", " $limitNames)) }}
{{- end }}
{{- end }}

{{- $alertNames := list }}
{{- range $group := $alerts }}
{{- $kept := list }}
{{- range .rules }}
{{- $alertNames = append $alertNames .alert }}
{{- if and .alert $settings.alertLabels }}
{{- $_ := merge dict (.labels | default dict) $settings.alertLabels | set . "labels" }}
{{- end }}
{{- if not (has .alert $settings.disabledAlerts) }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range .disabledAlerts }}
{{- if not (has . $alertNames) }}
{{- fail (printf "prometheusRule.disabledAlerts: %s is not one of %s" . (compact $alertNames | uniq | join ", ")) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gpusleuth.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gpusleuth.labelsWith" (list $ .labels) | nindent 4 }}
spec:
  groups:
    {{- concat $limits $alerts | toYaml | nindent 4 }}
{{- end }}
{{- end }}
