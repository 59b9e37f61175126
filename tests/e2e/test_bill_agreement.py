"""The same seeded readings give the same bill, whichever way they come in and whichever form shows it."""

import json
import subprocess
import urllib.request
from contextlib import suppress

import pytest
from playwright.sync_api import expect

import made_up_bill as made_up
from browser import panel
from harness import BINARY, OPENER, wait_for
from made_up_bill import FORMULA, HOSTS, PRICE, assert_same, of_csv, of_json
from prometheus_server import Prometheus, free_address

SEED = 17
SPAN = ["--since", "2026-01-31T23:00Z", "--until", "2026-02-01T00:25Z", "--step", "15s", "--cost-labels", "team"]


def bill(node, *arguments):
    done = node.run("fleet", "--bill", "--json", "--price", PRICE, *arguments)
    assert done.returncode == 0, done.stderr
    return of_json(json.loads(done.stdout))


@pytest.fixture
def table(tmp_path):
    return made_up.write_table(tmp_path / "readings.csv", SEED)


@pytest.mark.parametrize("seed", [SEED, 1, 2, 3])
def test_tables_recordings_and_exports_bill_each_team_its_hours(node, tmp_path, seed):
    table = made_up.write_table(tmp_path / "readings.csv", seed)
    rows = bill(node, table)
    hours = made_up.expected_hours(seed)
    assert {key: row[0] for key, row in rows.items()} == pytest.approx(
        {key: value for key, value in hours.items() if key in rows or "(" not in key[2]}, abs=1e-5
    )
    assert all(row[3] == pytest.approx(PRICE * row[0], abs=1e-5) for row in rows.values())
    assert sum(row[4] for key, row in rows.items() if key[1] == "total") > 0.1, "the seed wastes nothing"

    assert_same(of_csv(node.run("fleet", "--bill", "--csv", "--price", PRICE, table).stdout), rows)
    for flag, name in {"--record": "all.db", "--export": "export.csv"}.items():
        assert node.run("analyze", table, flag, tmp_path / name).returncode != 3
        assert_same(bill(node, tmp_path / name), rows)

    # The months sum to the span's cost, as fleet and analyze give it.
    for command in ("fleet", "analyze"):
        cost = json.loads(node.run(command, table, "--json", "--price", PRICE).stdout)["cost"]
        for by, listed in {"account": cost["accounts"], "label_team": cost["labels"]["team"]}.items():
            for row in listed:
                months = [figures for key, figures in rows.items() if key[1:] == (by, row["name"])]
                assert [row[key] for key in made_up.FIGURES] == pytest.approx(
                    list(map(sum, zip(*months, strict=True))), abs=1e-4
                )


@pytest.mark.slow
def test_prometheus_agrees(node, tmp_path, table):
    lines = sorted(made_up.series(SEED), key=lambda sample: (sample[0], sample[2]))
    (tmp_path / "series.txt").write_text("".join("{} {} {}\n".format(*line) for line in lines) + "# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", tmp_path / "series.txt", tmp_path / "tsdb"]
    subprocess.run(command, check=True, capture_output=True)
    server = Prometheus(tmp_path, [])
    try:
        wait_for(lambda: server.has_scraped(0), 60)
        rows = bill(node, table)
        assert_same(bill(node, "--prometheus", server.address, *SPAN), rows)
        january = bill(
            node, "--prometheus", server.address, "--month", "2026-01", "--since", "2026-01-31T23:00Z", *SPAN[4:]
        )
        assert {key: row[3] for key, row in january.items()} == pytest.approx(
            {key: row[3] for key, row in rows.items() if key[0] == "2026-01"}, abs=1e-4
        )
    finally:
        server.stop()


@pytest.mark.slow
def test_victoriametrics_agrees(node, tmp_path, table):
    address = free_address()
    flags = [f"-httpListenAddr={address}", f"-storageDataPath={tmp_path / 'data'}", "-retentionPeriod=100y"]
    server = subprocess.Popen(["victoria-metrics", *flags, "-search.disableCache", "-loggerLevel=ERROR"])

    def post(path, text=""):
        with (
            suppress(OSError),
            OPENER.open(urllib.request.Request(f"http://{address}{path}", text.encode()), timeout=20) as reply,
        ):
            return reply.read() or b"done"

    try:
        wait_for(lambda: post("/health"), 60)
        samples = list(made_up.series(SEED))
        assert post(
            "/api/v1/import/prometheus", "".join(f"{name} {value} {at * 1000}\n" for name, value, at in samples)
        )

        def is_stored():
            post("/internal/force_flush")
            lines = post("/api/v1/export", 'match[]={gpu!=""}').removeprefix(b"done").splitlines()
            return sum(len(json.loads(line)["values"]) for line in lines) == len(samples)

        wait_for(is_stored, 60)
        assert_same(bill(node, "--prometheus", address, *SPAN), bill(node, table))
    finally:
        server.kill()
        server.wait()


def test_a_nodes_two_panels_agree(node):
    agent = node.serve("--demo")

    def agree():
        so_far, months = agent.api("now")["cost"]["so_far"], agent.api("bill")["months"]
        billed = [sum(month[key] for month in months) for key in ("spent", "wasted")]
        return billed[1] > 1 and [sum(so_far.values()), so_far["wasted"]] == pytest.approx(billed, abs=1e-4)

    wait_for(agree)


def shown(page, month, by):
    bill_panel = panel(page, "Bill")
    bill_panel.get_by_label("Month").select_option(month)
    bill_panel.get_by_label("Billed by").select_option(by)
    expect(bill_panel.get_by_label("Billed by")).to_have_value(by)
    cells = [row.split("\t") for row in bill_panel.locator("tbody tr").all_inner_texts()]
    return {name: [float(cell.lstrip("$")) for cell in figures] for name, *figures in cells}


def downloaded(page):
    with page.expect_download() as download:
        panel(page, "Bill").get_by_role("link", name="CSV").click()
    return of_csv(download.value.path().read_text())


@pytest.mark.slow
def test_agents_and_all_pages_agree(node, tmp_path, table, tab):
    rows = bill(node, table)
    replay = ["--replay", table, "--replay-speed", "max", "--price", PRICE]
    agents = [node.serve(*replay, "--replay-host", host) for host in HOSTS]
    for agent in agents:
        agent.now(lambda now: now["replay"]["ended"])
    addresses = [agent.address for agent in agents]
    assert_same(bill(node, *addresses), rows)
    of_nodes = [of_json(agent.api("bill")) for agent in agents]
    for key in [key for key in rows if not key[2].startswith("(")]:
        assert sum(one[key][3] for one in of_nodes if key in one) == pytest.approx(rows[key][3], abs=1e-4)
    scraped = wait_for(lambda: agents[0].scrape().by("use", "gpusleuth_bill_dollars", month="2026-02", by="total"))
    assert [sum(scraped.values()), scraped["wasted"]] == pytest.approx(
        of_nodes[0]["2026-02", "total", ""][3:5], abs=1e-4
    )

    live = node.start([BINARY, "fleet", "--serve", "--address", "127.0.0.1:0", *addresses])
    assert node.run("fleet", table, "--price", PRICE, "--report", tmp_path / "fleet.html").returncode == 0
    for url, wanted in {agents[0].url: of_nodes[0], live.url: rows, (tmp_path / "fleet.html").as_uri(): rows}.items():
        page = tab.open(url)
        for month, by in [("2026-02", "label_team"), ("2026-01", "account")]:
            listed = {
                key[2] or "All": row for key, row in wanted.items() if key[0] == month and key[1] in {by, "total"}
            }
            on_page = shown(page, month, by)
            assert on_page.keys() == listed.keys()
            for name, row in listed.items():
                assert on_page[name] == pytest.approx([row[0], row[3], row[4]], abs=0.0051)
        is_saved = url.startswith("file:")
        assert_same(downloaded(page), {key: row for key, row in wanted.items() if is_saved or key[0] == "2026-01"})
    assert any(key[2] == FORMULA for key in rows), "the seed has no name that is a formula"
