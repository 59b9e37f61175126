"""What the GPUs cost, how much of it is wasted, and what they will cost."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.builders.stat import Panel as Stat
from grafana_foundation_sdk.builders.table import Panel as Table

from . import board, hosts, scales, tables
from .gpus import ALL, GPU
from .panels import bars, donut, figure, graph, light
from .tables import Cell, Column

USES = {"working": scales.GREEN, "wasted": scales.RED, "free": scales.BLUE}
HORIZONS = {"Next day": 24, "Next week": 168, "Next month": 730, "Next quarter": 2190, "Next year": 8760}
METHOD = "The forecast assumes today's GPUs and prices, and the same usage as in the time range. A month is 730 hours."
# The steps of the subquery in Gpus.spent, and so how near to the time range's ends its sums reach.
STEPS = 1000


def build() -> Dashboard:
    page = (
        board.start("cost", "GPU cost", "What the GPUs cost, split into work, waste and free time, and a forecast.")
        .time("now-24h", "now")
        .refresh("5m")
    )
    _spending(page)
    board.section(page, "Forecast")
    _forecast(page)
    board.section(page, "Where the money goes")
    _breakdown(page)
    board.section(page, "The bill, by calendar month in UTC")
    _bill(page)
    return page


def _dollars(title: str, about: str, expression: str, colour: str) -> Stat:
    return figure(title, about, expression, scales.DOLLARS.coloured({0: colour})).max_data_points(STEPS)


def _wasted_percent(by: str = "") -> str:
    return f"100 * sum by ({by}) ({ALL.spent('wasted')}) / sum by ({by}) ({ALL.spent()})"


def _spending(page: Dashboard) -> None:
    assumed = ALL.each("gpusleuth_gpu_price_dollars_per_hour", 'assumed="true"')
    basis = f"2 * group({ALL.up} == 1 unless {ALL.price}) or group({assumed}) or 0 * group({ALL.price})"
    prices = scales.states({0: ("Yours", scales.GREEN), 1: ("Assumed", scales.AMBER), 2: ("Incomplete", scales.RED)})
    figures = [
        _dollars("Spent", "The cost of all GPUs in the time range.", f"sum({ALL.spent()})", "text"),
        _dollars(
            "On work", "The cost of the time in which GPUs did work.", f"sum({ALL.spent('working')})", USES["working"]
        ),
        _dollars(
            "Wasted",
            "The cost of the time in which jobs held GPUs but could not use them.",
            f"sum({ALL.spent('wasted')})",
            USES["wasted"],
        ),
        _dollars(
            "On free GPUs",
            "The cost of the time in which no job held a GPU.",
            f"sum({ALL.spent('free')})",
            USES["free"],
        ),
        light("Share wasted", "Waste as a share of all spending.", _wasted_percent(), scales.WASTE).max_data_points(
            STEPS
        ),
        light(
            "Prices",
            "Assumed means that some prices come from gpusleuth's rough defaults. Incomplete means that some GPUs "
            "have no price, and are left out of all sums. Set your own prices with `serve --price`.",
            basis,
            prices,
        ),
    ]
    board.line(page, 4, [(4, panel) for panel in figures])

    # A query for each use keeps them in this order.
    rates = {use: f"sum({ALL.cost_per_hour(use)})" for use in USES}
    sums = {use: f"sum({ALL.spent(use)})" for use in USES}
    about = "Time is wasted if a job holds a GPU but cannot use it. It is free if no job holds the GPU."
    pace = graph("Cost an hour", about, rates, "currencyUSD", USES, stacked=True)
    split = donut("Spent, by use", about, sums, "currencyUSD", USES).max_data_points(STEPS)
    board.line(page, 9, [(17, pace), (7, split)])


def _ahead(hours: int, uses: str = ".+") -> str:
    """By use. It rests on shares of the time range, so it is right even where the data covers only a part of that."""
    per_dollar = f"{hours} * sum({ALL.price}) / sum({ALL.spent()})"
    return f"sum by (use) ({ALL.spent(uses)}) * on () group_left () ({per_dollar})"


def _forecast(page: Dashboard) -> None:
    month = HORIZONS["Next month"]
    total = _dollars("Next month", METHOD, f"{month} * sum({ALL.price})", "text")
    waste = _dollars("Waste next month", METHOD, f"sum({_ahead(month, 'wasted')})", USES["wasted"])
    columns = [Column(heading, _ahead(hours), scales.DOLLARS) for heading, hours in HORIZONS.items()]
    table = tables.build("Forecast by use", METHOD, {"use": "Use"}, columns, "Next month").max_data_points(STEPS)
    board.line(page, 6, [(5, total), (5, waste), (14, table)])


def _breakdown(page: Dashboard) -> None:
    columns = [
        Column("Spent", f"sum by (Hostname) ({ALL.spent()})", scales.DOLLARS),
        Column("Wasted", f"sum by (Hostname) ({ALL.spent('wasted')})", scales.DOLLARS),
        Column("Free", f"sum by (Hostname) ({ALL.spent('free')})", scales.DOLLARS),
        Column("Share wasted", _wasted_percent(by="Hostname"), scales.WASTE, Cell.BAR),
    ]
    nodes = tables.build("Nodes", "The cost of each node in the time range.", {"Hostname": "Node"}, columns, "Wasted")
    worst = bars(
        "Most wasteful GPUs",
        "The GPUs that wasted the most money in the time range.",
        "{{Hostname}} GPU {{gpu}}",
        f"sort_desc(topk(8, sum by ({GPU}) ({ALL.spent('wasted')})))",
        scales.DOLLARS.coloured({0: USES["wasted"]}),
    )
    board.line(page, 9, [(14, nodes.max_data_points(STEPS)), (10, worst.max_data_points(STEPS))])

    models = ALL.each("gpusleuth_gpu_info", by="model")

    def by_model(aggregate: str, of_gpus: str) -> str:
        return f"{aggregate} by (model) ({models} * on ({GPU}) group_left () {of_gpus})"

    assumed = ALL.each("gpusleuth_gpu_price_dollars_per_hour", 'assumed="true"')
    source = scales.states({0: ("Yours", scales.GREEN), 1: ("Assumed", scales.AMBER)})
    columns = [
        Column("GPUs", f"count by (model) ({models})"),
        Column("Price an hour", by_model("avg", ALL.price), scales.DOLLARS),
        Column("Source", by_model("max", f"({assumed} ^ 0 or 0 * {ALL.price})"), source, Cell.FILLED),
        Column("Next month", f"{HORIZONS['Next month']} * {by_model('sum', ALL.price)}", scales.DOLLARS),
    ]
    about = "A GPU model that has no price is left out of all sums."
    board.line(page, 6, [(24, tables.build("Prices by model", about, {"model": "Model"}, columns, "GPUs"))])


def _billed(labels: str, *matchers: str) -> str:
    """A node that has gone keeps its last figure, as long as that lies in the time range."""
    latest = f"last_over_time(gpusleuth_bill_dollars{{{', '.join(matchers)}}}[$__range])"
    of_nodes = hosts.each(latest, "month, by, name, use", f"last_over_time({hosts.INFO}[$__range])")
    return f"sum by ({labels}) ({of_nodes})"


def _bill(page: Dashboard) -> None:
    def table(title: str, about: str, labels: dict[str, str], rows: str) -> Table:
        uses = {"Spent": ".+", "Wasted": "wasted", "Free": "free"}
        columns = [
            Column(heading, _billed(", ".join(labels), rows, f'use=~"{use}"'), scales.DOLLARS)
            for heading, use in uses.items()
        ]
        return tables.build(title, about, labels, columns, "Month")

    about = "The agents' own bills for whole months, as `gpusleuth fleet --bill` shows them. They survive restarts."
    months = table("Months", about, {"month": "Month"}, 'by="total"')
    about = "The bill by Slurm account, namespace and `serve --cost-labels`, from nodes whose jobs have had them."
    teams = table("Teams", about, {"month": "Month", "by": "By", "name": "Name"}, 'by!="total"')
    board.line(page, 9, [(9, months), (15, teams)])
