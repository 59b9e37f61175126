// A profile's flame graph and timeline, as src/views/page_data.hpp writes them. All times are in nanoseconds.
import type { Span } from "../place";

export interface FlameData {
  has_gpu: boolean;
  is_sampled: boolean;
  names: [text: string, isUsers: boolean][];
  nodes: string; // numbers; for each node its parent's (from 1, or 0), its name's, its own time and the idle part of that
}

export const SLICE_KINDS = {
  compute: "Computing",
  collectives: "Collective",
  copies: "Copy",
  "not computing": "GPU not computing",
  user: "Your code",
  library: "Other code",
  statement: "Source line",
  range: "Named range",
  operation: "Operation",
  call: "Call of the GPU",
};
export type SliceKind = keyof typeof SLICE_KINDS;

export interface TrackData {
  owner: string; // "GPU 0", "process 17" or empty
  kind: string; // "compute", "main thread" and so on
  rows: string[]; // numbers, which slices.ts reads
}

export interface RankData {
  title: string;
  rank?: number;
  events_left_out: number;
  gpu_tracks: TrackData[];
  threads: TrackData[];
}

export interface TimelineData {
  end: number;
  first_view: Span;
  grain: number; // shorter events may have been joined; 0 if none were
  shares_clock: boolean;
  names: [text: string, kind: SliceKind][];
  ranks: RankData[];
}

export interface Views {
  flame?: FlameData;
  timeline?: TimelineData;
}

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const VALUES = Int8Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));
const BASE = 32;

// Numbers as digits of base64, the lowest first. Each holds 5 bits, and has 32 added if another follows.
export class NumberReader {
  private at = 0;

  constructor(private readonly text: string) {}

  get isDone(): boolean {
    return this.at >= this.text.length;
  }

  next(): number {
    let number = 0;
    for (let weight = 1; ; weight *= BASE) {
      const digit = VALUES[this.text.charCodeAt(this.at++)] ?? 0;
      number += (digit % BASE) * weight;
      if (digit < BASE) {
        return number;
      }
    }
  }
}
