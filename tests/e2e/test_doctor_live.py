"""doctor on a live node, whose GPUs and kernel files are fake."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import BINARY
from machines import acs_config, gpu


def test_a_sound_node_passes_what_can_be_seen_passively(server):
    report = server.doctor("--expect-gpus", 4)
    assert (report.status, report.json["verdict"], report.findings) == (0, "healthy", [])
    assert {name for name, status in report.layers.items() if status == "pass"} >= {"gpu", "pcie", "p2p", "rdma", "gdr"}
    assert report.json["next"] == {
        "layer": "nccl",
        "command": "gpusleuth doctor --active",
    }
    text = server.node.run("doctor", "-v").stdout
    assert "mlx5_2/1 ACTIVE InfiniBand 400 Gb/s is ib2" in text
    assert "GPU1 NV18 X NV18 NV18 PHB PIX PHB PHB 0" in " ".join(text.split())


@pytest.mark.parametrize(
    ("fault", "alarms"),
    [
        (gpu(state="lost"), {"gpu.fell_off_bus@2": "critical"}),
        (gpu({"temperature": 88, "clock_events": 0x20}), {"gpu.hot@2": "warning", "gpu.thermal_throttle@2": "warning"}),
        (gpu({"clock_events": 0x88}), {"gpu.hw_slowdown@2": "critical"}),
        (gpu({"sm_clock": 345, "gpu_util": 100}), {"gpu.clock_stuck@2": "warning"}),
        (gpu({"pcie_gen": 3}), {"pcie.speed_degraded@2": "warning"}),
        (gpu({"pcie_gen": 1, "gpu_util": 0}), {}),
        (gpu({"pcie_width": 8}), {"pcie.width_degraded@2": "warning"}),
        (gpu({"nvlink_down": 5}), {"p2p.link_down@2": "critical"}),
        (gpu({"fabric_state": 2}), {"p2p.fabric_down": "critical"}),
        (gpu({"p2p_read_status": 5}), {"p2p.unsupported": "warning"}),
        (gpu(fields={"RETIRED_SBE": 40, "RETIRED_DBE": 24}), {"gpu.row_remap_failed@2": "warning"}),
        (gpu(fields={"REMAPPED_PENDING": 1}), {"gpu.row_remap_pending@2": "warning"}),
        (gpu(fields={"GET_GPU_RECOVERY_ACTION": 1}), {"gpu.reset@2": "critical"}),
    ],
)
def test_a_fault_that_the_driver_shows(server, fault, alarms):
    server.play(gpu2=fault)
    report = server.doctor()
    found = {name.partition("@")[0] + "@2" if "fell" in name else name: level for name, level in report.alarms.items()}
    assert found == alarms


@pytest.mark.parametrize(
    ("device", "files", "alarms"),
    [
        ("switch1", {"current_link_width": "4"}, {"pcie.width_degraded": "warning"}),
        ("switch1", {"current_link_speed": "8.0 GT/s PCIe"}, {"pcie.speed_degraded": "warning"}),
        ("nic1", {"current_link_speed": "16.0 GT/s PCIe"}, {"pcie.speed_degraded": "warning"}),
        ("gpu1", {"config": b"\xff" * 64}, {"gpu.fell_off_bus@1": "critical"}),
        ("gpu_port1", {"config": acs_config(redirects=True)}, {"gdr.acs_redirect@1": "warning"}),
        ("port1", {"state": "1: DOWN", "phys_state": "2: Polling"}, {"rdma.port_down": "warning"}),
        ("port1", {"rate": "200 Gb/sec (2X NDR)"}, {"rdma.rate_degraded": "warning"}),
    ],
)
def test_a_fault_that_the_kernel_shows(server, device, files, alarms):
    server.set(device, **files)
    assert server.doctor().alarms == alarms


def test_a_tree_copied_without_links_gives_the_same(server):
    server.set("switch1", current_link_width="4")
    copy = server.node.folder / "copy"
    shutil.copytree(server.node.root, copy, ignore=shutil.ignore_patterns("bus", "class"))
    for folder in server.devices.values():
        if (server.node.root / folder / "class").exists():
            shutil.copy(server.node.root / folder / "class", copy / folder)
    assert server.doctor("--root", copy).alarms == {"pcie.width_degraded": "warning"}


def test_a_gpu_that_the_driver_lacks_is_missing_unless_a_container_hides_it(server):
    server.play(count=3)
    report = server.doctor()
    assert report.alarms == {"gpu.missing": "critical"}
    assert report.findings[0]["subject"]["pci"] == f"0000:{server.buses[3]:02x}:00.0"
    server.node.write("", {".dockerenv": "", "dev/nvidia0": "", "dev/nvidia1": "", "dev/nvidia2": ""})
    report = server.doctor()
    assert report.alarms == {}
    assert "cannot be opened from here" in report.gaps
    assert [server.doctor("--expect-gpus", count).status for count in (4, 5)] == [0, 2]


def test_links_that_are_down_just_after_boot_are_no_alarm(server):
    server.play(gpu2=gpu({"nvlink_down": 5, "fabric_state": 2}))
    server.set("port1", state="1: DOWN")
    server.node.write("proc", {"uptime": "45.0 1.0\n"})
    assert server.doctor().alarms == {}


def test_fabric_manager_is_missed_only_where_processes_can_be_seen(server):
    server.node.play([gpu({"fabric_state": 0})] * 4)
    server.add_device("nvswitch", ["0000:00:1c.0"], "0x10de", "0x068000", "nvidia-nvswitch")
    assert server.doctor().alarms == {}
    server.node.write("proc", {"2/comm": "kthreadd\n"})
    assert server.doctor().alarms == {"p2p.fabric_down": "critical"}
    server.play()
    assert server.doctor().alarms == {"p2p.fabric_down": "warning"}
    server.node.write("proc", {"900/comm": "nv-fabricmanage\n"})
    assert server.doctor().alarms == {}


def test_gpudirect_needs_the_module_or_dma_buf(server):
    server.node.write("proc", {"modules": "nvidia 1 1 - Live\n"})
    assert server.doctor().alarms == {}
    server.node.write(
        "proc", {"driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.15\n"}
    )
    assert server.doctor().alarms == {}
    server.node.write("proc", {"driver/nvidia/version": "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86.15\n"})
    assert server.doctor().alarms == {"gdr.disabled": "warning"}


@pytest.mark.parametrize(("parent", "alarms"), [("torchrun", {"gpu.idle_ranks@0": "warning"}), ("bash", {})])
def test_one_rank_works_while_the_others_idle(server, parent, alarms):
    server.node.play(
        [gpu({"gpu_util": 0 if n else 99}, processes=[{"pid": 500 + n, "memory": 2**31}]) for n in range(4)]
    )
    stat = {f"{500 + n}/stat": f"{500 + n} (py thon) S 400 {'0 ' * 30}" for n in range(4)}
    server.node.write("proc", stat | {"400/comm": parent})
    assert server.doctor().alarms == alarms


def test_an_event_counts_until_it_is_acknowledged_and_again_when_it_recurs(server):
    server.xid(1, "74, NVLink: fatal error detected on link 2")
    server.set("port0", state="1: DOWN")
    assert server.doctor().alarms == {"gpu.xid@1": "critical", "rdma.port_down": "warning"}
    for arguments in (["--ack"], []):
        report = server.doctor(*arguments)
        assert report.alarms == {"rdma.port_down": "warning"}
        assert report.findings[-1]["ended"].startswith("acknowledged at")
    server.xid(1, "74, NVLink: fatal error detected on link 2")
    assert "gpu.xid@1" in server.doctor().alarms
    server.doctor("--ack")
    server.node.write("proc", {"sys/kernel/random/boot_id": "two\n"})
    assert "gpu.xid@1" in server.doctor().alarms


def test_an_event_ends_with_its_job_or_with_a_reset(server):
    job = {"processes": [{"pid": 77, "memory": 2**30}]}
    server.play(gpu1=gpu(**job))
    server.xid(1, "94, pid=77, name=train, Contained: SM (0x1)")
    server.xid(3, "119, Timeout waiting for RPC")
    assert server.doctor().alarms == {"gpu.xid@1": "warning", "gpu.xid@3": "critical"}
    server.play(gpu1=gpu({"memory_used": 0}), gpu3=gpu(fields={"TOTAL_ENERGY_CONSUMPTION": 90000}))
    report = server.doctor()
    assert report.status == 0
    assert {finding["ended"] for finding in report.findings} == {"the job has ended", "the GPU was reset"}


def test_counters_are_judged_by_growth_between_runs(server):
    server.play(gpu0=gpu({"pcie_replays": 5_000_000}))
    assert server.doctor().alarms == {}
    server.play(gpu0=gpu({"pcie_replays": 5_004_000}))
    server.set("port2", **{"counters/link_downed": "5"})
    assert server.doctor().alarms == {"pcie.replays@0": "warning", "rdma.link_errors": "warning"}
    assert server.doctor().alarms == {}


def test_a_counter_that_grows_during_the_first_run_is_seen(server):
    server.play(gpu0=gpu(fields={"NVLINK_ERROR_DL_CRC": {"rate": 5000}}))
    assert server.doctor().alarms == {"p2p.link_errors@0": "warning"}


def test_a_gate_fails_for_findings_alone(server):
    gate = ["--fail-on", "critical"]
    server.set("port0", state="1: DOWN")
    assert [server.doctor(*flags).status for flags in ([], gate, ["--fail-on", "warning"])] == [1, 0, 1]
    server.date_xids_a_day_back()
    server.xid(1, "79, GPU has fallen off the bus.")
    assert server.doctor(*gate).status == 2
    assert server.doctor(*gate, "--since", "1h").status == 0
    assert server.doctor(*gate, "--ignore", "gpu.xid:79@1").status == 0
    assert server.doctor(*gate, "--ignore", "gpu.xid:79@0", "--ignore", "gpu.xid:48").status == 2


def test_a_gate_passes_where_nothing_can_be_checked(server):
    server.play(scenario={"init_error": 4})
    shutil.rmtree(server.node.root / "sys")
    blocked = ["--data-dir", "/proc/none", "--report", "/proc/none/report.md", "--pid", 999999]
    report = server.doctor("--fail-on", "warning", *blocked)
    assert (report.status, report.json["verdict"]) == (0, "unknown")
    assert server.doctor().status == 3


@pytest.mark.parametrize(
    ("scenario", "changed", "alarm"),
    [
        ({"init_hangs": True}, {}, "gpu.driver_error"),
        ({"init_error": 18}, {}, "gpu.driver_error"),
        ({}, {"gpu2": gpu(state="hang_forever", only_in="nvmlDeviceGetPowerUsage")}, "gpu.hang@2"),
        ({"global_lock": True}, {"gpu2": gpu(state="hang_forever", only_in="nvmlDeviceGetPowerUsage")}, "gpu.hang@2"),
    ],
)
@pytest.mark.slow
def test_a_driver_that_does_not_answer_is_critical_within_the_timeout(server, scenario, changed, alarm):
    server.play(scenario=scenario, **changed)
    report = server.doctor("--fail-on", "critical", "--timeout", "4s")
    assert (report.status, report.alarms) == (2, {alarm: "critical"})


def test_a_kernel_file_that_never_answers_is_no_fault(server):
    (server.node.root / server.devices["nic1"] / "numa_node").unlink()
    os.mkfifo(server.node.root / server.devices["nic1"] / "numa_node")
    report = server.doctor("--fail-on", "warning", "--timeout", "2s")
    assert report.status == 0
    assert "/sys did not answer" in report.gaps


def test_a_card_that_needs_the_open_module_is_no_broken_card(server):
    server.log(
        r"NVRM: The NVIDIA GPU 0000:ee:00.0 (PCI ID: 10de:2bb1)\x0a"
        "NVRM: installed in this system requires use of the NVIDIA open kernel modules."
    )
    server.log("NVRM: GPU 0000:ee:00.0: RmInitAdapter failed! (0x22:0x56:890)")
    bundle = server.node.root / "bundle.tar.gz"
    assert server.node.run("collect", "-o", bundle).returncode == 0
    for report in (server.doctor(), server.doctor(bundle)):
        assert [(finding["id"], finding["remedy"]) for finding in report.findings] == [
            ("gpu.driver_error", "configure")
        ]
        assert "nvidia-open" in report.findings[0]["action"]


def test_a_card_that_is_kept_for_a_guest_raises_no_alarm(server):
    server.log("NVRM: GPU 0000:ee:00.0 is already bound to vfio-pci.")
    server.log("NVRM: The NVIDIA probe routine was not called for 1 device(s).")
    report = server.doctor()
    assert (report.status, [finding["severity"] for finding in report.findings]) == (0, ["info"])
    agent = server.node.serve("-c", 100, "--cpu-budget", 50)
    scrape = agent.until(lambda scrape: scrape.find("gpusleuth_finding") and scrape.ups() == "1111")
    assert (scrape.alarms(), scrape.find("gpusleuth_gpu_driver_events_total")) == ({}, [])


def close_kernel_log(server):
    """For doctor alone: an agent keeps the one that it has open."""
    (server.node.root / "dev/kmsg").unlink()
    (server.node.root / "dev/kmsg").mkdir()
    server.node.install(
        "journalctl", "#!/bin/sh\necho 'No journal files were opened due to insufficient permissions.'\nexit 1\n"
    )


def test_without_the_kernel_log_the_journal_is_asked(server):
    close_kernel_log(server)
    report = server.doctor()
    assert report.alarms == {}
    assert "Xids and amdgpu's events are unchecked" in report.gaps
    line = f"[  50.000000] dgx-17 kernel: NVRM: Xid (PCI:0000:{server.buses[2]:02x}:00): 62, halt"
    server.node.install("journalctl", f"#!/bin/sh\necho '{line}'\n")
    assert server.doctor().alarms == {"gpu.xid@2": "critical"}
    server.doctor("--ack")
    assert server.doctor().alarms == {}


def test_without_the_journal_the_agent_is_asked(server):
    server.xid(2, "62, halt")
    server.xid(1, "145, RLW_REMAP Nonfatal XC0 i0 Link 02")
    agent = server.node.serve("-c", 200)
    agent.until(lambda scrape: scrape.find("gpusleuth_finding", code=62))
    close_kernel_log(server)
    assert server.doctor("--agent", agent.address).alarms == {"gpu.xid@2": "critical"}


@pytest.mark.slow
def test_the_agent_exports_findings_that_clear_with_the_fault(server):
    agent = server.node.serve("-c", 100, "--cpu-budget", 50, "--expect-gpus", 4)

    def until(wanted):
        def alarms(scrape):
            return {labels["id"] for labels, _ in scrape.find("gpusleuth_finding") if labels["severity"] != "info"}

        return agent.until(
            lambda scrape: scrape.value("gpusleuth_layer_status", layer="rdma") is not None and alarms(scrape) == wanted
        )

    agent.watch(1, lambda scrape: not scrape.find("gpusleuth_finding"))
    assert until(set()).by("layer", "gpusleuth_layer_status") == dict.fromkeys(["gpu", "pcie", "p2p", "rdma", "gdr"], 0)
    server.play(gpu1=gpu({"clock_events": 0x88}))
    server.set("port1", state="1: DOWN")
    server.xid(0, "74, NVLink")
    scrape = until({"gpu.hw_slowdown", "rdma.port_down", "gpu.xid"})
    assert scrape.value("gpusleuth_finding", id="rdma.port_down", severity="warning", subject="mlx5_1/1") == 1
    assert [scrape.value("gpusleuth_layer_status", layer=layer) for layer in ("gpu", "rdma", "app")] == [2, 1, None]
    server.play()
    server.set("port1", state="4: ACTIVE")
    until({"gpu.xid"})
    server.doctor("--ack")
    until(set())


def test_the_shells_variables_toolkit_and_pytorch(server):
    node = server.node
    torch = "class cuda:\n    device_count = staticmethod(lambda: 1)\n__version__ = '2.9.0+cu990'\n"
    node.write("site/torch", {"__init__.py": torch, "version.py": "__version__ = '2.9.0+cu990'\ncuda = '99.0'\n"})
    node.install("nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'\n")
    report = server.doctor("--python", sys.executable, PYTHONPATH=str(node.root / "site"), CUDA_LAUNCH_BLOCKING="1")
    assert report.alarms == dict.fromkeys(["nccl.debug_env", "app.hidden_gpus", "app.cuda_mismatch"], "warning")
    assert report.json["hosts"][0]["facts"]["app"]["toolkit_cuda"] == "11.8"
    assert server.doctor(ROCR_VISIBLE_DEVICES="0,1").alarms == {"app.hidden_gpus": "warning"}
    assert "cannot run no-such-python" in node.run("doctor", "--python", "no-such-python").stderr


def test_a_pytorch_that_is_slow_to_load_is_not_waited_for(server):
    server.node.install("python3", "#!/bin/sh\necho 'torch version: 2.4.0+cu121'\nexec sleep 600\n")
    report = server.doctor()
    assert (report.status, report.json["hosts"][0]["facts"]["app"]["torch_cuda"]) == (0, "12.1")
    assert "--python python3 to wait" in report.gaps


def test_a_running_jobs_own_variables_and_limits(server):
    command = ["sh", "-c", "ulimit -l 64; echo ready; read -r line"]
    env = {"NCCL_IB_DISABLE": "1", "HF_TOKEN": "hf_secret", "PATH": "/usr/bin:/bin"}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            # Its capabilities are left out, since they would lift the limit for root.
            files = {name: open(f"/proc/{job.pid}/{name}", "rb").read() for name in ("environ", "limits")}  # noqa: SIM115
            server.node.write(f"proc/{job.pid}", files | {"mounts": "shm /dev/shm tmpfs rw,nosuid,size=65536k 0 0\n"})
            report = server.doctor("--pid", job.pid, CUDA_LAUNCH_BLOCKING="1")
            real = server.doctor("--pid", job.pid, "--root", "/").json["hosts"][0]["facts"]["app"]
        finally:
            job.kill()
    assert report.alarms == dict.fromkeys(["nccl.debug_env", "app.memlock_low", "app.shm_small"], "warning")
    assert real["variables"] == {"NCCL_IB_DISABLE": "1"}
    assert real["shm_bytes"] == shutil.disk_usage("/dev/shm").total
    assert "there is no process 999999" in server.node.run("doctor", "--pid", 999999).stderr


def test_amd_gpus_are_judged_too(node):
    node.add_amd_gpu(0, 0x05)
    device = node.add_amd_gpu(1, 0x26)
    (device / "hwmon/hwmon1/temp2_input").write_text("112000\n")
    node.write("dev", {"kmsg": "3,1,1000000,-;amdgpu 0000:05:00.0: amdgpu: GPU reset(2) failed\n"})
    done = node.run("doctor", "--fail-on", "critical")
    assert done.returncode == 2
    assert "GPU 0 (0000:05:00.0): a reset failed" in done.stdout
    assert "GPU 1 (0000:26:00.0): it is at 112 C" in done.stdout


def test_a_probe_leaves_no_process_for_others_to_reap(server):
    adopt = (
        "import ctypes, os, subprocess, sys; ctypes.CDLL(None).prctl(36, 1); subprocess.run(sys.argv[1:]); os.wait()"
    )
    command = [sys.executable, "-c", adopt, BINARY, "doctor", "--fail-on", "critical"]
    done = subprocess.run(command, env=server.node.env, capture_output=True, text=True, check=False)
    assert done.stdout.startswith("HEALTHY")
    assert "ChildProcessError" in done.stderr


def test_a_storage_card_does_not_hide_a_compute_port_that_is_down(server):
    server.add_device("storage", ["0000:00:1e.0"], "0x15b3", "0x020700", "mlx5_core")
    card = server.node.root / "sys/class/infiniband/mlx5_4"
    shutil.copytree(card.with_name("mlx5_0"), card, ignore=shutil.ignore_patterns("device", "sys_image_guid"))
    (card / "device").symlink_to(server.node.root / server.devices["storage"])
    server.set("port3", state="1: DOWN")
    assert server.doctor().alarms == {"rdma.port_down": "warning"}


def test_a_card_without_its_device_and_a_fabric_that_is_all_down(server):
    shutil.move(server.node.root / "sys/class/infiniband/mlx5_3", server.node.folder)
    assert "it has no RDMA device" in server.doctor().findings[0]["summary"]
    shutil.move(server.node.folder / "mlx5_3", server.node.root / "sys/class/infiniband")
    for index in range(4):
        server.set(f"port{index}", state="1: DOWN")
    assert server.doctor().alarms == {"rdma.port_down": "warning"}


def test_the_acs_setting_that_connectx_8_needs_is_no_fault(server):
    for name, control in {"nic_port1": 0x19, "gpu_port1": 0x15}.items():
        config = bytearray(acs_config(redirects=False))
        config[0x14E] = control
        server.set(name, config=bytes(config))
    assert server.doctor().alarms == {}


def test_what_the_kernel_has_overwritten_is_sought_in_the_journal(server):
    server.node.write("dev", {"kmsg": "6,812345,89000000000,-;cni0: port 3(veth1) entered forwarding state\n"})
    server.node.install("journalctl", "#!/bin/sh\nexit 1\n")
    assert "has overwritten" in server.doctor().gaps
    line = f"[  50.000000] dgx-17 kernel: NVRM: Xid (PCI:0000:{server.buses[2]:02x}:00): 62, halt"
    server.node.install("journalctl", f"#!/bin/sh\necho '{line}'\n")
    assert server.doctor().alarms == {"gpu.xid@2": "critical"}


def test_a_workstation_with_a_screen_and_an_integrated_gpu(server):
    screen = {"processes": [{"pid": 900, "memory": 4 << 20, "graphics": True}]}
    server.node.play([gpu({"gpu_util": 0 if index else 99}, **screen) for index in range(4)])
    server.node.add_amd_gpu(1, 0x7A, used=20 << 20, total=512 << 20)
    assert server.doctor(CUDA_VISIBLE_DEVICES="0,1,2,3").alarms == {}
    assert server.doctor("--expect-gpus", 5).status == 2


def test_a_gpu_that_left_the_bus_since_the_last_run(server):
    server.doctor()
    server.play(count=3)
    (server.node.root / "sys/bus/pci/devices" / server.devices["gpu3"].rpartition("/")[2]).unlink()
    shutil.rmtree(server.node.root / server.devices["gpu3"])
    assert server.doctor().alarms == {"gpu.missing": "critical"}


def test_a_gate_does_not_judge_its_own_setting(server):
    assert server.doctor("--fail-on", "warning", CUDA_LAUNCH_BLOCKING="1").status == 0


def test_a_link_in_the_state_folder_is_replaced_and_not_followed(server):
    server.xid(0, "48, An uncorrectable double bit error")
    server.doctor("--ack")
    other = server.node.folder / "precious"
    other.write_text("kept")
    saved = list((server.node.folder / "state").glob("*.json"))
    for file in saved:
        file.unlink()
        file.symlink_to(other)
    server.doctor("--ack")
    assert other.read_text() == "kept"
    assert [file.is_symlink() for file in saved] == [False, False]
