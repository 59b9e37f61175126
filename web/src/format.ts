// A reading that is absent shows as a dash, never as zero.
type Maybe = number | null | undefined;

export const DASH = "–";

// By the number of decimals. Making a formatter takes a hundred times as long as using it.
const formatters: Intl.NumberFormat[] = [];

export function number(value: Maybe, unit = "", decimals = 0): string {
  if (value == null || Number.isNaN(value)) {
    return DASH;
  }
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (formatters[decimals] ??= new Intl.NumberFormat("en-US", options)).format(value) + unit;
}

export const percent = (value: Maybe): string => number(value, "%");
export const celsius = (value: Maybe): string => number(value, " °C");
export const megahertz = (value: Maybe): string => number(value, " MHz");
export function watts(value: Maybe): string {
  if (value && value >= 1000) {
    return number(value / 1000, " kW", 2);
  }
  return number(value, " W");
}

export function gibibytes(mib: Maybe): string {
  if (mib == null) {
    return DASH;
  }
  return number(mib / 1024, " GiB", mib < 10240 && mib > 0 ? 1 : 0);
}

export function rate(bytes: Maybe): string {
  if (bytes == null) {
    return DASH;
  }
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  const scaled = bytes / 1000 ** power;
  return number(scaled, ` ${["", "k", "M", "G"][power] ?? ""}B/s`, scaled < 10 && power > 0 ? 1 : 0);
}

export function dollars(value: Maybe): string {
  if (value == null) {
    return DASH;
  }
  return `$${number(value, "", value < 100 ? 2 : 0)}`;
}

export function duration(seconds: number): string {
  if (seconds < 120) {
    return `${Math.round(seconds)} s`;
  }
  if (seconds < 7200) {
    return `${Math.round(seconds / 60)} min`;
  }
  if (seconds < 172800) {
    return `${Math.round(seconds / 3600)} h`;
  }
  return `${Math.round(seconds / 86400)} days`;
}

// "1 node", "3 nodes".
export function counted(count: number, noun: string): string {
  if (count === 1) {
    return `1 ${noun}`;
  }
  return `${number(count)} ${noun}s`;
}

// Capitalises the text, unless it starts with the name of a program, or of a host, which is known by its digit.
export function sentence(text: string): string {
  if (/^(\w+_|dcgmi|amdgpu|[\w.-]*\d)/.test(text)) {
    return text;
  }
  return text.charAt(0).toUpperCase() + text.slice(1);
}

const two = (value: number): string => String(Math.floor(value)).padStart(2, "0");

// In the browser's zone; or, for a log without dates, as the time since `zero`.
export function clock(time: number, zero?: number): string {
  if (zero !== undefined) {
    const passed = Math.max(Math.round(time - zero), 0);
    return `${two(passed / 3600)}:${two((passed / 60) % 60)}:${two(passed % 60)}`;
  }
  const date = new Date(time * 1000);
  return `${two(date.getHours())}:${two(date.getMinutes())}:${two(date.getSeconds())}`;
}

export function day(time: number): string {
  const date = new Date(time * 1000);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

// The browser's zone at that time, as "UTC", "UTC−8" or "UTC+5:30". A hyphen would let the line break there.
export function zone(time: number): string {
  const east = -new Date(time * 1000).getTimezoneOffset();
  const [hours, minutes] = [Math.floor(Math.abs(east) / 60), Math.abs(east) % 60];
  if (east === 0) {
    return "UTC";
  }
  const text = `UTC${east > 0 ? "+" : "−"}${hours}`;
  if (minutes === 0) {
    return text;
  }
  return `${text}:${two(minutes)}`;
}

export function dayAndClock(time: number, zero?: number): string {
  if (zero !== undefined) {
    return clock(time, zero);
  }
  return `${day(time)} ${clock(time)}`;
}

// The same with the zone.
export function moment(time: number, zero?: number): string {
  if (zero !== undefined) {
    return clock(time, zero);
  }
  return `${dayAndClock(time)} ${zone(time)}`;
}

export const secondsOf = (rfc3339: string): number => Date.parse(rfc3339) / 1000;

// The program writes times in UTC. Here they must be in the zone of the charts beside them.
export const withLocalTimes = (text: string): string =>
  text.replace(/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g, (stamp) => {
    if (Number.isNaN(secondsOf(stamp))) {
      return stamp;
    }
    return moment(secondsOf(stamp));
  });

export interface Period {
  start: number;
  end: number;
  holds: boolean;
}

export function period({ start, end, holds }: Period, zero?: number): string {
  if (holds) {
    return `since ${moment(start, zero)}`;
  }
  if (end - start < 1) {
    return `at ${moment(start, zero)}`;
  }
  const isOneDay = zero === undefined && day(start) === day(end) && zone(start) === zone(end);
  if (isOneDay) {
    return `from ${dayAndClock(start)} to ${clock(end)} ${zone(end)}`;
  }
  return `from ${moment(start, zero)} to ${moment(end, zero)}`;
}

// "n14" of "n14.example.com", for where room is short. An address stays whole.
export const shortHost = (name: string): string => name.replace(/^([a-z][\w-]*)\..*/i, "$1");

// n2 before n10.
export const inOrder = new Intl.Collator("en", { numeric: true });

export const known = (values: Maybe[]): number[] => values.filter((value) => value != null);
// The sum and the mean of no values are undefined, so that they show as a dash.
export function sum(values: number[]): number | undefined {
  if (values.length === 0) {
    return undefined;
  }
  return values.reduce((a, b) => a + b);
}

export function mean(values: number[]): number | undefined {
  const total = sum(values);
  return total && total / values.length;
}
