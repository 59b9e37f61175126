"""Reads the stacks of real Pythons, and holds them against py-spy and against each process's own traceback module."""

import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import python_headers
import pythons
from harness import BINARY, wait_for

DEBIAN = "system"
every_python = pytest.mark.parametrize("version", [*pythons.VERSIONS, DEBIAN])

# park() reports its thread's stack and then blocks, both on one line, so the report is true from when it is printed.
PRELUDE = """
import json, os, sys, threading, traceback

def describe():
    frames = [[f.f_code.co_filename, line, f.f_code.co_name] for f, line in traceback.walk_stack(sys._getframe(1))]
    report = {"pid": os.getpid(), "native_id": threading.get_native_id(), "frames": frames}
    return json.dumps(report).encode() + b"\\n"

def park():
    os.write(1, describe()); os.read(0, 1)
"""


@pytest.fixture(autouse=True)
def need_to_read_siblings():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() != 0 and scope.exists() and int(scope.read_text()) > 0:
        pythons.stop("these tests need root, or kernel.yama.ptrace_scope=0")


def interpreter(version):
    return Path("/usr/bin/python3") if version == DEBIAN else pythons.python(version)


class Target:
    def __init__(self, command, **options):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.pid = self.process.pid

    def report(self):
        return json.loads(self.process.stdout.readline())

    def go_on(self):
        os.write(self.process.stdin.fileno(), b".")


@pytest.fixture
def launch():
    targets = []

    def launch(*command, **options):
        targets.append(Target(command, **options))
        return targets[-1]

    yield launch
    for target in targets:
        target.process.kill()
        target.process.communicate()


@pytest.fixture
def start(launch, tmp_path):
    def start(version, source):
        (tmp_path / "job.py").write_text(PRELUDE + source)
        return launch(interpreter(version), tmp_path / "job.py")

    return start


def reader_command(pid, *flags):
    return [BINARY, "python-stacks", f"--pid={pid}", *flags]


def read(pid, *flags):
    return json.loads(subprocess.run(reader_command(pid, *flags), stdout=subprocess.PIPE, check=True).stdout)


def refusal(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 3, done.stdout
    return done.stderr


def threads_of(pid, *flags):
    (sample,) = read(pid, *flags)["samples"]
    return sample["threads"]


def main_stack(pid):
    return threads_of(pid, "--main")[0]["frames"]


def main_stacks(result):
    return [(sample["threads"][0]["frames"], sample["count"]) for sample in result["samples"]]


@every_python
def test_the_lock_the_collector_and_a_variable_that_the_program_set_are_seen(start, version):
    target = start(
        version,
        """
import gc
gc.disable()
os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
gc.callbacks.append(lambda phase, _: park())
park()
gc.collect()
os.write(1, describe())
while True:
    pass
""",
    )
    seen = []
    for _ in range(3):
        target.report()
        wait_for(lambda: read(target.pid, "--main")["states"]["holds_gil"] == 0)
        seen.append(read(target.pid, "--main")["states"]["is_collecting"])
        target.go_on()
    assert seen == [0, 1, 1]
    target.report()
    wait_for(lambda: read(target.pid, "--main", "--samples=20")["states"] == {"holds_gil": 20, "is_collecting": 0})
    assert read(target.pid, "--variable=CUDA_LAUNCH_BLOCKING")["variable"] == "1"


@every_python
def test_the_offsets_are_those_of_the_headers(version):
    question = "import sys, sysconfig; print(sys.version_info.minor, sysconfig.get_path('include'))"
    minor, include = subprocess.check_output([interpreter(version), "-c", question], text=True).split()
    if version == DEBIAN and not Path(include, "Python.h").exists():
        pytest.skip("the system's Python has no headers")
    assert python_headers.table_column(int(minor)).keys() == python_headers.FIELDS.keys()
    assert python_headers.disagreements(include, int(minor)) == ""


MANY_KINDS = """
import asyncio, contextlib

class Model:
    def __init__(self, wait):
        self.value = wait()

def build():
    # From 3.13 a class that is called often gets a frame of the interpreter's own below __init__.
    for wait in [int] * 200 + [park]:
        Model(wait)

def batches():
    yield from (park() for _ in range(1))

async def inner():
    await asyncio.sleep(0)
    park()

async def outer():
    await inner()

def in_handler():
    with contextlib.suppress(KeyError):
        try:
            raise ValueError
        except ValueError:
            sorted([1], key=lambda _:
                   park())

def named(name, file):
    source = "def " + name + "():\\n" + "\\n" * 700 + "    x = [" + "id(0), " * 300 + "]\\n    park()\\n"
    exec(compile(source, file, "exec"), globals())
    return globals()[name]

jobs = [build, lambda: list(batches()), lambda: asyncio.run(outer()), in_handler]
jobs += [named("größe", "/tmp/café.py"), named("训练", "/данные/a.py"), named("𠮷", "/🔥/b.py")]
for job in jobs:
    threading.Thread(target=job, daemon=True).start()
park()
"""


def start_many_kinds(start, version):
    target = start(version, MANY_KINDS)
    return target, [target.report() for _ in range(8)]


@every_python
def test_every_thread_matches_its_own_traceback(start, version):
    target, reports = start_many_kinds(start, version)
    result = read(target.pid)
    (sample,) = result["samples"]
    threads = sample["threads"]
    assert version in (DEBIAN, result["version"])
    assert sorted(thread["frames"] for thread in threads) == sorted(report["frames"] for report in reports)
    assert [thread["is_main"] for thread in threads] == [True] + [False] * 7
    (main,) = (report for report in reports if report["native_id"] == target.pid)
    assert threads[0]["frames"] == main_stack(target.pid) == main["frames"]
    for report in reports:
        native_id = 0 if result["version"] in ("3.9", "3.10") else report["native_id"]
        assert (native_id, report["frames"]) in [(thread["native_id"], thread["frames"]) for thread in threads]


# py-spy 0.4 knows neither 3.15 nor a free-threaded build.
@pytest.mark.parametrize("version", [*(v for v in pythons.VERSIONS if v not in ("3.14t", "3.15")), DEBIAN])
def test_every_thread_matches_py_spy(start, version):
    target, _ = start_many_kinds(start, version)
    command = [pythons.py_spy(), "dump", "--nonblocking", "--json", f"--pid={target.pid}"]
    dump = json.loads(subprocess.check_output(command))
    # py-spy shows the interpreter's own frame below __init__, which no traceback has.
    theirs = [[[f["filename"], f["line"], f["name"]] for f in t["frames"] if f["filename"] != "__init__"] for t in dump]
    assert sorted(thread["frames"] for thread in threads_of(target.pid)) == sorted(theirs)


FORK = """
def fork():
    if os.fork() == 0:
        park()
        os._exit(0)
threading.Thread(target=fork).start()
os.read(0, 1)
"""


@every_python
def test_the_main_thread_of_a_child_is_the_one_that_forked(start, version):
    child = start(version, FORK).report()
    (thread,) = threads_of(child["pid"])
    assert thread["is_main"]
    assert thread["native_id"] in (0, child["pid"])
    assert thread["frames"] == main_stack(child["pid"]) == child["frames"]


@every_python
def test_a_deep_stack_gives_its_innermost_frames(start, version):
    source = "sys.setrecursionlimit(10**6)\ndef down(n):\n    down(n - 1) if n else park()\ndown(3000)"
    target = start(version, source)
    expected = target.report()["frames"]
    assert main_stack(target.pid) == expected[:2048]


@every_python
def test_a_generator_that_native_code_drives(start, version):
    source = (
        "import _thread\ndef driven():\n    yield park()\n_thread.start_new_thread(list, (driven(),))\nos.read(0, 1)"
    )
    target = start(version, source)
    expected = target.report()["frames"]
    assert [function for _, _, function in expected] == ["park", "driven"]
    assert threads_of(target.pid)[1]["frames"] == expected


# Each line that leads to a Python function names it, so a frame that does not belong under its caller shows.
BUSY = """
def leaf_a(): return 1
def leaf_b(): return 2
def left():
    leaf_a()
def right(a=1, b=2, c=3):
    leaf_b()
def items():
    for _ in range(5):
        yield leaf_a()
def fails():
    raise KeyError
def long_one():
    sum(range(300))
def spin():
    os.write(1, b"{}\\n")
    while True:
        left()
        right()
        for _ in items(): pass
        list(map(right, "ab"))
        try:
            fails()
        except KeyError:
            long_one()
spin()
"""


@every_python
def test_a_busy_process_gives_no_wrong_frames(start, version):
    target = start(version, BUSY)
    target.report()
    lines = (PRELUDE + BUSY).splitlines()
    result = read(target.pid, "--main", "--samples=5000")
    stacks = main_stacks(result)

    def is_possible(frames):
        calls = itertools.pairwise(frames)
        return frames[-1][2] == "<module>" and all(callee[2] in lines[caller[1] - 1] for callee, caller in calls)

    # With calls as short as these, three walks in a row are now and then torn in the same way.
    assert sum(count for frames, count in stacks if not is_possible(frames)) <= 10
    assert result["errors"].keys() <= {"EAGAIN"}
    # A process that is taken off its core in the middle of a call or a yield cannot be read until it runs again.
    assert result["errors"].get("EAGAIN", 0) <= 500


# The new function mostly gets the old one's addresses, for its code, its names and its line table.
RECOMPILE = """
import time
os.write(1, b"{}\\n")
for number in range(10**9):
    number %= 10
    scope = {"sleep": time.sleep}
    exec(compile(f"def step_{number}():" + "\\n" * (number + 1) + " sleep(0.001)", f"made_{number}.py", "exec"), scope)
    scope[f"step_{number}"]()
    scope.clear()
"""


@every_python
def test_code_at_a_reused_address_is_read_anew(start, version):
    target = start(version, RECOMPILE)
    target.report()
    stacks = main_stacks(read(target.pid, "--main", "--samples=300", "--rate=1000"))
    seen = {tuple(frames[0]) for frames, _ in stacks if frames[0][2].startswith("step_") and frames[0][1] > 1}
    assert len(seen) >= 8
    assert seen <= {(f"made_{n}.py", n + 2, f"step_{n}") for n in range(10)}


CHURN = """
os.write(1, b"{}\\n")
while True:
    threads = [threading.Thread(target=sum, args=[range(1000)]) for _ in range(4)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""


@every_python
def test_threads_that_come_and_go(start, version):
    target = start(version, CHURN)
    target.report()
    result = read(target.pid, "--samples=1000")
    assert sum(result["errors"].values()) <= 100
    for sample in result["samples"]:
        main, *others = sample["threads"]
        assert main["is_main"]
        assert main["frames"][-1][2] == "<module>"
        assert not any(other["is_main"] for other in others)


def sample_across(launch, target, change):
    """Samples for two seconds, and calls `change` after the first few samples."""
    reader = launch(*reader_command(target.pid, "--main", "--samples=200", "--rate=100"))
    status = Path(f"/proc/{reader.pid}/status")
    wait_for(lambda: int(re.search(r"\bvoluntary_ctxt_switches:\s*(\d+)", status.read_text())[1]) > 20)
    change()
    return reader.report()


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [("3.9", "3.14"), (DEBIAN, DEBIAN), ("3.13", DEBIAN)])
def test_the_reader_follows_an_exec(start, launch, tmp_path, before, after):
    (tmp_path / "next.py").write_text(PRELUDE + "park()")
    command = [str(interpreter(after)), "-S", str(tmp_path / "next.py")]
    target = start(before, f"park()\nos.execv({command[0]!r}, {command})")
    first = target.report()
    stacks = [frames for frames, _ in main_stacks(sample_across(launch, target, target.go_on))]
    assert first["frames"] in stacks
    assert target.report()["frames"] in stacks


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "error"), [("os._exit(0)", "ESRCH"), ("os.execlp('cat', 'cat')", "ENOEXEC")])
def test_a_process_that_stops_running_python(start, launch, ending, error):
    target = start(DEBIAN, f"park()\n{ending}")
    target.report()
    errors = sample_across(launch, target, target.go_on)["errors"]
    assert max(errors, key=errors.get) == error


def test_a_process_without_python_and_one_that_is_gone(launch):
    target = launch("cat")
    assert "ENOEXEC: process" in refusal(reader_command(target.pid))
    target.process.kill()
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert "ESRCH" in refusal(reader_command(target.pid))
    target.process.wait()
    assert "ESRCH" in refusal(reader_command(target.pid))


# The process changes its own memory, as a bug in an extension might.
POKE = """
import ctypes
def poke(address, value):
    ctypes.c_uint64.from_address(address).value = value
"""


@pytest.mark.parametrize(
    ("hexversion", "words"), [(0x031000F0, "Python 3.16, and only"), (0x030F00A1, "alpha or beta release")]
)
def test_an_unknown_version_is_named(start, hexversion, words):
    runtime = "ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, '_PyRuntime'))"
    target = start("3.15", f"{POKE}poke({runtime} + 8, {hexversion})\npark()")
    target.report()
    assert re.search(f"ENOTSUP: .*{words}", refusal(reader_command(target.pid)))


@pytest.mark.parametrize(
    ("member", "value"),
    [
        ("frame + {frame_previous}", "frame"),
        ("frame + {frame_previous}", "2**64 - 8"),
        ("frame + {frame_code}", "id(sys)"),
        ("code + {code_name}", "8"),
        ("id(sys._getframe().f_code.co_filename) + {string_state}", "0"),
        ("thread + {thread_next}", "thread"),
    ],
)
def test_damaged_memory_gives_an_error(start, member, value):
    source = f"""{POKE}
ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
frame, code, thread = id(sys._getframe()), id(sys._getframe().f_code), ctypes.pythonapi.PyThreadState_Get()
poke({member.format(**python_headers.table_column(10))}, {value}); os.write(1, b"1\\n"); os.read(0, 1)
"""
    target = start("3.10", source)
    target.report()
    assert read(target.pid)["errors"] == {"EAGAIN": 1}


def test_odd_names(start):
    source = """
class Name(str): pass
for name in ("x" * 5000, "a\\udc80b", Name("subclass é")):
    park.__code__ = park.__code__.replace(co_filename=name)
    park()
"""
    target = start("3.12", source)
    for expected in ("x" * 4096, "a\ufffdb", "subclass é"):
        target.report()
        assert main_stack(target.pid)[0][0] == expected
        target.go_on()


@pytest.mark.parametrize("version", ["3.9", "3.13", DEBIAN])
def test_a_program_that_was_replaced(launch, tmp_path, version):
    program = Path(shutil.copy(interpreter(version), tmp_path / "my trainer"))
    target = launch(program, "-c", PRELUDE + "park()", env={"PYTHONHOME": interpreter(version).parents[1]})
    expected = target.report()["frames"]
    program.unlink()
    shutil.copy("/bin/cat", program)
    assert main_stack(target.pid) == expected


def test_a_process_in_other_mount_and_pid_namespaces(launch, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child"]
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("unshare may not mount here")
    script = 'mount -t tmpfs none "$0" && cp /usr/bin/python3 "$0" && exec "$0/python3" -c "$1"'
    target = launch(*unshare, "sh", "-c", script, tmp_path, PRELUDE + "park()")
    report = target.report()
    child = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
    assert report["pid"] == 1
    assert not (tmp_path / "python3").exists()
    assert main_stack(child) == report["frames"]


def compile_c(source, program, *flags):
    subprocess.run(["gcc", "-w", "-xc", "-", "-xnone", "-o", program, *flags], input=source, text=True, check=True)


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.12", "3.14t"])
def test_a_program_that_loads_libpython(launch, tmp_path, version):
    home = interpreter(version).parents[1]
    source = """#include <dlfcn.h>
    int main(int count, char** words) {
      int (*run)(int, char**) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
      return run(count - 1, words + 1);
    }"""
    compile_c(source, tmp_path / "host")
    library = home / f"lib/libpython{version}.so"
    target = launch(tmp_path / "host", library, "-c", PRELUDE + "park()", env={"PYTHONHOME": home})
    expected = target.report()["frames"]
    assert main_stack(target.pid) == expected


def test_a_program_that_exports_no_symbols(launch, tmp_path):
    program = tmp_path / "trainer"
    image = interpreter("3.13").read_bytes()
    program.write_bytes(image.replace(b"\0_PyRuntime\0", b"\0_NoRuntime\0"))
    program.chmod(0o755)
    source = "import os\ndef wait():\n  os.write(1, b'1\\n'); os.read(0, 1)\nwait()"
    target = launch(program, "-S", "-c", source, env={"PYTHONHOME": interpreter("3.13").parents[1]})
    target.report()
    program.unlink()
    assert b"\0_PyRuntime\0" in image
    assert main_stack(target.pid) == [["<string>", 3, "wait"], ["<string>", 4, "<module>"]]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as other users")
def test_another_user_is_refused_and_told_what_to_do(launch):
    nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
    target = launch(interpreter(DEBIAN), "-c", PRELUDE + "park()")
    target.report()
    with BINARY.open("rb") as binary:
        # That user may not be able to reach the binary by its path.
        by_descriptor = {"executable": f"/proc/self/fd/{binary.fileno()}", "pass_fds": [binary.fileno()]}
        message = refusal(reader_command(target.pid), **nobody, **by_descriptor)
    assert f"EPERM: cannot read the memory of process {target.pid}" in message
    assert "ptrace" in message.lower()


def test_a_parent_needs_no_root():
    source = f"""{PRELUDE}
ready, signal = os.pipe()
child = os.fork()
if child == 0:
    os.write(signal, b"."); os.read(0, 1); os._exit(0)
os.read(ready, 1)
os.execve(int(sys.argv[1]), ["gpusleuth", "python-stacks", f"--pid={{child}}"], os.environ)
"""
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with BINARY.open("rb") as binary:
        command = [interpreter(DEBIAN), "-c", source, str(binary.fileno())]
        parent = Target(command, pass_fds=[binary.fileno()], cwd="/", **user)
        result = parent.report()
        parent.process.communicate()
    assert main_stacks(result) == [([["<string>", source.count("\n") - 2, "<module>"]], 1)]
