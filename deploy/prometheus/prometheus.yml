global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cvaformer
    authorization:
      credentials_file: /tmp/api-key # written by docker-compose.yml
    static_configs:
      - targets: ["server:8000"]
