"""The HTML report of a trace with a million events: its size, and the times to write, open and redraw it."""

import argparse
import gzip
import json
import os
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from analyser import BINARY
from rig import TOP

SEED = TOP / "tests/fixtures/h100-traces/long_plain_attention.json.gz"

# The page draws before it yields, so its canvases have their ink when they can first be seen.
DRAWN = """() => document.querySelector(".threads canvas")?.width > 300 && performance.now()"""
# Sends a key or a search, and waits until every canvas of the panel can be read.
REDRAW = """async ([title, key, search]) => {
    const panel = document.querySelector(`section[aria-label="${title}"]`);
    const start = performance.now();
    if (key) {
        panel.querySelector("[role=application]").dispatchEvent(new KeyboardEvent("keydown", { key }));
    } else {
        panel.querySelector("input").value = search;
        panel.querySelector("input").dispatchEvent(new Event("input"));
    }
    await new Promise((done) => setTimeout(done));
    panel.querySelectorAll("canvas").forEach((canvas) => canvas.getContext("2d").getImageData(0, 0, 1, 1));
    return performance.now() - start;
}"""


def write_trace(path: Path, wanted: int) -> int:
    """Repeats a real trace until it has that many events of the host and the GPU. Returns how many it has."""
    events = [one for one in json.loads(gzip.decompress(SEED.read_bytes()))["traceEvents"] if one["ph"] == "X"]
    events = [one for one in events if one["cat"] not in ("Trace", "gpu_user_annotation", "cuda_sync")]
    first = min(one["ts"] for one in events)
    length = max(one["ts"] + one["dur"] for one in events) - first + 1
    repeats = -(-wanted // len(events))
    with path.open("w") as file:
        file.write('{"traceEvents":[{}')
        for repeat in range(repeats):
            for one in events:
                kept = {key: value for key, value in one.get("args", {}).items() if key in ("device", "correlation")}
                if "correlation" in kept:
                    kept["correlation"] += repeat * 10**6
                start = round(one["ts"] - first + 1 + repeat * length, 3)
                file.write(",\n" + json.dumps(one | {"ts": start, "args": kept}))
        file.write("]}")
    return repeats * len(events)


def cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([BINARY, "analyze", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def show(what: str, milliseconds: list[float]) -> None:
    print(f"{what}: {statistics.median(milliseconds):.0f} ms, at worst {max(milliseconds):.0f} ms")


def time_redraws(page: Page) -> None:
    keys = ["+"] * 16 + ["-"] * 16
    show("Zooming the timeline", [page.evaluate(REDRAW, ["Timeline", key]) for key in keys])
    zooms = []
    for _ in range(8):
        page.evaluate(REDRAW, ["Flame graph", "ArrowDown"])
        zooms.append(page.evaluate(REDRAW, ["Flame graph", "Enter"]))
    show("Zooming the flame graph", zooms)
    show("A letter of a search", [page.evaluate(REDRAW, ["Timeline", "", "softmax"[:end]]) for end in range(1, 8)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    wanted = parser.parse_args().events
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        trace = folder / "trace.json"
        events = write_trace(trace, wanted)
        print(f"\n{events:,} events, {trace.stat().st_size / 1e6:.0f} MB: judged in {cpu_seconds(trace):.2f} s of CPU")
        outputs = {"--report": "t.html", "--folded": "t.txt", "--speedscope": "s.json", "--perfetto": "p.json.gz"}
        for flag, output in outputs.items():
            seconds = cpu_seconds(trace, flag, folder / output)
            print(f"With {flag} {output}: {seconds:.2f} s, {(folder / output).stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM", "/usr/bin/chromium"))
        openings = []
        for _ in range(5):
            page = browser.new_page(viewport={"width": 1400, "height": 1000})
            page.goto((folder / "t.html").as_uri(), wait_until="commit")
            openings.append(page.wait_for_function(DRAWN).json_value())
        show("Opening", openings)
        time_redraws(page)


if __name__ == "__main__":
    main()
