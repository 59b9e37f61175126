// A live node's inference servers.
import type { JSX } from "preact";
import type { Finding, Server } from "../api";
import { counted, DASH, dollars, number, percent } from "../format";
import { type Tone, toneOfFindings } from "../health";
import { type Figure, Figures, Panel } from "./frame";

const TITLES = { vllm: "vLLM", sglang: "SGLang" };
const JOULES_PER_WATT_HOUR = 3600;

function latency(seconds?: number): string {
  if (seconds === undefined) {
    return DASH;
  }
  if (seconds < 1) {
    return number(1000 * seconds, " ms");
  }
  return number(seconds, " s", 1);
}

function energy(joules: number): string {
  const wattHours = joules / JOULES_PER_WATT_HOUR;
  if (wattHours < 1000) {
    return number(wattHours, " Wh");
  }
  return number(wattHours / 1000, " kWh", 1);
}

function figuresOf(server: Server, findings: Finding[]): Figure[] {
  const { first_token_seconds: first, next_token_seconds: next, joules_per_million_tokens: joules } = server;
  const used = server.kv_cache_used;
  const alarm = (...ids: string[]): Tone | false =>
    findings.some((finding) => ids.includes(finding.id)) && toneOfFindings(findings, ids);
  return [
    {
      label: "Tokens a second",
      value: number(server.generated_tokens_per_second),
      note: `and ${number(server.prompt_tokens_per_second)} of prompts`,
    },
    {
      label: "Requests running",
      value: number(server.running),
      note: `${number(server.waiting)} waiting`,
      tone: alarm("serving.overloaded", "job.rank_stuck"),
    },
    {
      label: "KV cache",
      value: percent(used && 100 * used),
      note: "in use",
      tone: alarm("serving.kv_pressure", "serving.kv_leak"),
    },
    { label: "First token", value: latency(first?.p50), note: first && `95% within ${latency(first.p95)}` },
    { label: "Each next token", value: latency(next?.p50), note: next && `95% within ${latency(next.p95)}` },
    {
      label: "A million tokens",
      value: dollars(server.dollars_per_million_tokens),
      note: joules !== undefined && `and ${energy(joules)}`,
    },
  ];
}

function Details({ server }: { server: Server }): JSX.Element {
  const { gpus = [] } = server;
  let place = gpus.map((name) => `GPU ${name}`).join(" and ");
  if (gpus.length > 2) {
    place = counted(gpus.length, "GPU");
  }
  return <span class="muted">{[server.model, server.workload, place].filter(Boolean).join(" · ")}</span>;
}

export function Servers({ servers, findings }: { servers: Server[]; findings: Finding[] }): JSX.Element {
  return (
    <>
      {servers.map((server) => (
        <Panel
          key={server.name}
          title={`${server.kind ? TITLES[server.kind] : "Server"} at ${server.name}`}
          aside={<Details server={server} />}
        >
          {server.problem ? (
            <p class="muted">Its metrics cannot be read: {server.problem}.</p>
          ) : (
            <div class="server">
              <Figures
                figures={figuresOf(
                  server,
                  findings.filter((finding) => finding.subject.text === server.name),
                )}
              />
            </div>
          )}
        </Panel>
      ))}
      {servers.some((server) => !server.problem) && (
        <p class="muted small">
          Rates and median latencies cover the last minute. The cost and energy of a million tokens are those of the
          whole GPUs in the last 10 minutes, divided by the tokens generated.
        </p>
      )}
    </>
  );
}
