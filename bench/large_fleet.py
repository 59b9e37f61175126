"""`fleet` on 3,000 and 30,000 nodes through each output, and its page in Chromium. All data is made up."""

import argparse
import os
import resource
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from rig import TOP, Exporter

START = 1767225600
FIELDS = ["GPU_UTIL", "POWER_USAGE", "GPU_TEMP", "SM_CLOCK", "CLOCKS_EVENT_REASONS", "FB_USED", "XID_ERRORS"]
HEALTHY = "100,650,62,1800,4,60000,0"
FAULTS = ["100,650,62,1800,4,60000,48", "100,460,88,1170,32,60000,0", "100,650,62,1800,4,60000,79"]
# Which nodes have a fault.
CASES: dict[str, Callable[[int], bool]] = {
    "few": lambda node: node % 1000 == 7,
    "most": lambda node: node % 10 != 0,
}
OUTPUTS = {"text": [], "JSON": ["--json"], "CSV": ["--csv"], "HTML": ["--report", "report.html"]}

PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
TYPE = """(text) => {
    const box = document.querySelector("input[type=search]");
    box.value = text;
    box.dispatchEvent(new Event("input"));
}"""
CLICK = "(selector) => document.querySelector(selector).click()"
# The page has no sorting of its own: its nodes stand in the order of the ranking.
ACTIONS = {
    "filter to a third": (TYPE, "n1"),
    "filter to a few": (TYPE, "n123"),
    "clear the filter": (TYPE, ""),
    "more nodes": (CLICK, ".nodes ~ .more"),
    "open a node": (CLICK, ".tiles button"),
}


def write_table(path: Path, nodes: int, is_faulty: Callable[[int], bool]) -> None:
    """A minute of nodes with 8 GPUs, in jobs of four nodes."""
    with path.open("w") as table:
        table.write("timestamp,host,gpu,model,workload," + ",".join(f"DCGM_FI_DEV_{name}" for name in FIELDS) + "\n")
        for second in (0, 30, 60):
            for node in range(nodes):
                for gpu in range(8):
                    cells = HEALTHY
                    if is_faulty(node) and gpu == node % 8:
                        cells = FAULTS[node % len(FAULTS)]
                    table.write(f"{START + second},n{node},{gpu},NVIDIA H100 80GB HBM3,job {node // 4},{cells}\n")


def cpu_seconds(command: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def fetch(url: str) -> int:
    """The size of the answer."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        return len(answer.read())


@contextmanager
def serving(command: list[str]) -> Iterator[Exporter]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [*command, "--serve", "--address", f"127.0.0.1:{port}"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            assert "Serving" in process.stderr.readline()
            yield Exporter(process.pid, port)
        finally:
            process.kill()


def time_page(browser: Browser, url: str, picture: Path | None) -> dict[str, float]:
    """The CPU seconds of the page's main thread, up to the first paint after each step."""
    figures = {}
    with browser.new_context(viewport={"width": 1400, "height": 1800}) as context:
        page = context.new_page()
        session = context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent() -> float:
            page.evaluate(PAINTED)
            metrics = session.send("Performance.getMetrics")["metrics"]
            return float(next(one["value"] for one in metrics if one["name"] == "TaskDuration"))

        page.goto(url, timeout=300_000)
        page.wait_for_function("() => document.querySelector('.tiles')", timeout=300_000, polling=100)
        figures["open"] = spent()
        if picture:
            page.screenshot(path=picture)
        for name, (script, argument) in ACTIONS.items():
            before = spent()
            page.evaluate(script, argument)
            figures[name] = spent() - before
    return figures


def measure(binary: str, table: Path, browser: Browser, picture: Path | None) -> dict[str, float]:
    command = [binary, "fleet", str(table)]
    figures = {f"{name}, s": cpu_seconds([*command, *flags], table.parent) for name, flags in OUTPUTS.items()}
    report = table.with_name("report.html")
    figures["HTML, MB"] = report.stat().st_size / 1e6
    for name, seconds in time_page(browser, report.as_uri(), picture).items():
        figures[f"report: {name}, s"] = seconds
    with serving(command) as server:
        figures["--serve: start, s"] = server.cpu_seconds()
        url = f"http://127.0.0.1:{server.port}"
        for route in ("/metrics", "/api/v1/fleet?packed=1", "/api/v1/fleet"):
            began = time.monotonic()
            figures[f"{route}, MB"] = fetch(url + route) / 1e6
            figures[f"{route}, wall s"] = time.monotonic() - began
        figures["live page: open, s"] = time_page(browser, url, None)["open"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=30_000, help="of the larger fleet; the smaller has a tenth")
    parser.add_argument("--faults", choices=CASES, nargs="+", default=list(CASES), help="on how many nodes")
    parser.add_argument("--binary", default=str(TOP / "build/gpusleuth"))
    parser.add_argument("--screenshots", type=Path, help="a folder for a picture of each report")
    options = parser.parse_args()
    sizes = (options.nodes // 10, options.nodes)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM", "/usr/bin/chromium"))
        table = Path(folder) / "made-up.csv"
        for case in options.faults:
            results = []
            for nodes in sizes:
                write_table(table, nodes, CASES[case])
                picture = options.screenshots and options.screenshots / f"{case}-{nodes}.png"
                results.append(measure(options.binary, table, browser, picture))
            print(f"\n{f'Faults on {case} nodes; CPU time':36}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>8}")
            small, large = results
            for name in small:
                print(f"{name:36}{small[name]:10.2f}{large[name]:10.2f}{large[name] / small[name]:8.1f}", flush=True)


if __name__ == "__main__":
    main()
