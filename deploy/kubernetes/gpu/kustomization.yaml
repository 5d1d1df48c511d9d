apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

patches:
  - path: gpu.yaml

# The Dockerfile's serve-gpu target, and its train target built with an empty TORCH_INDEX.
images:
  - { name: cvaformer-serve-gpu, newName: registry.example.com/cvaformer-serve-gpu, newTag: 0.2.0 }
  - { name: cvaformer-train-gpu, newName: registry.example.com/cvaformer-train-gpu, newTag: 0.2.0 }
