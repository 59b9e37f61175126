"""Who uses the GPUs, how well, and what holds them back."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import board, hosts, scales, tables, workloads
from .gpus import ALL, GPU, count
from .panels import bars, figure, graph, heat_map, light, steps, trend
from .tables import Cell, Column

CAUSES = 'id=~"cause[.].*|job[.].*|gpu[.]idle_ranks"'
TENSOR, BANDWIDTH = "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "DCGM_FI_PROF_DRAM_ACTIVE"
JOBS = "A job is a batch job or a pod. If the series name neither, each GPU that is in use counts as one job."
UTILISATION = workloads.mean(ALL.part_utilisation)


def build() -> Dashboard:
    page = board.start("jobs", "GPU jobs and efficiency", "How well each job uses its GPUs, and what limits it.")
    _summary(page)
    _jobs(page)
    board.section(page, "Why jobs are slow")
    _causes(page)
    board.section(page, "Processes")
    _processes(page)
    return page


def _mean_of_held(reading: str) -> str:
    return f"avg({reading} and {ALL.held})"


def _summary(page: Dashboard) -> None:
    resting = f"{ALL.utilisation} < 5 unless max_over_time({ALL.utilisation}[5m:15s]) >= 5"
    resting += f" unless {ALL.each('gpusleuth_gpu_server_info')}"
    lost = f"100 * sum({ALL.cost_per_hour('wasted')}) / sum({ALL.cost_per_hour('working|wasted')})"
    figures = [
        figure(
            "GPUs held",
            "GPUs that have a process, or more than 1 GiB of memory in use.",
            count(ALL.held, among=ALL.each("DCGM_FI_DEV_FB_USED")),
            scales.NUMBER,
        ),
        trend(
            "Utilisation", "The mean over the GPUs that are in use.", _mean_of_held(ALL.utilisation), scales.EFFICIENCY
        ),
        trend(
            "Tensor cores",
            "The mean over the GPUs that are in use. It needs an NVIDIA GPU from Hopper on, or dcgmi.",
            _mean_of_held(ALL.percent(TENSOR)),
            scales.PERCENT.coloured({0: scales.PURPLE}),
        ),
        light(
            "Time lost",
            "The share of the time in which jobs held GPUs but could not use them, weighted by price.",
            lost,
            scales.WASTE,
        ),
        light(
            "Held but idle",
            "GPUs that are in use but have been under 5% busy for five minutes. Inference servers are not counted.",
            count(f"{ALL.held} and {resting}", among=ALL.utilisation),
            scales.WARNINGS,
        ),
        light(
            "Causes to fix",
            "The causes below that are warnings or critical. An agent reports no causes in its first minute.",
            hosts.count_findings(CAUSES, 'severity!="info"'),
            scales.WARNINGS,
        ),
    ]
    board.line(page, 4, [(4, panel) for panel in figures])


def _jobs(page: Dashboard) -> None:
    memory = f"100 * {ALL.parts('DCGM_FI_DEV_FB_USED')} / {ALL.parts('DCGM_FI_DEV_FB_TOTAL')}"
    columns = [
        Column("GPUs", workloads.GPUS, scales.Scale(decimals=None)),
        Column("Utilisation", UTILISATION, scales.EFFICIENCY, Cell.BAR),
        Column("Tensor cores", workloads.mean(f"100 * {ALL.parts(TENSOR)}"), scales.PERCENT, Cell.BAR),
        Column("Memory", workloads.mean(memory), scales.MEMORY, Cell.BAR),
        Column("Power", workloads.share(ALL.power), scales.WATTS),
        Column("Cost an hour", workloads.share(ALL.price), scales.DOLLARS),
        Column("Wasted an hour", workloads.share(ALL.cost_per_hour("wasted")), scales.DOLLARS),
    ]
    about = f"{JOBS} Jobs that share a GPU split its power and cost evenly."
    board.line(page, 10, [(24, tables.build("Jobs", about, {"workload": "Job"}, columns, "Wasted an hour"))])

    history = heat_map("Utilisation by job", JOBS, {"{{workload}}": UTILISATION}, "percent", "Viridis")
    least = bars("Least busy jobs", JOBS, "{{workload}}", f"sort(bottomk(8, {UTILISATION}))", scales.EFFICIENCY)
    board.line(page, 10, [(16, history), (8, least.max(100))])


def _causes(page: Dashboard) -> None:
    activity = {
        "Utilisation": _mean_of_held(ALL.utilisation),
        "Tensor cores": _mean_of_held(ALL.percent(TENSOR)),
        "Memory bandwidth": _mean_of_held(ALL.percent(BANDWIDTH)),
    }
    work = graph(
        "Busy, or working?",
        "Means over the GPUs in use. If only utilisation is high, the GPUs are waiting or running small kernels.",
        activity,
        "percent",
        dict(zip(activity, (scales.GREEN, scales.PURPLE, scales.BLUE), strict=True)),
    )
    history = steps(
        "Causes over time",
        "How many jobs, GPUs or nodes have each cause.",
        {"{{id}}": f"count by (id) ({hosts.findings(CAUSES)})"},
        stacked=True,
    )
    board.line(page, 8, [(12, work), (12, history)])
    about = "Why jobs are slow now. Run `gpusleuth analyze` on the node to see the evidence and the advice."
    board.line(page, 8, [(24, tables.findings("Causes now", about, CAUSES))])


def _processes(page: Dashboard) -> None:
    by_instance = ALL.each("gpusleuth_gpu_process_memory_bytes", by="pid, GPU_I_ID")
    memory = f"topk(50, sum by ({GPU}, pid) ({by_instance}))"
    busy = ALL.each("gpusleuth_gpu_process_utilization_ratio", 'engine="sm"', by="pid")
    columns = [
        Column("GPU memory", memory, scales.BYTES),
        Column("Utilisation", f"100 * {busy} and {memory}", scales.EFFICIENCY, Cell.BAR),
    ]
    about = "The 50 processes that hold the most memory. Only NVIDIA GPUs without MIG report utilisation by process."
    labels = {"Hostname": "Node", "gpu": "GPU", "pid": "PID"}
    board.line(page, 9, [(24, tables.build("Largest processes", about, labels, columns, "GPU memory"))])
