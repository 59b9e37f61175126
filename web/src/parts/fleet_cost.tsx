import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { CostRow, Fleet } from "../api";
import { dollars, number } from "../format";
import { Panel } from "./frame";

const GROUPS = { jobs: "Jobs", users: "Users", namespaces: "Namespaces" } as const;
const PAGE = 10;

type Group = keyof typeof GROUPS;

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
  const [group, setGroup] = useState<Group>("jobs");
  const [most, setMost] = useState(PAGE);
  const groups = (Object.keys(GROUPS) as Group[]).filter((key) => cost[key].length > 0);
  const choice = (
    <div class="segments">
      {groups.map((key) => (
        <button key={key} aria-pressed={key === group} onClick={() => setGroup(key)}>
          {GROUPS[key]}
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
            {[cost, ...cost[group].slice(0, most)].map((row) => (
              <Line key={row.name ?? ""} row={row} />
            ))}
          </tbody>
        </table>
      </div>
      {cost[group].length > most && (
        <button class="more" onClick={() => setMost(most * 8)}>
          More
        </button>
      )}
      <p class="muted small">{basis}</p>
    </Panel>
  );
}
