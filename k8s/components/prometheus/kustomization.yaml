# Has the Prometheus Operator scrape every replica with the read-only key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitor.yaml
