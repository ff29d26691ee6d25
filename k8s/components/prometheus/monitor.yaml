apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cabinet
  labels:
    release: kube-prometheus-stack # that chart reads only monitors with its own release's name
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: cabinet}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: cabinet, key: CABINET_READ_ONLY_KEY}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: service
