apiVersion: apps/v1
kind: Deployment
metadata:
  name: cvaformer
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: { app.kubernetes.io/name: cvaformer }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: cvaformer }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # the Service would otherwise set CVAFORMER_PORT to a URL
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: cvaformer }
      containers:
        - name: server
          image: cvaformer-serve
          ports:
            - { name: http, containerPort: 8000 }
          env:
            # Time for proxies to learn that a pod is stopping, before it takes no more requests.
            - { name: CVAFORMER_DRAIN_SECONDS, value: "10" }
            # With no CPU limit to follow, the engine would take all the node's cores.
            - name: CVAFORMER_THREADS
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
          envFrom:
            - secretRef: { name: cvaformer, optional: true } # for CVAFORMER_API_KEY
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            # No CPU limit: throttling the engine's threads multiplies latency.
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: cvaformer-models }
        - name: tmp
          emptyDir: {}
