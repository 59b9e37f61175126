"""The job's jar in a real Flink, beside a real broker. The embedded analysis of the same frames is the measure."""

import csv
import json
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from flink_cluster import JAR, Cluster, Flink
from harness import BINARY, OPENER, TOP, Node, wait_for
from kafka_rig import PASSWORD, PATIENCE, Kafka, decode, frame_class
from made_up_fleet import write_table
from processes import Process

pytestmark = pytest.mark.slow

HOSTS = 8
PARTITIONS = 3
MINUTE_MS = 60_000
EXPECTED = {("job", "cause.straggler"), ("job", "cause.hang"), ("host", "gpu.xid"), ("host", "fleet.unreachable")}
OFTEN = "-Dexecution.checkpointing.interval=500ms"
# So that the test alone says when.
NEVER = "-Dexecution.checkpointing.interval=10000h"
# With these, what is judged depends on the frames alone and not on the machine's speed.
EXACT = ["--max-delay", "0s", "--idle-timeout", "1h"]


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    kafka = Kafka(tmp_path_factory.mktemp("kafka"))
    yield kafka
    kafka.process.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("flink"))
    yield cluster
    cluster.kill()


class Fleet:
    """What real agents published of the made-up fleet, in order of time. One host falls silent before the end."""

    def __init__(self, kafka, folder):
        table = folder / "made-up.csv"
        write_table(table, hosts=HOSTS, minutes=16)
        with table.open() as file:
            self.hosts = sorted({row["host"] for row in csv.DictReader(file)})
        kafka.create({"replayed": 2, "ordered": 1})
        node = Node(folder)
        for host in self.hosts:
            replay = ["--replay", table, "--replay-host", host, "--replay-speed", "max"]
            agent = node.serve("--kafka", kafka.address, "--kafka-topic", "replayed", *replay)
            try:
                wait_for(lambda agent=agent: "The replay has ended" in agent.log(), PATIENCE)
            finally:
                agent.stop()
        frames = sorted((decode(it.value()).time_ms, it.key().decode(), it.value()) for it in kafka.read("replayed"))
        self.start_ms, self.end_ms = frames[0][0], frames[-1][0]
        self.silent_ms = self.end_ms - 4 * MINUTE_MS
        self.frames = [frame for frame in frames if frame[1] != "n04" or frame[0] < self.silent_ms]
        kafka.write("ordered", [(0, host, value) for _, host, value in self.frames])
        self.records = embedded(kafka, "ordered")

    def between(self, after_ms, until_ms):
        wanted = [(host, value) for at, host, value in self.frames if after_ms < at <= until_ms]
        return [(self.hosts.index(host) % PARTITIONS, host, value) for host, value in wanted]

    def records_until(self, until_ms):
        return Counter(record for record in self.records.elements() if json.loads(record)["time_ms"] <= until_ms)

    def open_across(self, at_ms):
        """The ids of the findings that a job which lost its state then would open a second time."""
        later = [record for record in map(json.loads, self.records) if record["time_ms"] > at_ms]
        opened = {key for record in map(json.loads, self.records_until(at_ms)) for key in record["opened"]}
        return {finding["id"] for record in later for finding in record["findings"] if finding["key"] in opened}


@pytest.fixture(scope="module")
def fleet(kafka, tmp_path_factory):
    return Fleet(kafka, tmp_path_factory.mktemp("fleet"))


class Topics:
    """Those of one job."""

    def __init__(self, kafka, name, partitions=PARTITIONS):
        self.kafka = kafka
        self.frames, self.findings, self.rejected = f"{name}.frames", f"{name}.findings", f"{name}.rejected"
        kafka.create({self.frames: partitions, self.findings: 2, self.rejected: 1})
        self.flags = ["--frames-topic", self.frames, "--findings-topic", self.findings]
        self.flags += ["--rejected-topic", self.rejected]

    def records(self, isolation="read_committed"):
        return Counter(message.value().decode() for message in self.kafka.read(self.findings, isolation))

    def await_records(self, process, wanted, isolation="read_committed"):
        """Ends as soon as there is a wrong one, too."""
        process.until(lambda: (found := self.records(isolation)) >= wanted or found.keys() - wanted.keys())

    def rejections(self):
        messages = self.kafka.read(self.rejected)
        return [(dict(message.headers())["reason"].decode(), message.key(), message.value()) for message in messages]


def embedded(kafka, topic):
    command = [BINARY, "fleet", "--kafka", kafka.address, "--kafka-topic", topic, "--without-flink", "--records"]
    return Counter(subprocess.check_output(command, text=True, timeout=PATIENCE).splitlines())


def findings_in(records):
    return {(record["kind"], finding["id"]) for record in map(json.loads, records) for finding in record["findings"]}


def frame(host, time_ms, **fields):
    point = {"entity": {"name": "0", "model": "H100"}, "signals": [203], "values": [90]}
    return frame_class()(
        **{"version": 1, "host": host, "time_ms": time_ms, "points": [point]} | fields
    ).SerializeToString()


def listening_addresses(*pids):
    sockets = {link.readlink().name for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir() if link.exists()}
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_a_mini_cluster_makes_the_embedded_records_and_fleet_shows_them(kafka, fleet, node, tmp_path):
    started_ms = time.time() * 1000
    topics = Topics(kafka, "mini")
    kafka.write(topics.frames, fleet.between(0, fleet.end_ms))
    flags = ["--kafka", kafka.address, *topics.flags, *EXACT]
    mini = Flink(tmp_path / "flink").mini_cluster(["-p", "2", OFTEN], flags)
    try:
        topics.await_records(mini, fleet.records)
    finally:
        mini.kill()

    assert topics.records() == fleet.records
    assert findings_in(fleet.records) >= EXPECTED
    assert not topics.rejections()
    for message in kafka.read(topics.findings):
        record = json.loads(message.value())
        assert message.key().decode() == f"{record['kind']}/{record['name']}"
        assert message.timestamp()[1] >= started_ms

    shown = node.run("fleet", "--kafka", kafka.address, "--kafka-topic", topics.findings, "--json")
    assert shown.returncode == 0, shown.stderr
    newest = {
        (it["kind"], it["name"]): it for it in sorted(map(json.loads, fleet.records), key=lambda it: it["time_ms"])
    }
    holding = {(kind, it["id"], it["key"]) for (kind, _), record in newest.items() for it in record["findings"]}
    # What hosts say of a job gives way to the job's own findings.
    wanted = {key for kind, name, key in holding if (kind, name) in EXPECTED}
    assert len(wanted) >= len(EXPECTED)
    assert {finding["key"] for finding in json.loads(shown.stdout)["findings"]} >= wanted


def test_no_record_is_lost_or_doubled_by_a_kill_or_by_rescaling(kafka, cluster, fleet):
    topics = Topics(kafka, "hard")
    flags = ["--kafka", kafka.address, *topics.flags, *EXACT]
    # Each lies inside a period, so that frames wait in the windows. The silent host's timer is pending at the last.
    checkpoint_ms = fleet.start_ms + 6 * MINUTE_MS + 10_000
    kill_ms = checkpoint_ms + 5 * MINUTE_MS
    savepoint_ms = fleet.silent_ms // MINUTE_MS * MINUTE_MS + MINUTE_MS + 10_000
    assert kill_ms < savepoint_ms
    assert all(fleet.open_across(at_ms) for at_ms in (checkpoint_ms, kill_ms, savepoint_ms))
    undone = fleet.records_until(kill_ms) - fleet.records_until(checkpoint_ms)
    assert undone

    def feed(after_ms, until_ms):
        kafka.write(topics.frames, fleet.between(after_ms, until_ms))
        # What the kill undoes is written twice, and committed once.
        written = fleet.records_until(until_ms) + (undone if until_ms > kill_ms else Counter())
        topics.await_records(cluster.task_manager, written, "read_uncommitted")

    def expect_committed(until_ms):
        topics.await_records(cluster.task_manager, fleet.records_until(until_ms))
        assert topics.records() == fleet.records_until(until_ms)

    job = cluster.submit(["-p", "2", NEVER], flags)
    feed(0, checkpoint_ms)
    checkpoint = cluster.checkpoint(job)
    expect_committed(checkpoint_ms)

    feed(checkpoint_ms, kill_ms)
    cluster.task_manager.kill()
    assert topics.records() == fleet.records_until(checkpoint_ms)
    cluster.start_task_manager()
    restored = cluster.task_manager.until(lambda: cluster.rest(f"/jobs/{job}/checkpoints")["latest"]["restored"])
    assert restored["id"] == checkpoint
    cluster.task_manager.until(lambda: cluster.runs(job))

    feed(kill_ms, savepoint_ms)
    savepoint = cluster.stop_with_savepoint(job)
    expect_committed(savepoint_ms)

    job = cluster.submit(["-p", "3", "--fromSavepoint", savepoint, NEVER], flags)
    assert {vertex["parallelism"] for vertex in cluster.rest(f"/jobs/{job}")["vertices"]} == {3}
    feed(savepoint_ms, fleet.end_ms)
    cluster.stop_with_savepoint(job)
    expect_committed(fleet.end_ms)
    assert ("host", "fleet.unreachable") in findings_in(fleet.records - fleet.records_until(savepoint_ms))
    assert not topics.rejections()


def test_bad_records_are_set_aside_and_idle_partitions_do_not_stall(kafka, cluster, fleet):
    """Partition 0 has the frames, 1 has an endless trickle of rubbish, and the others nothing."""
    topics = Topics(kafka, "bad", partitions=4)
    (_, host, first), *_ = frames = fleet.between(0, fleet.end_ms)
    huge = b"\xff" * 900_000
    bad = [
        ("malformed", b"cut", first[:-3]),
        ("malformed", b"empty", b""),
        ("malformed", b"newer", frame("newer", fleet.start_ms, version=2)),
        ("malformed", b"tombstone", None),
        ("malformed", None, b"no key"),
        ("future", b"ahead", frame("ahead", int(time.time() * 1000) + 60 * MINUTE_MS)),
    ]
    kafka.write(topics.frames, [(0, key, value) for _, key, value in [*bad, ("malformed", b"huge", huge)]])
    # The frame that stands twice counts once.
    kafka.write(topics.frames, [(0, key, value) for _, key, value in frames[:1] + frames])
    secure = ["--kafka", kafka.secure_address, "--kafka-config", str(kafka.java_file())]
    job = cluster.submit(["-p", "2", OFTEN], [*secure, *topics.flags, "--max-delay=0s", "--idle-timeout=5s"])

    def judged_amid_rubbish():
        kafka.write(topics.frames, [(1, "rubbish", "\n")])
        return topics.records().total() >= fleet.records.total()

    cluster.task_manager.until(judged_amid_rubbish)
    kafka.write(topics.frames, [(0, host, first)])
    late = ("late", host.encode(), first)
    cluster.task_manager.until(lambda: late in topics.rejections())
    assert PASSWORD not in json.dumps([cluster.rest(f"/jobs/{job}/{part}") for part in ("config", "jobmanager/config")])
    cluster.stop_with_savepoint(job)

    assert topics.records() == fleet.records
    rejections = Counter(topics.rejections())
    assert rejections.pop(("malformed", b"rubbish", b"\n"))
    assert rejections == Counter([*bad, late, ("malformed", b"huge", huge[: 256 * 1024])])
    details = {message.key(): dict(message.headers())["detail"] for message in kafka.read(topics.rejected)}
    assert re.match(rb"partition 0, offset 2: .*version 2", details[b"newer"])


def test_a_fast_clock_makes_no_other_host_late_in_two_jobs_of_one_task_manager(kafka, cluster):
    both = [Topics(kafka, name, partitions=1) for name in ("left", "right")]
    jobs = [cluster.submit(["-p", "1", OFTEN], ["--kafka", kafka.address, *it.flags, "--max-delay=5s"]) for it in both]
    for topics in both:
        now_ms = int(time.time() * 1000)
        old = frame("grün", now_ms - 2 * MINUTE_MS)
        kafka.write(topics.frames, [(0, "grün", old), (0, "fast", frame("fast", now_ms + 4 * MINUTE_MS))])
        cluster.task_manager.until(topics.records)
        # The second is late whatever the clock, and so marks that the first has been seen.
        kafka.write(topics.frames, [(0, "grün", frame("grün", int(time.time() * 1000))), (0, "grün", old)])
        assert cluster.task_manager.until(topics.rejections) == [("late", "grün".encode(), old)]
        assert {message.key().decode() for message in kafka.read(topics.findings)} == {"host/grün"}
    processes = [kafka.process, cluster.job_manager, cluster.task_manager]
    assert listening_addresses(*(process.child.pid for process in processes)) == {"0100007F"}
    for job in jobs:
        cluster.stop_with_savepoint(job)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--kafka is required"),
        (["--kafka"], "--kafka needs a value"),
        (["--kafak=127.0.0.1:1"], "there is no flag --kafak"),
        (["--kafka=127.0.0.1:1", "--max-delay", "15"], "--max-delay takes a time such as"),
        (["--kafka=127.0.0.1:1", "--kafka-option", PASSWORD], "--kafka-option takes KEY=VALUE"),
        (["--kafka=127.0.0.1:1", "--kafka-config", "absent"], "--kafka-config: cannot read absent"),
        (["--kafka=127.0.0.1:1", "--findings-topic", "gpusleuth.frames"], "the three topics must differ"),
    ],
)
def test_a_bad_flag_is_named_without_a_stack_trace(tmp_path, flags, message):
    done = Flink(tmp_path).cli("run", JAR, *flags)
    assert done.returncode == 1
    assert f"error: {message}" in done.stderr
    assert "\tat " not in done.stderr
    assert PASSWORD not in done.stderr


def test_the_native_library_needs_only_glibc_and_exports_only_its_calls():
    library = TOP / "build/release/flink/libgpusleuth_jni.so"
    needed = re.findall(r"\(NEEDED\).*\[(.*?)[.-]", subprocess.check_output(["readelf", "-d", library], text=True))
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "ld"}
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    assert {name.rpartition("_")[0] for name in exported} == {"Java_gpusleuth_flink_Analyser"}


def test_the_demo_shows_findings_and_leaves_nothing_behind(tmp_path):
    command = [sys.executable, TOP / "flink/local/demo.py", "--address", "127.0.0.1:0", "--speed", "30"]
    demo = Process(command, tmp_path / "demo.log")
    try:
        folder = Path(demo.until(lambda: re.search(r"Logs are in (\S+)\. ", demo.log()))[1])
        page = re.search(r"findings: (\S+)/", demo.log())[1]
        demo.until(lambda: 'id="cause.straggler"' in OPENER.open(f"{page}/metrics", timeout=60).read().decode())
        children = Path(f"/proc/{demo.child.pid}/task/{demo.child.pid}/children").read_text().split()
        assert listening_addresses(*children) == {"0100007F"}
        demo.child.send_signal(signal.SIGINT)
        assert demo.child.wait(PATIENCE) == 0
    finally:
        demo.kill()
    assert "made up" in demo.log()
    assert len(children) == 3 + HOSTS
    assert not [pid for pid in children if Path(f"/proc/{pid}").exists()]
    assert not folder.exists()
