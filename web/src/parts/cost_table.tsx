// The table that the fleet's cost and the monthly bill share.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { CostRow } from "../api";

const FIRST_ROWS = 10;

const FIGURES = ["gpu_hours", "wasted_gpu_hours", "spent", "wasted", "monthly_spent", "monthly_wasted"] as const;

// The named rows beyond the first `most` are merged into one, so that the rows still sum to the total.
function firstRows(rows: CostRow[], most: number): CostRow[] {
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

export interface CostColumn {
  heading: string;
  textOf: (row: CostRow) => string | undefined;
  style?: string; // a CSS class
}

interface Props {
  style: string; // CSS classes
  columns: CostColumn[];
  total: CostRow;
  totalName: string;
  rows: CostRow[];
}

// Shows the total and the first rows, and a button for more.
export function CostTable({ style, columns, total, totalName, rows }: Props): JSX.Element {
  const [most, setMost] = useState(FIRST_ROWS);
  return (
    <>
      <div class="scrolls">
        <table class={`numbers ${style}`}>
          <thead>
            <tr>
              <td />
              {columns.map(({ heading }) => (
                <th key={heading}>{heading}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[total, ...firstRows(rows, most)].map((row) => (
              <tr key={`${row.kind ?? ""} ${row.name ?? ""}`}>
                <th scope="row" title={row.name}>
                  {row.name ?? <b>{totalName}</b>}
                </th>
                {columns.map((column) => (
                  <td key={column.heading} class={column.style}>
                    {column.textOf(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.filter((row) => row.kind === "named").length > most && (
        <button class="more" onClick={() => setMost(most * 8)}>
          More
        </button>
      )}
    </>
  );
}
