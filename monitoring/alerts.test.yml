rule_files:
  - alerts.yml
tests:
  - interval: 1m
    input_series:
      - series: up{job="cabinet",service="capture"}
        values: '0x60'
      - series: up{job="cabinet",service="detection"}
        values: 1x10 stale
      - series: up{job="cabinet",service="recognition"}
        values: 1x60
      - series: up{job="cabinet",service="behavior"}
        values: 1x60
      - series: up{job="cabinet",service="inspection"}
        values: 1x60
      - series: up{job="cabinet",service="checkout"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetServiceDown",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 2
  - interval: 1m
    input_series:
      - series: cabinet_store_up{store="redis"}
        values: '0x60'
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetStoreDown",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_stream_workers{stage="detection"}
        values: '0x60'
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetStageWithoutWorkers",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_stream_seconds{stage="detection"}
        values: 9x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetStageBehind",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_messages_total{stage="detection",outcome="dead"}
        values: 0x40 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetDeadLetters",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_http_requests_total{status="503"}
        values: 0+1x60
      - series: cabinet_http_requests_total{status="202"}
        values: 0+9x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetRequestsFailing",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_settle_seconds_bucket{le="5"}
        values: '0x60'
      - series: cabinet_settle_seconds_bucket{le="15"}
        values: 0+5x60
      - series: cabinet_settle_seconds_bucket{le="+Inf"}
        values: 0+5x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetSlowOrders",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_orders_total{status="needs_review"}
        values: 0+1x60
      - series: cabinet_orders_total{status="settled"}
        values: 0+1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetManyReviews",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_holds_expiring
        values: 2x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetHoldsExpiring",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_anomalies_total
        values: 0+1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetSuspectReturns",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_webhooks_waiting
        values: 4x60
      - series: cabinet_webhook_attempts_total{outcome="failed"}
        values: 0+1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetWebhooksStuck",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_fault{cabinet="lobby",fault="silent"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetSilentCabinets",cabinet="lobby",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_fault{cabinet="lobby",fault="warm"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetTooWarm",cabinet="lobby",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_fault{cabinet="lobby",fault="camera"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetCameraDead",cabinet="lobby",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_fault{cabinet="lobby",fault="paused"}
        values: 1x800
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetPaused",cabinet="lobby",alertstate="firing"})
        eval_time: 13h
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_fault{cabinet="lobby",fault="door_open"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetDoorOpen",cabinet="lobby",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_low_stock{cabinet="lobby"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetLowStock",cabinet="lobby",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
  - interval: 1m
    input_series:
      - series: cabinet_model_info{model="detection",version="a"}
        values: 1x60
      - series: cabinet_model_info{model="detection",version="b"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="CabinetMixedModels",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - labels: '{}'
            value: 1
