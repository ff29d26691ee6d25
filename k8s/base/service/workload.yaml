apiVersion: apps/v1
kind: Deployment
metadata:
  name: cabinet
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would arrive as CABINET_* variables
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {}
      # Apart from the service, so that no probe cuts a long migration short. Replicas take turns.
      initContainers:
        - name: migrate
          image: cabinet
          args: [migrate]
          envFrom:
            - secretRef: {name: cabinet}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: service
          image: cabinet
          args: [serve, $(SERVICE), --host, 0.0.0.0]
          env:
            - name: SERVICE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}
          envFrom:
            - configMapRef: {name: cabinet}
            - secretRef: {name: cabinet}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: # a new recognition model first embeds every photo again
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            failureThreshold: 600
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop: # until the ingress has stopped sending to it
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1500Mi, ephemeral-storage: 5Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: cabinet
spec:
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cabinet
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {}
