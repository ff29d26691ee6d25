# Scales on a stage's unread and unacknowledged messages, summed over its partitions.
# Needs KEDA, and the "prometheus" component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scaling.yaml
patches:
  - target: {kind: Deployment, name: "cabinet-(detection|recognition)"}
    patch: |-
      - {op: remove, path: /spec/replicas}
