{{- $values := .Values.metrics.prometheusRule }}
{{- if $values.enabled }}
{{- $file := .Files.Get "files/alerts.yaml" }}
{{- range $values.disabled }}
{{- if not (contains (printf "alert: %s\n" .) $file) }}
{{- fail (printf "metrics.prometheusRule.disabled: there is no alert %q" .) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "runnel.metadata" (list . "runnel" .Release.Namespace) | nindent 2 }}
    {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- range (fromYaml $file).groups }}
    {{- $rules := list }}
    {{- range .rules }}
    {{- if not (has .alert $values.disabled) }}
    {{- $rules = append $rules . }}
    {{- end }}
    {{- end }}
    - name: {{ .name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
