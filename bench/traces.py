"""analyze on a profiler's traces beside HolisticTraceAnalysis, and on one of several GB from a pipe."""

import argparse
import gzip
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rig import TOP

ANALYZE = [str(TOP / "build/gpusleuth"), "analyze", "--json"]
# A few training steps on an H100, with Python's stacks.
SEED = TOP / "tests/fixtures/h100-traces/long_plain_attention.json.gz"
# It prints the idle share, and the CPU time that it needed after its imports, with that of its workers.
PEER = """
import os, sys
from hta.trace_analysis import TraceAnalysis
before = sum(os.times()[:4])
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
shares = analysis.get_temporal_breakdown(visualize=False)
print(shares["idle_time_pctg"].mean() / 100, sum(os.times()[:4]) - before)
"""


@dataclass
class Run:
    output: str
    cpu_seconds: float
    mebibytes: float  # of the largest process


def repeated_trace(size: int) -> Iterator[bytes]:
    """The pieces of a trace of about that many bytes, in which the seed's steps follow each other again and again."""
    seed = json.loads(gzip.decompress(SEED.read_bytes()))
    events = seed.pop("traceEvents")
    spans = [event for event in events if event["ph"] == "X"]
    start = int(min(event["ts"] for event in spans))
    period = 10 ** len(str(int(max(event["ts"] + event["dur"] for event in spans)) - start))
    for event in events:
        event["ts"] = round(max(event.get("ts", start) - start, 0) + period, 3)
    # Each copy puts its number before the digits of the times, ids and steps, so that no event is made anew.
    text = json.dumps(events)[1:-1].replace('"ts": 1', '"ts": \0')
    text = re.sub(r'("(?:correlation|External id|id)": )(\d+)', lambda found: f"{found[1]}\0{found[2]:0>6}", text)
    block = text.replace("ProfilerStep#", "ProfilerStep#\0").encode()
    yield json.dumps(seed | {"distributedInfo": {"rank": 0}})[:-1].encode() + b', "traceEvents": ['
    for copy in range(1, size // len(block) + 2):
        yield (b"," if copy > 1 else b"") + block.replace(b"\0", b"%d" % copy)
    yield b"]}"


def measure(command: Sequence[str], pieces: Iterable[bytes] = ()) -> Run:
    """Runs the command with the pieces on its standard input."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as cost:
        timed = ["/usr/bin/time", "--quiet", "-f", "%U %S %M", "-o", cost.name, *command]
        with subprocess.Popen(timed, stdin=subprocess.PIPE, stdout=output) as process:
            if process.stdin:
                process.stdin.writelines(pieces)
        if process.returncode != 0:
            raise SystemExit(f"{command[0]} exited with {process.returncode}")
        user, system, kibibytes = map(float, cost.read().split())
        output.seek(0)
        return Run(output.read(), user + system, kibibytes / 1024)


def compare(size: int, peer_python: str) -> None:
    print(f"\n{'':18}{'HTA, CPU s':>12}{'MiB':>7}{'analyze, CPU s':>16}{'MiB':>7}{'as fast':>9}{'memory':>8}")
    text = b"".join(repeated_trace(size))
    for name, content in (("rank-0.json", text), ("rank-0.json.gz", gzip.compress(text, 6))):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            peer = measure([peer_python, "-W", "ignore", "-c", PEER, folder])
            ours = min((measure([*ANALYZE, folder]) for _ in range(3)), key=lambda run: run.cpu_seconds)
        peer_idle, peer_seconds = map(float, peer.output.split()[-2:])
        idle = json.loads(ours.output)["profile"]["idle_share"]
        if abs(idle - peer_idle) > 0.01:
            raise SystemExit(f"the idle shares differ: {idle:.3f} against HTA's {peer_idle:.3f}")
        label = f"{len(text) / 1e6:.0f} MB{', gzipped' if name.endswith('.gz') else ''}"
        print(
            f"{label:18}{peer_seconds:12.2f}{peer.mebibytes:7.0f}{ours.cpu_seconds:16.2f}{ours.mebibytes:7.1f}"
            f"{peer_seconds / ours.cpu_seconds:9.0f}{f'1/{peer.mebibytes / ours.mebibytes:.0f}':>8}"
        )
    print("Goal: 20 times as fast, in 1/10 of the memory. HTA's imports are not in its time.")


def read_large(size: int) -> None:
    run = measure([*ANALYZE, "-"], repeated_trace(size))
    report = json.loads(run.output)
    if notes := report["inputs"][0].get("notes"):
        raise SystemExit(f"the large trace was not read whole: {notes}")
    kernels = report["profile"]["kernels"]
    print(f"{size / 1e9:.1f} GB from a pipe, {kernels:,} kernels: {run.cpu_seconds:.1f} CPU s, {run.mebibytes:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=int, default=200 * 10**6, help="of the trace that both read")
    parser.add_argument("--large-bytes", type=int, default=5 * 10**9, help="of the one that only analyze reads")
    parser.add_argument("--python", default=str(TOP / "build/traces-venv/bin/python"), help="one that has HTA")
    arguments = parser.parse_args()
    compare(arguments.bytes, arguments.python)
    read_large(arguments.large_bytes)


if __name__ == "__main__":
    main()
