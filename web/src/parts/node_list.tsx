import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { FleetNode } from "../api";
import { number, percent, sentence } from "../format";
import { toneOf } from "../health";
import { linkTo, useNavigation } from "../place";
import { Panel, Sign } from "./frame";

const PAGE = 12;

export const stateOf = (node: FleetNode): string =>
  node.reachable || node.verdict !== "unknown" ? (node.reason ?? node.verdict) : `unreachable: ${node.problem ?? ""}`;

export function NodeList({ nodes }: { nodes: FleetNode[] }): JSX.Element {
  const { place } = useNavigation();
  const [most, setMost] = useState(PAGE);
  return (
    <Panel title="Nodes, by their need of attention">
      {nodes.length === 0 && <p class="muted">No node matches.</p>}
      <table class="nodes">
        <tbody>
          {nodes.slice(0, most).map((node) => (
            <tr key={node.name} data-verdict={node.verdict}>
              <td class="muted">{node.rank}</td>
              <th scope="row">
                <Sign tone={toneOf(node.verdict)} />{" "}
                <a href={linkTo({ ...place, host: `"${node.name}"` })}>{node.name || "unnamed"}</a>
              </th>
              <td class={node.reason ? "why" : "why muted"}>{sentence(stateOf(node))}</td>
              <td class="muted jobs">{node.jobs?.join(", ")}</td>
              <td title="Utilisation">
                {percent(node.utilization)} {typeof node.utilization === "number" && <span class="muted">busy</span>}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {nodes.length > most && (
        <button class="more" onClick={() => setMost(most * 8)}>
          More of {number(nodes.length)}
        </button>
      )}
    </Panel>
  );
}
