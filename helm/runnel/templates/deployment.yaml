apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "runnel.metadata" (list . (include "runnel.name" .) .Release.Namespace) | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  # A new pod stands by until the leader stops and releases the Lease.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "runnel.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "runnel.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ include "runnel.settings" . | sha256sum }}
        {{- if .Values.metrics.scrapeAnnotations }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote .Values.metrics.port }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "runnel.name" . }}
      {{- include "runnel.podBasics" (list . .Values.operator) | nindent 6 }}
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
                    {{- include "runnel.selector" . | nindent 20 }}
      containers:
        - name: operator
          image: {{ include "runnel.image" (list .Values.operator.image .Chart) | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [--config, /etc/runnel/config.yaml]
          env:
            - {name: RUNNEL__HTTP_ADDRESS, value: "*"}
            - {name: RUNNEL__HTTP_PORT, value: {{ quote .Values.metrics.port }}}
            {{- with $secret := .Values.stateDatabase.secretName }}
            {{- range $key := list "host" "port" "db" "user" "password" "sslmode" "sslrootcert" }}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__{{ upper $key }}
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: {{ $key }}, optional: {{ has $key (list "port" "sslmode" "sslrootcert") }}}
            {{- end }}
            {{- else }}
            {{- $service := printf "%s.%s.svc" (include "runnel.postgres.name" .) .Release.Namespace }}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__HOST
              value: {{ .Values.stateDatabase.bundled.clusterIP | default $service | quote }}
            - {name: RUNNEL__STATE_BACKEND__POSTGRES__DB, value: runnel}
            - {name: RUNNEL__STATE_BACKEND__POSTGRES__USER, value: runnel}
            - {name: RUNNEL__STATE_BACKEND__POSTGRES__SSLMODE, value: disable}
            - name: RUNNEL__STATE_BACKEND__POSTGRES__PASSWORD
              valueFrom:
                {{- include "runnel.postgres.password" . | nindent 16 }}
            {{- end }}
            {{- with .Values.metrics.otlp.headersSecretName }}
            - name: RUNNEL__WORKER__OPEN_TELEMETRY_METRICS__HEADERS
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: headers}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.metrics.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.operator.resources | nindent 12 }}
          securityContext:
            {{- include "runnel.containerSecurity" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/runnel, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "runnel.name" . }}
