"""The controller as the chart runs it, with the chart's rights, beside a real API server and agents on fake GPUs."""

import json
import signal
import time

import pytest

from certificates import Authority
from harness import BINARY, Agent, Node, wait_for
from kube_api import KubeApi
from machines import Server, gpu
from test_helm import PLATFORMS, Release, container, need_helm, platform  # noqa: F401
from test_help import examples_of

pytestmark = pytest.mark.slow

SPACE = "watch"
PODS = f"/api/v1/namespaces/{SPACE}/pods"
EVENTS = "/api/v1/namespaces/default/events"
NO_MONITORING = {part: {"enabled": False} for part in ("serviceMonitor", "prometheusRule", "dashboards")}
NEEDS_RESET = gpu(fields={"GET_GPU_RECOVERY_ACTION": 1})
AT_ONCE = {"enabled": True, "cordon": True, "confirmAfter": "0s", "returnAfter": "0s"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    made = KubeApi(tmp_path_factory.mktemp("kubernetes"))
    try:
        made.start()
        labels = {"resource.kubernetes.io/admin-access": "true"}
        made.request("POST", "/api/v1/namespaces", {"metadata": {"name": SPACE, "labels": labels}})
        yield made
    finally:
        made.close()


class Machine(Server):
    """Two GPUs and their agent, which listens on a loopback address of its own, as a pod has one."""

    def __init__(self, folder, address):
        folder.mkdir()
        super().__init__(Node(folder), 2)
        self.address = address
        self.set_boot_time(time.time() - 90000)

    def set_boot_time(self, seconds):
        self.node.write("proc", {"stat": f"cpu 1 0 1 1 0 0 0 0\nbtime {seconds:.0f}\n"})

    def start(self, port, *flags):
        self.agent = self.node.start([BINARY, "serve", f"--address={self.address}:{port}", "-c", "100", *flags])
        return int(self.agent.address.rpartition(":")[2])

    def await_verdict(self, status):
        """0 for a pass, 2 for a failure."""
        self.agent.until(lambda scrape: scrape.value("gpusleuth_layer_status", layer="gpu") == status, timeout=60)

    def break_gpu(self, fault=NEEDS_RESET):
        self.play(gpu1=fault)
        self.await_verdict(2)

    def repair(self):
        self.play()
        self.await_verdict(0)


class Cluster:
    def __init__(self, api, node):
        self.api = api
        self.node = node  # where the controller runs
        self.machines = []
        self.port = 0
        self.release = None
        node.env |= {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(api.port),
            "GPUSLEUTH_SERVICE_ACCOUNT": str(node.folder / "account"),
        }

    def add_machine(self, *flags):
        machine = Machine(self.node.folder / f"machine{len(self.machines)}", f"127.0.0.{len(self.machines) + 2}")
        self.machines.append(machine)
        self.port = machine.start(self.port, *flags)
        return machine

    def install(self, **controller):
        self.release = Release(
            NO_MONITORING | {"port": self.port, "nvidia": {"runtimeClassName": ""}, "controller": controller}
        )
        for item in self.release.objects:
            self.api.apply(item)
        self.api.mount_account(SPACE, "gpusleuth-controller", self.node.folder / "account")
        # The server learns of a role a moment after it is stored.
        may_cordon = controller.get("cordon", False) and not controller.get("dryRun")
        wait_for(lambda: self.may("list", "pods", SPACE) and self.may("patch", "nodes") == may_cordon)

    def may(self, verb, resource, within=""):
        return self.api.may(SPACE, "gpusleuth-controller", verb, resource, within)

    def add_node(self, name, machine=None):
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
        self.api.request("POST", "/api/v1/nodes", {"metadata": metadata, "status": {"conditions": [ready]}})
        if machine:
            pod = self.release.all("DaemonSet")[0]["spec"]["template"]
            placed = {"metadata": pod["metadata"] | {"name": name}, "spec": pod["spec"] | {"nodeName": name}}
            self.api.request("POST", PODS, placed)
            running = {"phase": "Running", "podIP": machine.address}
            self.api.request("PATCH", f"{PODS}/{name}/status", {"status": running})

    def with_one_node(self, **controller):
        machine = self.add_machine()
        self.install(**controller)
        self.add_node("n1", machine)
        machine.await_verdict(0)
        return machine

    def arguments(self):
        return container(self.release.one("Deployment")["spec"]["template"]["spec"])["args"]

    def round(self, *flags):
        """Each is a new process, and so a restart. Returns its log."""
        done = self.node.run(*self.arguments(), "--once", "--timeout=30s", *flags)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def run_controller(self):
        log = self.node.folder / f"controller{len(self.node.agents)}.log"
        command = [BINARY, *self.arguments(), "--interval=200ms", "--timeout=60s"]
        self.node.agents.append(Agent(command, self.node.env, log))
        wait_for(lambda: "Watching" in log.read_text(), timeout=60)
        return self.node.agents[-1]

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.api.get("/api/v1/nodes")["items"]}

    def cordoned(self):
        return [name for name, node in self.nodes().items() if node["spec"].get("unschedulable")]

    def conditions(self, name="n1"):
        listed = self.api.get(f"/api/v1/nodes/{name}")["status"]["conditions"]
        return {condition["type"]: f"{condition['status']} {condition['reason']}" for condition in listed}

    def events(self):
        """Their reasons, oldest first."""
        listed = sorted(self.api.get(EVENTS)["items"], key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [event["reason"] for event in listed if event["source"].get("component") == "gpusleuth"]

    def state(self):
        return self.nodes(), self.events()

    def close(self):
        for machine in self.machines:
            machine.agent.stop()
        for path in (f"{PODS}?gracePeriodSeconds=0", "/api/v1/nodes", EVENTS):
            self.api.request("DELETE", path)


@pytest.fixture
def cluster(api, node):
    made = Cluster(api, node)
    yield made
    made.close()


def test_a_fault_the_cordon_the_repair_and_the_return(cluster):
    machine = cluster.with_one_node(enabled=True, cordon=True, confirmAfter="500ms", returnAfter="1s")
    cluster.add_node("no-gpus")
    controller = cluster.run_controller()
    healthy = {"Ready": "True KubeletReady", "GPUFault": "False NoneFound", "GPUWarning": "False NoneFound"}
    wait_for(lambda: cluster.conditions() == healthy)

    machine.play(gpu1={"state": "lost"})
    wait_for(lambda: "GPUCordoned" in cluster.events(), timeout=60)
    assert cluster.cordoned() == ["n1"]
    assert cluster.conditions() == healthy | {"GPUFault": "True GpuFellOffBus", "GPUCordoned": "True Fault"}
    (finding,) = (one for one in machine.agent.api("findings")["findings"] if one["severity"] == "critical")
    conditions, _, events = cluster.api.kubectl("describe", "node", "n1").partition("\nEvents:")
    for shown in (conditions, events):
        assert f"gpu.fell_off_bus on GPU 1 ({finding['subject']['pci']})" in shown
        assert finding["action"] in shown

    machine.play()
    wait_for(lambda: "GPUUncordoned" in cluster.events(), timeout=90)
    assert cluster.cordoned() == []
    assert cluster.conditions() == healthy | {"GPUCordoned": "False Repaired"}
    assert cluster.events() == ["GpuFellOffBus", "GPUCordoned", "GPUFaultEnded", "GPUUncordoned"]
    assert cluster.conditions("no-gpus") == {"Ready": "True KubeletReady"}
    assert controller.log().count("n1 is cordoned: gpu.fell_off_bus") == 1


def test_a_fault_on_every_node_is_stopped_at_a_tenth(cluster):
    machines = [cluster.add_machine() for _ in range(3)]
    cluster.install(**AT_ONCE)
    # The nodes without GPUs must not raise the limit. With them, the GPU nodes lie on two pages of the server's list.
    for index in range(29):
        cluster.add_node(f"n{index:03}", machines[index % 3])
    for index in range(80):
        cluster.add_node(f"cpu{index}")
    for machine in machines:
        machine.break_gpu()
    assert "at most 2 of 29 GPU nodes" in cluster.round()
    assert cluster.cordoned() == ["n000", "n001"]
    assert cluster.conditions("n028")["GPUCordoned"] == "False LimitReached"
    assert cluster.events().count("GPUCordonLimitReached") == 27
    before = cluster.state()
    cluster.round()
    assert cluster.state() == before


def test_an_administrators_cordon_is_left_alone(cluster):
    machine = cluster.with_one_node(**AT_ONCE)
    cluster.api.kubectl("cordon", "n1")
    for change in (machine.break_gpu, machine.repair):
        change()
        cluster.round()
        assert cluster.cordoned() == ["n1"]
    assert cluster.events() == ["GpuReset", "GPUFaultEnded"]


def cordon_anew(api):
    api.kubectl("uncordon", "n1")
    api.kubectl("cordon", "n1")


def cordon_by_apply(api):
    api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "spec": {"unschedulable": True}})


def remove_the_record(api):
    # By itself, kubectl cordon sends nothing for a node that is cordoned.
    version = api.get("/api/v1/nodes/n1")["metadata"]["resourceVersion"]
    assert "already cordoned" in api.kubectl("cordon", "n1")
    assert api.get("/api/v1/nodes/n1")["metadata"]["resourceVersion"] == version
    api.kubectl("annotate", "node", "n1", "gpusleuth/record-")


@pytest.mark.parametrize("claim", [cordon_anew, cordon_by_apply, remove_the_record])
def test_so_is_one_that_is_made_after_ours(cluster, claim):
    machine = cluster.with_one_node(**AT_ONCE)
    machine.break_gpu()
    assert "n1 is cordoned" in cluster.round()
    claim(cluster.api)
    machine.repair()
    for _ in range(2):
        cluster.round()
        assert cluster.cordoned() == ["n1"]
        assert cluster.conditions()["GPUCordoned"].startswith("False")


def test_so_is_one_that_is_made_in_the_middle_of_a_round(cluster):
    machine = cluster.with_one_node(**AT_ONCE)
    machine.break_gpu()
    cluster.round()
    machine.repair()
    # The controller has listed the nodes, and waits for this agent.
    machine.agent.process.send_signal(signal.SIGSTOP)
    try:
        controller = cluster.run_controller()
        cordon_anew(cluster.api)
    finally:
        machine.agent.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "GPUCordonLeftToOthers" in cluster.events())
    assert "status 409" in controller.log()
    assert cluster.cordoned() == ["n1"]


def test_an_administrators_uncordon_holds_until_another_fault(cluster):
    machine = cluster.with_one_node(**AT_ONCE)
    machine.break_gpu()
    cluster.round()
    cluster.api.kubectl("uncordon", "n1")
    for _ in range(2):
        cluster.round()
        assert cluster.cordoned() == []
    machine.play(gpu0={"state": "lost"}, gpu1=NEEDS_RESET)
    machine.agent.until(lambda scrape: "gpu.fell_off_bus" in scrape.alarms(), timeout=60)
    assert "n1 is cordoned: gpu.fell_off_bus" in cluster.round()


def test_restarts_and_a_lost_api_server_change_nothing(cluster):
    broken, sound = cluster.add_machine(), cluster.add_machine()
    cluster.install(**AT_ONCE, maxOutPercent=100)
    cluster.add_node("n1", broken)
    cluster.add_node("n2", sound)
    sound.await_verdict(0)
    broken.break_gpu()
    cluster.round()
    before = cluster.state()
    assert cluster.cordoned() == ["n1"]

    controller = cluster.run_controller()
    cluster.api.kill_server()
    wait_for(lambda: "cannot list" in controller.log())
    cluster.api.start()
    wait_for(lambda: "accepts our requests again" in controller.log(), timeout=60)
    assert controller.stop() == 0
    cluster.round()
    assert cluster.state() == before

    # An agent that is silent, or whose pod is gone, is neither a fault nor a repair.
    for machine in (broken, sound):
        machine.agent.stop()
    cluster.round()
    cluster.api.request("DELETE", f"{PODS}?gracePeriodSeconds=0")
    assert "no agent's pod runs on it" in cluster.round()
    assert cluster.cordoned() == ["n1"]
    assert cluster.conditions("n1")["GPUFault"] == cluster.conditions("n2")["GPUFault"] == "Unknown NotChecked"
    assert cluster.events() == before[1]


def test_an_agent_that_has_forgotten_an_xid_shows_no_repair(cluster):
    machine = cluster.with_one_node(**AT_ONCE)
    machine.xid(1, "119, pid=7, name=python, Timeout after 6s of waiting for RPC response from GPU1 GSP!")
    machine.await_verdict(2)
    assert "n1 is cordoned: gpu.xid:119" in cluster.round()
    # The kernel log has since overwritten the line.
    machine.agent.stop()
    machine.node.write("dev", {"kmsg": ""})
    machine.start(cluster.port)
    machine.await_verdict(0)
    assert "no longer knows of gpu.xid:119" in cluster.round()
    assert cluster.cordoned() == ["n1"]

    machine.set_boot_time(time.time() + 1)
    machine.agent.until(lambda scrape: scrape.value("gpusleuth_host_boot_time_seconds") > time.time() - 1000)
    assert "n1 is uncordoned" in cluster.round()


def test_a_node_whose_fault_keeps_coming_back_stays_out(cluster):
    machine = cluster.with_one_node(**AT_ONCE)
    # The server then tracks no field's manager, and the record alone says whose the cordon is.
    cluster.api.request("PATCH", "/api/v1/nodes/n1", {"metadata": {"managedFields": [{}]}})
    assert "managedFields" not in cluster.nodes()["n1"]["metadata"]
    for after_repair in ([], [], ["n1"]):
        machine.break_gpu()
        assert "n1 is cordoned" in cluster.round()
        machine.repair()
        cluster.round()
        assert cluster.cordoned() == after_repair
    assert cluster.conditions()["GPUCordoned"] == "True KeepsFailing"
    cluster.api.kubectl("uncordon", "n1")
    cluster.round()
    assert cluster.cordoned() == []


def test_an_applications_fault_and_a_warning_never_cordon(cluster):
    config = cluster.node.folder / "groups.json"
    group = {"name": "busy", "limits": {"temperature": 1}, "severity": "critical"}
    config.write_text(json.dumps({"watch_groups": [group]}))
    machine = cluster.add_machine("--config-file", config)
    cluster.install(**AT_ONCE)
    cluster.add_node("n1", machine)
    for text in ("13, pid=7, Graphics Exception", "31, pid=7, MMU Fault", "43, pid=7, Ch 00000008"):
        machine.xid(0, text)
    machine.set("port0", state="2: INIT")
    wanted = {"gpu.limit": "critical", "rdma.port_down": "warning"}
    machine.agent.until(
        lambda scrape: scrape.alarms() == wanted and len(scrape.find("gpusleuth_finding", id="gpu.xid")) == 3
    )
    cluster.round()
    assert cluster.cordoned() == []
    assert cluster.conditions()["GPUFault"] == "False NoneFound"
    assert cluster.conditions()["GPUWarning"] == "True RdmaPortDown"


def test_a_dry_run_changes_nothing_and_has_no_right_to(cluster):
    cluster.with_one_node(**AT_ONCE, dryRun=True).break_gpu()
    before = cluster.state()
    assert "n1 would be cordoned: gpu.reset on GPU 1" in cluster.round()
    assert cluster.state() == before
    assert not cluster.may("patch", "nodes/status")


def test_cordons_are_opt_in_and_the_agents_get_no_right(cluster):
    cluster.with_one_node(enabled=True).break_gpu()
    cluster.round()
    assert (cluster.conditions()["GPUFault"], cluster.cordoned()) == ("True GpuReset", [])
    refused = cluster.node.run(*cluster.arguments(), "--once", "--act", "--confirm-after=0s")
    assert refused.returncode == 3
    assert 'cannot patch resource "nodes"' in refused.stderr
    assert "GPUCordoned" not in cluster.conditions()
    cluster.install(**AT_ONCE)
    for verb in ("patch", "update"):
        assert not any(cluster.api.may(SPACE, "gpusleuth", verb, part) for part in ("nodes", "nodes/status"))
    for example in examples_of("controller"):
        if "--kubernetes" in example:
            done = cluster.node.run(*example.split()[1:], "--once", f"--agent-port={cluster.port}")
            assert "Watching 1 GPU node" in done.stderr
            assert done.returncode == 0


def test_agents_behind_tls(cluster):
    folder = cluster.node.folder
    authority = Authority(folder)
    certificate, key = authority.issue("agent", "DNS:gpusleuth")
    (folder / "web.yml").write_text(f"tls_server_config: {{cert_file: {certificate}, key_file: {key}}}\n")
    machine = cluster.add_machine("--web-config-file", folder / "web.yml")
    cluster.install(enabled=True, agents={"tls": True, "serverName": "gpusleuth"})
    cluster.add_node("n1", machine)
    assert "certificate" in cluster.round()
    wait_for(lambda: "not checked" not in cluster.round(f"--ca-file={authority.certificate}"))
    assert cluster.conditions()["GPUFault"] == "False NoneFound"


def test_the_api_server_accepts_each_platforms_objects(api):
    controller = {"controller": AT_ONCE | {"agents": {"secretName": "web", "credentialsKey": "user"}}}
    for name in PLATFORMS:
        for item in Release(platform(name) | NO_MONITORING | controller).objects:
            assert api.apply(item, dry_run=True)["metadata"]["creationTimestamp"]
