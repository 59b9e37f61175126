// The findings' lane: a bar for each time that one held.
import type { JSX } from "preact";
import type { Mark } from "../api";
import { isOfJob, withoutAddress } from "../findings";
import { period, shortHost, withLocalTimes } from "../format";
import { toneOf } from "../health";
import type { Span } from "../place";
import { shareOf } from "./time_axis";

const MOST_MARK_ROWS = 10;

interface MarksProps {
  marks: Mark[];
  span: Span;
  width: number;
  zero?: number;
  onChoose: (mark: Mark) => void;
}

function asOne(first: Mark, group: Mark[]): Mark {
  if (group.length === 1) {
    return first;
  }
  const hosts = new Set(group.map((mark) => mark.host)).size;
  const end = Math.max(...group.map((mark) => mark.end));
  const holds = group.some((mark) => mark.holds);
  if (hosts > 1) {
    return { ...first, end, holds, host: undefined, subject: `${group.length} GPUs on ${hosts} hosts` };
  }
  return { ...first, end, holds, subject: `${group.length} GPUs` };
}

// Where the rows run out, the marks of the lowest rank keep their names.
function rank(mark: Mark): number {
  if (mark.severity === "critical") {
    return 0;
  }
  return isOfJob(mark.id) ? 2 : 1;
}

// Where a bar's name goes. All lengths are in pixels.
function labelSide(left: number, right: number, labelWidth: number, width: number): "inside" | "before" | "after" {
  if (right - left >= labelWidth) {
    return "inside";
  }
  if (left >= labelWidth) {
    return "before";
  }
  return right + labelWidth <= width ? "after" : "inside";
}

// Those of one id that begin together on several GPUs are drawn as one. Two on the same GPU never are.
function merged(marks: Mark[], span: Span): Mark[] {
  const groups: [Mark, ...Mark[]][] = [];
  for (const mark of marks) {
    const isAlike = (other: Mark): boolean =>
      other.id === mark.id &&
      other.severity === mark.severity &&
      other.gpu !== null &&
      mark.gpu !== null &&
      Math.abs(shareOf(span, other.start) - shareOf(span, mark.start)) < 0.02;
    const isSameGpu = (other: Mark): boolean => other.gpu === mark.gpu && other.host === mark.host;
    const group = groups.find((known) => isAlike(known[0]) && !known.some(isSameGpu));
    if (group) {
      group.push(mark);
    } else {
      groups.push([mark]);
    }
  }
  return groups.map((group) => asOne(group[0], group));
}

// Each is a bar from its start to its end, with its name before it where the bar is too short.
export function Marks({ marks, span, width, zero, onChoose }: MarksProps): JSX.Element {
  const rows: [left: number, right: number][][] = [];
  const placed = merged(marks, span)
    .sort((a, b) => rank(a) - rank(b) || a.start - b.start)
    .map((mark) => {
      const subject = `${shortHost(mark.host ?? "")} ${withoutAddress(mark.subject).slice(0, 24)}`.trim();
      const label = [mark.id, subject].filter(Boolean).join(" · ");
      const labelWidth = 5.9 * label.length + 12;
      const left = Math.min(Math.max(shareOf(span, mark.start), 0) * width, width - 4);
      const right = Math.max(Math.min(shareOf(span, mark.end), 1) * width, left + 4);
      const side = labelSide(left, right, labelWidth, width);
      // On a narrow screen a name may fit nowhere, and then lies across its bar.
      const starts = {
        before: left - labelWidth,
        after: right,
        inside: Math.max(Math.min(left, width - labelWidth), 0),
      };
      const [from, to] = [Math.min(left, starts[side]), Math.max(right, starts[side] + labelWidth)];
      const shift = side === "inside" ? starts.inside - left : 0;
      let row = rows.findIndex((taken) => taken.every(([start, end]) => to + 4 <= start || from >= end + 4));
      if (row < 0) {
        row = Math.min(rows.length, MOST_MARK_ROWS - 1);
      }
      (rows[row] ??= []).push([from, to]);
      // The last row takes all that fit nowhere else, so its marks have no names.
      return { mark, label: row < MOST_MARK_ROWS - 1 && label, left, right, side, shift, row };
    });
  return (
    <div class="marks" style={{ height: `${rows.length * 18 + 4}px` }}>
      {placed.map(({ mark, label, left, right, side, shift, row }) => {
        const words = `${mark.severity}, ${period(mark, zero)}: ${[mark.host, mark.subject, withLocalTimes(mark.summary)].filter(Boolean).join(": ")}`;
        const style = {
          left: `${(100 * left) / width}%`,
          width: `${(100 * (right - left)) / width}%`,
          top: `${row * 18 + 3}px`,
        };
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
