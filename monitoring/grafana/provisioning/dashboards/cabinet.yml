apiVersion: 1
providers:
  - name: Cabinet
    folder: Cabinet
    type: file
    options:
      path: /etc/grafana/dashboards
