# What every service has. Each one's folder gives it a name and a size.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - workload.yaml
