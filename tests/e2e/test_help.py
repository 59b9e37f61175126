"""Each command's --help has examples, and each runs as it is written, with its files and hosts made here."""

import gzip
import re
import shlex
import shutil
import socket
import subprocess

import pytest

from harness import BINARY, TOP, wait_for
from machines import Server, gpu

FIXTURES = TOP / "tests/fixtures"
XID = "[100.0] NVRM: Xid (PCI:0000:3b:00): 13, pid=7, Graphics Exception\n"


def help_of(*command):
    return subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True, timeout=60, check=True).stdout


def examples_of(command):
    """What follows two blanks is an example's meaning."""
    return [line.strip().split("  ")[0] for line in help_of(command).partition("\nExamples:\n")[2].splitlines() if line]


COMMANDS = re.findall(r"^  ([a-z-]+)  ", help_of().partition("Subcommands:")[2], re.MULTILINE)
# These need a scheduler, or a job with PyTorch, beside which they are tested.
TESTED_ELSEWHERE = ("controller", "timeline")
EXAMPLES = [example for command in COMMANDS if command not in TESTED_ELSEWHERE for example in examples_of(command)]
REMOTE = re.compile(r"prom:9090|broker:9092")


@pytest.fixture
def desk(node):
    """A healthy node with 8 GPUs and an agent, and in its folder all that the examples name."""
    Server(node, 8)
    (node.folder / "bin/gpusleuth").symlink_to(BINARY)
    for program in ("python", "torchrun"):
        node.install(program, "#!/bin/sh\necho step 1\n")
    node.install("srun", '#!/bin/sh\nexec "$@"\n')
    node.install("sudo", f"#!/bin/sh\ncat {node.folder}/paste.txt\n")
    copies = {
        "recording-1.db": ["job.db", "before.db", "after.db", "results/job.db"],
        "series/query.csv": ["gpu.csv", "monday/gpu.csv", "tuesday/gpu.csv"],
        "series/sar.txt": ["sar.txt"],
        "series/lsblk.txt": ["lsblk.txt"],
        "traces/rank-0.json": ["traces/rank-0.json"],
    }
    for source, names in copies.items():
        for name in names:
            (node.folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(FIXTURES / source, node.folder / name)
    (node.folder / "paste.txt").write_text(XID)
    (node.folder / "nvidia-bug-report.log.gz").write_bytes(gzip.compress(XID.encode()))
    (node.folder / "counters.csv").write_text("DCGM_FI_DEV_GPU_TEMP, gauge, Temperature\n")
    agent = node.serve("-c", 100)
    agent.until(lambda scrape: scrape.ups() == "1" * 8)
    (node.folder / "nodes.txt").write_text(f"{agent.address}\n")
    node.env["GPUSLEUTH_AGENT"] = agent.address
    return node


def test_every_command_has_examples_of_itself():
    assert {"serve", "top", "doctor", "collect", "run", "analyze", "compare", "fleet"} <= set(COMMANDS)
    for command in COMMANDS:
        examples = examples_of(command)
        assert len(examples) >= 2, command
        assert all(f"gpusleuth {command}" in example for example in examples), examples


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(["help"], ["--help"]), (["help", "run"], ["run", "--help"]), (["version"], ["--version"])],
)
def test_help_and_version_work_without_dashes(node, typed, meant):
    done = node.run(*typed)
    assert (done.returncode, done.stdout) == (0, node.run(*meant).stdout)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["docter"], "did you mean doctor?"),
        (["doctor", "--jsn"], "did you mean --json?"),
        (["--verbose", "doctor"], "as in gpusleuth doctor --verbose"),
        (["top", "--once", "no"], "as in --once=false"),
        (["top", "node7"], "takes only flags"),
        ([str(FIXTURES / "series/sar.txt")], "use: gpusleuth doctor /"),
        (["run", __file__], "use: gpusleuth run -- python /"),
    ],
)
def test_a_usual_mistake_gets_a_hint(node, arguments, hint):
    done = node.run(*arguments)
    assert done.returncode != 0
    assert hint in done.stderr


def test_descriptions_are_wrapped():
    for command in COMMANDS:
        flags = help_of(command).partition("Options:\n")[2].partition("\n\n")[0]
        assert max(map(len, flags.splitlines())) <= 110, command


def test_examples_use_only_flags_that_exist():
    for command in COMMANDS:
        flags = set(re.findall(r"--[\w-]+", help_of(command).partition("\nExamples:\n")[0]))
        for example in examples_of(command):
            assert set(re.findall(r"--[\w-]+", example.partition(" -- ")[0])) <= flags, example


@pytest.mark.slow
@pytest.mark.parametrize("example", [example for example in EXAMPLES if not REMOTE.search(example)])
def test_an_example_works(desk, example):
    agent = desk.agents[0]
    for written, ours in {
        "localhost:9400": agent.address,
        "'n[01-64]'": f"{agent.address} --duration 1s",
        "--pid 4242 --duration 2m": f"--pid {agent.process.pid} --duration 1s",
        "--active": "--active --dry-run",
    }.items():
        example = example.replace(written, ours)
    if "serve" in example and "--once" not in example:
        server = desk.start([*shlex.split(example), "--address", "127.0.0.1:0"], cwd=desk.folder)
        server.until(lambda scrape: scrape.series)
        return
    if example.startswith("gpusleuth analyze --job"):
        desk.add_process(71, "python", cgroup="0::/system.slice/slurmstepd.scope/job_4711/step_0")
        desk.play([gpu(processes=[{"pid": 71, "memory": 2**30}])] + [gpu()] * 7)
        wait_for(lambda: desk.run(*example.split()[1:]).returncode == 0)
    if example.startswith("gpusleuth analyze --since"):
        # It writes the last of its history as it ends.
        assert agent.stop() == 0
    done = subprocess.run(
        ["sh", "-c", example], env=desk.env, cwd=desk.folder, capture_output=True, text=True, timeout=60, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "error:" not in done.stderr


@pytest.mark.parametrize("example", [example for example in EXAMPLES if REMOTE.search(example)])
def test_an_example_with_a_server_asks_it(node, example):
    """What comes of the answer is tested beside a real Prometheus and Kafka."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)
        _, *arguments = shlex.split(REMOTE.sub(f"127.0.0.1:{server.getsockname()[1]}", example))
        with subprocess.Popen([BINARY, *arguments], env=node.env) as process:
            try:
                with server.accept()[0] as connection:
                    connection.settimeout(20)
                    assert connection.recv(1)
            finally:
                process.kill()
