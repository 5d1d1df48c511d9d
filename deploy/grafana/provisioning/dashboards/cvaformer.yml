apiVersion: 1
providers:
  - name: cvaformer
    type: file
    options:
      path: /etc/grafana/dashboards
