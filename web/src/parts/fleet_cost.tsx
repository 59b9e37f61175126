import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { CostRow, Fleet } from "../api";
import { dollars, number } from "../format";
import { Panel } from "./frame";

const PAGE = 10;

const FIGURES = ["gpu_hours", "wasted_gpu_hours", "spent", "wasted", "monthly_spent", "monthly_wasted"] as const;

// The named rows beyond the first `most` are merged into one, so that the rows still sum to the total.
export function firstRows(rows: CostRow[], most: number): CostRow[] {
  const named = rows.filter((row) => row.kind === "named");
  if (named.length <= most) {
    return rows;
  }
  const others: CostRow = { name: "(others)", kind: "others", gpu_hours: 0, wasted_gpu_hours: 0 };
  for (const row of [...named.slice(most), ...rows.filter(({ kind }) => kind === "others")]) {
    for (const key of FIGURES) {
      const figure = row[key];
      if (figure !== undefined) {
        others[key] = (others[key] ?? 0) + figure;
      }
    }
  }
  return [...named.slice(0, most), others, ...rows.filter(({ kind }) => kind === "unnamed" || kind === "free")];
}

interface MoreProps {
  rows: CostRow[];
  most: number;
  setMost: (most: number) => void;
}

export function MoreRows({ rows, most, setMost }: MoreProps): JSX.Element | null {
  return rows.filter((row) => row.kind === "named").length <= most ? null : (
    <button class="more" onClick={() => setMost(most * 8)}>
      More
    </button>
  );
}

function Line({ row }: { row: CostRow }): JSX.Element {
  return (
    <tr>
      <th scope="row" title={row.name}>
        {row.name ?? <b>The whole fleet</b>}
      </th>
      <td>{number(row.gpu_hours, "", row.gpu_hours < 100 ? 1 : 0)}</td>
      <td>{dollars(row.spent)}</td>
      <td>{dollars(row.wasted)}</td>
      <td>{dollars(row.monthly_spent)}</td>
      <td>{dollars(row.monthly_wasted)}</td>
      <td class="muted">{row.lost_to?.split(".")[1]}</td>
    </tr>
  );
}

export function FleetCost({ cost, basis }: { cost: NonNullable<Fleet["cost"]>; basis: string }): JSX.Element {
  const [group, setGroup] = useState("Jobs");
  const [most, setMost] = useState(PAGE);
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
      <div class="scrolls">
        <table class="numbers fleet-cost">
          <thead>
            <tr>
              <td />
              <th>GPU-hours</th>
              <th>Spent</th>
              <th>Wasted</th>
              <th>A month</th>
              <th>Wasted a month</th>
              <th>Mostly</th>
            </tr>
          </thead>
          <tbody>
            {[cost, ...firstRows(rows, most)].map((row) => (
              <Line key={`${row.kind ?? ""} ${row.name ?? ""}`} row={row} />
            ))}
          </tbody>
        </table>
      </div>
      <MoreRows rows={rows} most={most} setMost={setMost} />
      <p class="muted small">{basis}</p>
    </Panel>
  );
}
