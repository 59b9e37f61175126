"""Real PyTorch jobs on the CPU, each with one planted fault, beside their twins that follow the advice."""

import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from inspected import Run, line_of, write_script
from prometheus_server import free_address
from pythons import torch_python, torchrun

pytestmark = pytest.mark.slow

TRAIN = """
import gc, os, sys, time, urllib.request
import torch

fault, is_fixed = sys.argv[1], sys.argv[2] == "fixed"
model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512))
batch = torch.ones(512, 512)

class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        time.sleep(0.2)  # reads
        return index

def encode():
    return sum(len(str(word)) for word in range(400_000))  # host

def train(inputs):
    loss = model(inputs).square().mean()  # debug
    loss.backward()

if fault == "input":
    batch = torch.ones(4096, 512)
    workers = int(sys.argv[3])
    context = "fork" if workers else None
    batches = iter(torch.utils.data.DataLoader(Samples(), num_workers=workers, multiprocessing_context=context))
elif fault == "compile":
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10**6
    compiled = torch.compile(lambda rows: rows.sin() * 2, backend="eager", dynamic=is_fixed)
elif fault == "checkpoint":
    state = [torch.ones(4) for _ in range(2000)]
elif fault == "debug":
    torch.autograd.set_detect_anomaly(not is_fixed)
    model.extend(torch.nn.Identity() if n % 2 else torch.nn.Unflatten(0, (-1,)) for n in range(300))
elif fault == "rank":
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)

end = time.time() + 8.5
for step in range(1, 10**6):
    is_due = not is_fixed or step % 400 == 0
    if fault == "input":
        next(batches)  # input
    elif fault == "compile":
        compiled(torch.ones(step + 1))  # compile
    elif fault == "checkpoint" and is_due:
        torch.save(state, f"{sys.argv[2]}.pt")  # checkpoint
    elif fault == "gc" and not is_fixed:
        gc.collect()  # gc
    elif fault == "network" and is_due:
        urllib.request.urlopen(sys.argv[3]).close()  # network
    elif (fault == "host" and (step == 1 or not is_fixed)) or (fault == "rank" and os.environ["RANK"] == "1"):
        encode()
    train(batch)
    print("step", step)
    is_over = torch.tensor(float(time.time() > end))
    if fault == "rank":
        torch.distributed.all_reduce(is_over)
    if is_over:
        break
"""


class SlowTracker(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.08)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def tracker():
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowTracker) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def start(node, script, name, *arguments):
    command = [torch_python(), script, *arguments]
    return Run(node, ["--progress-regex", r"step (\d+)"], command, name, OMP_NUM_THREADS="1")


def finish(run):
    assert run.wait() == 0
    report = run.report()
    recorded = json.loads(run.node.run("analyze", "--json", run.recording).stdout)
    assert (recorded["summary"], recorded["profile"]) == (report["summary"], report["profile"])
    return report


def code_findings(report):
    return [finding for finding in report["findings"] if finding["id"].startswith("code.")]


def assert_twin_is_better(slow, twin):
    assert twin["profile"]["sampled"]["samples"] >= 60
    assert code_findings(twin) == []
    assert twin["speed"]["steps_per_second"] > 1.2 * slow["speed"]["steps_per_second"]


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("checkpoint", "Save less often"),
        ("gc", "gc.collect()"),
        ("compile", "dynamic=True"),
        ("network", "every few hundred steps"),
        ("debug", "set_detect_anomaly"),
        ("host", "ahead of time"),
    ],
)
def test_the_fault_is_named_with_its_line_and_the_twin_has_none(node, tracker, fault, advice):
    script = write_script(node, TRAIN)
    with (
        start(node, script, "slow", fault, "slow", tracker) as slow_run,
        start(node, script, "twin", fault, "fixed", tracker) as twin_run,
    ):
        slow, twin = finish(slow_run), finish(twin_run)
    first = slow["findings"][0]
    assert (first["id"], first["severity"]) == (f"code.{fault}", "warning")
    assert (first["location"]["file"], first["location"]["line"]) == (str(script), line_of(script, fault))
    assert advice in first["action"]
    assert_twin_is_better(slow, twin)


def test_a_loader_keeps_up_with_the_number_of_workers_that_is_advised(node):
    script = write_script(node, TRAIN)
    with start(node, script, "slow", "input", "slow", 1) as run:
        slow = finish(run)
    first = slow["findings"][0]
    assert (first["id"], first["location"]["line"]) == ("code.input", line_of(script, "input"))
    assert f"train.py:{line_of(script, 'reads')} in __getitem__" in json.dumps(first["evidence"])
    (workers,) = re.findall(r"Raise num_workers from 1 to (\d+)", first["action"])
    with start(node, script, "twin", "input", "fixed", workers) as run:
        assert_twin_is_better(slow, finish(run))


def test_the_rank_that_the_others_wait_for_is_named_with_what_it_does(node):
    script = write_script(node, TRAIN)
    port = free_address().rsplit(":", 1)[1]
    command = [
        torchrun(),
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        script,
        "rank",
        "x",
    ]
    with Run(node, [], command, OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo") as run:
        report = finish(run)
    first = report["findings"][0]
    assert (first["id"], first["ranks"], first["location"]["line"]) == ("code.host", [1], line_of(script, "host"))
    (straggler,) = [finding for finding in report["findings"] if finding["id"] == "cause.straggler"]
    assert straggler["ranks"] == [1]
