"""TLS, client certificates and users, from Prometheus's web configuration file."""

import base64
import http.client
import json
import socket
import ssl

import pytest

from certificates import Authority
from harness import replace_file, wait_for
from prometheus_server import Prometheus

PASSWORD = "pä:ss"
HASH = "$2y$04$abcdefghijklmnopqrstuuhC0bPoUtF5o8bp2gaL0R3/vQ51MSUoO"
USERS = {"basic_auth_users": {"alice": HASH}}
TLS = {"cert_file": "server.crt", "key_file": "server.key"}
MUTUAL = TLS | {"client_ca_file": "ca.crt", "client_auth_type": "RequireAndVerifyClientCert"}


@pytest.fixture
def ca(node):
    node.play([{}])
    made = Authority(node.folder)
    made.issue("server", "IP:127.0.0.1")
    return made


def configure(node, config):
    replace_file(node.folder / "web.yml", config if isinstance(config, str) else json.dumps(config))
    return "--web-config-file", node.folder / "web.yml"


def connect(agent, ca, identity=None, newest=ssl.TLSVersion.MAXIMUM_SUPPORTED):
    context = ssl.create_default_context(cafile=ca.certificate)
    context.maximum_version = newest
    if identity:
        context.load_cert_chain(*identity)
    return http.client.HTTPSConnection(agent.address, context=context, timeout=5)


def status(connection, path="/metrics", login=None, **headers):
    """None where the connection is refused."""
    if login:
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    try:
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            response.read()
            return response.status
    except OSError:
        connection.close()
        return None


def test_prometheus_scrapes_with_a_certificate_and_a_password_and_with_nothing_less(node, ca):
    config = USERS | {"tls_server_config": MUTUAL | {"client_allowed_sans": ["prometheus.example"]}}
    agent = node.serve(*configure(node, config))

    def job(name, identity, password=PASSWORD, scheme="https"):
        files = dict(zip(("cert_file", "key_file"), map(str, identity), strict=False))
        return {
            "job_name": name,
            "scheme": scheme,
            "scrape_interval": "1s",
            "static_configs": [{"targets": [agent.address]}],
            "tls_config": {"ca_file": str(ca.certificate)} | files,
            "basic_auth": {"username": "alice", "password": password},
        }

    known = ca.issue("client", "DNS:prometheus.example")
    jobs = [
        job("right", known),
        job("wrong password", known, password="x"),
        job("no certificate", ()),
        job("other name", ca.issue("other", "DNS:other.example")),
        job("other authority", Authority(node.folder, "ca2").issue("stranger", "DNS:prometheus.example")),
        job("plain", known, scheme="http"),
    ]
    prometheus = Prometheus(node.folder, [], {"scrape_configs": jobs})
    try:
        wait_for(lambda: prometheus.has_scraped(1) and len(prometheus.query("up")) == len(jobs), 40)
        wait_for(lambda: prometheus.query("DCGM_FI_DEV_GPU_TEMP"))
        assert [(labels["job"], value) for labels, value in prometheus.query("DCGM_FI_DEV_GPU_TEMP")] == [("right", 61)]
    finally:
        prometheus.stop()


def test_users_guard_every_route_and_open_the_page_to_others(node):
    headers = {"http_server_config": {"headers": {"X-Frame-Options": "sameorigin"}}}
    agent = node.serve(*configure(node, USERS | headers))
    connection = http.client.HTTPConnection(agent.address)
    for path in ("/metrics", "/health", "/", "/api/v1/now"):
        for login in (None, "alice:", "alice:wrong", f"bob:{PASSWORD}", f"alice:{PASSWORD}\0more"):
            assert status(connection, path, login) == 401
        wait_for(lambda path=path: status(connection, path, f"alice:{PASSWORD}", Host="gpu-7.example") == 200)
    assert status(connection, Authorization="Basic =") == 401
    connection.request("GET", "/")
    assert connection.getresponse().getheader("X-Frame-Options") == "sameorigin"


def test_tls_alone_does_not_open_the_page(node, ca):
    agent = node.serve(*configure(node, {"tls_server_config": TLS | {"min_version": "TLS13"}}))
    assert agent.url.startswith("https://")
    assert status(connect(agent, ca)) == 200
    assert status(connect(agent, ca), "/api/v1/now", Host="gpu-7.example") == 403
    assert status(connect(agent, ca, newest=ssl.TLSVersion.TLSv1_2)) is None


def test_certificates_are_reloaded_and_a_broken_file_changes_nothing(node, ca):
    client = ca.issue("client", "DNS:a.example")
    agent = node.serve(*configure(node, {"tls_server_config": MUTUAL}))
    kept = connect(agent, ca, client)
    assert status(kept, "/none") == 404

    (node.folder / "server.key").write_text("half written")
    wait_for(lambda: "server.key holds no private key" in agent.log())
    configure(node, "")
    wait_for(lambda: "takes a restart" in agent.log())
    assert (status(connect(agent, ca)), status(connect(agent, ca, client))) == (None, 200)

    new = Authority(node.folder, "ca2")
    new.issue("server", "IP:127.0.0.1")
    configure(node, {"tls_server_config": MUTUAL | {"client_ca_file": "ca2.crt"}})
    renewed = new.issue("renewed", "DNS:a.example")
    wait_for(lambda: status(connect(agent, new, renewed)) == 200)
    assert (status(connect(agent, new, client)), status(kept)) == (None, None)


def test_stalled_handshakes_starve_nobody_and_are_closed(node, ca):
    agent = node.serve(*configure(node, {"tls_server_config": TLS}), "--web-read-timeout", "2s")
    host, port = agent.address.split(":")
    stalled = [socket.create_connection((host, port), timeout=10) for _ in range(300)]
    assert status(connect(agent, ca)) == 200
    for connection in stalled:
        with connection:
            assert connection.recv(1) == b""


def test_a_rate_limit(node):
    agent = node.serve(*configure(node, {"rate_limit": {"interval": "1h", "burst": 2}}))
    connection = http.client.HTTPConnection(agent.address)
    assert [status(connection) for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("basic_auth_user:\n  a: b\n", "web.yml:1: basic_auth_user: unknown key; did you mean basic_auth_users?"),
        ("basic_auth_users:\n  alice: hunter2\n", "web.yml:2: alice: it is not a bcrypt hash"),
        ("a: [\n", "not valid YAML"),
        ({"tls_server_config": {"cert_file": "server.crt"}}, "it needs cert_file and key_file"),
        ({"tls_server_config": TLS | {"key_file": "gone.key"}}, "gone.key: No such file"),
        ({"tls_server_config": TLS | {"key_file": "ca.key"}}, "server.crt cannot be used with"),
        ({"tls_server_config": TLS | {"client_ca_file": "ca.crt"}}, "client_ca_file has no effect"),
        ({"tls_server_config": TLS | {"cipher_suites": ["TLS_FAST"]}}, "'TLS_FAST' is unknown"),
    ],
)
@pytest.mark.usefixtures("ca")
def test_a_bad_file_is_refused_with_its_cause(node, config, words):
    done = node.run("serve", "--address", "127.0.0.1:0", *configure(node, config))
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr
    assert "hunter2" not in done.stderr
