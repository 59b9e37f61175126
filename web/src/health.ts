// Green, yellow and red. What is not known is grey.
import type { Finding, Gpu, Host } from "./api";

export type Tone = "good" | "warn" | "bad" | "none";

const TONES: Partial<Record<string, Tone>> = {
  healthy: "good",
  pass: "good",
  warning: "warn",
  warn: "warn",
  critical: "bad",
  fail: "bad",
};
const ORDER: Tone[] = ["none", "good", "warn", "bad"];

export const toneOf = (word?: string): Tone => TONES[word ?? ""] ?? "none";

export const worst = (tones: Tone[]): Tone => ORDER[Math.max(0, ...tones.map((tone) => ORDER.indexOf(tone)))] ?? "none";

const NEED = { critical: 0, warning: 1, unknown: 2, healthy: 3 };

// Sorts a copy by need of attention, the most urgent first.
export const byNeed = <T extends Host>(hosts: T[]): T[] => [...hosts].sort((a, b) => NEED[a.verdict] - NEED[b.verdict]);

export const isDown = (gpu: Gpu): boolean => gpu.state !== "up" && gpu.state !== "unknown";

// A MIG instance has no temperature or power of its own, and its memory is in its GPU's.
export const isWhole = (gpu: Gpu): boolean => !gpu.model?.startsWith("MIG ");

// The limits are those of the alert rules. AMD's sensor sits on the hottest spot.
export function heatTone(degrees: number | undefined, model = ""): Tone {
  const limit = /AMD|Instinct|Radeon/.test(model) ? 100 : 85;
  if (degrees === undefined) {
    return "none";
  }
  if (degrees > limit + 5) {
    return "bad";
  }
  return degrees > limit ? "warn" : "good";
}

// Only yellow by itself, since many programs take all the memory on purpose. An inference server always does.
export function memoryTone({ readings: { memory_used: used, memory_total: total }, server }: Gpu): Tone {
  if (used === undefined || !total) {
    return "none";
  }
  return used / total > 0.95 && !server ? "warn" : "good";
}

export const toneOfFindings = (findings: Finding[], ids: string[]): Tone =>
  worst(findings.filter((finding) => ids.includes(finding.id)).map((finding) => toneOf(finding.severity)));
