// A report in a file of its own.
import type { JSX } from "preact";
import type { Analysis, Saved } from "../api";
import { Header, Panel } from "../parts/frame";
import { Diagnosis } from "./diagnosis";
import { Explanation, ReportFilters } from "./explanation";
import { LiveFleet, SavedFleet } from "./fleet";

const MOST_FILES = 3;

// The job's command, or else the first of the files.
function nameOf({ command, inputs }: Analysis): string {
  let files = inputs
    .slice(0, MOST_FILES)
    .map((input) => input.path.split("/").at(-1))
    .join(", ");
  if (inputs.length > MOST_FILES) {
    files += ` and ${inputs.length - MOST_FILES} more`;
  }
  return command ?? files;
}

function titleOf({ saved }: Saved): string {
  switch (saved.kind) {
    case "doctor":
      if (saved.report.hosts.length === 1 && saved.report.hosts[0]?.name) {
        return `Diagnosis of ${saved.report.hosts[0].name}`;
      }
      return "Diagnosis";
    case "analysis":
      return `Analysis of ${nameOf(saved.report)}`;
    case "fleet":
      return "Fleet";
    case "comparison":
      return "Before and after";
  }
}

function Changes({ summary, rows }: { summary: string; rows: string[][] }): JSX.Element {
  return (
    <Panel title="What changed">
      <p class="lead">{summary}</p>
      <table class="numbers changes">
        <thead>
          <tr>
            <td />
            <th>Before</th>
            <th>After</th>
            <th>Change</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(([label, ...cells]) => (
            <tr key={label}>
              <th scope="row">{label}</th>
              {cells.map((cell, at) => (
                <td key={at}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Panel>
  );
}

export function SavedPage({ data }: { data: Saved }): JSX.Element {
  const { saved, timelines } = data;
  if (saved.kind === "fleet") {
    return saved.fleet ? <SavedFleet packed={saved.fleet} /> : <LiveFleet />;
  }
  return (
    <>
      <Header title={titleOf(data)} />
      <main class="stack">
        {saved.kind === "doctor" && <Diagnosis report={saved.report} />}
        {saved.kind === "analysis" && <Explanation report={saved.report} timeline={timelines[0]} isAlone />}
        {saved.kind === "comparison" && (
          <>
            <Changes summary={saved.summary} rows={saved.changes} />
            <ReportFilters reports={[saved.before, saved.after]} />
            <div class="halves">
              {[saved.before, saved.after].map((report, at) => (
                <div key={at} class="stack">
                  <h2 class="part">
                    {at === 0 ? "Before" : "After"}: {nameOf(report)}
                  </h2>
                  <Explanation report={report} timeline={timelines[at]} isAlone={false} />
                </div>
              ))}
            </div>
          </>
        )}
      </main>
      <footer>Made by gpusleuth {data.version}. Times are in this browser's zone.</footer>
    </>
  );
}
