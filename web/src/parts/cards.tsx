import type { JSX } from "preact";
import type { Finding, Gpu, Process } from "../api";
import { gpuColour } from "../charts/colours";
import { classes } from "../classes";
import { celsius, gibibytes, megahertz, number, percent, watts } from "../format";
import { heatTone, isDown, memoryTone, type Tone, toneOf, worst } from "../health";
import { toggled, useNavigation } from "../place";
import { Sign } from "./frame";

const MOST_FULL_CARDS = 16;
const MOST_PROCESSES = 3;

function MemoryGauge({ gpu }: { gpu: Gpu }): JSX.Element {
  const { memory_used: used, memory_total: total } = gpu.readings;
  let share: number | undefined;
  if (used !== undefined && total) {
    share = Math.min(used / total, 1);
  }
  const label = `Memory: ${gibibytes(used)} of ${gibibytes(total)}`;
  return (
    <div class={`tank ${memoryTone(gpu)}`} role="img" aria-label={label} title={label}>
      {share !== undefined && share > 0.002 && (
        <div class="water" style={{ height: `${100 * share}%` }}>
          <svg viewBox="0 0 40 4" preserveAspectRatio="none">
            <path d="M0 2Q5 0 10 2T20 2T30 2T40 2V4H0z" />
          </svg>
        </div>
      )}
      <b>{percent(share && 100 * share)}</b>
      <small>{used === undefined ? "memory" : gibibytes(used)}</small>
    </div>
  );
}

function Bar({ label, value }: { label: string; value?: number }): JSX.Element {
  return (
    <div class="bar">
      <span>{label}</span>
      <i>
        <i style={{ width: `${Math.min(value ?? 0, 100)}%` }} />
      </i>
      <b>{percent(value)}</b>
    </div>
  );
}

function ProcessLine({ process }: { process: Process }): JSX.Element {
  const words = [process.name ?? "process", process.pid, process.user].filter(Boolean).join(" · ");
  return (
    <li title={words}>
      <span>{words}</span>
      <span>{gibibytes(process.memory_used)}</span>
    </li>
  );
}

function Holders({ gpu }: { gpu: Gpu }): JSX.Element {
  const { place, go } = useNavigation();
  const rest = gpu.processes.slice(MOST_PROCESSES);
  const list = (processes: Process[]): JSX.Element => (
    <ul>
      {processes.map((process) => (
        <ProcessLine key={process.pid} process={process} />
      ))}
    </ul>
  );
  return (
    <div class="tenants">
      {gpu.jobs.slice(0, MOST_PROCESSES).map((job) => (
        <button
          key={job}
          class="job"
          title={`Show only ${job}`}
          aria-pressed={place.job === job}
          onClick={() => go({ job: place.job === job ? "" : job })}
        >
          {job}
        </button>
      ))}
      {list(gpu.processes.slice(0, MOST_PROCESSES))}
      {rest.length > 0 && (
        <details>
          <summary>{rest.length} more</summary>
          {list(rest)}
        </details>
      )}
    </div>
  );
}

function whyNoReadings(gpu: Gpu): string {
  if (isDown(gpu)) {
    return `Down: ${gpu.state.replaceAll("_", " ")}`;
  }
  return "No readings";
}

function toneOfState(gpu: Gpu): Tone {
  if (isDown(gpu)) {
    return "bad";
  }
  return gpu.state === "up" ? "good" : "none";
}

function Card({ gpu, findings, full }: { gpu: Gpu; findings: Finding[]; full: boolean }): JSX.Element {
  const { place, go } = useNavigation();
  const own = findings.filter((finding) => String(finding.gpu) === gpu.name).map((finding) => toneOf(finding.severity));
  const tone = worst([toneOfState(gpu), ...own]);
  const is = gpu.readings;
  return (
    <article class={`card ${tone}`} data-gpu={gpu.name} style={{ "--own": gpuColour(gpu.name) }}>
      <div class="card-head">
        <button
          aria-pressed={place.gpus.includes(gpu.name)}
          title="Show only this GPU"
          onClick={() => go({ gpus: toggled(place.gpus, gpu.name) })}
        >
          GPU {gpu.name}
        </button>
        <span title={[gpu.model, gpu.pci].join(" ")}>{full && gpu.model?.replace(/^NVIDIA /, "")}</span>
        <Sign tone={tone} />
      </div>
      {gpu.state === "up" ? (
        <div class="card-body">
          <MemoryGauge gpu={gpu} />
          <div class="meters">
            <Bar label="Util" value={is.utilization} />
            {full && <Bar label="SM" value={is.sm_active} />}
            {full && <Bar label="Tensor" value={is.tensor_active} />}
            <div class="vitals">
              <span
                class={heatTone(is.temperature, gpu.model)}
                title={`Memory temperature: ${celsius(is.memory_temperature)}`}
              >
                {celsius(is.temperature)}
              </span>
              <span title={`Limit: ${watts(is.power_limit)}`}>{number(is.power, " W")}</span>
              {full && <span title={`At most ${megahertz(is.clock_max)}`}>{megahertz(is.clock)}</span>}
            </div>
          </div>
        </div>
      ) : (
        <p class="card-body absent">{whyNoReadings(gpu)}</p>
      )}
      {full && (gpu.jobs.length > 0 || gpu.processes.length > 0) && <Holders gpu={gpu} />}
    </article>
  );
}

export function Cards({ gpus, findings }: { gpus: Gpu[]; findings: Finding[] }): JSX.Element {
  const full = gpus.length <= MOST_FULL_CARDS;
  return (
    <section class={classes("cards", !full && "compact", gpus.length <= 2 && "few")} aria-label="GPUs">
      {gpus.map((gpu) => (
        <Card key={gpu.name} gpu={gpu} findings={findings} full={full} />
      ))}
    </section>
  );
}
