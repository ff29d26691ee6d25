global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cabinet
    authorization:
      credentials_file: /run/secrets/read_only_key
    # By address, so that every replica of a service is scraped.
    dns_sd_configs:
      - names: [capture, detection, recognition, behavior, inspection, checkout]
        type: A
        port: 8000
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
