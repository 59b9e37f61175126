{{- if and .Values.nvidia.enabled .Values.nvidia.adminClaim }}
{{- if semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "nvidia.adminClaim needs Kubernetes 1.34 or later" }}
{{- end }}
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: {{ include "gpusleuth.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gpusleuth.labels" . | nindent 4 }}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.nvidia.com
            allocationMode: All
            adminAccess: true
{{- end }}
