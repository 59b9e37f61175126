"""Runs exporters on loopback over the fake NVML, and measures them from outside."""

import gzip
import itertools
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

TOP = Path(__file__).resolve().parents[1]
AGENT = [str(TOP / "build/gpusleuth"), "serve", "--address", "127.0.0.1:{port}"]
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n"


def read_answer(stream: BinaryIO) -> tuple[bytes, bytes]:
    """Its head in lower case, and its body. http.client would take several times as long as the agent."""
    head = b"".join(itertools.takewhile(lambda line: line != b"\r\n", stream)).lower()
    if not head:
        raise ConnectionError("the exporter has closed the connection")
    if head.split()[1] != b"200":
        raise RuntimeError(f"a scrape was answered with {head!r}")
    if length := re.search(rb"content-length: (\d+)", head):
        return head, stream.read(int(length[1]))
    if b"chunked" not in head:
        return head, stream.read()
    body = b""
    while size := int(stream.readline(), 16):
        body += stream.read(size + 2)[:-2]
    stream.readline()
    return head, body


class Exporter:
    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.port = port
        self.connection: socket.socket | None = None

    def timed_scrape(self) -> tuple[float, str]:
        """Asks as Prometheus does, gzipped on a kept connection. The time ends with the last byte."""
        start = time.perf_counter()
        self.connection = self.connection or socket.create_connection(("127.0.0.1", self.port), timeout=30)
        self.connection.sendall(REQUEST)
        with self.connection.makefile("rb") as stream:
            head, body = read_answer(stream)
        seconds = time.perf_counter() - start
        if head.startswith(b"http/1.0"):
            self.connection.close()
            self.connection = None
        return seconds, (gzip.decompress(body) if b"content-encoding: gzip" in head else body).decode()

    def scrape(self) -> str:
        return self.timed_scrape()[1]

    def processes(self) -> list[int]:
        pids = [self.pid]
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            # A thread may end meanwhile.
            with suppress(FileNotFoundError, ProcessLookupError):
                pids += map(int, (task / "children").read_text().split())
        return pids

    def cpu_seconds(self) -> float:
        """Of the process and its children, those that have ended included."""
        # The clock that clock_getcpuclockid() gives, which is exact where /proc counts hundredths.
        running = sum(time.clock_gettime((~pid << 3) | 2) for pid in self.processes())
        cutime, cstime = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        return running + (int(cutime) + int(cstime)) / os.sysconf("SC_CLK_TCK")

    def pss_mib(self, part: str = "Pss") -> float:
        rollups = ""
        for pid in self.processes():
            # A helper may end meanwhile.
            with suppress(FileNotFoundError, ProcessLookupError):
                rollups += Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(int(kib) for kib in re.findall(rf"^{part}: +(\d+)", rollups, re.MULTILINE)) / 1024


class Rig:
    def __init__(self, folder: Path) -> None:
        self.scenario = folder / "scenario.json"
        self.started: list[subprocess.Popen[bytes]] = []

    def play(self, gpus: Sequence[Mapping[str, object]], global_lock: bool = False) -> None:
        staged = self.scenario.with_suffix(".next")
        staged.write_text(json.dumps({"gpus": gpus, "global_lock": global_lock}))
        staged.replace(self.scenario)

    def environment(self) -> dict[str, str]:
        return os.environ | {
            "LD_LIBRARY_PATH": str(TOP / "build/release/tests/fakes"),
            "FAKE_NVML_SCENARIO": str(self.scenario),
            "GPUSLEUTH_DATA_DIR": str(self.scenario.parent),
            "TMPDIR": str(self.scenario.parent),
        }

    def start(self, command: Sequence[str]) -> Exporter:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        arguments = [word.format(port=port) for word in command]
        process = subprocess.Popen(
            arguments, env=self.environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.started.append(process)
        exporter = Exporter(process.pid, port)
        for _ in range(300):
            try:
                exporter.scrape()
            except ConnectionRefusedError:
                time.sleep(0.1)
            else:
                return exporter
        raise RuntimeError(f"{command[0]} did not start")


@contextmanager
def rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        made = Rig(Path(folder))
        try:
            yield made
        finally:
            for process in made.started:
                process.kill()
                process.wait()


def values(scrape: str, name: str) -> list[float]:
    return [float(value) for value in re.findall(rf"^{name}(?:\{{.*\}})? (\S+)$", scrape, re.MULTILINE)]
