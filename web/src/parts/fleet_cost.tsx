import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { CostRow, Fleet } from "../api";
import { dollars, number } from "../format";
import { type CostColumn, CostTable } from "./cost_table";
import { Panel } from "./frame";

const COLUMNS: CostColumn[] = [
  { heading: "GPU-hours", textOf: (row) => number(row.gpu_hours, "", row.gpu_hours < 100 ? 1 : 0) },
  { heading: "Spent", textOf: (row) => dollars(row.spent) },
  { heading: "Wasted", textOf: (row) => dollars(row.wasted) },
  { heading: "Spent a month", textOf: (row) => dollars(row.monthly_spent) },
  { heading: "Wasted a month", textOf: (row) => dollars(row.monthly_wasted) },
  { heading: "Main cause", textOf: (row) => row.lost_to?.split(".")[1], style: "muted" },
];

// What the fleet has cost and wasted in the span of the report, by job, user, namespace, account or label.
export function FleetCost({ cost, basis }: { cost: NonNullable<Fleet["cost"]>; basis: string }): JSX.Element {
  const [group, setGroup] = useState("Jobs");
  const all: Record<string, CostRow[]> = {
    Jobs: cost.jobs,
    Users: cost.users,
    Namespaces: cost.namespaces,
    Accounts: cost.accounts,
    ...cost.labels,
  };
  const groups = Object.keys(all).filter((key) => key === "Jobs" || all[key]?.some((row) => row.kind === "named"));
  const rows = all[group] ?? [];
  const choice = (
    <div class="segments">
      {groups.map((key) => (
        <button key={key} aria-pressed={key === group} onClick={() => setGroup(key)}>
          {key}
        </button>
      ))}
    </div>
  );
  return (
    <Panel title="Cost" aside={groups.length > 1 && choice}>
      <CostTable style="fleet-cost" columns={COLUMNS} total={cost} totalName="The whole fleet" rows={rows} />
      <p class="muted small">{basis}</p>
    </Panel>
  );
}
