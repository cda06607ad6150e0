{{- $monitor := .Values.metrics.podMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "runnel.metadata" (list . "runnel-workers" .Release.Namespace) | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespace }}
    matchNames: [{{ quote . }}]
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: runnel
      app.kubernetes.io/component: worker
      app.kubernetes.io/managed-by: runnel-operator
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      interval: {{ quote $monitor.interval }}
      # These win over a tenant's own labels of the same names, which become exported_NAME.
      relabelings:
        - {action: replace, targetLabel: job, replacement: runnel-worker}
        - {action: replace, targetLabel: project, sourceLabels: [__meta_kubernetes_pod_label_runnel_dev_project]}
        - {action: replace, targetLabel: pipeline, sourceLabels: [__meta_kubernetes_pod_label_runnel_dev_pipeline]}
{{- end }}
