// Applies the filters in the page's address to a node or a report.
import type { Entity, Finding, Mark } from "./api";
import { gpuOf, namesJob } from "./findings";
import { isChosen, type Place } from "./place";

// Parts of names, between commas or blanks. One in quotes must be the whole name.
export function hostMatcher(filter: string): (name?: string) => boolean {
  const parts = filter.toLowerCase().match(/"[^"]*"|[^\s,]+/g) ?? [];
  const matches = (name: string, part: string): boolean => {
    if (part.startsWith('"')) {
      return `"${name}"` === part;
    }
    return name.includes(part);
  };
  return (name = "") => parts.length === 0 || parts.some((part) => matches(name.toLowerCase(), part));
}

// The filter that matches only this host.
export const onlyHost = (name: string): string => `"${name}"`;

export interface Choice {
  job: string;
  hasHost: (host?: string) => boolean;
  hasGpu: (gpu: string, host?: string) => boolean;
}

// On one node's page. `ofJob` names the chosen job's GPUs.
export const choiceOnNode = (place: Place, ofJob: Set<string>): Choice => ({
  job: place.job,
  hasHost: () => true,
  hasGpu: (gpu) => isChosen(place, gpu) && (!place.job || ofJob.has(gpu)),
});

// In a report, a job filter also keeps only the hosts on which the job ran. `gpus` has an entry for each job that a GPU
// ran.
export function choiceInReport(place: Place, gpus: Entity[]): Choice {
  const matches = hostMatcher(place.host);
  const ofJob = gpus.filter((gpu) => namesJob(gpu.workload ?? "", place.job));
  const hosts = new Set(ofJob.map((gpu) => gpu.host ?? ""));
  const pairs = new Set(ofJob.map((gpu) => JSON.stringify([gpu.host ?? "", gpu.name])));
  return {
    job: place.job,
    hasHost: (host = "") => matches(host) && (!place.job || hosts.has(host)),
    hasGpu: (gpu, host = "") =>
      matches(host) && isChosen(place, gpu) && (!place.job || pairs.has(JSON.stringify([host, gpu]))),
  };
}

export function keepsFinding(choice: Choice, finding: Finding): boolean {
  const { host, workload } = finding;
  const gpu = gpuOf(finding);
  if (gpu !== undefined) {
    return choice.hasGpu(gpu, host);
  }
  // One without a host concerns all.
  return (!host || choice.hasHost(host)) && (!choice.job || !workload || namesJob(workload, choice.job));
}

export const keepsMark = (choice: Choice, mark: Mark): boolean =>
  mark.gpu === null || choice.hasGpu(String(mark.gpu), mark.host);
