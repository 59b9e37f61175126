// The heat map of the GPUs, with each finding framed in the row of its own GPU.
import type { JSX } from "preact";
import type { Mark, Timeline } from "../api";
import { shortHost } from "../format";
import { type Tone, toneOf, worst } from "../health";
import type { Span } from "../place";
import { HeatMap, rowHeight } from "./heat_map";
import type { Line } from "./chart_list";
import { type RowName, RowNames } from "./row_names";
import { shareOf } from "./time_axis";

const isOf = (mark: Mark, { track }: Line): boolean =>
  mark.gpu !== null && String(mark.gpu) === track.name && (mark.host === undefined || mark.host === track.host);

function toneOfLines(marks: Mark[], lines: Line[]): Tone | undefined {
  const own = marks.filter((mark) => lines.some((line) => isOf(mark, line)));
  if (own.length === 0) {
    return undefined;
  }
  return worst(own.map((mark) => toneOf(mark.severity)));
}

// Of one host each GPU, and of several each host, at its first row.
function namesOf(lines: Line[], marks: Mark[]): RowName[] {
  const hosts = [...new Set(lines.map((line) => line.track.host))];
  if (hosts.length === 1) {
    return lines.map((line, row) => ({ text: line.track.name, row, tone: toneOfLines(marks, [line]) }));
  }
  return hosts.map((host) => {
    const isOwn = (line: Line): boolean => line.track.host === host;
    return { text: shortHost(host), row: lines.findIndex(isOwn), tone: toneOfLines(marks, lines.filter(isOwn)) };
  });
}

interface Props {
  lines: Line[];
  marks: Mark[];
  timeline: Timeline;
  span: Span;
  width: number;
}

export function UtilisationMap({ lines, marks, timeline, span, width }: Props): JSX.Element {
  const height = rowHeight(lines.length);
  const frames = marks.map((mark) => {
    const row = lines.findIndex((line) => isOf(mark, line));
    const [from, to] = [Math.max(shareOf(span, mark.start), 0), Math.min(shareOf(span, mark.end), 1)];
    return (
      row >= 0 && (
        <i
          key={`${mark.key}@${mark.start}`}
          class={`row-mark ${toneOf(mark.severity)}`}
          data-row={lines[row]?.label}
          style={{
            top: `${row * height}px`,
            height: `${height}px`,
            left: `${100 * from}%`,
            width: `${100 * (to - from)}%`,
          }}
        />
      )
    );
  });
  return (
    <HeatMap lines={lines} timeline={timeline} span={span} width={width}>
      {frames}
      <RowNames names={namesOf(lines, marks)} rows={lines.length} />
    </HeatMap>
  );
}
