// One row of the timeline: slices of time in rising order, without overlaps.
import { NumberReader, type TrackData } from "./data";

// A slice is one event, or several short ones that were joined.
export interface Slice {
  start: number;
  end: number;
  name: number; // its place in TimelineData.names; of several, the longest one's
  events: number;
  covered: number; // the time that they take, without the gaps between them
}

export class Row {
  size = 0;
  private readonly starts: Float64Array;
  private readonly ends: Float64Array;
  private readonly names: Uint32Array;
  private readonly counts: Uint32Array;
  private readonly coveredBefore: Float64Array;

  constructor(capacity: number) {
    this.starts = new Float64Array(capacity);
    this.ends = new Float64Array(capacity);
    this.names = new Uint32Array(capacity);
    this.counts = new Uint32Array(capacity);
    this.coveredBefore = new Float64Array(capacity + 1);
  }

  add({ start, end, name, events, covered }: Slice): void {
    const at = this.size++;
    this.starts[at] = start;
    this.ends[at] = end;
    this.names[at] = name;
    this.counts[at] = events;
    this.coveredBefore[at + 1] = (this.coveredBefore[at] ?? 0) + covered;
  }

  // Past the last slice, this and the next are infinite.
  startOf(at: number): number {
    return at < this.size ? (this.starts[at] ?? 0) : Infinity;
  }

  endOf(at: number): number {
    return at < this.size ? (this.ends[at] ?? 0) : Infinity;
  }

  nameOf(at: number): number {
    return this.names[at] ?? 0;
  }

  slice(at: number): Slice {
    const covered = (this.coveredBefore[at + 1] ?? 0) - (this.coveredBefore[at] ?? 0);
    return {
      start: this.startOf(at),
      end: this.endOf(at),
      name: this.nameOf(at),
      events: this.counts[at] ?? 0,
      covered,
    };
  }

  // The place of the first slice from `low` on that ends after the time; `size` if none does.
  firstEndingAfter(time: number, low = 0): number {
    if (this.endOf(low) > time) {
      return low;
    }
    for (let high = this.size; low < high;) {
      const middle = (low + high) >>> 1;
      if (this.endOf(middle) > time) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  // How much of all time before `time` is covered. `at` is firstEndingAfter(time).
  coveredUntil(time: number, at: number): number {
    const before = this.coveredBefore[at] ?? 0;
    const start = this.startOf(at);
    if (start >= time) {
      return before;
    }
    return before + (((this.coveredBefore[at + 1] ?? 0) - before) * (time - start)) / (this.endOf(at) - start);
  }

  // The slice at the time, or else one within `reach` of it.
  near(time: number, reach: number): Slice | undefined {
    let at = this.firstEndingAfter(time);
    if (this.startOf(at) > time) {
      at = this.firstEndingAfter(time - reach);
    }
    if (this.startOf(at) > time + reach) {
      return undefined;
    }
    return this.slice(at);
  }

  // With only the slices whose name matches.
  filter(matches: boolean[]): Row {
    const places: number[] = [];
    for (let at = 0; at < this.size; at++) {
      if (matches[this.nameOf(at)]) {
        places.push(at);
      }
    }
    const row = new Row(places.length);
    places.forEach((at) => row.add(this.slice(at)));
    return row;
  }
}

// src/views/timeline_data.cpp describes the numbers.
function readRow(text: string): Row {
  const FEWEST_DIGITS = 3;
  const row = new Row(Math.ceil(text.length / FEWEST_DIGITS));
  let end = 0;
  for (const reader = new NumberReader(text); !reader.isDone;) {
    const start = end + reader.next();
    end = start + reader.next();
    const code = reader.next();
    if (code % 2 === 0) {
      row.add({ start, end, name: code >>> 1, events: 1, covered: end - start });
    } else {
      row.add({ start, end, name: code >>> 1, events: reader.next(), covered: reader.next() });
    }
  }
  return row;
}

const read = new WeakMap<TrackData, Row[]>();

// A track is read when it is first shown.
export function rowsOf(track: TrackData): Row[] {
  const rows = read.get(track) ?? track.rows.map(readRow);
  read.set(track, rows);
  return rows;
}
