"""Faults of the machine around the binary. Each reaches only the programs that one node starts."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import replace_file


@contextmanager
def held_shell(launcher, script):
    """Yields the process id and the script's one line of output, and keeps the shell until the end."""
    if not shutil.which(launcher[0]):
        pytest.skip(f"{launcher[0]} is not installed")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*launcher, "sh", "-c", f"{script} && read -r _"], text=True, **pipes) as shell:
        if not (line := shell.stdout.readline()):
            pytest.skip(f"this machine does not allow it: {shell.stderr.read().strip()}")
        yield shell.pid, line.strip()


def stop_agents(node):
    assert all(agent.stop() == 0 for agent in node.agents if agent.process.poll() is None)


@contextmanager
def settable_clock(node):
    """Yields a function that sets the time of day so many seconds ahead of the real one. Other clocks stay true."""
    offset = node.folder / "clock"

    def set_ahead(seconds):
        replace_file(offset, f"{seconds:+}\n")

    set_ahead(0)
    # The faketime command passes no signals on, so it only lends its library and its shared memory.
    with held_shell(["faketime", "-m", "-f", "+0"], 'echo "$LD_PRELOAD $FAKETIME_SHARED"') as (_, line):
        library, shared = line.split(" ", 1)
        node.env |= {"LD_PRELOAD": library, "FAKETIME_SHARED": shared, "FAKETIME_TIMESTAMP_FILE": str(offset)}
        node.env |= dict.fromkeys(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"], "1")
        yield set_ahead
        stop_agents(node)


@contextmanager
def small_disk(node, folder):
    """Mounts 1 MiB on the folder. Yields the path by which the test sees it."""
    folder.mkdir()
    as_user = os.geteuid() != 0
    unshare = ["unshare", "--mount", *["--map-root-user"] * as_user]
    with held_shell(unshare, f"mount -t tmpfs -o size=1m none '{folder}' && echo mounted") as (pid, _):
        node.launcher = ["nsenter", f"--target={pid}", "--mount", *["--user", "--preserve-credentials"] * as_user]
        yield Path(f"/proc/{pid}/root{folder}")


def fill(disk):
    """Returns the file that takes all the room."""
    filler = disk / "filler"
    with pytest.raises(OSError, match="No space left"):
        filler.write_bytes(bytes(2 << 20))
    return filler
