// CPUs at the top, then PCIe switches, then GPUs and NICs, and at the bottom what joins the GPUs.
import type { JSX } from "preact";
import type { Device, Finding, Report, Topology } from "../api";
import { byNeed, toneOf } from "../health";
import { Panel } from "./frame";
import { HostsLeftOut } from "./hosts";

const SLOT = 84;
const BOX = 70;
const MOST_IN_A_ROW = 16;
const Y = { cpu: 4, hub: 58, device: 128, links: 206, height: 30 };

// Groups the items by a key, in the order in which the keys first occur.
function runs<T>(items: T[], keyOf: (item: T) => unknown): T[][] {
  const groups = new Map<unknown, T[]>();
  items.forEach((item) => groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]));
  return [...groups.values()];
}

const hubsOf = (devices: Device[]): Device[][] => runs(devices, (device) => device.switch ?? device.name);

// Breaks the devices into rows, and keeps those of one PCIe switch together where they fit.
function inRows(devices: Device[]): Device[][] {
  const rows: Device[][] = [];
  for (const hub of runs(devices, (device) => device.numa_node).flatMap(hubsOf)) {
    // The first device of a switch needs room for all of them.
    let needed = Math.min(hub.length, MOST_IN_A_ROW);
    for (const device of hub) {
      const row = rows.at(-1);
      if (row && row.length + needed <= MOST_IN_A_ROW) {
        row.push(device);
      } else {
        rows.push([device]);
      }
      needed = 1;
    }
  }
  return rows;
}

// The GPUs that reach each other, by the lowest among them. One with links and no known peer is on a switch.
function islands(devices: Device[]): Map<Device, number> {
  const island = new Map<Device, number>();
  const spread = (device: Device, mark: number): void => {
    island.set(device, mark);
    const joins = (other: Device): boolean =>
      device.peers.includes(other.gpu ?? -1) || other.peers.includes(device.gpu ?? -1);
    devices.forEach((other) => {
      if (!island.has(other) && joins(other)) {
        spread(other, mark);
      }
    });
  };
  for (const device of devices) {
    if (device.gpu !== undefined && !island.has(device) && (device.linked || device.outlet_fault)) {
      spread(device, device.peers.length ? device.gpu : -1);
    }
  }
  return island;
}

// The label of the CPU above these devices. A box over one device has no room for both words.
function cpuLabelOf(devices: Device[]): string {
  const numaNode = devices[0]?.numa_node;
  if (!numaNode) {
    return "CPU";
  }
  if (devices.length === 1) {
    return `NUMA ${numaNode}`;
  }
  return `CPU, NUMA ${numaNode}`;
}

function deviceLabelOf({ gpu, name }: Device): string {
  if (gpu !== undefined) {
    return `GPU ${gpu}`;
  }
  return name.replace(/^0000:/, "").slice(0, 10);
}

interface RowProps {
  row: Device[];
  topology: Topology;
  findings: Map<string, Finding>;
}

function Row({ row, topology, findings }: RowProps): JSX.Element {
  const x = (device?: Device): number => (row.findIndex((other) => other === device) + 0.5) * SLOT;
  const middle = (devices: Device[]): number => (x(devices[0]) + x(devices.at(-1))) / 2;
  const tone = (key?: string): string => toneOf(findings.get(key ?? "")?.severity);
  const why = (key?: string): JSX.Element | false => !!key && <title>{findings.get(key)?.summary}</title>;
  const island = islands(topology.devices);
  const bars = runs(
    row.filter((device) => island.has(device)),
    (device) => island.get(device),
  );
  const overlaps = bars.some((bar, at) => at > 0 && x(bar[0]) < x(bars[at - 1]?.at(-1)));
  // Bars that would overlap are stacked.
  const barY = (device?: Device): number => {
    if (!overlaps) {
      return Y.links;
    }
    return Y.links + 26 * bars.findIndex((bar) => bar.some((other) => other === device));
  };
  const box = (devices: Device[], y: number, width: number, label: string, kind: string): JSX.Element => (
    <g key={`${kind}${devices[0]?.name ?? ""}`} class={kind}>
      <rect x={middle(devices) - width / 2} y={y} width={width} height={kind === "links" ? 20 : 26} rx="6" />
      <text x={middle(devices)} y={y + (kind === "links" ? 14 : 17)}>
        {label}
      </text>
    </g>
  );
  const wire = (
    device: Device,
    from: number,
    to: number,
    label: string,
    fault: string | undefined,
    part: string,
  ): JSX.Element => (
    <g class={`wire ${tone(fault)}`} data-link={`${device.name} ${part}`}>
      {why(fault)}
      <path d={`M${x(device)} ${from}V${to}`} />
      <text x={x(device)} y={part === "uplink" ? Y.device - 16 : Y.device + Y.height + 27}>
        {label || (fault && "fault")}
      </text>
    </g>
  );
  const top = topology.has_tree ? 0 : Y.hub - 2;
  const bottom = Math.max(Y.links, ...row.map(barY)) + (bars.length ? 24 : -8);
  return (
    <svg
      class="topology"
      viewBox={`0 ${top} ${row.length * SLOT} ${bottom - top}`}
      style={{ maxWidth: `${row.length * SLOT * 1.1}px`, minWidth: `${row.length * SLOT * 0.7}px` }}
    >
      {topology.has_tree &&
        runs(row, (device) => device.numa_node).map((node) => [
          box(node, Y.cpu, node.length * SLOT - 14, cpuLabelOf(node), "cpu"),
          ...hubsOf(node)
            .filter((hub) => hub[0]?.switch !== undefined)
            .map((hub) => [
              <g key={hub[0]?.name} class="wire none">
                <path d={`M${middle(hub)} ${Y.cpu + 26}V${Y.hub}`} />
              </g>,
              box(hub, Y.hub, hub.length * SLOT - 14, "PCIe switch", "hub"),
            ]),
        ])}
      {!topology.has_tree && box(row, Y.hub, row.length * SLOT - 14, "Host", "cpu")}
      {row.map((device) => (
        <g key={device.name}>
          {wire(
            device,
            (device.switch === undefined && topology.has_tree ? Y.cpu : Y.hub) + 26,
            Y.device,
            device.uplink,
            device.uplink_fault,
            "uplink",
          )}
          {(island.has(device) || device.outlet || device.outlet_fault) &&
            wire(
              device,
              Y.device + Y.height,
              island.has(device) ? barY(device) : Y.device + Y.height + 16,
              device.outlet,
              device.outlet_fault,
              "outlet",
            )}
          <g
            class={`device ${device.gpu === undefined ? "nic" : "gpu"} ${tone(device.fault)}`}
            data-device={device.name}
          >
            {why(device.fault) || <title>{device.name}</title>}
            <rect x={x(device) - BOX / 2} y={Y.device} width={BOX} height={Y.height} rx="6" />
            <text x={x(device)} y={Y.device + 19}>
              {deviceLabelOf(device)}
            </text>
          </g>
        </g>
      ))}
      {bars.map((bar) => {
        const size = [...island.values()].filter((mark) => mark === island.get(bar[0] as Device)).length;
        const isPartial = bar.some(
          (device) => device.peers.length > 0 && device.peers.length < size - 1 && !device.fault,
        );
        let label = topology.link_name;
        if (isPartial) {
          label += ", not between all pairs";
        }
        return box(bar, barY(bar[0]), x(bar.at(-1)) - x(bar[0]) + BOX, label, "links");
      })}
    </svg>
  );
}

export function Topologies({
  report,
  chosen = report.hosts,
}: {
  report: Report;
  chosen?: Report["hosts"];
}): JSX.Element {
  const MOST_HOSTS = 16;
  const findings = new Map(report.findings.map((finding) => [finding.key, finding]));
  const hosts = byNeed(chosen).filter(
    ({ topology }) => topology.has_tree || topology.devices.some((device) => device.uplink || device.outlet),
  );
  return (
    <>
      <HostsLeftOut what="The topologies" shown={MOST_HOSTS} all={hosts.length} />
      {hosts.slice(0, MOST_HOSTS).map(({ name, topology }) => (
        <Panel key={name} title={report.hosts.length > 1 ? `Topology of ${name ?? "a host"}` : "Topology"}>
          <div class="scrolls" tabIndex={0} role="group" aria-label="GPUs, NICs and their links">
            {inRows(topology.devices).map((row) => (
              <Row key={row[0]?.name} row={row} topology={topology} findings={findings} />
            ))}
          </div>
        </Panel>
      ))}
    </>
  );
}
