apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../service
nameSuffix: -recognition
labels:
  - pairs: {app.kubernetes.io/name: cabinet, app.kubernetes.io/component: recognition}
    includeSelectors: true
