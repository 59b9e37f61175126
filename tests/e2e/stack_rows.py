"""Writes the table `stacks` of a recording, from the description in docs/recordings.md."""

import sqlite3
import struct
from collections import Counter

FRAME, LINE = 0, 1
PID = 4242


def number(value):
    out = bytearray()
    while value >= 128:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes([*out, value])


def text(value):
    return number(len(value)) + value


def listed(entries):
    return number(len(entries)) + b"".join(entries)


def zstd_frame(payload):
    """With raw blocks, which need no compressor."""
    size = 1 << 16
    blocks = [payload[at : at + size] for at in range(0, len(payload), size)]
    headers = [(len(block) << 3 | (at == len(blocks) - 1)).to_bytes(3, "little") for at, block in enumerate(blocks)]
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(payload)) + b"".join(map(bytes.__add__, headers, blocks))


class StackRows:
    """The rows of a job of one rank."""

    def __init__(self):
        self.names, self.stacks, self.rows = {}, {}, []
        self.names_written = self.stacks_written = 0

    def stack(self, frames, line):
        """Numbers a stack. Its frames are [file, function, line], the outermost first."""
        path = [(FRAME, f"{file}({at}): {function}") for file, function, at in frames]
        caller = -1
        for name in [*path, *([(LINE, line)] if line else [])]:
            caller = self.stacks.setdefault((caller, self.names.setdefault(name, len(self.names))), len(self.stacks))
        return caller

    def add_window(self, start, end, steps, busy, pcie_bytes, stacks, blocking=False):
        names = [number(kind) + text(name.encode()) for kind, name in list(self.names)[self.names_written :]]
        added = [number(caller + 1) + number(name) for caller, name in list(self.stacks)[self.stacks_written :]]
        self.names_written, self.stacks_written = len(self.names), len(self.stacks)
        counts = sorted(Counter(stacks).items())
        before = [0, *(stack for stack, _ in counts)]
        samples = [number(stack - before[at]) + number(2 * count) for at, (stack, count) in enumerate(counts)]
        head = [PID, 0, 3 + 4 * blocking, round(1000 * busy) + 1, round(pcie_bytes / 1e6) + 1, 16, 0, 0]
        rank = b"".join(map(number, head)) + listed(samples) + listed([])
        self.rows.append((0, start, end, number(steps) + number(0) + listed(names) + listed(added) + listed([rank])))

    def add_timeline(self, samples, trace):
        """Each sample is Unix nanoseconds and a stack."""
        before = [0, *(time for time, _ in samples)]
        entries = [number(time - before[at]) + number(stack) for at, (time, stack) in enumerate(samples)]
        payload = number(PID) + number(0) + listed(entries) + text(trace)
        self.rows.append((1, samples[0][0] / 1e9, samples[-1][0] / 1e9, payload))

    def write(self, recording):
        database = sqlite3.connect(recording)
        with database:
            database.execute(
                "CREATE TABLE stacks (id INTEGER PRIMARY KEY, kind INT, first_ms INT, last_ms INT, data BLOB)"
            )
            for kind, start, end, payload in self.rows:
                row = (kind, round(1000 * start), round(1000 * end), zstd_frame(payload))
                database.execute("INSERT INTO stacks VALUES (NULL, ?, ?, ?, ?)", row)
        database.close()
