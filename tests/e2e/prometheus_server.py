"""Debian's Prometheus, on loopback."""

import json
import socket
import subprocess
import urllib.parse

from harness import OPENER


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Prometheus:
    def __init__(self, folder, targets, settings=None, flags=()):
        config = folder / "prometheus.yml"
        job = {"job_name": "gpu", "scrape_interval": "200ms", "static_configs": [{"targets": targets}]}
        config.write_text(json.dumps({"scrape_configs": [job]} | (settings or {})))
        self.address = free_address()
        command = ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder / 'tsdb'}", *flags]
        self.process = subprocess.Popen([*command, f"--web.listen-address={self.address}", "--log.level=warn"])

    def get(self, path):
        with OPENER.open(f"http://{self.address}/api/v1/{path}", timeout=10) as response:
            return json.load(response)["data"]

    def query(self, expression, **parameters):
        rows = self.get(f"query?{urllib.parse.urlencode({'query': expression, **parameters})}")["result"]
        return [(row["metric"], float(row["value"][1])) for row in rows]

    def has_scraped(self, targets):
        try:
            return len(self.query("up == 1")) == targets
        except OSError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()
