import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Fleet, FleetNode } from "../api";
import { HeatMap } from "../charts/heat_map";
import { RowNames } from "../charts/row_names";
import { onlyHost } from "../choice";
import { classes } from "../classes";
import { inOrder, moment, number, percent, shortHost } from "../format";
import { toneOf } from "../health";
import { useNavigation } from "../place";
import { Panel } from "./frame";
import { stateOf } from "./node_list";

const MOST_TILES = 5000;
const MOST_ROWS = 128;
const SIGNS = { critical: "×", warning: "!", unknown: "?", healthy: "" };

// Neighbours by name often share a rack. Where not all fit, those that need attention stay.
const byName = (nodes: FleetNode[], most: number): FleetNode[] =>
  nodes.slice(0, most).sort((a, b) => inOrder.compare(a.name, b.name));

function shade(utilization?: number): string | undefined {
  if (utilization === undefined) {
    return undefined;
  }
  if (utilization < 50) {
    return `color-mix(in srgb, var(--heat-half) ${2 * utilization}%, var(--heat-idle))`;
  }
  return `color-mix(in srgb, var(--heat-busy) ${Math.min(2 * (utilization - 50), 100)}%, var(--heat-half))`;
}

function Tiles({ nodes }: { nodes: FleetNode[] }): JSX.Element {
  const { go } = useNavigation();
  const shown = useMemo(() => byName(nodes, MOST_TILES), [nodes]);
  // The tiles are keyed by position, so that a new filter changes them in place.
  const tiles = useMemo(
    () =>
      shown.map((node, at) => (
        <button
          key={at}
          class={classes(node.verdict !== "healthy" && `marked ${toneOf(node.verdict)}`)}
          style={{ background: shade(node.utilization) }}
          title={`${node.name}, ${percent(node.utilization)} busy: ${stateOf(node)}`}
          aria-label={node.name}
          tabIndex={-1}
        >
          {SIGNS[node.verdict]}
        </button>
      )),
    [shown],
  );
  const open = ({ target }: MouseEvent): void => {
    const name = (target as Element).getAttribute("aria-label");
    if (name !== null) {
      go({ host: onlyHost(name) });
    }
  };
  return (
    <div class={classes("tiles", nodes.length > 400 && "tiny")} onClick={open}>
      {tiles}
    </div>
  );
}

function OverTime({ nodes, heat }: { nodes: FleetNode[]; heat: Fleet["heat"] }): JSX.Element | null {
  const rows = useMemo(() => byName(nodes, MOST_ROWS), [nodes]);
  const steps = rows[0]?.heat.length ?? 0;
  if (steps < 2) {
    return null;
  }
  const lines = rows.map((node) => ({
    values: Array.from(node.heat, (letter) => (letter === " " ? null : (letter.charCodeAt(0) - 65) * 5)),
  }));
  const span = { from: heat.start, to: heat.start + steps * heat.step };
  const names = rows.map(({ name, verdict }, row) => ({
    text: shortHost(name),
    row,
    tone: verdict === "healthy" ? undefined : toneOf(verdict),
  }));
  return (
    <div class="over-time">
      <HeatMap lines={lines} timeline={heat} span={span} width={steps} label="Each node's utilisation over time">
        <RowNames names={names} rows={rows.length} />
      </HeatMap>
      <p class="ends muted small">
        <span>{moment(span.from)}</span>
        <span>{moment(span.to)}</span>
      </p>
      {nodes.length > MOST_ROWS && <p class="muted small">The {MOST_ROWS} nodes that most need attention are shown.</p>}
    </div>
  );
}

export function ClusterMap({ nodes, heat }: { nodes: FleetNode[]; heat: Fleet["heat"] }): JSX.Element | null {
  if (nodes.length === 0) {
    return null;
  }
  const legend = (
    <span class="legend muted small">
      Utilisation 0 <i class="ramp" /> 100%
    </span>
  );
  return (
    <Panel title="Cluster" aside={legend}>
      <Tiles nodes={nodes} />
      {nodes.length > MOST_TILES && (
        <p class="muted small">The {number(MOST_TILES)} nodes that most need attention are shown.</p>
      )}
      <OverTime nodes={nodes} heat={heat} />
    </Panel>
  );
}
