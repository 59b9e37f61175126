# Leave this file out if Grafana already has a Prometheus data source.
apiVersion: 1
datasources:
  - name: Prometheus (gpusleuth)
    uid: gpusleuth-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # Grafana computes rates over four times this interval. That is enough even for one scrape a minute.
      timeInterval: 30s
