apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../service
nameSuffix: -detection
labels:
  - pairs: {app.kubernetes.io/name: cabinet, app.kubernetes.io/component: detection}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |-
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "1"}
