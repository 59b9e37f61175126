"""What someone who comes from dcgm-exporter types."""

import json
import re
import subprocess

import pytest

from harness import BINARY, TOP, Scrape, h100s

MIG = {
    "mig": [
        {"slot": 0, "id": 2, "name": "Fake MIG 3g.40gb", "values": {"memory_total": 2**32, "memory_used": 2**30}},
        {"slot": 4, "id": 9, "name": "Fake MIG 1g.10gb", "values": {"memory_total": 2**30}, "gpm": {"SM_UTIL": 40}},
    ]
}


def test_no_gpu_is_no_error(node):
    del node.env["GPUSLEUTH_ROOT"]
    done = node.run("serve", "--once")
    scrape = Scrape(done.stdout)
    assert done.returncode == 0
    assert scrape.value("gpusleuth_source_up", source="cpu") == 1
    assert scrape.value("gpusleuth_host_memory_total_bytes") > 0


def test_default_fields_of_eight_gpus(node):
    node.play(h100s(8))
    scrape = node.once()
    assert scrape.ups() == "11111111"
    assert (
        'DCGM_FI_DEV_POWER_USAGE{gpu="7",UUID="GPU-fake-7",pci_bus_id="00000000:8A:00.0",device="nvidia7",'
        'modelName="Fake H100 80GB HBM3",Hostname="node-1",DCGM_FI_DRIVER_VERSION="580.00.00"} 312.450000\n'
    ) in scrape.text
    assert scrape.value("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", gpu=0) == 0.55
    assert scrape.value("DCGM_FI_DEV_FB_TOTAL", gpu=0) == 81559
    assert scrape.value("DCGM_FI_DEV_ECC_DBE_AGG_TOTAL", gpu=0) == 2
    assert "DCGM_FI_DEV_XID_ERRORS" not in scrape.dcgm_names()


def test_folklore_variables(node):
    node.play(h100s(4))
    scrape = node.once(DCGM_EXPORTER_COLLECTORS="memory,utilization,temperature", DCGM_EXPORTER_DEVICES="0,2")
    assert scrape.by("gpu", "DCGM_FI_DEV_GPU_TEMP") == {"0": 61, "2": 61}
    assert {"DCGM_FI_DEV_FB_USED", "DCGM_FI_DEV_GPU_UTIL"} <= scrape.dcgm_names()
    assert "DCGM_FI_DEV_POWER_USAGE" not in scrape.dcgm_names()


def test_flags_beat_variables_which_beat_the_file(node):
    node.play(h100s(1))
    config = node.folder / "config.yaml"
    config.write_text("version: 1\nmetrics:\n  fields:\n  - {name: DCGM_FI_DEV_PSTATE, prometheusType: gauge, help: x}")
    arguments = ["--config-file", config]
    assert node.once(*arguments).dcgm_names() == {"DCGM_FI_DEV_PSTATE"}
    assert node.once(*arguments, DCGM_EXPORTER_COLLECTORS="150").dcgm_names() == {"DCGM_FI_DEV_GPU_TEMP"}
    assert node.once(*arguments, "-f=100", DCGM_EXPORTER_COLLECTORS="150").dcgm_names() == {"DCGM_FI_DEV_SM_CLOCK"}


def test_go_spellings_without_a_command(node):
    node.play(h100s(1))
    done = node.run("-rbmn", "-o", "-n=true", "-k=false", "-once", "-m", "none", "-d", "g")
    labels, _ = Scrape(done.stdout).find("DCGM_FI_DEV_GPU_TEMP")[0]
    assert (labels["modelName"], labels["uuid"]) == ("Fake-H100-80GB-HBM3", "GPU-fake-0")
    assert "Hostname" not in labels
    assert done.stderr == ""


def test_a_counters_file_may_mix_dialects(node):
    node.play(h100s(1))
    counters = node.folder / "counters.csv"
    counters.write_text(
        "dcgm_gpu_temp, gauge, a\nDCGM_FI_DEV_GPU_UTIL_RATIO, gauge, b\nDCGM_FI_DEV_FB_USED, counter, c\n"
        "DCGM_FI_DEV_SERIAL, label, d\nDCGM_FI_DEV_MINOR_NUMBER, label, e\n"
    )
    scrape = node.once("-f", counters)
    assert scrape.dcgm_names() == {"dcgm_gpu_temp", "DCGM_FI_DEV_GPU_UTIL_RATIO", "DCGM_FI_DEV_FB_USED"}
    assert scrape.value("DCGM_FI_DEV_GPU_UTIL_RATIO", DCGM_FI_DEV_SERIAL=1000, DCGM_FI_DEV_MINOR_NUMBER=1) == 0.87
    assert "# HELP DCGM_FI_DEV_FB_USED c\n# TYPE DCGM_FI_DEV_FB_USED counter\n" in scrape.text
    both = node.once("-f", counters, "--dialect", "classic", "--dialect", "4.9")
    assert both.value("DCGM_FI_DEV_FB_USED_BYTES", Hostname="node-1", hostname="node-1") == 40960 * 2**20 + 4096
    assert both.value("DCGM_FI_DEV_GPU_UTIL") == 87


def test_mig_instances(node):
    node.play([{}, MIG])
    scrape = node.once("-f", "all")
    assert scrape.by("GPU_I_PROFILE", "DCGM_FI_DEV_FB_USED", gpu=1) == {"1g.10gb": 0, "3g.40gb": 1024}
    assert scrape.by("GPU_I_ID", "DCGM_FI_PROF_SM_ACTIVE", gpu=1) == {"9": 0.4}
    assert scrape.by("GPU_I_ID", "DCGM_FI_DEV_GPU_TEMP", UUID="GPU-fake-1") == {"9": 61, "2": 61}
    assert node.once("-d", "i:8").by("GPU_I_ID", "DCGM_FI_DEV_GPU_TEMP") == {"2": 61}


def test_exporters_own_series(node):
    node.play(h100s(2))
    scrape = node.once("-f", "all", "-x", "60000")
    assert scrape.value("DCGM_EXP_P2P_STATUS", gpu=0, peer_gpu=1, link_status="OK") == 0
    assert scrape.value("DCGM_EXP_XID_ERRORS_COUNT", gpu=0, window_size_in_ms=60000) == 0
    assert scrape.value("DCGM_EXP_CLOCK_EVENTS_COUNT", gpu=0, clock_event="power_cap") == 1
    assert set(scrape.by("health_watch", "DCGM_EXP_GPU_HEALTH_STATUS", gpu=1).values()) == {0}


def test_the_health_watches_warn_when_the_findings_do(node):
    def play(replays, errors):
        counts = [{"values": {"pcie_replays": count}} for count in replays]
        node.play([*counts, {"fields": {"NVLINK_ERROR_DL_CRC": errors}}])

    def warnings(scrape):
        by_gpu = (scrape.by("health_watch", "DCGM_EXP_GPU_HEALTH_STATUS", gpu=gpu) for gpu in range(3))
        return [{watch for watch, status in watches.items() if status > 0} for watches in by_gpu]

    play([0, 0], 0)
    agent = node.serve("-c", 100, "-f", "all")
    agent.until(lambda scrape: len(scrape.find("DCGM_EXP_GPU_HEALTH_STATUS", health_watch="PCIE")) == 3)
    play([40, 5000], 5000)
    scrape = agent.until(lambda scrape: warnings(scrape) == [set(), {"PCIE"}, {"NVLINK"}], timeout=60)
    assert scrape.by("id", "gpusleuth_finding", severity="warning").keys() >= {"pcie.replays", "p2p.link_errors"}


def test_both_vendors_on_one_host(node):
    node.play([{"processes": [{"pid": 77, "memory": 2**30, "sm": 90}]}])
    node.add_amd_gpu(card=3, bus=0xC5)
    scrape = node.once()
    assert scrape.by("device", "DCGM_FI_DEV_GPU_TEMP") == {"nvidia0": 61, "amd0": 70}
    assert scrape.by("gpu", "DCGM_FI_DEV_GPU_UTIL") == {"0": 87, "1": 96}
    assert scrape.value("gpusleuth_gpu_process_memory_bytes", pid=77) == 2**30
    assert scrape.value("gpusleuth_gpu_process_utilization_ratio", pid=77, engine="sm") == 0.9


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["-m", "gpu:counters"], {}, "--configmap-data"),
        (["--job-labels", "some"], {}, "'some' is not one of: all no-users none"),
        (["-c", "50"], {}, "--collect-interval: '50' is below the shortest interval of 100 ms"),
        ([], {"DCGM_EXPORTER_INTERVAL": "soon"}, "DCGM_EXPORTER_INTERVAL: 'soon' is not a duration"),
        (["-f", "/no/such.csv"], {}, "--collectors: /no/such.csv: No such file or directory"),
        (["-f", "/tmp"], {}, "Is a directory"),
        (["-d", "g:5"], {}, "--devices lists GPU 5"),
        (["--dialect", "5"], {}, "--dialect: '5' is not a dialect"),
        (["--root", "/no/such"], {}, "--root: /no/such is not a folder"),
        (["--debug=maybe"], {}, "--debug: 'maybe' is neither true nor false"),
        (["--colectors", "x"], {}, "unknown flag --colectors; did you mean --collectors?"),
    ],
)
def test_bad_usage_names_its_cause(node, arguments, env, message):
    node.play(h100s(1))
    done = node.run("serve", "--once", *arguments, **env)
    assert (done.returncode, done.stdout) == (3, "")
    assert message in done.stderr


def test_a_configuration_file_cannot_ask_for_tls_unnoticed(node, tmp_path):
    (tmp_path / "c.yaml").write_text("version: 2\nserver:\n  web_config_file: /no/web.yml\n")
    done = node.run("serve", "--address", "127.0.0.1:0", "--config-file", tmp_path / "c.yaml")
    assert done.returncode == 3
    assert "/no/web.yml: No such file" in done.stderr


def test_every_flag_without_meaning_gets_one_line(node):
    section = (TOP / "docs/flags.md").read_text().split("## Accepted with a notice")[1]
    flags = re.findall(r"`(--[\w-]+)( [A-Z:]+)?` \|", section)
    done = node.run("serve", "--once", "--log-format=json", *(f"{flag}=1" for flag, _ in flags))
    assert done.returncode == 0
    notices = [json.loads(line)["msg"] for line in done.stderr.splitlines()]
    assert len(flags) > 20
    assert [notice.split(" has no effect: ")[0] for notice in notices] == [flag for flag, _ in flags]


@pytest.mark.parametrize("page", ["metrics", "findings", "causes", "flags"])
def test_generated_docs_are_current(page):
    generated = subprocess.check_output([BINARY, "reference", "--page", page], text=True)
    assert (TOP / f"docs/{page}.md").read_text() == generated, "run scripts/update-docs"
