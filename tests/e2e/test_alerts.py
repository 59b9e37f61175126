"""The files of deploy/prometheus, with promtool, amtool and the real servers, all on loopback."""

import json
import re
import subprocess
import threading
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from harness import OPENER, TOP, Node, wait_for
from machines import Server, gpu
from prometheus_server import Prometheus, free_address

DEPLOY = TOP / "deploy/prometheus"
RULE_TESTS = sorted((DEPLOY / "tests").glob("*.yml"))
RUNBOOK = (TOP / "docs/alerts.md").read_text()
# Without the timeout, a loaded machine would look like a GPU that hangs.
BRISK = ("-c", 300, "--hang-timeout", "10s")


def load(path):
    return yaml.safe_load(path.read_text())


RULE_FILES = [DEPLOY / name for name in load(DEPLOY / "prometheus.yml")["rule_files"]]
RULES = [rule for path in RULE_FILES for group in load(path)["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"] for rule in RULES if "alert" in rule}
EXPRESSIONS = "\n".join(str(rule["expr"]) for rule in RULES)


def check(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def test_the_examples_pass_their_tools():
    check("promtool", "check", "config", "--lint-fatal", DEPLOY / "prometheus.yml")
    check("amtool", "check-config", DEPLOY / "alertmanager.yml")
    route = ["amtool", "config", "routes", "test", f"--config.file={DEPLOY / 'alertmanager.yml'}"]
    receivers = [check(*route, f"severity={severity}") for severity in ("critical", "warning", "info")]
    assert receivers == ["page", "ticket", "nobody"]


@pytest.mark.slow
@pytest.mark.parametrize("path", RULE_TESTS, ids=lambda path: path.stem)
def test_the_rules_pass_their_promtool_tests(path):
    # Collecting garbage less often saves a fifth of the time.
    check("env", "GOGC=800", "promtool", "test", "rules", path)


def test_every_alert_has_a_firing_and_a_quiet_test():
    firing, quiet = set(), set()
    for test in [test for path in RULE_TESTS for test in load(path)["tests"]]:
        alert, verb = re.match(r"(\w+) (fires|is quiet)", test["name"]).groups()
        expected = [sample["labels"] for step in test["promql_expr_test"] for sample in step["exp_samples"]]
        assert any(f'alertname="{alert}"' in labels for labels in expected) == (verb == "fires"), test["name"]
        (firing if verb == "fires" else quiet).add(alert)
    assert firing == quiet == ALERTS


def test_every_alert_has_a_runbook_entry():
    assert set(re.findall(r"^### (\w+)$", RUNBOOK, re.MULTILINE)) == ALERTS
    for rule in RULES:
        if "alert" in rule:
            assert rule["annotations"]["runbook"] == f"docs/alerts.md#{rule['alert'].lower()}"
            assert rule["annotations"]["runbook_url"].endswith(f"#{rule['alert'].lower()}")
            assert "description" in rule["annotations"] or rule["alert"] == "GPUThresholdsMissing"


def test_an_agent_serves_the_runbook_to_everyone(node):
    with node.serve("--page", "off").get("/runbook") as response:
        page = response.read().decode()
    assert dict(re.findall(r'<h2 id="(\w+)">(\w+)</h2>', page)) == {alert.lower(): alert for alert in ALERTS}
    assert "<td>Critical</td><td>Needs a reset or a reboot</td>" in page
    assert not re.search(r"`|\]\(|^\||^#", page, re.MULTILINE)


def test_the_rules_name_only_what_exists(node):
    metrics = set(re.findall(r"`(\w+)`", node.run("reference").stdout))
    assert set(re.findall(r"\b(?:gpusleuth|DCGM)_\w+", EXPRESSIONS)) <= metrics

    recorded = {rule["record"] for rule in RULES if "record" in rule}
    assert set(re.findall(r"gpusleuth:[\w:]+", EXPRESSIONS)) | {"gpusleuth:runbook"} == recorded

    routing = (DEPLOY / "alertmanager.yml").read_text()
    assert set("|".join(re.findall(r'alertname=~?"(.+?)"', routing)).split("|")) <= ALERTS

    findings = re.findall(r"^\| `(\w+\.\w+)`", (TOP / "docs/findings.md").read_text(), re.MULTILINE)
    for matcher in re.findall(r'\bid=~?"(.+?)"', EXPRESSIONS + routing):
        for pattern in re.split(r"\|(?![^(]*\))", matcher):
            assert any(re.fullmatch(pattern, finding) for finding in findings), pattern


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.alerts += [(self.path, alert) for alert in message["alerts"]]
        self.send_response(200)
        self.end_headers()


class Alertmanager:
    """Runs the shipped configuration, but for its waits and the webhook's address."""

    def __init__(self, folder, cleanup):
        self.webhook = HTTPServer(("127.0.0.1", 0), Webhook)
        self.webhook.alerts = []
        threading.Thread(target=self.webhook.serve_forever, args=(0.05,)).start()
        cleanup.callback(self.webhook.server_close)
        cleanup.callback(self.webhook.shutdown)

        config = load(DEPLOY / "alertmanager.yml")
        config["route"] |= {"group_wait": "100ms", "group_interval": "1s"}
        for receiver in config["receivers"]:
            for hook in receiver.get("webhook_configs", []):
                hook["url"] = f"http://127.0.0.1:{self.webhook.server_port}/{receiver['name']}"
        (folder / "alertmanager.yml").write_text(json.dumps(config))
        self.address = free_address()
        files = [f"--config.file={folder / 'alertmanager.yml'}", f"--storage.path={folder / 'alertmanager'}"]
        network = [f"--web.listen-address={self.address}", "--cluster.listen-address="]
        process = subprocess.Popen(["prometheus-alertmanager", *files, *network, "--log.level=warn"])
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        wait_for(self.is_ready, timeout=60)

    def is_ready(self):
        try:
            return self.alerts() == []
        except OSError:
            return False

    def alerts(self):
        with OPENER.open(f"http://{self.address}/api/v2/alerts", timeout=10) as response:
            return json.load(response)

    def post(self, alerts):
        body = json.dumps([{"labels": labels} for labels in alerts]).encode()
        headers = {"Content-Type": "application/json"}
        OPENER.open(urllib.request.Request(f"http://{self.address}/api/v2/alerts", body, headers), timeout=10).close()

    def sent(self, **wanted):
        return [(path, alert) for path, alert in self.webhook.alerts if wanted.items() <= alert["labels"].items()]


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def alertmanager(tmp_path, cleanup):
    return Alertmanager(tmp_path, cleanup)


def watch(folder, cleanup, agents, **settings):
    """A Prometheus with the shipped rules, which has scraped the agents."""
    settings |= {"global": {"evaluation_interval": "500ms"}, "rule_files": [str(path) for path in RULE_FILES]}
    prometheus = Prometheus(folder, [agent.address for agent in agents], settings)
    cleanup.callback(prometheus.stop)
    wait_for(lambda: prometheus.has_scraped(len(agents)), timeout=60)
    return prometheus


def await_evaluation(prometheus):
    """Waits until every rule has run, without an error, on all that has been scraped."""

    def rules():
        return [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]

    def await_one():
        before = [rule["lastEvaluation"] for rule in rules()]
        wait_for(lambda: all(rule["lastEvaluation"] != last for rule, last in zip(rules(), before, strict=True)), 60)

    # The first may have begun earlier.
    await_one()
    await_one()
    assert [rule for rule in rules() if rule["health"] != "ok"] == []


@pytest.mark.slow
def test_healthy_agents_of_each_dialect_fire_nothing(tmp_path, cleanup):
    agents = []
    for dialect in ("classic", "4.9", "classic,4.9"):
        (tmp_path / dialect).mkdir()
        server = Server(Node(tmp_path / dialect), count=2)
        memory = {"memory_total": 10 * 2**30, "memory_used": 5 * 2**30}
        instances = [{"slot": slot, "id": slot + 1, "name": "1g.10gb", "values": memory} for slot in range(2)]
        server.play(gpu1=gpu({"mig_mode": 1}, mig=instances))
        # A junction at 95 C is within its own limit.
        (server.node.add_amd_gpu(card=0, bus=0xC5) / "hwmon/hwmon1/temp2_input").write_text("95000\n")
        server.date_xids_a_day_back()
        server.xid(0, "92, High single-bit ECC error rate")
        agents.append(server.node.serve(*BRISK, "--dialect", dialect))
        cleanup.callback(agents[-1].stop)
    for agent in agents:
        agent.until(
            lambda scrape: scrape.ups() == "111" and scrape.value("gpusleuth_gpu_xid_errors_total", code=92, gpu=0)
        )
    prometheus = watch(tmp_path, cleanup, agents)
    await_evaluation(prometheus)

    assert prometheus.query("ALERTS or gpusleuth:fault or gpusleuth:gpu_down or gpusleuth:xid:recent") == []
    # That silence is not for lack of readings.
    seen = {"agent_up": 1, "device": 5, "memory_used_ratio": 4, "temperature_celsius": 2}
    for name, count in seen.items():
        assert [value for _, value in prometheus.query(f"count by (instance) (gpusleuth:{name})")] == [count] * 3, name
    shares = prometheus.query('gpusleuth:memory_used_ratio{GPU_I_ID!=""}')
    assert [share for _, share in shares] == pytest.approx([0.5] * 6)


@pytest.mark.slow
def test_a_fault_reaches_the_webhook(server, alertmanager, tmp_path, cleanup):
    agent = server.node.serve(*BRISK)
    agent.until(lambda scrape: scrape.ups() == "1111")
    alerting = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}
    prometheus = watch(tmp_path, cleanup, [agent], alerting=alerting)
    wait_for(lambda: prometheus.get("alertmanagers")["activeAlertmanagers"], timeout=60)

    application = gpu(xids=[{"code": 31}])
    server.play(gpu0=application)
    wait_for(lambda: any(alert["labels"].get("code") == "31" for alert in alertmanager.alerts()), timeout=60)
    server.play(gpu0=application, gpu2=gpu(xids=[{"code": 62}]))
    path, alert = wait_for(lambda: alertmanager.sent(code="62"), timeout=60)[0]

    [(finding, _)] = agent.scrape().find("gpusleuth_finding", id="gpu.xid", code=62)
    wanted = {"alertname": "GPUXIDErrors", "severity": "critical", "gpu": "2", "Hostname": "node-1"}
    assert (wanted | {"instance": agent.address, "subject": finding["subject"]}).items() <= alert["labels"].items()
    assert (path, alert["status"]) == ("/page", "firing")
    assert alert["annotations"]["summary"].startswith("Xid 62 (hardware) on GPU")
    assert alertmanager.sent(gpu="0") == []

    # These alerts wait for a minute, so only what they count is checked here.
    server.play(gpu1=gpu(state="lost"))
    wait_for(lambda: prometheus.query('gpusleuth:gpu_down{gpu="1"}'), timeout=60)
    server.play(gpu1=gpu(state="crash"), scenario={"init_error": 9})
    wait_for(lambda: prometheus.query('gpusleuth:fault{id="gpu.driver_error", subject="host"}'), timeout=60)
    # The others are down with the driver, and not lost.
    wait_for(lambda: [labels["gpu"] for labels, _ in prometheus.query("gpusleuth:gpu_down")] == ["1"], timeout=60)


def write_brisk_rules(folder):
    """The shipped rules in one file. They notice a fault within a second, and not 15."""
    rules = "\n".join(path.read_text().replace("groups:\n", "") for path in RULE_FILES)
    (folder / "rules.yml").write_text("groups:\n" + rules.replace("[5m:15s]", "[5m:1s]"))
    return folder / "rules.yml"


def watch_with_prometheus(folder, cleanup, agent, alertmanager):
    rules = [str(write_brisk_rules(folder))]
    alerting = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}
    settings = {"alerting": alerting, "global": {"evaluation_interval": "500ms"}, "rule_files": rules}
    cleanup.callback(Prometheus(folder, [agent.address], settings, ["--rules.alert.resend-delay=0s"]).stop)


def watch_with_victoriametrics(folder, cleanup, agent, alertmanager):
    # Debian's vmalert is older than keep_firing_for.
    rules = write_brisk_rules(folder)
    rules.write_text(re.sub(r".*keep_firing_for.*\n", "", rules.read_text()))
    job = {"job_name": "gpu", "scrape_interval": "1s", "static_configs": [{"targets": [agent.address]}]}
    (folder / "scrape.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = free_address()
    database = ["victoria-metrics", f"-httpListenAddr={address}", f"-storageDataPath={folder / 'victoria'}"]
    database += [f"-promscrape.config={folder / 'scrape.yml'}", "-search.latencyOffset=1s", "-search.disableCache"]
    judge = ["vmalert", f"-httpListenAddr={free_address()}", f"-rule={rules}", "-evaluationInterval=2s"]
    judge += [f"-datasource.url=http://{address}", "-datasource.queryStep=1m", f"-remoteWrite.url=http://{address}"]
    # Without the delay an alert would lapse after 4 s, which one round can take on a loaded machine.
    judge += [
        "-rule.resendDelay=5s",
        "-remoteWrite.flushInterval=200ms",
        f"-notifier.url=http://{alertmanager.address}",
    ]
    for command in (database, judge):
        process = subprocess.Popen([*command, "-loggerLevel=ERROR"])
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)


@pytest.mark.slow
@pytest.mark.parametrize("start_watching", [watch_with_prometheus, watch_with_victoriametrics])
def test_an_alert_names_each_job_that_it_hits_and_stays_one(server, alertmanager, tmp_path, cleanup, start_watching):
    def run_job(job):
        server.node.add_process(job, "python", cgroup=f"0::/system.slice/slurmstepd.scope/job_{job}/step_0")
        server.play(gpu2=gpu(fields={"REMAPPED_FAILURE": 1}, processes=[{"pid": job, "memory": 2**30}]))

    def described(ending):
        return [alert for alert in alertmanager.alerts() if alert["annotations"]["description"].endswith(ending)]

    run_job(71)
    agent = server.node.serve(*BRISK)
    [(labels, _)] = agent.until(lambda scrape: scrape.alarms()).find("gpusleuth_gpu_info", gpu=2)
    start_watching(tmp_path, cleanup, agent, alertmanager)
    [first] = wait_for(lambda: described("Affected: job 71."), timeout=90)
    assert first["annotations"]["description"] == f"Host node-1, GPU 2 ({labels['UUID']}). Affected: job 71."

    run_job(72)
    [second] = wait_for(lambda: described("Affected: job 71, job 72."), timeout=90)
    assert second["annotations"]["runbook_url"] == f"{agent.url}/runbook#gpurowremapfailed"
    assert [alert["fingerprint"] for alert in alertmanager.alerts()] == [first["fingerprint"]]
    assert [(path, alert["status"]) for path, alert in wait_for(alertmanager.sent)] == [("/page", "firing")]


@pytest.mark.slow
def test_a_cause_hides_only_its_own_consequences(alertmanager):
    hidden = {
        ("n1", "GPULost", "critical", "a"): False,
        ("n1", "GPUXIDErrors", "critical", "a", "62"): False,
        ("n1", "GPUXIDErrors", "critical", "a", "79"): True,
        ("n1", "GPUUncorrectableECC", "critical", "c"): False,
        ("n1", "GPUXIDErrors", "critical", "c", "48"): True,
        ("n1", "GPUFrozen", "critical", "a"): True,
        ("n1", "GPUFrozen", "critical", "b"): False,
        ("n1", "GPUInterconnectFault", "critical", "b"): True,
        ("n2", "GPUInterconnectFault", "critical", "b"): False,
        ("n2", "GPUXIDErrors", "critical", "a"): False,
        ("n2", "GPUNeedsReset", "warning", "a"): True,
        ("n2", "GPUThermalSlowdown", "critical", "a"): False,
        ("n2", "GPUThermalSlowdown", "warning", "a"): True,
        ("n2", "HighGPUTemperature", "warning", "a"): True,
        ("n2", "HighGPUTemperature", "warning", "b"): False,
    }
    names = ("instance", "alertname", "severity", "subject", "code")
    alertmanager.post([dict(zip(names, values, strict=False)) for values in hidden])

    def states():
        alerts = alertmanager.alerts()
        return {
            tuple(filter(None, map(alert["labels"].get, names))): bool(alert["status"]["inhibitedBy"])
            for alert in alerts
        }

    wait_for(lambda: states() == hidden)
