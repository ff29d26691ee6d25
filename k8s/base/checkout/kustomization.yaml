apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../service
nameSuffix: -checkout
labels:
  - pairs: {app.kubernetes.io/name: cabinet, app.kubernetes.io/component: checkout}
    includeSelectors: true
