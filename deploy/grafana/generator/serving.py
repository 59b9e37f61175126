"""Inference servers: their traffic, their latency, their KV caches, and what their tokens cost."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import board, hosts, scales, tables
from .gpus import count
from .panels import figure, graph, light, trend
from .tables import Cell, Column

SERVER = "{{Hostname}} {{server}}"
FINDINGS = 'id=~"serving[.].*"'
GENERATED = 'gpusleuth_server_tokens_total{type="generated"}'
COST, ENERGY = "gpusleuth_server_cost_dollars_total", "gpusleuth_server_energy_joules_total"
SECONDS = scales.Scale("s", decimals=None)
WATT_HOURS = scales.Scale("watth", decimals=None)
TOKENS = scales.Scale("short", decimals=None)


def _each(series: str) -> str:
    return hosts.each(series, by="server")


def _latency(until: str, statistic: str) -> str:
    return _each(f'gpusleuth_server_latency_seconds{{until="{until}", statistic="{statistic}"}}')


def _requests(state: str) -> str:
    return _each(f'gpusleuth_server_requests{{state="{state}"}}')


def _per_million_in_range(counter: str) -> str:
    """Over the time range, of the servers that have both the counter and a count of tokens."""
    spent, tokens = (_each(f"increase({series}[$__range])") for series in (counter, GENERATED))
    return f"1e6 * sum({spent} and {tokens}) / (sum({tokens} and {spent}) > 0)"


UP = _each("gpusleuth_server_up")
TOKEN_RATE = hosts.rate(GENERATED, by="server")
KV_CACHE = f"100 * {_each('gpusleuth_server_kv_cache_used_ratio')}"
TOKEN_COST = _each("gpusleuth_server_million_tokens_cost_dollars")
TOKEN_ENERGY = f"{_each('gpusleuth_server_million_tokens_energy_joules')} / 3600"


def build() -> Dashboard:
    page = board.start("serving", "GPU inference servers", "The load, latency and cost of vLLM and SGLang servers.")
    _summary(page)
    _servers(page)
    board.section(page, "Traffic and latency")
    _traffic(page)
    board.section(page, "KV cache")
    _cache(page)
    board.section(page, "Cost")
    _cost(page)
    return page


def _summary(page: Dashboard) -> None:
    per_million = "The amount per million generated tokens in the time range. It includes the GPUs' idle time."
    figures = [
        light("Not readable", "Servers whose own metrics cannot be read.", count(f"{UP} == 0", UP), scales.WARNINGS),
        light(
            "Servers in trouble",
            "Findings of KV-cache pressure, overload or a leak.",
            count(hosts.findings(FINDINGS), among=f"{UP} == 1"),
            scales.WARNINGS,
        ),
        trend("Tokens a second", "The tokens that all servers generate.", f"sum({TOKEN_RATE})", TOKENS),
        trend(
            "Slowest first token",
            "The highest p95 time to the first token of any server.",
            f"max({_latency('first_token', 'p95')})",
            SECONDS,
        ),
        figure("Cost of a million tokens", per_million, _per_million_in_range(COST), scales.DOLLARS),
        figure("Energy for a million tokens", per_million, f"{_per_million_in_range(ENERGY)} / 3600", WATT_HOURS),
    ]
    board.line(page, 4, [(4, panel) for panel in figures])


def _servers(page: Dashboard) -> None:
    columns = [
        Column("Metrics", UP, scales.UP, Cell.FILLED),
        Column("Tokens a second", TOKEN_RATE, TOKENS),
        Column("Running", _requests("running")),
        Column("Waiting", _requests("waiting")),
        Column("KV cache", KV_CACHE, scales.MEMORY, Cell.BAR),
        Column("First token, p95", _latency("first_token", "p95"), SECONDS),
        Column("Next token, p95", _latency("next_token", "p95"), SECONDS),
        Column("Cost of a million", TOKEN_COST, scales.DOLLARS),
        Column("Energy for a million", TOKEN_ENERGY, WATT_HOURS),
    ]
    about = "Latencies cover the last minute. Cost and energy are per million tokens, and cover the last 10 minutes."
    labels = {"Hostname": "Node", "server": "Server"}
    board.line(page, 8, [(24, tables.build("Servers", about, labels, columns, "Tokens a second"))])
    about = "The node's web page shows the evidence, and the setting to change."
    board.line(page, 6, [(24, tables.findings("Findings on servers", about, FINDINGS))])


def _traffic(page: Dashboard) -> None:
    prompts = hosts.rate('gpusleuth_server_tokens_total{type="prompt"}', by="server")
    tokens = graph(
        "Tokens", "Tokens per second.", {f"{SERVER} generated": TOKEN_RATE, f"{SERVER} prompt": prompts}, "short"
    )
    states = {f"{SERVER} {state}": _requests(state) for state in ("running", "waiting")}
    requests = graph(
        "Requests", "If requests keep waiting, the server has too little KV cache or too much load.", states, "none"
    )
    board.line(page, 8, [(12, tokens), (12, requests)])
    latencies = [
        graph(
            title,
            "The percentiles cover the last minute.",
            {f"{SERVER} {p}": _latency(until, p) for p in ("p50", "p95")},
            "s",
        )
        for title, until in (("Time to the first token", "first_token"), ("Time between tokens", "next_token"))
    ]
    board.line(page, 8, [(12, panel) for panel in latencies])


def _cache(page: Dashboard) -> None:
    used = graph(
        "KV cache in use",
        "This shows each server's fullest engine. A full cache is normal unless requests wait.",
        {SERVER: KV_CACHE},
        "percent",
    )
    preemptions = graph(
        "Interrupted requests",
        "Preempted requests per minute. They are computed again when the KV cache has room.",
        {SERVER: f"60 * {hosts.rate('gpusleuth_server_preemptions_total', by='server')}"},
        "none",
    )
    board.line(page, 8, [(12, used), (12, preemptions)])


def _cost(page: Dashboard) -> None:
    about = "The amount per million generated tokens, over the last 10 minutes. It rises when traffic falls."
    cost = graph("Cost by server", about, {SERVER: TOKEN_COST}, "currencyUSD")
    board.line(page, 8, [(12, cost), (12, graph("Energy by server", about, {SERVER: TOKEN_ENERGY}, "watth"))])
