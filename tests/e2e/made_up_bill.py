"""Seeded readings of two nodes around the end of January 2026, and the GPU-hours that each team must be billed."""

import csv
import json
import random
from collections import defaultdict

import pytest

FEBRUARY = 1769904000
STEP = 15
TIMES = range(FEBRUARY - 1500, FEBRUARY + 1500 + STEP, STEP)
HOSTS = ["n1", "n2"]
PRICE = 2.5
FORMULA = '=HYPERLINK("x")'
FIGURES = ["gpu_hours", "wasted_gpu_hours", "free_gpu_hours", "spent", "wasted", "free"]
NAMING = ["account", "namespace", "user", "label_team"]


def _holders(chance, number):
    """Nobody for a free GPU, and one without a name where only its memory shows that it is held."""

    def pod(name):
        space = chance.choice(["ml", "lab"])
        team = chance.choice(["red", "blue", ""])
        return {"workload": f"{space}/{name}", "namespace": space, "pod": name, "label_team": team}

    account, user = chance.choice(["vision", "speech", FORMULA]), chance.choice(["ann", "bo"])
    slurm = {"workload": f"job {number}", "account": account, "user": user}
    return [[], [{}], [slurm], [pod(f"p{number}")], [pod(f"a{number}"), pod(f"b{number}")]][number % 5]


def readings(seed):
    """Yields time, host, GPU, holders, and the fields' values. A job lasts 8 to 20 minutes, and works or idles."""
    chance = random.Random(seed)
    number = seed
    states = defaultdict(lambda: (0, [], 0))
    for time in TIMES:
        for place in [(host, gpu) for host in HOSTS for gpu in range(4)]:
            if time >= states[place][0]:
                number += 1
                holders = _holders(chance, number)
                util = chance.choice([0, 95, 95]) if holders else 0
                states[place] = (time + 30 * chance.randint(16, 40), holders, util)
            _, holders, util = states[place]
            values = {"GPU_UTIL": util, "FB_USED": 30000 if holders else 0, "POWER_USAGE": 80 + 5 * util + time % 7}
            yield time, *place, holders, values


def expected_hours(seed):
    """By month, group and name. Each reading but the first stands for the step before it."""
    hours = defaultdict(float)
    for time, _, _, holders, _ in readings(seed):
        if time > TIMES[0]:
            month = "2026-01" if time <= FEBRUARY else "2026-02"
            hours[month, "total", ""] += STEP / 3600
            for by in NAMING:
                names = [one.get(by) or f"(no {by.removeprefix('label_')})" for one in holders] or ["(free)"]
                for name in names:
                    hours[month, by, name] += STEP / 3600 / len(names)
    return dict(hours)


def write_table(path, seed):
    with path.open("w", newline="") as file:
        fields = [f"DCGM_FI_DEV_{name}" for name in ("GPU_UTIL", "FB_USED", "POWER_USAGE")]
        out = csv.writer(file)
        out.writerow(["timestamp", "host", "gpu", "model", "workload", *NAMING, "trait_team", *fields])
        for time, host, gpu, holders, values in readings(seed):
            # A shared GPU has one row, as in an export.
            names = [" + ".join(one.get(key) or "?" for one in holders) for key in ["workload", *NAMING]]
            names = [name if name.strip("?+ ") else "" for name in names]
            out.writerow([time, host, gpu, "H100", *names, "shared" * (len(holders) > 1), *values.values()])
    return path


def series(seed):
    """Yields a series, its value and its time. Slurm's jobs are as our agent's, and pods as dcgm-exporter's."""

    def named(name, labels):
        pairs = [f"{key}={json.dumps(str(text))}" for key, text in labels.items() if text != ""]
        return f"{name}{{{','.join(pairs)}}}"

    for time, host, gpu, holders, values in readings(seed):
        own = {"instance": f"{host}:9400", "Hostname": host, "gpu": gpu}
        for one in holders or [{}]:
            pod = {"pod": one.get("pod", ""), "namespace": one.get("namespace", ""), "team": one.get("label_team", "")}
            for field, value in values.items():
                yield named(f"DCGM_FI_DEV_{field}", own | pod | {"modelName": "H100"}), value, time
            if "account" in one:
                job = own | {"workload": one["workload"]}
                yield named("gpusleuth_gpu_workload_info", job | {"user": one["user"]}), 1, time
                yield (
                    named("gpusleuth_gpu_workload_owner_info", job | {"by": "account", "name": one["account"]}),
                    1,
                    time,
                )


def of_json(bill):
    """A bill's figures by month, group and name. Each group's rows must sum to their month's total."""
    rows = {}
    for month in bill["months"]:
        rows[month["month"], "total", ""] = total = [month[key] for key in FIGURES]
        for by, group in month["groups"].items():
            rows |= {(month["month"], by, row["name"]): [row[key] for key in FIGURES] for row in group}
            assert [sum(row[key] for row in group) for key in FIGURES] == pytest.approx(total, abs=1e-4), by
    return rows


def of_csv(text):
    rows = list(csv.DictReader(text.splitlines()))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row.values())
    return {
        (row["month_utc"], row["by"], row["name"].removeprefix("'")): [float(row[key]) for key in FIGURES]
        for row in rows
    }


def assert_same(rows, wanted, within=1e-4):
    nothing = [0] * len(FIGURES)
    for key in sorted(rows.keys() | wanted.keys()):
        assert rows.get(key, nothing) == pytest.approx(wanted.get(key, nothing), abs=within), key
