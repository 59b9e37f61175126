import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { fetchJson, type Now } from "../api";
import { choiceOnNode, keepsFinding, keepsMark } from "../choice";
import { classes } from "../classes";
import { countAlarms, textForNoFindings, isOfJob, noteOnHidden } from "../findings";
import { clock, counted, moment, number, zone } from "../format";
import type { Tone } from "../health";
import { LiveBill } from "../parts/bill";
import { Cards } from "../parts/cards";
import { Cost } from "../parts/cost";
import { EarlierFaults, isEarlierFault } from "../parts/earlier_faults";
import { Filters } from "../parts/filters";
import { Findings } from "../parts/findings";
import { Header } from "../parts/frame";
import { GpuGlance, HostGlance } from "../parts/glance";
import { Servers } from "../parts/servers";
import { Topologies } from "../parts/topology";
import { Checks, VerdictBar } from "../parts/verdict";
import { linkTo, useNavigation } from "../place";
import { usePolling } from "../polling";
import { gpusOfJob, History, useHistory, zeroOf } from "./history";
import { Paste } from "./paste";

// Beyond the slowest pace that the agent's CPU budget sets.
const STALLED_AFTER_MS = 45000;

function Origin({ now }: { now: Now }): JSX.Element | null {
  if (now.origin === "simulated") {
    return (
      <p class="banner origin">
        <b>Simulated.</b> This node does not exist, and every reading is made up. The findings come from the real rules.
      </p>
    );
  }
  if (!now.replay) {
    return null;
  }
  const { file, ended, speed } = now.replay;
  return (
    <p class="banner origin">
      <b>{ended ? "Replay ended." : "Replay."}</b> {file} at {moment(now.time, zeroOf(now))}
      {!ended && speed && speed !== 1 && `, ${number(speed, "", speed < 1 ? 2 : 0)} times as fast`}. The findings cover
      the file up to that point.
    </p>
  );
}

function Notices({ now }: { now: Now }): JSX.Element {
  const drivers = now.sources.filter((source) => source.name === "nvidia" || source.name === "amd");
  const hasNone = now.origin === "live" && now.gpus.length === 0 && now.report?.verdict === "unknown";
  return (
    <>
      {hasNone && (
        <p class="banner">
          <b>No GPU was found on this machine,</b> so this page shows the host alone. To see it with a simulated 8-GPU
          node, run <code>scripts/run demo</code> or <code>gpusleuth serve --demo</code>.
        </p>
      )}
      {drivers.some((source) => source.state === "released") && (
        <p class="banner">The agent has released the GPUs, and reads them again when it gets SIGUSR2.</p>
      )}
    </>
  );
}

function Sources({ now }: { now: Now }): JSX.Element {
  return (
    <>
      {now.sources
        .filter((source) => source.state === "down")
        .map((source) => (
          <p key={source.name} class="muted small">
            <b>{source.name}</b> cannot be read: {source.detail}
          </p>
        ))}
    </>
  );
}

function Node({ now, isStale }: { now: Now; isStale: boolean }): JSX.Element {
  const { place } = useNavigation();
  const history = useHistory(now);
  const { report } = now;
  const all = report?.findings ?? [];
  const choice = choiceOnNode(place, gpusOfJob(place.job, now, history.value));
  const gpus = now.gpus.filter((gpu) => choice.hasGpu(gpu.name));
  const findings = all.filter((finding) => keepsFinding(choice, finding));
  const jobs = [
    ...now.gpus.flatMap((gpu) => gpu.jobs),
    ...(history.value?.tracks.flatMap((track) => track.jobs.map((job) => job.name)) ?? []),
  ];
  const servers = report?.servers?.filter((server) => server.gpus?.some((gpu) => choice.hasGpu(gpu)) ?? true) ?? [];
  const hidden = countAlarms(all) - countAlarms(findings);
  const earlier = now.marks.filter(isEarlierFault).length;
  const slowJobs = all.filter((finding) => isOfJob(finding.id) && finding.severity !== "info").length;
  const notes = [
    !now.replay && slowJobs > 0 && `${counted(slowJobs, "finding")} on jobs that lose time.`,
    earlier > 0 && `${counted(earlier, "earlier fault")}.`,
    noteOnHidden(hidden),
  ];
  if (!isStale && now.gpus.length === 0 && all.length === 0 && report?.verdict === "unknown") {
    return (
      <>
        <Notices now={now} />
        <HostGlance host={now.host_readings} />
        <Servers servers={servers} findings={all} />
        <EarlierFaults marks={now.marks} zero={zeroOf(now)} />
        <History now={now} history={history} />
        <Sources now={now} />
      </>
    );
  }
  return (
    <>
      {isStale ? (
        <VerdictBar verdict="unknown" summary={`What is shown is from ${moment(now.time)}.`} />
      ) : (
        <VerdictBar
          verdict={report?.verdict ?? "unknown"}
          summary={report?.summary ?? "nothing is judged yet"}
          note={notes.filter(Boolean).join(" ")}
          layers={report?.layers}
        />
      )}
      <div class={classes("stack", isStale && "stale")}>
        <Notices now={now} />
        {now.gpus.length > 0 ? (
          <GpuGlance gpus={now.gpus} findings={now.replay ? [] : all} />
        ) : (
          <HostGlance host={now.host_readings} />
        )}
        <div class="columns">
          <div class="stack side">
            <div class="stack">
              <Findings
                findings={findings}
                none={report ? textForNoFindings(report.verdict, hidden) : "Nothing is judged yet."}
              />
              <EarlierFaults marks={now.marks.filter((mark) => keepsMark(choice, mark))} zero={zeroOf(now)} />
            </div>
            {now.gpus.length > 0 && <Cost now={now} />}
            {now.gpus.length > 0 && <LiveBill />}
            {report && !now.replay && now.gpus.length > 0 && <Checks report={{ ...report, next: undefined }} />}
            <Sources now={now} />
          </div>
          <div class="stack">
            <Filters gpus={now.gpus.map((gpu) => gpu.name)} jobs={jobs} />
            <Servers servers={servers} findings={all} />
            {gpus.length > 0 && <Cards gpus={gpus} findings={all} />}
            {gpus.length === 0 && now.gpus.length > 0 && <p class="muted">No GPU matches the filter.</p>}
            <History now={now} history={history} />
            {report && <Topologies report={report} />}
          </div>
        </div>
      </div>
    </>
  );
}

function useHasStalled(now?: Now): boolean {
  const last = useRef({ time: NaN, seen: 0 });
  if (now?.time !== last.current.time) {
    last.current = { time: now?.time ?? NaN, seen: performance.now() };
  }
  return now?.origin === "live" && performance.now() - last.current.seen > STALLED_AFTER_MS;
}

function connectionText(now?: Now, error?: string): string {
  if (error) {
    return "Not connected";
  }
  if (!now) {
    return "Connecting";
  }
  if (now.replay) {
    return "Replay";
  }
  return `${now.origin === "live" ? "Live" : "Simulated"} ${clock(now.time)} ${zone(now.time)}`;
}

function connectionTone(now: Now | undefined, isStale: boolean): Tone {
  if (isStale) {
    return "bad";
  }
  return now?.origin === "live" ? "good" : "none";
}

// The page of one agent.
export function LivePage(): JSX.Element {
  const { place } = useNavigation();
  const { value: now, error } = usePolling(
    "now",
    () => fetchJson<Now>("now", 5000),
    () => 1,
  );
  const hasStalled = useHasStalled(now);
  const isStale = error !== undefined || hasStalled;
  return (
    <>
      <Header title={now?.host ?? ""}>
        <nav>
          <a href={linkTo({ ...place, view: "node" })} aria-current={place.view === "node" && "page"}>
            Node
          </a>
          <a href={linkTo({ ...place, view: "paste" })} aria-current={place.view === "paste" && "page"}>
            Paste output
          </a>
          <a href="./metrics">Metrics</a>
        </nav>
        <span class={`connection ${connectionTone(now, isStale)}`}>{connectionText(now, error)}</span>
      </Header>
      <main class="stack">
        {isStale && (
          <p class="banner bad" role="alert">
            <b>{error ? "The connection to the agent is lost." : "The agent has stopped taking readings."}</b> Trying
            again. <span class="muted">{error}</span>
          </p>
        )}
        {now && place.view === "node" && <Origin now={now} />}
        {now && place.view === "node" && <Node now={now} isStale={isStale} />}
        <Paste hidden={place.view !== "paste"} />
      </main>
      <footer>gpusleuth {now?.version}</footer>
    </>
  );
}
