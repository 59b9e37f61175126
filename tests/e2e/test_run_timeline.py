"""run --timeline and gpusleuth timeline, with PyTorch's real profiler on the CPU."""

import json
import os
import subprocess

import pytest

from harness import BINARY, wait_for
from inspected import Run, write_script
from pythons import VERSIONS, python, torch_python

pytestmark = pytest.mark.slow

TRAIN = """
import os, sys, time
import torch

def step():
    with torch.profiler.record_function("step"):
        model(torch.ones(256, 512)).sum().backward()

model = torch.nn.Linear(512, 512)
if sys.argv[1] == "profiles":
    own = torch.profiler.profile()
print("ready", flush=True)
while not os.path.exists("stop"):
    step()
    if sys.argv[1] == "starts_profiling" and torch.autograd._profiler_enabled():
        with torch.profiler.profile() as own:
            step()
        print("own events", len(own.events()) > 0, flush=True)
"""


def start(node, flag, mode):
    command = [torch_python(), write_script(node, TRAIN), mode]
    return Run(node, [flag], command, OMP_NUM_THREADS="1", TMPDIR=str(node.folder))


def request(run):
    command = [BINARY, "timeline", f"--pid={run.process.pid}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=160)


def stop(run):
    (run.node.folder / "stop").touch()
    assert run.wait() == 0
    assert not list(run.node.folder.glob("gpusleuth-timeline-*"))
    return run.report()


def has_timeline(run):
    return run.report_path.exists() and "where the time goes in a trace" in run.report_path.read_text()


def test_a_timeline_comes_after_the_warm_up_and_goes_into_the_recording(node):
    with start(node, "--timeline", "plain") as run:
        wait_for(lambda: has_timeline(run), 120)
        again = request(run)
        report = stop(run)
    assert (again.returncode, "only once" in again.stderr) == (3, True)
    assert 0.3 < report["profile"]["seconds"] < report["profile"]["sampled"]["seconds"]
    assert json.loads(node.run("analyze", "--json", run.recording).stdout)["profile"] == report["profile"]
    node.run("analyze", run.recording, "--perfetto", node.folder / "timeline.json")
    names = {event["name"] for event in json.loads((node.folder / "timeline.json").read_text())["traceEvents"]}
    assert {"aten::addmm", f"{node.folder}/train.py(7): step"} <= names


def test_a_timeline_comes_on_request(node):
    with start(node, "--timeline-on-request", "plain") as run:
        run.await_text("ready")
        assert not has_timeline(run)
        assert request(run).stdout.startswith("The timeline is captured.")
        stop(run)
        assert has_timeline(run)


@pytest.mark.parametrize("mode", ["profiles", "starts_profiling"])
def test_it_steps_aside_for_the_jobs_own_profiler(node, mode):
    with start(node, "--timeline-on-request", mode) as run:
        run.await_text("ready")
        assert "uses a profiler already" in request(run).stderr
        assert "uses a profiler already" in " ".join(stop(run)["notes"])
        assert ("own events True" in run.text()) == (mode == "starts_profiling")


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
@pytest.mark.parametrize("has_own", [False, True])
def test_the_job_keeps_its_path_and_its_own_sitecustomize(node, version, has_own):
    own = node.folder / "own"
    own.mkdir()
    if has_own:
        (own / "sitecustomize.py").write_text("import builtins\nbuiltins.mark = __file__\n")
    command = [python(version), "-c", "import builtins, sys; print(sys.path, getattr(builtins, 'mark', None))"]
    environment = os.environ | {"PYTHONPATH": str(own)}
    alone = subprocess.run(command, env=environment, capture_output=True, text=True)
    watched = subprocess.run([BINARY, "run", "--timeline", *command], env=environment, capture_output=True, text=True)
    assert (watched.returncode, watched.stdout) == (0, alone.stdout)
    assert ("sitecustomize.py" in watched.stdout) == has_own
    assert "sitecustomize" not in watched.stderr
    assert "no timeline was captured" in watched.stderr


def test_a_job_that_was_not_prepared_gets_the_way_to_do_so(node):
    with Run(node, [], ["sleep", "60"]) as run:
        refused = request(run)
    assert (refused.returncode, "--timeline-on-request" in refused.stderr) == (3, True)
    assert "--timeline-on-request" in node.run("run", "--timeline", f"--pid={os.getpid()}").stderr
