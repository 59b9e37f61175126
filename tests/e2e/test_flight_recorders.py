"""doctor on the dumps of PyTorch's flight recorder: real ones, and made-up ones in the layout of its source."""

import json
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, OPENER

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
START = 1_800_000_000 * 10**9
GROUPS = {"0": [0, 1, 2, 3], "1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]}


class Rank:
    """One rank of a job of four, which has finished two all-reduces in each of its groups."""

    def __init__(self, rank):
        self.rank, self.entries, self.status = rank, [], {}
        self.groups = [name for name, ranks in GROUPS.items() if rank in ranks]
        self.numbers = {name: [0, 0] for name in self.groups}
        for group in self.groups * 2:
            self.call("all_reduce", group, "completed")

    def call(self, operation, group="0", state="scheduled", size=8, step=1, is_p2p=None, **more):
        is_p2p = operation[:4] in ("send", "recv") if is_p2p is None else is_p2p
        numbers, local_id = self.numbers[group], self.groups.index(group)
        numbers[is_p2p] += step
        status = self.status.setdefault(str(local_id), {})
        status["last_enqueued_collective"] = numbers[is_p2p]
        if state == "completed":
            status["last_completed_collective"] = numbers[is_p2p]
        time = START + len(self.entries) * 10**6
        entry = {
            "frames": [
                {"name": "all_reduce", "filename": "/venv/site-packages/torch/c10d.py", "line": 3},
                {"name": "step", "filename": "train.py", "line": 100 + len(self.entries)},
            ],
            "record_id": len(self.entries),
            "pg_id": local_id,
            "process_group": (group, "default_pg" if group == "0" else "undefined"),
            "collective_seq_id": numbers[0],
            "p2p_seq_id": numbers[1],
            "profiling_name": f"nccl:{operation}",
            "time_created_ns": time,
            "input_sizes": [[size]] if size else [],
            "input_dtypes": ["Float"] if size else [],
            "state": state,
            "time_discovered_completed_ns": time + 1000 if state == "completed" else None,
            "retired": state == "completed",
            "timeout_ms": 600000,
            "is_p2p": is_p2p,
        }
        self.entries.append(entry | more)

    def batch(self, operations, group, state):
        for at, operation in enumerate(operations):
            self.call(operation, group, step=int(at == 0))
        self.call("coalesced", group, state, size=0, step=0, is_p2p=True)

    def dump(self, only_active=False):
        return {
            "version": "2.10",
            "pg_config": {name: {"name": name, "ranks": str(GROUPS[name])} for name in self.groups},
            "pg_status": self.status,
            "entries": [entry for entry in self.entries if not only_active or entry["state"] != "completed"],
        }


def doctor(*paths, command="doctor", stdin=None):
    done = subprocess.run([BINARY, command, "--json", *paths], input=stdin, capture_output=True, check=False)
    return json.loads(done.stdout)


def marks(report):
    return [(one["id"], one["severity"], one.get("ranks") or []) for one in report["findings"]]


def stuck(*ranks):
    return [("job.rank_stuck", "warning", list(ranks))]


def mismatch(*ranks):
    return [("job.collective_mismatch", "warning", list(ranks))]


def save(ranks, folder, only_active=False):
    folder.mkdir(exist_ok=True)
    for one in ranks:
        (folder / f"trace_{one.rank}").write_bytes(pickle.dumps(one.dump(only_active)))
    return folder


@pytest.fixture
def job():
    return [Rank(rank) for rank in range(4)]


@pytest.fixture
def hung(job):
    """Rank 0 waits for rank 1, and that for rank 3. Rank 2 waits for them all."""
    job[0].call("all_reduce", "1")
    job[1].call("all_reduce", "4")
    job[1].call("all_reduce", "1")
    job[2].call("all_reduce")
    return job


@pytest.fixture(params=[False, True], ids=["whole", "only_active"])
def judge(request, tmp_path):
    return lambda ranks: marks(doctor(save(ranks, tmp_path, request.param)))


@pytest.mark.parametrize("command", ["doctor", "analyze"])
def test_dumps_and_ras_of_a_real_hang_give_one_finding(command):
    report = doctor(FIXTURES / "flight", FIXTURES / "ras", command=command)
    assert marks(report) == stuck(1)
    finding = report["findings"][0]
    assert finding["location"]["line"] == 55
    for words in ("never joined all_reduce 21 of group default_pg", "its last collective call", "process 3005"):
        assert words in finding["summary"]


@pytest.mark.parametrize(
    ("case", "verdict", "expected"),
    [
        ("healthy", "healthy", []),
        ("stuck", "warning", stuck(3)),
        ("timeout", "unknown", [("job.rank_stuck", "info", [3])]),
    ],
)
def test_real_dumps_of_gloo(case, verdict, expected):
    report = doctor(FIXTURES / "gloo-flight" / case)
    assert (report["verdict"], marks(report)) == (verdict, expected)


def test_one_dump_of_gloo_does_not_show_health():
    assert doctor(FIXTURES / "gloo-flight/timeout/trace_0.json")["verdict"] == "unknown"


def test_waits_are_followed_across_groups(hung, judge):
    assert judge(hung) == stuck(3)


def test_a_culprit_without_a_dump_is_named(hung, judge):
    assert judge(hung[:3]) == stuck(3)


def test_a_victim_without_a_dump_is_not_named(hung, judge):
    assert judge([hung[0], hung[2], hung[3]]) == stuck(3)


def test_beside_a_known_culprit_a_rank_without_a_dump_is_only_mentioned(job, tmp_path):
    job[0].call("all_reduce", "1")
    job[2].call("all_reduce", "2")
    report = doctor(save(job[:3], tmp_path))
    assert marks(report) == stuck(1)
    assert "no dump of rank 3, which may be stuck too" in report["findings"][0]["summary"]


def test_no_rank_is_named_if_most_dumps_are_lacking(hung, judge):
    assert judge(hung[2:3]) == stuck()


@pytest.mark.parametrize("damage", ["empty", "cut", "old"])
def test_a_useless_dump_counts_as_none(hung, tmp_path, damage):
    for _ in range(5):
        hung[3].call("broadcast", state="completed", time_created_ns=START - 3600 * 10**9)
    whole = (save(hung, tmp_path) / "trace_3").read_bytes()
    (tmp_path / "trace_3").write_bytes({"empty": b"", "cut": whole[:-9], "old": whole}[damage])
    report = doctor(tmp_path)
    assert marks(report) == stuck(3)
    assert "left no dump" in report["findings"][0]["summary"]


def test_a_gpu_that_fell_behind_is_named(job, judge):
    for one in job:
        one.call("all_reduce", state="scheduled" if one.rank == 2 else "completed")
        one.call("all_reduce")
    assert judge(job) == stuck(2)


def test_a_gpu_that_never_started_is_named(job, judge):
    for one in job:
        one.call("all_reduce", state="scheduled" if one.rank == 2 else "started")
    assert judge(job) == stuck(2)


def test_a_rank_that_queued_less_is_named(job, judge):
    for one in job + job[1:]:
        one.call("all_reduce")
    assert judge(job) == stuck(0)


@pytest.mark.parametrize("retired", [False, True])
def test_all_in_one_collective_is_an_alarm_only_after_a_timeout(job, judge, retired):
    for one in job:
        one.call("all_reduce", retired=retired)
    assert judge(job) == [("job.rank_stuck", "warning" if retired else "info", [])]


def test_a_collective_that_an_abort_ended_still_counts(job, tmp_path):
    for one in job[:3] * 2:
        one.call("all_reduce", state="completed", time_discovered_completed_ns=START + 601 * 10**9)
    assert marks(doctor(save(job, tmp_path))) == stuck(3)


@pytest.mark.parametrize("odd", [{"operation": "broadcast"}, {"size": 9}, {"input_dtypes": ["Half"]}])
def test_a_rank_that_disagrees_is_named(job, judge, odd):
    for one in job:
        one.call(**{"operation": "all_reduce"} | (odd if one.rank == 1 else {}))
    assert judge(job) == mismatch(1)


def test_the_parts_of_an_uneven_all_gather_must_agree(job, judge):
    for one in job:
        one.call("_broadcast_oop", size=4)
        one.call("_broadcast_oop", size=6 if one.rank == 3 else 5, step=0)
        one.call("ALLGATHER_coalesced", size=0, step=0)
    assert judge(job) == mismatch(3)


def test_groups_called_in_different_orders_are_a_mismatch(job, judge):
    job[0].call("all_reduce", "1")
    for one in job[1:]:
        one.call("all_reduce")
    assert judge(job) == mismatch(0)


def test_a_send_and_its_receive_must_agree(job, judge):
    job[1].call("send 0->1", "4")
    job[3].call("recv 1<-0", "4", size=9)
    assert judge(job) == mismatch()


def test_finished_batches_of_sends_are_no_waits(job, judge):
    for _ in range(3):
        job[1].batch(["send 0->1"], "4", "completed")
        job[3].batch(["recv 1<-0"], "4", "completed")
    assert judge(job) == []
    job[1].batch(["send 0->1", "recv 0<-1"], "4", "scheduled")
    assert judge(job) == stuck(3)


def test_sizes_that_may_differ_give_no_alarm(job, judge):
    for one in job:
        one.call("all_to_all", state="completed", size=one.rank + 1)
        one.call("scatter", state="completed", size=0 if one.rank else 8)
        one.call("broadcast", state="completed", input_sizes=[[2, 4]] if one.rank else [[8]])
    assert judge(job) == []


def test_dumps_of_a_job_at_work_give_no_alarm(job, tmp_path):
    for one in job[1:]:
        one.call("all_reduce", state="completed")
        one.call("all_reduce")
    assert marks(doctor(save(job, tmp_path / "rank_0_was_dumped_earlier"))) == []
    job[0].call("all_reduce", state="completed", retired=False)
    assert marks(doctor(save(job, tmp_path / "rank_0_has_just_finished"))) == []


@pytest.mark.parametrize("form", [2, 3, 4, 5, "json", "utf-16"])
def test_every_form_reads_alike_and_the_content_gives_the_rank(hung, tmp_path, form):
    for one, name in zip(hung, ["a", "b_3", "c", "d_1"], strict=True):
        saved = {
            "json": json.dumps(one.dump()).encode(),
            "utf-16": json.dumps(one.dump(), indent=1).replace("\n", "\r\n").encode("utf-16"),
        }
        (tmp_path / name).write_bytes(saved.get(form) or pickle.dumps(one.dump(), form))
    assert marks(doctor(tmp_path)) == stuck(3)


def test_the_first_version_is_read(tmp_path):
    for rank, states in enumerate([["completed", "scheduled"], ["completed"]]):
        entries = [
            {"record_id": at, "pg_id": 0, "seq_id": at + 1, "profiling_name": "nccl:all_reduce", "state": state}
            for at, state in enumerate(states)
        ]
        (tmp_path / f"trace_{rank}").write_bytes(pickle.dumps({"version": "1.0", "entries": entries}))
    assert marks(doctor(tmp_path)) == stuck(1)


def test_nodes_folders_in_an_archive_are_one_job_in_a_pipe_and_in_the_paste_box(hung, tmp_path, node):
    (tmp_path / "job").mkdir()
    save(hung[:2], tmp_path / "job/node1")
    save(hung[2:], tmp_path / "job/node2")
    archive = Path(shutil.make_archive(tmp_path / "dumps", "gztar", tmp_path / "job"))
    assert marks(doctor("-", stdin=archive.read_bytes())) == stuck(3)
    with OPENER.open(f"{node.serve().url}/api/v1/doctor", archive.read_bytes(), timeout=30) as response:
        assert marks(json.load(response)) == stuck(3)


def test_two_jobs_are_judged_apart(hung, tmp_path):
    save(hung, tmp_path / "first")
    save([Rank(rank) for rank in range(4)], tmp_path / "second")
    assert marks(doctor(tmp_path)) == stuck(3)


def test_a_job_is_not_called_healthy_on_some_of_its_dumps_or_on_blank_ones(job, tmp_path):
    assert doctor(save(job, tmp_path))["verdict"] == "healthy"
    assert doctor(FIXTURES / "flight/flight_1")["verdict"] == "unknown"
    for one in job:
        one.entries, one.status = [], {}
    assert doctor(save(job, tmp_path))["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("path", "words"),
    [("flight/flight_1", "only 1 of 2 ranks"), ("ras/ras.txt", "a hint"), ("gloo-flight/healthy", "nothing here")],
)
def test_the_first_line_speaks_of_what_was_given(path, words):
    done = subprocess.run([BINARY, "doctor", FIXTURES / path], capture_output=True, text=True, check=False)
    assert words in done.stdout.splitlines()[0]


def test_a_dump_of_an_unknown_rank_says_so():
    report = doctor("-", stdin=(FIXTURES / "flight/flight_0").read_bytes())
    assert marks(report) == stuck()
    assert "neither the dump nor its name gives its rank" in report["inputs"][0]["notes"][0]


@pytest.mark.parametrize(("key", "note"), [("pg_config", "would import or call code"), ("weights", "but not a dump")])
def test_a_pickle_is_never_run(tmp_path, key, note):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "trace_0").write_bytes(pickle.dumps({key: MakesAFolder()}))
    report = doctor(tmp_path / "trace_0")
    assert report["verdict"] == "unknown"
    assert note in report["inputs"][0]["notes"][0]
    assert not (tmp_path / "made").exists()
