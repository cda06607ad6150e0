{{- $values := .Values.metrics.dashboard }}
{{- if $values.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runnel.metadata" (list . "runnel-dashboard" ($values.namespace | default .Release.Namespace)) | nindent 2 }}
    {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  runnel.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
