# The services speak to each other only through Redis, so none may call another.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cabinet
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: cabinet}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: # label the namespaces of the ingress controller and of Prometheus
        - namespaceSelector:
            matchLabels: {cabinet/access: "true"}
      ports:
        - port: http
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - port: 53
        - port: 5432 # PostgreSQL
        - port: 6379 # Redis
        - port: 443 # S3 and webhooks
