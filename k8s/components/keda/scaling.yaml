---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: cabinet-detection
spec:
  scaleTargetRef: {name: cabinet-detection}
  minReplicaCount: 1
  maxReplicaCount: 40
  fallback: {failureThreshold: 3, replicas: 2, behavior: currentReplicasIfHigher}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(avg_over_time(cabinet_stream_messages{stage="detection"}[1m]))
        threshold: "4" # a replica
        ignoreNullValues: "false" # no reading is a fault, and not an empty queue
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: cabinet-recognition
spec:
  scaleTargetRef: {name: cabinet-recognition}
  minReplicaCount: 1
  maxReplicaCount: 10
  fallback: {failureThreshold: 3, replicas: 2, behavior: currentReplicasIfHigher}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(avg_over_time(cabinet_stream_messages{stage="recognition"}[1m]))
        threshold: "4" # a replica
        ignoreNullValues: "false" # no reading is a fault, and not an empty queue
