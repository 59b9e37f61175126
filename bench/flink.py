"""GPU samples a CPU-second: the Flink job beside the embedded analysis, on the same frames from a real broker."""

import argparse
import contextlib
import functools
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from analyser import BINARY, FIELDS
from rig import TOP

sys.path.append(str(TOP / "flink/local"))
from flink_cluster import Cluster
from kafka_broker import Broker
from processes import Process

START = 1767225600
GPUS = 8
HOSTS_A_JOB = 8
PARTITIONS = 4
# Every host has a record at the end of its first period, and at this interval from then on.
FIRST_RECORD, RECORD_INTERVAL = 30, 300


def consumer(broker: Broker, topic: str) -> Consumer:
    made = Consumer({"bootstrap.servers": broker.address, "group.id": "bench", "isolation.level": "read_uncommitted"})
    made.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    return made


def model_frames(broker: Broker, folder: Path, seconds: int) -> list[bytes]:
    """What a real agent publishes of one made-up host, a frame a second."""
    chance = random.Random(1)
    with (folder / "table.csv").open("w") as file:
        print("timestamp,host,gpu,model,workload", *(f"DCGM_FI_{name}" for name in FIELDS), sep=",", file=file)
        for row in range(seconds * GPUS):
            cells = [f"{mean + chance.uniform(-noise, noise):.{places}f}" for mean, noise, places in FIELDS.values()]
            print(START + row // GPUS, "host-#####", row % GPUS, "H100", "job-#####", *cells, sep=",", file=file)
    command = [BINARY, "serve", "--address", "127.0.0.1:0", "--kafka", broker.address, "--kafka-topic", "model"]
    agent = Process([*command, "--replay", folder / "table.csv", "--replay-speed", "max"], folder / "agent.log")
    agent.until(lambda: "The replay has ended" in agent.log())
    agent.kill()
    with contextlib.closing(consumer(broker, "model")) as reader:
        return [message.value() or b"" for message in reader.consume(seconds, 300)]


def publish(broker: Broker, frames: list[bytes], hosts: int) -> None:
    producer = Producer({"bootstrap.servers": broker.address, "enable.idempotence": True, "compression.type": "lz4"})
    for frame in frames:
        for host in range(hosts):
            name, job = b"host-%05d" % host, b"job-%05d" % (host // HOSTS_A_JOB)
            value = frame.replace(b"host-#####", name).replace(b"job-#####", job)
            producer.produce("gpusleuth.frames", value, name, host % PARTITIONS)
        while len(producer) > 50_000:
            producer.poll(0.05)
    producer.flush()


def cpu_seconds(cluster: Cluster) -> float:
    # The clock that clock_getcpuclockid() gives.
    return sum(time.clock_gettime((~it.child.pid << 3) | 2) for it in (cluster.job_manager, cluster.task_manager))


def in_flink(broker: Broker, cluster: Cluster, frames: list[bytes], ends: list[int], hosts: int) -> list[bytes]:
    cluster.submit(["-p", "1"], ["--kafka", broker.address, "--max-delay", "0s", "--idle-timeout", "1h"])
    records: list[bytes] = []
    with contextlib.closing(consumer(broker, "gpusleuth.findings")) as reader:

        def has_all(seconds: int) -> bool:
            records.extend(message.value() or b"" for message in reader.consume(100_000, 0.05))
            due = [record for record in map(json.loads, records) if record["time_ms"] == (START + seconds) * 1000]
            return sum(record["kind"] == "host" for record in due) == hosts

        sent = 0
        for turn, end in enumerate(ends):
            before = cpu_seconds(cluster)
            publish(broker, frames[sent : end + 1], hosts)
            cluster.task_manager.until(functools.partial(has_all, end), timeout=3600)
            name = f"Flink, round {turn}" if turn else "Flink, warm-up"
            report(name, (end + 1 - sent) * hosts, cpu_seconds(cluster) - before)
            sent = end + 1
    return records


def embedded(broker: Broker, frames: int) -> list[bytes]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.check_output([BINARY, "fleet", "--kafka", broker.address, "--without-flink", "--records"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    report("embedded, all", frames, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return printed.splitlines()


def report(name: str, frames: int, seconds: float) -> None:
    print(f"{name:18}{frames * GPUS:13,}{seconds:8.1f}{frames * GPUS / seconds:22,.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=256, help=f"of {GPUS} GPUs each")
    parser.add_argument("--rounds", type=int, default=3, help="of 10 minutes of frames, after 30 to warm up")
    arguments = parser.parse_args()
    if arguments.hosts < PARTITIONS or arguments.rounds < 1:
        parser.error(f"it needs {PARTITIONS} hosts and a round")
    # Java's compiler is busy for the first 3 million samples or so.
    ends = [FIRST_RECORD + 2 * RECORD_INTERVAL * (turn + 3) for turn in range(arguments.rounds + 1)]
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        broker = Broker(folder)
        stack.callback(broker.process.kill)
        broker.create({"model": 1, "gpusleuth.frames": PARTITIONS, "gpusleuth.findings": 1, "gpusleuth.rejected": 1})
        frames = model_frames(broker, folder, ends[-1] + 1)
        # The collector that Flink's JVM has on any real machine.
        cluster = Cluster(folder / "flink", task_options=["-XX:+UseG1GC"])
        stack.callback(cluster.kill)
        print(
            f"\n{arguments.hosts * GPUS} GPUs at 1 Hz, {len(FIELDS)} fields a sample, {len(frames[-1])} bytes a frame"
        )
        print(f"{'':18}{'GPU samples':>13}{'CPU, s':>8}{'samples a CPU-second':>22}")
        records = in_flink(broker, cluster, frames, ends, arguments.hosts)
        cluster.kill()
        if sorted(embedded(broker, len(frames) * arguments.hosts)) != sorted(records):
            sys.exit("error: the two made different records")
        print(f"Both made the same {len(records)} records. The broker's CPU time is in neither.")


if __name__ == "__main__":
    main()
