"""Small traces in the PyTorch profiler's format. Times are in microseconds."""

import json
from pathlib import Path

H100 = Path(__file__).resolve().parents[1] / "fixtures/h100-traces"
STEPS = 10


def event(category, name, start, length, thread=1, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": thread, "ts": start, "dur": length} | {
        "args": arguments
    }


def write_rank(path, rank=0, loading=40_000, loader="train.py(7): load"):
    """Each step of 100 ms loads, computes for 30 ms, and spends the rest in a collective, but for its last 1 ms."""
    events = [event("python_function", "train.py(1): main", 0, STEPS * 100_000 + 2000)]
    for step in range(STEPS):
        start = 1000 + step * 100_000
        loaded = start + loading
        events += [
            event("kernel", "first_kernel", start - 1000, 1000, 7, device=0),
            event("python_function", loader, start, loading),
            event("python_function", "torch/nn/modules/module.py(5): _call_impl", loaded, 30_000),
            event("python_function", "train.py(20): forward", loaded, 29_000),
            event("cpu_op", "aten::mm", loaded, 20),
            event("cuda_runtime", "cudaLaunchKernel", loaded, 5, correlation=step + 1),
            event("kernel", "nvjet_matmul", loaded + 10, 29_990, 7, device=0, correlation=step + 1),
            event("kernel", "ncclDevKernel_AllReduce", loaded + 30_000, 69_000 - loading, 8, device=0),
        ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}))
    return path


def write_job(folder, ranks, slow):
    for rank in range(ranks):
        write_rank(folder / f"{rank}.json", rank, 60_000 if rank == slow else 1000)
    return folder
