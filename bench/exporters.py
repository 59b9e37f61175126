"""gpusleuth beside node_exporter plus nvitop-exporter: fake GPUs and this host, read and scraped every second.

Without GPUs, it runs beside node_exporter alone, with only the collectors that match gpusleuth's host sources.
"""

import argparse
import os
import statistics
import time
from dataclasses import dataclass, field

from rig import AGENT, TOP, Exporter, rig, values

NVITOP = str(TOP / "build/bench-venv/bin/nvitop-exporter")
NODE_EXPORTER = ["prometheus-node-exporter", "--web.listen-address=127.0.0.1:{port}"]
# Those that match a source that the agent reads every second, and those that match one that it reads seldom.
FREQUENT_COLLECTORS = "cpu diskstats loadavg meminfo netdev pressure stat vmstat"
OTHER_COLLECTORS = "infiniband mountstats netclass uname"
WARM_UP_SECONDS = 10


@dataclass
class Contender:
    command: list[str]
    proof: str  # a metric that proves that it is reading
    series: int  # how many series of that metric there must be


def node_exporter_with(collectors: str, *flags: str) -> Contender:
    chosen = [f"--collector.{name}" for name in collectors.split()]
    return Contender([*NODE_EXPORTER, "--collector.disable-defaults", *chosen, *flags], "node_load1", 1)


def contenders(gpus: int, flags: list[str]) -> dict[str, Contender]:
    agent = [*AGENT, "-c", "1000", *flags]
    if gpus == 0:
        return {
            # Without the fake, as on a host that has no driver.
            "gpusleuth": Contender(["env", "-u", "LD_LIBRARY_PATH", *agent], "gpusleuth_host_cpus", 1),
            "node_exporter": node_exporter_with(f"{FREQUENT_COLLECTORS} {OTHER_COLLECTORS}"),
            "... at its least": node_exporter_with(FREQUENT_COLLECTORS, "--web.disable-exporter-metrics"),
        }
    nvitop = [NVITOP, "--bind-address", "127.0.0.1", "--port", "{port}", "--interval", "1"]
    return {
        "gpusleuth": Contender(agent, "DCGM_FI_PROF_GR_ENGINE_ACTIVE", gpus),
        "node_exporter": Contender(NODE_EXPORTER, "node_load1", 1),
        "nvitop-exporter": Contender(nvitop, r"gpu_temperature\w*", gpus),
    }


@dataclass
class Measured:
    exporter: Exporter
    latencies: list[float] = field(default_factory=list)
    cpu_share: float = 0
    pss_mib: float = 0

    @property
    def latency(self) -> float:
        return statistics.median(self.latencies)


def scrape_each_second(measured: list[Measured], seconds: int) -> None:
    start = time.monotonic()
    for second in range(seconds):
        for turn, one in enumerate(measured):
            # In turn, so that none waits for another's core.
            time.sleep(max(0, start + second + turn / len(measured) - time.monotonic()))
            one.latencies.append(one.exporter.timed_scrape()[0])
            one.pss_mib = max(one.pss_mib, one.exporter.pss_mib())


def check_freshness(scrape: str) -> None:
    """The comparison holds only if the CPU budget has not slowed the core and profiling fields."""
    for group in ("core", "profile"):
        (seconds,) = values(scrape, f'gpusleuth_sampling_interval_seconds{{source="nvidia",group="{group}"}}')
        if seconds > 1.1:
            raise RuntimeError(f"the group {group} is read only every {seconds} s")


def compare(gpus: int, seconds: int, free_calls: bool, flags: list[str]) -> None:
    gpu: dict[str, object] = {"processes": [{"pid": os.getpid(), "memory": 2**35, "sm": 90}]}
    if free_calls:
        gpu["cpu_us"] = None
    chosen = contenders(gpus, flags)
    with rig() as machine:
        machine.play([gpu] * gpus)
        results = {name: Measured(machine.start(one.command)) for name, one in chosen.items()}
        measured = list(results.values())
        scrape_each_second(measured, WARM_UP_SECONDS)
        for one in measured:
            one.latencies.clear()
        before = [one.exporter.cpu_seconds() for one in measured]
        start = time.monotonic()
        scrape_each_second(measured, seconds)
        for one, used in zip(measured, before, strict=True):
            one.cpu_share = (one.exporter.cpu_seconds() - used) / (time.monotonic() - start)

        print(f"\n{f'GPUs: {gpus}':16}{'series':>8}{'PSS MiB':>10}{'CPU %':>8}{'median ms':>11}{'p95 ms':>9}")
        for name, one in results.items():
            scrape = one.exporter.scrape()
            if len(values(scrape, chosen[name].proof)) != chosen[name].series:
                raise RuntimeError(f"{name} does not export {chosen[name].series} series of {chosen[name].proof}")
            if name == "gpusleuth" and gpus > 0:
                check_freshness(scrape)
            series = sum(not line.startswith("#") for line in scrape.splitlines())
            p95 = statistics.quantiles(one.latencies, n=20)[-1]
            print(f"{name:16}{series:8}{one.pss_mib:10.1f}{100 * one.cpu_share:8.3f}", end="")
            print(f"{1000 * one.latency:11.2f}{1000 * p95:9.2f}")

    ours, *theirs = measured
    if gpus == 0:
        matching, least = (ours.cpu_share / one.cpu_share for one in theirs)
        print(f"CPU time: {matching:.2f} of node_exporter's, and {least:.2f} of it at its least (goal: 0.33)")
        return
    cpu = ours.cpu_share / sum(one.cpu_share for one in theirs)
    latency = sum(one.latency for one in theirs) / ours.latency
    slower = max(one.latency for one in theirs) / ours.latency
    print(f"Memory: {ours.pss_mib:.1f} MiB (goal: at most 16)")
    print(f"CPU time: {cpu:.2f} of the two together (goal: 0.25, and 0.20 with --free-calls)")
    print(f"Scrape latency: 1/{latency:.0f} of the two in turn, 1/{slower:.0f} of the slower (goal: 1/20)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--gpus", type=int, nargs="+", default=[8, 1, 0], help="one comparison for each number")
    parser.add_argument("--free-calls", action="store_true", help="leave out what a real H100's calls cost")
    parser.add_argument("--cpu-budget", help="in place of the agent's default")
    options = parser.parse_args()
    flags = ["--cpu-budget", options.cpu_budget] if options.cpu_budget else []
    for gpus in options.gpus:
        compare(gpus, options.seconds, options.free_calls, flags)


if __name__ == "__main__":
    main()
