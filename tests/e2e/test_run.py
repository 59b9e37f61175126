"""gpusleuth run beside real jobs. Only the GPUs are fake."""

import json
import os
import pty
import signal
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BINARY, h100s, wait_for

# Counts the signals that it gets, and ends when its input does. A handler may not print within another print.
LISTENER = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, lambda number, _: os.write(1, b"got %d\\n" % number))
print("ready", flush=True)
sys.stdin.read()
print("done")
sys.exit(7)
"""


def python(code):
    return ["--", sys.executable, "-c", code]


@contextmanager
def started(node, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [BINARY, "run", *map(str, arguments)]
    with subprocess.Popen(command, env=node.env, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def children(pid):
    """By their names."""
    pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {Path(f"/proc/{child}/comm").read_text().strip(): int(child) for child in pids}


def report_of(node, *arguments):
    path = node.folder / "report.json"
    done = node.run("run", "--report", path, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(path.read_text())


def gpus_in(report):
    return [entity["name"] for entity in report["entities"] if entity["kind"] == "gpu"]


@pytest.mark.parametrize("flags", [[], ["--progress-regex", "x"]])
def test_streams_arguments_and_status_pass_through(node, flags):
    command = [BINARY, "run", *flags, "sh", "-c", 'cat; echo "$0" >&2; exit 42', "--json"]
    done = subprocess.run(command, env=node.env, input=b"\0x\xff\r\n" * 50000, capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (42, b"\0x\xff\r\n" * 50000)
    assert done.stderr.startswith(b"--json\n")
    assert node.run("run", *flags, "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM
    assert node.run("run", *flags, "no-such-program").returncode == 127


def test_a_job_that_fails_at_once_has_its_status_in_the_report(node):
    assert "exit status 7" in node.run("run", "sh", "-c", "exit 7").stderr


def test_the_job_inherits_nothing_of_ours(node):
    probe = ["sh", "-c", "grep ^Sig[BI] /proc/self/status; ls /proc/self/fd; env | sort"]
    alone = subprocess.run(probe, env=node.env, capture_output=True, text=True, check=True)
    assert node.run("run", "--record", node.folder / "job.db", "--", *probe).stdout == alone.stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_job_once(node, send):
    with started(node, *python(LISTENER)) as run:
        assert run.stdout.readline() == "ready\n"
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            send(run.pid, number)
            assert run.stdout.readline() == f"got {number:d}\n"
        out, errors = run.communicate()
    assert (out, run.returncode) == ("done\n", 7)
    assert "exit status 7" in errors


@pytest.mark.parametrize("flags", [[], ["--progress-regex", "ready"]])
def test_the_job_keeps_its_terminal(node, flags):
    code = "import os; print('ttys', *map(os.isatty, range(3)))\n" + LISTENER
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(BINARY, [BINARY, "run", *flags, *python(code)], node.env)
    seen = b""
    for awaited, typed in ((b"ready\r\n", b"\x03"), (b"got 2", b"\x04"), (b"exit status 7", b"")):
        while awaited not in seen:
            seen += os.read(terminal, 4096)
        os.write(terminal, typed)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    os.close(terminal)
    assert b"ttys True True True\r\nready" in seen
    assert seen.count(b"got 2") == 1


@pytest.mark.parametrize("victim", ["watcher", "launcher"])
def test_our_death_does_not_reach_the_job(node, victim):
    with started(node, "--progress-regex", "got", *python(LISTENER)) as run:
        run.stdout.readline()
        watcher = wait_for(lambda: children(run.pid).get("gpusleuth"))
        os.kill(watcher if victim == "watcher" else run.pid, signal.SIGKILL)
        out, errors = run.communicate()
    assert out == "done\n"
    assert (run.returncode, "was not affected" in errors) == ((7, True) if victim == "watcher" else (-9, False))


def test_a_driver_that_hangs_or_a_disk_that_refuses_costs_the_job_nothing(node):
    node.play(h100s(1), init_hangs=True)
    done = node.run(
        "run", "--record", "/proc/none/job.db", "--report", "/proc/none/r.md", "sh", "-c", "sleep 1; exit 5"
    )
    assert done.returncode == 5
    assert "/proc/none/r.md" in done.stderr
    assert "/proc/none" in done.stderr.replace("/proc/none/r.md", "")


def test_what_the_job_leaves_behind_can_still_write(node):
    done = node.run("run", "--progress-regex", "x", "sh", "-c", "(sleep 2.5; echo late) &")
    assert (done.returncode, done.stdout) == (0, "late\n")


def test_a_reader_that_goes_away_ends_the_job_as_without_us(node):
    with started(node, "--progress-regex", "y", "yes") as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.wait(timeout=20) == -signal.SIGPIPE


def test_one_busy_thread_is_found_on_a_host_without_gpus(node):
    spin = "import time\nend = time.time() + 3.5\nwhile time.time() < end: pass"
    worker = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {spin!r}])"
    report = report_of(node, *python(worker))
    assert [(f["id"], f["severity"]) for f in report["findings"]] == [("cause.cpu_bound", "warning")]
    assert report_of(node, "sleep", "2.2")["verdict"] == "healthy"


def test_steps_give_the_speed_and_a_recording_gives_the_same_report(node):
    node.play([{"values": {"gpu_util": 30}}])
    steps = "import time\nfor step in range(1, 61): print('step', step * 10); time.sleep(0.05)"
    record = node.folder / "job.db"
    flags = ["--gpus", 0, "--interval", "100ms", "--price", 3600]
    live = report_of(node, *flags, "--record", record, "--progress-regex", r"step (\d+)", *python(steps))
    assert live["speed"]["steps"] == 600
    assert 0 < live["speed"]["steps_per_second"] < 230
    assert live["findings"][0]["id"] == "cause.starved"
    assert live["cost"]["wasted"] == pytest.approx(0.7 * live["cost"]["spent"], rel=1e-3)
    later = json.loads(node.run("analyze", "--json", "--price", 3600, record).stdout)
    assert [later[key] for key in ("summary", "exit_status", "command")] == [live["summary"], 0, live["command"]]
    assert later["cost"]["spent"] == pytest.approx(live["cost"]["spent"], abs=0.01)
    rows = node.run("analyze", record, "--export", "-").stdout.splitlines()
    assert sum(",node-1,0," in row for row in rows) > 2 * live["seconds"]
    assert b"time.sleep" not in record.read_bytes()


def test_every_figure_of_the_report_is_found_again_in_the_recording(node):
    node.play(h100s(12))
    record = node.folder / "job.db"
    job = "for n in $(seq 30); do echo step $n; sleep 0.2; done"
    flags = ["--gpus", "all", "--interval", "250ms", "--progress-regex", r"step (\d+)"]
    live = report_of(node, *flags, "--record", record, "sh", "-c", job)
    later = json.loads(node.run("analyze", "--json", record).stdout.replace(str(record), "readings"))
    assert live | {"inputs": None} == later | {"inputs": None}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["true"], "0"),
        (["sh", "-c", "exit 9"], "9"),
        (["sh", "-c", "kill -KILL $$"], "137"),
        (["--progress-regex", "x", "sh", "-c", "sleep 3 & kill -TERM $$"], "143"),
        (["--duration", "1s", "sh", "-c", "sleep 3; exit 9"], None),
        (["--duration", "1s", "--pid", os.getpid()], None),
    ],
    ids=["success", "failure", "kill", "with a process left", "duration", "pid"],
)
def test_the_last_point_has_the_exit_status_of_a_job_that_has_ended(node, arguments, status):
    node.run("run", "--record", node.folder / "job.db", *arguments)
    rows = node.readings(node.folder / "job.db")
    assert [row.get("job_exit_status") or None for row in rows] == [None] * (len(rows) - 1) + [status]
    assert float(rows[-1]["timestamp"]) - float(rows[0]["timestamp"]) < 1.9


def test_the_jobs_gpus_are_those_of_its_processes(node):
    others = {"processes": [{"pid": os.getpid(), "memory": 2**30}]}
    with subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; wait"], stdout=subprocess.PIPE) as job:
        child = int(job.stdout.readline())
        try:
            node.play(h100s(3, gpu0=others, gpu2={"processes": [{"pid": child, "memory": 2**30}]}))
            report = report_of(node, "--pid", job.pid, "--duration", "1.5s")
            assert job.poll() is None
        finally:
            os.kill(child, signal.SIGKILL)
    assert gpus_in(report) == ["2"]
    assert "exit_status" not in report


@pytest.mark.slow
@pytest.mark.parametrize(("others", "is_shared"), [(48, True), (0, False)])
def test_another_job_that_works_on_the_same_gpu_is_the_cause(node, others, is_shared):
    record = node.folder / "job.db"
    with subprocess.Popen(["sleep", "600"]) as job:
        processes = [{"pid": pid, "memory": 2**30, "sm": sm} for pid, sm in ((job.pid, 50), (os.getpid(), others))]
        node.play(h100s(1, gpu0={"processes": processes}))
        try:
            report = report_of(node, "--pid", job.pid, "--duration", "6s", "--record", record)
        finally:
            job.kill()
    alarms = [(f["id"], f["lost_share"]) for f in report["findings"] if f["severity"] != "info"]
    assert alarms == [("cause.shared_gpu", 0.48)] * is_shared
    assert json.loads(node.run("analyze", "--json", record).stdout)["summary"] == report["summary"]


def test_in_a_container_they_are_found_by_their_device_files(node):
    """There the driver's process ids name nobody, and CUDA opens every GPU that it may see."""
    strangers = [{"processes": [{"pid": 4194400 + n, "memory": 2**30}]} for n in range(3)]
    node.play(h100s(3, gpu0=strangers[0]))
    node.write("dev", {"nvidia0": "", "nvidia1": ""})
    record = node.folder / "job.db"
    job = f"exec 3<{node.root}/dev/nvidia0 4<{node.root}/dev/nvidia1; sleep 1.5; echo; sleep 3.5"
    with started(node, "--json", "--record", record, "sh", "-c", job) as run:
        run.stdout.readline()
        node.play(strangers)
        report = json.loads(run.stdout.read())
    assert gpus_in(report) == ["1"]
    assert any("as in a container" in note for note in report["notes"])


def test_a_gpu_that_is_lost_is_the_nodes_fault(node):
    node.play(h100s(2))
    with started(node, "--gpus", "all", "--interval", "200ms", "sh", "-c", "sleep 1.5; echo; sleep 2") as run:
        run.stdout.readline()
        node.play(h100s(2, gpu1={"state": "lost"}))
        errors = run.stderr.read()
    assert "CRITICAL  this node: GPU 1" in errors


@pytest.mark.slow
def test_the_report_is_renewed_and_a_kill_leaves_the_recording(node):
    node.play(h100s(1))
    report, record = node.folder / "report.json", node.folder / "job.db"
    with started(node, "--gpus", 0, "--report", report, "--record", record, "sleep", "600"):
        wait_for(report.exists, timeout=40)
    seconds = json.loads(report.read_text())["seconds"]
    assert json.loads(node.run("analyze", "--json", record).stdout)["seconds"] >= seconds - 5
    with sqlite3.connect(record) as database:
        assert database.execute("pragma integrity_check").fetchone() == ("ok",)


def test_a_job_that_is_requeued_gets_a_recording_of_its_own(node):
    assert [node.run("run", "--record", node.folder / "job.db", "true").returncode for _ in range(2)] == [0, 0]
    assert sorted(path.name for path in node.folder.glob("*.db")) == ["job.1.db", "job.db"]


def test_a_duration_reports_and_leaves_the_job_running(node):
    with started(node, "--duration", "1s", *python(LISTENER)) as run:
        assert run.stderr.readline() == "\n"
        assert run.stderr.readline().split()[0] in ("HEALTHY", "UNKNOWN")
        assert (run.communicate()[0], run.returncode) == ("ready\ndone\n", 7)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a command"),
        (["--interval", "10ms", "true"], "between 100ms and 1s"),
        (["--progress-regex", "(", "true"], "missing )"),
        (["--price", "cheap", "true"], "is not a price"),
        (["--gpus", "first", "true"], "is not a list of indexes"),
        (["--pid", "4194400"], "there is no process"),
        (["--pid", "1", "true"], "cannot be combined with a command"),
    ],
)
def test_bad_usage_is_refused_before_the_job_starts(node, arguments, words):
    done = node.run("run", *arguments)
    assert done.returncode == 3
    assert words in done.stderr
