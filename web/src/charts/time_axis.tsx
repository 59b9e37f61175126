import type { JSX } from "preact";
import type { Mark } from "../api";
import { isOfJob, withoutAddress } from "../findings";
import { clock, day, moment } from "../format";
import { toneOf } from "../health";
import type { Span } from "../place";

const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const TICK_ROOM = 85;
const MOST_MARK_ROWS = 10;

export const shareOf = (span: Span, time: number): number => (time - span.from) / (span.to - span.from);
export const leftOf = (span: Span, time: number): string => `${100 * shareOf(span, time)}%`;

export interface Tick {
  time: number;
  label: string;
}

// `zero` is for a log without dates.
export function ticksOf(span: Span, width: number, zero?: number): Tick[] {
  const least = ((span.to - span.from) * TICK_ROOM) / width;
  const step = STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
  const origin = zero ?? new Date(span.from * 1000).getTimezoneOffset() * 60;
  const ticks: Tick[] = [];
  for (
    let time = origin + Math.ceil((span.from - origin) / step) * step;
    time <= span.to && ticks.length < 100;
    time += step
  ) {
    const text = clock(time, zero);
    const isDay = zero === undefined && (step >= 86400 || text === "00:00:00");
    ticks.push({ time, label: isDay ? day(time).slice(5) : step < 60 ? text : text.slice(0, -3) });
  }
  return ticks;
}

export function TimeAxis({ ticks, span }: { ticks: Tick[]; span: Span }): JSX.Element {
  return (
    <div class="axis" aria-hidden="true">
      {ticks
        .filter(({ time }) => Math.abs(shareOf(span, time) - 0.5) < 0.475)
        .map(({ time, label }) => (
          <span key={time} style={{ left: leftOf(span, time) }}>
            {label}
          </span>
        ))}
    </div>
  );
}

interface MarksProps {
  marks: Mark[];
  span: Span;
  width: number;
  zero?: number;
  onChoose: (mark: Mark) => void;
}

// Those of one id that begin together are drawn as one.
function merged(marks: Mark[], span: Span): Mark[] {
  const groups: Mark[][] = [];
  for (const mark of marks) {
    const isAlike = (other: Mark): boolean =>
      other.id === mark.id &&
      other.severity === mark.severity &&
      other.gpu !== null &&
      mark.gpu !== null &&
      Math.abs(shareOf(span, other.start) - shareOf(span, mark.start)) < 0.02;
    const group = groups.find((known) => known.slice(0, 1).some(isAlike));
    if (group) {
      group.push(mark);
    } else {
      groups.push([mark]);
    }
  }
  return groups.flatMap((group) =>
    group.slice(0, 1).map((first) => ({
      ...first,
      end: Math.max(...group.map((mark) => mark.end)),
      subject: group.length > 1 ? `${group.length} GPUs` : first.subject,
    })),
  );
}

// Each is a bar from its start to its end, with its name before it where the bar is too short.
export function Marks({ marks, span, width, zero, onChoose }: MarksProps): JSX.Element {
  const rows: [left: number, right: number][][] = [];
  // Where the rows run out, the gravest keep their names.
  const rank = (mark: Mark): number => (mark.severity === "critical" ? 0 : isOfJob(mark.id) ? 2 : 1);
  const placed = merged(marks, span)
    .sort((a, b) => rank(a) - rank(b) || a.start - b.start)
    .map((mark) => {
      const subject = withoutAddress(mark.subject).slice(0, 24);
      const label = [mark.id, subject].filter(Boolean).join(" · ");
      const labelWidth = 5.9 * label.length + 12;
      const left = Math.min(Math.max(shareOf(span, mark.start), 0) * width, width - 4);
      const right = Math.max(Math.min(shareOf(span, mark.end), 1) * width, left + 4);
      const beside = left >= labelWidth ? "before" : right + labelWidth <= width ? "after" : "inside";
      const side = right - left >= labelWidth ? "inside" : beside;
      // On a narrow screen a name may fit nowhere, and then lies across its bar.
      const starts = {
        before: left - labelWidth,
        after: right,
        inside: Math.max(Math.min(left, width - labelWidth), 0),
      };
      const [from, to] = [Math.min(left, starts[side]), Math.max(right, starts[side] + labelWidth)];
      const shift = side === "inside" ? starts.inside - left : 0;
      const free = rows.findIndex((row) => row.every(([start, end]) => to + 4 <= start || from >= end + 4));
      const row = free < 0 ? Math.min(rows.length, MOST_MARK_ROWS - 1) : free;
      (rows[row] ??= []).push([from, to]);
      return { mark, label: row === MOST_MARK_ROWS - 1 ? "" : label, left, right, side, shift, row };
    });
  return (
    <div class="marks" style={{ height: `${rows.length * 18 + 4}px` }}>
      {placed.map(({ mark, label, left, right, side, shift, row }) => {
        const words = `${moment(mark.start, zero)} ${mark.severity}: ${[mark.subject, mark.summary].filter(Boolean).join(": ")}`;
        const style = { left: `${left}px`, width: `${right - left}px`, top: `${row * 18 + 3}px` };
        return (
          <button
            key={`${mark.key}@${mark.start}`}
            class={`mark ${toneOf(mark.severity)} ${side}`}
            style={style}
            title={words}
            aria-label={words}
            onClick={() => onChoose(mark)}
          >
            <span style={{ marginLeft: `${shift}px` }}>{label}</span>
          </button>
        );
      })}
    </div>
  );
}
