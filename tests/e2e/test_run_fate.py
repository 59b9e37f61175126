"""A job under gpusleuth run ends as it does alone, whatever its streams and its signals are."""

import contextlib
import fcntl
import json
import os
import pty
import resource
import select
import signal
import struct
import subprocess
import sys
import termios
import time
import tty
from pathlib import Path

import pytest

from harness import BINARY, wait_for

STEPS = ["--progress-regex", r"step (\d+)"]
WRAPPERS = {"alone": [], "run": [BINARY, "run", "--"], "relayed": [BINARY, "run", *STEPS, "--"]}


def outcomes(try_with):
    """What the function gives for the job alone, after checking that run changes nothing of it."""
    results = {name: try_with(wrapper) for name, wrapper in WRAPPERS.items()}
    assert results == dict.fromkeys(WRAPPERS, results["alone"])
    return results["alone"]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.mark.parametrize("redirection", [">/dev/full", ">/dev/full 2>&1", ">&-", "<&- >&- 2>&-", "1</dev/null"])
@pytest.mark.parametrize("job", [["/bin/echo", "step 1"], [sys.executable, "-c", "import os; os.write(1, b'step 1')"]])
def test_a_write_that_fails_alone_fails_under_run(node, redirection, job):
    def status(wrapper):
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *wrapper, *job]
        return subprocess.run(command, env=node.env, check=False, timeout=30).returncode

    assert outcomes(status) > 0


def test_a_file_that_cannot_grow_ends_the_job_and_nothing_else(node):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    def outcome(wrapper):
        job = ["sh", "-c", "trap '' XFSZ; yes step 1 || exit 28"]
        with (node.folder / "log").open("w") as log:
            done = subprocess.run([*wrapper, *job], env=node.env, stdout=log, stderr=log, preexec_fn=limit, check=False)
        return done.returncode, (node.folder / "log").stat().st_size

    assert outcomes(outcome) == (28, 2**20)


def test_steps_are_read_from_the_file_that_the_job_writes_itself(node):
    log, report = node.folder / "log", node.folder / "report.json"
    log.write_text("step 900\n")
    job = "test -f /dev/stdout && for n in 1 2 3; do echo step $n; sleep 0.7; done && printf 'step 4'"
    with log.open("a") as out:
        command = [BINARY, "run", *STEPS, "--report", report, "sh", "-c", job]
        subprocess.run(command, env=node.env, stdout=out, check=True)
    assert log.read_text() == "step 900\nstep 1\nstep 2\nstep 3\nstep 4"
    assert json.loads(report.read_text())["speed"]["steps"] == 4


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize("at_start", [False, True])
def test_the_first_write_after_the_reader_has_gone_fails(node, ignored, at_start):
    def status(wrapper):
        reader, writer = os.pipe()
        if at_start:
            os.close(reader)
        job = ["sh", "-c", "echo ready >&2; read line; exec /bin/echo step 1"]
        pipes = {"stdin": subprocess.PIPE, "stdout": writer, "stderr": subprocess.PIPE}
        with subprocess.Popen([*wrapper, *job], env=node.env, restore_signals=not ignored, **pipes) as process:
            os.close(writer)
            process.stderr.readline()
            if not at_start:
                os.close(reader)
                time.sleep(0.2)
            process.communicate(b"\n")
        return process.returncode

    assert outcomes(status) == (1 if ignored else -signal.SIGPIPE)


def test_run_does_not_end_before_a_slow_reader_has_the_output(node):
    with subprocess.Popen(
        [*WRAPPERS["relayed"], "head", "-c", "100000", "/dev/zero"], env=node.env, stdout=subprocess.PIPE
    ) as run:
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(timeout=3)
        assert (len(run.stdout.read()), run.wait()) == (100000, 0)


@pytest.mark.parametrize(
    ("place", "pattern"), [("pipe", r"step (\d+)"), ("pipe", r"s\w+ "), ("terminal", r"step (\d+)")]
)
def test_a_flood_arrives_whole_and_in_order_and_its_steps_are_counted(node, place, pattern):
    """It is several times what the step counter may fall behind."""
    lines = 1_000_000
    reading, writing = os.pipe() if place == "pipe" else pty.openpty()
    if place == "terminal":
        tty.setraw(writing)
    report = node.folder / "report.json"
    job = f"echo step 1; sleep 0.2; seq -f 'step %.0f' 2 {lines}"
    command = [BINARY, "run", "--progress-regex", pattern, "--report", report, "--", "sh", "-c", job]
    received = bytearray()
    with subprocess.Popen(command, env=node.env, stdout=writing, stderr=subprocess.DEVNULL) as run:
        os.close(writing)
        # A terminal reports its end as an error.
        with contextlib.suppress(OSError):
            while piece := os.read(reading, 1 << 16):
                received += piece
    os.close(reading)
    assert run.returncode == 0
    assert received == b"".join(b"step %d\n" % step for step in range(1, lines + 1))
    assert json.loads(report.read_text())["speed"]["steps"] == lines


def test_ignored_and_blocked_signals_are_inherited(node):
    def prepare():
        for number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGHUP, signal.SIGINT, signal.SIGTTOU):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD, signal.SIGTERM])

    def masks(wrapper):
        command = [*wrapper, "sed", "-n", "/^Sig[BI]/p;$q5", "/proc/self/status"]
        done = subprocess.run(command, env=node.env, preexec_fn=prepare, capture_output=True, check=False)
        return done.returncode, done.stdout

    status, text = outcomes(masks)
    assert status == 5
    assert int(text.split()[-1], 16) >> (signal.SIGCHLD - 1) & 1


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_job_survives_the_signals_that_it_handles_or_ignores(node, send):
    handled = [signal.SIGABRT, signal.SIGPIPE, signal.SIGPROF, signal.SIGTSTP, signal.SIGCONT, signal.SIGRTMIN + 3]
    code = f"""
import os, signal, sys
for number in {list(map(int, handled))}:
    signal.signal(number, lambda number, _: os.write(1, b"%d\\n" % number))
os.write(1, b"ready\\n")
sys.stdin.read()
"""

    def outcome(wrapper):
        command = ["nohup", *wrapper, sys.executable, "-c", code]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(command, env=node.env, process_group=0, **pipes) as job:
            job.stdout.readline()
            send(job.pid, signal.SIGHUP)
            got = []
            for number in handled:
                send(job.pid, number)
                got.append(int(job.stdout.readline()))
            return got, job.communicate(timeout=30)[0], job.returncode

    assert outcomes(outcome) == (handled, b"", 0)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_job_is_stopped_and_continued(node, send):
    def outcome(wrapper):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*wrapper, "sh", "-c", "echo $$; read line; exit 4"]
        with subprocess.Popen(command, env=node.env, process_group=0, **pipes) as process:
            job = int(process.stdout.readline())
            send(process.pid, signal.SIGTSTP)
            wait_for(lambda: state_of(process.pid) == state_of(job) == "T")
            send(process.pid, signal.SIGCONT)
            process.communicate(b"\n", timeout=30)
        return process.returncode

    # Only now and then does the signal come just as a helper process is started.
    assert {outcomes(outcome) for _ in range(8)} == {4}


class Terminal:
    def __init__(self, node, wrapper, code):
        self.seen = b""
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            termios.tcsetwinsize(0, (24, 80))
            command = [*wrapper, sys.executable, "-c", code]
            os.execve(command[0], command, node.env | {"TERM": "xterm"})

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], 20)[0], self.seen
            self.seen += os.read(self.master, 4096)

    def end(self):
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.master)
        return status


def test_a_curses_program_gets_its_keys_at_once_and_leaves_the_terminal_as_it_was(node):
    code = """
import curses, sys
def main(screen):
    screen.addstr("press")
    return screen.getch()
key = curses.wrapper(main)
input("finished")
sys.exit(key)
"""

    def outcome(wrapper):
        terminal = Terminal(node, wrapper, code)
        terminal.expect(b"press")
        during = termios.tcgetattr(terminal.master)
        os.write(terminal.master, b"Q")
        terminal.expect(b"finished")
        after = termios.tcgetattr(terminal.master)
        echoed = b"Q" in terminal.seen
        os.write(terminal.master, b"\n")
        return terminal.end(), echoed, during, after

    assert outcomes(outcome)[:2] == (ord("Q"), False)


def test_a_job_learns_the_new_size_of_its_window(node):
    code = """
import os, select, signal
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"%dx%d" % tuple(os.get_terminal_size(1))))
signal.raise_signal(signal.SIGWINCH)
while not select.select([0], [], [], 0.05)[0]:
    pass
"""

    def outcome(wrapper):
        terminal = Terminal(node, wrapper, code)
        terminal.expect(b"80x24")
        for columns in range(100, 110):
            fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
            terminal.expect(b"%dx50" % columns)
        os.write(terminal.master, b"\n")
        return terminal.end()

    assert outcomes(outcome) == 0


def test_eight_tasks_with_one_command_line_leave_eight_recordings_and_reports(node):
    out = node.folder / "out"
    out.mkdir()
    command = [BINARY, "run", "--record", out / "job.db", "--report", out / "r.json", "sh", "-c", "read n; exit $n"]
    tasks = [subprocess.Popen(command, env=node.env, stdin=subprocess.PIPE) for _ in range(8)]
    wait_for(lambda: len(list(out.glob(".*.lock"))) == 8)
    for number, task in enumerate(tasks):
        task.communicate(b"%d\n" % number)
    assert [task.returncode for task in tasks] == list(range(8))
    recorded = [json.loads(node.run("analyze", "--json", path).stdout) for path in out.glob("*.db")]
    reported = [json.loads(path.read_text()) for path in out.glob("*.json")]
    for reports in (recorded, reported):
        assert sorted(report["exit_status"] for report in reports) == list(range(8))
    assert len(list(out.iterdir())) == 16


@pytest.mark.parametrize("name", ["/dev/full", "/proc/job.db", "."])
def test_a_recording_that_cannot_be_written_costs_the_job_nothing(node, name):
    done = node.run("run", "--record", name, "sh", "-c", "echo out; exit 6")
    assert (done.returncode, done.stdout) == (6, "out\n")
    assert f"recording stops: {name}: " in done.stderr
