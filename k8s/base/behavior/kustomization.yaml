apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../service
nameSuffix: -behavior
labels:
  - pairs: {app.kubernetes.io/name: cabinet, app.kubernetes.io/component: behavior}
    includeSelectors: true
