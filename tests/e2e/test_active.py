"""doctor --active on one node: the built-in probes on a fake libcuda, and stand-ins for the tools."""

import json
import signal
import tarfile
from pathlib import Path

import pytest

from harness import TOP, wait_for
from proving_ground import ProvingGround, command_lines, idle, is_alive

ALL_TOOLS = ("dcgmi", "nvbandwidth", "p2pBandwidthLatencyTest", "all_reduce_perf", "ib_write_bw")


@pytest.fixture
def ground(node):
    return ProvingGround(node)


def measured(report, test):
    return {one["place"]: one["value"] for one in report.json["hosts"][0]["measurements"] if one["test"] == test}


def probe_runs(ground):
    runs = ground.node.folder / "scenario.json.runs"
    return len(runs.read_text()) if runs.exists() else 0


def test_a_healthy_node_passes_every_layer_that_it_can_test_alone(ground):
    ground.install(*ALL_TOOLS)
    report = ground.test()
    assert (report.status, report.alarms) == (0, {})
    assert [name for name, status in report.layers.items() if status != "pass"] == ["nccl-multi", "app"]
    assert measured(report, "GPU memory") == {f"GPU {at}": 2600 for at in range(4)}
    assert set(measured(report, "host to GPU").values()) == {54}
    assert list(measured(report, "GPU to GPU").values()) == [375] * 12
    assert set(measured(report, "GPU to GPU, latency").values()) == {2}
    assert measured(report, "all_reduce busbw with NCCL_P2P_DISABLE=1") == {"4 ranks": 20}
    assert len(measured(report, "ib_write_bw from GPU memory in loopback")) == 4
    assert ground.calls("all_reduce")[0].startswith("all_reduce_perf -b 8 -e 1G -f 2 -g 4 on GPU-fake-0,")
    assert ground.calls("dcgmi") == ["dcgmi diag -r 1 on ", "dcgmi diag -r pcie on "]
    # Each NIC with the GPU on its own switch.
    assert {call[-1] for call in ground.calls("mlx5_2") if "use_cuda" in call} == {"2"}
    assert probe_runs(ground) == 3


def test_missing_tools_leave_their_layers_unchecked_and_say_where_to_get_them(ground):
    done = ground.node.run("doctor", "--active")
    assert done.returncode == 0
    text = " ".join(done.stdout.split())
    assert "nccl unchecked all_reduce_perf is not installed: get github.com/NVIDIA/nccl-tests" in text
    assert "rdma unchecked" in text
    assert "GPU to GPU 375.0 GB/s" in text
    assert "[3/3] p2p: peer-copies" in done.stderr


@pytest.mark.parametrize(
    ("cuda", "alarms", "layer", "runs"),
    [
        ({"1>3": 180, "3>1": 180}, {"p2p.low_bandwidth": "warning"}, "p2p", 4),
        ({f"{other}>2": 20 for other in (0, 1, 3)}, {"p2p.low_bandwidth@2": "critical"}, "p2p", 4),
        ({"0>1": {"latency": 49000}}, {"p2p.low_bandwidth": "warning"}, "p2p", 4),
        ({"host>2": 26}, {"pcie.low_bandwidth@2": "warning"}, "pcie", 4),
        ({f"{at}>host": 26 for at in range(4)}, {"pcie.low_bandwidth": "warning"}, "pcie", 4),
        ({"1>1": 800}, {"gpu.low_bandwidth@1": "warning"}, "gpu", 4),
        ({"3>3": "corrupt"}, {"gpu.corrupt_data@3": "critical"}, "gpu", 1),
        ({"host>1": "corrupt"}, {"gpu.corrupt_data@1": "critical"}, "pcie", 1),
        ({"0>2": "corrupt", "3>2": "corrupt"}, {"gpu.corrupt_data@2": "critical"}, "p2p", 3),
        ({"2>2": {"error": 214}}, {"gpu.ecc_uncorrectable@2": "critical"}, "gpu", 1),
        ({"1>1": {"error": 719}, "2>2": {"error": 719}}, {"gpu.driver_error@1": "critical"}, "gpu", 1),
        (
            {"1>1": 800, "again_from_run": 2, "again": {"start": {"error": 999}}},
            {"gpu.low_bandwidth@1": "warning"},
            "gpu",
            4,
        ),
        ({"start": {"error": 802}}, {"p2p.fabric_down": "critical"}, "p2p", 2),
    ],
)
def test_faults_of_the_built_in_copies(ground, cuda, alarms, layer, runs):
    ground.copies(cuda)
    report = ground.test()
    assert (report.alarms, report.json["suspect_layer"], probe_runs(ground)) == (alarms, layer, runs)


@pytest.mark.parametrize(
    ("cuda", "words"),
    [
        ({"1>2": "crash"}, "peer-copies crashed with signal 9"),
        ({"allocate": {"error": 2}}, "CUDA error 2"),
        ({"start": {"error": 100}}, "the start of CUDA: CUDA error 100"),
    ],
)
def test_a_probe_that_cannot_run_is_no_fault_of_the_node(ground, cuda, words):
    ground.copies(cuda)
    report = ground.test()
    assert (report.status, report.json["verdict"], report.alarms, report.layers["p2p"]) == (
        3,
        "unknown",
        {},
        "unchecked",
    )
    assert words in report.gaps
    assert ground.test("--fail-on", "warning").status == 0


def test_a_low_result_that_does_not_recur_is_not_reported(ground):
    ground.install("all_reduce_perf", "ib_write_bw")
    ground.copies({"1>3": 20, "again_from_run": 4, "again": {"1>3": 375, "0>1": 20}})
    ground.tell({"all_reduce": [90, 360], "mlx5_1": [100, 390]})
    report = ground.test()
    assert report.alarms == {}
    assert measured(report, "all_reduce busbw") == {"4 ranks": 360}


@pytest.mark.slow
def test_a_copy_that_hangs_twice_is_a_finding_and_leaves_no_process(ground):
    ground.copies({"2>2": "hang"})
    report = ground.test("--test-timeout", "2s")
    assert (report.alarms, probe_runs(ground)) == ({"gpu.hang@2": "critical"}, 2)
    assert not any(str(ground.node.root).encode() in line for line in command_lines())


def test_the_link_is_judged_as_it_is_under_load(ground):
    ground.copies({"host>1": 10, "1>host": 10}, gpu1=idle({"pcie_gen_loaded": 3}))
    assert ground.doctor().alarms == {}
    report = ground.test()
    assert report.alarms == {"pcie.speed_degraded@1": "warning"}
    assert "under load its link is Gen3 x16" in report.findings[0]["evidence"][0]["text"]


def test_slots_that_are_slow_by_design_raise_no_alarm(ground):
    ground.install("ib_write_bw")
    older = {"max_link_speed": "16.0 GT/s PCIe", "current_link_speed": "16.0 GT/s PCIe"}
    for at in range(4):
        ground.set(f"root{at}", **older)
        ground.set(f"switch{at}", current_link_speed="16.0 GT/s PCIe")
    ground.copies({path: 24 for at in range(4) for path in (f"host>{at}", f"{at}>host")})
    ground.tell({f"mlx5_{at}{memory}": 197 for at in range(4) for memory in ("", " gpu")})
    report = ground.test()
    assert (report.status, report.alarms) == (0, {})


def test_dcgmi_is_left_out_where_it_would_load_gpus_that_are_not_ours(ground):
    ground.install("dcgmi")
    ground.node.play([idle(), idle()])
    assert (
        "dcgmi would also put load on GPUs that are hidden from this process"
        in ground.node.run("doctor", "--active", "--dry-run").stdout
    )


def test_it_stops_at_the_first_layer_that_fails_unless_told_to_go_on(ground):
    ground.install("dcgmi", "all_reduce_perf")
    ground.tell({"dcgmi 1": "Fail - GPU: 2"})
    report = ground.test("--thorough")
    assert (report.status, report.alarms, report.layers["nccl"]) == (2, {"gpu.diag_failed@2": "critical"}, "unchecked")
    assert "the tests stopped at the gpu layer" in report.gaps
    assert len(ground.calls()) == 1
    assert ground.test("--thorough", "--keep-going").layers["nccl"] == "pass"
    assert ground.calls("-r 3")


@pytest.mark.parametrize(
    ("results", "alarms", "words"),
    [
        ({"all_reduce": 20}, {"nccl.fast_path_unused": "warning", "nccl.low_busbw": "critical"}, ""),
        ({"all_reduce control": 360, "all_reduce control via": "P2P/IPC"}, {}, "did not turn NCCL's fast path off"),
        ({"wrong": 8}, {"nccl.wrong_results": "critical"}, ""),
        ({"all_reduce": [150, "crash"]}, {"nccl.low_busbw": "warning"}, "all-reduce-again crashed"),
        ({"wrong": [0, "crash"]}, {}, "all-reduce crashed with signal 9"),
        ({"all_reduce": "crash"}, {}, "all-reduce crashed with signal 9"),
        ({"all_reduce": "say error while loading shared libraries"}, {}, "status 1: error while loading shared"),
        ({"mlx5_2": 335}, {"rdma.low_bandwidth": "warning"}, ""),
        ({"mlx5_2 gpu": 60}, {"rdma.low_bandwidth": "critical"}, ""),
        ({"mlx5_0 gpu server": "say Unsupported memory type"}, {}, "Unsupported memory type"),
    ],
)
def test_faults_that_the_tools_show(ground, results, alarms, words):
    ground.install("ib_write_bw" if "mlx5" in str(results) else "all_reduce_perf")
    ground.tell(results)
    report = ground.test()
    assert report.alarms == alarms
    assert words in report.gaps


def test_a_tools_numbers_are_turned_into_ours(ground):
    ground.install("nvbandwidth", "dcgmi")
    ground.tell({"host_to_device_memcpy_ce 0>2": 25})
    report = ground.test("--gpus", "1-3")
    assert report.alarms == {"pcie.low_bandwidth@3": "warning"}
    assert report.findings[0]["subject"]["pci"] == "0000:4a:00.0"
    assert ground.calls("dcgmi")[0].startswith("dcgmi diag -r 1 -i 1,2,3")


def test_gpus_in_use_are_refused_unless_forced(ground):
    ground.copies({"host>1": 5}, gpu1=idle({"gpu_util": 90}, processes=[{"pid": 71, "memory": 2**30}]))
    done = ground.node.run("doctor", "--active")
    assert (done.returncode, done.stdout, probe_runs(ground)) == (3, "", 0)
    assert "GPU 1 has process 71" in done.stderr
    assert ground.test("--fail-on", "critical").status == 0
    assert probe_runs(ground) == 0
    assert measured(ground.test("--gpus", "0,2"), "host to GPU").keys() == {"GPU 0", "GPU 2"}
    assert measured(ground.test(CUDA_VISIBLE_DEVICES="3"), "host to GPU").keys() == {"GPU 3"}
    forced = ground.test("--force")
    assert not any("low_bandwidth" in name for name in forced.alarms)
    assert "other work ran during the test, so its result is not reliable" in forced.gaps


def test_a_dry_run_prints_the_plan_and_runs_nothing(ground):
    ground.install(*ALL_TOOLS, "mpirun")
    done = ground.node.run("doctor", "--active", "--dry-run", "--peer", "admin@node-2")
    assert (done.returncode, ground.calls(), probe_runs(ground)) == (0, [], 0)
    for words in ("NCCL_IB_DISABLE=1", "all_reduce_perf -b 8 -e 1G -f 2 -g 4", "on node-2: ", "In all about 8 min"):
        assert words in done.stdout


def test_unknown_hardware_is_judged_by_its_siblings_and_a_baseline(ground):
    novel = idle(name="NVIDIA Z9")
    slow = {f"host>{at}": 30 for at in range(4)}
    baseline = ground.node.folder / "good.json"
    ground.copies(every=novel)
    assert ground.test("--save-baseline", baseline).status == 0
    assert json.loads(baseline.read_text())["figures"]["host to GPU: GPU 2"] == 54

    ground.copies(slow, every=novel)
    assert ground.test().alarms == {}
    report = ground.test("--baseline", baseline)
    assert report.alarms == {f"pcie.low_bandwidth@{at}": "warning" for at in range(4)}
    assert "compared with 54.0 in the baseline" in report.findings[0]["summary"]

    ground.copies({"host>1": 30}, every=novel)
    done = ground.node.run("doctor", "--active", "--save-baseline", baseline)
    assert (done.returncode, "healthy" in done.stderr, "pcie.low_bandwidth" in done.stdout) == (3, True, True)
    assert json.loads(baseline.read_text())["figures"]["host to GPU: GPU 1"] == 54
    ground.copies()
    assert "the baseline is for other GPUs: NVIDIA Z9" in ground.test("--baseline", baseline).gaps


def test_a_baseline_of_the_first_format_judges_saved_output(node):
    saved = node.folder / "probe.txt"
    saved.write_text("Probing 1 of 1 GPUs through CUDA\nGPU 0 is a NVIDIA Z9\nhost to GPU 0: 44.0 GB/s\n")
    done = node.run("doctor", saved, "--baseline", TOP / "tests/fixtures/baseline-1.json")
    assert (done.returncode, "44.0 GB/s, compared with 54.0 in the baseline" in done.stdout) == (1, True)


def test_amd_gpus_get_rccl_tests(node):
    ground = ProvingGround(node, count=1)
    node.play([])
    for card in (1, 2):
        node.write(node.add_amd_gpu(card, bus=0x60 + card, used=2**20), {"gpu_busy_percent": "0\n"})
    ground.install("all_reduce_perf")
    assert "the built-in copies need CUDA" in ground.test("--keep-going").gaps
    assert ground.calls()[0] == "all_reduce_perf -b 8 -e 1G -f 2 -g 2 on 0,1"


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, "--timeout=12s", "--test-timeout=2s"])
def test_no_ending_leaves_a_process_behind(ground, ending):
    ground.install("all_reduce_perf")
    ground.tell({"all_reduce": "hang"})
    doctor = ground.start(*[ending] * isinstance(ending, str))
    wait_for(ground.hanging)
    if not isinstance(ending, str):
        doctor.send_signal(ending)
    report = " ".join(doctor.communicate(timeout=60)[0].split())
    wait_for(lambda: not any(map(is_alive, ground.hanging())), timeout=10)
    status, words = {
        signal.SIGINT: (130, "the tests were interrupted"),
        signal.SIGKILL: (-9, ""),
        "--timeout=12s": (3, "--timeout left no time"),
        "--test-timeout=2s": (1, "the test hangs [nccl.timeout]"),
    }[ending]
    assert (doctor.returncode, words in report) == (status, True), report


def test_raw_outputs_go_into_the_bundle_and_read_like_any_paste(ground):
    def collect(*arguments):
        path = ground.node.run("collect", "-o", ground.node.folder / "b.tar.gz", *arguments).stdout.strip()
        with tarfile.open(path) as archive:
            return {Path(entry.name).name: archive.extractfile(entry).read() for entry in archive}

    def alarms(name):
        done = ground.node.run("doctor", "--json", ground.node.folder / name)
        return [finding["id"] for finding in json.loads(done.stdout)["findings"] if finding["severity"] != "info"]

    ground.copies({"1>3": 100})
    ground.test()
    (ground.node.folder / "raw.txt").write_bytes(collect()["peer-copies-again.txt"])
    assert (alarms("raw.txt"), alarms("b.tar.gz")) == (["p2p.low_bandwidth"], [])
    assert "host-copies.txt" in collect("--active", "--redact")
    assert alarms("b.tar.gz") == ["p2p.low_bandwidth"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--peer", "n2"], "--peer goes with --active"),
        (["--active", "-"], "is for the live node"),
        (["--active", "--peer=-oProxyCommand=x"], "is not one host's name"),
        (["--active", "--peer", "n2", "--launcher", "rsh"], "'rsh' is not one of: ssh mpirun srun"),
        (["--active", "--gpus", "9"], "this node has no GPU '9'"),
        (["--active", "--nics", "mlx5_9"], "no active RDMA port 'mlx5_9'"),
        (["--active", "--tool", "dcgmi=/no/such"], "/no/such is not an executable program"),
        (["--active", "--baseline", "/dev/null"], "/dev/null is not a complete baseline"),
        (["--save-baseline", "x"], "goes with --active or with the saved output of tests"),
    ],
)
def test_bad_usage_names_its_cause(ground, arguments, words):
    done = ground.node.run("doctor", *arguments)
    assert (done.returncode, done.stdout, words in done.stderr) == (3, "", True), done.stderr
