// The heat map and all charts on one time axis.
import type { JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Column, Mark, Timeline, Track } from "../api";
import { dayAndClock, duration, known, mean } from "../format";
import { toneOf } from "../health";
import type { Span } from "../place";
import { useCursor, zoomed } from "./cursor";
import { type Lane, lanesOf, utilisationLane } from "./lanes";
import { LineChart } from "./line_chart";
import { Marks } from "./marks";
import { leftOf, ticksOf, TimeAxis, zoneOfAxis } from "./time_axis";
import { UtilisationMap } from "./utilisation_map";
import { useWidth } from "./width";

const MOST_IN_TOOLTIP = 16;

function withoutUnit(low: string, high: string): string {
  const unit = /[^\d]*$/.exec(high)?.[0] ?? "";
  return low.endsWith(unit) ? low.slice(0, low.length - unit.length) : low;
}

function Legend({
  lane,
  valueOf,
}: {
  lane: Lane;
  valueOf: (values: Column) => number | null | undefined;
}): JSX.Element {
  if (lane.lines.length > 3 || (lane.ofGpus && lane.lines.length > 2)) {
    const values = known(lane.lines.map((line) => valueOf(line.values)));
    const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [];
    return (
      <span class="legend">
        {lane.format(low) === lane.format(high)
          ? lane.format(high)
          : `${withoutUnit(lane.format(low), lane.format(high))} to ${lane.format(high)}`}
      </span>
    );
  }
  return (
    <>
      {lane.lines.map((line) => (
        <span key={line.label} class="legend">
          <i class="swatch" style={{ background: line.colour }} /> {line.label}{" "}
          <b>{lane.format(valueOf(line.values))}</b>
        </span>
      ))}
    </>
  );
}

function Tooltip({ lane, index, share }: { lane: Lane; index: number; share: number }): JSX.Element {
  const byValue = [...lane.lines].sort((a, b) => (b.values[index] ?? -1) - (a.values[index] ?? -1));
  const half = MOST_IN_TOOLTIP / 2;
  const isCut = lane.lines.length > MOST_IN_TOOLTIP;
  return (
    <div class={`tooltip ${share > 0.6 ? "flipped" : ""}`} style={{ left: `${100 * share}%` }}>
      {isCut && <span class="muted">The highest and lowest {half}</span>}
      {(isCut ? [...byValue.slice(0, half), ...byValue.slice(-half)] : lane.lines).map((line) => (
        <span key={line.label}>
          <i class="swatch" style={{ background: line.colour }} /> {line.label} <b>{lane.format(line.values[index])}</b>
        </span>
      ))}
    </div>
  );
}

export interface TimelineProps {
  timeline: Timeline;
  tracks: Track[]; // those of the timeline that the filters leave
  marks: Mark[];
  span: Span;
  follows?: boolean; // the present: without a cursor, the legends give the latest values and not the means
  zero?: number; // where times count from, for a log without dates
  show: (span?: Span) => void; // without a span, the usual one
}

export function TimelineCharts({ timeline, tracks, marks, span, follows, zero, show }: TimelineProps): JSX.Element {
  const area = useRef<HTMLDivElement>(null);
  const width = useWidth(area);
  const [cursor, handlers] = useCursor(area, span, show);
  const heat = useMemo(() => utilisationLane(tracks), [tracks]);
  const lanes = useMemo(() => lanesOf(tracks), [tracks]);
  const times = useMemo(
    () => Array.from({ length: timeline.size }, (_, at) => timeline.start + (at + 0.5) * timeline.step),
    [timeline],
  );
  const latest = useMemo(() => {
    const columns = lanes.flatMap((lane) => lane.lines.map((line) => line.values));
    return times.findLastIndex(
      (time, at) => time - timeline.step / 2 <= span.to && columns.some((values) => values[at] != null),
    );
  }, [lanes, times, span.to]);

  const time = cursor && span.from + cursor.share * (span.to - span.from);
  const index = time === undefined ? latest : Math.floor((time - timeline.start) / timeline.step);
  const [first, last] = [span.from, span.to].map((edge) =>
    Math.max(Math.round((edge - timeline.start) / timeline.step), 0),
  );
  const valueOf = (values: Column): number | null | undefined =>
    cursor || follows ? values[index] : mean(known(values.slice(first, last)));
  const ticks = width ? ticksOf(span, width, zero) : [];
  const shownMarks = marks.filter((mark) => mark.end >= span.from && mark.start <= span.to);
  const tooltip = (lane: Lane, key = lane.title): JSX.Element | undefined =>
    cursor?.lane === key && cursor.dragged === undefined ? (
      <Tooltip lane={lane} index={index} share={cursor.share} />
    ) : undefined;
  const guides = (
    <>
      {ticks.map((tick) => (
        <i key={tick.time} class="grid" style={{ left: leftOf(span, tick.time) }} />
      ))}
      {shownMarks.map(
        (mark) =>
          mark.start >= span.from && (
            <i
              key={`${mark.key}@${mark.start}`}
              class={`onset ${toneOf(mark.severity)}`}
              style={{ left: leftOf(span, mark.start) }}
            />
          ),
      )}
    </>
  );
  return (
    <>
      {timeline.problem && <p class="banner warn">{timeline.problem}</p>}
      <div
        class={heat.lines.some(({ track }) => track.host !== tracks[0]?.host) ? "lanes of-hosts" : "lanes"}
        tabIndex={0}
        role="group"
        aria-label="Charts. The arrows move the cursor, and with Shift the time; plus and minus zoom, and 0 goes back."
        data-drawn={`${timeline.start}+${timeline.size}x${timeline.step}`}
        {...handlers}
      >
        <div class="lane">
          <div class="lane-head when">
            {time !== undefined
              ? dayAndClock(time, zero)
              : follows
                ? "Latest values"
                : `Means over ${duration(span.to - span.from)}`}
          </div>
          <TimeAxis ticks={ticks} span={span} />
        </div>
        {width > 0 && shownMarks.length > 0 && (
          <div class="lane">
            <div class="lane-head">
              <h3>Findings</h3>
            </div>
            <Marks
              marks={shownMarks}
              span={span}
              width={width}
              zero={zero}
              onChoose={(mark) =>
                show(zoomed({ from: mark.start - 60, to: mark.start + 60 }, Math.max(timeline.step, 2)))
              }
            />
          </div>
        )}
        {width > 0 && heat.lines.length > 0 && (
          <div class="lane" data-lane="heat">
            <div class="lane-head">
              <h3>Utilisation</h3>
              <span class="legend">
                0 <i class="ramp" /> 100%
              </span>
            </div>
            <div class="lane-body">
              <UtilisationMap lines={heat.lines} marks={shownMarks} timeline={timeline} span={span} width={width} />
              {tooltip(heat, "heat")}
            </div>
          </div>
        )}
        {width > 0 &&
          lanes.map((lane) => (
            <div key={lane.title} class="lane" data-lane={lane.title}>
              <div class="lane-head">
                <h3>{lane.title}</h3>
                <Legend lane={lane} valueOf={valueOf} />
              </div>
              <div class="lane-body">
                {guides}
                <LineChart lane={lane} times={times} span={span} width={width} />
                {tooltip(lane)}
              </div>
            </div>
          ))}
        {lanes.length === 0 && <p class="muted empty">There are no readings in this span.</p>}
        <div class="lane">
          <div class="lane-head zone">{zoneOfAxis(span, zero)}</div>
          <TimeAxis ticks={ticks} span={span} />
        </div>
        <div class="overlay" ref={area}>
          {cursor && <i class="cursor" style={{ left: `${100 * cursor.share}%` }} />}
          {cursor?.dragged !== undefined && (
            <i
              class="selection"
              style={{
                left: `${100 * Math.min(cursor.share, cursor.dragged)}%`,
                width: `${100 * Math.abs(cursor.share - cursor.dragged)}%`,
              }}
            />
          )}
        </div>
      </div>
    </>
  );
}
