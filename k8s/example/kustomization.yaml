# Copy this folder, and put in your own images, bucket, ingress class and host name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cabinet
resources:
  - ../base
components:
  - ../components/prometheus
  - ../components/keda
  - ../components/gpu
images:
  - {name: cabinet, newName: your-registry/cabinet, newTag: 0.2.0-cpu}
  - {name: cabinet-gpu, newName: your-registry/cabinet, newTag: 0.2.0-gpu}
configMapGenerator:
  - name: cabinet
    behavior: merge
    literals:
      - CABINET_FILES_URL=s3://your-bucket/cabinet
patches:
  - target: {kind: Ingress}
    patch: |-
      - {op: replace, path: /spec/ingressClassName, value: traefik}
      - {op: replace, path: /spec/rules/0/host, value: cabinet.example.com}
      - {op: replace, path: /spec/tls/0/hosts/0, value: cabinet.example.com}
  - target: {kind: PodMonitor}
    patch: |-
      - {op: replace, path: /metadata/labels/release, value: kube-prometheus-stack}
