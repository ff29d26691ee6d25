# Run `make .env` once for the secrets, then `docker compose up --build --detach`.
name: cabinet

x-hardened: &hardened
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-checked: &checked
  interval: 10s
  timeout: 5s
  start_period: 60s

x-service: &service
  <<: *hardened
  image: cabinet:cpu
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  mem_limit: 1500m
  stop_grace_period: 30s
  environment:
    CABINET_OPERATOR_KEY: ${CABINET_OPERATOR_KEY:?run make .env}
    CABINET_READ_ONLY_KEY: ${CABINET_READ_ONLY_KEY:?run make .env}
    CABINET_DATABASE_URL: postgresql+psycopg://cabinet:${POSTGRES_PASSWORD:?run make .env}@postgres:5432/cabinet
    CABINET_REDIS_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379
    CABINET_FILES_URL: /data/files
  env_file:
    - path: cabinet.env # any other CABINET_* settings
      required: false
  volumes:
    - files:/data
    - /tmp # on disk: uploaded videos wait here
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    <<: *checked
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

services:
  capture:
    <<: *service
    build: {context: ., target: cpu}
    command: [serve, capture, --host, 0.0.0.0]

  detection:
    <<: *service
    command: [serve, detection, --host, 0.0.0.0]

  recognition:
    <<: *service
    command: [serve, recognition, --host, 0.0.0.0]

  behavior:
    <<: *service
    command: [serve, behavior, --host, 0.0.0.0]

  inspection:
    <<: *service
    command: [serve, inspection, --host, 0.0.0.0]

  checkout:
    <<: *service
    command: [serve, checkout, --host, 0.0.0.0]

  gateway:
    <<: *hardened
    image: caddy:2
    ports: ["${CABINET_LISTEN:-127.0.0.1:8000}:${CABINET_PORT:-8000}"]
    environment:
      CABINET_ADDRESS: ${CABINET_ADDRESS:-:8000}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - gateway:/data
    healthcheck:
      <<: *checked
      test: [CMD, nc, -z, 127.0.0.1, "${CABINET_PORT:-8000}"]

  redis:
    <<: *hardened
    image: redis:7.2
    command: [redis-server, --appendonly, "yes", --save, "", --maxmemory, 1gb, --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?run make .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make .env}
    volumes: [redis:/data]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  postgres:
    <<: *hardened
    image: postgres:17
    environment:
      POSTGRES_USER: cabinet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cabinet]

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    secrets: [read_only_key]
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checked
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *hardened
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *checked
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

secrets:
  read_only_key:
    environment: CABINET_READ_ONLY_KEY

volumes:
  files:
  gateway:
  grafana:
  postgres:
  prometheus:
  redis:
