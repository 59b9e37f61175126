import type { JSX } from "preact";
import type { Report } from "../api";
import { inPlaceOfFindings } from "../findings";
import { Findings } from "../parts/findings";
import { Panel } from "../parts/frame";
import { Topologies } from "../parts/topology";
import { Checks, VerdictBar } from "../parts/verdict";

const MOST_HOSTS = 12;

function Measured({ report }: { report: Report }): JSX.Element {
  const hosts = report.hosts.filter((host) => host.measured.length > 0).slice(0, MOST_HOSTS);
  return (
    <>
      {hosts.map((host) => (
        <Panel key={host.name} title={report.hosts.length > 1 && host.name ? `Measured on ${host.name}` : "Measured"}>
          <table class="checks measured">
            <tbody>
              {host.measured.map(([test, figures]) => (
                <tr key={test}>
                  <th scope="row">{test}</th>
                  <td>{figures}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </Panel>
      ))}
    </>
  );
}

// A report of doctor.
export function Diagnosis({ report }: { report: Report }): JSX.Element {
  const hosts = report.hosts.filter((host) => host.name).map((host) => `${host.name ?? ""}: ${host.verdict}`);
  const note =
    hosts.slice(0, MOST_HOSTS).join(", ") +
    (hosts.length > MOST_HOSTS ? ` and ${hosts.length - MOST_HOSTS} more hosts` : "");
  return (
    <>
      <VerdictBar
        verdict={report.verdict}
        summary={report.summary}
        note={hosts.length > 1 ? note : ""}
        layers={report.layers}
      />
      <div class="halves">
        <Findings findings={report.findings} none={inPlaceOfFindings(report.verdict)} open />
        <Checks report={report} />
      </div>
      <Measured report={report} />
      <Topologies report={report} />
    </>
  );
}
