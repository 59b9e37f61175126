"""A profile's shares, flame graph and timeline, in reports and in the paste box."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

from browser import lane, overflows, panel
from made_up_traces import H100, event, write_job, write_rank
from test_h100_stacks import make_recording

pytestmark = pytest.mark.slow

ROW = 17
# The share of a canvas's first row that is covered.
INK = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 1, canvas.width, 1);
    return data.filter((_, at) => at % 4 === 3).reduce((a, b) => a + b) / 255 / canvas.width;
}"""


@pytest.fixture
def report(node, tab, tmp_path):
    def show(*arguments, **options):
        assert node.run(*arguments, "--report", tmp_path / "r.html").returncode == 0
        return tab.open((tmp_path / "r.html").as_uri(), **options)

    return show


def pointed(page, title):
    return panel(page, title).locator(".pointed")


def press(page, title, *keys):
    for key in keys:
        panel(page, title).get_by_role("application").press(key)


def test_the_flame_graph_marks_lost_time_and_is_searched_and_zoomed(report, tmp_path):
    page = report("analyze", write_rank(tmp_path / "t.json"))
    shares = panel(page, "Where the time goes")
    expect(shares.get_by_role("row", name="Computing")).to_contain_text("31%")
    expect(shares.get_by_role("row", name="Matrix products")).to_contain_text("30%")
    expect(shares.get_by_role("row", name="code.host")).to_contain_text("40%")
    expect(page.locator('[data-id="code.host"]')).to_contain_text("Where train.py:7 in load, rank 0")

    flame = panel(page, "Flame graph")
    expect(pointed(page, "Flame graph")).to_contain_text("1.00 s, 100% of the time. The GPU did not compute for 69%")
    shares.get_by_role("button", name="train.py:7 in load").click()
    expect(flame).to_contain_text("The search matches 40%.")
    flame.get_by_role("button", name="Only while the GPU does not compute").click()
    expect(flame).to_contain_text("The search matches 58%.")
    flame.get_by_role("button", name="Only while the GPU does not compute").click()
    flame.get_by_role("searchbox").fill("absent")
    expect(flame).to_contain_text("Nothing matches.")

    # After a zoom to the second callee of main, the left edge is its own.
    canvas = flame.locator("canvas")
    canvas.click(position={"x": 0.5 * canvas.bounding_box()["width"], "y": 2.5 * ROW})
    canvas.hover(position={"x": 5, "y": 3.5 * ROW})
    expect(pointed(page, "Flame graph")).to_contain_text("train.py(20): forward290 ms, 29% of the time.")
    flame.get_by_role("button", name="Only your code").click()
    press(page, "Flame graph", "ArrowDown", "ArrowDown")
    expect(pointed(page, "Flame graph")).to_contain_text(re.compile(r"load400 ms.* for 100% of it, which is 58%"))
    press(page, "Flame graph", "ArrowRight", "Enter")
    expect(pointed(page, "Flame graph")).to_contain_text("train.py(20): forward")
    expect(flame.get_by_role("button", name="Whole graph")).to_be_visible()
    press(page, "Flame graph", "Escape")
    expect(flame.get_by_role("button", name="Whole graph")).to_be_hidden()


def test_the_timeline_draws_the_shares_and_zooms_by_pointer_and_by_keys(report, tmp_path):
    page = report("analyze", write_rank(tmp_path / "t.json"))
    for work, share in [("compute", 0.31), ("collectives", 0.29), ("not computing", 0.69)]:
        assert lane(page, f"GPU 0, {work}").locator("canvas").evaluate(INK) == pytest.approx(share, abs=0.02)

    canvas = lane(page, "GPU 0, compute").locator("canvas")
    width = canvas.bounding_box()["width"]
    canvas.hover(position={"x": 0.15 * width, "y": 8})
    expect(pointed(page, "Timeline")).to_have_text("nvjet_matmulComputing: 30.0 ms, from 141 ms.")
    page.mouse.down()
    canvas.hover(position={"x": 0.165 * width, "y": 8})
    page.mouse.up()
    page.mouse.move(0, 0)
    expect(pointed(page, "Timeline")).to_contain_text(re.compile(r"1[45]\.\d ms are shown"))
    assert canvas.evaluate(INK) > 0.95

    press(page, "Timeline", "0", "ArrowRight", *["ArrowDown"] * 4)
    expect(pointed(page, "Timeline")).to_have_text("train.py(7): loadYour code: 40.0 ms, from 501 ms.")
    press(page, "Timeline", "Enter", "Escape")
    expect(pointed(page, "Timeline")).to_contain_text("48.0 ms are shown, from 497 ms")
    press(page, "Timeline", *["-"] * 6)
    expect(pointed(page, "Timeline")).to_contain_text("1.00 s are shown, from 0 ns")


def test_the_rank_that_the_others_wait_for_is_named_and_shown_first(report, tmp_path):
    page = report("analyze", write_job(tmp_path / "job", 12, slow=10))
    expect(page.locator('[data-id="cause.straggler"]')).to_contain_text(re.compile("Where .*rank 10"))
    expect(lane(page, "rank 10, main thread").locator("canvas")).to_be_visible()
    expect(page.locator('[data-lane$="GPU 0, compute"]')).to_have_count(4)
    page.get_by_label("Whose stacks").select_option(label="Stacks of rank 2")
    expect(lane(page, "rank 2, main thread").locator("canvas")).to_be_visible()
    expect(page.locator('[data-lane$="GPU 0, compute"]')).to_have_count(8)


def test_a_name_stays_text_on_a_dark_phone(report, tmp_path):
    name = "</script><img src=x onerror=alert(1)>" + "é" * 300 + ".py(7): <!--load"
    page = report("analyze", write_rank(tmp_path / "t.json", loader=name), width=360, color_scheme="dark")
    press(page, "Flame graph", "ArrowDown", "ArrowDown")
    expect(pointed(page, "Flame graph")).to_contain_text(name)
    assert not overflows(page)
    canvas = lane(page, "GPU 0, compute").locator("canvas")
    dark = canvas.evaluate("(canvas) => canvas.toDataURL()")
    page.get_by_role("button", name="Switch to the light theme").click()
    assert canvas.evaluate("(canvas) => canvas.toDataURL()") != dark


def test_a_comparison_of_real_traces_draws_both(report):
    page = report("compare", H100 / "frames_pageable.json.gz", H100 / "frames_prefetched.json.gz")
    expect(panel(page, "Flame graph")).to_have_count(2)
    before, after = (one.evaluate(INK) for one in lane(page, "GPU 0, not computing").locator("canvas").all())
    assert before > 0.7
    assert after < 0.3
    assert not overflows(page)


def test_the_paste_box_draws_a_real_trace(node, tab):
    page = tab.open(node.serve().url + "/#view=paste")
    page.locator('input[type="file"]').set_input_files(H100 / "frames_pageable.json.gz")
    expect(panel(page, "Where the time goes").get_by_role("row", name="Copies alone")).to_contain_text("77%")
    expect(panel(page, "Flame graph").locator("canvas")).to_be_visible()
    assert lane(page, "GPU 0, copies").locator("canvas").evaluate(INK) == pytest.approx(0.77, abs=0.05)


@pytest.mark.native
def test_the_paste_box_joins_the_short_events_of_a_large_trace(node, tab, tmp_path):
    events = [event("kernel", "gemm", 1 + 40 * at, 10, device=0) for at in range(80_000)]
    (tmp_path / "t.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": events}).encode(), 1))
    page = tab.open(node.serve().url + "/#view=paste")
    page.locator('input[type="file"]').set_input_files(tmp_path / "t.json.gz")
    expect(panel(page, "Timeline")).to_contain_text(re.compile(r"events under \S+ µs are joined"))
    canvas = lane(page, "GPU 0, compute").locator("canvas")
    assert canvas.evaluate(INK) == pytest.approx(0.25, abs=0.02)
    canvas.hover()
    expect(pointed(page, "Timeline")).to_contain_text("gemmThe longest of 2 events that fill 40% of 50.0 µs")


@pytest.mark.parametrize("with_timeline", [False, True])
def test_the_sampled_stacks_of_a_real_job_are_shown(node, report, with_timeline):
    page = report("analyze", make_recording(node, "gpt_tokenise", with_timeline))
    shares = panel(page, "Where the time goes")
    shares.get_by_role("button", name="train.py:14 in encode").click()
    expect(panel(page, "Flame graph")).to_contain_text(re.compile(r"matches 4\d%.*sampled during the run"))
    expect(shares.get_by_role("row", name="Idle")).to_have_count(int(with_timeline))
    expect(shares.get_by_text("the profiler makes gaps longer")).to_have_count(int(with_timeline))
    # This timeline has calls of the GPU but no operations, so nothing tells which thread is the main one.
    for thread, count in {"sampled stacks": 1, "main thread": 0, "other thread": 2}.items():
        expect(lane(page, thread).locator("canvas")).to_have_count(count * with_timeline)
