"""analyze and compare, on logs, on recordings of real workloads, and on the agent's history."""

import gzip
import json
import shutil
import sqlite3
import subprocess

import pytest

from harness import BINARY, TOP, h100s, wait_for

RECORDINGS = TOP / "tests/fixtures/recordings"
GPU_LOG = "timestamp, index, name, utilization.gpu [%], memory.used [MiB]\n" + "".join(
    f"2025/03/04 10:00:{second:02}.000, 0, NVIDIA A100-SXM4-80GB, 20 %, 9000 MiB\n" for second in range(60)
)
LSBLK = "NAME ROTA TYPE TRAN MOUNTPOINT\nsdb     1 disk sata /data\n"


def sar(hour):
    rows = [f"{hour}:00:{second:02}" for second in range(60)]
    return "\n".join(
        [
            "Linux 6.8.0 (n7) \t2025-03-04 \t_x86_64_\t(8 CPU)\n",
            f"{rows[0]} CPU %user %nice %system %iowait %steal %idle",
            *(f"{row} all 5.00 0.00 1.00 35.00 0.00 59.00" for row in rows[1:]),
            f"\n{rows[0]} DEV tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util",
            *(f"{row} sdb 150.00 1200.00 0.00 0.00 8.00 6.00 40.00 99.00" for row in rows[1:]),
        ]
    )


def analyze(node, *arguments):
    done = node.run("analyze", "--json", *arguments, TZ="UTC")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_logs_of_several_tools_are_joined_by_time(node):
    node.write("logs", {"gpu.csv.gz": gzip.compress(GPU_LOG.encode("utf-16")), "sar": sar(10), "lsblk": LSBLK})
    alone = analyze(node, node.root / "logs/gpu.csv.gz")
    assert alone["findings"][0]["id"] == "cause.starved"
    assert "sar -u" in alone["to_record"][0]
    joined = analyze(node, node.root / "logs")
    cause = joined["findings"][0]
    assert (cause["id"], cause["host"], joined["notes"]) == ("cause.storage_bound", "n7", [])
    assert "sdb (spinning disk) at /data: busy 99%, latency 40 ms" in cause["evidence"][-1]["text"]
    assert {"question": "iowait at least 15%", "answer": "yes", "measured": "35%"} in cause["path"]
    assert joined["cost"]["prices"] == [{"assumed": True, "model": "NVIDIA A100-SXM4-80GB", "per_hour": 1.8}]


def test_logs_in_different_zones_are_said_not_to_overlap(node):
    node.write("", {"gpu": GPU_LOG, "sar": sar(12)})
    apart = analyze(node, node.root / "gpu", node.root / "sar")
    assert apart["findings"][0]["id"] == "cause.starved"
    assert "does not overlap" in apart["notes"][0]
    assert apart["notes"][0].endswith("sar=-2h")
    joined = analyze(node, node.root / "gpu", node.root / "sar", "--shift", "sar=-2h")
    assert (joined["findings"][0]["id"], joined["notes"]) == ("cause.storage_bound", [])


def test_a_pipe_is_read_and_a_log_without_times_has_no_cost():
    log = "#Entity GRACT SMACT DRAMA\nID\n" + "GPU 0 0.990 0.600 0.900\n" * 30
    report = json.loads(subprocess.check_output([BINARY, "analyze", "--json", "-"], input=log, text=True))
    assert report["findings"][0]["id"] == "cause.memory_bound"
    assert "cost" not in report
    assert "has no times" in report["notes"][0]


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("direct_reads", "storage_bound", ["your code", "small random reads", "on vda (virtual disk)"]),
        ("capped_volume", "storage_bound", ["this node", "its cgroup may read only"]),
        ("competing_reader", "storage_bound", ["this node", "it competes with python"]),
        ("busy_loader", "cpu_bound", ["one busy thread"]),
        ("cpu_quota", "cpu_bound", ["a CPU quota"]),
        ("memory_pressure", "memory_pressure", ["reached its memory limit"]),
    ],
)
def test_a_real_workload_shows_its_cause_and_its_fixed_twin_none(node, name, cause, words):
    slow, fixed = RECORDINGS / f"{name}.db", RECORDINGS / f"{name}-fixed.db"
    both = json.loads(node.run("compare", "--json", slow, fixed).stdout)
    first = both["before"]["findings"][0]
    assert (first["id"], first["severity"], both["after"]["verdict"]) == (f"cause.{cause}", "warning", "healthy")
    assert both["speedup"] > 2
    text = " ".join(node.run("analyze", slow).stdout.split())
    assert [part for part in words if part not in text] == []
    assert f"The second is {both['speedup']:.2f} times as fast" in node.run("compare", slow, fixed).stdout


def test_a_recording_of_a_newer_release_is_refused_untouched(node):
    path = node.folder / "newer.db"
    shutil.copy(RECORDINGS / "busy_loader.db", path)
    with sqlite3.connect(path) as database:
        database.execute("pragma user_version = 3")
    before = path.read_bytes()
    done = node.run("analyze", path)
    assert (done.returncode, path.read_bytes()) == (3, before)
    assert "newer" in done.stderr


def test_the_agent_keeps_a_history_over_its_restarts(node):
    node.play(h100s(2, gpu1={"values": {"gpu_util": 20}}))
    assert "there is no history" in node.run("analyze", "--since", "2h").stderr

    def seconds():
        done = node.run("analyze", "--json", "--since", "2h")
        return json.loads(done.stdout)["seconds"] if done.stdout else 0

    for _ in range(2):
        before = seconds()
        agent = node.serve()
        wait_for(lambda before=before: seconds() > before + 1.5)
        assert agent.stop() == 0
    report = analyze(node, "--since", "2h")
    assert "cause.starved" in [finding["id"] for finding in report["findings"]]
    assert [gpu["uuid"] for gpu in report["hosts"][0]["gpus"]] == ["GPU-fake-0", "GPU-fake-1"]
    empty = analyze(node, "--since", "2h", "--until", "1h")
    assert empty["verdict"] == "unknown"
    assert "no reading lies in the span" in " ".join(empty["notes"])


def test_the_metrics_go_on_where_no_history_can_be_kept(node):
    node.play(h100s(1))
    agent = node.serve("-c", 200, "--data-dir", "/proc/none")
    wait_for(lambda: "/proc/none" in agent.log())
    agent.watch(1, lambda scrape: scrape.ups() == "1")
    assert node.serve("--history-size", 0).stop() == 0
    assert not list(node.folder.rglob("*.db"))


@pytest.mark.slow
def test_the_agent_runs_the_analyser(node):
    node.play([{"values": {"gpu_util": 20}}])
    agent = node.serve("-c", 1000)
    scrape = agent.until(lambda scrape: scrape.find("gpusleuth_finding", id="cause.starved"), timeout=100)
    assert scrape.by("layer", "gpusleuth_layer_status").get("app") is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["analyze"], "name a recording or a log"),
        (["analyze", "absent.csv"], "absent.csv: No such file"),
        (["analyze", "/etc/passwd"], "not output that gpusleuth knows"),
        (["analyze", "/etc/passwd", "--shift", "other=1h"], "not among the logs and recordings"),
        (["compare", "/etc/passwd"], "takes two"),
        (["compare", "/etc/passwd", "/etc/group"], "/etc/passwd is not output that gpusleuth knows"),
    ],
)
def test_bad_input_names_its_cause(node, arguments, words):
    done = node.run(*arguments)
    assert done.returncode == 3
    assert words in done.stderr + done.stdout


def test_notes_on_one_input_read_as_sentences(node):
    text = node.run("analyze", TOP / "tests/fixtures/series/sar.txt").stdout
    assert "1 restart of the machine. 1 of 24 lines not understood" in " ".join(text.split())
