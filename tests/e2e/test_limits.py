"""The limits of docs/limits.md, under a cap on memory and on CPU time, and what may reach a terminal."""

import contextlib
import gzip
import io
import json
import re
import resource
import sqlite3
import subprocess
import tarfile

import pytest

from harness import BINARY, TOP

XID = b"[ 100.000000] NVRM: Xid (PCI:0000:17:00): 79, GPU has fallen off the bus.\n"
TABLE = b"timestamp,host,gpu,workload,DCGM_FI_DEV_GPU_UTIL\n"
MIB = 2**20


def capped(*arguments, folder, mib=512):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    done = subprocess.run(
        [BINARY, *arguments], cwd=folder, preexec_fn=cap, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return done.returncode, (done.stdout + done.stderr).decode()


def numbered(form, count):
    return b"".join(form % number for number in range(count))


def endless_line():
    """Two GiB."""
    return gzip.compress(b"a" * 16 * MIB) * 128


def in_tar(content, times=1):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        entry = tarfile.TarInfo("member")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return in_tar(out.getvalue(), times - 1) if times > 1 else out.getvalue()


def endless_binary():
    entry = tarfile.TarInfo("member")
    entry.size = 2048 * MIB
    return gzip.compress(entry.tobuf() + b"\0\0\1" * 500) + endless_line()


DOCTOR = ["doctor", "input"]
ANALYZE = ["analyze", "input"]
EXPORT = [*ANALYZE, "--export", "out.csv"]
BASELINE = ["doctor", "-", "--baseline", "input"]
CONFIG = ["serve", "--once", "--root", ".", "--config-file", "input"]
GROUP = b"watch_groups:\n"
PICKLED_DUMP = b"\x80\x02}U\x09pg_config"
JSON_DUMP = b'{"pg_status":{},"pg_config":'
REFUSALS = {
    "a long line": (DOCTOR, lambda: b"a" * 9 * MIB, "line 1 is cut at 4 MiB"),
    "a long line of a log": (ANALYZE, lambda: TABLE + b"a" * 9 * MIB, "line 2 is longer than 4 MiB"),
    "expansion": (DOCTOR, lambda: gzip.compress(endless_line()), "unpacks to more than 500 times its size"),
    "expansion of what is no text": (DOCTOR, lambda: gzip.compress(endless_binary()), "more than 500 times"),
    "packing": (DOCTOR, lambda: in_tar(XID, 4), "unpack it first"),
    "deep JSON": (DOCTOR, lambda: b'{"gpu":' + b"[" * 3 * MIB, "more than 64 levels"),
    "wide JSON": (DOCTOR, lambda: b'{"gpu":0' + numbered(b',"%d":0', 300_000) + b"}", "1024 keys"),
    "deep facts": (DOCTOR, lambda: b'{"gpusleuth_facts":' + b"[" * 20 * MIB, "64 levels"),
    "a deep baseline": (BASELINE, lambda: b"[" * 15 * MIB, "more than 64 levels"),
    "a large dump": (DOCTOR, lambda: PICKLED_DUMP + b"N" * 129 * MIB, "dump of more than 128 MiB is not read"),
    "a pickle's values": (DOCTOR, lambda: PICKLED_DUMP + b"N" * 9 * MIB, "more than 8388608 values"),
    "a deep pickle": (DOCTOR, lambda: PICKLED_DUMP + b"N" + b"\x85" * MIB + b"s.", "more than 64 levels"),
    "a pickle's expansion": (DOCTOR, lambda: PICKLED_DUMP + b"N" + b"2\x86" * 50 + b"s.", "repeats its own data"),
    "a JSON dump's values": (DOCTOR, lambda: JSON_DUMP + b"[" + b"0," * 9 * MIB + b"0]}", "8388608 values"),
    "a deep JSON dump": (DOCTOR, lambda: JSON_DUMP + b"[" * 20 * MIB + b"}", "more than 64 levels"),
    "a dump's groups": (DOCTOR, lambda: JSON_DUMP + b"{" + numbered(b'"%d":0,', 5000) + b'"":0}}', "4096 process"),
    "hosts": (DOCTOR, lambda: numbered(b"n%d: x\n", 200_000), "more than 32768 hosts"),
    "hosts of a log": (EXPORT, lambda: numbered(b"n%d: # gpu pwr sm\n", 40_000), "more than 32768 hosts"),
    "devices": (DOCTOR, lambda: numbered(b"GPU: %d\n", 200_000), "split it by host"),
    "series": (EXPORT, lambda: TABLE + b"".join(b"%d,n,%d,,1\n" % (n, n) for n in range(600_000)), "more than 500000"),
    "large YAML": (CONFIG, lambda: b"a: [" + b"1," * MIB, "larger than the limit of 256 KiB"),
    "deep YAML": (CONFIG, lambda: b"[" * 200_000, "nested too deeply"),
    "groups": (CONFIG, lambda: GROUP + numbered(b"- {name: g%d, fields: power}\n", 300), "more than 256 watch"),
    "a group's GPUs": (CONFIG, lambda: GROUP + b"- gpus: " + b"0-4095," * 30_000, "more than 4096 GPUs"),
}


@pytest.mark.parametrize("limit", REFUSALS)
def test_past_a_limit_the_message_names_it(tmp_path, limit):
    arguments, make, words = REFUSALS[limit]
    (tmp_path / "input").write_bytes(make())
    status, said = capped(*arguments, folder=tmp_path)
    assert status == 3
    assert words in " ".join(said.split())


CRASH = [b"Traceback (most recent call last):", b'  File "fit.py", line 5, in <module>', b"KeyError: 'label'"]


def test_a_job_log_is_read_on_after_a_line_that_is_too_long(tmp_path):
    (tmp_path / "input").write_bytes(b"step 1 loss 2\n" + b"CUDA " * 2 * MIB + b"\n" + b"\n".join(CRASH))
    report = json.loads(capped(*DOCTOR, "--json", folder=tmp_path, mib=128)[1])
    assert report["findings"][0]["summary"] == "KeyError: 'label'"
    assert "line 2 is cut at 4 MiB" in json.dumps(report["inputs"])


def test_a_job_log_may_have_more_processes_in_tracebacks_than_are_kept_apart(tmp_path):
    (tmp_path / "input").write_bytes(b"".join(numbered(b"[rank%d]: " + line + b"\n", 20_000) for line in CRASH))
    finding = json.loads(capped(*DOCTOR, "--json", folder=tmp_path, mib=128)[1])["findings"][0]
    assert (finding["summary"], finding["location"]["line"]) == ("KeyError: 'label'", 5)


KERNEL = b'{"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1,"args":{"device":%d}},'
OPERATION = b'{"ph":"X","cat":"cpu_op","name":"%s","tid":%s,"ts":1,"dur":1},'
TRACE_LIMITS = {
    "1024 GPUs": (KERNEL, 1025),
    "65536 threads": (OPERATION % (b"a", b"%d"), 65537),
}


@pytest.mark.parametrize("limit", TRACE_LIMITS)
def test_a_trace_is_not_read_beyond_a_limit(limit):
    """The trace goes on far beyond the limit, so the pipe breaks when the command stops reading."""
    event, count = TRACE_LIMITS[limit]
    command = [BINARY, "analyze", "--json", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'{"traceEvents":[')
        with pytest.raises(BrokenPipeError):
            process.stdin.writelines(event % number for number in range(count + 50_000))
        report = json.load(process.stdout)
    assert f"it has more than {limit}, so the rest of it is not read" in report["inputs"][0]["notes"][0]
    assert report["verdict"] != "healthy"


def test_an_export_of_nsight_systems_is_not_read_beyond_a_limit(tmp_path):
    """Its last page is damaged, which gets a note only if the reading goes that far."""
    with contextlib.closing(sqlite3.connect(tmp_path / "input")) as database, database:
        database.execute("CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start, end, deviceId, globalPid, correlationId)")
        database.executemany("INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (1, 2, ?, 0, 0)", zip(range(5000)))
    (tmp_path / "input").write_bytes((tmp_path / "input").read_bytes()[:-4096] + b"\xff" * 4096)
    report = json.loads(capped(*ANALYZE, "--json", folder=tmp_path)[1])
    assert report["inputs"][0]["notes"] == [
        "it has more than 1024 GPUs, so the rest of it is not read; trace fewer steps"
    ]


def test_a_fleets_table_loses_no_gpu_as_jobs_come_and_go(tmp_path):
    rows = (b"%d,n%d,%d,job%d,50\n" % (t, n // 8, n % 8, t + n // 64) for t in (10, 20) for n in range(100_000))
    (tmp_path / "input").write_bytes(TABLE + b"".join(rows))
    assert capped(*EXPORT, folder=tmp_path) == (0, "")
    assert len(set((tmp_path / "out.csv").read_text().splitlines()[1:])) == 200_000


def test_a_folder_may_hold_more_logs_than_the_soft_limit_on_open_files(tmp_path):
    for host in range(300):
        (tmp_path / f"{host}.csv").write_bytes(TABLE + b"10,n%d,0,,50\n" % host)
    status, said = capped("analyze", "--json", ".", folder=tmp_path)
    assert (status, len(json.loads(said)["hosts"])) == (0, 300)


def test_an_archive_writes_nothing_wherever_its_names_and_links_point(tmp_path):
    (tmp_path / "work").mkdir()
    with tarfile.open(tmp_path / "work/input", "w:gz") as archive:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for name in ("../escape", str(tmp_path / "escape"), "up/escape"):
            entry = tarfile.TarInfo(name)
            entry.size = len(XID)
            archive.addfile(entry, io.BytesIO(XID))
    assert capped(*DOCTOR, folder=tmp_path / "work")[0] == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["input", "work"]


CONTROLS = "\x1b]0;title\x07\x1bc\x08\x7f\x9b2J\u202e"
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def test_control_characters_never_reach_the_terminal(tmp_path):
    bundle = json.loads((TOP / "tests/fixtures/bundle-1.json").read_text())
    bundle["node"]["host"] += CONTROLS
    files = {
        "doctor": [
            f"Mar  3 10:00:01 n{CONTROLS} kernel: NVRM: Xid (PCI:0000:17:00): 94, pid=1, name={CONTROLS}, x\n",
            f"GPU 0: A{CONTROLS} (UUID: GPU-{CONTROLS})\nNCCL_ALGO={CONTROLS}\n",
            json.dumps(bundle),
        ],
        "analyze": [
            "timestamp,host,gpu,model,workload,DCGM_FI_DEV_GPU_UTIL\n"
            + "".join(f"{t},h{CONTROLS},g{CONTROLS},m{CONTROLS},w{CONTROLS},9\n" for t in [*range(90), CONTROLS])
        ],
    }
    for command, texts in files.items():
        for text in texts:
            (tmp_path / CONTROLS).write_text(text)
            for arguments in ([CONTROLS], [CONTROLS, "-v"], [CONTROLS + "absent"]):
                said = capped(command, *arguments, folder=tmp_path)[1]
                assert said
                assert not UNSAFE.search(said), said


@pytest.mark.parametrize(
    "arguments",
    [
        ["serve", "--once"],
        ["top", "--once"],
        ["doctor", "-v"],
        ["doctor", "--active", "--dry-run"],
        ["run", "-v", "--name", CONTROLS, "--gpus", "all", "--", "true"],
        ["compare", CONTROLS, CONTROLS],
    ],
    ids=lambda arguments: " ".join(word for word in arguments if word != CONTROLS),
)
def test_nor_do_those_in_the_names_of_a_live_node(server, arguments):
    server.node.write("proc", {"sys/kernel/hostname": f"n{CONTROLS}\n"})
    done = server.node.run(*arguments, NODE_NAME=f"n{CONTROLS}")
    assert done.stdout + done.stderr
    assert not UNSAFE.search(done.stdout + done.stderr)
