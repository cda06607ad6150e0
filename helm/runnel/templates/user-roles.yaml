{{- if .Values.rbac.userRoles }}
{{- range $access := list "view" "edit" "inspect" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $.Values.watchNamespace | ternary "ClusterRole" "Role" }}
metadata:
  {{- include "runnel.metadata" (list $ (print "runnel-" $access) $.Values.watchNamespace) | nindent 2 }}
    {{- if not (or $.Values.watchNamespace (eq $access "inspect")) }}
    {{- /* The built-in roles nest, so view reaches edit, and edit reaches admin. */}}
    rbac.authorization.k8s.io/aggregate-to-{{ $access }}: "true"
    {{- end }}
rules:
  - apiGroups: [runnel.dev]
    resources: [pipelines, pipelines/status, pipelines/scale]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list, watch]
  {{- if eq $access "edit" }}
  - apiGroups: [runnel.dev]
    resources: [pipelines]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [runnel.dev]
    resources: [pipelines/status, pipelines/scale]
    verbs: [update, patch]
  # A request can change a pipeline's state, and its answer can show it.
  - apiGroups: [runnel.dev]
    resources: [pipelinerequests]
    verbs: [get, list, watch, create, delete]
  {{- else if eq $access "inspect" }}
  # This reaches every port of every pod, so it is a role of its own. The built-in edit has it.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  {{- end }}
{{- end }}
{{- end }}
