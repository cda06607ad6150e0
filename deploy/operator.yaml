# Written by scripts/manifests from helm/runnel. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runnel-operator
  namespace: "runnel-system"
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: runnel-operator
  namespace: "runnel-system"
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    log_format: "text"
    progress_interval: "5s"
    progress_rate: 20
    stall_timeout: "60s"
    deletion_timeout: "30s"
    watch_timeout: "120s"
    audit_retention_days: 365
    leader_election:
      lease_namespace: "runnel-system"
      lease_name: runnel-operator
      lease_duration: "15s"
    worker:
      image: "localhost/runnel:0.1.0"
      image_pull_policy: "IfNotPresent"
      image_pull_secrets: []
      sizes:
        "l": {"cpu":"3200m","memory":"4Gi"}
        "m": {"cpu":"1600m","memory":"2Gi"}
        "s": {"cpu":"800m","memory":"1Gi"}
        "xl": {"cpu":"6400m","memory":"8Gi"}
        "xs": {"cpu":"400m","memory":"512Mi"}
        "xxl": {"cpu":"12800m","memory":"16Gi"}
      plugins:
        images: []
        preprocessor_ids: []
        preprocessor_options: {}
        side_output_ids: []
        side_output_options: {}
      pod_policy:
        affinity: true
        annotation_keys: ["*"]
        label_keys: ["*"]
        node_selector_keys: ["*"]
        priority_classes: []
        toleration_keys: []
        volume_types: ["configMap","secret","emptyDir"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runnel-operator
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [runnel.dev]
    resources: [pipelines]
    verbs: [get, list, watch, patch]
  - apiGroups: [runnel.dev]
    resources: [pipelines/status]
    verbs: [patch]
  - apiGroups: [runnel.dev]
    resources: [pipelinerequests]
    verbs: [get, list, watch, delete]
  - apiGroups: [runnel.dev]
    resources: [pipelinerequests/status]
    verbs: [patch]
  # Where owner references are policed, blockOwnerDeletion needs this.
  - apiGroups: [runnel.dev]
    resources: [pipelines/finalizers]
    verbs: [update]
  # There, adopting a restored child also takes the right to delete it.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runnel-view
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [runnel.dev]
    resources: [pipelines, pipelines/status, pipelines/scale]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runnel-edit
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [runnel.dev]
    resources: [pipelines, pipelines/status, pipelines/scale]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list, watch]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runnel-inspect
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [runnel.dev]
    resources: [pipelines, pipelines/status, pipelines/scale]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list, watch]
  # This reaches every port of every pod, so it is a role of its own. The built-in edit has it.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runnel-operator
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: runnel-operator
subjects:
  - kind: ServiceAccount
    name: runnel-operator
    namespace: "runnel-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: runnel-operator
  namespace: "runnel-system"
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
rules:
  # The operator creates the Lease with a PUT, so the name limits "create" too.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [runnel-operator]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: runnel-operator
  namespace: "runnel-system"
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: runnel-operator
subjects:
  - kind: ServiceAccount
    name: runnel-operator
    namespace: "runnel-system"
---
apiVersion: v1
kind: Service
metadata:
  name: runnel-operator-metrics
  namespace: "runnel-system"
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
spec:
  # Each pod is scraped by itself, since only the leader counts Pipelines.
  clusterIP: None
  selector:
    app.kubernetes.io/name: runnel-operator
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runnel-operator
  namespace: "runnel-system"
  labels:
    app.kubernetes.io/name: runnel-operator
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  # A new pod stands by until the leader stops and releases the Lease.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: runnel-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: runnel-operator
        app.kubernetes.io/version: "0.1.0"
      annotations:
        checksum/settings: b3ec13998aa5184d6de3ddd6a1bf07eecbd481fd92b891243b010caf5eb8f9a5
    spec:
      serviceAccountName: runnel-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      # A standby is of most use on another node.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: runnel-operator
      containers:
        - name: operator
          image: "localhost/runnel-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [--config, /etc/runnel/config.yaml]
          env:
            - {name: RUNNEL__HTTP_ADDRESS, value: "*"}
            - {name: RUNNEL__HTTP_PORT, value: "8080"}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__HOST
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: host, optional: false}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__PORT
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: port, optional: true}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__DB
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: db, optional: false}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__USER
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: user, optional: false}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__PASSWORD
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: password, optional: false}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__SSLMODE
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: sslmode, optional: true}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__SSLROOTCERT
              valueFrom:
                secretKeyRef: {name: "runnel-state", key: sslrootcert, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/runnel, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: runnel-operator
