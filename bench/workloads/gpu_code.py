"""PyTorch programs that each lose a GPU's time in one way, named after the finding that they must give.

Where one line is at fault, its comment has that finding's id.
"""

import io
import os
import sys
import time

import torch

from gpu import BATCH_BYTES, DEVICE, Step, model_work, repeated, run_workload, seconds_of
from steps import GPU_SECONDS


def sync(fixed: bool) -> Step:
    """Reads 2000 small sums one by one. The twin computes and reads them together."""
    compute = model_work(GPU_SECONDS)
    rows = torch.randn(2000, 64, device=DEVICE)

    def one_by_one() -> list[float]:
        return [row.sum().item() for row in rows]  # code.sync

    read = (lambda: rows.sum(1).tolist()) if fixed else one_by_one
    return lambda: (compute(), read())


def launch(fixed: bool) -> Step:
    """Starts tiny kernels one by one. The twin replays them as a CUDA graph."""
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(200))).to(DEVICE, torch.bfloat16)
    batch = torch.randn(64, 256, dtype=torch.bfloat16, device=DEVICE)
    model(batch)
    if not fixed:
        return repeated(lambda: model(batch), 10)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(batch)
    return repeated(graph.replay, 10)


def copy(fixed: bool) -> Step:
    """Copies from pageable memory before each step. The twin copies from pinned memory beside the step."""
    batch = torch.ones(BATCH_BYTES, dtype=torch.uint8)
    compute = model_work(0.7 * seconds_of(lambda: batch.to(DEVICE)))
    pinned, copies = batch.pin_memory(), torch.cuda.Stream()

    def serial() -> None:
        batch.to(DEVICE)  # code.copy
        compute()

    def prefetching() -> None:
        compute()
        with torch.cuda.stream(copies):
            pinned.to(DEVICE, non_blocking=True)

    return prefetching if fixed else serial


def allocator(fixed: bool) -> Step:
    """Gives its cached memory back to the driver in every step. The twin keeps it."""
    compute = model_work(GPU_SECONDS / 2)

    def step() -> None:
        compute()
        buffers = [torch.empty(32 << 20, dtype=torch.uint8, device=DEVICE) for _ in range(100)]
        buffers.clear()
        if not fixed:
            torch.cuda.empty_cache()  # code.allocator

    return step


def debug(fixed: bool) -> Step:
    """Runs short kernels with CUDA_LAUNCH_BLOCKING=1, which main() sets. The twin runs them without."""
    matrix = torch.randn(2048, 2048, dtype=torch.bfloat16, device=DEVICE)
    return repeated(lambda: matrix @ matrix, 1000)


def host(fixed: bool) -> Step:
    """Builds the same table in Python after each step. The twin builds it once."""
    compute = model_work(GPU_SECONDS)

    def build_table() -> dict[str, int]:
        return {str(number): number for number in range(300_000)}  # code.host

    table = build_table()
    return lambda: (table if fixed else build_table(), compute())


def checkpoint(fixed: bool) -> Step:
    """Saves after each step. The twin saves once a minute."""
    compute = model_work(GPU_SECONDS)
    weights = torch.ones(BATCH_BYTES // 4, dtype=torch.uint8, device=DEVICE)
    last_saved = time.monotonic()

    def step() -> None:
        nonlocal last_saved
        compute()
        if not fixed or time.monotonic() > last_saved + 60:
            torch.save(weights, io.BytesIO())  # code.checkpoint
            last_saved = time.monotonic()

    return step


class SlowSamples:
    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> int:
        time.sleep(3 * GPU_SECONDS)
        return index


def loader(fixed: bool) -> Step:
    """Its one worker needs three steps' time for a batch. The twin has five workers."""
    workers = 5 if fixed else 1
    batches = iter(torch.utils.data.DataLoader(SlowSamples(), num_workers=workers, multiprocessing_context="fork"))
    compute = model_work(GPU_SECONDS)

    def step() -> None:
        next(batches)  # code.input
        compute()

    return step


def shared_gpu(fixed: bool) -> Step:
    """gpu-check runs another job beside it. The twin has the GPU to itself."""
    return model_work(GPU_SECONDS)


def main() -> None:
    # As many programs do, it sets the variable itself, before CUDA starts.
    if "debug" in sys.argv and "--fixed" not in sys.argv:
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    makers = (sync, launch, copy, allocator, debug, host, checkpoint, shared_gpu)
    run_workload(__doc__, {make.__name__: make for make in makers} | {"input": loader})


if __name__ == "__main__":
    main()
