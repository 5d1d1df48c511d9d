# With CVAFORMER_DEVICE=cuda a pod fails, rather than fall back to the CPU unnoticed.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cvaformer
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } # an update then needs no spare GPU
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: server
          image: cvaformer-serve-gpu
          env:
            - { name: CVAFORMER_DEVICE, value: cuda }
          resources:
            # The autoscaler watches CPU, which here is mostly the one thread that handles HTTP.
            requests: { cpu: "1", memory: 3Gi }
            limits: { nvidia.com/gpu: 1, memory: 6Gi }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: cvaformer-retrain
spec:
  jobTemplate:
    spec:
      template:
        spec:
          tolerations:
            - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
          containers:
            - name: train
              image: cvaformer-train-gpu
              env:
                - { name: CVAFORMER_DEVICE, value: cuda }
              resources:
                limits: { nvidia.com/gpu: 1 }
