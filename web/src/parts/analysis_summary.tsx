// What an analysis says beside its findings.
import type { JSX } from "preact";
import type { Analysis } from "../api";
import { dollars, duration, number, percent, withLocalTimes } from "../format";
import { shortTime } from "../profile/words";
import { type Figure, Panel } from "./frame";

const IN_PROFILE_PANEL = ["GPU", "Kernels", "Lost"];

// With a `job`, the money is that job's. A bill has no rows by host or GPU, so under a filter the rest says what it covers.
export function figuresOf(report: Analysis, job = "", isFiltered = false): Figure[] {
  const { seconds, utilization, speed } = report;
  const ofJob = report.cost?.jobs?.find((row) => row.workload === job);
  const cost = ofJob ?? report.cost;
  let whose = "";
  if (ofJob) {
    whose = ` of ${job}`;
  } else if (isFiltered) {
    whose = " of all GPUs";
  }
  const figures: (Figure | false | undefined)[] = [
    { label: "Time", value: report.profile && seconds < 10 ? shortTime(1e9 * seconds) : duration(seconds) },
    utilization !== undefined && {
      label: "Utilisation",
      value: percent(utilization),
      note: `of ${isFiltered ? "all" : "the"} GPUs in use`,
    },
    speed && { label: "Steps a second", value: number(speed.steps_per_second, "", 2) },
    cost && {
      label: `GPU-hours${whose}`,
      value: number(cost.gpu_hours, "", 2),
      note: `${percent((100 * cost.wasted_gpu_hours) / cost.gpu_hours)} wasted`,
    },
    cost?.spent !== undefined && {
      label: `Cost${whose}`,
      value: dollars(cost.spent),
      note: `${dollars(cost.wasted)} wasted`,
    },
    cost?.monthly_wasted !== undefined && {
      label: `Waste${whose} in a month`,
      value: dollars(cost.monthly_wasted),
      note: "at the mean rate",
    },
  ];
  return figures.filter((figure) => !!figure);
}

export function Summary({
  report,
  isFiltered = false,
}: {
  report: Analysis;
  isFiltered?: boolean;
}): JSX.Element | null {
  const statements = report.statements.filter(([label]) => !IN_PROFILE_PANEL.includes(label));
  if (statements.length === 0) {
    return null;
  }
  return (
    <Panel title="In sum" aside={isFiltered && <span class="muted">of everything, without the filter</span>}>
      {statements.map(([label, text]) => (
        <p key={text}>
          <b>{label}.</b> {withLocalTimes(text)}
        </p>
      ))}
    </Panel>
  );
}
