global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cvaformer
    static_configs:
      - targets: ["server:8000"]
