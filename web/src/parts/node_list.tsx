import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { FleetNode } from "../api";
import { classes } from "../classes";
import { number, percent, sentence, withLocalTimes } from "../format";
import { toneOf } from "../health";
import { useNavigation } from "../place";
import { Panel, Sign } from "./frame";
import { AgentLink, HostLink } from "./hosts";

const PAGE = 12;

// The node's most severe finding, why it is unreachable, or else its verdict.
export function stateOf(node: FleetNode): string {
  if (!node.reachable && node.verdict === "unknown") {
    return `unreachable: ${node.problem ?? ""}`;
  }
  return node.reason ?? node.verdict;
}

export function NodeList({ nodes }: { nodes: FleetNode[] }): JSX.Element {
  const { isPrinting } = useNavigation();
  const [asked, setAsked] = useState(PAGE);
  let most = asked;
  if (isPrinting) {
    most = Math.max(asked, nodes.filter((node) => node.verdict !== "healthy").length);
  }
  return (
    <Panel title="Nodes, by their need of attention">
      {nodes.length === 0 && <p class="muted">No node matches.</p>}
      <table class="nodes">
        <tbody>
          {nodes.slice(0, most).map((node) => (
            <tr key={node.name} data-verdict={node.verdict}>
              <td class="muted">{node.rank}</td>
              <th scope="row">
                <Sign tone={toneOf(node.verdict)} /> <HostLink name={node.name} />
              </th>
              <td class={classes("why", !node.reason && "muted")}>
                {withLocalTimes(sentence(stateOf(node)))} <AgentLink host={node} />
              </td>
              <td class="muted jobs">{node.jobs?.join(", ")}</td>
              <td title="Utilisation">
                {percent(node.utilization)} {typeof node.utilization === "number" && <span class="muted">busy</span>}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {nodes.length > most && isPrinting && <p class="muted">The other {number(nodes.length - most)} are healthy.</p>}
      {nodes.length > most && !isPrinting && (
        <button class="more" onClick={() => setAsked(most * 8)}>
          Show more of the {number(nodes.length)}
        </button>
      )}
    </Panel>
  );
}
