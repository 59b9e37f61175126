"""A made-up fleet of 8-GPU nodes, n01 and on, as a table of readings. It tests the rules, and proves no accuracy.

n01 to n04 run "job 101", in which n03 is throttled by heat from minute 2 and holds the others back.
n05 to n07 run "job 102", which hangs at minute 4: n06 falls idle, and the others spin.
n08 runs "job 103", which starves; its GPU 5 logs Xid 48 at minute 5.
Further nodes run healthy jobs, four nodes each.
"""

import copy
import random
import sys
from pathlib import Path

START = 1767225600
MODEL = "NVIDIA H100 80GB HBM3"
FIELDS = {
    "util": "DCGM_FI_DEV_GPU_UTIL",
    "sm": "DCGM_FI_PROF_SM_ACTIVE",
    "tensor": "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE",
    "dram": "DCGM_FI_PROF_DRAM_ACTIVE",
    "power": "DCGM_FI_DEV_POWER_USAGE",
    "temp": "DCGM_FI_DEV_GPU_TEMP",
    "clock": "DCGM_FI_DEV_SM_CLOCK",
    "events": "DCGM_FI_DEV_CLOCKS_EVENT_REASONS",
    "memory": "DCGM_FI_DEV_FB_USED",
    "xid": "DCGM_FI_DEV_XID_ERRORS",
}
TRAINING = dict(zip(FIELDS, (100, 0.88, 0.55, 0.4, 650, 62, 1800, 4, 60000, 0), strict=True))
HELD_BACK = TRAINING | {"sm": 0.58, "tensor": 0.36, "dram": 0.27, "power": 480, "temp": 56}
THROTTLED = TRAINING | {"power": 460, "temp": 88, "clock": 1170, "events": 32}
SPINNING = TRAINING | {"sm": 0.1, "tensor": 0, "dram": 0, "power": 130, "temp": 40, "clock": 1980, "events": 0}
IDLE = SPINNING | {"util": 0, "sm": 0, "power": 110}
STARVED = TRAINING | {"util": 40, "sm": 0.33, "tensor": 0.2, "dram": 0.16, "power": 290, "temp": 48}


def job_of(node):
    return f"job {101 if node <= 4 else 102 if node <= 7 else 103 if node == 8 else 104 + (node - 9) // 4}"


def script(node, gpu, second):
    if node <= 4 and second >= 120:
        return THROTTLED if node == 3 else HELD_BACK
    if 5 <= node <= 7 and second >= 240:
        return IDLE if node == 6 else SPINNING
    if node == 8:
        return STARVED | {"xid": 48 if gpu == 5 and second >= 300 else 0}
    return TRAINING


def readings(hosts, minutes, step=1, plot=script, gpus=8):
    """Each as its second, node, GPU and values."""
    noise = random.Random(1)
    for second in range(0, minutes * 60, step):
        for node in range(1, hosts + 1):
            for gpu in range(gpus):
                if values := plot(node, gpu, second):
                    jitter = {"power": values["power"] + noise.randint(-8, 8), "temp": values["temp"] + gpu % 4}
                    yield second, node, gpu, values | jitter


def write_table(path, hosts=8, minutes=10, step=1, start=START, plot=script, jobs=job_of):
    with Path(path).open("w") as table:
        table.write(",".join(["timestamp,host,gpu,model,workload", *FIELDS.values()]) + "\n")
        for second, node, gpu, values in readings(hosts, minutes, step, plot):
            cells = ",".join(str(values[name]) for name in FIELDS)
            job = jobs(node).replace('"', '""')
            table.write(f'{start + second},n{node:02},{gpu},{MODEL},"{job}",{cells}\n')
    return path


def unpacked(fleet):
    """The page's data with its nodes and findings as plain lists."""

    def unpack(size, columns):
        items = [{} for _ in range(size)]
        for key, column in columns.items():
            for item, pick in zip(items, column["picks"], strict=False):
                if pick:
                    item[key] = copy.deepcopy(column["values"][pick - 1])
        return items

    return fleet | {name: unpack(**fleet[name]) for name in ("nodes", "findings")}


def packed(fleet):
    """The reverse, without merging equal values."""

    def pack(items):
        def column(key):
            picks = [at if key in item else 0 for at, item in enumerate(items, 1)]
            return {"values": [item.get(key) for item in items], "picks": picks}

        return {"size": len(items), "columns": {key: column(key) for key in set().union(*items)}}

    return fleet | {name: pack(fleet[name]) for name in ("nodes", "findings")}


if __name__ == "__main__":
    # FILE [HOSTS [MINUTES [STEP]]]
    write_table(sys.argv[1], *map(int, sys.argv[2:]))
