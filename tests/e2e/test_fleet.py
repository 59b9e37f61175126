"""fleet on files and on running agents, and its page. All data is made up."""

import csv
import io
import json
import signal

import pytest
from playwright.sync_api import expect

import made_up_fleet
from harness import BINARY, Node, wait_for
from machines import Server, gpu
from prometheus_server import free_address

HOSTILE = '=HYPERLINK("x"),<img src=x onerror=alert(1)>\x1b[2J'


def fleet(node, *arguments):
    done = node.run("fleet", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def alarms(report):
    found = [one for one in report["findings"] if one["severity"] != "info" and "caused_by" not in one]
    return {(one.get("host"), one["id"]) for one in found}


def ranking(report):
    return [(host["name"], host["verdict"]) for host in report["hosts"]]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "made-up.csv"
    return made_up_fleet.write_table(path, 12, step=5, jobs=lambda n: HOSTILE if n == 8 else made_up_fleet.job_of(n))


def test_a_table_ranks_the_culprits_and_not_those_who_wait(node, table):
    report = fleet(node, table, "--price", "2")
    assert report["summary"] == "3 of 12 nodes need attention; 3 jobs lose time"
    assert ranking(report)[:4] == [("n08", "critical"), ("n03", "warning"), ("n06", "warning"), ("n01", "healthy")]
    assert {("n03", "cause.straggler"), ("n06", "cause.hang"), ("n08", "cause.starved")} <= alarms(report)
    assert {host for host, _ in alarms(report)} == {"n03", "n06", "n08"}
    assert report["cost"]["spent"] == pytest.approx(96 * 595 / 3600 * 2)
    assert report["cost"]["monthly_spent"] == pytest.approx(96 * 730 * 2)
    assert [job["lost_to"] for job in report["cost"]["jobs"][:2]] == ["cause.hang", "cause.straggler"]
    ignored = fleet(node, table, "--ignore", "gpu.xid:48")
    assert ranking(ignored)[0] == ("n03", "warning")


def test_names_stay_text_in_every_form(node, table, tmp_path):
    rows = list(csv.DictReader(io.StringIO(node.run("fleet", "--csv", table).stdout)))
    assert {row["kind"] for row in rows} == {"node", "finding", "total", "job"}
    assert not [cell for row in rows for cell in row.values() if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert [row["name"][:12] for row in rows if row["id"] == "cause.starved" and row["spent"]] == ["'=HYPERLINK("]
    done = node.run("fleet", "-v", table, "--report", tmp_path / "fleet.md")
    assert "HYPERLINK" in done.stdout
    assert "\x1b" not in done.stdout
    assert "<img" not in (tmp_path / "fleet.md").read_text().replace("\\<", "")


def nccl_output(host, busbw):
    ranks = [f"#  Rank  {n} Group  0 Pid 7 on {host} device  {n} [0x1{n}] NVIDIA H100 80GB HBM3" for n in range(8)]
    figures = f"{8e3 / busbw * 1750:8.1f} {busbw / 1.75:7.2f} {busbw:7.2f} 0"
    head = "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
    return "\n".join([*ranks, head, f"  8589934592 2147483648 float sum -1 {figures} {figures}", ""])


def test_a_busbw_that_passes_alone_is_an_outlier_among_twins(node, tmp_path):
    (results := tmp_path / "results").mkdir()
    for number, busbw in enumerate([478, 470, 380, 481, 475]):
        (results / f"run{number}.log").write_text(nccl_output(f"n{number}", busbw))
    (results / "notes.txt").write_text("ask Sam\n")
    assert node.run("doctor", results / "run2.log").returncode == 0
    report = fleet(node, results)
    assert alarms(report) == {("n2", "nccl.low_busbw")}
    assert "compared with 475.0 on similar nodes" in report["hosts"][0]["reason"]
    assert len(report["hosts"]) == 5
    assert "notes.txt" in report["notes"][0]

    for number, busbw in enumerate([478, 470, 380, 481, 475]):
        (results / f"run{number}.log").write_text(nccl_output("container", busbw))
    assert alarms(fleet(node, results)) == {("run2", "nccl.low_busbw")}


@pytest.fixture
def machines(tmp_path):
    made = []

    def make(name):
        (tmp_path / name).mkdir()
        made.append(Node(tmp_path / name))
        made[-1].env["NODE_NAME"] = name
        return made[-1]

    yield make
    for agent in [agent for one in made for agent in one.agents]:
        agent.process.send_signal(signal.SIGCONT)
        agent.stop()


def test_bundles_show_faults_and_drift(node, machines, tmp_path):
    (bundles := tmp_path / "bundles").mkdir()
    for number in range(4):
        server = Server(machines(f"n{number}"))
        server.play(scenario={"driver_version": "550.54.15"} if number == 3 else None)
        if number == 1:
            server.xid(2, "79, GPU has fallen off the bus.")
        assert server.node.run("collect", "--output", bundles / f"{number}.tar.gz").returncode == 0
    report = fleet(node, bundles)
    assert ranking(report) == [("n1", "critical"), ("n0", "healthy"), ("n2", "healthy"), ("n3", "healthy")]
    (drift,) = [one for one in report["findings"] if one["id"] == "fleet.drift"]
    assert (drift["host"], drift["severity"]) == ("n3", "info")
    assert "driver is 550.54.15" in drift["summary"]


def test_agents_are_judged_and_one_that_is_away_is_unreachable(node, machines, tmp_path):
    agents = []
    for number in range(4):
        machine = machines(f"n{number}")
        machine.play([gpu(), gpu(state="lost") if number == 2 else gpu(), gpu(), gpu()])
        agents.append(machine.serve("-c", 200))
        agents[-1].until(lambda scrape: scrape.find("gpusleuth_layer_status"))
    agents[3].process.send_signal(signal.SIGSTOP)
    nobody = free_address()
    (listed := tmp_path / "nodes.txt").write_text("\r\n".join([*(one.address for one in agents[1:]), nobody]), "utf-16")
    report = fleet(node, "--agents", agents[0].url, "--agents-file", listed, "--duration", "1s", "--timeout", "2s")
    assert ranking(report)[0] == ("n2", "critical")
    away = {host["name"]: host["verdict"] for host in report["hosts"] if not host["reachable"]}
    assert away == {nobody: "unknown", agents[3].address: "unknown"}
    assert ranking(report)[3:] == [("n0", "healthy"), ("n1", "healthy")]
    assert report["summary"].startswith("1 of 5 nodes needs attention; 2 are unreachable")
    assert fleet(node, nobody, "--duration", "100ms")["verdict"] == "unknown"


@pytest.mark.native
def test_agents_of_one_name_stay_apart_and_a_demo_is_marked(node):
    agents = [node.serve("--demo") for _ in range(2)]
    report = fleet(node, *(agent.address for agent in agents), "--duration", "100ms")
    assert len(report["hosts"]) == 2
    assert report["origin"] == "simulated"
    assert report["cost"]["spent"] > 0, "the agents' own sums"
    assert "made up" in node.run("fleet", agents[0].address, "--duration", "100ms").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "fleet takes one of"),
        (["--agents", "n1", "--kafka", "x"], "fleet takes one of"),
        (["--agents", "n[3-1]"], "not a range"),
        (["no-such-folder"], "No such file"),
        (["--agents", "127.0.0.1:1", "--step", "1m"], "--step goes with --prometheus"),
        (["--prometheus", "127.0.0.1:1", "--job-label", "job"], "not a user's job"),
        (["--prometheus", "127.0.0.1:1", "--since", "1h", "--until", "2h"], "must be before"),
        (["--agents", "127.0.0.1:1", "--serve", "--json"], "not with --serve"),
        (["--kafka", "127.0.0.1:1", "--kafka-option", "no.such=1"], "no.such"),
    ],
)
def test_bad_usage_names_its_cause(node, arguments, words):
    done = node.run("fleet", *arguments)
    assert done.returncode == 3
    assert words in done.stderr


def test_the_report_has_the_map_and_a_filter(node, table, tab, tmp_path):
    assert node.run("fleet", table, "--report", tmp_path / "fleet.html").returncode == 0
    page = tab.open((tmp_path / "fleet.html").as_uri())
    expect(page.locator(".tiles button")).to_have_count(12)
    expect(page.get_by_role("img", name="Each node's utilisation over time")).to_be_visible()
    expect(page.locator(".nodes tr").first).to_contain_text("Xid 48")
    expect(page.get_by_label("Cost")).to_contain_text("<img src=x")
    page.get_by_label("Host").fill("n05, n06")
    expect(page.locator(".nodes tr")).to_have_count(2)
    expect(page.locator(".finding")).to_have_count(1)
    expect(page.locator(".finding")).to_contain_text("n06")
    page.reload()
    expect(page.locator(".tiles button")).to_have_count(2)


def test_serve_follows_a_node_that_fails_goes_and_returns(node, machines, tab):
    machine = machines("n1")
    machine.play([gpu(), gpu()])
    agent = machine.serve("-c", 200)
    command = [BINARY, "fleet", agent.address, "--serve", "--address", "127.0.0.1:0", "--interval", "200ms"]
    served = node.start(command)
    served.until(lambda scrape: scrape.value("gpusleuth_fleet_nodes", verdict="healthy") == 1)
    page = tab.open(served.url + "/")
    expect(page.get_by_role("status")).to_have_text("Healthy")

    machine.play([gpu(), gpu(state="lost")])
    scrape = served.until(lambda scrape: scrape.find("gpusleuth_fleet_finding", host="n1", severity="critical"))
    assert scrape.value("gpusleuth_fleet_node_rank", host="n1") == 1
    expect(page.get_by_role("status")).to_have_text("Critical")

    agent.stop()
    served.until(lambda scrape: scrape.value("gpusleuth_fleet_node_reachable", host="n1") == 0)
    machine.play([gpu(), gpu()])
    machine.start([BINARY, "serve", "-c", "200", "--address", agent.address])
    wait_for(lambda: served.api("fleet")["verdict"] == "healthy")
    with pytest.raises(OSError, match="403"):
        served.get("/api/v1/fleet", Host="elsewhere.example")


def test_the_packed_data_of_the_page_holds_the_same_as_the_plain(node, table):
    served = node.start([BINARY, "fleet", table, "--serve", "--address", "127.0.0.1:0"])
    plain, packed = served.api("fleet"), served.api("fleet?packed=1")
    assert len(plain["findings"]) > 10
    assert made_up_fleet.unpacked(packed) == plain
    assert len(json.dumps(packed)) < len(json.dumps(plain))


def test_job_logs_are_not_counted_as_nodes(node, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    failure = 'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    step()\n'
    (logs / "train.log").write_text(
        failure + "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
    )
    (logs / "train-2.log").write_text(failure + "KeyError: 'label'\n")
    report = fleet(node, logs)
    assert (report["verdict"], report["hosts"], report["job_logs"]) == ("warning", [], ["train", "train-2"])
    assert report["summary"] == "a problem was found in 2 of 2 job logs"
    assert alarms(report) == {("train", "job.gpu_oom"), ("train-2", "job.exception")}
    assert "2 job logs, from" in node.run("fleet", logs).stdout

    # A log that is named after a node belongs to it.
    (logs / "n1.txt").write_text("NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n")
    (logs / "train-2.log").rename(logs / "n1-train.log")
    report = fleet(node, logs)
    assert (ranking(report), report["job_logs"]) == ([("n1", "critical")], ["train"])
    assert "1 node and 1 job log, from" in node.run("fleet", logs).stdout.replace(" with 1 GPU", "")


def test_a_job_log_that_names_a_host_or_ends_in_doubt_is_not_called_clean(node, tmp_path):
    failure = 'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    step()\n'
    failure += "KeyError: 'label'\n"
    summary = "Root Cause (first observed failure):\n[0]:\n  host      : node7\n  rank      : 0 (local_rank: 0)\n"
    (tmp_path / "named.log").write_text(failure + summary + "  exitcode  : 1 (pid: 7)\n")
    assert fleet(node, tmp_path / "named.log")["summary"] == "a problem was found in 1 of 1 job log"

    steps = "".join(f"step {step} loss 2.5\n" for step in range(200))
    (tmp_path / "went-on.log").write_text(failure + steps)
    assert fleet(node, tmp_path / "went-on.log")["summary"] == "1 job log could not be judged"


def test_a_first_gpu_that_is_down_leaves_no_gap_in_the_heat_map(node, tmp_path):
    def plot(host, index, _second):
        return made_up_fleet.TRAINING | {"xid": 79 if (host, index) == (1, 0) else 0}

    readings = made_up_fleet.write_table(tmp_path / "made-up.csv", 2, minutes=2, step=30, plot=plot)
    served = node.start([BINARY, "fleet", readings, "--serve", "--address", "127.0.0.1:0"])
    assert [one["heat"] for one in served.api("fleet")["nodes"]] == ["UUUU", "UUUU"]
