"""doctor on files, and the bundles that collect writes."""

import gzip
import io
import json
import os
import pty
import subprocess
import tarfile

import pytest

from harness import BINARY
from machines import Report, gpu

XID = "[ 100.000000] NVRM: Xid (PCI:0000:17:00): 79, GPU has fallen off the bus.\n"
QUIET = "[ 8.000000] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu\n"


def tar_of(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        XID.encode(),
        gzip.compress(QUIET.encode()) + gzip.compress(XID.encode()),
        tar_of({"../../escape/report.log.gz": gzip.compress(XID.encode())}),
        gzip.compress((XID + "".join(f"[ {n}.000000] noise {n * n}\n" for n in range(200_000))).encode())[:-9000],
    ],
    ids=["text", "gzip", "gzip in tar", "gzip that is cut"],
)
def test_content_decides_how_a_file_is_read(node, content):
    node.write("in/deep", {"file.dat": content})
    from_folder = Report(node.run("doctor", "--json", node.root / "in"))
    piped = subprocess.run([BINARY, "doctor", "--json", "-"], input=content, capture_output=True, check=False)
    assert from_folder.alarms == Report(piped).alarms == {"gpu.xid": "critical", "gpu.fell_off_bus": "critical"}
    assert from_folder.status == piped.returncode == 2
    assert not list(node.folder.rglob("escape"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b"Dear support\n", "not understood"),
        (BINARY.read_bytes()[:9000], "it is not text"),
        (b"\x1f\x8b\x08rubbish", ""),
    ],
    ids=["empty", "prose", "binary", "damaged gzip"],
)
def test_what_cannot_be_read_is_said_and_never_healthy(node, content, words):
    node.write("", {"bad": content, "quiet": QUIET})
    done = node.run("doctor", node.root / "bad")
    assert (done.returncode, done.stdout.split()[0]) == (3, "UNKNOWN")
    assert f"bad: {words}" in " ".join(done.stdout.split())
    beside = node.run("doctor", node.root / "bad", node.root / "quiet")
    assert f"bad: {words}" in " ".join(beside.stdout.split())
    assert beside.returncode == (3 if content else 0)


@pytest.mark.parametrize(
    "line", [b"Traceback (most recent call last):", b"Killed", b"Segmentation fault (core dumped)"]
)
def test_a_crash_beside_a_quiet_node_is_never_healthy(node, line):
    quiet = QUIET if isinstance(QUIET, bytes) else QUIET.encode()
    node.write("", {"paste": quiet + b"$ python train.py\n" + line + b"\n"})
    done = node.run("doctor", node.root / "paste")
    assert (done.returncode, done.stdout.split()[0]) == (1, "WARNING")
    assert "the job failed" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.txt"], "absent.txt: No such file"),
        (["--fail-on", "bad", "-"], "neither warning nor critical"),
        (["--since", "yesterday", "-"], "neither a duration"),
        (["--ignore", "gpu.xdi", "-"], "did you mean gpu.xid?"),
        (["--report", "out.pdf", "-"], "must end in .html, .json or .md"),
        (["--ack", "-"], "is for the live node"),
    ],
)
def test_bad_usage_names_its_cause(node, arguments, words):
    done = node.run("doctor", *arguments)
    assert (done.returncode, done.stdout) == (3, "")
    assert words in done.stderr


def test_the_report_has_the_documented_shape_in_every_form(node):
    node.write("", {"log": "2025-04-08T01:02:03+02:00 n1 kernel: " + XID})
    log, markdown, saved = node.root / "log", node.folder / "r.md", node.folder / "r.json"
    report = Report(node.run("doctor", log, "--json", "--report", markdown)).json
    assert "CRITICAL" in node.run("doctor", log, "--report", saved).stdout
    assert json.loads(saved.read_text()) == report
    assert "### critical: GPU 0000:17:00.0: Xid 79" in markdown.read_text()
    assert (report["schema"], report["suspect_layer"], report["inputs"][0]["formats"]) == (1, "gpu", ["kernel-log"])
    cause, effect = report["findings"]
    assert effect["caused_by"] == cause["key"] == "n1/gpu.xid:79@0000:17:00.0"
    assert (cause["code"], cause["remedy"], cause["start"]) == (79, "reboot", "2025-04-07T23:02:03Z")
    assert cause["subject"] == {"kind": "gpu", "pci": "0000:17:00.0"}
    assert (cause["evidence"][0]["source"], cause["evidence"][0]["line"]) == (str(log), 1)


def test_colour_only_on_a_terminal(node):
    def on_terminal(**env):
        ours, theirs = pty.openpty()
        subprocess.run([BINARY, "doctor", node.root / "log"], stdout=theirs, env=env, check=False)
        text = os.read(ours, 65536)
        os.close(ours)
        os.close(theirs)
        return text

    node.write("", {"log": XID})
    assert b"\x1b[1;31mCRITICAL" in on_terminal()
    assert b"\x1b" not in on_terminal(NO_COLOR="1")
    assert "\x1b" not in node.run("doctor", node.root / "log").stdout


def test_a_pipe_that_stays_open_is_judged_at_the_timeout():
    with subprocess.Popen(
        [BINARY, "doctor", "--timeout", "1s", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as doctor:
        doctor.stdin.write(XID.encode())
        doctor.stdin.flush()
        assert doctor.wait(timeout=20) == 2
        assert b"--timeout has passed" in doctor.stdout.read()


def collect(server, *arguments, **env):
    path = server.node.folder / "bundle.tar.gz"
    # The machine's own tools stay out of it.
    done = server.node.run("collect", "-o", path, *arguments, PATH=str(server.node.folder / "bin"), **env)
    assert (done.returncode, done.stdout) == (0, f"{path}\n"), done.stderr
    with tarfile.open(path) as archive:
        return path, {entry.name.partition("/")[2]: archive.extractfile(entry).read().decode() for entry in archive}


def judged(report):
    return [(f["key"], f["severity"], f.get("ended"), f.get("caused_by")) for f in report.findings], report.layers


def test_a_bundle_gives_the_live_verdict_elsewhere(server):
    server.xid(0, "62, halt")
    server.doctor("--ack")
    server.xid(1, "48, DBE")
    server.play(gpu1=gpu(fields={"ECC_DBE_VOL_TOTAL": 1}), gpu2=gpu({"nvlink_down": 1}))
    server.set("switch3", current_link_width="8")
    server.node.install("dmesg", f"#!/bin/sh\necho '{XID}'\n")
    path, files = collect(server, "--expect-gpus", 8)
    live = server.doctor("--expect-gpus", 8)
    assert len(live.alarms) == 5
    assert files["commands/dmesg.txt"].startswith("$ dmesg\n[ 100.0")
    assert "nvidia-smi -q: not installed" in files["commands/INDEX.txt"]

    with tarfile.open(path) as archive:
        archive.extractall(server.node.folder / "unpacked")
    for place in (path, server.node.folder / "unpacked"):
        elsewhere = Report(
            subprocess.run([BINARY, "doctor", "--json", place], env={}, capture_output=True, check=False)
        )
        assert (elsewhere.status, judged(elsewhere)) == (live.status, judged(live))


def test_a_command_that_hangs_is_stopped_and_what_it_said_is_kept(server):
    server.node.install("nvidia-smi", "#!/bin/sh\necho so far\nexec /bin/sleep 600\n")
    server.node.install("ibstat", "#!/bin/sh\necho broken >&2\nexit 4\n")
    _, files = collect(server, "--timeout", "2s")
    assert files["commands/nvidia-smi.txt"] == "$ nvidia-smi\nso far\n"
    assert files["commands/ibstat.txt"] == "$ ibstat\nbroken\n"
    for words in ("nvidia-smi: stopped after 2 s", "nvidia-smi -L: left out", "ibstat: exit status 4"):
        assert words in files["commands/INDEX.txt"]


def test_redaction_is_consistent_and_secrets_are_never_there(server):
    uuid = "GPU-5fd4c1a2-0b7e-43c9-a1d6-77e0c2b9f318"
    server.play(gpu0=gpu(uuid=uuid))
    server.xid(1, "74, pid=5, name=maria, NVLink")
    server.node.write("etc", {"passwd": "maria:x:1001:1001::/home/maria:/bin/sh\n"})
    server.node.install("dmesg", "#!/bin/sh\necho 'dgx-17 kernel: nfs: server 10.9.8.7 not responding, /home/maria'\n")
    server.node.install("ibstat", "#!/bin/sh\necho 'System image GUID: 0xa088c2030012ab01'\n")
    secrets = {"AWS_SECRET_ACCESS_KEY": "hunter2", "NCCL_TOKEN": "hunter2", "NCCL_DEBUG": "WARN", "NODE_NAME": ""}
    _, plain = collect(server, **secrets)
    path, redacted = collect(server, "--redact", **secrets)
    assert "NCCL_DEBUG=WARN" in plain["commands/env.txt"]
    for private in ("dgx-17", "maria", "10.9.8.7", "a088c2030012ab01", uuid):
        assert private in "".join(plain.values())
        assert private.encode() not in gzip.decompress(path.read_bytes())
    assert "hunter2" not in "".join([*plain.values(), *redacted.values()])
    assert "host-1 kernel" in redacted["commands/dmesg.txt"]
    facts = json.loads(redacted["facts.json"])["node"]
    assert facts["ports"][1]["card"] in redacted["commands/ibstat.txt"]
    report = Report(server.node.run("doctor", "--json", path))
    assert (report.json["hosts"][0]["name"], report.alarms) == ("host-1", {"gpu.xid@1": "critical"})
