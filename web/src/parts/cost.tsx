import type { JSX } from "preact";
import type { Now, Price } from "../api";
import { dollars, duration } from "../format";
import { Panel } from "./frame";

const USES = [
  { key: "working", label: "Working", meaning: "Held by a job, and not known to be lost" },
  { key: "wasted", label: "Wasted", meaning: "Held by a job that makes no use of the time, or down" },
  { key: "free", label: "Free", meaning: "Not held by any job" },
] as const;

export function describePrice({ model = "a GPU of no named model", per_hour, assumed }: Price): string {
  if (per_hour === undefined) {
    return `No price is known for ${model}.`;
  }
  return `${assumed ? "Assumes" : "At your"} ${dollars(per_hour)} an hour for ${model}.`;
}

type Job = Now["cost"]["jobs"][number];

// The most wasteful jobs, and the rest in one row, so that the rows still sum to the total.
function firstRows(jobs: Job[]): Job[] {
  const MOST_JOBS = 8;
  const named = jobs.filter((job) => job.kind === "named").sort((a, b) => b.wasted - a.wasted);
  const rows = named.slice(0, MOST_JOBS);
  const cut = named.slice(MOST_JOBS);
  if (cut.length > 0) {
    const sum = (key: "working" | "wasted"): number => cut.reduce((total, job) => total + job[key], 0);
    rows.push({ name: "(others)", kind: "others", working: sum("working"), wasted: sum("wasted"), free: 0 });
  }
  return [...rows, ...jobs.filter((job) => job.kind !== "named")];
}

function Jobs({ jobs }: { jobs: Job[] }): JSX.Element {
  return (
    <table class="numbers jobs">
      <thead>
        <tr>
          <td />
          <th>Spent</th>
          <th>Wasted</th>
        </tr>
      </thead>
      <tbody>
        {firstRows(jobs).map(({ name, kind, working, wasted, free }) => (
          <tr key={`${kind} ${name}`}>
            <th scope="row" title={name}>
              {name}
            </th>
            <td>{dollars(working + wasted + free)}</td>
            <td>{dollars(wasted)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Cost({ now }: { now: Now }): JSX.Element {
  const { prices, per_hour: hourly, per_month: monthly, so_far: soFar, covered_seconds: covered } = now.cost;
  const pace = now.replay ? "the mean rate so far" : "the present rate";
  const total = hourly.working + hourly.wasted + hourly.free;
  return (
    <Panel title="Cost" aside={total > 0 && <span class="muted">{dollars(total)} an hour, whole node</span>}>
      {total > 0 && (
        <>
          <div class="split" aria-hidden="true">
            {USES.map(
              ({ key }) => hourly[key] > 0 && <i key={key} class={key} style={{ flexGrow: hourly[key] / total }} />,
            )}
          </div>
          <table class="numbers">
            <thead>
              <tr>
                <td />
                <th title="The time with readings since the start">In {duration(covered)}</th>
                <th title={`At ${pace}`}>An hour</th>
                <th title="At the mean rate so far, day and night">A month</th>
              </tr>
            </thead>
            <tbody>
              {USES.map(({ key, label, meaning }) => (
                <tr key={key} class={key}>
                  <th scope="row" title={meaning}>
                    <i class={`swatch ${key}`} /> {label}
                  </th>
                  <td>{dollars(soFar[key])}</td>
                  <td>{dollars(hourly[key])}</td>
                  <td>{dollars(monthly[key])}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </>
      )}
      {now.cost.jobs.some((job) => job.kind === "named") && <Jobs jobs={now.cost.jobs} />}
      <p class="muted small">
        {total > 0 &&
          `The monthly forecast assumes 730 hours at the mean rate of the ${duration(covered)} with readings. `}
        {prices.map(describePrice).join(" ")} {prices.some((price) => price.assumed) && "Use --price to set your own."}
      </p>
    </Panel>
  );
}
