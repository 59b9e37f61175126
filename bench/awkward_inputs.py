"""Job logs and dumps of the flight recorder that grow in one direction only. linearity.py times them."""

import json
import pickle
import random
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

HEADER = "Traceback (most recent call last):"
FRAME = '  File "/work/train.py", line {}, in step\n    loss = model(batch)\n'
CRASH = f"{HEADER}\n{FRAME.format(7)}ValueError: the batch is empty\n"


def word(number: int) -> str:
    """Another one for each number, and without digits, so that lines with different words have different shapes."""
    return "".join(random.Random(number).choices(string.ascii_lowercase, k=8))


def huge_line(folder: Path, kib: int) -> None:
    piece = '[rank1]: File "a.py", line 1, in f CUDA error: NCCL WARN via NET/IB/0 '
    (folder / "log").write_text(piece * (kib * 1024 // len(piece)) + "\n" + CRASH)


def interleaved_ranks(folder: Path, ranks: int) -> None:
    """All ranks are inside their tracebacks at once, and the highest comes first."""
    lines = (f"[rank{rank}]: {line}\n" for line in CRASH.splitlines() for rank in reversed(range(ranks)))
    (folder / "log").write_text("".join(lines))


def timed_out_ranks(folder: Path, ranks: int) -> None:
    line = (
        "[rank{0}]:[E304 10:00:00.000000000 ProcessGroupNCCL.cpp:616] [Rank {0}] Watchdog caught collective operation "
        "timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600001 ms\n"
    )
    (folder / "log").write_text("".join(line.format(rank) for rank in reversed(range(ranks))))


def distinct_errors(folder: Path, errors: int) -> None:
    texts = (f"{HEADER}\n{FRAME.format(n)}{word(n).title()}Error: {word(n + 1)} is missing\n" for n in range(errors))
    (folder / "log").write_text("".join(texts))


def deep_traceback(folder: Path, frames: int) -> None:
    (folder / "log").write_text(f"{HEADER}\n{''.join(map(FRAME.format, range(frames)))}RecursionError: too deep\n")


def chained_exceptions(folder: Path, links: int) -> None:
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    (folder / "log").write_text(link.join([CRASH] * links))


def dump(entries: int, groups: int = 1, ranks: int = 2, frames: int = 3) -> dict[str, Any]:
    stack = [{"name": "f", "filename": f"/env/site-packages/m{n}.py", "line": n} for n in range(frames)]
    calls = [
        {
            "record_id": n,
            "pg_id": n % groups,
            "process_group": [str(n % groups), "default_pg"],
            "collective_seq_id": n // groups + 1,
            "profiling_name": "nccl:all_reduce",
            "input_sizes": [[1024]],
            "state": "completed",
            "retired": True,
            "frames": stack,
        }
        for n in range(entries)
    ]
    config = {str(group): {"ranks": str(list(range(ranks)))} for group in range(groups)}
    return {"version": "2.4", "entries": calls, "pg_config": config, "pg_status": {}}


def nested_dump(values: int) -> dict[str, Any]:
    """Its entries hold lists that are nearly as deep as the limit allows."""
    content = dump(values // 60)
    for entry in content["entries"]:
        for _ in range(58):
            entry["output_sizes"] = [entry.get("output_sizes", 0)]
    return content


def as_pickle(make: Callable[[int], dict[str, Any]]) -> Callable[[Path, int], None]:
    def write(folder: Path, size: int) -> None:
        content = pickle.dumps(make(size), protocol=2)
        for rank in range(2):
            (folder / f"trace_{rank}").write_bytes(content)

    return write


def as_json(make: Callable[[int], dict[str, Any]]) -> Callable[[Path, int], None]:
    def write(folder: Path, size: int) -> None:
        content = json.dumps(make(size))
        for rank in range(2):
            (folder / f"trace_{rank}.json").write_text(content)

    return write


def dumps_of_ranks(folder: Path, ranks: int) -> None:
    content = pickle.dumps(dump(20, ranks=ranks), protocol=2)
    for rank in range(ranks):
        (folder / f"trace_{rank}").write_bytes(content)


AWKWARD_CASES: list[tuple[str, str, Callable[[Path, int], None], int]] = [
    ("doctor", "KiB in a job log's line", huge_line, 400),
    ("doctor", "ranks' tracebacks in a job log", interleaved_ranks, 6000),
    ("doctor", "ranks' timeouts in a job log", timed_out_ranks, 6000),
    ("doctor", "different errors in a job log", distinct_errors, 3000),
    ("doctor", "frames deep in a job log", deep_traceback, 30_000),
    ("doctor", "chained exceptions in a job log", chained_exceptions, 5000),
    ("doctor", "entries in a pickled dump", as_pickle(dump), 5000),
    ("doctor", "entries in a JSON dump", as_json(dump), 5000),
    ("doctor", "groups in a pickled dump", as_pickle(lambda groups: dump(10 * groups, groups)), 400),
    ("doctor", "frames in a JSON dump", as_json(lambda frames: dump(10, frames=frames)), 2000),
    ("doctor", "nested lists in a pickled dump", as_pickle(nested_dump), 60_000),
    ("doctor", "nested lists in a JSON dump", as_json(nested_dump), 60_000),
    ("doctor", "ranks with a pickled dump", dumps_of_ranks, 200),
]
