"""What run costs a job, how fast analyze reads, and how small a recording is."""

import argparse
import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from large_logs import measure
from rig import TOP, rig

BINARY = str(TOP / "build/gpusleuth")
# Each with its usual value, its noise and its decimals.
FIELDS = {
    "DEV_GPU_UTIL": (97, 3, 0),
    "DEV_MEM_COPY_UTIL": (48, 5, 0),
    "DEV_POWER_USAGE": (650, 40, 3),
    "DEV_GPU_TEMP": (66, 1, 0),
    "DEV_SM_CLOCK": (1750, 60, 0),
    "DEV_FB_USED": (70000, 0, 0),
    "PROF_SM_ACTIVE": (0.85, 0.05, 6),
    "PROF_PIPE_TENSOR_ACTIVE": (0.55, 0.05, 6),
    "PROF_DRAM_ACTIVE": (0.4, 0.05, 6),
    "PROF_PCIE_RX_BYTES": (3e7, 1e7, 0),
    "PROF_PCIE_TX_BYTES": (8e6, 3e6, 0),
    "PROF_NVLINK_TX_BYTES": (1.5e9, 1e9, 0),
}
# A fixed amount of work on every core. It prints how long that took, and how long it waited for a CPU.
JOB = """
import multiprocessing, os, sys, time
def work(_):
    start = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        sum(range(1000000))
    return time.perf_counter() - start, int(open('/proc/self/schedstat').read().split()[1]) / 1e9
cores = len(os.sched_getaffinity(0))
with multiprocessing.get_context('fork').Pool(cores) as pool:
    print(*(sum(column) / cores for column in zip(*pool.map(work, range(cores), 1))))
"""


def overhead(rounds: int) -> None:
    job = [sys.executable, "-c", JOB, "1200"]
    watched = [BINARY, "run", "--gpus", "all"]
    cases = {"alone": job, "1 s": [*watched, "--", *job], "100 ms": [*watched, "--interval", "100ms", "--", *job]}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
    with rig() as machine:
        machine.play([{}] * 8)
        for _ in range(rounds):
            for name, command in cases.items():
                done = subprocess.run(command, env=machine.environment(), capture_output=True, text=True, check=True)
                seconds, queued = map(float, done.stdout.split())
                times[name].append((seconds, queued / seconds))
    alone = statistics.median(seconds for seconds, _ in times["alone"])
    print(f"\n{'run, 8 GPUs':14}{'job, s':>8}{'ratio':>8}{'spread':>8}{'kept from a CPU':>17}")
    for name, runs in times.items():
        spans, shares = zip(*runs, strict=True)
        middle = statistics.median(spans)
        spread = (max(spans) - min(spans)) / middle
        print(f"{name:14}{middle:8.2f}{middle / alone:8.3f}{spread:8.1%}{statistics.median(shares):17.2%}")
    print("Goal: a ratio under 1.01")


def write_table(path: Path, ticks: int, start: int = 1767225600, host: str = "") -> int:
    chance = random.Random(1)

    def cells() -> str:
        return ",".join(f"{mean + chance.uniform(-noise, noise):.{places}f}" for mean, noise, places in FIELDS.values())

    rows = [cells() for _ in range(10007)]
    with path.open("w") as file:
        print("timestamp,host,gpu,model", *(f"DCGM_FI_{name}" for name in FIELDS), sep=",", file=file)
        for row in range(ticks * 8):
            print(start + row // 8, host, row % 8, "NVIDIA H100 80GB HBM3", rows[row % len(rows)], sep=",", file=file)
    return ticks * 8 * len(FIELDS)


def reading(folder: Path) -> None:
    print(f"\n{'analyze':14}{'values':>12}{'million/s':>11}{'MiB':>7}")
    for ticks in (50_000, 500_000):
        values = write_table(folder / "table.csv", ticks)
        core = str(min(os.sched_getaffinity(0)))
        seconds, memory = measure(["taskset", "-c", core, BINARY, "analyze", str(folder / "table.csv")])
        print(f"{f'{ticks / 3600:.0f} h':14}{values:12}{values / seconds / 1e6:11.1f}{memory:7.1f}")
    print("Goal: 5 million values a second, in memory that does not grow")


def recording(folder: Path, table: Path) -> None:
    record = folder / f"{table.name}.db"
    subprocess.run([BINARY, "analyze", table, "--record", record], stdout=subprocess.DEVNULL, check=True)
    exported = subprocess.run([BINARY, "analyze", record, "--export", "-"], capture_output=True, text=True, check=True)
    values = sum(bool(cell) for row in list(csv.reader(exported.stdout.splitlines()))[1:] for cell in row[6:])
    print(f"{table.name:40}{record.stat().st_size / values:6.2f} bytes a value; the goal is 2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("tables", nargs="*", type=Path, help="logs of real GPUs, to measure their recordings")
    arguments = parser.parse_args()
    if arguments.rounds > 0:
        overhead(arguments.rounds)
    with tempfile.TemporaryDirectory() as folder:
        reading(Path(folder))
        for table in arguments.tables:
            recording(Path(folder), table)


if __name__ == "__main__":
    main()
