"""The agent beside processes that stand in for vLLM and SGLang, on fake GPUs."""

import json

import pytest
from playwright.sync_api import expect

from browser import figure, overflows, panel
from machines import gpu
from stand_in_server import Load, stand_in

GIB = 2**30
PACE = ("-c", 500, "--hang-timeout", 10000)


def held_by(server):
    values = {"power": 360000, "memory_total": 80 * GIB, "memory_used": 79 * GIB}
    return gpu(values, processes=[{"pid": server.worker, "memory": 79 * GIB}])


def test_servers_are_found_and_only_their_own_ports_are_asked(node):
    with (
        stand_in(node, "vllm", Load(waiting=3)) as vllm,
        stand_in(node, "sglang", Load(answer="none")) as sglang,
        stand_in(node, "vllm", Load(), command=["train.py"]) as trainer,
    ):
        node.play([held_by(vllm), held_by(vllm), held_by(sglang), held_by(trainer)])
        done = node.run("serve", "--once")
        assert f"{sglang.address}: /metrics answers with status 404; start it with --enable-metrics" in done.stderr
        scrape = node.once()
        assert scrape.by("server", "gpusleuth_server_up") == {vllm.address: 1, sglang.address: 0}
        assert scrape.by("state", "gpusleuth_server_requests") == {"running": 8, "waiting": 3}
        assert scrape.by("model", "gpusleuth_server_info", kind="vllm") == {"chat": 1}
        marks = {labels["gpu"]: labels["kind"] for labels, _ in scrape.find("gpusleuth_gpu_server_info")}
        assert marks == {"0": "vllm", "1": "vllm", "2": "sglang"}
        assert not any(server.was_disturbed() for server in (vllm, sglang, trainer))

        given = node.once("--find-servers=false", "--server", f"http://{trainer.address}/v1")
        assert given.by("server", "gpusleuth_gpu_server_info", gpu=3) == {trainer.address: 1}
        assert given.by("server", "gpusleuth_server_up") == {trainer.address: 1}


def test_run_knows_a_servers_gpu(node):
    with stand_in(node, "vllm", Load()) as vllm:
        node.play([held_by(vllm)])
        done = node.run("run", "--pid", vllm.worker, "--duration", "3s", "--gpus", "0", "--json")
        entities = json.loads(done.stdout)["entities"]
        assert [entity["server"] for entity in entities if entity["kind"] == "gpu"] == ["vllm"], done.stderr


def test_a_wrong_address_is_refused(node):
    done = node.run("serve", "--once", "--server", "ftp://127.0.0.1:1")
    assert done.returncode == 3
    assert "--server" in done.stderr


@pytest.mark.slow
def test_pressure_shows_with_its_setting_and_a_server_that_hangs_holds_nothing_up(node, tab):
    with (
        stand_in(node, "vllm", Load(), "--gpu-memory-utilization", "0.6", "--api-key", "s3cret") as vllm,
        stand_in(node, "sglang", Load(answer="hang")) as sglang,
    ):
        node.play([held_by(vllm), held_by(sglang)])
        agent = node.serve(*PACE, "--price", "3.6")
        scrape = agent.until(
            lambda scrape: (scrape.value("gpusleuth_server_tokens_total", type="generated") or 0) > 4000,
            always=lambda scrape: not scrape.alarms(),
        )
        assert scrape.value("gpusleuth_server_tokens_per_second", type="generated") == pytest.approx(1000, rel=0.3)
        assert scrape.value("gpusleuth_server_million_tokens_cost_dollars") == pytest.approx(1, rel=0.4)
        assert scrape.value("gpusleuth_server_million_tokens_energy_joules") == pytest.approx(360000, rel=0.4)
        latency = scrape.by("statistic", "gpusleuth_server_latency_seconds", until="first_token")
        assert latency == pytest.approx({"mean": 0.175, "p50": 0.175, "p95": 0.2425})

        vllm.set(Load(kv_cache=0.99, preemptions=20))
        scrape = agent.until(
            lambda scrape: scrape.alarms() and scrape.value("gpusleuth_server_up", server=sglang.address) == 0
        )
        assert scrape.by("subject", "gpusleuth_finding", id="serving.kv_pressure") == {vllm.address: 1}
        now = agent.api("now")
        assert "s3cret" not in json.dumps(now) + scrape.text + agent.log()
        assert now["report"]["verdict"] == "healthy", "the node is not at fault"

        page = tab.open(agent.url)
        shown = panel(page, f"vLLM at {vllm.address}")
        expect(figure(shown, "KV cache")).to_contain_text("99%")
        expect(figure(shown, "A million tokens")).to_contain_text("Wh")
        expect(panel(page, f"SGLang at {sglang.address}")).to_contain_text("cannot be read")
        expect(page.get_by_text("--gpu-memory-utilization from 0.6")).to_be_attached()
        expect(page.locator(".tank.warn")).to_have_count(0)
        assert not overflows(page)

        node.play([gpu(), gpu()])
        agent.until(lambda scrape: not scrape.find("gpusleuth_server_info") and not scrape.alarms())
        agent.stop()
        later = json.loads(node.run("analyze", "--since", "10m", "--json").stdout)
        assert "serving.kv_pressure" in [finding["id"] for finding in later["findings"]]
