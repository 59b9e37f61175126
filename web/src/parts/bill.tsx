import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { fetchJson, type Bill, type BillMonth, type CostRow } from "../api";
import { DASH, number, sentence, withLocalTimes } from "../format";
import { usePolling } from "../polling";
import { describePrice } from "./cost";
import { type CostColumn, CostTable } from "./cost_table";
import { Panel } from "./frame";

const MOST_REMARKS = 5;

// To the cent, however large it is.
function money(value?: number): string {
  if (value === undefined) {
    return DASH;
  }
  return `$${number(value, "", 2)}`;
}

const COLUMNS: CostColumn[] = [
  { heading: "GPU-hours", textOf: (row) => number(row.gpu_hours, "", row.gpu_hours < 100 ? 2 : 0) },
  { heading: "Spent", textOf: (row) => money(row.spent) },
  { heading: "Wasted", textOf: (row) => money(row.wasted) },
];

// The rows for a month in which no GPU's holder is known.
function withoutHolders({
  gpu_hours,
  free_gpu_hours = 0,
  wasted_gpu_hours,
  spent,
  wasted,
  free,
}: BillMonth): CostRow[] {
  const heldSpent = spent && Math.max(spent - (free ?? 0), 0);
  const rows: CostRow[] = [
    { name: "(held)", gpu_hours: gpu_hours - free_gpu_hours, wasted_gpu_hours, spent: heldSpent, wasted },
    { name: "(free)", gpu_hours: free_gpu_hours, wasted_gpu_hours: 0, spent: free, wasted: free && 0 },
  ];
  return rows.filter((row) => row.gpu_hours > 0);
}

function Remarks({ lead, lines = [], tone }: { lead: string; lines?: string[]; tone: string }): JSX.Element | null {
  if (lines.length === 0) {
    return null;
  }
  const more = lines.length - MOST_REMARKS;
  let text = withLocalTimes(lines.slice(0, MOST_REMARKS).join("; "));
  if (!lead) {
    text = sentence(text);
  }
  return (
    <p class={tone}>
      {lead && <b>{lead} </b>}
      {text}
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
      <CostTable style="jobs bill" columns={COLUMNS} total={month} totalName="All" rows={rows} />
      <p class="muted small">
        Calendar months in UTC. {month.prices.map(describePrice).join(" ")}
        {(month.unread_node_hours ?? 0) > 0 &&
          ` ${number(month.unread_node_hours, "", 2)} node-hours had no readings, and are not billed.`}
      </p>
      <Remarks lead="" lines={bill.notes} tone="muted small" />
    </Panel>
  );
}

// The bill of the server behind the page. The more months it has, the less often it is fetched.
export function LiveBill(): JSX.Element | undefined {
  const { value } = usePolling(
    "bill",
    () => fetchJson<Bill>("bill", 30000),
    (last) => Math.max(5 * last.months.length, 2),
  );
  const csvOf = (month: string): ReturnType<Props["csvOf"]> => ({
    href: `api/v1/bill.csv?month=${month}`,
    download: `gpu-bill-${month}.csv`,
  });
  return value && <Months bill={value} csvOf={csvOf} />;
}

// The file holds all months in one table.
export function SavedBill({ bill, csv }: { bill: Bill; csv: string }): JSX.Element {
  const link = useMemo(
    () => ({ href: `data:text/csv;charset=utf-8,${encodeURIComponent(csv)}`, download: "gpu-bill.csv" }),
    [csv],
  );
  return <Months bill={bill} csvOf={() => link} />;
}
