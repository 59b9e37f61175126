import type { ComponentChildren, JSX } from "preact";
import { ask, type Finding, type Fleet, type FleetNode } from "../api";
import { hostMatcher } from "../choice";
import { countAlarms, inPlaceOfFindings, noteOnHidden } from "../findings";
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

// Of the chosen `nodes`. The money is the `job`'s, or else the whole fleet's, since a bill has no rows by node.
function figuresOf(fleet: Fleet, nodes: FleetNode[], job: string): Figure[] {
  const ofJob = fleet.cost?.jobs.find((row) => row.name === job);
  const cost = ofJob ?? fleet.cost;
  const byAll = nodes.length < fleet.nodes.length ? " by the whole fleet" : "";
  const count = (test: (node: FleetNode) => boolean): number => nodes.filter(test).length;
  const critical = count((node) => node.verdict === "critical");
  const warning = count((node) => node.verdict === "warning");
  const away = count((node) => !node.reachable);
  const gpus = sum(nodes.map((node) => node.gpus));
  return [
    { label: "Nodes", value: number(nodes.length), note: gpus ? `${number(gpus)} GPUs` : "" },
    {
      label: "Need attention",
      value: number(critical + warning),
      note: critical > 0 ? `${number(critical)} critical` : "",
      tone: critical > 0 ? "bad" : warning > 0 ? "warn" : undefined,
    },
    { label: "Unreachable", value: number(away), tone: away > 0 ? "warn" : undefined },
    { label: "Utilisation", value: percent(mean(known(nodes.map((node) => node.utilization)))), note: "the latest" },
    {
      label: `Wasted a month${ofJob ? ` by ${job}` : byAll}`,
      value: dollars(cost?.monthly_wasted),
      note: cost?.monthly_spent ? `of ${dollars(cost.monthly_spent)}, a forecast` : "",
    },
  ];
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
  const matches = hostMatcher(place.host);
  const nodes = fleet.nodes.filter((node) => matches(node.name) && (!place.job || node.jobs?.includes(place.job)));
  const isFiltered = nodes.length < fleet.nodes.length;
  const names = new Set(nodes.map((node) => node.name));
  const jobs = new Set(nodes.flatMap((node) => node.jobs ?? []));
  const shows = (finding: Finding): boolean =>
    !isFiltered || (finding.host === undefined ? jobs.has(finding.workload ?? "") : names.has(finding.host));
  const findings = fleet.findings.filter(shows);
  const hidden = countAlarms(fleet.findings) - countAlarms(findings);
  const isStale = isCutOff || fleet.outage !== undefined;
  const verdict = isCutOff ? "unknown" : fleet.verdict;
  return (
    <>
      {fleet.origin_text && <p class="banner origin">{fleet.origin_text}</p>}
      <VerdictBar
        verdict={verdict}
        summary={isStale ? "What is shown, if anything, is from before." : fleet.summary}
        hosts={isCutOff ? undefined : fleet.nodes}
        note={`${sentence(fleet.scope)}. ${noteOnHidden(hidden)}`}
      />
      <div class={isStale ? "stack stale" : "stack"}>
        <Filters
          hosts={{ shown: nodes.length, all: fleet.nodes.length }}
          jobs={fleet.nodes.flatMap((node) => node.jobs ?? [])}
        />
        <Figures figures={figuresOf(fleet, nodes, place.job)} />
        <div class="columns">
          <div class="stack side">
            <Findings findings={findings} none={inPlaceOfFindings(verdict, hidden)} hosts={fleet.nodes} />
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

export function SavedFleet({ fleet }: { fleet: Fleet }): JSX.Element {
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

export function LiveFleet(): JSX.Element {
  const { value: fleet, error } = usePolling(
    "fleet",
    () => ask<Fleet>("fleet", 30000),
    (last) => (last.nodes.length > 500 ? 15 : 3),
  );
  const trouble = error ?? fleet?.outage;
  return (
    <>
      <Header title="Fleet">
        <nav>
          <a href="./metrics">Metrics</a>
        </nav>
        <span class={`connection ${trouble ? "bad" : fleet && !fleet.origin_text ? "good" : "none"}`}>
          {trouble
            ? "Not up to date"
            : fleet?.end
              ? `${clock(secondsOf(fleet.end))} ${zone(secondsOf(fleet.end))}`
              : fleet
                ? "Saved"
                : "Connecting"}
        </span>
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
