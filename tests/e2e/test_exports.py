"""--folded, --speedscope and --perfetto."""

import gzip
import json
import sys
from collections import defaultdict
from decimal import Decimal

import pytest

from harness import table
from made_up_traces import H100, write_job, write_rank

SHARES = [f"{part}_share" for part in ("compute", "comm", "copy", "idle")]
FLAGS = ["--folded", "--speedscope", "--perfetto"]


def analyze(node, *arguments):
    done = node.run("analyze", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_stacks_of_a_real_trace_sum_to_its_shares_in_both_formats(node, tmp_path):
    flags = ["--folded", tmp_path / "folded", "--speedscope", tmp_path / "speedscope"]
    profile = analyze(node, H100 / "frames_pageable.json.gz", *flags)["profile"]
    whole = 1e6 * profile["seconds"]
    expected = pytest.approx([whole, whole * (1 - profile["compute_share"])], rel=0.002)

    lines = [line.rsplit(" ", 1) for line in (tmp_path / "folded").read_text().splitlines()]
    main = [(stack, int(time)) for stack, time in lines if stack.startswith("main thread")]
    idle = [(stack, time) for stack, time in main if stack.endswith(";[GPU not computing]")]
    assert [sum(time for _, time in some) for some in (main, idle)] == expected
    assert "train.py(" in max(idle, key=lambda line: line[1])[0]

    file = json.loads((tmp_path / "speedscope").read_text())
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    assert [one["endValue"] for one in file["profiles"][:2]] == expected
    for one in file["profiles"]:
        assert (one["type"], one["unit"], one["startValue"]) == ("sampled", "microseconds", 0)
        assert (len(one["samples"]), one["endValue"]) == (len(one["weights"]), sum(one["weights"]))
        assert all(one["name"].startswith(file["shared"]["frames"][stack[0]]["name"]) for stack in one["samples"])


@pytest.mark.parametrize("job", ["frames_pageable", "long_plain_attention"])
def test_a_timeline_nests_as_perfetto_demands_and_reads_back_the_same(node, tmp_path, job):
    exported = tmp_path / "timeline.json.gz"
    first = analyze(node, H100 / f"{job}.json.gz", "--perfetto", exported)
    again = analyze(node, exported)
    for key in [*SHARES, "seconds", "kernels", "kernel_classes"]:
        assert again["profile"][key] == first["profile"][key]
    assert [(one["id"], one.get("location")) for one in again["findings"]] == [
        (one["id"], one.get("location")) for one in first["findings"]
    ]

    events = json.loads(gzip.decompress(exported.read_bytes()), parse_float=Decimal)["traceEvents"]
    open_until = defaultdict(list)
    for one in (one for one in events if one["ph"] == "X"):
        ends = open_until[one["tid"]]
        while ends and ends[-1] <= one["ts"]:
            ends.pop()
        assert not ends or one["ts"] + one["dur"] <= ends[-1]
        ends.append(one["ts"] + one["dur"])
    arrows = [{one["bind_id"] for one in events if end in one} for end in ("flow_out", "flow_in")]
    assert arrows[0] == arrows[1] != set()


def test_ranks_that_all_call_their_gpu_0_stay_apart(node, tmp_path):
    first = analyze(node, write_job(tmp_path / "job", 3, slow=1), "--perfetto", tmp_path / "all.json")["profile"]
    again = analyze(node, tmp_path / "all.json")["profile"]
    assert [again[key] for key in ["gpus", *SHARES]] == [3, *(first[key] for key in SHARES)]
    events = json.loads((tmp_path / "all.json").read_text())["traceEvents"]
    processes = [one["args"]["name"] for one in events if one["name"] == "process_name"]
    assert processes == [f"rank {rank} ({part})" for rank in range(3) for part in ("GPU 0", "host")]


@pytest.mark.slow
def test_run_writes_the_stacks_that_it_has_sampled(node, tmp_path):
    (tmp_path / "job.py").write_text("import time\n\ndef rest():\n    time.sleep(4)\n\nrest()\n")
    done = node.run("run", "--folded", tmp_path / "folded", "--", sys.executable, tmp_path / "job.py")
    assert "--folded" not in done.stderr
    assert "job.py(4): rest" in (tmp_path / "folded").read_text()


@pytest.mark.parametrize("flag", FLAGS)
def test_with_nothing_to_export_it_says_why_and_leaves_the_file(node, tmp_path, flag):
    (tmp_path / "out").write_text("old")
    done = node.run("analyze", table(tmp_path, 30), flag, tmp_path / "out")
    assert done.returncode == 3
    assert f"{flag}: there " in done.stderr
    done = node.run("run", flag, tmp_path / "out", "--", "sh", "-c", "exit 7")
    assert done.returncode == 7
    assert f"{flag}: there " in done.stderr
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("flag", FLAGS)
def test_an_output_that_cannot_be_is_an_error(node, tmp_path, flag):
    trace = write_rank(tmp_path / "trace.json")
    before = trace.read_text()
    for rest, reason in [
        ([trace], "is the same file as"),
        (["-"], "needs the name of a file"),
        ([tmp_path / "absent/out"], "No such file or directory"),
        (["/dev/full"], "No space left"),
        ([tmp_path / "out", "--export", tmp_path / "out.csv"], "exclude each other"),
    ]:
        done = node.run("analyze", trace, flag, *rest)
        assert (done.returncode, reason in done.stderr) == (3, True), done.stderr
    assert trace.read_text() == before
