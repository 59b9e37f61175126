import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask, type Bill, type BillMonth, type CostRow } from "../api";
import { number, sentence, withLocalTimes } from "../format";
import { usePolling } from "../polling";
import { describePrice } from "./cost";
import { firstRows, MoreRows } from "./fleet_cost";
import { Panel } from "./frame";

const PAGE = 10;
const MOST_REMARKS = 5;

// To the cent, however large it is.
const money = (value?: number): string => (value === undefined ? number(value) : `$${number(value, "", 2)}`);

function Line({ row }: { row: CostRow }): JSX.Element {
  return (
    <tr>
      <th scope="row" title={row.name}>
        {row.name ?? <b>All</b>}
      </th>
      <td>{number(row.gpu_hours, "", row.gpu_hours < 100 ? 2 : 0)}</td>
      <td>{money(row.spent)}</td>
      <td>{money(row.wasted)}</td>
    </tr>
  );
}

// Where no holder is known at all, the rows that a group would have.
function withoutHolders({
  gpu_hours,
  free_gpu_hours = 0,
  wasted_gpu_hours,
  spent,
  wasted,
  free,
}: BillMonth): CostRow[] {
  const heldSpent = spent === undefined ? undefined : Math.max(spent - (free ?? 0), 0);
  const rows: CostRow[] = [
    { name: "(held)", gpu_hours: gpu_hours - free_gpu_hours, wasted_gpu_hours, spent: heldSpent, wasted },
    { name: "(free)", gpu_hours: free_gpu_hours, wasted_gpu_hours: 0, spent: free, wasted: free && 0 },
  ];
  return rows.filter((row) => row.gpu_hours > 0);
}

function Remarks({ lead, lines = [], tone }: { lead: string; lines?: string[]; tone: string }): JSX.Element | null {
  const more = lines.length - MOST_REMARKS;
  return lines.length === 0 ? null : (
    <p class={tone}>
      {lead && <b>{lead} </b>}
      {withLocalTimes(lines.slice(0, MOST_REMARKS).join("; "))}
      {more > 0 && `; and ${number(more)} more`}.
    </p>
  );
}

interface Props {
  bill: Bill;
  csvOf: (month: string) => { href: string; download: string };
}

function Months({ bill, csvOf }: Props): JSX.Element | null {
  const [chosenMonth, setMonth] = useState("");
  const [chosenGroup, setGroup] = useState("");
  const [most, setMost] = useState(PAGE);
  const month = bill.months.find((one) => one.month === chosenMonth) ?? bill.months.at(-1);
  if (!month) {
    return null;
  }
  const groups = Object.keys(month.groups);
  const group = groups.includes(chosenGroup) ? chosenGroup : (groups[0] ?? "");
  const rows = month.groups[group] ?? withoutHolders(month);
  const controls = (
    <div class="controls">
      <select aria-label="Month" value={month.month} onChange={(event) => setMonth(event.currentTarget.value)}>
        {bill.months.map((one) => (
          <option key={one.month}>{one.month}</option>
        ))}
      </select>
      {groups.length > 0 && (
        <select aria-label="Billed by" value={group} onChange={(event) => setGroup(event.currentTarget.value)}>
          {groups.map((key) => (
            <option key={key} value={key}>
              By {key.replace(/^label_/, "label ")}
            </option>
          ))}
        </select>
      )}
      <a {...csvOf(month.month)}>CSV</a>
    </div>
  );
  return (
    <Panel title="Bill" aside={controls}>
      <Remarks lead="Missing:" lines={bill.missing} tone="banner bad" />
      <table class="numbers jobs bill">
        <thead>
          <tr>
            <td />
            <th>GPU-hours</th>
            <th>Spent</th>
            <th>Wasted</th>
          </tr>
        </thead>
        <tbody>
          {[month, ...firstRows(rows, most)].map((row) => (
            <Line key={`${row.kind ?? ""} ${row.name ?? ""}`} row={row} />
          ))}
        </tbody>
      </table>
      <MoreRows rows={rows} most={most} setMost={setMost} />
      <p class="muted small">
        Calendar months in UTC. {month.prices.map(describePrice).join(" ")}
        {(month.unread_node_hours ?? 0) > 0 &&
          ` ${number(month.unread_node_hours, "", 2)} node-hours had no readings, and are not billed.`}
      </p>
      <Remarks lead="" lines={bill.notes?.map((note, at) => (at === 0 ? sentence(note) : note))} tone="muted small" />
    </Panel>
  );
}

export function LiveBill(): JSX.Element | null {
  const { value } = usePolling(
    "bill",
    () => ask<Bill>("bill", 30000),
    (last) => (last.months.length === 0 ? 2 : 5 * last.months.length),
  );
  const csvOf = (month: string): ReturnType<Props["csvOf"]> => ({
    href: `api/v1/bill.csv?month=${month}`,
    download: `gpu-bill-${month}.csv`,
  });
  return value ? <Months bill={value} csvOf={csvOf} /> : null;
}

// The file holds all months in one table.
export function SavedBill({ bill, csv }: { bill: Bill; csv: string }): JSX.Element {
  const link = { href: `data:text/csv;charset=utf-8,${encodeURIComponent(csv)}`, download: "gpu-bill.csv" };
  return <Months bill={bill} csvOf={() => link} />;
}
