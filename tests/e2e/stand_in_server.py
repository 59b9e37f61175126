"""A process that looks like vLLM or SGLang from outside: its command line, a worker, its sockets and its /metrics.

The names and labels of the series are those of the real servers. The figures follow from a Load.
"""

import contextlib
import http.server
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import replace_file


@dataclass
class Load:
    running: int = 8
    waiting: int = 0
    kv_cache: float = 0.3
    tokens: int = 1000  # a second, as are the preemptions
    preemptions: int = 0
    answer: str = "metrics"  # or "none", for a server without them, or "hang"


def histogram(name, labels, count, bounds):
    """All its times lie in the second bucket, at its middle."""
    counts = zip([*bounds, "+Inf"], [0, count, count], strict=True)
    lines = [f'{name}_bucket{{le="{bound}",{labels}}} {below}' for bound, below in counts]
    return [*lines, f"{name}_count{{{labels}}} {count}", f"{name}_sum{{{labels}}} {count * sum(bounds) / 2}"]


def scrape(kind, load, tokens, preemptions):
    if kind == "vllm":
        labels = 'engine="0",model_name="chat"'
        names = ["num_requests_running", "num_requests_waiting", "kv_cache_usage_perc", "num_preemptions_total"]
    else:
        labels = 'engine_type="unified",model_name="chat",moe_ep_rank="0",pp_rank="0",tp_rank="0"'
        names = ["num_running_reqs", "num_queue_reqs", "token_usage", "num_retracted_requests_total"]
    values = dict(zip(names, [load.running, load.waiting, load.kv_cache, preemptions], strict=True))
    values |= {"generation_tokens_total": tokens, "prompt_tokens_total": 4 * tokens}
    lines = [f"{kind}:{name}{{{labels}}} {float(value)}" for name, value in values.items()]
    lines += histogram(f"{kind}:time_to_first_token_seconds", labels, tokens // 100, [0.1, 0.25])
    lines += histogram(f"{kind}:inter_token_latency_seconds", labels, tokens, [0.01, 0.025])
    return "\n".join(lines) + "\n"


def serve(kind, listener, state):
    counted = {"time": time.monotonic(), "tokens": 0.0, "preemptions": 0.0}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            load = Load(**json.loads(state.read_text()))
            seconds = time.monotonic() - counted["time"]
            for name, rate in (("time", 1), ("tokens", load.tokens), ("preemptions", load.preemptions)):
                counted[name] += rate * seconds
            if load.answer == "hang":
                time.sleep(60)
            self.send_response(200 if load.answer == "metrics" and self.path == "/metrics" else 404)
            self.end_headers()
            self.wfile.write(scrape(kind, load, int(counted["tokens"]), int(counted["preemptions"])).encode())

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()


@dataclass
class StandIn:
    address: str
    worker: int  # the process to put on a GPU
    other_socket: socket.socket  # that it listens on too, as NCCL and the like do
    state: Path

    def set(self, load):
        replace_file(self.state, json.dumps(asdict(load)))

    def was_disturbed(self):
        with contextlib.suppress(BlockingIOError), self.other_socket.accept()[0]:
            return True
        return False


@contextlib.contextmanager
def stand_in(node, kind, load, *flags, command=None):
    """Starts one, and links its real folders of /proc into the node's root. `command` replaces the server's own."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        port = listener.getsockname()[1]
        server = StandIn(f"127.0.0.1:{port}", 0, other, node.folder / f"load-{port}.json")
        server.set(load)
        words = command or (["/opt/bin/vllm", "serve"] if kind == "vllm" else ["-m", "sglang.launch_server"])
        with subprocess.Popen(
            [sys.executable, __file__, *words, "--port", str(port), *flags],
            env=os.environ | {"STAND_IN": json.dumps([kind, listener.fileno(), str(server.state)])},
            pass_fds=[listener.fileno(), other.fileno()],
            stdout=subprocess.PIPE,
        ) as process:
            try:
                server.worker = int(process.stdout.readline())
                (node.root / "proc").mkdir(exist_ok=True)
                for name in ("self", process.pid, server.worker):
                    with contextlib.suppress(FileExistsError):
                        (node.root / f"proc/{name}").symlink_to(f"/proc/{name}")
                yield server
            finally:
                process.kill()


def main():
    kind, descriptor, state = json.loads(os.environ["STAND_IN"])
    # It ends with this process, which holds its input.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as worker:
        print(worker.pid, flush=True)
        serve(kind, socket.socket(fileno=descriptor), Path(state))


if __name__ == "__main__":
    main()
