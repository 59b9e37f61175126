"""A real Flink on loopback, from the jars that Maven fetched: a MiniCluster, or a process for each role."""

import json
import os
import re
import subprocess
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from processes import QUICK_START, TOP, Process, free_port, java

JAR = str(TOP / "build/gpusleuth-flink.jar")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SETTINGS = {
    "jobmanager.rpc.address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "rest.address": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "web.submit.enable": "false",
    "taskmanager.numberOfTaskSlots": "4",
    # A killed task manager is noticed by its closed port, and a slow one is given time.
    "heartbeat.interval": "1s",
    "heartbeat.timeout": "5min",
    "pekko.ask.timeout": "2min",
    "client.timeout": "5min",
    "cluster.registration.error-delay": "250",
    # Flink's start scripts would work these out.
    "taskmanager.cpu.cores": "1",
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.task.heap.size": "896m",
    "taskmanager.memory.task.off-heap.size": "0m",
    "taskmanager.memory.managed.size": "16m",
    "taskmanager.memory.network.min": "64m",
    "taskmanager.memory.network.max": "64m",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}


class Flink:
    """A configuration, with the command line and the REST API of the cluster that uses it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        settings = SETTINGS | {
            "rest.port": str(self.port),
            "jobmanager.rpc.port": str(free_port()),
            "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
            "execution.checkpointing.savepoint-dir": (folder / "savepoints").as_uri(),
        }
        folder.mkdir(exist_ok=True)
        (folder / "config.yaml").write_text(json.dumps(settings, indent=1))
        self.env = os.environ | {"FLINK_CONF_DIR": str(folder)}

    def command(self, *arguments: str) -> list[str]:
        """What Flink's bin/flink runs."""
        return [*java("flink", self.folder), "-Xmx1g", "org.apache.flink.client.cli.CliFrontend", *arguments]

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = self.command(*arguments)
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=600, check=False)

    def rest(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", data)
        with OPENER.open(request, timeout=300) as response:
            return json.load(response)

    def mini_cluster(self, options: Sequence[str], flags: Sequence[str]) -> Process:
        """Runs the job with all of Flink in one process."""
        command = self.command("run", "--target", "local", *options, JAR, *flags)
        return Process(command, self.folder / "mini-cluster.log", self.env)


class Cluster(Flink):
    """A job manager and a task manager, as separate processes so that each can be killed."""

    def __init__(self, folder: Path, task_options: Sequence[str] = QUICK_START) -> None:
        super().__init__(folder)
        self.task_options = task_options
        self.job_manager = self.start("job-manager", "entrypoint.StandaloneSessionClusterEntrypoint", QUICK_START)
        self.start_task_manager()
        self.job_manager.until(self.has_slots)

    def start(self, name: str, main: str, options: Sequence[str]) -> Process:
        command = [*java("flink", self.folder, options), "-Xmx1g", f"org.apache.flink.runtime.{main}"]
        return Process([*command, "--configDir", self.folder], self.folder / f"{name}.log")

    def start_task_manager(self) -> None:
        self.task_manager = self.start("task-manager", "taskexecutor.TaskManagerRunner", self.task_options)

    def has_slots(self) -> bool:
        self.task_manager.check()
        try:
            return bool(self.rest("/overview")["slots-total"])
        except OSError:
            return False

    def submit(self, options: Sequence[str], flags: Sequence[str]) -> str:
        """Returns the job's id, once all its tasks run."""
        done = self.cli("run", "--detached", *options, JAR, *flags)
        submitted = re.search(r"JobID (\w+)", done.stdout)
        if not submitted:
            raise RuntimeError(done.stdout + done.stderr)
        self.task_manager.until(lambda: self.runs(submitted[1]))
        return submitted[1]

    def runs(self, job: str) -> bool:
        vertices = self.rest(f"/jobs/{job}")["vertices"]
        return bool(vertices) and all(vertex["tasks"]["RUNNING"] == vertex["parallelism"] for vertex in vertices)

    def checkpoint(self, job: str) -> int:
        return int(self.operation(f"/jobs/{job}/checkpoints", f"/jobs/{job}/checkpoints", "checkpointId"))

    def stop_with_savepoint(self, job: str) -> str:
        return str(self.operation(f"/jobs/{job}/stop", f"/jobs/{job}/savepoints", "location"))

    def operation(self, trigger: str, status: str, key: str) -> Any:
        request = self.rest(trigger, {})["request-id"]
        outcome = self.job_manager.until(lambda: self.rest(f"{status}/{request}").get("operation"))
        if not outcome.get(key):
            raise RuntimeError(f"{trigger} failed: {outcome}")
        return outcome[key]

    def kill(self) -> None:
        self.task_manager.kill()
        self.job_manager.kill()
