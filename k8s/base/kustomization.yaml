apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - capture
  - detection
  - recognition
  - behavior
  - inspection
  - checkout
  - ingress.yaml
  - network.yaml
configMapGenerator:
  - name: cabinet
    literals:
      - CABINET_PARTITIONS=4
