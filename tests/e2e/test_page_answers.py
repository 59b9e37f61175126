"""What the page makes of each kind of answer. The tests change real answers, to reach cases that take long to play."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

import made_up_fleet
from browser import figure, overflows, panel
from harness import START, table
from machines import gpu

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>"
XID = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"
DATA = re.compile(r'(?<=<script id="data" type="application/json">).*?(?=</script>)')


def saved_in(path):
    data = json.loads(DATA.search(path.read_text())[0])
    if "fleet" in data["saved"]:
        data["saved"]["fleet"] = made_up_fleet.unpacked(data["saved"]["fleet"])
    return data


def save_into(path, data):
    if "fleet" in data["saved"]:
        data = data | {"saved": data["saved"] | {"fleet": made_up_fleet.packed(data["saved"]["fleet"])}}
    path.write_text(DATA.sub(lambda _: json.dumps(data).replace("<", "\\u003c"), path.read_text(), count=1))
    return path.as_uri()


@pytest.fixture
def report_of(node, tmp_path):
    """A command's report on eight nodes, of which n08 logs Xid 48 on GPU 5."""

    def make(command):
        readings = made_up_fleet.write_table(tmp_path / "made-up.csv", step=10)
        assert node.run(command, readings, "--report", tmp_path / "r.html").returncode == 0
        return tmp_path / "r.html"

    return make


def xid_in(report):
    (found,) = [one for one in report["findings"] if one["id"] == "gpu.xid"]
    return found


def test_each_episode_is_marked_and_dated(report_of, tab):
    path = report_of("analyze")
    data = saved_in(path)
    spans = [("01:00", "01:02", False), ("01:05", "02:00", False), ("08:00", "09:50", True)]
    xid_in(data["saved"]["report"])["episodes"] = [
        {"start": f"2026-01-01T00:{start}Z", "end": f"2026-01-01T00:{end}Z", "holds": holds}
        for start, end, holds in spans
    ]
    page = tab.open(save_into(path, data), zone="Asia/Kolkata")
    expect(page.locator(".mark", has_text="gpu.xid:48 · n08 GPU 5")).to_have_count(3)
    frames = page.locator('.row-mark[data-row="n08 GPU 5"]').evaluate_all("all => all.map((one) => one.style.left)")
    assert [float(left[:-1]) for left in frames] == pytest.approx([10, 11, 81], abs=1)
    expect(page.locator('[data-id="gpu.xid"] .episodes li')).to_have_text(
        [
            "From 2026-01-01 05:31:00 to 05:31:02 UTC+5:30",
            "From 2026-01-01 05:31:05 to 05:32:00 UTC+5:30",
            "Since 2026-01-01 05:38:00 UTC+5:30",
        ]
    )


@pytest.mark.parametrize("left", ["all", "no report", "no GPU"])
def test_earlier_faults_are_listed_whatever_holds_now(node, tab, left):
    node.play([gpu(), gpu()] if left != "no GPU" else [])
    agent = node.serve()
    now = agent.now(lambda now: "report" in now and len(now["gpus"]) == (0 if left == "no GPU" else 2))
    if left == "no report":
        del now["report"]
    fault = {"key": "k", "id": "gpu.xid:79", "severity": "critical", "subject": "GPU 1", "gpu": 1, "holds": False}
    fault |= {"summary": "it fell off the bus", "action": "Reboot.", "evidence": [{"source": "kmsg", "text": HOSTILE}]}
    now["marks"] = [fault | {"start": START + 3600 * hour, "end": START + 3600 * hour + 90} for hour in range(7)]
    page = tab.open(agent.url, 375, answers={"now": now})
    faults = panel(page, "Earlier faults").locator(".fault")
    expect(faults).to_have_count(5)
    for words in ("GPU 1", "It fell off the bus", "From 2026-01-01 06:00:00 to 06:01:30 UTC", HOSTILE, "Reboot."):
        expect(faults.first).to_contain_text(words, use_inner_text=True)
    expect(page.locator(".mark")).to_have_count(0)
    assert not overflows(page)
    page.get_by_role("button", name="Show more of the 7").click()
    expect(faults).to_have_count(7)
    faults.first.get_by_role("button", name="Show in the charts").click()
    expect(page.locator(".mark")).to_have_count(1)


def test_a_frozen_gpu_is_down_and_its_readings_do_not_count(node, tab, tmp_path):
    agent = node.serve("--replay", table(tmp_path, 60), "--replay-speed", "max")
    now = agent.now(lambda now: now["replay"]["ended"])
    now["gpus"][0]["state"] = "frozen"
    page = tab.open(agent.url, answers={"now": now})
    expect(page.locator('[data-gpu="0"]')).to_contain_text("Down: frozen")
    expect(figure(page, "GPUs up")).to_contain_text("1 of 2")
    expect(figure(page, "Utilisation")).to_contain_text("80%")


def test_a_fleet_links_to_its_agents_by_http_alone(report_of, tab):
    path = report_of("fleet")
    data = saved_in(path)
    fleet = data["saved"]["fleet"]
    urls = {"n08": "https://n08.example:9400/", "n03": "javascript:alert(1)//http://", "n06": "data:text/html,x"}
    for one in fleet["nodes"]:
        one |= {"url": urls[one["name"]]} if one["name"] in urls else {}
    xid_in(fleet).update(action=f"Drain {HOSTILE}", evidence=[{"source": "kmsg", "text": HOSTILE}])
    page = tab.open(save_into(path, data))
    finding = page.locator('[data-id="gpu.xid"]')
    expect(finding.locator(".evidence")).to_have_text(f"kmsg {HOSTILE}", use_inner_text=True)
    expect(finding.locator(".action")).to_contain_text(f"Drain {HOSTILE}")
    expect(finding.get_by_role("link", name="Page of n08")).to_have_attribute("href", urls["n08"])
    links = page.locator('a:not([href^="#"]):not([download])')
    assert set(links.evaluate_all("all => all.map((one) => one.href)")) == {urls["n08"]}


@pytest.mark.parametrize("verdict", ["unknown", "critical"])
def test_a_fleet_that_cannot_be_read_says_so(report_of, tab, verdict):
    path = report_of("fleet")
    data = saved_in(path)
    data["saved"]["fleet"] |= {"outage": "Prometheus does not answer", "verdict": verdict}
    if verdict == "unknown":
        data["saved"]["fleet"]["findings"] = []
    page = tab.open(save_into(path, data))
    expect(page.get_by_role("alert")).to_contain_text("Prometheus does not answer")
    expect(page.get_by_role("status")).to_have_text(verdict.title())
    expect(panel(page, "Findings")).not_to_contain_text("Nothing needs attention")


def test_the_box_sends_a_file_as_bytes_and_shows_an_analysis(node, report_of, tab):
    analysis = saved_in(report_of("analyze"))["saved"]["report"]
    page = tab.open(node.serve().url + "/#view=paste", answers={"doctor": analysis})
    packed = gzip.compress(XID.encode())
    page.evaluate("() => { const real = fetch; fetch = (url, how) => ((window.sent ??= how.body), real(url, how)) }")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": "log.gz", "mimeType": "application/gzip", "buffer": packed})
    starved = next(one for one in analysis["findings"] if one["id"] == "cause.starved")
    for advice in starved["advice"]:
        expect(page.locator('[data-id="cause.starved"]')).to_contain_text(advice, use_inner_text=True)
    expect(panel(page, "In sum")).to_contain_text("GPU-hours")
    assert bytes(page.evaluate("async () => [...new Uint8Array(await sent.arrayBuffer())]")) == packed


def test_the_box_takes_a_dropped_file_and_words_a_refusal(node, tab):
    page = tab.open(node.serve().url + "/#view=paste")

    def drop(*contents):
        script = """(contents) => {
            const held = new DataTransfer();
            for (const one of contents) {
                held.items.add(new File([new Uint8Array(one)], "dmesg.txt"));
            }
            return held;
        }"""
        held = page.evaluate_handle(script, list(contents))
        page.get_by_label("Output to judge").dispatch_event("drop", {"dataTransfer": held})

    drop(list(XID.encode("utf-16")))
    expect(page.get_by_role("status")).to_have_text("Critical")
    drop([65], [66])
    expect(page.get_by_role("alert")).to_contain_text("one file at a time")
    drop(2**26)
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"That is too large for the agent\. .* gpusleuth doctor"))
    page.route("**/api/v1/doctor", lambda route: route.fulfill(status=503, content_type="text/plain", body="Wait.\n"))
    drop([65])
    expect(page.get_by_role("alert")).to_have_text("The agent is busy. Wait.")
