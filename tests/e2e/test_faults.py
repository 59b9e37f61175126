"""GPUs and drivers that fail under a running agent.

How soon a fault shows is checked by the agent's own snapshot times, with room for a busy test machine.
The exact figures are bench/detection.py's.
"""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import h100s, wait_for

pytestmark = pytest.mark.slow


def serve_healthy(node, count=8, interval=1000, **scenario):
    node.play(h100s(count), **scenario)
    agent = node.serve("-c", interval)
    agent.until(lambda scrape: scrape.ups() == "1" * count)
    return agent


def only_down(gpu):
    return lambda scrape: "0" not in scrape.ups()[:gpu] + scrape.ups()[gpu + 1 :]


def none_down(scrape):
    return "0" not in scrape.ups()


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize(
    ("state", "lock", "reason"),
    [
        ("lost", False, "lost"),
        (999, False, "failing"),
        ("hang", False, "hung"),
        ("hang_forever", False, "hung"),
        ("hang_forever", True, "hung"),
        ("crash", False, "crashes_driver"),
    ],
)
def test_one_gpu_fails_and_comes_back_while_the_others_go_on(node, state, lock, reason):
    agent = serve_healthy(node, global_lock=lock)
    broken_at = time.time()
    node.play(h100s(8, gpu3={"state": state}), global_lock=lock)
    scrape = agent.until(lambda scrape: scrape.ups()[3] == "0", only_down(3))
    assert scrape.value("gpusleuth_snapshot_timestamp_seconds") - broken_at < 2 + 1
    assert scrape.dcgm_names(gpu=3) == set()
    assert scrape.value("gpusleuth_gpu_down", gpu=3, UUID="GPU-fake-3", reason=reason) == 1

    warmer = {"values": {"temperature": 75}}
    node.play([{"state": state} if gpu == 3 else warmer for gpu in range(8)], global_lock=lock)
    agent.until(lambda scrape: list(scrape.by("gpu", "DCGM_FI_DEV_GPU_TEMP").values()) == [75] * 7, only_down(3))
    agent.watch(2.5, lambda scrape: scrape.ups() == "11101111")

    node.play(h100s(8), global_lock=lock)
    agent.until(lambda scrape: scrape.value("DCGM_FI_DEV_GPU_TEMP", gpu=3) == 61, only_down(3))
    assert agent.scrape().ups() == "11111111"


def test_a_long_interval_and_a_short_counters_file_do_not_hide_a_fault(node):
    node.play(h100s(2))
    agent = node.serve("-c", 600000, "-f", "100")
    agent.until(lambda scrape: scrape.ups() == "11")
    node.play(h100s(2, gpu1={"state": "lost", "xids": [{"code": 79}]}))
    agent.until(lambda scrape: scrape.ups() == "10", timeout=10)
    agent.until(lambda scrape: scrape.value("gpusleuth_gpu_xid_errors_total", gpu=1, code=79) == 1, timeout=10)


def test_a_hang_among_slow_calls_under_one_lock_gets_no_innocent_gpu_blamed(node):
    slow = {"delay_ms": 90, "only_in": "nvmlDeviceGetFieldValues"}
    node.play([slow] * 4, global_lock=True)
    agent = node.serve("-c", 1000, "--hang-timeout", "2s")
    agent.until(lambda scrape: scrape.ups() == "1111")
    node.play([slow, slow, {"state": "hang_forever", "only_in": "nvmlGpmSampleGet"}, slow], global_lock=True)
    agent.until(lambda scrape: scrape.ups() == "1101", only_down(2), timeout=60)


def test_a_gpu_that_hangs_from_the_start(node):
    node.play(h100s(3, gpu0={"state": "hang_forever"}), global_lock=True)
    node.serve("-c", 1000).until(lambda scrape: scrape.ups() == "011", only_down(0))
    assert node.once("-c", 1000).ups() == "011"


def test_slow_calls_are_no_fault(node):
    agent = serve_healthy(node, count=4)
    node.play(h100s(4, gpu1={"delay_ms": 200}, gpu2={"values": {"temperature": 70}}))
    agent.until(lambda scrape: scrape.value("DCGM_FI_DEV_GPU_TEMP", gpu=2) == 70, timeout=5)
    scrape = agent.watch(6, lambda scrape: scrape.ups() == "1111")
    assert scrape.value("DCGM_FI_DEV_GPU_TEMP", gpu=1) == 61
    assert scrape.value("gpusleuth_helper_restarts_total", cause="hang") == 0


@pytest.mark.parametrize("call", ["nvmlDeviceGetInforomImageVersion", "nvmlDeviceGetPcieReplayCounter"])
def test_a_call_outside_the_core_group_may_take_seconds(node, call):
    node.play([{"delay_ms": 1300, "only_in": call}])
    agent = node.serve("-c", 1000)
    agent.until(lambda scrape: scrape.ups() == "1", none_down)
    agent.watch(3, none_down)


def test_a_slow_start_after_one_gpu_hangs_does_not_take_the_others_down(node):
    agent = serve_healthy(node, count=3, global_lock=True)
    gpus = h100s(3, gpu1={"state": "hang_forever"})
    node.play(gpus, global_lock=True, init_hangs=True)
    assert agent.until(lambda scrape: scrape.ups() == "?0?", only_down(1)).dcgm_names() == set()
    agent.watch(2, only_down(1))
    node.play(gpus, global_lock=True)
    agent.until(lambda scrape: scrape.ups() == "101", only_down(1))


def test_pausing_the_agent_with_its_helper_is_no_hang(node):
    # With a call that lasts as long as the interval, the pause is sure to fall inside one.
    node.play([{"delay_ms": 300, "only_in": "nvmlDeviceGetPowerUsage"}])
    agent = node.serve("-c", 100, "--hang-timeout", "1s")
    agent.until(lambda scrape: scrape.ups() == "1")
    time.sleep(0.15)
    helper, pid = agent.children()[0], agent.process.pid
    for number, pause in ((signal.SIGSTOP, 2), (signal.SIGCONT, 0)):
        os.kill(pid, number)
        time.sleep(0.1)
        os.kill(helper, number)
        time.sleep(pause)
    agent.watch(1.5, none_down)
    assert "is down" not in agent.log()


def test_a_library_bug_in_one_call_costs_only_its_fields(node):
    node.play([{"state": "crash", "only_in": "nvmlGpmSampleGet"}] * 2)
    scrape = node.serve("-c", 500).until(lambda scrape: scrape.ups() == "11", none_down)
    assert "DCGM_FI_DEV_FB_USED" in scrape.dcgm_names(gpu=1)
    assert "DCGM_FI_PROF_DRAM_ACTIVE" not in scrape.dcgm_names()
    assert scrape.value("gpusleuth_source_degraded", source="nvidia") == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_helper_that_is_killed_or_frozen_is_replaced_without_alarm(node, number):
    agent = serve_healthy(node, count=2)
    # Between two readings. Frozen inside a call, the helper could not be told from a GPU that hangs.
    last = agent.scrape().value("gpusleuth_snapshot_timestamp_seconds")
    agent.until(lambda scrape: scrape.value("gpusleuth_snapshot_timestamp_seconds") != last)
    os.kill(agent.children()[0], number)
    node.play([{"values": {"temperature": 70}}] * 2)
    agent.until(lambda scrape: scrape.value("DCGM_FI_DEV_GPU_TEMP", gpu=1) == 70, none_down)


def test_a_hang_in_the_wait_for_events_costs_only_those(node):
    node.play(h100s(2), events_hang=True)
    agent = node.serve("-c", 500)
    agent.until(lambda scrape: scrape.ups() == "11", none_down)
    assert agent.watch(2, none_down).ups() == "11"


def test_a_driver_that_stops_answering_takes_all_down(node):
    agent = serve_healthy(node, count=3, interval=500)
    node.play([{"state": "hang"}] * 3, init_hangs=True)
    agent.until(lambda scrape: scrape.ups() == "000", timeout=60)
    scrape = agent.until(lambda scrape: scrape.value("gpusleuth_source_up", source="nvidia") == 0)
    assert scrape.dcgm_names() == set()
    node.play(h100s(3))
    agent.until(lambda scrape: scrape.ups() == "111")


def test_a_driver_that_loads_late(node):
    node.play(h100s(2), init_error=9)
    agent = node.serve("-c", 200)
    agent.until(lambda scrape: scrape.value("gpusleuth_source_up", source="nvidia") == 0)
    assert "the NVIDIA kernel driver is not loaded" in agent.log()
    node.play(h100s(2))
    node.add_amd_gpu(card=0, bus=0xC5)
    agent.until(lambda scrape: scrape.ups() == "111")


def test_a_host_without_gpus_asks_the_driver_again_only_when_a_device_appears(node):
    node.write("sys/bus/pci/devices/0000:00:01.0", {"vendor": "0x8086\n", "class": "0x020000\n"})
    node.play(h100s(1), init_error=9)
    agent = node.serve("-c", 200)
    # A vendor whose GPUs are absent has no such series.
    agent.until(lambda scrape: not scrape.by("source", "gpusleuth_helper_restarts_total"))
    node.play(h100s(1))
    agent.watch(1.5, lambda scrape: scrape.ups() == "")
    node.write("sys/bus/pci/devices/0000:1a:00.0", {"vendor": "0x10de\n", "class": "0x030200\n"})
    agent.until(lambda scrape: scrape.ups() == "1")


def test_a_gpu_that_the_driver_drops_stays_reported(node):
    agent = serve_healthy(node, count=3, interval=200)
    node.play([{"id": 0}, {"id": 2}])
    scrape = agent.until(lambda scrape: scrape.value("gpusleuth_gpu_down", reason="missing"), only_down(1))
    assert scrape.by("UUID", "gpusleuth_gpu_up") == {"GPU-fake-0": 1, "GPU-fake-1": 0, "GPU-fake-2": 1}
    assert scrape.value("DCGM_FI_DEV_GPU_TEMP", gpu=2, UUID="GPU-fake-2") == 61
    node.play(h100s(3))
    agent.until(lambda scrape: scrape.ups() == "111", only_down(1))


def test_amd_gpus_hang_vanish_and_return(node):
    devices = [node.add_amd_gpu(card, bus=0x10 + card) for card in range(3)]
    agent = node.serve("-c", 500)
    agent.until(lambda scrape: scrape.ups() == "111")
    # Opening a pipe that nobody writes to blocks, as a read from a stuck GPU does.
    os.mkfifo(devices[0] / "gpu_metrics")
    assert agent.until(lambda scrape: scrape.ups() == "011", only_down(0)).dcgm_names(gpu=0) == set()
    (devices[0] / "gpu_metrics").unlink()
    agent.until(lambda scrape: scrape.ups() == "111", only_down(0))
    shutil.rmtree(devices[1].parent.rename(node.folder / "removed"))
    agent.until(lambda scrape: scrape.ups() == "101", only_down(1))
    node.add_amd_gpu(card=7, bus=0x11)
    agent.until(lambda scrape: scrape.ups() == "111", only_down(1))


def test_an_amd_gpu_whose_sensors_are_gone_stays_down(node):
    device = node.add_amd_gpu(card=0, bus=0x10)
    agent = node.serve("-c", 200)
    agent.until(lambda scrape: scrape.ups() == "1")
    shutil.rmtree(device / "hwmon")
    (device / "gpu_busy_percent").unlink()
    agent.until(lambda scrape: scrape.ups() == "0")
    agent.watch(3, lambda scrape: scrape.ups() == "0")


def test_a_stuck_search_for_amd_gpus_spares_the_nvidia_ones(node):
    (node.root / "sys/class/drm/card0/device").mkdir(parents=True)
    os.mkfifo(node.root / "sys/class/drm/card0/device/uevent")
    agent = serve_healthy(node, count=1, interval=200)
    node.play([{"state": "lost"}])
    agent.until(lambda scrape: scrape.ups() == "0")


def test_a_host_source_that_hangs_fails_alone(node):
    node.write("proc", {"meminfo": "MemTotal: 4 kB\n"})
    os.mkfifo(node.root / "proc/stat")
    agent = serve_healthy(node, count=1, interval=200)
    scrape = agent.until(lambda scrape: scrape.value("gpusleuth_source_up", source="cpu") == 0)
    assert scrape.value("gpusleuth_host_memory_total_bytes") == 4096
    assert agent.stop() == 0


def test_an_xid_from_both_sources_counts_once_and_a_repeat_again(node):
    node.write("dev", {"kmsg": ""})
    agent = serve_healthy(node, count=2, interval=200)
    for count in (1, 2):
        node.play(h100s(2, gpu1={"xids": [{"code": 48}] * count}))
        with (node.root / "dev/kmsg").open("a") as log:
            log.write(f"4,{count},1000,-;NVRM: Xid (PCI:0000:2a:00): 48, pid=1, name=x, a double bit error\n")
        agent.until(lambda scrape: scrape.value("DCGM_FI_DEV_XID_ERRORS", gpu=1, err_code=48) == 48)
        scrape = agent.watch(1, none_down)
        assert scrape.by("gpu", "gpusleuth_gpu_xid_errors_total", code=48) == {"0": 0, "1": count}


@pytest.mark.parametrize("stuck", [{"init_hangs": True}, {"global_lock": True}])
def test_sigterm_ends_the_agent_and_its_helper_while_a_call_is_stuck(node, stuck):
    node.play([{"state": "hang_forever"}], **stuck)
    agent = node.serve("--hang-timeout", "10m")
    assert agent.get("/health").read() == b"OK"
    helpers = wait_for(agent.children)
    assert agent.stop() == 0
    wait_for(lambda: all(map(is_gone, helpers)))


def test_the_helper_does_not_outlive_a_killed_agent(node):
    agent = serve_healthy(node, count=1)
    helpers = agent.children()
    agent.process.kill()
    agent.process.wait()
    assert wait_for(lambda: helpers and all(map(is_gone, helpers)))


def test_lets_go_of_the_gpus_and_takes_them_again(node):
    agent = serve_healthy(node, count=2, interval=60000)
    # As pkill would, to the helper too.
    for pid in [*agent.children(), agent.process.pid]:
        os.kill(pid, signal.SIGUSR1)
    scrape = agent.until(lambda scrape: scrape.value("gpusleuth_devices_released") == 1, none_down)
    assert (scrape.ups(), scrape.dcgm_names(), agent.children()) == ("??", set(), [])
    assert "libnvidia-ml" not in Path(f"/proc/{agent.process.pid}/maps").read_text()
    agent.watch(1.5, lambda scrape: agent.children() == [])
    agent.process.send_signal(signal.SIGUSR2)
    scrape = agent.until(lambda scrape: scrape.ups() == "11", none_down)
    assert scrape.value("gpusleuth_devices_released") == 0


@pytest.mark.native
def test_a_costly_field_is_slowed_and_the_cheap_ones_are_not(node):
    costly = {"cpu_us": None, "burn_ms": 10, "only_in": "nvmlDeviceGetPcieReplayCounter"}
    node.play([costly] * 2)

    def interval(scrape, group):
        return scrape.value("gpusleuth_sampling_interval_seconds", source="nvidia", group=group) or 0

    scrape = node.serve("-c", 200).until(lambda scrape: interval(scrape, "counters") > 1.5, timeout=40)
    assert interval(scrape, "core") < interval(scrape, "counters") / 2
    assert scrape.value("gpusleuth_sampling_cost_seconds", group="counters") >= 0.02
    assert scrape.value("DCGM_FI_DEV_PCIE_REPLAY_COUNTER", gpu=0) == 7
    scrape = node.serve("-c", 200, "--cpu-budget", "50%").watch(3, none_down)
    assert 0 < interval(scrape, "counters") < 0.5
