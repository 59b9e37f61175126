"""Runs the real binary on fake hardware, and reads its scrapes."""

import csv
import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("GPUSLEUTH_BINARY", TOP / "build/gpusleuth"))
FAKES = Path(os.environ.get("GPUSLEUTH_FAKES", TOP / "build/release/tests/fakes"))
# Under ThreadSanitizer the binary is so slow that its CPU budget would stretch every interval.
SANITIZER = {"TSAN_OPTIONS": options, "GPUSLEUTH_CPU_BUDGET": "100"} if (options := os.getenv("TSAN_OPTIONS")) else {}
# Proxy settings must not divert requests to loopback.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

START = 1767225600

SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def wait_for(condition, timeout=20):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.02)
    return result


def replace_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.next")
    staged.write_bytes(content if isinstance(content, bytes) else content.encode())
    staged.replace(path)


class Scrape:
    def __init__(self, text):
        self.text = text
        self.series = []
        for line in text.splitlines():
            if not line.startswith("#"):
                name, labels, value = SERIES.fullmatch(line).groups()
                self.series.append((name, labels or "", float(value)))
        assert len({series[:2] for series in self.series}) == len(self.series), "a series stands twice"

    def find(self, name, **wanted):
        found = [(dict(LABEL.findall(labels)), value) for other, labels, value in self.series if other == name]
        return [(labels, value) for labels, value in found if all(labels.get(k) == str(v) for k, v in wanted.items())]

    def value(self, name, **wanted):
        found = self.find(name, **wanted)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def by(self, label, name, **wanted):
        return {labels.get(label): value for labels, value in self.find(name, **wanted)}

    def ups(self):
        """gpusleuth_gpu_up as one character a GPU, with ? where it is absent."""
        ups = self.by("gpu", "gpusleuth_gpu_up")
        return "".join(f"{ups[gpu]:.0f}" if gpu in ups else "?" for gpu in self.by("gpu", "gpusleuth_gpu_info"))

    def alarms(self):
        """As Report.alarms, but by the findings' ids alone."""
        findings = [labels for labels, _ in self.find("gpusleuth_finding")]
        return {labels["id"]: labels["severity"] for labels in findings if labels["severity"] != "info"}

    def dcgm_names(self, gpu=None):
        mark = "" if gpu is None else f'gpu="{gpu}",'
        return {name for name, labels, _ in self.series if name.lower().startswith("dcgm_") and labels.startswith(mark)}


class Agent:
    def __init__(self, command, env, log_path, **options):
        self.log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stderr=log, **options)

    def await_start(self):
        def started():
            assert self.process.poll() is None, self.log()
            return re.search(r"Serving (https?://\S+)/metrics", self.log())

        self.url = wait_for(started)[1]
        self.address = self.url.partition("://")[2]
        return self

    def log(self):
        return self.log_path.read_text()

    def get(self, path, **headers):
        return OPENER.open(urllib.request.Request(self.url + path, headers=headers), timeout=10)

    def api(self, route):
        with self.get(f"/api/v1/{route}") as response:
            return json.load(response)

    def now(self, condition, timeout=20):
        """The first answer of the API that meets the condition."""
        return wait_for(lambda: (now := self.api("now")) and condition(now) and now, timeout)

    def scrape(self):
        with self.get("/metrics") as response:
            return Scrape(response.read().decode())

    def until(self, condition, always=lambda scrape: True, timeout=20):
        """The first scrape that meets the condition. Every scrape on the way must meet `always`."""

        def check():
            scrape = self.scrape()
            assert always(scrape), f"{scrape.ups()}\n{self.log()}"
            return scrape if condition(scrape) else None

        return wait_for(check, timeout)

    def watch(self, seconds, always):
        end = time.monotonic() + seconds
        return self.until(lambda scrape: time.monotonic() > end, always, timeout=seconds + 20)

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task")
        return [int(pid) for task in tasks.iterdir() for pid in (task / "children").read_text().split()]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(timeout=10)
        finally:
            self.process.kill()


class Node:
    """A machine with fake NVIDIA GPUs and a file tree of its own, so that no test sees the real one's."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "root"
        self.root.mkdir()
        (folder / "bin").mkdir()
        self.agents = []
        # What starts the binary, such as a command that changes the user.
        self.launcher = []
        self.env = {
            "PATH": f"{folder / 'bin'}:/usr/bin:/bin",
            "LD_LIBRARY_PATH": str(FAKES),
            "FAKE_NVML_SCENARIO": str(folder / "scenario.json"),
            "GPUSLEUTH_ROOT": str(self.root),
            "NODE_NAME": "node-1",
            "GPUSLEUTH_DATA_DIR": str(folder / "state"),
            # Nothing listens there, so no test asks an agent that is not its own.
            "GPUSLEUTH_AGENT": "127.0.0.1:1",
            **SANITIZER,
        }
        self.play([])

    def play(self, gpus, **scenario):
        replace_file(self.folder / "scenario.json", json.dumps({"gpus": gpus, **scenario}))

    def write(self, folder, files):
        for name, content in files.items():
            replace_file(self.root / folder / name, content)

    def add_amd_gpu(self, card, bus, used=48 * 2**30, total=192 * 2**30):
        device = f"sys/class/drm/card{card}/device"
        files = {
            "gpu_busy_percent": "96\n",
            "mem_info_vram_used": f"{used}\n",
            "mem_info_vram_total": f"{total}\n",
            "hwmon/hwmon1/temp2_input": "70000\n",
            "uevent": f"DRIVER=amdgpu\nPCI_ID=1002:74A1\nPCI_SLOT_NAME=0000:{bus:02x}:00.0\n",
        }
        # The card appears whole, as in sysfs.
        self.write(f"staging{card}/device", files)
        (self.root / device).parents[1].mkdir(parents=True, exist_ok=True)
        (self.root / f"staging{card}").rename((self.root / device).parent)
        return self.root / device

    def add_process(self, pid, name, uid=1000, parent=1, cgroup="0::/user.slice"):
        stat = f"{pid} ({name}) S {parent} {'0 ' * 17}500 0 0\n"
        status = f"Name:\tx\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n"
        files = {"stat": stat, "comm": name, "status": status, "cgroup": f"{cgroup}\n", "cmdline": "x\0--token=s3cret"}
        self.write(f"proc/{pid}", files)

    def install(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(script)
        path.chmod(0o755)

    def run(self, *arguments, **env):
        command = [*self.launcher, BINARY, *map(str, arguments)]
        return subprocess.run(command, env=self.env | env, capture_output=True, text=True, timeout=60, check=False)

    def once(self, *arguments, **env):
        done = self.run("serve", "--once", *arguments, **env)
        assert done.returncode == 0, done.stderr
        return Scrape(done.stdout)

    def readings(self, *source):
        """The rows of a recording, or by default of the history."""
        done = self.run("analyze", *(source or ("--since", "2000-01-01")), "--export", "-")
        assert done.returncode == 0, done.stderr
        return list(csv.DictReader(done.stdout.splitlines()))

    def start(self, command, **options):
        agent = Agent(command, self.env, self.folder / f"agent{len(self.agents)}.log", **options)
        self.agents.append(agent)
        return agent.await_start()

    def serve(self, *arguments):
        return self.start([*self.launcher, BINARY, "serve", "--address", "127.0.0.1:0", *map(str, arguments)])


def h100s(count, **changed):
    """Healthy GPUs, but for those named as in gpu3={"state": "lost"}."""
    return [changed.get(f"gpu{index}", {}) for index in range(count)]


def table(folder, seconds, gpus=2, job="train", skip=range(0), step=1):
    """A made-up table of readings, from the start of 2026 on. GPU n is at 90 - 10n percent."""
    rows = ["timestamp,host,gpu,model,workload,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_GPU_TEMP,DCGM_FI_DEV_POWER_USAGE"]
    quoted = job.replace('"', '""')
    rows += [
        f'{START + at},n1,{gpu},H100,"{quoted}",{90 - 10 * (gpu % 8)},{60 + gpu % 8},{400 + at % 7}'
        for at in range(0, seconds, step)
        if at not in skip
        for gpu in range(gpus)
    ]
    path = folder / "made-up.csv"
    path.write_text("\n".join(rows) + "\n")
    return path
