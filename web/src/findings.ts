// What the list of findings and the charts' marks read alike from a finding.
import type { Finding, Verdict } from "./api";

export const fullId = ({ id, code }: Finding): string => (code === undefined ? id : `${id}:${code}`);

// It is about a job that loses time, and not about the node.
export const isOfJob = (id: string): boolean => /^(cause|job)\./.test(id);

// "GPU 3" of "GPU 3 (0000:3b:00.0)".
export const withoutAddress = (subject: string): string => subject.replace(/ \(.*\)$/, "");

// The jobs that share a GPU are named together, as "job 7 + job 8".
export const namesJob = (workload: string, job: string): boolean =>
  workload === job || workload.split(" + ").includes(job);

export const inPlaceOfFindings = (verdict: Verdict): string =>
  verdict === "unknown" ? "Nothing could be judged." : "Nothing needs attention.";
