"""The cluster at a glance: what is broken, and how busy the rest is."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import board, hosts, scales, tables
from .gpus import ALL, count
from .panels import figure, graph, heat_map, light, link_to_node, tiles, trend
from .tables import Cell, Column

ROW = "{{Hostname}} GPU {{gpu}}"


def build() -> Dashboard:
    page = board.start("cluster", "GPU cluster", "Health and load of every GPU node.")
    _health(page)
    _load(page)
    _nodes(page)
    return page


def _health(page: Dashboard) -> None:
    last_xid = ALL.each("gpusleuth_gpu_xid_last_timestamp_seconds", 'class=~"hardware|driver|unknown"')
    lights = [
        light("GPUs down", "GPUs that are lost, hang or cannot be read.", f"sum(1 - {ALL.up})", scales.FAULTS),
        light(
            "Silent nodes",
            "Agents that responded within the last day, but cannot be scraped now. No other panel counts their GPUs.",
            count(hosts.SILENT, among=hosts.ANSWERING),
            scales.FAULTS,
        ),
        light(
            "Critical findings",
            "Faults that need action now.",
            hosts.count_findings('severity="critical"'),
            scales.FAULTS,
        ),
        light(
            "Warnings",
            "Faults that can wait, and causes of slow jobs.",
            hosts.count_findings('severity="warning"'),
            scales.WARNINGS,
        ),
        light(
            "GPUs with Xids",
            "NVIDIA GPUs that had an Xid in the time range. Application Xids and informational Xids are not counted.",
            count(f"{last_xid} > time() - $__range_s", among=ALL.series("gpusleuth_gpu_xid_errors_total")),
            scales.FAULTS,
        ),
        light(
            "Hottest GPU",
            "The highest GPU temperature. AMD's MI300 and later report the junction temperature, which is higher.",
            f"max({ALL.temperature})",
            scales.TEMPERATURE,
        ),
    ]
    board.line(page, 4, [(4, panel) for panel in lights])


def _load(page: Dashboard) -> None:
    figures = [
        figure("GPUs up", "GPUs that respond to the agent.", f"sum({ALL.up})", scales.NUMBER),
        trend("Utilisation", "The mean over all GPUs, including free ones.", f"avg({ALL.utilisation})", scales.PERCENT),
        trend("GPU memory", "The share of all GPU memory that is in use.", ALL.memory_percent(), scales.MEMORY),
        trend(
            "Power",
            "The power that the GPUs draw, without the rest of the node.",
            f"sum({ALL.power})",
            scales.WATTS.coloured({0: "yellow"}),
        ),
    ]
    board.line(page, 4, [(6, panel) for panel in figures])
    gap = "Each row is one GPU. A gap means that the GPU had no reading at that time."
    utilisation = heat_map("Utilisation by GPU", gap, {ROW: ALL.utilisation}, "percent", "Viridis")
    temperature = heat_map("Temperature by GPU", gap, {ROW: ALL.temperature}, "celsius", "Inferno", low=20)
    board.line(page, 11, [(12, utilisation), (12, temperature)])


def _nodes(page: Dashboard) -> None:
    health = tiles(
        "Node health",
        "The worst status among each node's layers, as `gpusleuth doctor` judges them. Click a node to open it.",
        {"{{Hostname}}": f"sort_desc({hosts.HEALTH})"},
        scales.HEALTH,
    ).data_links([link_to_node("${__field.labels.Hostname}")])
    faults = tables.findings("Faults", "The faults that the agents are reporting now.", 'id!~"cause[.].*"')
    board.line(page, 8, [(10, health), (14, faults)])

    columns = [
        Column("Health", hosts.HEALTH, scales.HEALTH, Cell.FILLED),
        Column("Data", hosts.NODE_ORIGIN, scales.ORIGIN, Cell.FILLED),
        Column("GPUs up", f"sum by (Hostname) ({ALL.up})"),
        Column("Down", f"sum by (Hostname) (1 - {ALL.up})", scales.FAULTS, Cell.TINTED),
        Column("Utilisation", f"avg by (Hostname) ({ALL.utilisation})", scales.PERCENT, Cell.BAR),
        Column("GPU memory", ALL.memory_percent(by="Hostname"), scales.MEMORY, Cell.BAR),
        Column("Hottest", f"max by (Hostname) ({ALL.temperature})", scales.TEMPERATURE, Cell.TINTED),
        Column("Power", f"sum by (Hostname) ({ALL.power})", scales.WATTS),
    ]
    nodes = tables.build(
        "Nodes", "The least healthy nodes are listed first.", {"Hostname": "Node"}, columns, largest_first="Health"
    )
    power = graph(
        "Power by node",
        "The power that the GPUs draw, without the rest of the node.",
        {"{{Hostname}}": f"sum by (Hostname) ({ALL.power})"},
        "watt",
        stacked=True,
    )
    board.line(page, 9, [(16, nodes), (8, power)])
