import type { JSX } from "preact";
import { clock, day, zone } from "../format";
import type { Span } from "../place";

const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const TICK_ROOM = 85;

export const shareOf = (span: Span, time: number): number => (time - span.from) / (span.to - span.from);
export const leftOf = (span: Span, time: number): string => `${100 * shareOf(span, time)}%`;

export interface Tick {
  time: number;
  label: string;
}

// `zero` is for a log without dates.
export function ticksOf(span: Span, width: number, zero?: number): Tick[] {
  if (width === 0) {
    return [];
  }
  const least = ((span.to - span.from) * TICK_ROOM) / width;
  const step = STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
  const offsetAt = (time: number): number => new Date(time * 1000).getTimezoneOffset() * 60;
  const origin = zero ?? offsetAt(span.from);
  const ticks: Tick[] = [];
  for (
    let even = origin + Math.ceil((span.from - origin) / step) * step;
    even <= span.to && ticks.length < 100;
    even += step
  ) {
    // After summer time begins or ends, a day's tick is still at midnight.
    let time = even;
    if (zero === undefined && step > 3600) {
      time += offsetAt(even) - origin;
    }
    let label = clock(time, zero);
    if (zero === undefined && (step >= 86400 || label === "00:00:00")) {
      label = day(time).slice(5);
    } else if (step >= 60) {
      label = label.slice(0, -3);
    }
    ticks.push({ time, label });
  }
  return ticks;
}

// What the ticks leave unsaid: the first day and the zone.
export function zoneOfAxis({ from, to }: Span, zero?: number): string {
  if (zero !== undefined) {
    return "Time into the log";
  }
  if (zone(to) !== zone(from)) {
    return `${day(from)}, ${zone(from)}, later ${zone(to)}`;
  }
  return `${day(from)}, ${zone(from)}`;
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
