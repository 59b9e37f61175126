// The JSON of the agent and of saved reports. docs/page.md describes it.
import type { Views } from "./profile/data";

export type Severity = "info" | "warning" | "critical";
export type Verdict = "healthy" | "warning" | "critical" | "unknown";

export interface EvidenceLine {
  source: string;
  line?: number;
  text: string;
}

export interface Finding {
  key: string;
  id: string;
  code?: number;
  severity: Severity;
  host?: string;
  gpu?: number;
  workload?: string;
  ranks?: number[];
  subject: { kind: string; text: string; name?: string; uuid?: string };
  count: number;
  start?: string;
  end?: string;
  episodes?: { start: string; end: string; holds: boolean }[]; // each time that it held, oldest first
  caused_by?: string;
  ended?: string;
  summary: string;
  action: string;
  remedy_text: string;
  statements?: [string, string][]; // of a job: where it failed, and what is to blame
  evidence: EvidenceLine[];
  advice?: string[];
  path?: { question: string; answer: "yes" | "no" | "unknown"; measured?: string }[];
  gain_upper_bound?: number;
  next_look?: string;
}

export interface Layer {
  name: string;
  status: "pass" | "warn" | "fail" | "unchecked";
  checked?: string[];
  not_checked?: string[];
}

export interface Device {
  name: string;
  gpu?: number;
  numa_node: string;
  switch?: number;
  uplink: string;
  outlet: string;
  linked: boolean;
  peers: number[];
  fault?: string;
  uplink_fault?: string;
  outlet_fault?: string;
}

export interface Topology {
  link_name: string;
  has_tree: boolean;
  devices: Device[];
}

export interface Price {
  model?: string;
  per_hour?: number;
  assumed: boolean;
}

export interface Host {
  name?: string;
  verdict: Verdict;
  url?: string; // of its agent's own page
}

interface Latency {
  p50?: number;
  p95?: number;
}

// An inference server.
export interface Server {
  name: string;
  kind?: "vllm" | "sglang";
  model?: string;
  workload?: string;
  gpus?: string[];
  problem?: string;
  running?: number;
  waiting?: number;
  kv_cache_used?: number;
  generated_tokens_per_second?: number;
  prompt_tokens_per_second?: number;
  first_token_seconds?: Latency;
  next_token_seconds?: Latency;
  dollars_per_million_tokens?: number;
  joules_per_million_tokens?: number;
}

export interface Report {
  verdict: Verdict;
  summary: string;
  layers: Layer[];
  findings: Finding[];
  inputs: { path: string; formats: string[]; shortfall: string }[];
  hosts: (Host & { topology: Topology; measured: [test: string, figures: string][] })[];
  next?: { layer: string; command: string };
  servers?: Server[];
}

// A GPU has one for each job that it ran.
export interface Entity {
  kind: string;
  host?: string;
  name?: string;
  workload?: string;
}

export interface CodeLocation {
  file: string;
  line: number;
  function: string;
}

// docs/profiles.md describes it. The four shares are absent without a GPU's timeline.
export interface Profile {
  compute_share?: number;
  comm_share?: number;
  copy_share?: number;
  idle_share?: number;
  sampled?: object; // with it, the losses are of the whole run
  kernel_classes: Record<string, number>;
  losses: { id: string; share: number; location?: CodeLocation }[];
}

export interface Analysis extends Report {
  command?: string;
  start?: string;
  seconds: number;
  scope: string;
  entities: Entity[];
  statements: [label: string, text: string][];
  profile?: Profile;
  views?: Views; // absent beside a profile only if it was too large for the paste box
  utilization?: number;
  speed?: { steps_per_second: number };
  cost?: CostRow & { jobs?: (CostRow & { workload: string })[] };
}

export type Readings = Partial<Record<string, number>>;

export interface Process {
  pid: number;
  name?: string;
  user?: string;
  job?: string;
  memory_used?: number;
}

export interface Gpu {
  name: string;
  state: string;
  model?: string;
  pci?: string;
  readings: Readings;
  processes: Process[];
  jobs: string[];
  server?: string; // the kind of inference server that holds it
}

export interface Spending {
  working: number;
  wasted: number;
  free: number;
}

export interface Mark {
  key: string;
  id: string;
  severity: Severity;
  subject: string;
  host?: string; // in a report on several
  gpu: number | string | null; // its name, where it has no index
  summary: string;
  start: number;
  end: number;
  holds: boolean;
  action?: string;
  evidence?: EvidenceLine[];
}

export interface Now {
  version: string;
  host: string;
  origin: "live" | "replay" | "simulated";
  replay?: { file: string; ended: boolean; dated: boolean; speed?: number; end: number };
  time: number;
  started: number;
  gpus: Gpu[];
  host_readings: Readings;
  sources: { name: string; state: string; detail: string }[];
  cost: {
    prices: Price[];
    so_far: Spending;
    per_hour: Spending;
    per_month: Spending;
    covered_seconds: number;
    jobs: (Spending & { name: string; kind: RowKind })[];
  };
  report?: Report;
  marks: Mark[];
}

export type Column = (number | null)[];

export interface Track {
  kind: "gpu" | "host" | "job";
  host: string;
  name: string;
  jobs: { name: string; start: number; end: number }[];
  columns: Partial<Record<string, Column>>;
}

export interface Timeline {
  start: number;
  step: number;
  size: number;
  problem: string;
  tracks: Track[];
}

export interface FleetNode extends Host {
  name: string;
  gpus: number;
  rank: number;
  reachable: boolean;
  problem?: string;
  reason?: string;
  utilization?: number;
  jobs?: string[];
  heat: string; // a letter for each step, from A at 0% to U at 100%, or a blank
}

export type RowKind = "named" | "others" | "unnamed" | "free";

export interface CostRow {
  name?: string;
  kind?: RowKind;
  gpu_hours: number;
  wasted_gpu_hours: number;
  spent?: number;
  wasted?: number;
  monthly_spent?: number;
  monthly_wasted?: number;
  lost_to?: string;
}

export interface BillMonth extends CostRow {
  month: string;
  free?: number;
  free_gpu_hours?: number;
  unread_node_hours?: number;
  prices: Price[];
  groups: Record<string, CostRow[]>; // by "account", "namespace", "user", or "label_" and a label's name
}

export interface Bill {
  months: BillMonth[]; // the earliest first
  missing?: string[];
  notes?: string[];
}

export interface Fleet {
  version: string;
  verdict: Verdict;
  summary: string;
  scope: string;
  end?: string;
  origin_text?: string;
  outage?: string;
  notes: string[];
  cost?: CostRow &
    Record<"jobs" | "users" | "namespaces" | "accounts", CostRow[]> & { labels?: Record<string, CostRow[]> };
  bill?: Bill; // these two only in a saved page
  bill_csv?: string;
  cost_basis: string;
  heat: { start: number; step: number };
  nodes: FleetNode[];
  findings: Finding[];
}

// For each key, its distinct values, and which of them each object has: counted from 1, or 0 for none.
export interface PackedList {
  size: number;
  columns: Record<string, { values: unknown[]; picks: number[] }>;
}

export type PackedFleet = Omit<Fleet, "nodes" | "findings"> & Record<"nodes" | "findings", PackedList>;

// What an HTML report embeds.
export interface Saved {
  version: string;
  saved:
    | { kind: "doctor"; report: Report }
    | { kind: "fleet"; fleet?: PackedFleet } // without one, the server is asked
    | { kind: "analysis"; report: Analysis }
    | { kind: "comparison"; summary: string; changes: string[][]; before: Analysis; after: Analysis };
  timelines: (Timeline | null)[];
}

// The server answered, with an error.
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

async function reasonIn(response: Response): Promise<string> {
  const type = response.headers.get("Content-Type") ?? "";
  if (type.startsWith("application/json")) {
    return ((await response.json()) as { error: string }).error;
  }
  if (type.startsWith("text/plain")) {
    return (await response.text()).trim();
  }
  // A proxy answers with an HTML page of its own.
  return `The server answered with status ${response.status}.`;
}

// Fetches a route of the API, with POST if there is a body. The path is relative, so that the page works under a
// proxy's prefix. It throws HttpError for a status other than 2xx.
export async function fetchJson<T>(route: string, timeoutMs: number, body?: Blob): Promise<T> {
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(`api/v1/${route}`, { method: body ? "POST" : "GET", body, signal });
  if (response.ok) {
    return (await response.json()) as T;
  }
  throw new HttpError(response.status, await reasonIn(response));
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
