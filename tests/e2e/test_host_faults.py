"""Counters, clocks, the kernel log and permissions that fail the agent and doctor."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import BINARY, FAKES, TOP, Node, wait_for
from machines import Server, gpu
from staging import settable_clock, stop_agents

pytestmark = pytest.mark.slow

DAY = 86400


def serve(server, *arguments):
    """The rules run every second."""
    agent = server.node.serve("-c", 100, "--cpu-budget", 100, "--hang-timeout", "10s", *arguments)
    agent.until(lambda scrape: scrape.value("gpusleuth_layer_status", layer="rdma") == 0)
    return agent


def no_alarm(scrape):
    return scrape.alarms() == {} and scrape.ups() == "1111"


def test_counters_that_wrap_or_reset_give_no_alarm_and_no_wild_rate_and_count_on(server):
    def count(replays, flaps, nvlink_rate, received):
        traffic = {"NVLINK_THROUGHPUT_DATA_TX": {"rate": nvlink_rate}, "NVLINK_ERROR_DL_CRC": replays}
        # Without GPM, NVLink's rate comes from a counter.
        server.play(gpu0=gpu({"pcie_replays": replays}, traffic, gpm=None))
        server.set("port0", **{"counters/link_downed": str(flaps)})
        server.node.write("proc", {"net/dev": f"head\nhead\n eth0: {received} {'0 ' * 15}\n"})

    def nvlink(scrape):
        return scrape.value("DCGM_FI_PROF_NVLINK_TX_BYTES", gpu=0)

    def is_sane(scrape):
        return no_alarm(scrape) and 0 <= (nvlink(scrape) or 0) < 1e12

    count(2**32 - 5, 250, 4_000_000, 2**32 - 1000)
    agent = serve(server, "-f", "all")
    assert server.doctor().alarms == {}
    agent.until(lambda scrape: nvlink(scrape) == pytest.approx(4_000_000 * 1024, rel=0.3), is_sane)
    agent.watch(1.5, is_sane)
    count(3, 0, 1_000_000, 500)
    agent.until(lambda scrape: nvlink(scrape) == pytest.approx(1_000_000 * 1024, rel=0.3), is_sane)
    scrape = agent.watch(2.5, is_sane)
    assert scrape.value("DCGM_FI_DEV_PCIE_REPLAY_COUNTER", gpu=0) == 3
    assert server.doctor().alarms == {}

    count(3, 1, 1_000_000, 9500)
    agent.until(lambda scrape: scrape.alarms() == {"rdma.link_errors": "warning"})
    assert server.doctor().alarms == {"rdma.link_errors": "warning"}
    agent.watch(1.5, lambda scrape: scrape.ups() == "1111")
    assert agent.stop() == 0
    rates = [float(rate) for row in server.node.readings() if (rate := row["host_network_rx_bytes"])]
    assert min(rates) == 0
    assert 0 < max(rates) < 20_000


@pytest.mark.native
@pytest.mark.parametrize("step", [600, 30 * DAY, -30 * DAY])
def test_a_clock_step_neither_raises_nor_ends_an_alarm_and_costs_no_money_and_no_history(server, step):
    node, began = server.node, time.time()
    with settable_clock(node) as set_ahead:
        # The second start finds the first one's readings in chunks, which are what is pruned.
        first = serve(server)
        first.now(lambda now: now["gpus"])
        assert first.stop() == 0
        earlier = node.readings()
        agent = serve(server, "--price", 3600)
        agent.now(lambda now: now["gpus"])
        server.xid(1, "119, Timeout waiting for RPC")
        agent.until(lambda scrape: scrape.alarms() == {"gpu.xid": "critical"})

        def is_unchanged(scrape):
            return scrape.ups() == "1111" and scrape.alarms() == {"gpu.xid": "critical"}

        def xids(scrape):
            return len(scrape.find("gpusleuth_finding", id="gpu.xid", severity="critical"))

        set_ahead(step)
        shown = "gpusleuth_snapshot_timestamp_seconds"
        agent.until(lambda scrape: abs(scrape.value(shown) - step - time.time()) < 60, is_unchanged)
        agent.watch(2.5, is_unchanged)
        server.xid(2, "119, Timeout waiting for RPC")
        scrape = agent.until(lambda scrape: xids(scrape) == 2, is_unchanged)
        assert sum(scrape.by("use", "gpusleuth_gpu_cost_dollars_total", gpu=0).values()) < time.time() - began
        assert agent.log().count(f"The clock was set {'ahead' if step > 0 else 'back'} by") == 1
    node.env.pop("LD_PRELOAD")
    rows = node.readings(next(node.folder.glob("state/*.db")))
    assert earlier
    assert {row["timestamp"] for row in earlier} <= {row["timestamp"] for row in rows}
    assert any(abs(float(row["timestamp"]) - step - time.time()) < 60 for row in rows)


@pytest.mark.native
@pytest.mark.parametrize("step", [30 * DAY, -30 * DAY])
def test_doctor_judges_alike_after_a_clock_step_between_its_runs(server, step):
    with settable_clock(server.node) as set_ahead:
        assert server.doctor().alarms == {}
        set_ahead(step)
        server.xid(1, "119, Timeout waiting for RPC")
        server.play(gpu0=gpu({"pcie_replays": 4000}))
        assert server.doctor().alarms == {"gpu.xid@1": "critical", "pcie.replays@0": "warning"}


@pytest.mark.native
def test_a_clock_step_does_not_tear_a_jobs_recording(node):
    node.play([gpu()])
    with settable_clock(node):
        job = f"sleep 1.2; echo +{30 * DAY} > next; mv next clock; sleep 1.2"
        done = node.run("run", "--gpus", 0, "--record", node.folder / "job.db", "sh", "-c", f"cd {node.folder}; {job}")
        assert done.returncode == 0, done.stderr
        times = [float(row["timestamp"]) for row in node.readings(node.folder / "job.db")]
    assert 2 < times[-1] - times[0] < 60


def test_a_kernel_log_overrun_is_counted_and_hides_no_xid_that_the_driver_reports(server):
    def flood(lines):
        with (server.node.root / "dev/kmsg").open("a") as log:
            log.writelines(f"6,{server.sequence + n},9000000,-;veth{n}: link up\n" for n in range(1, lines + 1))
        server.sequence += lines

    def lost(scrape):
        return scrape.value("gpusleuth_kernel_log_lost_messages_total")

    agent = serve(server)
    flood(5000)
    server.sequence += 70_000
    flood(5000)
    agent.until(lambda scrape: lost(scrape) == 70_000, no_alarm)
    # Its line is among the lost ones.
    server.play(gpu1=gpu(xids=[{"code": 119}]))
    server.sequence += 9
    server.xid(2, "62, halt")
    scrape = agent.until(lambda scrape: len(scrape.find("gpusleuth_finding", id="gpu.xid", severity="critical")) == 2)
    assert {labels["gpu"]: labels["code"] for labels, n in scrape.find("gpusleuth_gpu_xid_errors_total") if n} == {
        "1": "119",
        "2": "62",
    }
    assert (lost(scrape), scrape.value("gpusleuth_source_up", source="kernel_log")) == (70_009, 1)


@pytest.fixture
def unprivileged():
    """A server as an ordinary user sees it. Root becomes nobody, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(node := Node(Path(folder)))
        (node.root / "dev/kmsg").chmod(0)
        for config in node.root.rglob("config"):
            config.write_bytes(config.read_bytes()[:64])
        node.install("journalctl", "#!/bin/sh\nexit 1\n")
        del node.env["GPUSLEUTH_DATA_DIR"]
        node.env["HOME"] = folder
        if os.geteuid() == 0:
            shutil.chown(folder, 65534, 65534)
            node.launcher = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            for needed in (BINARY, FAKES, TOP / "tests/fakes/gpus"):
                if subprocess.run([*node.launcher, "test", "-x", needed], check=False).returncode != 0:
                    pytest.skip(f"the user nobody cannot reach {needed}")
        yield server
        stop_agents(node)


def test_an_unprivileged_doctor_names_what_it_cannot_check_and_still_finds_faults(unprivileged):
    report = unprivileged.doctor()
    assert (report.status, report.alarms) == (0, {})
    assert "Xids and amdgpu's events are unchecked" in report.gaps
    assert "ACS" in report.gaps
    assert "cannot be kept" not in report.gaps
    unprivileged.play(gpu1=gpu({"pcie_replays": 4000}), gpu2={"state": "lost"})
    assert unprivileged.doctor().alarms == {"pcie.replays@1": "warning", "gpu.fell_off_bus@2": "critical"}


def test_an_unprivileged_agent_lacks_only_the_kernel_log_and_takes_it_up_once_it_may(unprivileged):
    node = unprivileged.node
    agent = serve(unprivileged)
    ups = agent.watch(1, no_alarm).by("source", "gpusleuth_source_up")
    assert [source for source, up in ups.items() if not up] == ["kernel_log"]
    unprivileged.play(gpu1=gpu(xids=[{"code": 119}]))
    agent.until(lambda scrape: scrape.alarms() == {"gpu.xid": "critical"})
    assert agent.log().count("without CAP_SYSLOG or root") == 1
    (node.root / "dev/kmsg").chmod(0o644)
    wait_for(lambda: agent.scrape().value("gpusleuth_source_up", source="kernel_log") == 1)
    assert agent.stop() == 0
    assert (node.folder / ".local/state/gpusleuth/history-dgx-17.db").stat().st_uid != 0
    assert {row["gpu"] for row in node.readings()} >= set("0123")
