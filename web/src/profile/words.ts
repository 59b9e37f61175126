import { number } from "../format";

const UNITS: [number, string][] = [
  [1e9, " s"],
  [1e6, " ms"],
  [1e3, " µs"],
];

export const unitFor = (nanoseconds: number): [size: number, name: string] =>
  UNITS.find(([size]) => nanoseconds >= size) ?? [1, " ns"];

// With three digits, as "38.2 ms".
export function shortTime(nanoseconds: number): string {
  const [size, unit] = unitFor(nanoseconds);
  const value = nanoseconds / size;
  if (size === 1) {
    return number(value, unit);
  }
  return number(value, unit, Math.max(2 - Math.floor(Math.log10(value)), 0));
}

export const formatShare = (share: number): string => number(100 * share, "%", share > 0 && share < 0.0995 ? 1 : 0);

// What fits on a bar: "step train.py:88" for a frame, a built-in's own name, and a kernel's name without its usual start.
export function labelOf(name: string): string {
  const [, file = "", line = "", called] = /^(.+)\((\d+)\): (.+)$/.exec(name) ?? [];
  if (called) {
    return `${called} ${file.slice(file.lastIndexOf("/") + 1)}:${line}`;
  }
  const builtIn = /^<built-in (?:function|method) (\w+)/.exec(name)?.[1];
  return builtIn ?? name.replace(/^(void )?(at::native::)?(\(anonymous namespace\)::)?/, "");
}

// For each name, whether it or its label holds the text, whatever the case. Undefined without a text.
export function matchesOf(names: [string, unknown][], search: string): boolean[] | undefined {
  const wanted = search.trim().toLowerCase();
  if (!wanted) {
    return undefined;
  }
  return names.map(([name]) => name.toLowerCase().includes(wanted) || labelOf(name).toLowerCase().includes(wanted));
}
