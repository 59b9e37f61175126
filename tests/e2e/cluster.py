"""A kubelet with a real gRPC server, and a stand-in for the API server."""

import http.server
import json
import os
import socket
import ssl
import subprocess
import threading
import uuid
from pathlib import Path

import pytest

from harness import TOP, replace_file, wait_for

KUBELET = TOP / "build/kubelet"


def gpu_id(number, kind="GPU"):
    return f"{kind}-{uuid.UUID(int=number)}"


def uid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def container_id(name):
    return uuid.uuid5(uuid.NAMESPACE_URL, name).hex * 2


def pod(name, *ids, resource="nvidia.com/gpu", **container):
    devices = [{"resource_name": resource, "device_ids": ids}]
    return {"name": name, "namespace": "ml", "containers": [{"name": "main", "devices": devices, **container}]}


def dra_pod(name, driver, device):
    given = {"driver_name": driver, "pool_name": "node-1", "device_name": device}
    claim = {"claim_name": f"{name}-gpu", "claim_namespace": "ml", "claim_resources": [given]}
    return pod(name, dynamic_resources=[claim])


def add_pod_process(node, pid, name, logged=True):
    """As an agent sees it from inside a cgroup namespace of its own."""
    own = f"kubepods-burstable-pod{uid_of(name).replace('-', '_')}.slice/cri-containerd-{container_id(name)}.scope"
    node.add_process(pid, "python", cgroup=f"0::/../../../kubepods-burstable.slice/{own}")
    if logged:
        node.write("var/log/containers", {f"{name}_ml_main-{container_id(name)}.log": ""})


class Kubelet:
    def __init__(self, folder):
        if not KUBELET.exists():
            (pytest.fail if "CI" in os.environ else pytest.skip)("the test kubelet is not built; it needs Go")
        self.socket = Path(folder) / "kubelet.sock"
        self.script = Path(folder) / "script.json"
        self.flags = ("-k", "--pod-resources-kubelet-socket", self.socket)
        self.give()
        self.start()

    def give(self, *pods, **behaviour):
        replace_file(self.script, json.dumps({"reply": {"pod_resources": pods}, **behaviour}))

    def start(self):
        self.process = subprocess.Popen([KUBELET, self.socket, self.script])
        wait_for(self.is_listening)

    def is_listening(self):
        """The socket's file appears a moment before it accepts connections."""
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.socket.unlink(missing_ok=True)


class ApiServer:
    """Answers GET from `objects`, by path, to the holder of the service account's token."""

    def __init__(self, node, authority):
        self.objects = {}
        self.requests = []
        self.account = node.folder / "account"
        replace_file(self.account / "ca.crt", authority.certificate.read_text())
        self.issue_token("first")
        api = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                api.requests.append(self.path)
                found = api.objects.get(self.path.partition("?")[0], 404)
                found = found if self.headers["Authorization"] == f"Bearer {api.token}" else 401
                body = json.dumps(found).encode()
                self.send_response(found if isinstance(found, int) else 200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.issue("api", "IP:127.0.0.1"))
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        node.env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self.server.server_port)}
        self.flags = ("--kubernetes-service-account", self.account)

    def issue_token(self, token):
        replace_file(self.account / "token", token + "\n")
        self.token = token

    def add_pod(self, name, labels=None):
        self.objects[f"/api/v1/namespaces/ml/pods/{name}"] = {
            "metadata": {"uid": uid_of(name), "labels": labels or {}},
            "status": {"containerStatuses": [{"name": "main", "containerID": f"containerd://{container_id(name)}"}]},
        }

    def stop(self):
        self.server.shutdown()
        self.server.server_close()
