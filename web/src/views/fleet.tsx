import type { JSX } from "preact";
import { ask, type Finding, type Fleet, type FleetNode } from "../api";
import { clock, dollars, known, mean, number, percent, sentence, sum } from "../format";
import { ClusterMap } from "../parts/cluster_map";
import { Findings } from "../parts/findings";
import { FleetCost } from "../parts/fleet_cost";
import { type Figure, Figures, Header } from "../parts/frame";
import { NodeList } from "../parts/node_list";
import { VerdictBar } from "../parts/verdict";
import { useNavigation } from "../place";
import { usePolling } from "../polling";

// Parts of names, between commas or blanks. One in quotes must be the whole name.
function matcher(filter: string): (name: string) => boolean {
  const parts = filter.toLowerCase().match(/"[^"]*"|[^\s,]+/g) ?? [];
  return (name) =>
    parts.length === 0 ||
    parts.some((part) =>
      part.startsWith('"') ? `"${name.toLowerCase()}"` === part : name.toLowerCase().includes(part),
    );
}

function Filter({ fleet, shown }: { fleet: Fleet; shown: number }): JSX.Element {
  const { place, go } = useNavigation();
  const jobs = [...new Set([...fleet.nodes.flatMap((node) => node.jobs ?? []), place.job])].filter(Boolean).sort();
  return (
    <div class="filters" role="group" aria-label="Filters">
      <input
        type="search"
        aria-label="Host"
        placeholder="Filter by host"
        value={place.host}
        onInput={(event) => go({ host: event.currentTarget.value }, true)}
      />
      {jobs.length > 0 && (
        <select aria-label="Job" value={place.job} onChange={(event) => go({ job: event.currentTarget.value })}>
          <option value="">All jobs</option>
          {jobs.map((job) => (
            <option key={job} value={job}>
              {job}
            </option>
          ))}
        </select>
      )}
      {(place.host || place.job) && (
        <>
          <span class="muted">
            {number(shown)} of {number(fleet.nodes.length)} nodes
          </span>
          <button onClick={() => go({ host: "", job: "" })}>Show all</button>
        </>
      )}
    </div>
  );
}

function figuresOf({ nodes, cost }: Fleet): Figure[] {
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
      label: "Wasted a month",
      value: dollars(cost?.monthly_wasted),
      note: cost?.monthly_spent ? `of ${dollars(cost.monthly_spent)}, a forecast` : "",
    },
  ];
}

function View({ fleet, isStale }: { fleet: Fleet; isStale: boolean }): JSX.Element {
  const { place } = useNavigation();
  const matches = matcher(place.host);
  const nodes = fleet.nodes.filter((node) => matches(node.name) && (!place.job || node.jobs?.includes(place.job)));
  const isFiltered = nodes.length < fleet.nodes.length;
  const names = new Set(nodes.map((node) => node.name));
  const jobs = new Set(nodes.flatMap((node) => node.jobs ?? []));
  const shows = (finding: Finding): boolean =>
    !isFiltered || (finding.host === undefined ? jobs.has(finding.workload ?? "") : names.has(finding.host));
  return (
    <>
      {fleet.origin_text && <p class="banner origin">{fleet.origin_text}</p>}
      <VerdictBar
        verdict={isStale ? "unknown" : fleet.verdict}
        summary={isStale ? "What is shown, if anything, is from before." : fleet.summary}
        note={sentence(fleet.scope)}
      />
      <div class={isStale ? "stack stale" : "stack"}>
        <Figures figures={figuresOf(fleet)} />
        <Filter fleet={fleet} shown={nodes.length} />
        <div class="columns">
          <div class="stack side">
            <Findings
              findings={fleet.findings.filter(shows)}
              none={isFiltered ? "None for what is chosen." : "Nothing needs attention."}
              ofFleet
            />
            {fleet.notes.map((note) => (
              <p key={note} class="muted small">
                {sentence(note)}
              </p>
            ))}
          </div>
          <div class="stack">
            <ClusterMap nodes={nodes} heat={fleet.heat} />
            <NodeList nodes={nodes} />
            {fleet.cost && <FleetCost cost={fleet.cost} basis={fleet.cost_basis} />}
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
        <View fleet={fleet} isStale={false} />
      </main>
      <footer>Made by gpusleuth {fleet.version}. Times in the map are in this browser's zone.</footer>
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
              ? clock(Date.parse(fleet.end) / 1000)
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
        {fleet && <View fleet={fleet} isStale={trouble !== undefined} />}
      </main>
      <footer>gpusleuth {fleet?.version}</footer>
    </>
  );
}
