// A report of run or analyze.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Analysis, Mark, Timeline } from "../api";
import { TimelineCharts } from "../charts/timeline";
import { ZoomButtons } from "../charts/zoom_buttons";
import { fullId, inPlaceOfFindings } from "../findings";
import { dollars, duration, number, percent } from "../format";
import { Filters } from "../parts/filters";
import { Findings } from "../parts/findings";
import { type Figure, Figures, Panel } from "../parts/frame";
import { VerdictBar } from "../parts/verdict";
import { isChosen, type Span, useNavigation } from "../place";

function marksOf(report: Analysis): Mark[] {
  return report.findings.flatMap((finding) => {
    const { key, severity, subject, gpu, summary, start, end, caused_by } = finding;
    return start && severity !== "info" && !caused_by
      ? [
          {
            key,
            id: fullId(finding),
            severity,
            subject: subject.text,
            gpu: gpu ?? null,
            summary,
            start: Date.parse(start) / 1000,
            end: Date.parse(end ?? start) / 1000,
          },
        ]
      : [];
  });
}

function figuresOf({ seconds, utilization, speed, cost }: Analysis): Figure[] {
  const figures: (Figure | false | undefined)[] = [
    { label: "Time", value: duration(seconds) },
    utilization !== undefined && { label: "Utilisation", value: percent(utilization), note: "of the GPUs in use" },
    speed && { label: "Steps a second", value: number(speed.steps_per_second, "", 2) },
    cost && {
      label: "GPU-hours",
      value: number(cost.gpu_hours, "", 2),
      note: `${percent((100 * cost.wasted_gpu_hours) / cost.gpu_hours)} wasted`,
    },
    cost?.spent !== undefined && { label: "Cost", value: dollars(cost.spent), note: `${dollars(cost.wasted)} wasted` },
    cost?.monthly_wasted !== undefined && {
      label: "Waste in a month",
      value: dollars(cost.monthly_wasted),
      note: "at this pace",
    },
  ];
  return figures.filter((figure) => !!figure);
}

function Charts({
  report,
  timeline,
  isAlone,
}: {
  report: Analysis;
  timeline: Timeline;
  isAlone: boolean;
}): JSX.Element {
  const { place, go } = useNavigation();
  // Two timelines cannot share the URL's span.
  const [ownSpan, setOwnSpan] = useState<Span>();
  const chosen = isAlone ? place.span : ownSpan;
  const show = isAlone ? (span?: Span) => go({ span }) : setOwnSpan;
  const span = chosen ?? { from: timeline.start, to: timeline.start + timeline.size * timeline.step };
  const gpus = timeline.tracks.filter((track) => track.kind === "gpu");
  const tracks = useMemo(
    () =>
      timeline.tracks.filter(
        (track) =>
          track.kind !== "gpu" ||
          (isChosen(place, track.name) && (!place.job || track.jobs.some((job) => job.name === place.job))),
      ),
    [timeline, place],
  );
  const marks = marksOf(report).filter(
    (mark) => mark.gpu === null || tracks.some((track) => track.name === String(mark.gpu)),
  );
  const controls = (
    <div class="controls">
      <ZoomButtons span={span} show={show} />
      {chosen && <button onClick={() => show(undefined)}>Whole span</button>}
    </div>
  );
  return (
    <>
      <Filters
        gpus={[...new Set(gpus.map((gpu) => gpu.name))]}
        jobs={gpus.flatMap((gpu) => gpu.jobs.map((job) => job.name))}
      />
      <Panel title="Over time" aside={controls}>
        <TimelineCharts
          timeline={timeline}
          tracks={tracks}
          marks={marks}
          span={span}
          show={show}
          zero={report.start ? undefined : timeline.start}
        />
      </Panel>
    </>
  );
}

interface Props {
  report: Analysis;
  timeline?: Timeline | null;
  isAlone: boolean;
}

export function Explanation({ report, timeline, isAlone }: Props): JSX.Element {
  return (
    <>
      <VerdictBar verdict={report.verdict} summary={report.summary} note={report.scope} />
      {isAlone && <Figures figures={figuresOf(report)} />}
      <div class={isAlone ? "columns" : "stack"}>
        <div class="stack side">
          <Findings findings={report.findings} none={inPlaceOfFindings(report.verdict)} open={isAlone} />
          {report.statements.length > 0 && (
            <Panel title="In sum">
              {report.statements.map(([label, text]) => (
                <p key={text}>
                  <b>{label}.</b> {text}
                </p>
              ))}
            </Panel>
          )}
        </div>
        <div class="stack">
          {timeline && timeline.size > 0 && <Charts report={report} timeline={timeline} isAlone={isAlone} />}
        </div>
      </div>
    </>
  );
}
