"""The bill that a live agent keeps: whom it names, and what it outlasts."""

import json
import shutil
import time
import urllib.error

import pytest
from playwright.sync_api import expect

from browser import overflows, panel
from harness import TOP, wait_for
from machines import gpu
from made_up_bill import FEBRUARY, assert_same, of_json
from prometheus_server import free_address
from staging import fill, settable_clock, small_disk
from test_jobs import busy, slurm

FIXTURE = TOP / "tests/fixtures/bill-1.json"
SQUEUE = """#!/bin/sh
echo "$*" >>"$0.calls"
case "$*" in
*--jobs=7*) echo 'account|7|vision' ;;
*) echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1 ;;
esac
"""


@pytest.fixture
def serve(node):
    """GPU 0 has a job of the account vision, 1 a job that Slurm does not tell of, and 2 is free."""
    node.write("etc", {"passwd": "alice:x:1000:1000::/:/bin/sh\n"})
    node.install("squeue", SQUEUE)
    for pid, job in {71: 7, 72: 8}.items():
        node.add_process(pid, "python", cgroup=slurm(job))
    node.play([busy(71), busy(72), gpu({"gpu_util": 0, "memory_used": 0})])
    flags = ["--squeue", node.folder / "bin/squeue", "-c", 1000, "--hang-timeout", "10s"]
    return lambda *more: node.serve(*flags, *more)


def seconds(agent, month=None):
    """How long each of the three GPUs has been billed."""
    return sum(one["gpu_hours"] for one in agent.api("bill")["months"] if month in {None, one["month"]}) * 3600 / 3


def on_disk(node):
    """Read through the binary, which may be the only one to see a small disk."""
    done = node.run("fleet", "--bill", "--json", node.folder / "state")
    return json.loads(done.stdout)["months"] if done.returncode == 0 else []


def files(node):
    return [json.loads(path.read_text())["months"][0] for path in sorted(node.folder.glob("state/bill-*.json"))]


@pytest.mark.slow
def test_the_page_keeps_its_bill_through_a_months_end_a_kill_and_a_new_price(node, serve, tab):
    with settable_clock(node) as set_ahead:
        set_ahead(round(FEBRUARY - 6 - time.time()))
        address = ["--address", free_address()]
        agent = serve(*address, "--price", 3600)
        page = tab.open(agent.url, width=400)
        wait_for(lambda: len(files(node)) == 2, 40)
        agent.process.kill()
        agent.process.wait()
        expect(page.get_by_role("alert")).to_contain_text("lost")
        january, february = months = files(node)
        assert january["until"] == FEBRUARY

        agent = serve(*address, "--price", 7200)
        expect(page.get_by_role("alert")).to_have_count(0)
        bill = panel(page, "Bill")
        expect(bill).to_contain_text("At your $7,200 an hour", timeout=40000)
        expect(bill).to_contain_text("At your $3,600 an hour")
        bill.get_by_label("Month").select_option("2026-01")
        expect(bill.get_by_role("row", name="All")).to_contain_text(f"${january['spent']:,.2f}")
        expect(bill.get_by_role("rowheader")).to_have_text(["All", "vision", "(no account)", "(free)"])
        assert not overflows(page)
        page.close()

    after = files(node)
    assert of_json({"months": after[:1]}) == of_json({"months": months[:1]})
    # Each second of February is billed or counted as unread, once, and at the price of its time.
    billed, before = after[1]["gpu_hours"] * 3600, february["gpu_hours"] * 3600
    unread = after[1].get("unread_node_hours", 0) * 3600
    assert billed / 3 + unread == pytest.approx(after[1]["until"] - FEBRUARY, abs=2.5)
    assert after[1]["spent"] == pytest.approx(before + 2 * (billed - before), abs=0.05)
    assert after[1]["groups"]["account"][0]["gpu_hours"] * 3600 == pytest.approx(billed / 3, abs=2.5)


@pytest.mark.slow
def test_a_full_disk_loses_nothing_even_over_a_restart(node, serve):
    with small_disk(node, node.folder / "state") as disk:
        # With no room from the start, the bill waits in memory.
        filler = fill(disk)
        agent = serve("--history-size", 0)
        agent.until(lambda scrape: scrape.value("gpusleuth_bill_saved") == 0)
        assert "No space left" in agent.api("bill")["notes"][0]
        waiting = wait_for(lambda: seconds(agent))
        filler.unlink()
        agent.until(lambda scrape: scrape.value("gpusleuth_bill_saved") == 1)
        assert agent.log().count("The bill is not saved") == 1
        assert on_disk(node)[0]["gpu_hours"] * 1200 > waiting

        # From then on it has its room.
        fill(disk)
        saved = seconds(agent)
        assert agent.stop() == 0
        agent = serve("--history-size", 0)
        wait_for(lambda: sum(month["gpu_hours"] for month in on_disk(node)) * 1200 > saved + 2)
        assert agent.stop() == 0
        assert "not saved" not in agent.log()


@pytest.mark.slow
def test_accounts_users_and_copies(node, serve, tmp_path):
    shutil.copy(FIXTURE, tmp_path / "old.json")
    agent = serve()
    scrape = agent.until(lambda scrape: "vision" in scrape.by("name", "gpusleuth_bill_dollars", by="account"))
    assert scrape.by("name", "gpusleuth_gpu_workload_owner_info", by="account", workload="job 7") == {"vision": 1}
    assert (node.folder / "bin/squeue.calls").read_text().count("--jobs=7") == 1
    assert agent.log().count("Invalid job id") == 1

    assert "alice" in json.dumps(agent.api("bill"))
    with agent.get("/api/v1/bill", Host="n1") as reply:
        for_scrapers = reply.read().decode()
    assert "vision" in for_scrapers
    assert "alice" not in for_scrapers + scrape.text
    for path, headers, status in [("bill.csv", {"Host": "n1"}, 403), ("bill?month=13", {}, 400)]:
        with pytest.raises(urllib.error.HTTPError, match=str(status)):
            agent.get(f"/api/v1/{path}", **headers)

    # A second agent on the same folder shows the bill, and adds nothing to it.
    second = serve("--history-size", 0)
    second.until(lambda scrape: scrape.value("gpusleuth_bill_saved") == 0)
    low = seconds(second)
    done = node.run(
        "fleet", "--bill", "--json", agent.address, second.address, node.folder / "state", tmp_path / "old.json"
    )
    old, *present = json.loads(done.stdout)["months"]
    assert low - 0.01 <= sum(month["gpu_hours"] for month in present) * 1200 <= seconds(agent) + 0.01
    assert (done.returncode, old["month"], old["spent"]) == (0, "2026-01", 90)

    done = node.run("fleet", "--bill", "--csv", agent.address, "127.0.0.1:1")
    assert done.returncode == 1
    assert "127.0.0.1:1" in done.stdout.splitlines()[1]
    assert ",missing," in done.stdout.splitlines()[1]

    # The history has the same readings.
    assert [second.stop(), agent.stop()] == [0, 0]
    done = node.run("fleet", "--bill", "--json", node.folder / "state/history-node.db")
    assert_same(of_json(json.loads(done.stdout)), of_json({"months": files(node)}), within=1e-5)


def test_a_sum_is_not_added_to_its_parts_and_a_damaged_file_is_listed(node, tmp_path):
    folder = tmp_path / "bills"
    folder.mkdir()
    (folder / "bill-n1-2026-01.json").write_text(FIXTURE.read_text())
    (folder / "bill-n2-2026-01.json.damaged-1").write_text("{")
    done = node.run("fleet", "--bill", folder, "--report", tmp_path / "sum.json")
    assert (done.returncode, "damaged-1" in done.stdout) == (1, True)
    done = node.run("fleet", "--bill", folder, tmp_path / "sum.json")
    assert (done.returncode, "is a sum of nodes" in done.stderr) == (3, True)


def test_saved_bills_are_read_as_people_save_them_and_bad_requests_are_refused(node, tmp_path):
    wanted = node.run("fleet", "--bill", FIXTURE)
    assert "account vision" in wanted.stdout
    (tmp_path / "n1.txt").write_text(json.dumps(json.loads(FIXTURE.read_text()), indent=2), "utf-16", newline="\r\n")
    assert node.run("fleet", "--bill", tmp_path / "n1.txt", FIXTURE).stdout == wanted.stdout
    assert "No GPU time" in node.run("fleet", "--month", "2025-12", FIXTURE).stdout

    (tmp_path / "bill-n2-2026-01.json").write_text(FIXTURE.read_text()[:200])
    for arguments, complaint in [
        (["--bill", tmp_path], "not a complete bill"),
        (["--month", "January", FIXTURE], "not a month such as"),
        (["--bill", FIXTURE, "--prometheus", "127.0.0.1:1"], "not to readings"),
        (["--bill", "--serve", FIXTURE], "cannot be combined with --serve"),
    ]:
        done = node.run("fleet", *arguments)
        assert (done.returncode, complaint in done.stderr) == (3, True), done.stderr
