"""Replays real stacks, counters and timelines of jobs on an H100, each with one planted fault or none.

The stacks were read for a few seconds just after the counters, and without the state of Python's lock. So each second
of the counters gets all of the samples.
"""

import csv
import gzip
import json
import shutil
import sqlite3
from itertools import pairwise
from pathlib import Path

import pytest

from stack_rows import StackRows

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"

# The id, the line of train.py, and a word of the advice.
FAULTS = {
    "gpt_grad_stats": ("code.sync", 11, ".item()"),
    "gpt_checkpoints": ("code.checkpoint", 12, "Save less often"),
    "gpt_empty_cache": ("code.allocator", 11, "empty_cache"),
    "gpt_tokenise": ("code.host", 14, "ahead of time"),
    "resnet_two_workers": ("code.input", 10, "num_workers"),
    "frames_pageable": ("code.copy", 13, "pin_memory"),
    "small_eager": ("code.launch", None, "CUDA graphs"),
    "medium_blocking": ("code.debug", None, "CUDA_LAUNCH_BLOCKING"),
    "jax_new_shapes": ("code.compile", 23, "JAX_EXPLAIN_CACHE_MISSES"),
}


def timeline_of(job):
    return FIXTURES / f"h100-stacks/{job}.timeline.json.gz"


def make_recording(node, job, with_timeline=False):
    recording = node.folder / f"{job}.db"
    shutil.copy(FIXTURES / f"h100-jobs/{job}.db", recording)
    rows = StackRows()
    with gzip.open(FIXTURES / f"h100-stacks/{job}.stacks.jsonl.gz") as lines:
        samples = [(time, rows.stack(frames, line)) for time, frames, line in map(json.loads, lines) if frames]
    node.run("analyze", recording, "--export", node.folder / f"{job}.csv")
    seconds, steps = [], 0
    for row in csv.DictReader((node.folder / f"{job}.csv").read_text().splitlines()):
        steps = int(row["job_steps"] or steps)
        if steps > 0 and row["DCGM_FI_PROF_GR_ENGINE_ACTIVE"]:
            pcie = sum(float(row[f"DCGM_FI_PROF_PCIE_{way}_BYTES"]) for way in ("RX", "TX"))
            seconds.append((float(row["timestamp"]), steps, float(row["DCGM_FI_PROF_GR_ENGINE_ACTIVE"]), pcie))
    for before, now in pairwise(seconds):
        rows.add_window(before[0], *now, [stack for _, stack in samples], blocking=job == "medium_blocking")
    if with_timeline:
        rows.add_timeline(samples, gzip.decompress(timeline_of(job).read_bytes()))
    rows.write(recording)
    return recording


def analyze(node, *inputs):
    return json.loads(node.run("analyze", "--json", *inputs).stdout)


def cases(jobs):
    return [(job, timeline) for job in jobs for timeline in (False, True) if timeline_of(job).exists() or not timeline]


@pytest.mark.parametrize(("job", "with_timeline"), cases(FAULTS))
def test_the_planted_fault_leads_with_its_line_and_its_fix(node, job, with_timeline):
    report = analyze(node, make_recording(node, job, with_timeline))
    expected, line, advice = FAULTS[job]
    first = report["findings"][0]
    assert (first["id"], first["severity"], first["blame"]) == (expected, "warning", "code")
    assert line is None or (first["location"]["file"], first["location"]["line"]) == ("/tmp/project/train.py", line)
    assert advice in first["action"]
    assert [other["id"] for other in report["findings"][1:] if other["id"].startswith("code.")] == []
    assert ("idle_share" in report["profile"]) == with_timeline
    # The size of the loss is the counters', however much the profiler has slowed the job.
    assert 0.6 < first["share"] / (1 - report["profile"]["sampled"]["busy_share"]) < 1.001
    assert first["gain_upper_bound"] == pytest.approx(1 / (1 - first["share"]), rel=0.01)


@pytest.mark.parametrize(("job", "with_timeline"), cases(["gpt", "jax_mlp"]))
def test_a_long_wait_for_a_busy_gpu_is_innocent(node, job, with_timeline):
    report = analyze(node, make_recording(node, job, with_timeline))
    assert report["profile"]["sampled"]["samples"] > 500
    assert report["verdict"] == "healthy"
    assert [finding["id"] for finding in report["findings"]] == ["cause.compute_bound"]


def test_a_timeline_alone_does_not_take_a_checkpoints_copies_for_a_loaders(node):
    (copies,) = [f for f in analyze(node, timeline_of("gpt_checkpoints"))["findings"] if f["id"] == "code.copy"]
    assert "as when the job saves" in copies["action"]


def test_compare_shows_the_line_that_lost(node):
    text = node.run("compare", make_recording(node, "gpt_tokenise"), make_recording(node, "gpt")).stdout
    (row,) = [line for line in text.splitlines() if line.startswith("code.host at train.py:14 in encode")]
    assert row.split()[-4:] == ["43%", "0%", "-43", "points"]


def test_damaged_stacks_leave_the_counters_and_are_never_healthy(node):
    recording = make_recording(node, "gpt")
    database = sqlite3.connect(recording)
    with database:
        database.execute("UPDATE stacks SET data = substr(data, 1, 40) WHERE id = 2")
    database.close()
    report = analyze(node, recording)
    assert report["verdict"] == "unknown"
    assert "the later stacks could not be read" in json.dumps(report["inputs"])
    assert report["utilization"] > 90
