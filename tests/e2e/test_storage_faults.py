"""Disks that fill, writers that are killed, and histories that are damaged."""

import random
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

from harness import BINARY, table, wait_for
from machines import gpu
from staging import fill, small_disk

pytestmark = pytest.mark.slow


def history_of(node):
    (node.folder / "state").mkdir(exist_ok=True)
    return node.folder / "state/history-node.db"


def serve_at(node, temperature):
    """Its readings can be told by their temperature."""
    node.play([gpu({"temperature": temperature})])
    agent = node.serve("-c", 1000, "--hang-timeout", "10s", "--history-days", 100_000, "--no-saved-bill")
    agent.now(lambda now: now["gpus"] and now["gpus"][0]["readings"].get("temperature") == temperature)
    return agent


def temperatures(rows):
    return {float(row["DCGM_FI_DEV_GPU_TEMP"]) for row in rows if row.get("DCGM_FI_DEV_GPU_TEMP")}


def is_healthy(scrape):
    return scrape.ups() == "1" and scrape.alarms() == {}


@pytest.mark.parametrize("has_history", [True, False])
def test_a_full_disk_pauses_the_history_and_nothing_else(node, has_history):
    with small_disk(node, node.folder / "state") as disk:
        if has_history:
            assert serve_at(node, 50).stop() == 0
        filler = fill(disk)
        agent = serve_at(node, 60)
        agent.until(is_healthy)
        agent.until(lambda scrape: "the disk is full" in agent.log(), is_healthy)
        agent.watch(3.5, is_healthy)
        if has_history:
            assert temperatures(node.readings()) == {50}
        node.play([gpu({"temperature": 70})])
        agent.now(lambda now: now["gpus"][0]["readings"].get("temperature") == 70)
        filler.unlink()
        agent.until(lambda scrape: "the history goes on" in agent.log(), is_healthy)
        assert agent.stop() == 0
        assert temperatures(node.readings()) - {60} == ({50, 70} if has_history else {70})
        assert agent.log().count("the disk is full") == 1
        assert [path.name for path in disk.iterdir()] == ["history-node.db"]


def test_a_full_disk_costs_a_job_nothing_and_tears_no_file(server):
    node, folder = server.node, server.node.folder / "state"
    with small_disk(node, folder) as disk:
        assert server.doctor("--report", folder / "doctor.json").status == 0
        before = {path.name: path.read_bytes() for path in disk.iterdir()}
        filler = fill(disk)
        report = server.doctor()
        assert (report.status, report.alarms) == (0, {})
        assert "No space left" in report.gaps
        for command in (["doctor", "--report", folder / "doctor.json"], ["doctor", "--ack"]):
            server.xid(1, "119, Timeout waiting for RPC")
            done = node.run(*command)
            assert (done.returncode, "No space left" in done.stderr) == (3, True), done.stderr
        filler.unlink()
        assert {path.name: path.read_bytes() for path in disk.iterdir()} == before

        job = f"head -c 2M /dev/zero > {folder}/checkpoint; sleep 1; exit 5"
        done = node.run("run", "--record", folder / "job.db", "sh", "-c", job)
        assert (done.returncode, "the disk is full" in done.stderr) == (5, True), done.stderr


def kill_while_writing(node, source, path, commits, delay):
    """Says whether the writer was still at work, and so was killed."""

    def has_come_so_far():
        # SQLite counts commits in its header.
        with suppress(FileNotFoundError), path.open("rb") as file:
            return int.from_bytes(file.read(28)[24:]) >= commits

    for old in path.parent.iterdir():
        old.unlink()
    with subprocess.Popen(
        [BINARY, "analyze", source, "--record", path], env=node.env, stdout=subprocess.DEVNULL
    ) as writer:
        while writer.poll() is None and not has_come_so_far():
            time.sleep(0.0005)
        time.sleep(delay)
        writer.kill()
    return writer.returncode == -signal.SIGKILL


@pytest.mark.native
def test_100_kills_leave_a_whole_start_of_the_readings_and_the_agent_goes_on_from_there(node):
    def table_rows(recording):
        done = node.run("analyze", recording, "--until", "2026-01-01T12:00Z", "--export", "-")
        assert "damaged" not in done.stderr
        return done.stdout.splitlines()[1:]

    chance, path, copy = random.Random(1), history_of(node), node.folder / "copy"
    source = table(node.folder, 4000, gpus=4)
    assert node.run("analyze", source, "--record", path).returncode == 0
    whole = table_rows(path)
    assert len(whole) == 16000
    kept, torn, attempts = [], 0, 0
    while len(kept) < 100:
        attempts += 1
        assert attempts < 1000, "the writer ends before it can be killed"
        commits = chance.randint(0, 5)
        if not kill_while_writing(node, source, path, commits, chance.uniform(0, 0.005)):
            continue
        is_torn = path.with_name(f"{path.name}-journal").exists()
        torn += is_torn
        # A reader gets a copy, so that now and then the agent too finds the file as the kill left it.
        shutil.rmtree(copy, ignore_errors=True)
        rows = table_rows(shutil.copytree(path.parent, copy) / path.name)
        assert rows == whole[: len(rows)]
        # The first two may hold only tables and notes, and the last may be rolled back.
        assert rows or commits < 4
        if is_torn and torn % 5 == 1:
            assert serve_at(node, 33).stop() == 0
            assert [other.name for other in path.parent.iterdir()] == [path.name]
            assert table_rows(path) == rows
            assert 33 in temperatures(node.readings(path))
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        kept.append(len(rows))

    assert torn > 0, "no kill fell into a commit"
    assert len(set(kept)) > 5, "the kills fell at one place"


def test_a_damaged_history_is_kept_aside_each_time_and_a_new_one_begins(node):
    path = history_of(node)
    harms = [
        lambda whole: whole[: len(whole) // 2],
        lambda whole: bytes(4096) + whole[4096:],
        lambda whole: whole[:2048] + random.Random(1).randbytes(len(whole) - 2048),
    ]
    assert serve_at(node, 50).stop() == 0
    aside = {}
    for number, harm in enumerate(harms, start=1):
        name = f"{path.name}.damaged-{number}"
        aside[name] = harm(path.read_bytes())
        path.write_bytes(aside[name])
        done = node.run("analyze", "--since", "1h")
        assert (done.returncode, path.name in done.stdout + done.stderr) == (3, True), done.stderr
        agent = serve_at(node, 50 + number)
        wait_for(lambda agent=agent, name=name: f"{name}, and a new history begins" in agent.log())
        agent.until(is_healthy)
        assert agent.stop() == 0
        assert temperatures(node.readings()) == {50 + number}
    assert {other.name: other.read_bytes() for other in path.parent.iterdir() if other != path} == aside


def test_a_file_that_is_no_history_is_left_where_it_is(node):
    path = history_of(node)
    path.write_bytes(foreign := random.Random(1).randbytes(8192))
    node.play([gpu()])
    agent = node.serve("-c", 1000, "--no-saved-bill")
    agent.until(lambda scrape: is_healthy(scrape) and "not a gpusleuth recording" in agent.log())
    assert agent.stop() == 0
    assert {other.name: other.read_bytes() for other in path.parent.iterdir()} == {path.name: foreign}
