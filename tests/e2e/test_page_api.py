"""The page's routes, who may use them, and replays."""

import http.client
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import START, TOP, h100s, table, wait_for
from machines import gpu

XID = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"


def ask(agent, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(agent.address, timeout=20)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode()


def column(timeline, name, key, kind="gpu"):
    (track,) = [track for track in timeline["tracks"] if (track["kind"], track["name"]) == (kind, name)]
    return track["columns"][key]


def test_it_names_processes_users_and_jobs_but_no_command_line(node):
    node.write("etc", {"passwd": "root:x:0:0::/:/bin/sh\nuser1:x:1000:1000::/:/bin/sh\n"})
    node.add_process(70, "torchrun")
    node.add_process(71, "python", parent=70)
    node.add_process(72, "a) b", uid=1234)
    node.play([gpu(processes=[{"pid": pid, "memory": 2**30, "sm": 50}]) for pid in (71, 72, 73)])
    agent = node.serve("-c", 200)
    now = agent.now(lambda now: len(now["gpus"]) == 3 and all(card["processes"] for card in now["gpus"]))
    shown = [[card["processes"][0].get(key) for key in ("name", "user", "job")] for card in now["gpus"]]
    assert shown == [["python", "user1", "torchrun 70"], ["a) b", "uid 1234", "a) b 72"], [None, None, None]]
    assert now["gpus"][0]["readings"]["temperature"] == agent.scrape().value("DCGM_FI_DEV_GPU_TEMP", gpu=0)
    assert "s3cret" not in json.dumps(now)
    assert not any(word in agent.scrape().text for word in ("s3cret", "python", "user1"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example:9400"},
        {"Host": "localhost.example"},
        {"X_Forwarded_For": "192.0.2.1"},
    ],
)
def test_only_localhost_sees_the_page_unless_all_may(node, headers):
    closed, opened = node.serve(), node.serve("--page", "all", "--history-size", 0)
    for route in ("now", "series?from=1&to=2"):
        assert ask(closed, f"/api/v1/{route}", **headers)[0] == 403
        assert ask(opened, f"/api/v1/{route}", **headers)[0] == 200
    assert ask(closed, "/api/v1/doctor", "POST", XID, **headers)[0] == 403
    status, page = ask(closed, "/", **headers)
    assert (status, "--page all" in page, "<script" in page) == (200, True, False)
    assert [ask(closed, path, **headers)[0] for path in ("/metrics", "/health")] == [200, 200]


def test_localhost_has_several_names_and_other_sites_are_refused(node):
    agent = node.serve()
    for host in ("localhost", "LOCALHOST:1234", "127.0.0.2:80", "[::1]", "[::1]:9400"):
        assert ask(agent, "/api/v1/now", Host=host)[0] == 200
    assert ask(agent, "/api/v1/doctor", "POST", XID, Sec_Fetch_Site="cross-site")[0] == 403
    assert ask(node.serve("--page", "off", "--history-size", 0), "/api/v1/now")[0] == 403


def test_a_paste_is_judged_as_doctor_would(node, tmp_path):
    (tmp_path / "paste").write_text(XID)
    agent = node.serve()
    status, text = ask(agent, "/api/v1/doctor", "POST", XID + "an ordinary line\n" * 50000)
    wanted = json.loads(node.run("doctor", "--json", tmp_path / "paste").stdout)
    assert status == 200
    assert [finding["key"] for finding in json.loads(text)["findings"]] == [f["key"] for f in wanted["findings"]]


def test_bad_requests_say_what_is_wrong(node):
    agent = node.serve()
    for query in ("", "from=2&to=1", "from=a&to=2", "from=0&to=1e300", "from=nan&to=1"):
        assert ask(agent, f"/api/v1/series?{query}") == (
            400,
            '{"error":"from and to must be Unix seconds, and from must be earlier than to"}',
        )
    assert ask(agent, "/api/v1/series?from=1&to=2&steps=0")[0] == 400
    assert ask(agent, "/api/v1/series?from=-1e11&to=1e11&steps=1")[0] == 200
    assert ask(agent, "/api/v1/doctor")[0] == ask(agent, "/api/v1/now", "POST", "")[0] == 405
    assert ask(agent, "/api/v1/doctor", "POST", Content_Length=str(5 << 20))[0] == 413
    assert ask(agent, "/metrics", "POST", Content_Length="5000")[0] == 413


def test_a_burst_of_requests_is_answered_or_put_off_and_scrapes_go_on(node):
    agent = node.serve()
    with ThreadPoolExecutor(40) as pool:
        replies = [pool.submit(ask, agent, "/api/v1/doctor", "POST", XID * 2000) for _ in range(40)]
        assert agent.scrape().find("gpusleuth_build_info")
    assert {200} <= {reply.result()[0] for reply in replies} <= {200, 503}
    assert agent.api("now")["origin"] == "live"


@pytest.mark.slow
def test_history_outlives_a_restart_and_shows_the_gap(node):
    node.play([gpu()])
    began = time.time()
    readings = lambda agent: column(agent.api(f"series?from={began}&to={time.time() + 1}"), "0", "temperature")  # noqa: E731
    first = node.serve()
    first.now(lambda now: now["gpus"] and now["time"] - now["started"] > 4)
    assert first.stop() == 0
    time.sleep(5)
    node.play([gpu({"temperature": 77})])
    second = node.serve()
    second.now(lambda now: now["gpus"])
    values = readings(second)
    between = values[len(values) - values[::-1].index(61) : values.index(77)]
    assert values.count(61) >= 3
    assert len(between) >= 3
    assert set(between) == {None}


def test_a_gpu_that_is_down_or_released_shows_no_old_readings(node):
    node.play(h100s(2))
    agent = node.serve("-c", 200, "--price", 3600)
    agent.now(lambda now: [card["state"] for card in now["gpus"]] == ["up", "up"])
    node.play(h100s(2, gpu1={"state": "lost"}))
    now = agent.now(
        lambda now: now["gpus"][1]["state"] == "lost" and now.get("report", {}).get("verdict") == "critical"
    )
    assert now["gpus"][1]["readings"] == {}
    assert now["cost"]["per_hour"] == {"working": 3600, "wasted": 3600, "free": 0}
    assert "gpu.fell_off_bus" in [mark["id"] for mark in now["marks"]]
    scrape = agent.until(lambda scrape: scrape.value("gpusleuth_gpu_cost_dollars_total", gpu=1, use="wasted") > 0)
    assert scrape.value("gpusleuth_gpu_price_dollars_per_hour", gpu=0, assumed="false") == 3600
    agent.process.send_signal(signal.SIGUSR1)
    assert "report" not in agent.now(lambda now: now["gpus"][0]["state"] == "unknown")


def test_a_replay_ends_with_the_verdict_of_analyze_and_leaves_nothing_behind(node, tmp_path):
    recording = TOP / "tests/fixtures/recordings/busy_loader.db"
    node.env["TMPDIR"] = str(tmp_path / "bin")
    agent = node.serve("--replay", recording, "--replay-speed", "max")
    now = agent.now(lambda now: now["replay"]["ended"])
    assert now["report"]["summary"] == json.loads(node.run("analyze", "--json", recording).stdout)["summary"]
    assert agent.scrape().value("gpusleuth_replay_info", kind="replay") == 1
    assert agent.stop() == 0
    assert not (tmp_path / "state").exists()
    assert list((tmp_path / "bin").iterdir()) == []


def test_a_replay_keeps_its_pace_and_all_its_readings(node, tmp_path):
    began = time.monotonic()
    agent = node.serve("--replay", table(tmp_path, 3000, skip=range(1000, 1200)), "--replay-speed", 2000)
    agent.now(lambda now: now["replay"]["ended"])
    assert time.monotonic() - began > 1.4
    assert agent.scrape().by("gpu", "DCGM_FI_DEV_GPU_UTIL", Hostname="n1") == {"0": 90, "1": 80}
    wanted = [80] * 100 + [None] * 20 + [80] * 180
    wait_for(
        lambda: column(agent.api(f"series?from={START}&to={START + 2999}&steps=300"), "1", "utilization") == wanted
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--replay", "missing.csv"], "missing.csv"),
        (["--replay", TOP / "LICENSE"], "is not output that gpusleuth knows"),
        (["--replay", TOP / "tests/fixtures/recording-1.db", "--replay-host", "x"], "x is not in the file"),
        (["--demo", "--once"], "exclude each other"),
        (["--replay-speed", "2"], "go with --replay"),
        (["--demo", "--replay-speed", "fast"], "neither a factor"),
        (["--page", "me"], "not trusted, loopback, all or off"),
    ],
)
def test_bad_playback_is_refused(node, arguments, message):
    done = node.run("serve", "--address", "127.0.0.1:0", *arguments)
    assert (done.returncode, message in done.stderr) == (3, True), done.stderr


@pytest.mark.native
def test_the_demo_is_marked_and_its_faults_are_found_by_the_rules(node):
    agent = node.serve("--demo", "--replay-speed", 50)
    now = agent.now(lambda now: now["report"]["verdict"] == "critical")
    found = {
        (f["id"], f.get("gpu", f["subject"].get("name"))) for f in now["report"]["findings"] if f["severity"] != "info"
    }
    assert found >= {
        ("gpu.xid", 7),
        ("gpu.hot", 2),
        ("pcie.width_degraded", 5),
        ("p2p.link_errors", 1),
        ("rdma.rate_degraded", "mlx5_3/1"),
        ("cause.storage_bound", "vision-finetune"),
        ("cause.idle", "notebook"),
    }
    assert not {subject for _, subject in found} & {0, 3, 4, 6}
    assert now["origin"] == "simulated"
    assert agent.scrape().value("gpusleuth_replay_info", kind="simulated") == 1
    assert "made up" in agent.log()
