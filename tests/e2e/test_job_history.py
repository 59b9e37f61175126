"""analyze --job, on the history of an agent that has seen several jobs."""

import json

import pytest

from harness import wait_for
from machines import gpu


def working_for(job, **more):
    return gpu(processes=[{"pid": job, "memory": 2**30}], **more)


@pytest.mark.slow
def test_a_job_gets_its_own_gpus_and_faults_and_no_others(server):
    node = server.node
    for job in (71, 171):
        node.add_process(job, "python", cgroup=f"0::/system.slice/slurmstepd.scope/job_{job}/step_0")
    jobs = {"gpu0": working_for(71), "gpu1": working_for(71), "gpu2": working_for(171, fields={"REMAPPED_FAILURE": 1})}
    server.play(**jobs)
    agent = node.serve("-c", 200, "--hang-timeout", "10s")
    agent.until(lambda scrape: scrape.find("gpusleuth_finding", id="gpu.row_remap_failed", workload="job 171"))
    wait_for(lambda: node.run("analyze", "--job", 71).returncode == 0)
    server.play(**jobs | {"gpu1": working_for(71, xids=[{"code": 62}])})
    agent.until(lambda scrape: scrape.find("gpusleuth_finding", id="gpu.xid"))
    assert agent.stop() == 0

    def faults(*arguments):
        findings = json.loads(node.run("analyze", "--json", *arguments).stdout)["findings"]
        return [(finding["id"], finding["gpu"]) for finding in findings if finding["severity"] == "critical"]

    [history] = (node.folder / "state").glob("history-*.db")
    assert faults("--job", 71) == faults(history, "--job", "job 71") == [("gpu.xid", 1)]
    assert faults("--job", 171) == [("gpu.row_remap_failed", 2)]
    rows = node.readings("--job", 71)
    assert {(row["gpu"], row["workload"]) for row in rows if row["gpu"]} == {("0", "job 71"), ("1", "job 71")}
    assert "171" not in {word.strip(",.") for word in node.run("analyze", "--job", 71, "--verbose").stdout.split()}

    for arguments, complaint in {
        ("--job", 7): "no GPU worked for the job '7'",
        ("--job", 71, "--until", "1h"): "no GPU worked for the job '71'",
        ("--job", 71, node.folder / "scenario.json"): "--job reads agents' histories",
    }.items():
        done = node.run("analyze", *arguments)
        assert (done.returncode, done.stdout) == (3, "")
        assert complaint in done.stderr
