# Runs detection on GPU nodes, from the Dockerfile's "gpu" target.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cabinet-detection
      spec:
        strategy: # a new pod can start only once an old one has given up its GPU
          rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: service
                image: cabinet-gpu
                resources:
                  requests: {memory: 2Gi}
                  limits: {nvidia.com/gpu: 1, memory: 6Gi}
