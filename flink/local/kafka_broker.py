"""A real Kafka broker on loopback, which is its own controller."""

import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from processes import Process, free_port, java

CLUSTER_ID = "Z3B1c2xldXRoLWxvY2FsIQ"
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "OPEN",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,SECURE:SASL_SSL",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": "4194304",
}


class Broker:
    def __init__(self, folder: Path, secure: Mapping[str, str] | None = None) -> None:
        """With `secure`, a listener with those settings asks for TLS and SASL at `secure_address`."""
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"OPEN://{self.address}" + (f",SECURE://{self.secure_address}" if secure else "")
        settings = SETTINGS | {
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(folder / "kafka-data"),
        }
        settings |= {f"listener.name.secure.{key}": value for key, value in (secure or {}).items()}
        self.config = folder / "broker.properties"
        self.config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        tool = [*java("kafka", folder), "kafka.tools.StorageTool"]
        subprocess.run([*tool, "format", "-t", CLUSTER_ID, "-c", self.config], stdout=subprocess.DEVNULL, check=True)
        self.start()

    def start(self) -> None:
        command = [*java("kafka", self.folder), "-Xmx768m", "kafka.Kafka", str(self.config)]
        self.process = Process(command, self.folder / "broker.log")
        self.process.until(self.listens)

    def stop(self) -> None:
        """Shuts it down cleanly, so that it can start again at once."""
        self.process.child.terminate()
        self.process.child.wait(timeout=300)

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def create(self, partitions: Mapping[str, int]) -> None:
        """Makes these topics, and waits until the broker lists them."""
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        topics = [NewTopic(name, count, 1) for name, count in partitions.items()]
        for made in admin.create_topics(topics, request_timeout=300).values():
            made.result()
        self.process.until(lambda: set(partitions) <= set(admin.list_topics(timeout=300).topics))
