import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { fetchJson, type Finding, type Fleet, type FleetNode, type PackedFleet } from "../api";
import { hostMatcher } from "../choice";
import { classes } from "../classes";
import { countAlarms, textForNoFindings, noteOnHidden } from "../findings";
import {
  clock,
  dollars,
  known,
  mean,
  number,
  percent,
  secondsOf,
  sentence,
  sum,
  withLocalTimes,
  zone,
} from "../format";
import type { Tone } from "../health";
import { unpackFleet } from "../packed";
import { LiveBill, SavedBill } from "../parts/bill";
import { ClusterMap } from "../parts/cluster_map";
import { Filters } from "../parts/filters";
import { Findings } from "../parts/findings";
import { FleetCost } from "../parts/fleet_cost";
import { type Figure, Figures, Header } from "../parts/frame";
import { NodeList } from "../parts/node_list";
import { VerdictBar } from "../parts/verdict";
import { useNavigation } from "../place";
import { usePolling } from "../polling";

// The figures of the chosen `nodes`. The money is the `job`'s, or else the whole fleet's: a bill has no rows by node.
function figuresOf(fleet: Fleet, nodes: FleetNode[], job: string): Figure[] {
  const count = (test: (node: FleetNode) => boolean): number => nodes.filter(test).length;
  const critical = count((node) => node.verdict === "critical");
  const warning = count((node) => node.verdict === "warning");
  const attention: Figure = { label: "Need attention", value: number(critical + warning) };
  if (critical > 0) {
    attention.note = `${number(critical)} critical`;
    attention.tone = "bad";
  } else if (warning > 0) {
    attention.tone = "warn";
  }

  const ofJob = fleet.cost?.jobs.find((row) => row.name === job);
  const cost = ofJob ?? fleet.cost;
  const waste: Figure = {
    label: "Wasted a month",
    value: dollars(cost?.monthly_wasted),
    note: !!cost?.monthly_spent && `of ${dollars(cost.monthly_spent)}, a forecast`,
  };
  if (ofJob) {
    waste.label += ` by ${job}`;
  } else if (nodes.length < fleet.nodes.length) {
    waste.label += " by the whole fleet";
  }

  const away = count((node) => !node.reachable);
  const gpus = sum(nodes.map((node) => node.gpus));
  return [
    { label: "Nodes", value: number(nodes.length), note: !!gpus && `${number(gpus)} GPUs` },
    attention,
    { label: "Unreachable", value: number(away), tone: away > 0 && "warn" },
    { label: "Utilisation", value: percent(mean(known(nodes.map((node) => node.utilization)))), note: "the latest" },
    waste,
  ];
}

// The nodes and findings that the filters keep. A finding without a host is kept if its job runs on a kept node.
function applyFilters(fleet: Fleet, hostFilter: string, job: string): { nodes: FleetNode[]; findings: Finding[] } {
  const matches = hostMatcher(hostFilter);
  const nodes = fleet.nodes.filter((node) => matches(node.name) && (!job || node.jobs?.includes(job)));
  if (nodes.length === fleet.nodes.length) {
    return fleet;
  }
  const names = new Set(nodes.map((node) => node.name));
  const jobs = new Set(nodes.flatMap((node) => node.jobs ?? []));
  const findings = fleet.findings.filter(({ host, workload = "" }) => {
    if (host === undefined) {
      return jobs.has(workload);
    }
    return names.has(host);
  });
  return { nodes, findings };
}

// `isCutOff`: the page has lost its server, and has only what came before.
function View({
  fleet,
  isCutOff,
  children,
}: {
  fleet: Fleet;
  isCutOff: boolean;
  children: ComponentChildren;
}): JSX.Element {
  const { place } = useNavigation();
  const { nodes, findings } = useMemo(() => applyFilters(fleet, place.host, place.job), [fleet, place.host, place.job]);
  const jobs = useMemo(() => fleet.nodes.flatMap((node) => node.jobs ?? []), [fleet]);
  const hidden = countAlarms(fleet.findings) - countAlarms(findings);
  const isStale = isCutOff || fleet.outage !== undefined;
  const verdict = isCutOff ? "unknown" : fleet.verdict;
  return (
    <>
      {fleet.origin_text && <p class="banner origin">{fleet.origin_text}</p>}
      <VerdictBar
        verdict={verdict}
        summary={isStale ? "The data is not up to date. Anything shown is from before." : fleet.summary}
        hosts={isCutOff ? undefined : fleet.nodes}
        note={`${sentence(fleet.scope)}. ${noteOnHidden(hidden)}`}
      />
      <div class={classes("stack", isStale && "stale")}>
        <Filters hosts={{ shown: nodes.length, all: fleet.nodes.length }} jobs={jobs} />
        <Figures figures={figuresOf(fleet, nodes, place.job)} />
        <div class="columns">
          <div class="stack side">
            <Findings findings={findings} none={textForNoFindings(verdict, hidden)} hosts={fleet.nodes} />
            {fleet.notes.map((note) => (
              <p key={note} class="muted small">
                {withLocalTimes(sentence(note))}
              </p>
            ))}
          </div>
          <div class="stack">
            <ClusterMap nodes={nodes} heat={fleet.heat} />
            <NodeList nodes={nodes} />
            {fleet.cost && <FleetCost cost={fleet.cost} basis={fleet.cost_basis} />}
            {children}
          </div>
        </div>
      </div>
    </>
  );
}

export function SavedFleet({ packed }: { packed: PackedFleet }): JSX.Element {
  const fleet = useMemo(() => unpackFleet(packed), [packed]);
  return (
    <>
      <Header title="Fleet" />
      <main class="stack">
        {fleet.outage && (
          <p class="banner bad" role="alert">
            <b>The fleet could not be read.</b> <span class="muted">{fleet.outage}</span>
          </p>
        )}
        <View fleet={fleet} isCutOff={false}>
          {fleet.bill && <SavedBill bill={fleet.bill} csv={fleet.bill_csv ?? ""} />}
        </View>
      </main>
      <footer>Made by gpusleuth {fleet.version}. Times are in this browser's zone.</footer>
    </>
  );
}

// What the header says about the connection.
function connectionOf(fleet?: Fleet, trouble?: string): { text: string; tone: Tone } {
  if (trouble) {
    return { text: "Not up to date", tone: "bad" };
  }
  if (!fleet) {
    return { text: "Connecting", tone: "none" };
  }
  const tone = fleet.origin_text ? "none" : "good";
  if (!fleet.end) {
    return { text: "Saved", tone };
  }
  return { text: `${clock(secondsOf(fleet.end))} ${zone(secondsOf(fleet.end))}`, tone };
}

export function LiveFleet(): JSX.Element {
  const { value: fleet, error } = usePolling(
    "fleet",
    () => fetchJson<PackedFleet>("fleet?packed=1", 30000).then(unpackFleet),
    (last) => (last.nodes.length > 500 ? 15 : 3),
  );
  const trouble = error ?? fleet?.outage;
  const connection = connectionOf(fleet, trouble);
  return (
    <>
      <Header title="Fleet">
        <nav>
          <a href="./metrics">Metrics</a>
        </nav>
        <span class={`connection ${connection.tone}`}>{connection.text}</span>
      </Header>
      <main class="stack">
        {trouble && (
          <p class="banner bad" role="alert">
            <b>{error ? "The connection is lost." : "The fleet cannot be read."}</b> Trying again.{" "}
            <span class="muted">{trouble}</span>
          </p>
        )}
        {fleet && (
          <View fleet={fleet} isCutOff={error !== undefined}>
            <LiveBill />
          </View>
        )}
      </main>
      <footer>gpusleuth {fleet?.version}</footer>
    </>
  );
}
