// The heat map and all charts on one time axis.
import type { JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Column, Mark, Timeline, Track } from "../api";
import { classes } from "../classes";
import { dayAndClock, duration, known, mean } from "../format";
import { toneOf } from "../health";
import type { Span } from "../place";
import { useCursor, zoomed } from "./cursor";
import { type Chart, chartsOf, utilisationChart } from "./chart_list";
import { LineChart } from "./line_chart";
import { Marks } from "./marks";
import { leftOf, ticksOf, TimeAxis, zoneOfAxis } from "./time_axis";
import { UtilisationMap } from "./utilisation_map";
import { useWidth } from "./width";

const MOST_IN_TOOLTIP = 16;

// "40 to 62 °C", or one value if the lowest and the highest look the same.
function describeRange(values: number[], format: Chart["format"]): string {
  if (values.length === 0) {
    return format(undefined);
  }
  let low = format(Math.min(...values));
  const high = format(Math.max(...values));
  if (low === high) {
    return high;
  }
  const unit = /[^\d]*$/.exec(high)?.[0] ?? "";
  if (low.endsWith(unit)) {
    low = low.slice(0, low.length - unit.length);
  }
  return `${low} to ${high}`;
}

function Legend({
  chart,
  valueOf,
}: {
  chart: Chart;
  valueOf: (values: Column) => number | null | undefined;
}): JSX.Element {
  if (chart.lines.length > 3 || (chart.ofGpus && chart.lines.length > 2)) {
    const values = known(chart.lines.map((line) => valueOf(line.values)));
    return <span class="legend">{describeRange(values, chart.format)}</span>;
  }
  return (
    <>
      {chart.lines.map((line) => (
        <span key={line.label} class="legend">
          <i class="swatch" style={{ background: line.colour }} /> {line.label}{" "}
          <b>{chart.format(valueOf(line.values))}</b>
        </span>
      ))}
    </>
  );
}

function Tooltip({ chart, index, share }: { chart: Chart; index: number; share: number }): JSX.Element {
  const half = MOST_IN_TOOLTIP / 2;
  const isCut = chart.lines.length > MOST_IN_TOOLTIP;
  let { lines } = chart;
  if (isCut) {
    const byValue = [...lines].sort((a, b) => (b.values[index] ?? -1) - (a.values[index] ?? -1));
    lines = [...byValue.slice(0, half), ...byValue.slice(-half)];
  }
  return (
    <div class={classes("tooltip", share > 0.6 && "flipped")} style={{ left: `${100 * share}%` }}>
      {isCut && <span class="muted">The highest and lowest {half}</span>}
      {lines.map((line) => (
        <span key={line.label}>
          <i class="swatch" style={{ background: line.colour }} /> {line.label}{" "}
          <b>{chart.format(line.values[index])}</b>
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
  const heat = useMemo(() => utilisationChart(tracks), [tracks]);
  const charts = useMemo(() => chartsOf(tracks), [tracks]);
  const times = useMemo(
    () => Array.from({ length: timeline.size }, (_, at) => timeline.start + (at + 0.5) * timeline.step),
    [timeline],
  );
  const latest = useMemo(() => {
    const columns = charts.flatMap((chart) => chart.lines.map((line) => line.values));
    return times.findLastIndex(
      (time, at) => time - timeline.step / 2 <= span.to && columns.some((values) => values[at] != null),
    );
  }, [charts, times, span.to]);

  const time = cursor && span.from + cursor.share * (span.to - span.from);
  let index = latest;
  if (time !== undefined) {
    index = Math.floor((time - timeline.start) / timeline.step);
  }
  const [first, last] = [span.from, span.to].map((edge) =>
    Math.max(Math.round((edge - timeline.start) / timeline.step), 0),
  );
  const valueOf = (values: Column): number | null | undefined => {
    if (cursor || follows) {
      return values[index];
    }
    return mean(known(values.slice(first, last)));
  };
  const ticks = ticksOf(span, width, zero);
  const shownMarks = marks.filter((mark) => mark.end >= span.from && mark.start <= span.to);
  const tooltip = (chart: Chart, key = chart.title): JSX.Element | false =>
    cursor?.lane === key &&
    cursor.dragged === undefined && <Tooltip chart={chart} index={index} share={cursor.share} />;
  let legendTitle = `Means over ${duration(span.to - span.from)}`;
  if (time !== undefined) {
    legendTitle = dayAndClock(time, zero);
  } else if (follows) {
    legendTitle = "Latest values";
  }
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
        class={classes("lanes", heat.lines.some(({ track }) => track.host !== tracks[0]?.host) && "of-hosts")}
        tabIndex={0}
        role="group"
        aria-label="Charts. The arrows move the cursor, and with Shift the time; plus and minus zoom, and 0 goes back."
        data-drawn={`${timeline.start}+${timeline.size}x${timeline.step}`}
        {...handlers}
      >
        <div class="lane">
          <div class="lane-head when">{legendTitle}</div>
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
          charts.map((chart) => (
            <div key={chart.title} class="lane" data-lane={chart.title}>
              <div class="lane-head">
                <h3>{chart.title}</h3>
                <Legend chart={chart} valueOf={valueOf} />
              </div>
              <div class="lane-body">
                {guides}
                <LineChart chart={chart} times={times} span={span} width={width} />
                {tooltip(chart)}
              </div>
            </div>
          ))}
        {charts.length === 0 && <p class="muted empty">There are no readings in this span.</p>}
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
