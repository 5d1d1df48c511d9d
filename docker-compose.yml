# `docker compose up` trains the demo if there is no model yet, then serves and monitors it.
# Every port is on loopback. For a GPU, see deploy/compose.gpu.yml.
name: cvaformer

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Also runs any other command: docker compose run --rm trainer models list
  trainer:
    <<: *confined
    build: { context: ., target: train }
    command: [demo, --if-empty]
    init: true
    volumes:
      - models:/models
      - hub-cache:/cache

  server:
    <<: *confined
    build: { context: ., target: serve }
    depends_on:
      trainer: { condition: service_completed_successfully }
    environment: [CVAFORMER_API_KEY, CVAFORMER_DEFAULT_MODEL] # passed on when they are set
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/models:ro"]
    read_only: true
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 60s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    environment: [CVAFORMER_API_KEY]
    # /metrics needs the key too, and Prometheus reads one only from a file.
    entrypoint: [sh, -c]
    command:
      - |
        printf %s "$${CVAFORMER_API_KEY:-none}" > /tmp/api-key
        exec prometheus --config.file=/etc/prometheus/prometheus.yml \
          --storage.tsdb.path=/prometheus --storage.tsdb.retention.time=35d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    depends_on: [prometheus]
    environment:
      # A read-only dashboard with no accounts, so there is no default password to forget.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cvaformer.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    restart: unless-stopped

volumes:
  models:
  hub-cache:
  prometheus:
