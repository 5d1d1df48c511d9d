# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --build
# It is apart because a GPU reservation stops the start on a host that has none.
x-gpu: &gpu
  environment:
    CVAFORMER_DEVICE: cuda # fail, rather than fall back to the CPU unnoticed
  deploy:
    resources:
      reservations:
        devices:
          - { driver: nvidia, count: 1, capabilities: [gpu] }

services:
  trainer:
    <<: *gpu
    image: cvaformer-train-gpu
    pull_policy: build
    build:
      args: { TORCH_INDEX: "" }

  server:
    <<: *gpu
    image: cvaformer-serve-gpu
    pull_policy: build
    build: { target: serve-gpu }
