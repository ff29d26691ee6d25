# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build --detach
x-gpu: &gpu
  image: cabinet:gpu
  mem_limit: 6g
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  detection:
    <<: *gpu
    build: {context: ., target: gpu}

  recognition: *gpu
