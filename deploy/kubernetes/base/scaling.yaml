apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: cvaformer
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: cvaformer }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cvaformer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # replicas with no model yet must not block a drain
  selector:
    matchLabels: { app.kubernetes.io/name: cvaformer }
