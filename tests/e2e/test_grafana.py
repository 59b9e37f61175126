"""The dashboards' queries, on a real Prometheus that scrapes real agents on fake hardware. No Grafana runs."""

import contextlib
import http.server
import json
import math
import re
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse

import pytest

from harness import OPENER, TOP, Node, wait_for
from machines import Server, gpu
from prometheus_server import Prometheus
from stand_in_server import Load, stand_in

GRAFANA = TOP / "deploy/grafana"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((GRAFANA / "dashboards").glob("*.json"))}
PANELS = {
    (name, panel["title"] or "Banner"): panel
    for name, board in BOARDS.items()
    for panel in board["panels"]
    if panel["type"] != "row"
}
QUERIES = [(key, target) for key, panel in PANELS.items() for target in panel["targets"]]
GIB = 2**30
DEMO = "simulated-node"
PACE = ("-c", 500, "--hang-timeout", 10000)


def test_the_committed_json_is_current(tmp_path):
    subprocess.run([sys.executable, GRAFANA / "generate.py", tmp_path], check=True)
    made = {path.stem: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert made == BOARDS, "run scripts/update-docs"


@pytest.mark.parametrize("name", BOARDS)
def test_panels_fill_the_grid_under_the_banner(name):
    panels = BOARDS[name]["panels"]
    cells = [
        (box["y"] + y, box["x"] + x)
        for box in (panel["gridPos"] for panel in panels)
        for y in range(box["h"])
        for x in range(box["w"])
    ]
    assert sorted(cells) == [divmod(at, 24) for at in range(len(cells))]
    assert "gpusleuth_replay_info" in panels[0]["targets"][0]["expr"]
    titles = [panel["title"] for panel in panels if panel["type"] != "row"]
    assert len(set(titles)) == len(titles)


def test_queries_use_only_their_dashboards_variables_and_no_job_name():
    for (name, title), target in QUERIES:
        variables = {variable["name"] for variable in BOARDS[name]["templating"]["list"]}
        assert {"Hostname"} <= set(re.findall(r"\$([a-zA-Z]\w*)", target["expr"])) <= variables, title
        assert not re.search(r"\bjob[=!]", target["expr"]), title


def test_a_missing_value_is_never_green():
    for key, panel in PANELS.items():
        if panel["type"] == "stat":
            assert panel["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"].startswith("#"), key
            assert panel["options"]["reduceOptions"]["calcs"] == ["last"], key


def add_host_files(node):
    node.write(
        "proc",
        {
            "stat": "cpu  40 0 20 900 10 0 0 0 0 0\ncpu0 40 0 20 900 10 0 0 0 0 0\n",
            "meminfo": "MemTotal: 4096 kB\nMemFree: 1024 kB\nMemAvailable: 3072 kB\n",
            "pressure/io": "some avg10=1.00 avg60=1.00 avg300=1.00 total=5\n",
            "diskstats": "259 0 nvme0n1 9 0 80 5 7 0 64 4 0 6 9 0 0 0 0 0 0\n",
            "net/dev": "Inter-|\n face |\n  eth0: 900 9 0 0 0 0 0 0 700 7 0 0 0 0 0 0\n",
        },
    )
    node.write("sys/block/nvme0n1", {"dev": "259:0\n", "size": "2048\n"})


def start_nvidia(node):
    """GPU 0 works, 1 is split by MIG, 2 is held and idle, 3 is free and 4 is lost."""

    def instance(slot, size, busy):
        memory = {"memory_total": size * GIB, "memory_used": size * GIB // 2}
        activity = {"GRAPHICS_UTIL": busy, "ANY_TENSOR_UTIL": busy / 2, "DRAM_BW_UTIL": busy / 4}
        return {
            "slot": slot,
            "id": slot + 1,
            "name": f"Fake MIG {size // 10}g.{size}gb",
            "values": memory,
            "gpm": activity,
        }

    def whole(busy, used, *pids):
        values = {"gpu_util": busy, "memory_total": 80 * GIB, "memory_used": used * GIB}
        return gpu(values, processes=[{"pid": pid, "memory": used * GIB, "sm": busy} for pid in pids])

    server = Server(node, count=5)
    server.set("port0", **{"counters/port_xmit_data": "8", "counters/port_rcv_data": "8"})
    add_host_files(node)
    split = gpu(mig=[instance(0, 30, busy=80), instance(4, 10, busy=40)])
    node.play([whole(90, 40, 71), split, whole(0, 20, 72), whole(0, 0), {"state": "lost"}])
    server.sequence = 89990  # and so the seconds since boot, of 90000
    server.xid(0, "48, An uncorrectable double bit error")
    with (node.root / "dev/kmsg").open("a") as log:
        log.write(
            "3,89992,89992000000,-;pcieport 0000:00:01.0: PCIe Bus Error: severity=Corrected, type=Physical Layer\n"
        )
    return node.serve(*PACE)


def start_amd(node):
    add_host_files(node)
    for card in range(2):
        files = {
            "mem_busy_percent": "30\n",
            "pcie_replay_count": "0\n",
            "ras/umc_err_count": "ue: 0\nce: 2\n",
            "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n",
            "hwmon/hwmon1/temp3_input": "60000\n",
            "hwmon/hwmon1/freq1_input": "2100000000\n",
            "hwmon/hwmon1/power1_input": "600000000\n",
            "hwmon/hwmon1/power1_cap": "750000000\n",
        }
        node.write(node.add_amd_gpu(card, bus=0x10 + card), files)
    node.write("dev", {"kmsg": "3,1,1000000,-;amdgpu 0000:10:00.0: amdgpu: GPU reset(2) failed\n"})
    return node.serve(*PACE, "--price", "2")


def start_serving(node, stack):
    """A vLLM that is short of KV cache, on one GPU at $3.60 an hour and 360 W."""
    server = stack.enter_context(stand_in(node, "vllm", Load(kv_cache=0.99, preemptions=20)))
    node.play([gpu({"power": 360000}, processes=[{"pid": server.worker, "memory": 70 * GIB}])])
    return node.serve(*PACE, "--price", "3.6")


def start_replay(node):
    rows = "".join(f"{1700000000 + second},replayed,0,H100,90\n" for second in range(0, 600, 5))
    (node.folder / "table.csv").write_text(f"timestamp,host,gpu,model,DCGM_FI_DEV_GPU_UTIL\n{rows}")
    return node.serve("--replay", node.folder / "table.csv", "--replay-speed", 1, *PACE)


def job_labels(line):
    """Two pods share GPU 0 and each MIG instance has its own; GPU 2 runs a batch job."""
    if 'gpu="0"' in line:
        return [f'namespace="ml",pod="{pod}",container="main"' for pod in ("a", "b")]
    if instance := re.search(r'GPU_I_ID="(\d)"', line):
        return [f'exported_namespace="ml",exported_pod="mig{instance[1]}"']
    return ['hpc_job="42"' if 'gpu="2"' in line else ""]


def with_copies(scrape, host):
    """The scrape again, with its GPUs also on HOST-plain, and with job labels on HOST-shared."""
    mark = f'Hostname="{host}"'
    lines = [line for line in scrape.splitlines() if not line.startswith("#")]
    for line in [line for line in lines if mark in line]:
        lines.append(line.replace(mark, f'Hostname="{host}-plain"'))
        for labels in job_labels(line):
            lines.append(line.replace(mark, f'Hostname="{host}-shared",{labels}'.rstrip(",")))
    # In Kubernetes, Prometheus gives the agent's own pod to every series that has none.
    own = '{namespace="monitoring",pod="agent",'
    return "".join((line if ",pod=" in line else line.replace("{", own, 1)) + "\n" for line in lines)


@contextlib.contextmanager
def relay(agent, host):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with agent.get("/metrics") as response:
                body = with_copies(response.read().decode(), host).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Viewer:
    """Asks Prometheus as Grafana would, at the moment `now`."""

    def __init__(self, server):
        self.server = server
        self.now = time.time()

    def ask(self, path, **parameters):
        url = f"http://{self.server.address}/api/v1/{path}"
        try:
            with OPENER.open(f"{url}?{urllib.parse.urlencode(parameters)}", timeout=30) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            pytest.fail(f"{error.read().decode()}\n{parameters}")

    def rows(self, target, host=".*", gpu=".*"):
        """The labels and the last value of each series, without those that end in NaN."""
        variables = {"Hostname": host, "gpu": gpu, "__rate_interval": "1m", "__interval": "1s"}
        variables |= {"__range": "600s", "__range_s": "600"}
        query = re.sub(r"\$([a-zA-Z_]\w*)", lambda match: variables[match[1]], target["expr"])
        if target.get("range"):
            found = self.ask("query_range", query=query, start=self.now - 60, end=self.now, step=2)["result"]
            rows = [(row["metric"], float(row["values"][-1][1])) for row in found]
        else:
            found = self.ask("query", query=query, time=self.now)["result"]
            rows = [(row["metric"], float(row["value"][1])) for row in found]
        return [row for row in rows if not math.isnan(row[1])]

    def figure(self, board, title, **variables):
        [target] = PANELS[board, title]["targets"]
        [(_, value)] = self.rows(target, **variables)
        return value

    def column(self, board, title, heading, key, **variables):
        panel = PANELS[board, title]
        names = panel["transformations"][-1]["options"]["renameByName"]
        [target] = [t for t in panel["targets"] if names.get(f"Value #{t['refId']}", names.get("Value")) == heading]
        return {labels[key]: value for labels, value in self.rows(target, **variables)}


SETTLED = [
    "sum(up) == 7 and count(up) == 8",
    'gpusleuth_gpu_info{Hostname="replayed"}',
    'count(gpusleuth_gpu_up{Hostname=~"nvidia|amd"}) == 12',
    'count(count_over_time(DCGM_FI_PROF_GR_ENGINE_ACTIVE{GPU_I_ID="1", Hostname="nvidia"}[1m]) > 3) == 2',
    'count(count_over_time(DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL{gpu="0", Hostname="nvidia"}[1m]) > 3) == 2',
    'count(count by (instance) (gpusleuth_layer_status) and on (instance) gpusleuth_gpu_up{Hostname!="replayed"}) == 6',
    'gpusleuth_finding{id="serving.kv_pressure"}',
    "count_over_time(gpusleuth_server_million_tokens_cost_dollars[1m]) > 3",
    'increase(gpusleuth_gpu_cost_dollars_total{Hostname="amd", use="working"}[1m:1s]) > 0',
    'gpusleuth_bill_dollars and on (instance) gpusleuth_gpu_up{Hostname="amd"}',
    'gpusleuth_bill_dollars{by="account"}',
    # A live agent finds no cause in its first minute, so causes and waste come from the demo.
    'gpusleuth_finding{id=~"cause.*"}',
    f'increase(gpusleuth_gpu_cost_dollars_total{{Hostname="{DEMO}-plain", use="wasted"}}[1m:1s]) > 0',
]


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    """Nodes `nvidia` and DEMO, which are scraped twice, `amd`, `serving`, `replayed`, and `silent`, now stopped."""
    with contextlib.ExitStack() as stack:

        def run(name, start):
            node = Node(tmp_path_factory.mktemp(name))
            node.env["NODE_NAME"] = name
            agent = start(node)
            stack.callback(agent.stop)
            return agent

        nvidia, amd = run("nvidia", start_nvidia), run("amd", start_amd)
        silent = run("silent", lambda node: node.serve())
        serving = run("serving", lambda node: start_serving(node, stack))
        demo = run("demo", lambda node: node.serve("--demo", *PACE))
        relays = [stack.enter_context(relay(*pair)) for pair in ((nvidia, "nvidia"), (demo, DEMO))]
        targets = [
            nvidia.address,
            amd.address,
            silent.address,
            serving.address,
            demo.address,
            run("replayed", start_replay).address,
            *relays,
        ]
        server = Prometheus(tmp_path_factory.mktemp("prometheus"), targets)
        stack.callback(server.process.wait)
        stack.callback(server.process.kill)
        wait_for(lambda: server.has_scraped(len(targets)), timeout=60)
        silent.stop()
        viewer = Viewer(server)

        # A scrape can time out on a busy machine, so the tests look at one moment in which all was there.
        def settled():
            viewer.now = round(time.time() - 1, 3)
            return all(server.query(condition, time=viewer.now) for condition in SETTLED) or time.sleep(0.3)

        wait_for(settled, timeout=90)
        yield viewer


@pytest.mark.slow
def test_every_query_returns_data_that_its_panel_can_name(viewer):
    for key, target in QUERIES:
        # The node dashboard shows one node, and only AMD has bad pages and driver faults here.
        views = [viewer.rows(target, host) for host in (["nvidia", "amd"] if key[0] == "node" else [".*"])]
        assert any(views), (key, target["refId"])
        for rows in views:
            assert all(math.isfinite(value) for _, value in rows), key
            if target.get("format") == "table":
                headed = PANELS[key]["transformations"][-1]["options"]["renameByName"]
                assert all(labels.keys() <= headed.keys() for labels, _ in rows), key
            else:
                wanted = re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
                assert len({tuple(labels[name] for name in wanted) for labels, _ in rows}) == len(rows), key


@pytest.mark.slow
def test_amd_fills_every_panel_that_it_has_a_source_for(viewer):
    filled = {key for key, target in QUERIES if viewer.rows(target, "amd")}
    nvidia_only = {
        "GPUs with Xids",
        "Xids since boot",
        "Xids by code",
        "Tensor cores",
        "PCIe to the GPU",
        "PCIe from the GPU",
    }
    # The fake AMD node has no xGMI, RDMA, processes, teams or PCIe errors.
    not_faked = {"NVLink and xGMI traffic", "NVLink and xGMI links up", "InfiniBand and RoCE"}
    not_faked |= {"Largest processes", "PCIe errors", "Teams"}
    after_a_minute = {"Causes now", "Causes over time"}
    assert {
        title for board, title in PANELS.keys() - filled if board != "serving"
    } - after_a_minute == nvidia_only | not_faked


@pytest.mark.slow
def test_an_empty_prometheus_fills_no_panel(viewer):
    before = Viewer(viewer.server)
    before.now = viewer.now - 86400
    assert [key for key, target in QUERIES if before.rows(target) or viewer.rows(target, "absent")] == []


@pytest.mark.slow
@pytest.mark.parametrize("host", ["nvidia", DEMO])
def test_job_labels_change_no_figure_of_a_gpu(viewer, host):
    def values(target, copy):
        return sorted(value for _, value in viewer.rows(target, f"{host}-{copy}"))

    for key, target in QUERIES:
        if "workload" not in target["expr"]:
            assert values(target, "shared") == pytest.approx(values(target, "plain")), key


@pytest.mark.slow
def test_mig_and_a_second_scrape_count_once(viewer):
    def cluster(title):
        return viewer.figure("cluster", title, host="nvidia|amd")

    assert [cluster(title) for title in ("GPUs up", "GPUs down", "GPUs with Xids")] == [6, 1, 1]
    assert cluster("Power") == pytest.approx(4 * 312.45 + 2 * 600)
    assert cluster("GPU memory") == pytest.approx(100 * (40 + 20 + 20 + 2 * 48) / (3 * 80 + 40 + 2 * 192))
    busy = viewer.column("node", "GPUs", "Utilisation", "gpu", host="nvidia")
    assert busy == pytest.approx({"0": 90, "1": (80 * 30 + 40 * 10) / 40, "2": 0, "3": 0})
    assert viewer.column("node", "GPUs", "State", "gpu", host="nvidia", gpu="(3|4)") == {"3": 1, "4": 0}
    assert viewer.figure("cluster", "Critical findings", host="amd") == 1


@pytest.mark.slow
def test_jobs_go_by_their_labels_or_else_by_gpu(viewer):
    def jobs(heading, copy, host="nvidia"):
        return viewer.column("jobs", "Jobs", heading, "workload", host=f"{host}-{copy}")

    assert jobs("GPUs", "plain") == {f"nvidia-plain GPU {index}": 1 for index in range(3)}
    assert jobs("GPUs", "shared") == {"ml/a": 0.5, "ml/b": 0.5, "ml/mig1": 0.5, "ml/mig5": 0.5, "job 42": 1}
    assert jobs("Utilisation", "shared") == {"ml/a": 90, "ml/b": 90, "ml/mig1": 80, "ml/mig5": 40, "job 42": 0}
    for heading in ("Power", "Cost an hour", "Wasted an hour"):
        plain, shared = (sum(jobs(heading, copy, DEMO).values()) for copy in ("plain", "shared"))
        assert shared == pytest.approx(plain)
        assert plain > 0
    assert [viewer.figure("jobs", title, host="nvidia") for title in ("GPUs held", "Held but idle")] == [3, 1]


@pytest.mark.slow
def test_silent_and_simulated_nodes_are_marked(viewer):
    def words(board, title, **variables):
        mappings = PANELS[board, title]["fieldConfig"]["defaults"]["mappings"]
        return mappings[-1]["options"][f"{viewer.figure(board, title, **variables):.0f}"]["text"]

    assert viewer.figure("cluster", "Silent nodes") == 1
    assert viewer.figure("cluster", "Silent nodes", host="silent") == 1
    assert [words("node", "Health", host=host) for host in ("silent", "nvidia")] == ["Silent", "Critical"]
    for board in BOARDS:
        assert words(board, "Banner").startswith("SIMULATED")
        assert words(board, "Banner", host="amd|replayed").startswith("REPLAYED")
        assert words(board, "Banner", host="nvidia|amd") == "Live data"
    assert viewer.column("cluster", "Nodes", "Data", "Hostname", host=f"amd|{DEMO}") == {"amd": 0, DEMO: 2}


@pytest.mark.slow
def test_the_forecast_needs_no_full_time_range(viewer):
    assert viewer.figure("cost", "Next month", host="amd") == 2 * 2 * 730
    by_use = viewer.column("cost", "Forecast by use", "Next month", "use", host=DEMO)
    assert by_use.keys() == {"working", "wasted", "free"}
    assert sum(by_use.values()) == pytest.approx(viewer.figure("cost", "Next month", host=DEMO))
    assert by_use["wasted"] == pytest.approx(viewer.figure("cost", "Waste next month", host=DEMO))
    assert [viewer.figure("cost", "Prices", host=host) for host in ("amd", "nvidia")] == [0, 1]


@pytest.mark.slow
def test_a_million_tokens_cost_what_their_gpu_does(viewer):
    """At 1000 tokens a second they take 1000 s."""
    for heading, expected in {"Cost of a million": 1, "Energy for a million": 100}.items():
        [value] = viewer.column("serving", "Servers", heading, "server").values()
        assert value == pytest.approx(expected, rel=0.3)
        assert viewer.figure("serving", f"{heading} tokens") == pytest.approx(expected, rel=0.5)
    assert [viewer.figure("serving", title) for title in ("Not readable", "Servers in trouble")] == [0, 1]


@pytest.mark.slow
def test_the_bill_counts_a_node_once_and_its_teams_sum_to_it(viewer):
    def spent(title):
        return sum(value for _, value in viewer.rows(PANELS["cost", title]["targets"][0], DEMO))

    of_demo = f'gpusleuth_bill_dollars{{by="total"}} and on (instance) gpusleuth_host_info{{hostname="{DEMO}"}}'
    billed = f"sum(max by (month, use) ({of_demo}))"
    [(_, total)] = viewer.server.query(billed, time=viewer.now)
    assert [spent("Months"), spent("Teams")] == pytest.approx([total, total], rel=0.01)


@pytest.mark.slow
def test_the_variables_offer_every_node_and_gpu(viewer):
    def options(name):
        [query] = [variable["query"] for variable in BOARDS["node"]["templating"]["list"] if variable["name"] == name]
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
        return viewer.ask(f"label/{label}/values", **{"match[]": series.replace("$Hostname", "nvidia")})

    assert {"nvidia", "amd", "silent"} <= set(options("Hostname"))
    assert options("gpu") == ["0", "1", "2", "3", "4"]


@pytest.mark.slow
def test_nvidias_dashboard_12239_finds_its_series(viewer):
    """It reads these six metrics, and chooses and names their series by `instance` and `gpu`."""

    def gpus(name, host):
        found = viewer.server.query(f'{name}{{Hostname="{host}", instance!=""}}', time=viewer.now)
        return {labels["gpu"] for labels, _ in found}

    for field in ("GPU_TEMP", "POWER_USAGE", "SM_CLOCK", "GPU_UTIL", "FB_USED"):
        assert "0" in gpus(f"DCGM_FI_DEV_{field}", "nvidia") & gpus(f"DCGM_FI_DEV_{field}", "amd"), field
    assert "0" in gpus("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "nvidia")
