"""Records a few seconds with PyTorch's profiler. It runs in a signal handler of the job's main thread.

The watcher asks with a file PID.request and a SIGURG. The answer is a word in PID.answer, and the trace PID.json.
The profiler cannot count its events while it runs, so a short first trace tells how long the real one may be.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

FOLDER = os.path.dirname(__file__)
FIRST_SECONDS = 0.2
LONGEST_SECONDS = 3.0
SECONDS_WITHOUT_GPU = 0.5
MOST_BYTES = 40e6  # of the trace, which is some 100,000 events
OTHER_PROFILERS = ("CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID", "NV_COMPUTE_PROFILER_PERFWORKS_DIR")
OTHER_PROFILERS_OF_ROCM = ("ROCP_TOOL_LIBRARIES", "HSA_TOOLS_LIB")
UNSAFE_PLACES = (
    "<frozen importlib",
    "/torch/_dynamo/convert_frame.py",
    "/torch/_inductor/compile_fx.py",
    # The profiler waits for the GPU, which may wait to receive what depends on a send that we would hold up.
    "/torch/distributed/pipelining/",
    "/pipeline_parallel/",
)


def own_file(suffix: str) -> str:
    return os.path.join(FOLDER, f"{os.getpid()}.{suffix}")


def answer(word: str) -> None:
    with open(own_file("part"), "w", encoding="utf-8") as file:
        file.write(word)
    os.replace(own_file("part"), own_file("answer"))


def signal_later(seconds: float) -> None:
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGURG))
    timer.daemon = True
    timer.start()


def has_other_profiler(torch: Any) -> bool:
    """A profiler with a schedule is off most of the time, so any that the job has made counts."""
    return (
        any(os.environ.get(name) for name in OTHER_PROFILERS + OTHER_PROFILERS_OF_ROCM)
        or torch.autograd._profiler_enabled()
        or any(type(holder) is torch.profiler.profile for holder in gc.get_referrers(torch.profiler.profile))
    )


def is_bad_moment(torch: Any, frame: FrameType | None) -> bool:
    """Starting or stopping would break the capture of a CUDA graph, and a backward pass restores the thread's state."""
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        return True
    while frame is not None:
        file = frame.f_code.co_filename
        if any(place in file for place in UNSAFE_PLACES):
            return True
        frame = frame.f_back
    return bool(getattr(torch._C, "_current_graph_task_id", lambda: -1)() != -1)


def can_tear_down(torch: Any) -> bool:
    """Launches stay slower until CUPTI is torn down, and before CUDA 12.6 that crashes with CUDA graphs."""
    version = tuple(int(part) for part in (torch.version.cuda or "0").split(".")[:2])
    return version >= (12, 6) and os.environ.get("TEARDOWN_CUPTI") != "0"


@contextlib.contextmanager
def variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


class Capture:
    """One request, from its first trace to its answer."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.pid = os.getpid()
        self.uses_gpu = torch.cuda.is_initialized()
        self.profiler: Any = None
        self.is_first = self.uses_gpu
        self.started = 0.0
        self.due = 0.0
        self.prepare_trace = torch.autograd.profiler.profile._prepare_trace

    def start(self, seconds: float) -> None:
        kinds = self.torch.profiler.ProfilerActivity
        # As a subclass, it is not taken for one of the job's own.
        profile = type("GpusleuthProfile", (self.torch.profiler.profile,), {})
        profiler = profile(activities=[kinds.CUDA if self.uses_gpu else kinds.CPU])
        with variable("KINETO_CONFIG", os.environ.get("KINETO_CONFIG") or os.path.join(FOLDER, "kineto.conf")):
            profiler.start()
        self.profiler = profiler
        self.started = time.monotonic()
        self.due = self.started + seconds
        self.give_way_to_the_job()
        atexit.register(self.end_early, "done")
        signal_later(seconds)

    def give_way_to_the_job(self) -> None:
        """PyTorch raises an error if a second profiler starts."""

        def prepare_trace(profile: object) -> Any:
            self.end_early("profiler")
            return self.prepare_trace(profile)

        self.torch.autograd.profiler.profile._prepare_trace = prepare_trace

    def stop(self, tears_down: bool) -> None:
        profiler, self.profiler = self.profiler, None
        self.torch.autograd.profiler.profile._prepare_trace = self.prepare_trace
        atexit.unregister(self.end_early)
        with variable("TEARDOWN_CUPTI", "1" if tears_down else "0"):
            profiler.stop()
            profiler.export_chrome_trace(own_file("json"))

    def end_early(self, word: str) -> None:
        if self.profiler is not None and self.pid == os.getpid():
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.stop(tears_down=False)
                answer(word)

    def advance(self) -> None:
        if self.is_first:
            self.is_first = False
            seconds = time.monotonic() - self.started
            self.stop(tears_down=False)
            self.start(min(LONGEST_SECONDS, seconds * MOST_BYTES / max(os.path.getsize(own_file("json")), 1)))
            return
        tears_down = self.uses_gpu and can_tear_down(self.torch)
        self.stop(tears_down)
        answer("done" if tears_down or not self.uses_gpu else "slowed")


captures: list[Capture] = []  # the latest, if there was one
is_handling = False


def handle(frame: FrameType | None) -> None:
    running = [capture for capture in captures if capture.profiler is not None and capture.pid == os.getpid()]
    if not running and not os.path.exists(own_file("request")):
        return
    torch = sys.modules.get("torch")
    if torch is not None and is_bad_moment(torch, frame):
        signal_later(0.01)
    elif running:
        if time.monotonic() >= running[0].due:
            running[0].advance()
        else:
            signal_later(running[0].due - time.monotonic())
    else:
        os.remove(own_file("request"))
        if torch is None or ("jax" in sys.modules and not torch.cuda.is_initialized()):
            answer("no-pytorch")
        elif has_other_profiler(torch):
            answer("profiler")
        elif captures and not captures[0].uses_gpu:
            # If a CPU range begins in one trace and ends in the next, PyTorch writes to memory that it has freed.
            answer("once")
        else:
            captures[:] = [Capture(torch)]
            captures[0].start(FIRST_SECONDS if captures[0].uses_gpu else SECONDS_WITHOUT_GPU)


def on_signal(frame: FrameType | None) -> None:
    global is_handling
    if is_handling:
        signal_later(0.05)
        return
    is_handling = True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Inside a compiled function, Dynamo would try to compile our code too.
            disable = getattr(sys.modules.get("torch._dynamo"), "disable", lambda function: function)
            disable(handle)(frame)
    except Exception as error:
        for capture in captures:
            capture.end_early("")
        answer(f"{type(error).__name__}: {error}")
    finally:
        is_handling = False
