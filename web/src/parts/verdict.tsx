import type { JSX } from "preact";
import type { Host, Layer, Report } from "../api";
import { sentence, withLocalTimes } from "../format";
import { toneOf } from "../health";
import { Panel, Sign } from "./frame";
import { UnhealthyHosts } from "./hosts";

const MOST_INPUTS = 16;

const details = (layer: Layer): string =>
  [
    layer.checked && `Checked: ${layer.checked.join(", ")}.`,
    layer.not_checked && `Not checked: ${layer.not_checked.join("; ")}.`,
  ]
    .filter(Boolean)
    .join(" ");

function LayerList({ layers }: { layers: Layer[] }): JSX.Element {
  return (
    <ol class="ladder" aria-label="Layers, from the bottom up">
      {layers.map((layer) => (
        <li key={layer.name} class={toneOf(layer.status)} title={details(layer)} data-layer={layer.name}>
          <b>{layer.name}</b>
          <span>{layer.status}</span>
        </li>
      ))}
    </ol>
  );
}

interface VerdictProps {
  verdict: string;
  summary: string;
  note?: string;
  layers?: Layer[];
  hosts?: Host[]; // where there are several
}

export function VerdictBar({ verdict, summary, note, layers, hosts }: VerdictProps): JSX.Element {
  return (
    <section class={`verdict ${toneOf(verdict)}`} aria-label="Verdict">
      <Sign tone={toneOf(verdict)} />
      <div class="words">
        <strong role="status">{sentence(verdict)}</strong>
        <p>{withLocalTimes(sentence(summary))}</p>
        {hosts && <UnhealthyHosts hosts={hosts} />}
        {note && <p class="muted">{withLocalTimes(note)}</p>}
      </div>
      {layers && <LayerList layers={layers} />}
    </section>
  );
}

export function Checks({ report }: { report: Report }): JSX.Element {
  const inputs = [...report.inputs].sort((a, b) => Number(!a.shortfall) - Number(!b.shortfall));
  return (
    <Panel title="What was checked">
      <table class="checks">
        <tbody>
          {report.layers.map((layer) => (
            <tr key={layer.name}>
              <th scope="row">
                <Sign tone={toneOf(layer.status)} /> {layer.name}
              </th>
              <td>{details(layer) || "Not checked."}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {report.next && (
        <p>
          Next, for the {report.next.layer} layer: <code>{report.next.command}</code>
        </p>
      )}
      {inputs.slice(0, MOST_INPUTS).map((input) => (
        <p key={input.path} class="muted">
          {input.path}: {[input.formats.join(", "), input.shortfall].filter(Boolean).join("; ")}
        </p>
      ))}
      {inputs.length > MOST_INPUTS && (
        <p class="muted">And {inputs.length - MOST_INPUTS} more inputs, which the JSON report lists.</p>
      )}
    </Panel>
  );
}
