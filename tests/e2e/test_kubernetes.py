"""Whose a GPU is, by the kubelet and the API server."""

import tempfile
import time

import pytest

from certificates import Authority
from cluster import ApiServer, Kubelet, add_pod_process, dra_pod, gpu_id, pod, uid_of

TEMPERATURE = "DCGM_FI_DEV_GPU_TEMP"
USED = "DCGM_FI_DEV_FB_USED"
GIB = 2**30
SLICED = {
    "uuid": gpu_id(1),
    "mig": [
        {"slot": 0, "id": 2, "name": "Fake MIG 3g.40gb", "uuid": gpu_id(12, "MIG"), "values": {"memory_total": GIB}},
        {"slot": 4, "id": 9, "name": "Fake MIG 1g.10gb", "uuid": gpu_id(19, "MIG"), "values": {"memory_total": GIB}},
    ],
}


@pytest.fixture
def kubelet():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Kubelet(folder)
        yield made
        made.stop()


@pytest.fixture
def api(node):
    made = ApiServer(node, Authority(node.folder))
    yield made
    made.stop()


def pods(scrape, by="gpu", name=TEMPERATURE):
    return {labels[by]: labels.get("pod") for labels, _ in scrape.find(name) if by in labels}


def is_up(scrape, source):
    return scrape.value("gpusleuth_source_up", source=source)


def share_a_gpu(node, kubelet, logged=True):
    processes = [{"pid": 71, "memory": 2 * GIB, "sm": 20}, {"pid": 72, "memory": GIB, "sm": 10}]
    node.play([{"uuid": gpu_id(0), "processes": [*processes, {"pid": 73, "memory": 5 * GIB, "sm": 50}]}])
    for pid, name in {71: "a", 72: "a", 73: "b"}.items():
        add_pod_process(node, pid, name, logged)
    kubelet.give(*(pod(name, f"{gpu_id(0)}::{at}") for at, name in enumerate(["a", "b", "idle"])))


def test_whole_gpus_have_dcgm_exporters_labels_in_its_order(node, kubelet):
    node.play([{"uuid": gpu_id(at)} for at in range(4)])
    kubelet.give(
        pod("train", gpu_id(0), gpu_id(2)),
        pod("nic", gpu_id(1), resource="example.com/nic"),
        pod("renamed", gpu_id(3), resource="example.com/h100"),
    )
    scrape = node.once(*kubelet.flags, "--nvidia-resource-names", "example.com/h100")
    assert pods(scrape) == {"0": "train", "1": None, "2": "train", "3": "renamed"}
    assert list(scrape.find(TEMPERATURE, gpu=0)[0][0])[-4:] == [
        "DCGM_FI_DRIVER_VERSION",
        "container",
        "namespace",
        "pod",
    ]
    assert scrape.by("gpu", "gpusleuth_gpu_workload_info", workload="ml/train") == {"0": 1, "2": 1}
    old = node.once(*kubelet.flags, "-o")
    assert old.value(TEMPERATURE, gpu=0, pod_name="train", pod_namespace="ml", container_name="main") == 61


@pytest.mark.parametrize(
    ("whole", "first", "second"),
    [
        (gpu_id(0), gpu_id(12, "MIG"), gpu_id(19, "MIG") + "::3"),
        # GKE goes by minor numbers, which the fake swaps.
        ("nvidia1/vgpu2", "nvidia0/gi2", "nvidia0/gi9/vgpu0"),
        (gpu_id(0), f"MIG-{gpu_id(1)}/2/0", f"MIG-{gpu_id(1)}/9/0"),
    ],
)
def test_mig_time_sliced_and_gke_ids(node, kubelet, whole, first, second):
    node.play([{"uuid": gpu_id(0)}, SLICED])
    kubelet.give(pod("whole", whole), pod("a", first, resource="nvidia.com/mig-3g.40gb"), pod("b", second))
    scrape = node.once(*kubelet.flags)
    assert scrape.value(TEMPERATURE, gpu=0, pod="whole") == 61
    assert pods(scrape, "GPU_I_ID") == {"2": "a", "9": "b"}


def test_amd_gpus_and_partitions(node, kubelet):
    node.add_amd_gpu(card=1, bus=0x05)
    split = node.add_amd_gpu(card=2, bus=0x15)
    node.write(split, {"current_compute_partition": "CPX", "current_memory_partition": "NPS1"})
    for at, location in enumerate([0x500, 0x1500, 0x1501, 0x1502]):
        properties = f"simd_count 152\nlocation_id {location}\ndomain 0\ndrm_render_minor {128 + at}\n"
        node.write(f"sys/class/kfd/kfd/topology/nodes/{at + 2}", {"gpu_id": f"10{at}", "properties": properties})
    node.write("sys/devices/platform/amdgpu_xcp_7/drm/renderD130", {"dev": ""})
    kubelet.give(
        pod("whole", "0000:05:00.0", resource="amd.com/gpu"),
        pod("first", "0000:15:00.0", resource="amd.com/cpx_nps1"),
        pod("second", "amdgpu_xcp_7", resource="amd.com/cpx_nps1"),
        dra_pod("third", "gpu.amd.com", "gpu-4-131"),
    )
    scrape = node.once(*kubelet.flags)
    assert scrape.value(TEMPERATURE, gpu=0, pod="whole") == 70
    assert pods(scrape, "GPU_I_ID", "gpusleuth_gpu_workload_info") == {"0": "first", "1": "second", "2": "third"}


def test_a_shared_gpu_is_split_by_process_and_credited_to_no_pod(node, kubelet):
    share_a_gpu(node, kubelet)
    scrape = node.once(*kubelet.flags)
    assert pods(scrape) == {"0": None}
    memory = scrape.by("workload", "gpusleuth_gpu_workload_memory_bytes")
    assert memory == {"ml/a": 3 * GIB, "ml/b": 5 * GIB, "ml/idle": 0}
    busy = scrape.by("workload", "gpusleuth_gpu_workload_utilization_ratio")
    assert busy == pytest.approx({"ml/a": 0.3, "ml/b": 0.5, "ml/idle": 0})
    assert scrape.value("gpusleuth_gpu_process_memory_bytes", pid=73, workload="ml/b") == 5 * GIB


def test_processes_that_cannot_be_placed_give_no_pod_a_false_zero(node, kubelet):
    share_a_gpu(node, kubelet, logged=False)
    scrape = node.once(*kubelet.flags)
    assert len(scrape.find("gpusleuth_gpu_workload_info")) == 3
    assert not scrape.find("gpusleuth_gpu_workload_memory_bytes")


def test_virtual_gpus_give_each_pod_a_copy(node, kubelet, api):
    share_a_gpu(node, kubelet, logged=False)
    for name in ("a", "b", "idle"):
        api.add_pod(name)
    scrape = node.once(*kubelet.flags, *api.flags, "--kubernetes-virtual-gpus")
    assert pods(scrape, "vgpu") == {"0": "a", "1": "b", "2": "idle"}
    assert scrape.by("pod", USED) == {"a": 3072, "b": 5120, "idle": 0, None: 40960}
    assert scrape.by("pod", "DCGM_FI_DEV_GPU_UTIL") == {"a": 30, "b": 50, "idle": 0, None: 87}


def test_a_pod_that_has_ended_but_is_still_listed_is_left_out(node, kubelet):
    node.play([{"uuid": gpu_id(0), "processes": [{"pid": 71, "memory": GIB}]}])
    add_pod_process(node, 71, "running")
    kubelet.give(pod("running", gpu_id(0)), pod("ended", gpu_id(0)))
    assert pods(node.once(*kubelet.flags)) == {"0": "running"}


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_dra_claims(node, kubelet, api, version):
    node.play([{"uuid": gpu_id(0)}, SLICED])
    kubelet.give(dra_pod("whole", "gpu.nvidia.com", "gpu-7"), dra_pod("part", "gpu.nvidia.com", "gpu-1-mig-19-4-1"))
    attributes = {
        "gpu-7": {"uuid": {"string": gpu_id(0)}},
        "gpu-1-mig-19-4-1": {"uuid": {"string": gpu_id(19, "MIG")}, "profile": {"string": "1g.10gb"}},
    }
    devices = [
        {"name": name} | ({"attributes": own} if version == "v1" else {"basic": {"attributes": own}})
        for name, own in attributes.items()
    ]
    slices = {"items": [{"spec": {"pool": {"name": "node-1"}, "devices": devices}}]}
    api.objects[f"/apis/resource.k8s.io/{version}/resourceslices"] = slices
    scrape = node.once(*kubelet.flags, *api.flags, "--kubernetes-enable-dra")
    assert scrape.value(TEMPERATURE, gpu=0, pod="whole", dra_claim_name="whole-gpu", dra_device_name="gpu-7") == 61
    assert scrape.value(TEMPERATURE, GPU_I_ID=9, pod="part", dra_mig_profile="1g.10gb") == 61
    assert "spec.nodeName%3Dnode-1" in api.requests[-1]


@pytest.mark.parametrize("is_privileged", [True, False])
def test_mig_instances_that_dra_makes_on_demand(node, kubelet, api, is_privileged):
    made = {"big": (2, "3g.40gb", 0), "left": (9, "1g.10gb", 4), "right": (7, "1g.10gb", 6)}
    instances, devices, claims = [], [], []
    for slot, (name, (number, profile, start)) in enumerate(made.items()):
        place = {"first_slice": start} if is_privileged else {}
        instances.append({"slot": slot, "id": number, "name": f"Fake MIG {profile}", **place})
        device = f"gpu-0-mig-{profile.replace('.', '')}-19-{start}"
        attributes = {"parentUUID": {"string": gpu_id(1)}, "profile": {"string": profile}}
        devices.append({"name": device, "attributes": attributes})
        claims.append(dra_pod(name, "gpu.nvidia.com", device))
    node.play([{"uuid": gpu_id(1), "mig": instances}])
    kubelet.give(*claims)
    slices = {"items": [{"spec": {"pool": {"name": "node-1"}, "devices": devices}}]}
    api.objects["/apis/resource.k8s.io/v1/resourceslices"] = slices
    scrape = node.once(*kubelet.flags, *api.flags, "--kubernetes-enable-dra")
    # Without their places, two instances of one profile cannot be told apart.
    wanted = {"2": "big", "9": "left", "7": "right"} if is_privileged else {"2": "big"}
    assert pods(scrape, "GPU_I_ID", "gpusleuth_gpu_workload_info") == wanted


def test_a_monitors_claim_on_all_gpus_makes_it_no_tenant(node, kubelet, api):
    node.play([{"uuid": gpu_id(0)}])
    monitor = dra_pod("agent", "gpu.nvidia.com", "gpu-0")
    monitor["containers"][0]["dynamic_resources"][0]["claim_name"] = "gpusleuth-nvidia-x7k2p-admin-gpus-9fq4d"
    kubelet.give(monitor, dra_pod("train", "gpu.nvidia.com", "gpu-0"))
    devices = [{"name": "gpu-0", "attributes": {"uuid": {"string": gpu_id(0)}}}]
    slices = {"items": [{"spec": {"pool": {"name": "node-1"}, "devices": devices}}]}
    api.objects["/apis/resource.k8s.io/v1/resourceslices"] = slices
    assert pods(node.once(*kubelet.flags, *api.flags, "--kubernetes-enable-dra")) == {"0": "train"}


def test_pod_labels_and_uid_are_asked_for_once_with_the_token_of_the_moment(node, kubelet, api):
    node.play([{"uuid": gpu_id(0)}, {"uuid": gpu_id(1)}])
    api.add_pod("train", {"app.kubernetes.io/name": 'l"m', "gpu": "big", "9lives": "x", "secret": "no"})
    api.add_pod("later")
    kubelet.give(pod("train", gpu_id(0)))
    wishes = ["--kubernetes-enable-pod-labels", "--kubernetes-enable-pod-uid"]
    agent = node.serve(
        "-c", 100, *kubelet.flags, *api.flags, *wishes, "--kubernetes-pod-label-allowlist-regex=^app,gpu,9"
    )
    labels = agent.until(lambda scrape: scrape.find(TEMPERATURE, pod_uid=uid_of("train"))).find(TEMPERATURE)[0][0]
    wanted = {"gpu": "0", "app_kubernetes_io_name": 'l\\"m', "pod_label_gpu": "big", "pod_label_9lives": "x"}
    assert wanted.items() <= labels.items()
    assert "secret" not in labels

    api.issue_token("second")
    kubelet.give(pod("train", gpu_id(0)), pod("later", gpu_id(1)))
    agent.until(lambda scrape: scrape.find(TEMPERATURE, pod_uid=uid_of("later")))
    assert len(api.requests) == 2


def test_an_api_server_that_refuses_costs_only_its_labels(node, kubelet, api):
    node.play([{"uuid": gpu_id(0)}])
    kubelet.give(pod("train", gpu_id(0)))
    api.objects["/api/v1/namespaces/ml/pods/train"] = 403
    agent = node.serve("-c", 100, *kubelet.flags, *api.flags, "--kubernetes-enable-pod-uid")
    assert pods(agent.until(lambda scrape: is_up(scrape, "api_server") == 0)) == {"0": "train"}
    assert "the service account needs the right to get pods" in agent.log()


def test_a_kubelet_that_is_absent_restarts_refuses_or_hangs_delays_nothing(node, kubelet):
    node.play([{"uuid": gpu_id(0)}])
    kubelet.stop()
    agent = node.serve("-c", 100, *kubelet.flags)
    assert pods(agent.until(lambda scrape: is_up(scrape, "kubelet") == 0 and scrape.ups() == "1")) == {"0": None}
    assert str(kubelet.socket) in agent.log()
    kubelet.give(pod("train", gpu_id(0)))
    kubelet.start()
    agent.until(lambda scrape: pods(scrape) == {"0": "train"})

    def keeps_labels(scrape):
        return pods(scrape) == {"0": "train"}

    kubelet.give(refuse="rejected by rate limit")
    agent.until(lambda scrape: is_up(scrape, "kubelet") == 0, keeps_labels)
    assert "rejected by rate limit" in agent.log()
    kubelet.give(hangs=True)
    time.sleep(1.5)
    node.play([{"uuid": gpu_id(0), "values": {"temperature": 70}}])
    # Far less than the 10 s for which the call waits.
    agent.until(lambda scrape: scrape.value(TEMPERATURE) == 70, keeps_labels, timeout=5)
    kubelet.stop()
    kubelet.give(pod("next", gpu_id(0)))
    kubelet.start()
    agent.until(lambda scrape: pods(scrape) == {"0": "next"} and is_up(scrape, "kubelet") == 1)


def test_a_reply_above_grpcs_usual_limit_is_read_and_an_absurd_one_refused(node, kubelet):
    node.play([{"uuid": gpu_id(0)}, {"uuid": gpu_id(1)}])
    kubelet.give(pod("big", *(f"{gpu_id(0)}::{at}" for at in range(110_000))), pod("last", gpu_id(1)))
    assert pods(node.once(*kubelet.flags)) == {"0": "big", "1": "last"}
    kubelet.give(pod("absurd", *["x" * 2**20] * 17))
    done = node.run("serve", "--once", *kubelet.flags)
    assert "larger than 16 MiB" in done.stderr
    assert TEMPERATURE in done.stdout


def test_dcgm_exporters_configuration_file_asks_a_kubelet_only_where_there_is_one(node, kubelet):
    node.play([{"uuid": gpu_id(0)}])
    kubelet.give(pod("train", gpu_id(0), resource="example.com/h100"))
    config = node.folder / "config.yml"
    config.write_text(f"""version: 2
metrics:
  - enrichment: {{kubernetes: auto, dra: auto, container: auto}}
sources:
  kubernetes: {{pod_resources_socket: {kubelet.socket}, additional_resource_names: [example.com/h100]}}
""")
    assert pods(node.once("--config-file", config)) == {"0": "train"}
    kubelet.stop()
    assert is_up(node.once("--config-file", config), "kubelet") is None


def test_a_gpu_that_is_lost_keeps_its_own_pods(node, kubelet):
    node.play([{"uuid": gpu_id(0)}, {"uuid": gpu_id(2)}, SLICED])
    kubelet.give(pod("on0", "nvidia1"), pod("on1", "nvidia0"), pod("part", gpu_id(19, "MIG")))
    agent = node.serve("-c", 100, *kubelet.flags)

    def holders(scrape):
        return pods(scrape, name="gpusleuth_gpu_workload_info")

    before = holders(agent.until(lambda scrape: len(holders(scrape)) == 3))
    node.play([{"state": "lost"}, {"uuid": gpu_id(2)}, SLICED | {"state": "lost"}])
    scrape = agent.until(lambda scrape: len(scrape.find("gpusleuth_finding", id="gpu.fell_off_bus")) == 2)
    assert holders(scrape) == before == {"0": "on0", "1": "on1", "2": "part"}
    assert scrape.by("workload", "gpusleuth_finding", id="gpu.fell_off_bus").keys() == {"ml/on0", "ml/part"}
    kubelet.give(pod("on1", "nvidia0"))
    agent.until(lambda scrape: holders(scrape) == {"1": "on1"})


def test_those_who_use_a_gpu_without_a_claim_neither_become_its_pod_nor_displace_it(node, kubelet):
    node.play([{"uuid": gpu_id(at), "processes": [{"pid": 71 + at, "memory": GIB}]} for at in range(2)])
    node.add_process(71, "python")
    add_pod_process(node, 72, "squatter")
    kubelet.give(pod("a", gpu_id(0)), pod("b", gpu_id(1)))
    scrape = node.once(*kubelet.flags)
    assert scrape.by("workload", "gpusleuth_gpu_process_memory_bytes") == {None: GIB, "ml/squatter": GIB}
    assert scrape.by("pod", "gpusleuth_gpu_workload_info", gpu=1).keys() == {"b", "squatter"}


def test_two_containers_of_one_pod_are_one_job(node, kubelet):
    node.play([{"uuid": gpu_id(0)}])
    both = pod("train", f"{gpu_id(0)}::0")
    both["containers"].append(pod("train", f"{gpu_id(0)}::1")["containers"][0] | {"name": "sidecar"})
    kubelet.give(both)
    assert node.once(*kubelet.flags).by("container", TEMPERATURE, pod="train") == {None: 61}


def test_a_split_gpu_is_billed_by_the_size_of_its_held_instances(node, kubelet):
    node.play([SLICED])
    kubelet.give(pod("a", gpu_id(12, "MIG")))
    agent = node.serve("-c", 100, "--price", 7, *kubelet.flags)
    agent.now(lambda now: now["cost"]["per_hour"] == {"working": 3, "wasted": 0, "free": 4})


@pytest.mark.slow
def test_pods_are_billed_by_the_chosen_labels_alone(node, kubelet, api):
    node.play([{"uuid": gpu_id(0)}, {"uuid": gpu_id(1)}])
    api.add_pod("train", {"example.com/Team": "red", "secret": "no"})
    api.add_pod("other")
    kubelet.give(pod("train", gpu_id(0)), pod("other", gpu_id(1)))
    agent = node.serve("-c", 100, *kubelet.flags, *api.flags, "--cost-labels", "example.com/Team")
    scrape = agent.until(lambda scrape: "red" in scrape.by("name", "gpusleuth_bill_dollars"))
    assert scrape.by("name", "gpusleuth_gpu_workload_owner_info", workload="ml/train") == {"red": 1}
    assert "secret" not in scrape.text
    assert "red" not in str(scrape.find(TEMPERATURE))
    groups = agent.api("bill")["months"][-1]["groups"]
    assert [row["name"] for row in groups["label_example_com_team"]][:2] == ["red", "(no example_com_team)"]
    assert groups["namespace"][0]["name"] == "ml"
