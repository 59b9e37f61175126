import type { JSX } from "preact";
import type { Finding } from "../api";
import { fullId, withoutAddress } from "../findings";
import { counted, moment, number, sentence } from "../format";
import { toneOf } from "../health";
import { Panel, Sign } from "./frame";

const MOST_SUBJECTS = 4;
const MOST_SHOWN = 100;
const GRAVITY = { critical: 0, warning: 1, info: 2 };

// Findings that differ only in their subject, and what followed from them.
interface Family {
  first: Finding;
  alike: Finding[];
  consequences: Finding[];
}

function families(findings: Finding[]): Family[] {
  const byKey = new Map(findings.map((finding) => [finding.key, finding]));
  const rootOf = (finding: Finding, steps = 0): Finding => {
    const cause = byKey.get(finding.caused_by ?? "");
    return cause && steps < findings.length ? rootOf(cause, steps + 1) : finding;
  };
  const all = new Map<string, Family>();
  for (const finding of findings) {
    const root = rootOf(finding);
    const likeness = JSON.stringify([root.id, root.code, root.severity, root.summary, root.action]);
    const family = all.get(likeness) ?? { first: root, alike: [], consequences: [] };
    all.set(likeness, family);
    (root === finding ? family.alike : family.consequences).push(finding);
  }
  return [...all.values()].sort((a, b) => gravity(a) - gravity(b));
}

const gravity = (family: Family): number =>
  Math.min(...[family.first, ...family.consequences].map((finding) => GRAVITY[finding.severity]));

function subjects(alike: Finding[], withHost: boolean): string {
  const names = alike
    .map((finding, at) =>
      [
        withHost && finding.host !== alike[at - 1]?.host && finding.host,
        alike.length > 2 ? withoutAddress(finding.subject.text) : finding.subject.text,
      ]
        .filter(Boolean)
        .join(" "),
    )
    .filter(Boolean);
  const more = names.length - MOST_SUBJECTS;
  return names.slice(0, MOST_SUBJECTS).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

function Reasoning({ finding }: { finding: Finding }): JSX.Element {
  const steps = finding.path?.filter((step) => step.answer !== "unknown") ?? [];
  return (
    <>
      {steps.length > 0 && (
        <ol class="path">
          {steps.map((step) => (
            <li key={step.question} class={step.answer}>
              {sentence(step.question)}? <b>{step.answer}</b>{" "}
              {step.measured !== step.answer && <span class="muted">{step.measured}</span>}
            </li>
          ))}
        </ol>
      )}
      {finding.advice
        ?.filter((advice) => advice !== finding.action)
        .map((advice) => (
          <p key={advice}>{advice}</p>
        ))}
      {finding.gain_upper_bound && (
        <p>Without this it would be at most {number(finding.gain_upper_bound, "", 1)} times as fast.</p>
      )}
      {finding.next_look && <p>Next: {finding.next_look}</p>}
    </>
  );
}

function Evidence({ lines }: { lines: Finding["evidence"] }): JSX.Element {
  return (
    <ul class="evidence">
      {lines.map((line, at) => (
        <li key={at}>
          <span class="muted">{line.line ? `${line.source}:${line.line}` : line.source}</span> {line.text}
        </li>
      ))}
    </ul>
  );
}

function Entry({ family, withHost, open }: { family: Family; withHost: boolean; open: boolean }): JSX.Element {
  const { first, alike, consequences } = family;
  const evidence = [...alike, ...consequences].flatMap((finding) => finding.evidence);
  const distinct = [...new Map(evidence.map((line) => [JSON.stringify(line), line])).values()].slice(0, MOST_SHOWN);
  const isOfThese = (other: Finding): boolean =>
    alike.some((one) => one.subject.text === other.subject.text && one.host === other.host);
  const follow = [
    ...new Set(
      consequences
        // Xid 79 says so itself.
        .filter((other) => !(other.id === "gpu.fell_off_bus" && isOfThese(other)))
        .map((other) => (isOfThese(other) || !other.subject.text ? "" : `${other.subject.text}: `) + other.summary),
    ),
  ];
  const jobs = [...new Set(alike.map((one) => (one.subject.kind === "workload" ? undefined : one.workload)))].filter(
    Boolean,
  );
  const when = [
    first.count > 1 && `${number(first.count)} times`,
    first.start && `since ${moment(Date.parse(first.start) / 1000)}`,
    first.ended,
  ];
  return (
    <li class={`finding ${toneOf(first.severity)}`} data-id={first.id}>
      <div class="finding-head">
        <Sign tone={toneOf(first.severity)} />
        <b>{subjects(alike, withHost) || (first.subject.kind === "workload" ? "The job" : "This node")}</b>
        <code title={first.severity}>{fullId(first)}</code>
      </div>
      <p>{sentence(first.summary)}</p>
      {jobs.length > 0 && (
        <p class="muted">
          {jobs.length > 1 ? "Jobs" : "Job"}: {jobs.slice(0, MOST_SUBJECTS).join(", ")}
        </p>
      )}
      {follow.slice(0, MOST_SUBJECTS).map((text) => (
        <p key={text} class="muted">
          Hence {text}
        </p>
      ))}
      {follow.length > MOST_SUBJECTS && (
        <p class="muted">And {counted(follow.length - MOST_SUBJECTS, "more consequence")}</p>
      )}
      <p class="action">
        <b>{first.remedy_text}</b> {first.action}
      </p>
      <details open={open}>
        <summary>Evidence</summary>
        <Evidence lines={distinct} />
        {when.some(Boolean) && <p class="muted">{sentence(when.filter(Boolean).join(", "))}</p>}
        <Reasoning finding={first} />
      </details>
    </li>
  );
}

// In a report all evidence is open; on the live page only the first.
export function Findings({
  findings,
  none,
  open = false,
  ofFleet = false,
}: {
  findings: Finding[];
  none: string;
  open?: boolean;
  ofFleet?: boolean;
}): JSX.Element {
  const all = families(findings);
  const alarms = all.filter((family) => gravity(family) < GRAVITY.info);
  const notes = all.filter((family) => !alarms.includes(family));
  const withHost = ofFleet || new Set(findings.map((finding) => finding.host)).size > 1;
  const list = (some: Family[]): JSX.Element => (
    <ul class="findings">
      {some.slice(0, MOST_SHOWN).map((family) => (
        <Entry key={family.first.key} family={family} withHost={withHost} open={open || family === alarms[0]} />
      ))}
      {some.length > MOST_SHOWN && (
        <li class="muted">And {some.length - MOST_SHOWN} more, which the JSON report lists.</li>
      )}
    </ul>
  );
  return (
    <Panel title="Findings" aside={alarms.length > 0 && <span class="count">{alarms.length}</span>}>
      {alarms.length > 0 ? list(alarms) : <p class="muted">{none}</p>}
      {notes.length > 0 && (
        <details class="notes" open={open && alarms.length === 0}>
          <summary>{counted(notes.length, "note")} for information</summary>
          {list(notes)}
        </details>
      )}
    </Panel>
  );
}
