"""The embedded analyser at the size of a fleet, and `fleet` from its inputs to its report. All data is made up."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import TOP, Exporter, rig

ENGINE = TOP / "build/release/bench/engine_load"
BINARY = TOP / "build/gpusleuth"


def engine(gpus: int, seconds: int) -> dict[str, float]:
    done = subprocess.run([ENGINE, str(gpus), str(seconds)], capture_output=True, check=True)
    figures: dict[str, float] = json.loads(done.stdout)
    return figures


def timed(*arguments: str | Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and MiB."""
    command = ["/usr/bin/time", "-f", "%e %U %S %M", BINARY, "fleet", *arguments]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    wall, user, system, kib = map(float, done.stderr.split()[-4:])
    return wall, user + system, kib / 1024


def show(name: str, samples: int, figures: tuple[float, float, float]) -> None:
    wall, cpu, mib = figures
    print(f"{name}: {samples / cpu:,.0f} GPU samples a CPU-second; {wall:.1f} s, {mib:.0f} MiB")


def as_openmetrics(table: Path, out: Path) -> None:
    head, *rows = (line.split(",") for line in table.read_text().splitlines())
    rows.sort(key=lambda row: row[1:3])
    with out.open("w") as file:
        for column in range(5, len(head)):
            for row in rows:
                labels = f'instance="{row[1]}:9400",gpu="{row[2]}",modelName="{row[3]}",hpc_job={row[4]}'
                file.write(f"{head[column]}{{{labels}}} {row[column]} {row[0]}\n")
        file.write("# EOF\n")


def through_prometheus(folder: Path, table: Path, samples: int) -> None:
    as_openmetrics(table, folder / "series.txt")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", str(folder / "series.txt"), str(folder / "db")]
    subprocess.run(command, check=True, capture_output=True)
    (folder / "empty.yml").touch()
    with rig() as machine:
        flags = [f"--config.file={folder}/empty.yml", f"--storage.tsdb.path={folder}/db"]
        server: Exporter = machine.start(["prometheus", *flags, "--web.listen-address=127.0.0.1:{port}"])
        time.sleep(3)
        before = server.cpu_seconds()
        span = ["--since", "2026-01-01T00:00Z", "--until", "2026-01-01T01:00Z"]
        show("Through Prometheus", samples, timed("--prometheus", f"127.0.0.1:{server.port}", *span))
        print(f"  Prometheus itself: {samples / (server.cpu_seconds() - before):,.0f}")


def from_agents(count: int) -> None:
    with rig() as machine:
        machine.play([{}] * 8)
        agent = machine.start([str(BINARY), "serve", "--address", ":{port}", "-c", "1000"])
        time.sleep(2)
        # One agent stands for many, under the addresses of loopback.
        agents = f"127.0.[0-{count // 250 - 1}].[1-250]:{agent.port}"
        show(f"From {count} agents, twice", 2 * 8 * count, timed("--agents", agents))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=125, help="in the table and in Prometheus")
    nodes = parser.parse_args().nodes

    for gpus in (1000, 10_000, 100_000):
        figures = engine(gpus, 120)
        print(f"{gpus:>7,} GPUs at 1 Hz: {figures['samples_per_second']:,.0f} samples a CPU-second", flush=True)
    aged = engine(1024, 5400)
    print(f"After 90 minutes: {aged['samples_per_second']:,.0f}; a frame has {aged['frame_bytes']} bytes")
    print(f"State of a GPU: {aged['heap_bytes'] / 1024:.1f} KiB in memory, {aged['saved_bytes'] / 1024:.1f} KiB saved")

    with tempfile.TemporaryDirectory() as name:
        table = Path(name) / "made-up.csv"
        subprocess.run([sys.executable, TOP / "tests/e2e/made_up_fleet.py", table, str(nodes), "60", "15"], check=True)
        samples = nodes * 8 * 240
        show("From a table", samples, timed(table))
        through_prometheus(Path(name), table, samples)
    from_agents(1000)


if __name__ == "__main__":
    main()
