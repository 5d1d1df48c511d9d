# Forecast quality is summed by model, not by version, so a nightly version does not reset it.
groups:
  - name: cvaformer-service
    rules:
      - alert: CvaformerDown
        expr: absent(up{job="cvaformer"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica answers Prometheus.

      - alert: CvaformerSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(cvaformer_request_duration_seconds_bucket{route="/forecast"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of forecasts take more than a second. If they wait in the queue, add replicas.

      # A batch answers 200 even when the engine fails its forecasts, so those are counted apart.
      - alert: CvaformerErrors
        expr: |
          sum(rate(cvaformer_requests_total{route=~"/forecast.*", status=~"5.."}[5m])
            or rate(cvaformer_batch_requests_failed_total[5m]))
            / sum(rate(cvaformer_requests_total{route=~"/forecast.*"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of forecasts fail or time out. Read the log."

      # A burst can fill the queue between two scrapes, so refusals count too.
      - alert: CvaformerSaturated
        expr: |
          max by (instance) (avg_over_time(cvaformer_queue_tokens[5m]) / cvaformer_queue_capacity_tokens) > 0.8
          or
          sum by (instance) (rate(cvaformer_requests_total{status="429"}[5m]))
            / sum by (instance) (rate(cvaformer_requests_total{route=~"/forecast.*"}[5m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has a nearly full queue, or turns callers away. Add replicas."

      - alert: CvaformerCheckpointRefused
        expr: max by (model) (cvaformer_checkpoint_refused) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The promoted version of {{ $labels.model }} is not served. The log says why."

      - alert: CvaformerModelsFolderMissing
        expr: cvaformer_models_folder_missing > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} serves from memory, and would have no model after a restart. Mount its volume."

  - name: cvaformer-forecasts
    rules:
      # Three steps of grace, since a month's row is dated at its start and arrives after its end.
      - alert: CvaformerStaleModel
        expr: |
          max by (model) (cvaformer_model_data_age_seconds{model!="demo"}
            > 7 * 86400 + 3 * cvaformer_model_step_seconds)
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} has learned from no recent rows. Check its table and the nightly job."

      - alert: CvaformerWorseThanNaive
        expr: |
          sum by (model) (increase(cvaformer_live_error_total[1d]))
            / sum by (model) (increase(cvaformer_live_naive_error_total[1d])) > 1.2
          and sum by (model) (increase(cvaformer_live_points_total[1d])) >= 100
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.model }} has {{ $value | printf "%.1f" }} times the error of seasonal naive.
            Retrain, or roll back.

      - alert: CvaformerIntervalsTooNarrow
        expr: |
          sum by (model) (increase(cvaformer_live_covered_total[1d]))
            / sum by (model) (increase(cvaformer_live_points_total[1d])) < 0.6
          and sum by (model) (increase(cvaformer_live_points_total[1d])) >= 100
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: >-
            The 80% interval of {{ $labels.model }} holds {{ $value | humanizePercentage }} of the values.
            Retrain without --from, which recalibrates it.

      # The window is over an hour, so that a caller who asks hourly keeps the alert up.
      - alert: CvaformerInputDrift
        expr: |
          sum by (model) (increase(cvaformer_input_drifted_total[2h]))
            / sum by (model) (increase(cvaformer_input_checked_total[2h])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the requests to {{ $labels.model }} are far from its training rows.
            Check the feed and its units.
