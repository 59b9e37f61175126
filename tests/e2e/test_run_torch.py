"""gpusleuth run around torchrun, with real PyTorch on the CPU, over gloo."""

import json
import signal

import pytest

from inspected import HANG_STATUS, Run, culprit, first_alarm, line_of, write_script
from prometheus_server import free_address
from pythons import torchrun

pytestmark = pytest.mark.slow

TRAIN = """
import datetime, os, signal, sys, time
import torch
import torch.distributed as dist

class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 40

    def __getitem__(self, index):
        if (fault, rank, index) == ("worker", 1, 20):
            time.sleep(2)  # Until its earlier batches are fetched. Else PyTorch can fail while it prints its error.
            os.kill(os.getpid(), signal.SIGKILL)
        return torch.ones(4)

class SlowDisk:
    def __reduce__(self):
        time.sleep(8)
        return int, ()

def read_next_shard():
    time.sleep(600)  # stuck

def evaluate():
    time.sleep(8)

fault = sys.argv[1]
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=int(os.environ.get("TIMEOUT", 600))))
rank = dist.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
batches = torch.utils.data.DataLoader(Samples(), 2, num_workers=1, multiprocessing_context="fork")
for step, batch in enumerate(batches):  # loads
    if step == 10 and rank == 1:
        if fault == "crash":
            model(torch.ones(5))  # crashes
        elif fault == "stuck":
            read_next_shard()
        elif fault == "mismatch":
            dist.barrier()  # disagrees
        elif fault == "pause":
            torch.save(SlowDisk(), "model.pt")
            evaluate()
    if fault == "mismatch":
        dist.all_reduce(batch)
    loss = model(batch).sum()
    loss.backward()
    print(f"step {step} loss {loss.item():.3f}", flush=True)
dist.destroy_process_group()
"""
KILL = ["--hang-after", "3s", "--on-hang", "kill"]


@pytest.fixture
def script(node):
    node.env["GLOO_SOCKET_IFNAME"] = "lo"
    return write_script(node, TRAIN)


def launcher(ranks, port=None):
    port = port or free_address().partition(":")[2]
    return [torchrun(), "--master-addr", "127.0.0.1", "--master-port", port, "--nproc-per-node", ranks]


def test_a_crash_on_one_rank_is_named_with_its_line(node, script):
    with Run(node, [], [*launcher(2), script, "crash"]) as run:
        assert run.wait() == 1
    assert culprit(run.report()) == ("job.exception", [1], line_of(script, "crashes"))
    run.assert_all_commands_agree()


def test_a_killed_loader_worker_is_the_cause_and_not_the_other_ranks_errors(node, script):
    with Run(node, [], [*launcher(2), script, "worker"]) as run:
        assert run.wait() == 1
    finding = first_alarm(run.report())
    assert (finding["id"], finding["ranks"]) == ("job.killed", [1])
    assert "worker" in finding["summary"]
    run.assert_all_commands_agree()


def test_a_stuck_rank_is_named_while_it_hangs_and_stays_the_cause_of_the_timeout(node, script):
    with Run(node, ["--hang-after", "3s"], [*launcher(2), script, "stuck"], TIMEOUT="30") as run:
        run.await_text("job.rank_stuck: rank 1 is stuck at train.py")
        assert run.process.poll() is None
        assert run.wait() == 1
    assert culprit(run.report()) == ("job.rank_stuck", [1], line_of(script, "stuck"))
    run.assert_all_commands_agree()


def test_mismatched_collectives_are_named_and_the_job_is_ended(node, script):
    with Run(node, KILL, [*launcher(3), script, "mismatch"]) as run:
        assert run.wait() == HANG_STATUS
    assert culprit(run.report()) == ("job.collective_mismatch", [1], line_of(script, "disagrees"))
    run.assert_all_commands_agree()


def test_a_long_checkpoint_and_evaluation_are_no_hang(node, script):
    with Run(node, KILL, [*launcher(2), script, "pause"]) as run:
        assert run.wait() == 0
    assert "gpusleuth: " not in run.text()
    assert first_alarm(run.report()) is None


def test_of_two_nodes_the_one_that_waits_blames_nobody_and_doctor_joins_them(node, script):
    port = free_address().partition(":")[2]

    def start(number, flags):
        command = [*launcher(1, port), "--nnodes", 2, "--node-rank", number, script, "stuck"]
        return Run(node, flags, command, f"n{number}", NODE_NAME=f"n{number}")

    with start(0, KILL) as waiting, start(1, KILL[:2]) as stuck:
        stuck.await_text("job.rank_stuck")
        waiting.await_text("rank 0 of 2, waiting")
        assert "job.rank_stuck" not in waiting.text()
        for run in (waiting, stuck):
            run.process.send_signal(signal.SIGTERM)
            assert run.wait() != HANG_STATUS
    assert culprit(waiting.report()) == ("job.rank_stuck", [], None)
    for inputs in ([waiting.log, stuck.log], [waiting.recording, stuck.recording]):
        joined = json.loads(node.run("doctor", "--json", *inputs).stdout)
        assert culprit(joined) == ("job.rank_stuck", [1], line_of(script, "stuck"))
        assert first_alarm(joined)["host"] == "n1"
