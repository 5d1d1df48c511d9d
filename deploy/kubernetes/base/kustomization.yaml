apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - volumes.yaml
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - retrain.yaml

# Build the Dockerfile's serve and train targets, push them, and name them here.
images:
  - { name: cvaformer-serve, newName: registry.example.com/cvaformer-serve, newTag: 0.2.0 }
  - { name: cvaformer-train, newName: registry.example.com/cvaformer-train, newTag: 0.2.0 }

# What is retrained each night. Your own export keeps TABLE up to date on the data volume.
configMapGenerator:
  - name: cvaformer-retrain
    literals:
      - MODEL=load
      - TABLE=/data/load.csv
      - TRAIN_FLAGS=--horizon 24 --time-limit 3600
      - KEEP=7
