"""Runs a job under gpusleuth run with its output in a file, as a scheduler does, and reads what run made of it."""

import contextlib
import json
import os
import signal
import subprocess
import textwrap
from pathlib import Path

from harness import BINARY, wait_for

HANG_STATUS = 75


def line_of(script, mark):
    """The number of the one line that has this comment."""
    (number,) = [at for at, line in enumerate(script.read_text().splitlines(), 1) if line.endswith(f"# {mark}")]
    return number


def write_script(node, code, name="train.py"):
    path = node.folder / name
    path.write_text(textwrap.dedent(code))
    return path


def first_alarm(report):
    """The one alarm that follows from no other, if there is any. Causes of lost time do not count."""
    alarms = [f for f in report["findings"] if f["severity"] != "info" and not f["id"].startswith(("cause.", "code."))]
    first = [finding for finding in alarms if "caused_by" not in finding]
    assert len(first) <= 1, first
    return first[0] if first else None


def culprit(report):
    """The first alarm's id, ranks and line."""
    finding = first_alarm(report)
    return finding["id"], finding.get("ranks", []), finding.get("location", {}).get("line")


def descendants(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from descendants(child)


class Run:
    """On leaving its block, it kills what is left of the job."""

    def __init__(self, node, flags, command, name="job", stdin=subprocess.DEVNULL, **env):
        self.node = node
        self.log, self.recording, self.report_path = (node.folder / f"{name}.{end}" for end in ("out", "db", "json"))
        own = [BINARY, "run", *flags, "--record", self.recording, "--report", self.report_path, "--"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, [*own, *command])),
                env=node.env | {"HOME": str(node.folder)} | env,
                cwd=node.folder,
                stdin=stdin,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.text())
        if self.process.poll() is None:
            for pid in [*descendants(self.process.pid), self.process.pid]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.process.wait()

    def text(self):
        return self.log.read_text()

    def await_text(self, words, timeout=240):
        wait_for(lambda: words in self.text() or self.process.poll() is not None, timeout)
        assert words in self.text()

    def wait(self):
        return self.process.wait(timeout=120)

    def report(self):
        return json.loads(self.report_path.read_text())

    def assert_all_commands_agree(self):
        """The log under doctor, and the recording under analyze, give what run gave."""
        live = self.report()
        assert culprit(json.loads(self.node.run("doctor", "--json", self.log).stdout)) == culprit(live)
        recorded = json.loads(self.node.run("analyze", "--json", self.recording).stdout)
        assert (recorded["summary"], culprit(recorded)) == (live["summary"], culprit(live))
