"""Starts and stops the programs of a local Kafka and Flink."""

import random
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

TOP = Path(__file__).resolve().parents[2]
# For programs that do little work: it halves the CPU time of their start.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
# Flink's own configuration opens these, among others.
OPENED = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "util", "time", "nio", "net")]

T = TypeVar("T")

given_ports: set[int] = set()


def free_port() -> int:
    """One below those that Linux hands out, so that it stays free until its server has started, or is back."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        if port in given_ports:
            continue
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        given_ports.add(port)
        return port


def java(classpath: str, folder: Path, options: Sequence[str] = QUICK_START) -> list[str]:
    """The start of a command. `classpath` names one of those that `need_local_flink` in setup.sh writes."""
    properties = {
        "java.io.tmpdir": folder,
        "java.net.preferIPv4Stack": "true",
        "org.slf4j.simpleLogger.defaultLogLevel": "warn",
        # It would warn that there is no YARN.
        "org.slf4j.simpleLogger.log.org.apache.flink.client.cli.CliFrontend": "off",
    }
    jars = (TOP / f"build/flink/{classpath}.classpath").read_text().strip()
    defined = [f"-D{key}={value}" for key, value in properties.items()]
    return ["java", "-XX:-UsePerfData", *options, *OPENED, *defined, "-cp", jars]


class Process:
    def __init__(self, command: Sequence[str | Path], log_path: Path, env: dict[str, str] | None = None) -> None:
        self.log_path = log_path
        # It ends with us, however we end; and Ctrl-C reaches only us, so that we choose the order.
        tied: list[str | Path] = ["setpriv", "--pdeathsig", "KILL", *command]
        with log_path.open("a") as log:
            self.child = subprocess.Popen(
                tied, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def check(self) -> None:
        if self.child.poll() is not None:
            raise RuntimeError(f"{self.log_path.stem} has ended with {self.child.returncode}:\n{self.log()[-5000:]}")

    def until(self, condition: Callable[[], T | None], timeout: float = 300) -> T:
        """The condition's first true value, for which this process must stay alive."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            self.check()
            if time.monotonic() > deadline:
                raise TimeoutError(f"no success after {timeout} s. {self.log_path.stem} says:\n{self.log()[-5000:]}")
            time.sleep(0.25)
        return result

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()
