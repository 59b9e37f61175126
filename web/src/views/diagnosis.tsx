import type { JSX } from "preact";
import type { Analysis, Report } from "../api";
import { hostMatcher } from "../choice";
import { countAlarms, textForNoFindings, noteOnHidden } from "../findings";
import { counted } from "../format";
import { byNeed } from "../health";
import { figuresOf, Summary } from "../parts/analysis_summary";
import { Filters } from "../parts/filters";
import { Findings } from "../parts/findings";
import { Figures, Panel } from "../parts/frame";
import { HostsLeftOut, severalHosts } from "../parts/hosts";
import { Topologies } from "../parts/topology";
import { Checks, VerdictBar } from "../parts/verdict";
import { useNavigation } from "../place";
import { ProfilePanels } from "../profile/profile_panels";

const MOST_HOSTS = 12;

function Measured({ report, chosen }: { report: Report; chosen: Report["hosts"] }): JSX.Element {
  const hosts = byNeed(chosen).filter((host) => host.measured.length > 0);
  return (
    <>
      <HostsLeftOut what="The measurements" shown={MOST_HOSTS} all={hosts.length} />
      {hosts.slice(0, MOST_HOSTS).map((host) => (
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

function scopeOf(report: Report | Analysis): string {
  if ("scope" in report) {
    return `${report.scope}.`;
  }
  const healthy = report.hosts.filter((host) => host.verdict === "healthy").length;
  if (report.hosts.length <= 1) {
    return "";
  }
  return `Healthy: ${healthy} of ${counted(report.hosts.length, "host")}.`;
}

// A report of doctor, or of the paste box. It is an analysis as well where its input has readings over time.
export function Diagnosis({ report }: { report: Report | Analysis }): JSX.Element {
  const { place } = useNavigation();
  const hosts = severalHosts(report);
  const matches = hostMatcher(hosts ? place.host : "");
  const chosen = report.hosts.filter((host) => matches(host.name));
  const findings = report.findings.filter((finding) => !finding.host || matches(finding.host));
  const hidden = countAlarms(report.findings) - countAlarms(findings);
  const analysis = "scope" in report && report;
  return (
    <>
      <VerdictBar
        verdict={report.verdict}
        summary={report.summary}
        hosts={hosts}
        note={`${scopeOf(report)} ${noteOnHidden(hidden)}`.trim()}
        layers={report.layers}
      />
      {analysis && <Figures figures={figuresOf(analysis)} />}
      {hosts && <Filters hosts={{ shown: chosen.length, all: hosts.length }} />}
      <div class="halves">
        <Findings findings={findings} none={textForNoFindings(report.verdict, hidden)} hosts={hosts} open />
        <div class="stack">
          {analysis && <Summary report={analysis} isFiltered={chosen.length < report.hosts.length} />}
          <Checks report={report} />
        </div>
      </div>
      {analysis && <ProfilePanels report={analysis} />}
      <Measured report={report} chosen={chosen} />
      <Topologies report={report} chosen={chosen} />
    </>
  );
}
