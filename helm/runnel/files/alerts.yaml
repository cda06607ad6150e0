# A plain rule file, so a Prometheus without its operator can load it too. The workers' series need
# the labels that the chart's PodMonitor adds: job, namespace, project and pipeline.
groups:
  - name: runnel-pipelines
    rules:
      # An epoch must be open, so a long checkpoint_interval_sec is no stall.
      - alert: RunnelCheckpointsStalled
        expr: >-
          max by (namespace, project, pipeline) (streamling_checkpoint_epochs_in_flight == 1
          and increase(streamling_checkpoint_epochs_succeeded_total[5m]) == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pipeline }} has stopped checkpointing"
          description: An epoch does not end. "kubectl runnel status" says what it waits for.
      # Two windows, so that one burst which is being worked off raises nothing.
      - alert: RunnelLagGrowing
        expr: >-
          sum by (namespace, project, pipeline, id) (streamling_kafka_consumer_messages_lag) > 10000
          and sum by (namespace, project, pipeline, id) (deriv(streamling_kafka_consumer_messages_lag[5m])) > 0
          and sum by (namespace, project, pipeline, id) (delta(streamling_kafka_consumer_messages_lag[15m])) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pipeline }} is falling behind"
          description: The source {{ $labels.id }} has {{ $value | humanize }} messages to read, and rising.
      - alert: RunnelNodeRetrying
        expr: sum by (namespace, project, pipeline, id) (increase(streamling_retries_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pipeline }} keeps retrying"
          description: The node {{ $labels.id }} has met errors for a quarter of an hour.
      # A count that is above 0 at its first scrape never increases, so those are looked for too.
      - alert: RunnelDeadLetters
        expr: >-
          sum by (namespace, project, pipeline, id) (increase(streamling_dead_letters_total[10m]) > 0
          or (streamling_dead_letters_total > 0 unless streamling_dead_letters_total offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pipeline }} has new dead letters"
          description: The node {{ $labels.id }} has rejected rows in the last ten minutes.
      - alert: RunnelWorkerDown
        expr: max by (namespace, project, pipeline) (1 - up{job="runnel-worker"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A worker of {{ $labels.namespace }}/{{ $labels.pipeline }} cannot be scraped
          description: It is crashing, or a NetworkPolicy keeps Prometheus from port 9464.
      - alert: RunnelPipelineFailed
        expr: sum by (project) (runnel_operator_pipelines{phase="Failed"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The project {{ $labels.project }} has a failed Pipeline
          description: '"kubectl runnel list" shows which, and "kubectl runnel status" why.'
  - name: runnel-operator
    rules:
      - alert: RunnelOperatorHasNoLeader
        expr: absent(runnel_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Runnel operator leads
          description: Workers run on, but no change to a Pipeline takes effect.
      - alert: RunnelStateDatabaseDown
        expr: runnel_operator_leader == 1 and runnel_operator_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator cannot reach the state database
          description: If the workers cannot either, no pipeline can checkpoint.
      - alert: RunnelReconcileErrors
        expr: >-
          sum(rate(runnel_operator_reconcile_errors_total[5m]))
          / sum(rate(runnel_operator_reconciles_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator's turns keep failing
          description: "{{ $value | humanizePercentage }} of them fail. Its log says why."
