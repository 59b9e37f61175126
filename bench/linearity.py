"""doctor and analyze on made-up inputs of a usual size and of ten times that."""

import argparse
import contextlib
import gzip
import json
import resource
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from awkward_inputs import AWKWARD_CASES
from rig import TOP

BINARY = str(TOP / "build/gpusleuth")
XID = "[ 100.000000] NVRM: Xid (PCI:0000:17:00): 79, GPU has fallen off the bus.\n"
HEADER = "timestamp,host,gpu,workload,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_POWER_USAGE\n"


def table(hosts: range, ticks: int) -> str:
    """Eight GPUs a host, and a new job on each every ten ticks."""
    rows = (
        f"{1_750_000_000 + 10 * tick},n{host},{gpu},job{host}-{(tick + host) // 10},90,400\n"
        for tick in range(ticks)
        for host in hosts
        for gpu in range(8)
    )
    return HEADER + "".join(rows)


def bundles(folder: Path, hosts: int) -> None:
    facts = json.loads((TOP / "tests/fixtures/bundle-1.json").read_text())
    for host in range(hosts):
        facts["node"]["host"] = f"n{host}"
        (folder / f"{host}.gz").write_bytes(gzip.compress(json.dumps(facts, sort_keys=True).encode(), 1))


def slow_collectives(folder: Path, hosts: int) -> None:
    for host in range(hosts):
        ranks = "".join(f"#  Rank  {r} Pid 7 on n{host} device  {r} [0x1{r}] NVIDIA H100 80GB HBM3\n" for r in range(8))
        row = "1073741824 268435456 float sum -1 21474.8 50.00 87.50 0\n"
        (folder / f"{host}.txt").write_text(f"# nThread 1 nGpus 8\n{ranks}{row}")


def pdsh_paste(folder: Path, hosts: int) -> None:
    (folder / "paste").write_text("".join(f"n{host}: {XID}" for host in range(hosts)))


def long_log(folder: Path, lines: int) -> None:
    (folder / "log").write_text(XID * lines)


def long_table(folder: Path, ticks: int) -> None:
    (folder / "table").write_text(table(range(1), ticks))


def fleet_table(folder: Path, hosts: int) -> None:
    (folder / "table").write_text(table(range(hosts), 20))


def tables(folder: Path, hosts: int) -> None:
    for host in range(hosts):
        (folder / f"{host}.csv").write_text(table(range(host, host + 1), 60))


def recordings(folder: Path, hosts: int) -> None:
    for host in range(hosts):
        command = [BINARY, "analyze", "-", "--record", str(folder / f"{host}.db")]
        subprocess.run(command, input=table(range(host, host + 1), 60).encode(), capture_output=True, check=True)


def job_table(folder: Path, hosts: int, gpus: int, jobs_in_a_row: int) -> None:
    """Every job has one GPU for four ticks and a user of its own. It starves its GPU, so that it gets a finding."""
    rows = (
        f"{1_750_000_000 + 10 * tick},n{host},{gpu},job{host}-{gpu}-{tick // 4},user{host}-{gpu}-{tick // 4},30\n"
        for tick in range(4 * jobs_in_a_row)
        for host in range(hosts)
        for gpu in range(gpus)
    )
    (folder / "table").write_text("timestamp,host,gpu,workload,user,DCGM_FI_DEV_GPU_UTIL\n" + "".join(rows))


def jobs_in_a_row(folder: Path, jobs: int) -> None:
    """On ten hosts, since a report keeps only the last 2,048 jobs of each."""
    job_table(folder, hosts=10, gpus=2, jobs_in_a_row=jobs // 20)


def jobs_at_once(folder: Path, jobs: int) -> None:
    job_table(folder, hosts=jobs // 8, gpus=8, jobs_in_a_row=1)


def recorded_jobs(folder: Path, jobs: int) -> None:
    jobs_at_once(folder, jobs)
    command = [BINARY, "analyze", str(folder / "table"), "--record", str(folder / "jobs.db")]
    subprocess.run(command, capture_output=True, check=True)
    (folder / "table").unlink()


def span(category: str, name: str, start: int, length: int, thread: int = 1, correlation: int = 0) -> str:
    times = {"ts": start, "dur": length, "args": {"device": 0, "correlation": correlation}}
    return json.dumps({"ph": "X", "cat": category, "name": name, "pid": 0, "tid": thread} | times)


def launches(count: int, names: int = 1, threads: int = 1) -> Iterable[str]:
    """Each is a Python function that starts one kernel, and leaves the GPU idle for most of its time."""
    for at in range(count):
        start, name, thread = 1000 + 100 * at, at % names, at % threads
        yield span("python_function", f"train.py({name}): f{name}", start, 90, thread)
        yield span("cuda_runtime", "cudaLaunchKernel", start + 60, 5, thread, at + 1)
        yield span("kernel", f"kernel{name}", start + 70, 20, 7, at + 1)


def write_trace(folder: Path, events: Iterable[str]) -> None:
    (folder / "trace").write_text('{"traceEvents": [' + ",".join(events) + "]}")


def long_trace(folder: Path, count: int) -> None:
    write_trace(folder, launches(count))


def trace_of_names(folder: Path, count: int) -> None:
    write_trace(folder, launches(count, names=count))


def trace_of_threads(folder: Path, count: int) -> None:
    write_trace(folder, launches(count, threads=count))


def nested_trace(folder: Path, depth: int) -> None:
    """A recursion, with one launch at each level on the way down."""
    frames = (span("python_function", "train.py(1): down", 995 + 100 * at, 200 * (depth - at)) for at in range(depth))
    write_trace(folder, [*frames, *launches(depth)])


def nsight_export(folder: Path, count: int) -> None:
    """Each kernel has a name of its own, and is launched within nested ranges on one of many threads."""
    tables: dict[str, list[tuple[int | str | None, ...]]] = {
        "StringIds (id INTEGER PRIMARY KEY, value)": [
            (0, "cudaLaunchKernel"),
            *((at + 1, f"kernel{at}") for at in range(count)),
        ],
        "CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, globalPid, correlationId, demangledName, "
        "gridX, gridY, gridZ, blockX, blockY, blockZ)": [
            (1000 * at + 700, 1000 * at + 900, 0, 0, at + 1, at + 1, 900, 1, 1, 256, 1, 1) for at in range(count)
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId)": [
            (1000 * at + 600, 1000 * at + 650, at // 10, at + 1, 0) for at in range(count)
        ],
        "NVTX_EVENTS (start, end, globalTid, text, textId, eventType)": [
            (1000 * at, 2000 * count - 1000 * at, at // 10, f"range{at}", None, 59) for at in range(count)
        ],
    }
    with contextlib.closing(sqlite3.connect(folder / "export")) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            database.executemany(f"INSERT INTO {table.split()[0]} VALUES ({','.join('?' * len(rows[0]))})", rows)


CASES: list[tuple[str, str, Callable[[Path, int], None], int]] = [
    ("doctor", "bundles", bundles, 100),
    ("doctor", "nccl-tests outputs", slow_collectives, 500),
    ("doctor", "hosts in one paste", pdsh_paste, 1000),
    ("doctor", "Xid lines", long_log, 50_000),
    *AWKWARD_CASES,
    ("analyze", "ticks of one host", long_table, 10_000),
    ("analyze", "hosts in one table", fleet_table, 250),
    ("analyze", "tables", tables, 100),
    ("analyze", "recordings", recordings, 100),
    ("analyze", "jobs in a row", jobs_in_a_row, 2000),
    ("analyze --json", "jobs in a row", jobs_in_a_row, 2000),
    ("analyze", "jobs at once", jobs_at_once, 2000),
    ("analyze --json", "jobs at once", jobs_at_once, 2000),
    ("analyze --report r.html", "jobs at once", jobs_at_once, 2000),
    ("analyze", "jobs in one recording", recorded_jobs, 2000),
    ("analyze", "kernels in a trace", long_trace, 10_000),
    ("analyze", "names in a trace", trace_of_names, 10_000),
    ("analyze", "threads in a trace", trace_of_threads, 5000),
    ("analyze", "nested frames", nested_trace, 10_000),
    ("analyze", "kernels from Nsight", nsight_export, 10_000),
]


def measure(command: str, make: Callable[[Path, int], None], size: int, runs: int) -> tuple[float, float]:
    """The best CPU time in seconds, which other work disturbs less than the clock's, and MiB."""
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as outputs,
        tempfile.NamedTemporaryFile("r") as usage,
    ):
        make(Path(folder), size)
        for _ in range(runs):
            timed = ["/usr/bin/time", "--quiet", "-f", "%M", "-o", usage.name, BINARY, *command.split(), folder]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(timed, stdout=subprocess.DEVNULL, cwd=outputs, check=False)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            if done.returncode not in (0, 1, 2):
                raise RuntimeError(f"{command} ended with status {done.returncode}")
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            results.append((seconds, int(Path(usage.name).read_text()) / 1024))
    return min(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="run only the cases whose name holds this text")
    options = parser.parse_args()
    runs = options.runs
    print(f"\n{'':48}{'s':>6}{'x10, s':>8}{'ratio':>7}{'MiB':>6}{'x10, MiB':>10}{'ratio':>7}")
    for command, things, make, size in CASES:
        name = f"{command}, {size:,} {things}"
        if options.only not in name:
            continue
        (time, memory), (more_time, more_memory) = (measure(command, make, n, runs) for n in (size, 10 * size))
        print(
            f"{name:48}{time:6.2f}{more_time:8.2f}{more_time / time:7.1f}"
            f"{memory:6.0f}{more_memory:10.0f}{more_memory / memory:7.1f}"
        )
    print("Goal: ratios of about 10 or less")


if __name__ == "__main__":
    main()
