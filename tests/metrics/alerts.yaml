# For "promtool test rules". A sample is a minute, and a pipeline's name says how it behaves.
rule_files: [rules.yaml]
tests:
  - name: pipelines
    interval: 1m
    input_series:
      - {series: 'runnel_operator_leader', values: 1x45}
      - {series: 'streamling_checkpoint_epochs_in_flight{pipeline="stalled"}', values: 1x45}
      - {series: 'streamling_checkpoint_epochs_succeeded_total{pipeline="stalled"}', values: 0+12x25 300x20}
      - {series: 'streamling_checkpoint_epochs_in_flight{pipeline="busy"}', values: 1x45}
      - {series: 'streamling_checkpoint_epochs_succeeded_total{pipeline="busy"}', values: 0+1x45}
      - {series: 'streamling_checkpoint_epochs_in_flight{pipeline="hourly"}', values: 0x45}
      - {series: 'streamling_checkpoint_epochs_succeeded_total{pipeline="hourly"}', values: 3x45}
      - {series: 'streamling_kafka_consumer_messages_lag{pipeline="behind", partition="0"}', values: 0+500x45}
      - {series: 'streamling_kafka_consumer_messages_lag{pipeline="behind", partition="1"}', values: 0+500x45}
      - {series: 'streamling_kafka_consumer_messages_lag{pipeline="burst"}', values: 0x23 900000-100x22}
      - {series: 'streamling_kafka_consumer_messages_lag{pipeline="level"}', values: 50000+1x45}
      - {series: 'streamling_retries_total{pipeline="retrying"}', values: 0+2x45}
      - {series: 'streamling_retries_total{pipeline="hiccup"}', values: 0x36 9x9}
      - {series: 'streamling_dead_letters_total{pipeline="rejecting"}', values: 4x36 5x9}
      - {series: 'streamling_dead_letters_total{pipeline="new"}', values: _x36 1x9}
      - {series: 'streamling_dead_letters_total{pipeline="mended"}', values: 0x5 7x40}
      - {series: 'up{job="runnel-worker", pipeline="crashing", pod="a"}', values: 1x20 0x25}
      - {series: 'up{job="runnel-worker", pipeline="crashing", pod="b"}', values: 1x45}
      - {series: 'up{job="runnel-worker", pipeline="restarted"}', values: 1x37 0x8}
      - {series: 'up{job="other"}', values: 0x45}
      - {series: 'runnel_operator_pipelines{project="failing", phase="Failed"}', values: 0x30 1x15}
      - {series: 'runnel_operator_pipelines{project="fine", phase="Failed"}', values: 0x45}
    promql_expr_test:
      - expr: count by (alertname, pipeline, project) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RunnelCheckpointsStalled", pipeline="stalled"}', value: 1}
          - {labels: '{alertname="RunnelLagGrowing", pipeline="behind"}', value: 1}
          - {labels: '{alertname="RunnelNodeRetrying", pipeline="retrying"}', value: 1}
          - {labels: '{alertname="RunnelDeadLetters", pipeline="rejecting"}', value: 1}
          - {labels: '{alertname="RunnelDeadLetters", pipeline="new"}', value: 1}
          - {labels: '{alertname="RunnelWorkerDown", pipeline="crashing"}', value: 1}
          - {labels: '{alertname="RunnelPipelineFailed", project="failing"}', value: 1}

  - name: an operator that fails, and then loses the lead
    interval: 1m
    input_series:
      - {series: 'runnel_operator_leader{pod="a"}', values: 1x25 0x15}
      - {series: 'runnel_operator_database_up{pod="a"}', values: 1x10 0x30}
      - {series: 'runnel_operator_leader{pod="standby"}', values: 0x40}
      - {series: 'runnel_operator_database_up{pod="standby"}', values: 0x40}
      - {series: 'runnel_operator_reconciles_total{pod="a"}', values: 0+10x25}
      - {series: 'runnel_operator_reconcile_errors_total{pod="a"}', values: 0+5x25}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RunnelStateDatabaseDown"}', value: 1}
          - {labels: '{alertname="RunnelReconcileErrors"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="RunnelOperatorHasNoLeader"}', value: 1}
