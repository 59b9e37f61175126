"""The prolog and the health check with stand-ins for Slurm's commands and logger, to stage their failures."""

import subprocess

import pytest

from harness import BINARY, TOP
from machines import gpu

SCONTROL = """#!/bin/sh
if [ "$1" = update ] || [ "$1" = requeue ]; then
  printf '%s\\n' "$@" >>"$0.log"
else
  printf 'NodeName=gpu-07 Arch=x86_64\\n   State=%s ThreadsPerCore=2\\n' "${NODE_STATE:-MIXED}"
fi
"""
BOTH = pytest.mark.parametrize("script", ["prolog", "health-check"])
# For a job that cannot be requeued.
REFUSAL = {"prolog": 1, "health-check": 0}


class Slurm:
    def __init__(self, node):
        self.node = node
        self.settings = node.folder / "settings"
        node.install("scontrol", SCONTROL)
        node.install("squeue", "#!/bin/sh\necho 4242 4242 0 0 0\n")
        node.install("logger", '#!/bin/sh\necho "$@" >>"$0.log"\n')
        (node.folder / "bin/gpusleuth").symlink_to(BINARY)

    def run(self, script, **env):
        """Its status, and the arguments of its `scontrol update`."""
        # Slurm names the job's GPUs to the prolog.
        slurm = {"SLURMD_NODENAME": "gpu-07", "SLURM_JOB_ID": "4242", "CUDA_VISIBLE_DEVICES": "0"}
        env = self.node.env | slurm | {"GPUSLEUTH_SETTINGS": str(self.settings)} | env
        done = subprocess.run([TOP / "deploy/slurm" / script], env=env, timeout=40, check=False)
        return done.returncode, self.calls("scontrol").splitlines()

    def calls(self, program):
        log = self.node.folder / f"bin/{program}.log"
        return log.read_text() if log.exists() else ""


@pytest.fixture
def slurm(node):
    return Slurm(node)


@BOTH
def test_a_warning_drains_only_where_the_settings_ask(server, slurm, script):
    server.set("port0", state="1: DOWN")
    assert slurm.run(script) == (0, [])
    assert slurm.calls("logger") == ""
    slurm.settings.write_text("GPUSLEUTH_FAIL_ON=warning\n")
    status, update = slurm.run(script)
    assert status == REFUSAL[script]
    assert update[-2].startswith("Reason=gpusleuth: rdma.port_down on ")
    assert "mlx5_0" in update[-2]
    assert "state=kept_out" in update[-1]


@BOTH
def test_a_critical_finding_is_the_reason_of_the_drain(server, slurm, script):
    server.set("port0", state="1: DOWN")
    server.xid(2, "79, GPU has fallen off the bus.")
    status, (*update, reason, _) = slurm.run(script)
    assert (status, update) == (REFUSAL[script], ["update", "NodeName=gpu-07", "State=DRAIN"])
    assert reason.startswith("Reason=gpusleuth: gpu.xid:79 on GPU 2")
    assert "Xid 79" in reason
    assert "Xid 79" in slurm.calls("logger")


def test_the_services_settings_count(server, slurm):
    server.xid(2, "79, GPU has fallen off the bus.")
    slurm.settings.write_text('GPUSLEUTH_ARGS="--page off"\nGPUSLEUTH_IGNORE="gpu.xid:79"\nGPUSLEUTH_EXPECT_GPUS=4\n')
    assert slurm.run("prolog") == (0, [])
    slurm.settings.write_text('GPUSLEUTH_IGNORE="gpu.xid:79"\nGPUSLEUTH_EXPECT_GPUS=8\n')
    assert slurm.run("prolog")[0] == 1


@pytest.mark.slow
def test_a_hung_gpu_fails_the_prolog_in_time(server, slurm):
    server.play(gpu1=gpu(state="hang_forever", only_in="nvmlDeviceGetPowerUsage"))
    status, update = slurm.run("prolog")
    assert status == 1
    assert "GPU 1" in update[-2]


@pytest.mark.parametrize(
    ("program", "complaint"), [("scontrol", "gpu-07 could not be drained"), ("squeue", "job 4242 was not requeued")]
)
def test_the_prolog_lets_no_job_be_held_where_slurm_fails(server, slurm, program, complaint):
    server.xid(0, "79, GPU has fallen off the bus.")
    server.node.install(program, "#!/bin/sh\necho Unable to contact slurm controller\nexit 1\n")
    assert slurm.run("prolog")[0] == 0
    assert f"{complaint}: {program} ended with status 1: Unable to contact" in slurm.calls("logger")


@pytest.mark.parametrize(("row", "calls"), [("4242 4242 0 1 1", ["requeue", "4242"]), ("4242 4242 0 0 0", [])])
def test_a_node_that_is_still_starting_is_not_drained_and_passes_its_job_on(server, slurm, row, calls):
    server.node.write("proc", {"uptime": "400.0 1.0\n"})
    server.node.install("squeue", f"#!/bin/sh\necho {row}\n")
    slurm.settings.write_text("GPUSLEUTH_EXPECT_GPUS=8\n")
    assert slurm.run("prolog") == (0, calls)
    assert "since it has just booted" in slurm.calls("logger")


def test_a_dry_run_changes_nothing(server, slurm):
    server.xid(0, "79, GPU has fallen off the bus.")
    slurm.settings.write_text("GPUSLEUTH_DRY_RUN=true\n")
    assert slurm.run("prolog") == (0, [])
    assert "gpu-07 would be drained: gpu.xid:79" in slurm.calls("logger")


@pytest.mark.parametrize("state", ["IDLE+DRAIN", "DOWN+NOT_RESPONDING"])
def test_the_health_check_keeps_an_earlier_reason(server, slurm, state):
    server.xid(0, "79, GPU has fallen off the bus.")
    assert slurm.run("health-check", NODE_STATE=state) == (0, [])


@BOTH
@pytest.mark.parametrize(
    "settings",
    [
        "GPUSLEUTH=/absent/gpusleuth",
        "GPUSLEUTH=needs-newer-glibc",
        "GPUSLEUTH=crashes",
        "GPUSLEUTH_EXPECT_GPUS=eight",
        "GPUSLEUTH_FAIL_ON=bad",
        "exit 2",
    ],
)
def test_a_check_that_cannot_run_drains_nothing(slurm, script, settings):
    slurm.node.install("needs-newer-glibc", "#!/bin/sh\necho 'version GLIBC_2.34 not found' >&2\nexit 1\n")
    slurm.node.install("crashes", "#!/bin/sh\necho 'critical so far'\nkill -KILL $$\n")
    slurm.settings.write_text(settings)
    assert slurm.run(script) == (0, [])
    assert "The check failed" in slurm.calls("logger")


@BOTH
def test_a_node_with_nothing_to_judge_passes(slurm, script):
    assert slurm.run(script) == (0, [])
