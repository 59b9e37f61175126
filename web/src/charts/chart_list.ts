// Which charts a timeline has, and their lines.
import type { Column, Track } from "../api";
import { celsius, gibibytes, megahertz, number, percent, rate, watts } from "../format";
import { gpuColour, lineColour } from "./colours";

export interface Line {
  label: string;
  colour: string;
  values: Column;
  track: Track;
}

export interface Chart {
  title: string;
  format: (value: number | null | undefined) => string;
  lines: Line[];
  ofGpus: boolean;
  top?: number; // of its axis, where that is fixed
  floats?: boolean; // the axis need not start at 0
  unit?: number; // its ticks are round in this
}

interface ChartSpec extends Omit<Chart, "lines" | "ofGpus"> {
  kind: Track["kind"];
  keys: Record<string, string>; // with each one's label
}

const CHART_SPECS: ChartSpec[] = [
  { title: "Temperature", kind: "gpu", keys: { temperature: "" }, format: celsius, floats: true },
  { title: "Host CPU", kind: "host", keys: { cpu: "busy", iowait: "iowait" }, format: percent, top: 100 },
  { title: "Job's CPUs", kind: "job", keys: { job_cores: "in use" }, format: (value) => number(value, "", 1) },
  { title: "Busiest disk", kind: "host", keys: { disk_read: "read", disk_write: "write" }, format: rate, unit: 1000 },
  {
    title: "Network",
    kind: "host",
    keys: { network_in: "in", network_out: "out", rdma: "RDMA" },
    format: rate,
    unit: 1000,
  },
  { title: "SM activity", kind: "gpu", keys: { sm_active: "" }, format: percent, top: 100 },
  { title: "Tensor activity", kind: "gpu", keys: { tensor_active: "" }, format: percent, top: 100 },
  { title: "GPU memory", kind: "gpu", keys: { memory_used: "" }, format: gibibytes, unit: 1024 },
  { title: "Power", kind: "gpu", keys: { power: "" }, format: watts },
  { title: "SM clock", kind: "gpu", keys: { clock: "" }, format: megahertz },
];

const UTILISATION: ChartSpec = {
  title: "Utilisation",
  kind: "gpu",
  keys: { utilization: "" },
  format: percent,
  top: 100,
};

function makeChart(spec: ChartSpec, tracks: Track[]): Chart {
  const withHost = new Set(tracks.map((track) => track.host)).size > 1;
  const ofGpus = spec.kind === "gpu";
  const lines = tracks
    .filter((track) => track.kind === spec.kind)
    .flatMap((track) =>
      Object.entries(spec.keys).flatMap(([key, label], at) => {
        const values = track.columns[key];
        const name = [withHost && track.host, ofGpus ? `GPU ${track.name}` : label].filter(Boolean).join(" ");
        if (!values) {
          return [];
        }
        const colour = ofGpus ? gpuColour(track.name) : lineColour([0, 2, 1][at] ?? 0);
        return [{ label: name, colour, values, track }];
      }),
    );
  return { ...spec, lines, ofGpus };
}

// A GPU without readings keeps its row, as a gap.
export function utilisationChart(tracks: Track[]): Chart {
  if (!tracks.some((track) => track.columns.utilization)) {
    return makeChart(UTILISATION, []);
  }
  return makeChart(
    UTILISATION,
    tracks.map((track) => ({ ...track, columns: { utilization: [], ...track.columns } })),
  );
}

export function chartsOf(tracks: Track[]): Chart[] {
  // With few GPUs a line says more than the heat map's few rows.
  const specs = [...CHART_SPECS];
  if (utilisationChart(tracks).lines.length <= 2) {
    specs.unshift(UTILISATION);
  }
  return specs.map((spec) => makeChart(spec, tracks)).filter((chart) => chart.lines.length > 0);
}
