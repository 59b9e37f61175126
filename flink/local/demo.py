"""Kafka, the Flink job and a few agents on this machine, with the job's findings on a page."""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from flink_cluster import Flink
from kafka_broker import Broker
from processes import TOP, Process

BINARY = os.environ.get("GPUSLEUTH_BINARY", str(TOP / "build/gpusleuth"))
HOSTS = 8


class Demo:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder = folder
        self.stack = stack
        self.processes: list[Process] = []

    def keep(self, process: Process) -> Process:
        self.stack.callback(process.kill)
        self.processes.append(process)
        return process

    def run(self, name: str, arguments: Sequence[str]) -> Process:
        return self.keep(Process([BINARY, *arguments], self.folder / f"{name}.log"))

    def start(self, address: str, speed: float) -> None:
        say("Starting Kafka")
        broker = Broker(self.folder)
        self.keep(broker.process)
        broker.create({"gpusleuth.frames": 1, "gpusleuth.findings": 1, "gpusleuth.rejected": 1})
        page = page_of(self.run("fleet", ["fleet", "--kafka", broker.address, "--serve", "--address", address]))

        say("Starting the agents and Flink")
        table = self.folder / "made-up.csv"
        subprocess.run([sys.executable, TOP / "tests/e2e/made_up_fleet.py", table, str(HOSTS), "30"], check=True)
        started = time.monotonic()
        agent = ["serve", "--address", "127.0.0.1:0", "--kafka", broker.address, "--replay", str(table)]
        names = [f"n{number:02}" for number in range(1, HOSTS + 1)]
        for process in [
            self.run(name, [*agent, "--replay-host", name, "--replay-speed", str(speed)]) for name in names
        ]:
            page_of(process)
        # The agents start and send a moment apart, which the replay's speed multiplies.
        delay = 15 + round((time.monotonic() - started + 2) * speed)
        flags = ["--kafka", broker.address, "--max-delay", f"{delay}s"]
        cluster = self.keep(Flink(self.folder / "flink").mini_cluster(["-Dexecution.checkpointing.interval=2s"], flags))
        cluster.until(lambda: "JobID" in cluster.log())

        say(f"The data is made up: {HOSTS} hosts, replayed {speed:g} times as fast, on which faults develop.")
        say(f"Flink's findings: {page}/")
        say(f"The same in a terminal: {BINARY} fleet --kafka {broker.address}")
        say(f"Logs are in {self.folder}. Ctrl-C stops everything, and removes them.")

    def watch(self) -> None:
        while True:
            for process in self.processes:
                process.check()
            time.sleep(1)


def page_of(process: Process) -> str:
    return process.until(lambda: re.search(r"Serving .*?(http://[^/\s]+)", process.log()))[1]


def say(text: str) -> None:
    print(text, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/flink-demo", description=__doc__)
    parser.add_argument("--address", default="127.0.0.1:9401", help="where to serve the page; default: %(default)s")
    parser.add_argument(
        "--speed",
        type=float,
        default=5,
        help="how many times as fast as real time the agents replay; default: %(default)s",
    )
    arguments = parser.parse_args()
    if not 1 <= arguments.speed <= 100:
        parser.error("--speed must be from 1 to 100")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="gpusleuth-demo-") as folder, contextlib.ExitStack() as stack:
            demo = Demo(Path(folder), stack)
            demo.start(arguments.address, arguments.speed)
            demo.watch()
    except KeyboardInterrupt:
        say("Stopped.")
    except (RuntimeError, TimeoutError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(3)


if __name__ == "__main__":
    main()
