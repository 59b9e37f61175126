"""What the sampled stacks of `gpusleuth run` cost a PyTorch job, and the watcher."""

import argparse
import contextlib
import itertools
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

TOP = Path(__file__).resolve().parents[1]
JOB = TOP / "bench/workloads/small_transformer.py"
PERIOD_SECONDS = 0.5


@contextlib.contextmanager
def started(command: Sequence[object], output: TextIO | None = None) -> Iterator[subprocess.Popen[bytes]]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=output, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            os.killpg(process.pid, signal.SIGCONT)


def await_steps(log: Path, ranks: int) -> None:
    while log.read_text().count("ready") < ranks:
        time.sleep(0.2)
    time.sleep(6)


def children(pid: int) -> list[int]:
    return [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants that run gpusleuth."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ours = [child for child in children(pid) if "gpusleuth" in os.readlink(f"/proc/{child}/exe").rpartition("/")[2]]
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, ours))


def slowdown(binary: Path, python: Path, threads: int, seconds: float, log: Path) -> tuple[float, float]:
    """The watcher is stopped in every other period of one job. Gives the loss of speed, and twice its error."""
    with log.open("w") as output, started([python, JOB, threads, 0], output) as job:
        await_steps(log, 1)
        with started([binary, "run", "--pid", job.pid]) as watcher:
            time.sleep(3)
            edges = []
            for period in range(int(seconds / PERIOD_SECONDS) // 2 * 2 + 1):
                os.kill(watcher.pid, signal.SIGSTOP if period % 2 else signal.SIGCONT)
                edges.append(time.time())
                time.sleep(PERIOD_SECONDS)
    ends = [float(line.split()[2]) for line in log.read_text().splitlines()[:-1] if line.startswith("step")]
    paces = []
    for start, end in itertools.pairwise(edges):
        inside = [moment for moment in ends if start <= moment < end]
        paces.append((inside[-1] - inside[0]) / (len(inside) - 1))
    ratios = [watched / alone - 1 for watched, alone in zip(paces[::2], paces[1::2], strict=True)]
    return statistics.mean(ratios), 2 * statistics.stdev(ratios) / len(ratios) ** 0.5


def watcher_share(binary: Path, python: Path, seconds: float, log: Path) -> float:
    """Of one CPU, for all of gpusleuth's processes. The ranks pause inside the model, as if they waited for GPUs."""
    ranks = f"for rank in 0 1 2 3 4 5 6 7; do RANK=$rank WORLD_SIZE=8 {python} {JOB} 0 0.3 & done; wait"
    command = [binary, "run", "--record", log.with_suffix(".db"), "--", "sh", "-c", ranks]
    with log.open("w") as output, started(command, output) as run:
        await_steps(log, 8)
        before = cpu_seconds(run.pid)
        time.sleep(seconds)
        return (cpu_seconds(run.pid) - before) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for each figure (default: 60)")
    parser.add_argument("--binary", type=Path, default=TOP / "build/gpusleuth")
    parser.add_argument("--python", type=Path, default=TOP / "build/tools/pytorch/bin/python", help="with PyTorch")
    parser.add_argument("--only", choices=["job", "watcher"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        for threads in () if options.only == "watcher" else (0, 64):
            loss, error = slowdown(options.binary, options.python, threads, options.seconds, log)
            print(f"A job with {threads} idle threads is {loss:.2%} slower, within {error:.2%}. Goal: under 0.5%")
        if options.only != "job":
            share = watcher_share(options.binary, options.python, options.seconds, log)
            print(f"Watching 8 ranks takes {share:.2%} of a CPU. Goal: under 2%")


if __name__ == "__main__":
    main()
