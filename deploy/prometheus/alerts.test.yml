# promtool test rules alerts.test.yml
# Each alert has a case that fires and a near miss that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: down only once the last replica has gone
    interval: 1m
    input_series:
      - { series: 'up{job="cvaformer", instance="a"}', values: 0x30 }
      - { series: 'up{job="cvaformer", instance="b"}', values: 1x15 0x15 }
    alert_rule_test:
      - { eval_time: 15m, alertname: CvaformerDown }
      - eval_time: 25m
        alertname: CvaformerDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No replica answers Prometheus. }

  - name: slow forecasts count, and slow batches do not
    interval: 1m
    input_series:
      - series: 'cvaformer_request_duration_seconds_bucket{route="/forecast", le="0.1"}'
        values: 0+995x20 20850+950x20
      - series: 'cvaformer_request_duration_seconds_bucket{route="/forecast", le="5"}'
        values: 0+1000x41
      - series: 'cvaformer_request_duration_seconds_bucket{route="/forecast", le="+Inf"}'
        values: 0+1000x41
      - series: 'cvaformer_request_duration_seconds_bucket{route="/forecast/batch", le="+Inf"}'
        values: 0+1000x41
    alert_rule_test:
      - { eval_time: 20m, alertname: CvaformerSlow }
      - eval_time: 40m
        alertname: CvaformerSlow
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over 1% of forecasts take more than a second. If they wait in the queue, add replicas.

  - name: callers' mistakes and readiness probes are not errors
    interval: 1m
    input_series:
      - { series: 'cvaformer_requests_total{route="/forecast", status="200"}', values: 0+50x40 }
      - { series: 'cvaformer_requests_total{route="/forecast", status="422"}', values: 0+45x40 }
      - { series: 'cvaformer_requests_total{route="/ready", status="503"}', values: 0+10x40 }
      - { series: 'cvaformer_requests_total{route="/forecast/batch", status="504"}', values: 0x20 5+5x19 }
    alert_rule_test:
      - { eval_time: 20m, alertname: CvaformerErrors }
      - eval_time: 40m
        alertname: CvaformerErrors
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 5% of forecasts fail or time out. Read the log. }

  - name: batches that the engine fails are errors, although they answer 200
    interval: 1m
    input_series:
      - { series: 'cvaformer_requests_total{route="/forecast/batch", status="200"}', values: 0+50x40 }
      - { series: 'cvaformer_requests_total{route="/forecast/batch", status="500"}', values: 0x40 }
      - { series: cvaformer_batch_requests_failed_total, values: 0x20 50+50x19 }
    alert_rule_test:
      - { eval_time: 20m, alertname: CvaformerErrors }
      - eval_time: 40m
        alertname: CvaformerErrors
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 100% of forecasts fail or time out. Read the log. }

  - name: a volume that stays away, but not one that was remounted
    interval: 1m
    input_series:
      - { series: 'cvaformer_models_folder_missing{instance="a"}', values: 1x10 }
      - { series: 'cvaformer_models_folder_missing{instance="b"}', values: 0x7 1x2 }
    alert_rule_test:
      - eval_time: 10m
        alertname: CvaformerModelsFolderMissing
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a serves from memory, and would have no model after a restart. Mount its volume.

  - name: hourly rows that are 8 days old, but not 6, nor monthly ones of 60, nor the demo's
    interval: 1m
    input_series:
      - { series: 'cvaformer_model_data_age_seconds{model="stale"}', values: 691200x70 }
      - { series: 'cvaformer_model_step_seconds{model="stale"}', values: 3600x70 }
      - { series: 'cvaformer_model_data_age_seconds{model="fresh"}', values: 518400x70 }
      - { series: 'cvaformer_model_step_seconds{model="fresh"}', values: 3600x70 }
      - { series: 'cvaformer_model_data_age_seconds{model="monthly"}', values: 5184000x70 }
      - { series: 'cvaformer_model_step_seconds{model="monthly"}', values: 2629800x70 }
      - { series: 'cvaformer_model_data_age_seconds{model="demo"}', values: 5184000x70 }
      - { series: 'cvaformer_model_step_seconds{model="demo"}', values: 3600x70 }
    alert_rule_test:
      - eval_time: 65m
        alertname: CvaformerStaleModel
        exp_alerts:
          - exp_labels: { severity: warning, model: stale }
            exp_annotations: { summary: stale has learned from no recent rows. Check its table and the nightly job. }

  - name: saturated by a full queue or by refusals
    interval: 1m
    input_series:
      - { series: 'cvaformer_queue_tokens{instance="busy"}', values: 700x30 }
      - { series: 'cvaformer_queue_tokens{instance="full"}', values: 900x30 }
      - { series: 'cvaformer_queue_capacity_tokens{instance="busy"}', values: 1000x30 }
      - { series: 'cvaformer_queue_capacity_tokens{instance="full"}', values: 1000x30 }
      - { series: 'cvaformer_requests_total{instance="busy", route="/forecast", status="200"}', values: 0+999x30 }
      - { series: 'cvaformer_requests_total{instance="busy", route="/forecast", status="429"}', values: 0+1x30 }
      - { series: 'cvaformer_requests_total{instance="bursty", route="/forecast", status="200"}', values: 0+90x30 }
      - { series: 'cvaformer_requests_total{instance="bursty", route="/forecast", status="429"}', values: 0+10x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: CvaformerSaturated }
      - eval_time: 20m
        alertname: CvaformerSaturated
        exp_alerts:
          - exp_labels: { severity: warning, instance: full }
            exp_annotations: { summary: "full has a nearly full queue, or turns callers away. Add replicas." }
          - exp_labels: { severity: warning, instance: bursty }
            exp_annotations: { summary: "bursty has a nearly full queue, or turns callers away. Add replicas." }

  - name: a checkpoint that stays refused, but not one that was being copied
    interval: 1m
    input_series:
      - { series: 'cvaformer_checkpoint_refused{model="copying"}', values: 0x7 1x2 }
      - { series: 'cvaformer_checkpoint_refused{model="damaged", instance="a"}', values: 0x10 }
      - { series: 'cvaformer_checkpoint_refused{model="damaged", instance="b"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: CvaformerCheckpointRefused
        exp_alerts:
          - exp_labels: { severity: warning, model: damaged }
            exp_annotations: { summary: The promoted version of damaged is not served. The log says why. }

  - name: worse than naive, on enough points
    interval: 10m
    input_series:
      - { series: 'cvaformer_live_error_total{model="bad"}', values: 0+30x12 }
      - { series: 'cvaformer_live_naive_error_total{model="bad"}', values: 0+20x12 }
      - { series: 'cvaformer_live_points_total{model="bad"}', values: 0+100x12 }
      - { series: 'cvaformer_live_error_total{model="level"}', values: 0+22x12 }
      - { series: 'cvaformer_live_naive_error_total{model="level"}', values: 0+20x12 }
      - { series: 'cvaformer_live_points_total{model="level"}', values: 0+100x12 }
      - { series: 'cvaformer_live_error_total{model="rare"}', values: 0+30x12 }
      - { series: 'cvaformer_live_naive_error_total{model="rare"}', values: 0+20x12 }
      - { series: 'cvaformer_live_points_total{model="rare"}', values: 0+1x12 }
    alert_rule_test:
      - eval_time: 2h
        alertname: CvaformerWorseThanNaive
        exp_alerts:
          - exp_labels: { severity: warning, model: bad }
            exp_annotations: { summary: "bad has 1.5 times the error of seasonal naive. Retrain, or roll back." }

  - name: narrow intervals, on enough points
    interval: 10m
    input_series:
      - { series: 'cvaformer_live_covered_total{model="narrow"}', values: 0+50x12 }
      - { series: 'cvaformer_live_points_total{model="narrow"}', values: 0+100x12 }
      - { series: 'cvaformer_live_covered_total{model="fair"}', values: 0+70x12 }
      - { series: 'cvaformer_live_points_total{model="fair"}', values: 0+100x12 }
      - { series: 'cvaformer_live_covered_total{model="rare"}', values: 0x12 }
      - { series: 'cvaformer_live_points_total{model="rare"}', values: 0+1x12 }
    alert_rule_test:
      - eval_time: 2h
        alertname: CvaformerIntervalsTooNarrow
        exp_alerts:
          - exp_labels: { severity: warning, model: narrow }
            exp_annotations:
              summary: >-
                The 80% interval of narrow holds 50% of the values.
                Retrain without --from, which recalibrates it.

  - name: drift, even for a caller who asks once an hour
    interval: 10m
    input_series:
      - { series: 'cvaformer_input_drifted_total{model="hourly"}', values: 0x5 1x5 2x5 }
      - { series: 'cvaformer_input_checked_total{model="hourly"}', values: 0x5 1x5 2x5 }
      - { series: 'cvaformer_input_drifted_total{model="steady"}', values: 0+5x17 }
      - { series: 'cvaformer_input_checked_total{model="steady"}', values: 0+100x17 }
    alert_rule_test:
      - { eval_time: 50m, alertname: CvaformerInputDrift }
      - eval_time: 115m
        alertname: CvaformerInputDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: hourly }
            exp_annotations:
              summary: >-
                100% of the requests to hourly are far from its training rows.
                Check the feed and its units.
