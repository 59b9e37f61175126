"""The controller and the scripts of deploy/slurm, with a real Slurm. test_slurm_examples.py has Slurm's failures."""

import os
import time

import pytest

from harness import BINARY, Scrape, wait_for
from machines import gpu
from slurm_cluster import NODES, USER, Cluster

pytestmark = pytest.mark.slow

BROKEN = gpu(fields={"REMAPPED_FAILURE": 1})
REASON = "gpusleuth: gpu.row_remap_failed on GPU 0"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.start_agents()
        cluster.start_slurm()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(running):
    """It is left sound, empty and in service."""
    yield running
    print(running.read("syslog"))
    running.use_scripts()
    running.run("scancel", f"--user={USER}")
    set_health(running, NODES, gpu())
    for name in NODES:
        running.run("scontrol", "update", f"NodeName={name}", "Comment=")
    for name in running.drained():
        running.run("scontrol", "update", f"NodeName={name}", "State=RESUME")
    running.register_nodes()
    (running.folder / "syslog").write_text("")


def set_health(cluster, names, their_gpu):
    for name in names:
        cluster.servers[name].play(gpu0=their_gpu)
    for name in names:
        await_agent(cluster, name, lambda findings: ("gpu.row_remap_failed" in findings) == (their_gpu == BROKEN))


def await_agent(cluster, name, condition):
    wait_for(lambda: '"findings"' in (answer := cluster.ask_agent(name, "/api/v1/findings")) and condition(answer), 60)


def control(cluster, mode="--act"):
    """One round, and its log."""
    flags = ["--once", "--confirm-after", "0s", "--return-after", "0s", "--max-faults", 2, "--timeout", "30s"]
    done = cluster.attempt(BINARY, "controller", "--slurm", mode, *flags)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_node_is_drained_and_returns_until_its_fault_keeps_coming_back(cluster):
    cluster.run("scontrol", "update", "NodeName=n2", "Comment=rack 7")
    set_health(cluster, ["n2"], BROKEN)
    assert "n2 would be drained" in control(cluster, "--dry-run")
    assert (cluster.drained(), cluster.show("Comment")[1]) == ([], "rack 7")

    for returns in (True, False):
        set_health(cluster, ["n2"], BROKEN)
        control(cluster)
        assert cluster.drained() == ["n2"]
        assert cluster.show("Reason")[1].startswith(REASON)
        set_health(cluster, ["n2"], gpu())
        control(cluster)
        assert cluster.drained() == ([] if returns else ["n2"])
        assert cluster.show("Comment")[1].startswith("rack 7 gpusleuth:")
    assert "stays out until an administrator puts it back" in cluster.show("Reason")[1]

    cluster.resume("n2")
    control(cluster)
    assert cluster.drained() == []
    assert cluster.show("Comment")[1].startswith("rack 7 gpusleuth:state=in_service;")


def test_the_brake_holds_for_the_controller_and_for_the_health_checks(cluster):
    set_health(cluster, NODES, BROKEN)
    assert control(cluster).count("at most 1 of 3 GPU nodes") == 2
    assert cluster.drained() == ["n1"]

    cluster.run("scontrol", "update", "NodeName=n1", "State=RESUME", "Comment=")
    cluster.use_scripts("health-check")
    wait_for(lambda: sum(f"{name} is not drained" in cluster.read("syslog") for name in NODES) >= 2, timeout=90)
    cluster.use_scripts()
    cluster.await_end_of_checks()
    [name] = cluster.drained()
    assert cluster.show("Reason")[NODES.index(name)].startswith(REASON)
    # The controller takes that drain as its own.
    set_health(cluster, NODES, gpu())
    control(cluster)
    assert cluster.drained() == []


def test_an_administrators_drain_is_left_alone(cluster):
    cluster.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new firmware")
    set_health(cluster, ("n1", "n2"), BROKEN)
    control(cluster)
    assert cluster.drained() == ["n1", "n2"]
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=ticket 42")
    set_health(cluster, ("n1", "n2"), gpu())
    control(cluster)
    control(cluster)
    assert [reason.split(" [")[0] for reason in cluster.show("Reason")] == ["new firmware", "ticket 42", ""]


def test_an_applications_fault_drains_nothing(cluster):
    cluster.servers["n3"].xid(0, "31, pid=7, name=python, MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 faulted")
    await_agent(cluster, "n3", lambda findings: "gpu.xid" in findings)
    control(cluster)
    cluster.use_scripts("prolog", settings="GPUSLEUTH_FAIL_ON=warning\n")
    job = cluster.submit("true", "--nodelist=n3")
    wait_for(lambda: cluster.job(job)["JobState"] == "COMPLETED", timeout=60)
    assert cluster.drained() == []


def test_the_prolog_moves_a_job_to_a_sound_node_and_holds_none(cluster):
    ran = cluster.user_folder("ran")
    cluster.use_scripts("prolog")
    set_health(cluster, ["n1"], BROKEN)
    # The last task has the array's own id. It gets n1 once the first has started on n3.
    for name in ("n1", "n2"):
        cluster.run("scontrol", "update", f"NodeName={name}", "State=DRAIN", "Reason=wait")
    job = cluster.submit("touch /mnt/ran/$SLURM_ARRAY_TASK_ID-$SLURMD_NODENAME; sleep 300", "--array=1-2")
    wait_for((ran / "1-n3").exists, timeout=60)
    cluster.resume("n1")
    wait_for(lambda: cluster.job(f"{job}_2")["Restarts"] == "1", timeout=60)
    wait_for(lambda: cluster.job(f"{job}_2")["JobState"] == "PENDING", timeout=60)
    assert cluster.show("Reason")[0].startswith(REASON)
    assert cluster.job(f"{job}_2")["Priority"] != "0"
    assert cluster.job(f"{job}_1")["Restarts"] == "0"

    cluster.resume("n2")
    # Slurm lets a requeued job wait for two minutes.
    cluster.run("scontrol", "update", f"JobId={job}_2", "StartTime=now")
    wait_for((ran / "2-n2").exists, timeout=60)
    assert sorted(os.listdir(ran)) == ["1-n3", "2-n2"]


def test_the_prolog_refuses_a_job_that_cannot_be_requeued(cluster):
    ran = cluster.user_folder("refused")
    cluster.use_scripts("prolog")
    set_health(cluster, ["n1"], BROKEN)
    job = cluster.submit("touch /mnt/refused/yes", "--nodelist=n1", "--no-requeue")
    wait_for(lambda: cluster.job(job)["JobState"] not in ("PENDING", "RUNNING", "COMPLETING"), timeout=60)
    assert os.listdir(ran) == []
    assert cluster.show("Reason")[0].startswith(REASON)


def test_the_epilog_leaves_a_report_for_the_user_alone(cluster):
    work, server = cluster.user_folder("work"), cluster.servers["n2"]
    (cluster.folder / "precious").write_text("root's")
    cluster.use_scripts("epilog", settings="GPUSLEUTH_REPORT_DELAY=5\n")
    job = cluster.submit("until [ -e done ]; do sleep 0.1; done", "--nodelist=n2", "--chdir=/mnt/work")
    report = work / f"gpusleuth-{job}-n2.txt"
    report.symlink_to("/mnt/precious")
    server.node.add_process(71, "python", cgroup=f"0::/system.slice/slurmstepd.scope/job_{job}/step_0")
    server.play(gpu0=gpu(processes=[{"pid": 71, "memory": 2**30}]))
    wait_for(lambda: f"job {job}" in cluster.ask_agent("n2", "/metrics"), timeout=60)
    time.sleep(2)
    (work / "done").touch()

    wait_for(lambda: not report.is_symlink() and report.exists() and report.read_text().endswith("\n"), timeout=60)
    assert f"job {job}" in report.read_text()
    assert (report.stat().st_uid, report.stat().st_mode & 0o777) == (USER, 0o600)
    assert cluster.read("precious") == "root's"


def test_a_node_that_went_down_for_its_repair_returns(cluster):
    set_health(cluster, ["n3"], BROKEN)
    control(cluster)
    # As Slurm leaves a drained node that it has lost touch with.
    reason = cluster.show("Reason")[2].rpartition(" [")[0]
    cluster.run("scontrol", "update", "NodeName=n3", "State=DOWN", f"Reason={reason}")
    assert cluster.states()[2] == "DOWN+DRAIN"
    set_health(cluster, ["n3"], gpu())
    control(cluster)
    assert cluster.states()[2].startswith("IDLE")
    assert cluster.drained() == []


def test_a_restart_of_slurmctld_changes_nothing(cluster):
    set_health(cluster, ["n1"], BROKEN)
    control(cluster)
    before = cluster.show("Reason"), cluster.show("Comment")
    cluster.end(cluster.slurmctld)
    cluster.start_slurmctld()
    control(cluster)
    assert (cluster.show("Reason"), cluster.show("Comment")) == before
    assert cluster.drained() == ["n1"]
    cluster.register_nodes()
    set_health(cluster, ["n1"], gpu())
    control(cluster)
    assert cluster.drained() == []


def test_an_agent_learns_each_jobs_account(cluster):
    server = cluster.servers["n1"]
    jobs = [cluster.submit("true", "--hold", *flags) for flags in (["--account=vision"], [])]
    for pid, job in enumerate(jobs, 71):
        server.node.add_process(pid, "python", cgroup=f"0::/system.slice/slurmstepd.scope/job_{job}/step_0")
    server.play(gpu0=gpu(processes=[{"pid": pid, "memory": 2**30} for pid in (71, 72)]))
    env = {key: value for key, value in server.node.env.items() if key != "PATH"}
    scrape = Scrape(cluster.attempt(BINARY, "serve", "--once", "--squeue", "squeue", **env).stdout)
    assert len(scrape.find("gpusleuth_gpu_workload_info")) == 2
    owners = [labels for labels, _ in scrape.find("gpusleuth_gpu_workload_owner_info", by="account")]
    assert [(owner["workload"], owner["name"]) for owner in owners] == [(f"job {jobs[0]}", "vision")]
