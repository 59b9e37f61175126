"""Watch groups, from the configuration file to a webhook."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import replace_file, wait_for
from machines import gpu

TEMPERATURE = "DCGM_FI_DEV_GPU_TEMP"


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.statuses.pop(0) if server.statuses else 200
            if status == 200:
                server.messages.append((self.path, message))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.messages, server.statuses = [], []
    server.url = f"http://127.0.0.1:{server.server_port}/hooks/s3cret?a=b"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield server
    server.shutdown()


def configure(node, hook, limit="90 C"):
    text = f"""watch_groups:
  - name: training
    gpus: 0-1
    interval: 200ms
    fields: [clock, 252]
    limits:
      temperature: {limit}
      power: {{min: 10, max: 350W}}
    clear_after: 300ms
    webhook: {hook.url}
"""
    replace_file(node.folder / "config.yml", text)
    return node.folder / "config.yml"


def test_a_violation_is_a_finding_a_metric_and_a_message(node, hook):
    node.play([gpu(), gpu(), gpu()])
    # So long an interval that only the group can renew the scrape.
    agent = node.serve("--config-file", configure(node, hook), "-c", 600000)
    violations = lambda scrape: scrape.by("gpu", "gpusleuth_watch_violation", field=TEMPERATURE)  # noqa: E731
    scrape = agent.until(lambda scrape: violations(scrape) == {"0": 0, "1": 0})
    assert scrape.by("field", "gpusleuth_watch_value", gpu=1, group="training") == {
        "DCGM_FI_DEV_SM_CLOCK": 1980,
        "DCGM_FI_DEV_FB_USED": scrape.value("DCGM_FI_DEV_FB_USED", gpu=1),
    }
    assert scrape.by("bound", "gpusleuth_watch_limit", gpu=0, field="DCGM_FI_DEV_POWER_USAGE") == {
        "min": 10,
        "max": 350,
    }

    hook.statuses = [503]
    node.play([gpu(), gpu({"temperature": 91}), gpu({"temperature": 91})])
    scrape = agent.until(lambda scrape: scrape.find("gpusleuth_finding", id="gpu.limit"))
    assert violations(scrape) == {"0": 0, "1": 1}
    assert scrape.by("gpu", "gpusleuth_finding", id="gpu.limit", severity="warning") == {"1": 1}
    node.play([gpu(), gpu(), gpu()])
    agent.until(lambda scrape: not scrape.find("gpusleuth_finding", id="gpu.limit"))

    wait_for(lambda: len(hook.messages) == 2)
    keys = ("status", "host", "group", "gpu", "field", "value", "limit")
    assert [[path, *(message[key] for key in keys)] for path, message in hook.messages] == [
        ["/hooks/s3cret?a=b", "firing", "node-1", "training", 1, TEMPERATURE, 91, 90],
        ["/hooks/s3cret?a=b", "resolved", "node-1", "training", 1, TEMPERATURE, 61, 90],
    ]


def test_a_changed_limit_is_taken_up_and_a_refused_message_is_counted(node, hook):
    node.play([gpu()])
    agent = node.serve("--config-file", configure(node, hook))
    agent.until(lambda scrape: scrape.value("gpusleuth_webhook_failures_total") == 0)
    hook.statuses = [404]
    configure(node, hook, limit=50)
    agent.process.send_signal(signal.SIGHUP)
    scrape = agent.until(lambda scrape: scrape.value("gpusleuth_webhook_failures_total", group="training") == 1)
    assert scrape.value("gpusleuth_watch_violation", field=TEMPERATURE) == 1
    assert "status 404" in agent.log()
    assert "s3cret" not in agent.log() + scrape.text + json.dumps(agent.api("now"))


def test_a_bad_webhook_is_refused_with_its_place(node):
    replace_file(node.folder / "c.yml", "watch_groups:\n- {name: a, fields: power, webhook: 'hooks.example/s3cret'}\n")
    done = node.run("serve", "--once", "--config-file", node.folder / "c.yml")
    assert done.returncode == 3
    assert "c.yml:2: webhook: the URL must start with http" in done.stderr
    assert "s3cret" not in done.stderr


def test_editing_a_group_ends_no_violation(node, hook):
    node.play([gpu({"temperature": 95})])
    config = configure(node, hook)
    agent = node.serve("--config-file", config)
    wait_for(lambda: hook.messages)
    replace_file(config, config.read_text().replace("[clock, 252]", "[power]"))
    agent.process.send_signal(signal.SIGHUP)
    agent.until(lambda scrape: scrape.find("gpusleuth_watch_value", field="DCGM_FI_DEV_POWER_USAGE"))
    agent.watch(0.5, lambda scrape: scrape.value("gpusleuth_watch_violation", field=TEMPERATURE) == 1)
    assert [message["status"] for _, message in hook.messages] == ["firing"]


def test_a_message_names_the_job_and_a_new_job_makes_no_new_one(node, hook):
    def run_job(job, temperature):
        node.add_process(job, "python", cgroup=f"0::/system.slice/slurmstepd.scope/job_{job}/step_0")
        node.play([gpu({"temperature": temperature}, processes=[{"pid": job, "memory": 2**30}])])
        agent.until(lambda scrape: scrape.by("workload", "gpusleuth_gpu_workload_info") == {f"job {job}": 1})

    node.play([gpu()])
    agent = node.serve("--config-file", configure(node, hook))
    run_job(71, temperature=60)
    run_job(71, temperature=95)
    [(_, message)] = wait_for(lambda: hook.messages)
    runbook = f"{agent.url}/runbook#gpuwatchviolation"
    assert (message["workload"], message["runbook_url"]) == ("job 71", runbook)
    assert message["text"].startswith("[firing] node-1 GPU 0")
    assert message["text"].endswith(f"Affected: job 71. Runbook: {runbook}")
    run_job(72, temperature=95)
    run_job(72, temperature=60)
    wait_for(lambda: len(hook.messages) == 2)
    assert [(later["status"], later["key"]) for _, later in hook.messages[1:]] == [("resolved", message["key"])]
