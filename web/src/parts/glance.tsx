// The row of figures at the top of a node's page.
import type { JSX } from "preact";
import type { Finding, Gpu, Readings } from "../api";
import { celsius, counted, gibibytes, known, mean, number, percent, rate, sum, watts } from "../format";
import { heatTone, isDown, isWhole, memoryTone, type Tone, toneOfFindings, worst } from "../health";
import { type Figure, Figures } from "./frame";

function gpusUp(all: Gpu[], findings: Finding[]): Figure {
  const gpus = all.filter(isWhole);
  const up = gpus.filter((gpu) => gpu.state === "up").length;
  const down = gpus.filter(isDown).length;
  const missing = toneOfFindings(findings, ["gpu.missing", "gpu.fell_off_bus"]);
  const figure = { label: "GPUs up", value: `${up} of ${gpus.length}` };
  if (down > 0) {
    return { ...figure, note: `${down} down`, tone: "bad" };
  }
  if (missing !== "none") {
    return { ...figure, note: "others are missing", tone: missing };
  }
  const jobs = new Set(all.flatMap((gpu) => gpu.jobs)).size;
  return { ...figure, note: jobs > 0 && counted(jobs, "job"), tone: up === gpus.length && up > 0 ? "good" : "none" };
}

export function GpuGlance({ gpus: all, findings }: { gpus: Gpu[]; findings: Finding[] }): JSX.Element {
  const gpus = all.filter(isWhole);
  // A dead GPU may go on repeating its last readings.
  const read = (key: string, from = gpus): number[] =>
    known(from.filter((gpu) => !isDown(gpu)).map((gpu) => gpu.readings[key]));
  const [hottest] = gpus
    .filter((gpu) => !isDown(gpu) && "temperature" in gpu.readings)
    .sort((a, b) => (b.readings.temperature ?? 0) - (a.readings.temperature ?? 0));
  const power = sum(read("power"));
  // The limits of only some GPUs would make the power of all look too high.
  const limit = read("power_limit").length >= read("power").length && sum(read("power_limit"));
  const isOverLimit = typeof limit === "number" && (power ?? 0) > 1.05 * limit;
  const total = sum(read("memory_total"));
  const ifKnown = (value: unknown, ...tones: Tone[]): Tone =>
    value === undefined ? "none" : worst(["good", ...tones]);
  const figures: Figure[] = [
    gpusUp(all, findings),
    {
      label: "Utilisation",
      value: percent(mean(read("utilization", all))),
      note: read("sm_active", all).length ? `SMs ${percent(mean(read("sm_active", all)))} active` : "mean",
    },
    {
      label: "Mean temperature",
      value: celsius(mean(read("temperature"))),
      note: `of ${counted(read("temperature").length, "GPU")}`,
      tone: heatTone(mean(read("temperature")), hottest?.model),
    },
    {
      label: "Highest temperature",
      value: celsius(hottest?.readings.temperature),
      note: hottest && `GPU ${hottest.name}`,
      tone: ifKnown(
        hottest,
        ...gpus.map((gpu) => heatTone(gpu.readings.temperature, gpu.model)),
        toneOfFindings(findings, ["gpu.hot", "gpu.thermal_throttle"]),
      ),
    },
    {
      label: "Total power",
      value: watts(power),
      note: !!limit && `of ${watts(limit)}`,
      // Running at the limit is normal.
      tone: ifKnown(power, isOverLimit ? "warn" : "good", toneOfFindings(findings, ["gpu.hw_slowdown"])),
    },
    {
      label: "Free memory",
      value: gibibytes(sum(read("memory_free"))),
      note: !!total && `of ${gibibytes(total)}`,
      tone: ifKnown(total, ...gpus.map(memoryTone), toneOfFindings(findings, ["cause.leak"])),
    },
  ];
  return <Figures figures={figures} />;
}

export function HostGlance({ host }: { host: Readings }): JSX.Element {
  const figures: Figure[] = [
    { label: "CPU", value: percent(host.cpu), note: !!host.cpus && `of ${counted(host.cpus, "CPU")}` },
    { label: "iowait", value: number(host.iowait, "%", 1) },
    { label: "Available memory", value: gibibytes(host.memory_available) },
    { label: "Network in", value: rate(host.network_in), note: `${rate(host.network_out)} out` },
  ];
  return <Figures figures={figures} />;
}
