"""PyTorch programs that each show one cause on a GPU, named after it."""

import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import torch

from steps import GPU_SECONDS, MIB, options, run_steps

Step = Callable[[], object]

DEVICE = "cuda"
MATRIX_SIDE = 4096
BATCH_BYTES = 256 * MIB
SAMPLES_PER_STEP = 65536


def seconds_of(work: Step, repeats: int = 20) -> float:
    work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def multiplication(dtype: torch.dtype) -> Callable[[], torch.Tensor]:
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE, dtype=dtype, device=DEVICE)
    return lambda: matrix @ matrix


def repeated(work: Step, times: int) -> Step:
    def step() -> None:
        for _ in range(times):
            work()

    return step


def model_work(seconds: float) -> Step:
    """Sized by time, so that its share of a step is the same on any GPU."""
    multiply = multiplication(torch.bfloat16)
    return repeated(multiply, max(1, round(seconds / seconds_of(multiply))))


def compute_bound(fixed: bool) -> Step:
    """The healthy one, in which there is nothing to fix."""
    return model_work(GPU_SECONDS)


def transfer_bound(fixed: bool) -> Step:
    """Copies from pageable memory and then computes. The twin prefetches from pinned memory on a second stream."""
    batch = torch.ones(BATCH_BYTES, dtype=torch.uint8)
    buffers = [torch.zeros_like(batch, device=DEVICE) for _ in range(2)]
    compute = model_work(0.7 * seconds_of(lambda: buffers[0].copy_(batch)))
    source = batch.pin_memory() if fixed else batch
    copies = torch.cuda.Stream()

    def serial() -> None:
        buffers[0].copy_(source)
        buffers[0].max()
        compute()

    def prefetching() -> None:
        # The wait at the end of each step makes it safe to swap the buffers.
        buffers.reverse()
        with torch.cuda.stream(copies):
            buffers[1].copy_(source, non_blocking=True)
        buffers[0].max()
        compute()

    return prefetching if fixed else serial


def memory_bound(fixed: bool) -> Step:
    """Each elementwise operation is a pass over GPU memory. The twin compiles them into one kernel."""
    values = torch.randn(BATCH_BYTES // 4, device=DEVICE)

    def chain(x: torch.Tensor) -> torch.Tensor:
        for _ in range(32):
            x = torch.sin(x) * 1.01 + 0.1
        return x

    function = torch.compile(chain) if fixed else chain
    return repeated(lambda: function(values), 4)


def underfilled(fixed: bool) -> Step:
    """Works through a step's samples 16 at a time. The twin takes 16384."""
    batch_size, width = 16384 if fixed else 16, 512
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width, bias=False) for _ in range(32)))
    model.to(DEVICE, torch.bfloat16)
    batch = torch.randn(batch_size, width, dtype=torch.bfloat16, device=DEVICE)
    model(batch)
    # Launched one by one, kernels this small would leave the GPU waiting for Python, which is another cause.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(batch)
    return repeated(graph.replay, SAMPLES_PER_STEP // batch_size)


def tensor_unused(fixed: bool) -> Step:
    """Multiplies in FP32 without TF32. The twin uses bfloat16."""
    torch.set_float32_matmul_precision("highest")
    return repeated(multiplication(torch.bfloat16 if fixed else torch.float32), 32)


def starved(fixed: bool) -> Step:
    """Waits for each batch as for a remote service, with no load on the host. The twin keeps 8 requests under way."""
    compute = model_work(GPU_SECONDS)
    pool = ThreadPoolExecutor(max_workers=8)
    latency = 4 * GPU_SECONDS
    requests = deque(pool.submit(time.sleep, latency) for _ in range(7 if fixed else 0))

    def step() -> None:
        requests.append(pool.submit(time.sleep, latency))
        requests.popleft().result()
        compute()

    return step


def leak(fixed: bool) -> Step:
    """Keeps a tensor from every step, and would fill the GPU in some 4000. The twin keeps a number."""
    compute = model_work(GPU_SECONDS)
    free_bytes, _ = torch.cuda.mem_get_info()
    # The oldest go once three quarters are full, so that a long run still ends well.
    history: deque[torch.Tensor | float] = deque(maxlen=3000)

    def step() -> None:
        compute()
        output = torch.ones(free_bytes // 4000, dtype=torch.uint8, device=DEVICE)
        history.append(output.max().item() if fixed else output)

    return step


def run_workload(description: str | None, workloads: Mapping[str, Callable[[bool], Step]]) -> None:
    """Runs the one that the command line names."""
    parser = options(description)
    parser.add_argument("workload", choices=workloads)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("error: this PyTorch sees no GPU")
    torch.set_grad_enabled(False)
    work = workloads[arguments.workload](arguments.fixed)

    def step(_: int) -> None:
        work()
        torch.cuda.synchronize()

    step(0)  # Compiling and first allocations do not count towards --seconds.
    run_steps(arguments.seconds, step)


def main() -> None:
    makers = (compute_bound, transfer_bound, memory_bound, underfilled, tensor_unused, starved, leak)
    run_workload(__doc__, {make.__name__: make for make in makers})


if __name__ == "__main__":
    main()
