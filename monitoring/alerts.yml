groups:
  - name: cabinet
    rules:
      - alert: CabinetServiceDown
        expr: >- # a stopped container drops out of DNS, and then has no `up` at all
          up{job="cabinet"} == 0
          or absent(up{job="cabinet",service="capture"})
          or absent(up{job="cabinet",service="detection"})
          or absent(up{job="cabinet",service="recognition"})
          or absent(up{job="cabinet",service="behavior"})
          or absent(up{job="cabinet",service="inspection"})
          or absent(up{job="cabinet",service="checkout"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A service is not answering
          action: Read its log and restart it. Open visits wait, then become reviews.
      - alert: CabinetStoreDown
        expr: min by (store) (cabinet_store_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Redis, the database or the file store is down or full
          action: Restore the store. Cabinets are told not to sell until then.
      - alert: CabinetStageWithoutWorkers
        expr: max by (stage) (cabinet_stream_workers) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No worker is reading a stream
          action: Start the service named in the stage label.
      - alert: CabinetStageBehind
        expr: max by (stage) (cabinet_stream_seconds) > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A stage is more than 5 seconds behind
          action: Add replicas of that service. At 15 seconds, new visits are refused.
      - alert: CabinetDeadLetters
        expr: sum by (stage) (increase(cabinet_messages_total{outcome="dead"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A stage gave up on a message
          action: Its visit is a review. Find the cause in the log, or with XREVRANGE stream:dead + -
            COUNT 5.
      - alert: CabinetRequestsFailing
        expr: sum(rate(cabinet_http_requests_total{status=~"5.."}[5m])) / sum(rate(cabinet_http_requests_total[5m]))
          > 0.02
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: More than 2% of requests fail
          action: For 503, look for a full disk or a backlog. For 500, read the log.
      - alert: CabinetSlowOrders
        expr: histogram_quantile(0.95, sum by (le) (rate(cabinet_settle_seconds_bucket[15m]))) > 5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Shoppers wait more than 5 seconds for a bill
          action: Look at the pipeline dashboard. If no stage is behind, cabinets are uploading late.
      - alert: CabinetManyReviews
        expr: sum(increase(cabinet_orders_total{status="needs_review"}[1h])) / (sum(increase(cabinet_orders_total[1h]))
          > 20) > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: More than a fifth of orders need a person
          action: Look at the reasons on the business dashboard. Unknown products need photos.
      - alert: CabinetHoldsExpiring
        expr: max(cabinet_holds_expiring) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A card hold ends within 6 hours on an order under review
          action: Work through the top of the review queue.
      - alert: CabinetSuspectReturns
        expr: sum(increase(cabinet_anomalies_total[30m])) > 3
        labels:
          severity: warning
        annotations:
          summary: Several suspect things were put in cabinets
          action: Watch those visits in the review queue, and have the goods checked.
      - alert: CabinetWebhooksStuck
        expr: min_over_time(max(cabinet_webhooks_waiting)[15m:1m]) > 0 and sum(increase(cabinet_webhook_attempts_total{outcome="failed"}[1h]))
          > 0 or max(cabinet_webhooks_failed) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The payment system is not hearing of orders
          action: Read the error under Settings in the console, mend the receiver, then resend.
      - alert: CabinetSilentCabinets
        expr: max by (cabinet) (cabinet_fault{fault="silent"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Cabinet {{ $labels.cabinet }} has stopped sending heartbeats"
          action: Check its power and network.
      - alert: CabinetTooWarm
        expr: max by (cabinet) (cabinet_fault{fault="warm"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Cabinet {{ $labels.cabinet }} was too warm for too long, and may not sell"
          action: Mend the cooling, check the goods, then press "Goods checked" on its page.
      - alert: CabinetCameraDead
        expr: max by (cabinet) (cabinet_fault{fault="camera"}) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Cabinet {{ $labels.cabinet }} has a dead camera, and may not sell"
          action: Check that camera's power and cable. The cabinet's page names it.
      - alert: CabinetPaused
        expr: max by (cabinet) (cabinet_fault{fault="paused"}) > 0
        for: 12h
        labels:
          severity: warning
        annotations:
          summary: "Cabinet {{ $labels.cabinet }} has been paused for half a day"
          action: Resume it on its page, or retire it.
      - alert: CabinetDoorOpen
        expr: max by (cabinet) (cabinet_fault{fault="door_open"}) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Cabinet {{ $labels.cabinet }} has had its door open for ten minutes"
          action: Have somebody shut it, unless it is being restocked.
      - alert: CabinetLowStock
        expr: max by (cabinet) (cabinet_low_stock) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Cabinet {{ $labels.cabinet }} is nearly out of some products"
          action: Its page lists what to bring.
      - alert: CabinetMixedModels
        expr: count by (model) (count by (model, version) (cabinet_model_info)) > 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Replicas have run two versions of a model for half an hour
          action: Finish the rollout, or roll it back.
