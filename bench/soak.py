"""Whether the agent's memory and descriptors stay flat. Three agents run at once, each with history and analysis.

A live one on fake GPUs answers a million scrapes. It cannot be hurried, so another replays a week of frames in which
jobs come and go, and a third takes the demo's node through doctor's rules for days.
"""

import argparse
import http.client
import json
import random
import socket
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from rig import AGENT, REQUEST, Exporter, read_answer, rig

GPUS, DAY, START = 8, 86400, 1767225600
LOOKS = 30
SCRAPES_A_CONNECTION = 100
# What the allocator's own ups and downs come to.
SLACK_MIB = 1.0


def page(agent: Exporter) -> dict[str, Any]:
    with closing(http.client.HTTPConnection("127.0.0.1", agent.port, timeout=60)) as connection:
        connection.request("GET", "/api/v1/now")
        now: dict[str, Any] = json.load(connection.getresponse())
    return now


def scrape(agent: Exporter, total: int) -> Iterator[float]:
    done = 0
    for look in range(1, LOOKS + 1):
        while done < total * look / LOOKS:
            with socket.create_connection(("127.0.0.1", agent.port), timeout=60) as link, link.makefile("rb") as stream:
                for _ in range(SCRAPES_A_CONNECTION):
                    link.sendall(REQUEST)
                    read_answer(stream)
            done += SCRAPES_A_CONNECTION
        page(agent)
        yield done


def follow(agent: Exporter, start: float, days: float) -> Iterator[float]:
    played = 0.0
    for look in range(1, LOOKS + 1):
        while played < days * look / LOOKS:
            time.sleep(0.25)
            played = (page(agent)["time"] - start) / DAY
        # A kept connection would be closed as idle between two looks.
        Exporter(agent.pid, agent.port).scrape()
        yield played


def write_jobs(path: Path, seconds: int) -> int:
    """Each pair of GPUs runs jobs of 1 to 20 minutes, some of them starved. Returns the number of jobs."""
    chance, jobs = random.Random(1), 0
    ends, names, loads = [0] * (GPUS // 2), [""] * (GPUS // 2), [0] * (GPUS // 2)
    fields = ",".join(f"DCGM_FI_DEV_{name}" for name in ("GPU_UTIL", "POWER_USAGE", "GPU_TEMP", "FB_USED"))
    with path.open("w") as table:
        table.write(f"timestamp,host,gpu,model,workload,{fields}\n")
        for second in range(seconds):
            for pair, end in enumerate(ends):
                if second == end:
                    jobs += 1
                    ends[pair] += chance.randint(60, 1200)
                    names[pair], loads[pair] = f"job-{jobs}", chance.choice([30, 90, 90])
                load = loads[pair] + chance.getrandbits(3)
                readings = f"H100,{names[pair]},{load},{100 + 6 * load},{40 + load // 4},70000\n"
                table.write(f"{START + second},n1,{2 * pair},{readings}{START + second},n1,{2 * pair + 1},{readings}")
    return jobs


def is_flat(agent: Exporter, name: str, unit: str, progress: Iterator[float]) -> bool:
    """Holds the last third against the middle one. The first is for what is bounded to fill up."""
    began = time.monotonic()
    memory: list[float] = []
    descriptors: list[int] = []
    for look, done in enumerate(progress, start=1):
        # Its share of the binary's pages would change as the other agents end.
        memory.append(agent.pss_mib("Pss_Anon"))
        descriptors.append(sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in agent.processes()))
        if look % 3 == 0:
            seconds = time.monotonic() - began
            print(
                f"{name:8}{round(done, 2):9} {unit:8}{seconds:9.0f}{memory[-1]:15.1f}{descriptors[-1]:13}", flush=True
            )
    third = LOOKS // 3
    grown = statistics.median(memory[-third:]) - statistics.median(memory[third:-third])
    # One may be open for a moment, but a leak raises the least.
    opened = min(descriptors[-third:]) - min(descriptors[third:-third])
    flat = grown <= SLACK_MIB and opened <= 0
    print(f"{name:8}{'flat' if flat else 'NOT FLAT'}: {grown:+.1f} MiB and {opened:+} descriptors", flush=True)
    return flat


def soak_live(scrapes: int) -> bool:
    with rig() as machine:
        machine.play([{}] * GPUS)
        agent = machine.start([*AGENT, "-c", "1000"])
        return is_flat(agent, "live", "scrapes", scrape(agent, scrapes))


def soak_demo(days: float) -> bool:
    with rig() as machine:
        agent = machine.start([*AGENT, "--demo", "--replay-speed", "1000", "-c", "60000"])
        return is_flat(agent, "demo", "days", follow(agent, page(agent)["time"], days))


def soak_replay(days: float) -> bool:
    """Unlike a live agent, a replay keeps the latest ended jobs for its report. Two days reach their bound."""
    with rig() as machine:
        table = machine.scenario.with_name("jobs.csv")
        # It goes on for a little, so that the last look finds the replay still running.
        jobs = write_jobs(table, round(days * DAY * 1.02))
        print(f"{'replay':8}{jobs} jobs on {GPUS} GPUs", flush=True)
        agent = machine.start([*AGENT, "--replay", str(table), "--replay-speed", "3000"])
        return is_flat(agent, "replay", "days", follow(agent, START, days))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scrapes", type=int, default=1_000_000)
    parser.add_argument("--days", type=float, default=7, help="of the replay, whose memory rises for the first two")
    parser.add_argument("--demo-days", type=float, default=3.5, help="a day takes 86 s")
    options = parser.parse_args()
    print(f"\n{'':26}{'after, s':>9}{'anonymous MiB':>15}{'descriptors':>13}", flush=True)
    with ProcessPoolExecutor(3) as pool:
        soaks = [
            pool.submit(soak_live, options.scrapes),
            pool.submit(soak_replay, options.days),
            pool.submit(soak_demo, options.demo_days),
        ]
    print(f"Goal: in the last third no more descriptors than in the middle one, and at most {SLACK_MIB:g} MiB more")
    sys.exit(0 if all(soak.result() for soak in soaks) else 1)


if __name__ == "__main__":
    main()
