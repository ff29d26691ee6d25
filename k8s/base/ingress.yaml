apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cabinet
spec:
  # Any controller will do that streams a 500 MB body, and waits 620 s for an answer.
  ingressClassName: traefik
  tls:
    - {hosts: [cabinet.example.com], secretName: cabinet-tls}
  rules:
    - host: cabinet.example.com
      http:
        paths:
          - path: /v1/visits
            pathType: Prefix
            backend: {service: {name: cabinet-capture, port: {name: http}}}
          - path: /v1/detect
            pathType: Prefix
            backend: {service: {name: cabinet-detection, port: {name: http}}}
          - path: /v1/regions
            pathType: Prefix
            backend: {service: {name: cabinet-detection, port: {name: http}}}
          - path: /v1/recognize
            pathType: Prefix
            backend: {service: {name: cabinet-recognition, port: {name: http}}}
          - path: /v1/gallery
            pathType: Prefix
            backend: {service: {name: cabinet-recognition, port: {name: http}}}
          - path: /v1/behavior
            pathType: Prefix
            backend: {service: {name: cabinet-behavior, port: {name: http}}}
          - path: /v1/damage
            pathType: Prefix
            backend: {service: {name: cabinet-behavior, port: {name: http}}}
          - path: /v1/shapes
            pathType: Prefix
            backend: {service: {name: cabinet-inspection, port: {name: http}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: cabinet-checkout, port: {name: http}}}
