# The agent, Prometheus, Alertmanager and Grafana for one node. docs/install.md says how to start it.
# All four use the host's network, so that the files in deploy/ work unchanged. They listen only on 127.0.0.1.
name: gpusleuth

x-common: &common
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  gpusleuth:
    <<: *common
    build: ../..
    command: serve --address 127.0.0.1:9400 ${GPUSLEUTH_ARGS:-}
    environment:
      GPUSLEUTH_ROOT: /host
    # Docker gives added capabilities only to root.
    user: "0:0"
    cap_add: [SYSLOG]
    read_only: true
    tmpfs: [/tmp]
    # These let the agent see the processes on the GPUs, and the node's host name.
    pid: host
    uts: host
    devices:
      - /dev/kmsg:/host/dev/kmsg:r
    volumes:
      - /proc:/host/proc:ro
      - /sys:/host/sys:ro
      - /etc/passwd:/host/etc/passwd:ro
      - gpusleuth:/var/lib/gpusleuth

  prometheus:
    <<: *common
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *common
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=127.0.0.1:9093
      - --cluster.listen-address=
    volumes:
      - ../prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *common
    image: grafana/grafana:12.1.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to the password that the user admin is to have}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboards:/var/lib/grafana/dashboards/gpusleuth:ro
      - grafana:/var/lib/grafana

volumes:
  gpusleuth:
  prometheus:
  alertmanager:
  grafana:
