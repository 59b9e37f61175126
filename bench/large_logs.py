"""What the benchmarks of large logs share: their options, writing a log, and timing a command."""

import argparse
import os
import resource
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from rig import TOP


def parse_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bytes", type=int, default=10**8, help="the size of each log")
    parser.add_argument("--only", default="", help="run only the cases whose name contains this text")
    parser.add_argument("--binary", default=str(TOP / "build/gpusleuth"), help="the gpusleuth to time")
    return parser.parse_args()


def write_log(path: Path, pieces: Iterable[str], size: int, ending: str = "") -> None:
    """Takes up to 10 MB from the endless `pieces`, and repeats that until the file has about `size` bytes."""
    block = bytearray()
    for piece in pieces:
        block += piece.encode()
        if len(block) >= min(size, 10**7):
            break
    with path.open("wb") as file:
        for _ in range(max(1, round(size / len(block)))):
            file.write(block)
        file.write(ending.encode())


def measure(command: Sequence[str], runs: int = 3) -> tuple[float, float]:
    """The least CPU time in seconds, which other work disturbs less than the clock's time, and the memory in MiB."""
    results = []
    for _ in range(runs):
        # grep would stop at the first match if it wrote to /dev/null.
        with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as peak:
            timed = ["/usr/bin/time", "--quiet", "-f", "%M", "-o", peak.name, *command]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(timed, stdout=output, env=os.environ | {"LC_ALL": "C"}, check=False)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            if done.returncode not in (0, 1, 2):
                raise RuntimeError(f"{command[0]} ended with status {done.returncode}")
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            results.append((seconds, int(peak.read()) / 1024))
    return min(results)
