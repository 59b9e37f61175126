"""How much `run` slows a job that prints heavily, beside the job alone, `JOB | cat` and `JOB | tee FILE`."""

import argparse
import os
import pty
import resource
import shlex
import subprocess
import sys
import tempfile
import tty
from dataclasses import astuple, dataclass
from pathlib import Path

from rig import TOP

# The job makes its output before it starts its clock. It records how long the writes took, its own CPU time, and that
# of the thread that copies its output. The job waits for that thread alone, and a busy machine does not blur CPU time.
JOB = """
import os, sys, time
line, lines_per_write, writes, result = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
lines = [line.format(n, n % 100).encode() for n in range(max(50_000, lines_per_write))]
pieces = [b"".join(lines[at : at + lines_per_write]) for at in range(0, len(lines), lines_per_write)]
start = time.perf_counter()
for n in range(writes):
    os.write(int(sys.argv[5]), pieces[n % len(pieces)])
seconds, copier_seconds = time.perf_counter() - start, 0
for sibling in open("/proc/{0}/task/{0}/children".format(os.getppid())).read().split():
    if open(f"/proc/{sibling}/comm").read().strip() in ("cat", "tee", "job-relay"):
        copier_seconds = int(open(f"/proc/{sibling}/schedstat").read().split()[0]) / 1e9
with open(result, "w") as file:
    print(seconds, time.process_time(), copier_seconds, file=file)
os._exit(0)
"""
STEP = "step {0} | loss 2.{1} | lr 0.0001 | time 0.{1}\n"
BAR = "\rEpoch 3: {1}%|████▌     | step {0}/240000 [01:02<03:04,  3.{1}it/s, loss=0.{1}]"
NCCL = "n1:4242:4243 [0] NCCL INFO AllReduce: opCount {0:x} sendbuff 0x7f{1}00 count 1024 datatype 7 comm 0x55d0\n"
# A line, the lines in one write, and the number of writes.
STYLES = {
    "short lines": (STEP, 1, 200_000),
    "large writes": (STEP, 1000, 2000),
    "bars": (BAR, 1, 200_000),
    "NCCL lines": (NCCL, 1, 200_000),
    "one endless line": ("{0},{1} ", 5000, 2000),
}
PLACES = ("file", "pipe", "terminal")


@dataclass(frozen=True)
class Cost:
    job_seconds: float  # that the job took for its writes
    copier_cpu_seconds: float  # of cat, tee or the relay's copying thread
    extra_cpu_seconds: float  # of every process but the job and the final reader


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def open_place(place: str, folder: Path) -> tuple[int, subprocess.Popen[bytes] | None]:
    """A descriptor to write to, and the process that reads its other end."""
    if place == "file":
        return os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), None
    reading, writing = os.pipe() if place == "pipe" else pty.openpty()
    if place == "terminal":
        tty.setraw(writing)
    reader = subprocess.Popen(["cat"], stdin=reading, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.close(reading)
    return writing, reader


def measure(command: str, place: str, stream: int, folder: Path) -> Cost:
    writing, reader = open_place(place, folder)
    before = children_cpu_seconds()
    streams = {"stdout": writing, "stderr": subprocess.DEVNULL}
    if stream == 2:
        streams = {"stdout": subprocess.DEVNULL, "stderr": writing}
    subprocess.run(["sh", "-c", command], stdout=streams["stdout"], stderr=streams["stderr"], check=True)
    cpu_seconds = children_cpu_seconds() - before
    os.close(writing)
    if reader:
        reader.wait()
    job_seconds, job_cpu_seconds, copier_cpu_seconds = map(float, (folder / "result").read_text().split())
    return Cost(job_seconds, copier_cpu_seconds, cpu_seconds - job_cpu_seconds)


def commands(job: str, binary: str, stream: int, folder: Path) -> dict[str, str]:
    return {
        "alone": job,
        "cat": f"{job} {stream}>&1 | cat >&{stream}",
        "tee": f"{job} {stream}>&1 | tee {folder}/copy >&{stream}",
        "run": f"{binary} run -- {job}",
        "run, regex": rf"{binary} run --progress-regex 'step (\d+)' -- {job}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(TOP / "build/gpusleuth"))
    parser.add_argument("--stream", type=int, choices=(1, 2), nargs="+", default=[1, 2])
    parser.add_argument("--place", choices=PLACES, nargs="+", default=PLACES)
    parser.add_argument("--style", choices=list(STYLES), nargs="+", default=list(STYLES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of writes")
    parser.add_argument("--repeats", type=int, default=3, help="the least of so many runs counts")
    options = parser.parse_args()
    print("\nIn milliseconds: the job's writes / the CPU time of copying / all CPU time beside the job")
    print(f"{'':36}" + "".join(f"{name:>16}" for name in commands("", "", 1, Path())))
    cases = [(stream, place, style) for stream in options.stream for place in options.place for style in options.style]
    for stream, place, style in cases:
        line, lines_per_write, writes = STYLES[style]
        row = f"{style}, {'stdout' if stream == 1 else 'stderr'}, {place}".ljust(36)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            arguments = [line, lines_per_write, int(writes * options.scale), folder / "result", stream]
            job = shlex.join([sys.executable, "-S", "-c", JOB, *map(str, arguments)])
            for command in commands(job, options.binary, stream, folder).values():
                costs = [measure(command, place, stream, folder) for _ in range(options.repeats)]
                least = [min(seconds) for seconds in zip(*map(astuple, costs), strict=True)]
                row += "/".join(f"{1000 * seconds:.0f}" for seconds in least).rjust(16)
        print(row, flush=True)
    print("Goal: the job takes no longer under run than with cat")


if __name__ == "__main__":
    main()
