"""scripts/gpu-check, with stand-ins that print the vendors' layouts and the fake GPUs' made-up figures."""

import json
import shutil
import subprocess

import pytest

from harness import BINARY, TOP

NVIDIA_SMI = """#!/bin/sh
case "$*" in
-q) cat <<END
Attached GPUs                             : 1
GPU 00000000:1A:00.0
    Performance State                     : P0
    Clocks Event Reasons
        Idle                              : Not Active
        SW Power Cap                      : Active
    FB Memory Usage
        Total                             : 81559 MiB
    ECC Errors
        Aggregate
            SRAM Correctable              : 3
            DRAM Correctable              : 10
    Retired Pages
        Single Bit ECC                    : ${RETIRED:-N/A}
    Temperature
        GPU Current Temp                  : ${TEMPERATURE:-62} C
END
;;
dmon*) echo '# gpu sm mem'; echo '0 87 43 86 72 31 4 55 1 52 2 38 6 12 9 20 2100 977 2930' ;;
nvlink*) printf 'GPU 0: Fake\\n\\t Link 0: Replay Errors: 10\\n\\t Link 1: Replay Errors: 8\\n' ;;
esac
"""

AMD_SMI = """#!/bin/sh
case "$1" in
list) printf 'GPU: 0\\n    BDF: 0000:c5:00.0\\n' ;;
metric) printf 'GPU: 0\\n    USAGE:\\n        GFX_ACTIVITY: 95 %%\\n'
        printf '    TEMPERATURE:\\n        EDGE: N/A\\n        HOTSPOT: 70 C\\n' ;;
esac
"""

# Its `run` starts the command, and reports the cause and the speed that the command prints.
GPUSLEUTH = f"""#!/bin/sh
[ "$1" = run ] || exec '{BINARY}' "$@"
printf '%s\\n' "$*" >"$3"
report=$5
shift 8
said=$("$@") || exit
line=$(sed -n "/# code[.]${{said% *}}$/=" "${{2:-/dev/null}}" 2>/dev/null)
printf '{{"findings": [{{"id": "gpu.hot"}}, {{"id": "code.%s", "location": {{"line": %s}}}}, {{"id": "cause.%s"}},
  {{"id": "cause.idle"}}], "speed": {{"steps_per_second": %s}}}}' \\
  "${{said% *}}" "${{LINE:-${{line:-1}}}}" $said >"$report"
"""

PYTHON = """#!/bin/sh
case "$1 $2 $3" in
-c*) exit "${NO_TORCH:-0}" ;;
*" $CRASHES --seconds") echo out of memory >&2; exit 1 ;;
*" $MISSED --seconds") echo busy 5 ;;
*" $UNCURED --fixed") echo "$2" 5 ;;
*--fixed) echo compute_bound 20.04 ;;
*) echo "$2" 5 ;;
esac
"""

NVCC = """#!/bin/sh
[ -z "$NVCC_FAILS" ] || exit 1
while [ "$1" != -o ]; do shift; done
printf '#!/bin/sh\\n[ $1 = --fixed ] && echo busy 9 || echo transfer_bound 4\\n' >"$2"
chmod +x "$2"
"""


def check(node, *arguments, **env):
    command = [TOP / "scripts/gpu-check", "--binary", BINARY, "--out", node.folder / "out", "--settle", "0", *arguments]
    return subprocess.run(command, env=node.env | env, capture_output=True, text=True, timeout=120, check=False)


def test_agrees_idle_and_under_its_own_load_and_saves_the_captures(node):
    node.install("nvidia-smi", NVIDIA_SMI)
    node.play([{}])
    done = check(node)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("22 agree, 0 differ, 0 missing") == 2
    assert (node.folder / "out/nvidia-load.log").read_text() == "loading 1 GPUs\n"
    assert "DCGM_FI_DEV_GPU_TEMP" in (node.folder / "out/nvidia-load/scrape.prom").read_text()
    assert json.loads((node.folder / "out/doctor.json").read_text())["hosts"][0]["name"] == "node-1"
    assert not (node.folder / "out/workloads").exists()


def test_names_a_field_that_differs_or_is_missing(node):
    node.install("nvidia-smi", NVIDIA_SMI)
    node.play([{}])
    done = check(node, "--no-load", TEMPERATURE="80", RETIRED="1")
    assert done.returncode == 1
    faults = [line.split() for line in done.stdout.splitlines() if line.startswith(("DIFFERS", "MISSING"))]
    assert faults == [
        ["DIFFERS", "0000:1a:00.0", "GPU_TEMP", "61", "80"],
        ["MISSING", "0000:1a:00.0", "RETIRED_SBE", "-", "1"],
    ]


def test_the_built_in_copies_are_held_against_pytorchs(node):
    node.install("nvidia-smi", NVIDIA_SMI)
    figures = "host to GPU 0: 40 GB/s\\nGPU 0 to host: 70 GB/s\\nGPU 0 to GPU 0: 2550 GB/s\\n"
    node.install("python3", f'#!/bin/sh\n[ "$1" = -c ] && echo 1 || printf "{figures}"\n')
    node.play([{}])
    done = check(node, GPUSLEUTH_PROBE_MIB="1")
    rows = [" ".join(line.split()) for line in done.stdout.partition("== copies\n")[2].splitlines()[1:4]]
    assert rows == ["ok host to GPU 0 54.0 40.0", "DIFFERS GPU 0 to host 54.0 70.0", "ok GPU 0 to GPU 0 2600.0 2550.0"]
    assert done.returncode == 1


def test_a_load_that_does_not_run_is_no_pass(node):
    node.install("amd-smi", AMD_SMI)
    node.add_amd_gpu(card=0, bus=0xC5)
    done = check(node, "--load", "echo no runtime; exit 1", "--settle", "1")
    assert "2 agree, 0 differ, 0 missing" in done.stdout
    assert "nothing was compared under load: no runtime" in done.stdout
    assert done.returncode == 3


def check_workloads(node, with_nvcc=True, **env):
    """Returns the result, and the table's rows by workload."""
    for name, script in {"nvidia-smi": NVIDIA_SMI, "gpusleuth": GPUSLEUTH, "python3": PYTHON}.items():
        node.install(name, script)
    if with_nvcc:
        node.install("nvcc", NVCC)
    node.play([{}])
    done = check(node, "--binary", node.folder / "bin/gpusleuth", "--no-load", "--workloads", "--seconds", "7", **env)
    lines = (node.folder / "out/report.txt").read_text().partition("== workloads")[2].splitlines()
    rows = [line.split() for line in lines if line.startswith(("ok", "DIFFERS", "FAILED"))]
    return done, {name: [result, *rest] for result, name, *rest in rows}


def test_runs_each_workload_and_its_twin_and_keeps_the_recordings(node):
    done, rows = check_workloads(node)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [row[0] for row in rows.values()] == ["ok"] * 17
    assert rows["leak"] == ["ok", "cause.leak", "cause.leak", "5.0", "cause.compute_bound", "20.0"]
    assert rows["prefetch"] == ["ok", "cause.transfer_bound", "cause.transfer_bound", "4.0", "cause.busy", "9.0"]
    recordings = {path.stem: path.read_text() for path in (node.folder / "out/workloads").glob("*.db")}
    assert set(recordings) == {*rows, *(f"{name}-fixed" for name in rows if name != "compute_bound")}
    assert r"--progress-regex step (\d+) -- python3 " in recordings["starved"]
    assert recordings["starved-fixed"].endswith("bench/workloads/gpu.py starved --fixed --seconds 7\n")


def test_names_a_cause_that_is_missed_or_stays_in_the_twin(node):
    done, rows = check_workloads(node, MISSED="underfilled", UNCURED="leak")
    assert done.returncode == 1
    assert [name for name, row in rows.items() if row[0] != "ok"] == ["underfilled", "leak"]
    assert rows["underfilled"][:3] == ["DIFFERS", "cause.underfilled", "cause.busy"]


def test_names_a_finding_whose_line_is_wrong(node):
    _, rows = check_workloads(node, LINE="2")
    wrong = {name: row[2] for name, row in rows.items() if row[0] != "ok"}
    assert wrong == {name: f"code.{name}:2" for name in ("sync", "copy", "allocator", "host", "checkpoint", "input")}


def test_a_workload_that_fails_is_no_pass_and_spares_the_rest(node):
    done, rows = check_workloads(node, CRASHES="memory_bound", NVCC_FAILS="1")
    assert done.returncode == 3
    assert [name for name, row in rows.items() if row[0] == "FAILED"] == ["memory_bound", "prefetch"]
    assert rows["leak"][0] == "ok"
    assert (node.folder / "out/workloads/memory_bound.log").read_text() == "out of memory\n"


def test_leaves_out_the_workloads_whose_tool_is_missing(node):
    done, rows = check_workloads(node, NO_TORCH="1")
    assert (done.returncode, list(rows)) == (0, ["prefetch"])
    assert "python3 has no PyTorch that sees a GPU" in done.stdout


def test_no_workload_at_all_is_no_pass(node):
    if shutil.which("nvcc", path=node.env["PATH"]):
        pytest.skip("this machine has a real nvcc")
    done, rows = check_workloads(node, with_nvcc=False, NO_TORCH="1")
    assert (done.returncode, rows) == (3, {})
    assert "nvcc is not on PATH" in done.stdout
