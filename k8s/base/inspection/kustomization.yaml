apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../service
nameSuffix: -inspection
labels:
  - pairs: {app.kubernetes.io/name: cabinet, app.kubernetes.io/component: inspection}
    includeSelectors: true
