// A report of run or analyze.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Analysis, Entity, Finding, Timeline, Track } from "../api";
import { TimelineCharts } from "../charts/timeline";
import { ZoomButtons } from "../charts/zoom_buttons";
import { type Choice, choiceInReport, keepsFinding } from "../choice";
import { countAlarms, textForNoFindings, marksOf, noteOnHidden } from "../findings";
import { inOrder } from "../format";
import { byNeed } from "../health";
import { figuresOf, Summary } from "../parts/analysis_summary";
import { Filters } from "../parts/filters";
import { Findings } from "../parts/findings";
import { Figures, Panel } from "../parts/frame";
import { HostsLeftOut, severalHosts } from "../parts/hosts";
import { VerdictBar } from "../parts/verdict";
import { type Span, useNavigation } from "../place";
import { ProfilePanels } from "../profile/profile_panels";

// More lines than this are slow to draw and cannot be told apart.
const MOST_TRACKS = 160;

const gpusOf = (report: Analysis): Entity[] => report.entities.filter((entity) => entity.kind === "gpu");

// Whole hosts, in their own order. Where not all fit, those that need attention stay.
function fitting(tracks: Track[], report: Analysis): Track[] {
  const places = new Map(byNeed(report.hosts).map((host, at) => [host.name ?? "", at]));
  const placeOf = (track: Track): number => places.get(track.host) ?? places.size;
  const firstLeftOut = tracks.map(placeOf).sort((a, b) => a - b)[MOST_TRACKS] ?? Infinity;
  const neediest = Math.min(...tracks.map(placeOf));
  return tracks.filter((track) => placeOf(track) < firstLeftOut || placeOf(track) === neediest);
}

const countHosts = (tracks: Track[]): number => new Set(tracks.map((track) => track.host)).size;

interface ChartsProps {
  report: Analysis;
  timeline: Timeline;
  choice: Choice;
  findings: Finding[]; // those that the choice leaves
  isAlone: boolean;
}

function Charts({ report, timeline, choice, findings, isAlone }: ChartsProps): JSX.Element {
  const { place, go } = useNavigation();
  // Two timelines cannot share the URL's span.
  const [ownSpan, setOwnSpan] = useState<Span>();
  const chosen = isAlone ? place.span : ownSpan;
  const show = isAlone ? (span?: Span) => go({ span }) : setOwnSpan;
  const span = chosen ?? { from: timeline.start, to: timeline.start + timeline.size * timeline.step };
  const wanted = useMemo(
    () =>
      timeline.tracks.filter(({ kind, name, host }) => {
        if (kind === "gpu") {
          return choice.hasGpu(name, host);
        }
        return choice.hasHost(host);
      }),
    [timeline, choice],
  );
  const tracks = useMemo(() => fitting(wanted, report), [wanted, report]);
  const controls = (
    <div class="controls">
      <ZoomButtons span={span} show={show} />
      {chosen && <button onClick={() => show(undefined)}>Whole span</button>}
    </div>
  );
  return (
    <Panel title="Over time" aside={controls}>
      <HostsLeftOut what="The readings" shown={countHosts(tracks)} all={countHosts(wanted)} />
      <TimelineCharts
        timeline={timeline}
        tracks={tracks}
        marks={marksOf(findings, report.hosts.length > 1)}
        span={span}
        show={show}
        zero={report.start ? undefined : timeline.start}
      />
    </Panel>
  );
}

// One set of filters, for one report or for both of a comparison.
export function ReportFilters({ reports }: { reports: Analysis[] }): JSX.Element {
  const { place } = useNavigation();
  const gpus = reports.flatMap(gpusOf);
  const hosts = [...new Set(reports.flatMap((report) => report.hosts.map((host) => host.name)))];
  return (
    <Filters
      hosts={{ shown: hosts.filter(choiceInReport(place, gpus).hasHost).length, all: hosts.length }}
      gpus={[...new Set(gpus.map((gpu) => gpu.name ?? ""))].sort(inOrder.compare)}
      jobs={gpus.map((gpu) => gpu.workload ?? "")}
    />
  );
}

interface Props {
  report: Analysis;
  timeline?: Timeline | null;
  isAlone: boolean;
}

export function Explanation({ report, timeline, isAlone }: Props): JSX.Element {
  const { place } = useNavigation();
  const choice = useMemo(() => choiceInReport(place, gpusOf(report)), [place, report]);
  const findings = report.findings.filter((finding) => keepsFinding(choice, finding));
  const hidden = countAlarms(report.findings) - countAlarms(findings);
  const gpus = gpusOf(report).filter((gpu) => choice.hasGpu(gpu.name ?? "", gpu.host));
  const isFiltered = gpus.length < gpusOf(report).length;
  const hosts = severalHosts(report);
  return (
    <>
      <VerdictBar
        verdict={report.verdict}
        summary={report.summary}
        hosts={hosts}
        note={`${report.scope}. ${noteOnHidden(hidden)}`}
      />
      {isAlone && <ReportFilters reports={[report]} />}
      {isAlone && <Figures figures={figuresOf(report, place.job, isFiltered)} />}
      <div class={isAlone ? "columns" : "stack"}>
        <div class="stack side">
          <Findings findings={findings} none={textForNoFindings(report.verdict, hidden)} hosts={hosts} open={isAlone} />
          <Summary report={report} isFiltered={isFiltered} />
        </div>
        <div class="stack">
          {timeline && timeline.size > 0 && (
            <Charts report={report} timeline={timeline} choice={choice} findings={findings} isAlone={isAlone} />
          )}
          <ProfilePanels report={report} />
        </div>
      </div>
    </>
  );
}
