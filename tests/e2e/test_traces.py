"""analyze, compare and doctor on traces: real ones from an H100, and a made-up export of Nsight Systems."""

import contextlib
import gzip
import json
import os
import select
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from harness import BINARY

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
H100 = FIXTURES / "h100-traces"


def run(*args, **options):
    return subprocess.run([BINARY, *args], capture_output=True, timeout=60, check=False, **options).stdout.decode()


def report_of(*args, **options):
    return json.loads(run(*args, "--json", **options))


def alarms_of(report):
    return [finding["id"] for finding in report["findings"] if finding["severity"] != "info"]


@pytest.mark.parametrize("command", ["analyze", "doctor"])
@pytest.mark.parametrize(
    ("job", "alarms"),
    [
        ("frames_pageable", ["code.copy"]),
        ("frames_prefetched", []),
        ("long_plain_attention", ["cause.memory_bound"]),
        ("long_fused_attention", []),
    ],
)
def test_a_planted_fault_is_found_and_its_twin_is_healthy(command, job, alarms):
    report = report_of(command, H100 / f"{job}.json.gz")
    assert alarms_of(report) == alarms
    assert report["verdict"] == ("warning" if alarms else "healthy")


def test_compare_shows_the_speed_and_the_place_that_gained():
    traces = [H100 / "frames_pageable.json.gz", H100 / "frames_prefetched.json.gz"]
    comparison = report_of("compare", *traces)
    assert 4 < comparison["speedup"] < 5
    assert comparison["changes"]["copy_share"]["before"] == pytest.approx(0.77, abs=0.01)
    assert "code.copy at train.py" in run("compare", *traces)


def test_a_folder_is_one_job(tmp_path):
    text = (FIXTURES / "traces/rank-0.json").read_text()
    (tmp_path / "a").write_text(text)
    (tmp_path / "b").write_bytes(gzip.compress(text.replace('"rank": 0', '"rank": 1').encode()))
    report = report_of("analyze", tmp_path)
    first = report["findings"][0]
    assert (first["id"], first["ranks"], first["location"]["function"]) == ("code.input", [0, 1], "step")
    assert report["profile"]["kernels"] == 8
    assert sum(report["profile"][f"{part}_share"] for part in ("compute", "comm", "copy", "idle")) == pytest.approx(1)


def test_a_rank_that_a_trace_lacks_is_taken_from_its_name(tmp_path):
    text = (FIXTURES / "traces/rank-0.json").read_text().replace('"rank": 0', '"other": 0')
    for name in ("rank4.json", "rank5.json"):
        (tmp_path / name).write_text(text)
    assert report_of("analyze", tmp_path)["findings"][0]["ranks"] == [4, 5]


def test_utf16_reads_like_utf8():
    text = gzip.decompress((H100 / "frames_pageable.json.gz").read_bytes()).decode()
    wide = report_of("analyze", "-", input=text.replace("\n", "\r\n").encode("utf-16"))
    assert wide["profile"] == report_of("analyze", "-", input=text.encode())["profile"]


@pytest.mark.parametrize("command", ["analyze", "doctor"])
def test_a_terminal_shows_how_much_of_a_pipe_is_read(command):
    text = gzip.decompress((H100 / "frames_pageable.json.gz").read_bytes())
    reader, terminal = os.openpty()
    with subprocess.Popen(
        [BINARY, command, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=terminal
    ) as job:
        job.stdin.write(text[:2_000_000])
        # The line appears only after a second.
        time.sleep(1.1)
        assert b"code.copy" in job.communicate(text[2_000_000:], timeout=60)[0]
    assert select.select([reader], [], [], 10)[0]
    assert b"Reading stdin: " in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


@pytest.mark.parametrize("kept", [0.2, 0.98])
def test_a_trace_that_is_cut_off_is_never_healthy(tmp_path, kept):
    whole = (H100 / "frames_prefetched.json.gz").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: int(len(whole) * kept)])
    assert report_of("analyze", tmp_path / "cut")["verdict"] != "healthy"
    assert "cut off" in " ".join(run("analyze", tmp_path / "cut").split())


def test_an_export_of_nsight_systems_from_a_file_or_a_pipe(tmp_path):
    path = tmp_path / "job.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
            INSERT INTO StringIds VALUES (1, 'nvjet_tst'), (2, 'cudaMemcpyAsync_v3020');
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL
                (start, end, deviceId, globalPid, correlationId, demangledName, gridX, gridY, gridZ,
                 blockX, blockY, blockZ);
            INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (7000, 11000, 0, 5 << 24, 2, 1, 900, 1, 1, 256, 1, 1);
            CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY
                (start, end, deviceId, globalPid, correlationId, copyKind, srcKind, dstKind);
            INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (1000, 7000, 0, 5 << 24, 1, 1, 0, 2);
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
            INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (900, 7000, (5 << 24) + 5, 1, 2);
        """)
    for report in (report_of("analyze", path), report_of("analyze", "-", input=gzip.compress(path.read_bytes()))):
        assert alarms_of(report) == ["code.copy"]
        assert report["profile"]["copy_share"] == pytest.approx(0.6)
    whole = path.read_bytes()
    # The last page holds the host's calls.
    path.write_bytes(whole[:-4096])
    report = report_of("analyze", path)
    assert report["profile"]["copy_share"] == pytest.approx(0.6)
    assert "cut off" in report["inputs"][0]["notes"][0]
    assert "Part of the trace is missing" in report["findings"][0]["evidence"][-1]["text"]
    path.write_bytes(whole[:6000])
    assert report_of("analyze", path)["verdict"] == "unknown"


def test_a_report_of_nsight_systems_gets_the_command_that_converts_it(tmp_path):
    (tmp_path / "job.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 2025@3@1\0\1")
    assert "nsys export --type sqlite job.nsys-rep" in " ".join(run("analyze", "job.nsys-rep", cwd=tmp_path).split())
