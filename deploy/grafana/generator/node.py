"""One node and its GPUs in detail."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import board, hosts, scales, tables
from .gpus import CHOSEN, GPU, MIB, name_parts
from .panels import graph, light, steps, tiles, trend
from .tables import Cell, Column

EACH = "GPU {{gpu}}"
EACH_PART = "GPU {{part}}"
PARTS = "GPU 3/1 is instance or partition 1 of GPU 3."
LAYERS = {"GPU": "gpu", "PCIe": "pcie", "NVLink, xGMI": "p2p", "RDMA": "rdma", "GPUDirect": "gdr"}


def build() -> Dashboard:
    page = board.start("node", "GPU node", "One node's GPUs, links and host.", one_node=True)
    page.with_variable(board.variable("gpu", "GPU", 'label_values(gpusleuth_gpu_info{Hostname=~"$Hostname"}, gpu)'))
    _summary(page)
    for title, add in {"Load": _load, "Memory and ECC": _memory, "Xids": _xids, "Links": _links, "Host": _host}.items():
        board.section(page, title)
        add(page)
    return page


def _by_index(expression: str, also: str = "") -> str:
    """Drops Hostname, which is the same in every row."""
    return f"max by (gpu{also and ', ' + also}) ({expression})"


def _summary(page: Dashboard) -> None:
    layers = tiles(
        "Layers",
        "The status of each layer of the node, as `gpusleuth doctor` judges it. A layer without evidence is unchecked.",
        {name: hosts.layer_health(layer) for name, layer in LAYERS.items()},
        scales.HEALTH,
    )
    health = light("Health", "The worst status among the node's layers.", f"max({hosts.HEALTH})", scales.HEALTH)
    busy = trend("Utilisation", "The mean over the selected GPUs.", f"avg({CHOSEN.utilisation})", scales.PERCENT)
    power = trend(
        "Power", "The power that the selected GPUs draw.", f"sum({CHOSEN.power})", scales.WATTS.coloured({0: "yellow"})
    )
    board.line(page, 4, [(4, health), (12, layers), (4, busy), (4, power)])

    # A GPU's state is absent while it is not known, and its row must stay.
    state = f"{_by_index(CHOSEN.up)} or -1 * {_by_index(CHOSEN.series('gpusleuth_gpu_info'))}"
    identity = _by_index(CHOSEN.series("gpusleuth_gpu_info"), "model")
    columns = [
        Column("State", f"{identity} * on (gpu) group_left () ({state})", scales.UP, Cell.FILLED),
        Column("Utilisation", _by_index(CHOSEN.utilisation), scales.PERCENT, Cell.BAR),
        Column("Memory", CHOSEN.memory_percent(by="gpu"), scales.MEMORY, Cell.BAR),
        Column("Temp.", _by_index(CHOSEN.temperature), scales.TEMPERATURE, Cell.TINTED),
        Column("Power", _by_index(CHOSEN.power), scales.WATTS),
    ]
    gpus = tables.build("GPUs", "A GPU that is down has no readings.", {"gpu": "GPU", "model": "Model"}, columns)
    findings = tables.findings("Findings", "Faults, and causes of slow jobs, on the whole node.", 'id!=""')
    board.line(page, 10, [(12, gpus), (12, findings)])


def _load(page: Dashboard) -> None:
    tensor = name_parts(f"100 * {CHOSEN.parts('DCGM_FI_PROF_PIPE_TENSOR_ACTIVE')}")
    limit = f"100 * {CHOSEN.power} / {CHOSEN.each('DCGM_FI_DEV_POWER_MGMT_LIMIT')}"
    work = [
        graph(
            "Utilisation by GPU",
            f"The share of the time in which a kernel was running. {PARTS}",
            {EACH_PART: name_parts(CHOSEN.part_utilisation)},
            "percent",
        ),
        graph(
            "Tensor cores",
            f"This needs an NVIDIA GPU from Hopper on, or dcgmi. {PARTS}",
            {EACH_PART: tensor},
            "percent",
        ),
        graph(
            "Clock",
            "The clock of the compute units. If a busy GPU has a lower clock than the others, it is throttled.",
            {EACH: f"1e6 * {CHOSEN.each('DCGM_FI_DEV_SM_CLOCK')}"},
            "hertz",
        ),
    ]
    heat = [
        graph(
            "Temperature",
            "AMD's MI300 and later report the junction temperature, which is higher.",
            {EACH: CHOSEN.temperature},
            "celsius",
        ),
        graph("Power drawn", "The power that each whole GPU draws.", {EACH: CHOSEN.power}, "watt"),
        graph("Power, of the limit", "Reaching the limit is normal under load.", {EACH: limit}, "percent"),
    ]
    for panels in (work, heat):
        board.line(page, 8, [(8, panel) for panel in panels])


def _memory(page: Dashboard) -> None:
    used = name_parts(f"{MIB} * {CHOSEN.parts('DCGM_FI_DEV_FB_USED')}")
    graphs = [
        graph(
            "Memory in use",
            f"If the lowest level keeps rising, the job has a leak. {PARTS}",
            {EACH_PART: used},
            "bytes",
        ),
        graph(
            "Memory activity",
            "The share of the time in which GPU memory was being read or written. It does not measure PCIe copies.",
            {EACH: f"avg by ({GPU}) ({CHOSEN.parts('DCGM_FI_DEV_MEM_COPY_UTIL')})"},
            "percent",
        ),
        graph(
            "Memory temperature",
            "Only GPUs that have a memory sensor report this.",
            {EACH: CHOSEN.each("DCGM_FI_DEV_MEMORY_TEMP")},
            "celsius",
        ),
    ]
    board.line(page, 8, [(8, panel) for panel in graphs])

    def reading(field: str) -> str:
        return _by_index(CHOSEN.series(f"DCGM_FI_DEV_{field}"))

    remapped = f"{reading('CORRECTABLE_REMAPPED_ROWS')} + {reading('UNCORRECTABLE_REMAPPED_ROWS')}"
    failed = scales.states({0: ("No", scales.GREEN), 1: ("Yes", scales.RED)})
    columns = [
        Column("Corrected", reading("ECC_SBE_VOL_TOTAL")),
        Column("Uncorrectable", reading("ECC_DBE_VOL_TOTAL"), scales.FAULTS, Cell.TINTED),
        Column("Lifetime uncorr.", reading("ECC_DBE_AGG_TOTAL")),
        Column("Rows remapped", remapped),
        Column("Remap failed", reading("ROW_REMAP_FAILURE"), failed, Cell.TINTED),
        Column("Bad pages", f"sum by (gpu) ({CHOSEN.each('gpusleuth_gpu_bad_pages', by='state')})"),
    ]
    about = "The first two columns count errors since the driver was loaded. NVIDIA remaps rows, and AMD retires pages."
    corrected = steps(
        "Corrected ECC errors",
        "The count since the driver was loaded. Corrected errors are harmless unless the count keeps growing.",
        {EACH: CHOSEN.each("DCGM_FI_DEV_ECC_SBE_VOL_TOTAL")},
    )
    board.line(page, 10, [(16, tables.build("ECC", about, {"gpu": "GPU"}, columns)), (8, corrected)])


def _xids(page: Dashboard) -> None:
    counts = CHOSEN.each("gpusleuth_gpu_xid_errors_total", by="code")
    last = _by_index(CHOSEN.series("gpusleuth_gpu_xid_last_timestamp_seconds"), "code, class")
    history = steps(
        "Xids since boot",
        "The line rises with each Xid. Only NVIDIA GPUs have Xids.",
        {EACH: f"sum by ({GPU}) ({counts})"},
    )
    codes = tables.build(
        "Xids by code",
        "The class says what usually causes the Xid. An application's Xid does not mean that the GPU is faulty.",
        {"gpu": "GPU", "code": "Xid", "class": "Class"},
        [
            Column("Count", f"{_by_index(counts, 'code')} > 0"),
            Column("Last", f"1000 * {last}", scales.Scale("dateTimeFromNow", decimals=None)),
        ],
        largest_first="Last",
        empty="None reported",
    )
    events = tables.build(
        "Other driver faults",
        "Messages of amdgpu and of NVIDIA's driver in the kernel log, for the whole node.",
        {"gpu": "GPU", "event": "Event"},
        [
            Column(
                "Messages", f"{_by_index(hosts.each('gpusleuth_gpu_driver_events_total', 'gpu, event'), 'event')} > 0"
            )
        ],
        empty="None reported",
    )
    board.line(page, 8, [(8, history), (9, codes), (7, events)])


def _links(page: Dashboard) -> None:
    pcie = [
        graph(
            "PCIe to the GPU",
            "Only NVIDIA GPUs report this.",
            {EACH: CHOSEN.total("DCGM_FI_PROF_PCIE_RX_BYTES")},
            "Bps",
        ),
        graph(
            "PCIe from the GPU",
            "Only NVIDIA GPUs report this.",
            {EACH: CHOSEN.total("DCGM_FI_PROF_PCIE_TX_BYTES")},
            "Bps",
        ),
        graph(
            "PCIe replays a minute",
            "Packets that had to be sent again. If this stays high, the link is faulty.",
            {EACH: f"60 * {CHOSEN.rate('DCGM_FI_DEV_PCIE_REPLAY_COUNTER')}"},
            "short",
        ).axis_soft_max(10),
    ]
    board.line(page, 8, [(8, panel) for panel in pcie])
    traffic = graph(
        "NVLink and xGMI traffic",
        "The sum of both directions.",
        {EACH: f"1024000 * {CHOSEN.each('DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL')}"},
        "Bps",
    )
    active = steps(
        "NVLink and xGMI links up",
        "The number of active links. A PCIe card without a bridge has none.",
        {EACH: f"sum by ({GPU}) ({CHOSEN.each('gpusleuth_gpu_link_active', by='link')})"},
    )
    reports = hosts.each("gpusleuth_pcie_aer_errors_total", "pci_bus_id, severity")
    errors = tables.build(
        "PCIe errors",
        "AER reports in the kernel log, from any device of the node.",
        {"pci_bus_id": "Device", "severity": "Severity"},
        [Column("Count", f"max by (pci_bus_id, severity) ({reports}) > 0")],
        largest_first="Count",
        empty="None reported",
    )
    board.line(page, 8, [(8, traffic), (8, active), (8, errors)])


def _host(page: Dashboard) -> None:
    modes = hosts.rate('gpusleuth_host_cpu_seconds_total{mode=~"user|system|iowait|steal"}', by="mode")
    cpu = f"100 * {modes} / on (Hostname) group_left () {hosts.each('gpusleuth_host_cpus')}"
    size = hosts.each("gpusleuth_host_memory_total_bytes")
    memory = {"In use": f"{size} - {hosts.each('gpusleuth_host_memory_available_bytes')}", "Total": size}
    stalls = hosts.rate('gpusleuth_host_pressure_stalled_seconds_total{tasks="some"}', by="resource")
    compute = [
        graph("CPU", "CPU use, as a share of all CPUs together.", {"{{mode}}": cpu}, "percent", stacked=True),
        graph(
            "Host memory",
            "Memory in use, without what the kernel can reclaim.",
            memory,
            "bytes",
            {"Total": scales.GREY},
        ),
        graph(
            "Pressure",
            "The share of the time in which at least one task was waiting for the resource.",
            {"{{resource}}": f"100 * {stalls}"},
            "percent",
        ),
    ]
    disks = hosts.rate('gpusleuth_host_disk_bytes_total{operation!="discard"}', by="device, operation")
    network = hosts.rate('gpusleuth_host_network_bytes_total{device!~"lo|veth.*|cali.*"}', by="device, direction")
    rdma = hosts.rate("gpusleuth_rdma_port_bytes_total", by="device, direction")
    traffic = [
        graph("Disks", "Reads and writes of each block device.", {"{{device}} {{operation}}": disks}, "Bps"),
        graph(
            "Network",
            "Traffic of each interface. RDMA traffic is not included.",
            {"{{device}} {{direction}}": network},
            "Bps",
        ),
        graph("InfiniBand and RoCE", "Traffic of each card.", {"{{device}} {{direction}}": rdma}, "Bps"),
    ]
    for panels in (compute, traffic):
        board.line(page, 8, [(8, panel) for panel in panels])
