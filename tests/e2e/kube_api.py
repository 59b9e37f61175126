"""A real kube-apiserver and etcd on loopback. Nodes and pods are objects alone, with no kubelet behind them."""

import contextlib
import json
import os
import socket
import ssl
import subprocess
import urllib.request

import pytest

from certificates import Authority
from harness import TOP, wait_for

TOOLS = TOP / "build/tools/kubernetes/bin"
TOKEN = "the-tests-administrator"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class KubeApi:
    def __init__(self, folder):
        if not (TOOLS / "kube-apiserver").exists():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("kube-apiserver is not installed: install micromamba and scripts/test fetches it")
        self.folder = folder
        self.authority = Authority(folder)
        self.certificate, self.key = self.authority.issue("api", "IP:127.0.0.1")
        self.port, client_port, peer_port = free_ports(3)
        self.url, self.etcd_url = f"https://127.0.0.1:{self.port}", f"http://127.0.0.1:{client_port}"
        https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.authority.certificate))
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
        (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
        peer = f"http://127.0.0.1:{peer_port}"
        self.server = None
        self.etcd = self.launch(
            "etcd",
            "--unsafe-no-fsync",
            f"--data-dir={folder}/etcd-data",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )

    def launch(self, program, *arguments):
        with (self.folder / f"{program}.log").open("a") as log:
            return subprocess.Popen([TOOLS / program, *arguments], env={}, stdout=log, stderr=log)

    def start(self):
        self.server = self.launch(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--delete-collection-workers=16",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
        )

        def is_ready():
            assert self.server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]
            with contextlib.suppress(OSError):
                return self.request("GET", "/readyz") == b"ok" and self.get("/api/v1/namespaces/default")

        wait_for(is_ready, timeout=300)

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def close(self):
        if self.server:
            self.kill_server()
        self.etcd.kill()
        self.etcd.wait()

    def request(self, method, path, body=None, patch="strategic-merge-patch+json"):
        kind = f"application/{patch}" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        data = json.dumps(body).encode() if body else None
        with self.opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=60) as r:
            return r.read()

    def get(self, path):
        return json.loads(self.request("GET", path))

    def kubectl(self, *arguments):
        """It reads no configuration of the user's."""
        command = [TOOLS / "kubectl", f"--kubeconfig={os.devnull}", f"--server={self.url}", f"--token={TOKEN}"]
        command += [f"--certificate-authority={self.authority.certificate}", *arguments]
        env = {"HOME": str(self.folder)}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, item, dry_run=False):
        """As kubectl apply --server-side, which refuses an unknown field. Returns what the server made of it."""
        path = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
        if space := item["metadata"].get("namespace"):
            path += f"/namespaces/{space}"
        path += f"/{item['kind'].lower()}s/{item['metadata']['name']}?fieldManager=tests&fieldValidation=Strict"
        if dry_run:
            path += "&dryRun=All"
        return json.loads(self.request("PATCH", path, item, "apply-patch+yaml"))

    def mount_account(self, space, name, folder):
        """Fills the folder as the kubelet does for a pod."""
        asked = self.request("POST", f"/api/v1/namespaces/{space}/serviceaccounts/{name}/token", {"spec": {}})
        folder.mkdir(exist_ok=True)
        (folder / "token").write_text(json.loads(asked)["status"]["token"])
        (folder / "ca.crt").write_bytes(self.authority.certificate.read_bytes())
        (folder / "namespace").write_text(space)

    def may(self, space, account, verb, resource, within=""):
        kind, _, part = resource.partition("/")
        wish = {"verb": verb, "resource": kind, "subresource": part, "namespace": within}
        review = {"spec": {"user": f"system:serviceaccount:{space}:{account}", "resourceAttributes": wish}}
        answer = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return json.loads(answer)["status"]["allowed"]
