// What the list of findings and the charts' marks read alike from a finding.
import type { Finding, Mark, Verdict } from "./api";
import { counted, type Period, secondsOf } from "./format";

// "gpu.xid:79", or the id alone for a finding without a code.
export const fullId = ({ id, code }: Finding): string => [id, code].filter((part) => part !== undefined).join(":");

// It is about a job that loses time, and not about the node.
export const isOfJob = (id: string): boolean => /^(cause|job|serving)\./.test(id);

// "GPU 3" of "GPU 3 (0000:3b:00.0)".
export const withoutAddress = (subject: string): string => subject.replace(/ \(.*\)$/, "");

// The jobs that share a GPU are named together, as "job 7 + job 8".
export const namesJob = (workload: string, job: string): boolean =>
  workload === job || workload.split(" + ").includes(job);

// The name of its GPU's track: an index, or else what the input calls it.
export function gpuOf({ gpu, subject }: Finding): string | undefined {
  if (gpu !== undefined) {
    return String(gpu);
  }
  if (subject.kind === "gpu") {
    return subject.uuid;
  }
  return undefined;
}

// Each time that it held. Without episodes, that is once, from its start to its end.
export function periodsOf({ episodes, start, end, ended }: Finding): Period[] {
  let times = episodes ?? [];
  if (times.length === 0 && start) {
    times = [{ start, end: end ?? start, holds: !ended }];
  }
  return times.map((one) => ({
    start: secondsOf(one.start),
    end: secondsOf(one.end),
    holds: one.holds,
  }));
}

// One for each episode of an alarm, or of a fault that is over. A consequence has none of its own.
export function marksOf(findings: Finding[], withHost: boolean): Mark[] {
  return findings
    .filter((finding) => !finding.caused_by && (finding.severity !== "info" || (finding.ended && finding.episodes)))
    .flatMap((finding) =>
      periodsOf(finding).map((one) => ({
        key: finding.key,
        id: fullId(finding),
        severity: finding.severity,
        subject: finding.subject.text,
        host: withHost ? finding.host : undefined,
        gpu: gpuOf(finding) ?? null,
        summary: finding.summary,
        ...one,
      })),
    );
}

export const countAlarms = (findings: Finding[]): number =>
  findings.filter((finding) => finding.severity !== "info").length;

// `hidden` counts the alarms that the filters leave out.
export function noteOnHidden(hidden: number): string {
  if (hidden <= 0) {
    return "";
  }
  return `The filter hides ${counted(hidden, "finding")}.`;
}

export function textForNoFindings(verdict: Verdict, hidden: number): string {
  if (hidden > 0) {
    return "No finding matches the filter.";
  }
  return verdict === "unknown" ? "Nothing could be judged." : "Nothing needs attention.";
}
