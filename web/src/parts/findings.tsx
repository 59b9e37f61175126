import { Fragment, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { EvidenceLine, Finding, Host } from "../api";
import { fullId, periodsOf, withoutAddress } from "../findings";
import { counted, number, period, sentence, withLocalTimes } from "../format";
import { toneOf } from "../health";
import { useNavigation } from "../place";
import { Evidence } from "./evidence";
import { Panel, Sign } from "./frame";
import { AgentLink, HostLink } from "./hosts";

const MOST_SUBJECTS = 4;
const MOST_EPISODES = 12;
const MOST_SHOWN = 100;
const LONGEST_CHAIN = 100;
const GRAVITY = { critical: 0, warning: 1, info: 2 };

// Findings that differ only in their subject, and what followed from them.
interface FindingGroup {
  first: Finding;
  alike: Finding[];
  consequences: Finding[];
  gravity: number; // of its most severe member
}

// A fleet may have tens of thousands of findings, which are grouped again whenever the filter changes.
const groupKeys = new WeakMap<Finding, string>();

function groupKeyOf(finding: Finding): string {
  let key = groupKeys.get(finding);
  if (key === undefined) {
    const { id, code, severity, summary, action, statements } = finding;
    key = [id, code, severity, summary, action, statements].join("\n");
    groupKeys.set(finding, key);
  }
  return key;
}

// The most severe first.
function groupFindings(findings: Finding[]): FindingGroup[] {
  const byKey = new Map<string, Finding>();
  findings.forEach((finding) => byKey.set(finding.key, finding));
  // The bound keeps a cycle of causes from hanging the page.
  const rootOf = (finding: Finding, steps = 0): Finding => {
    const cause = byKey.get(finding.caused_by ?? "");
    if (!cause || steps >= LONGEST_CHAIN) {
      return finding;
    }
    return rootOf(cause, steps + 1);
  };
  const all = new Map<string, FindingGroup>();
  for (const finding of findings) {
    const root = rootOf(finding);
    let group = all.get(groupKeyOf(root));
    if (!group) {
      group = { first: root, alike: [], consequences: [], gravity: GRAVITY[root.severity] };
      all.set(groupKeyOf(root), group);
    }
    group.gravity = Math.min(group.gravity, GRAVITY[finding.severity]);
    if (root === finding) {
      group.alike.push(finding);
    } else {
      group.consequences.push(finding);
    }
  }
  return [...all.values()].sort((a, b) => a.gravity - b.gravity);
}

// The first distinct lines. `withHost` makes each say which host it is from.
function evidenceOf(members: Finding[], withHost: boolean): (EvidenceLine & { host?: string })[] {
  const distinct = new Map<string, EvidenceLine & { host?: string }>();
  for (const { evidence, host } of members) {
    for (const line of evidence) {
      const shown = withHost ? { ...line, host } : line;
      distinct.set(JSON.stringify(shown), shown);
      if (distinct.size >= MOST_SHOWN) {
        return [...distinct.values()];
      }
    }
  }
  return [...distinct.values()];
}

// A line for each distinct consequence. It names its subject only if that is not one of the group's own.
function describeConsequences({ alike, consequences }: FindingGroup, withHost: boolean): string[] {
  if (consequences.length === 0) {
    return [];
  }
  const placeOf = ({ host = "", subject }: Finding): string => `${host}\n${subject.text}`;
  const ownPlaces = new Set(alike.map(placeOf));
  const lines = new Set<string>();
  for (const other of consequences) {
    const isOwn = ownPlaces.has(placeOf(other));
    const who = [withHost && other.host, other.subject.text].filter(Boolean).join(" ");
    if (!isOwn && who) {
      lines.add(`${who}: ${other.summary}`);
    } else if (!isOwn || other.id !== "gpu.fell_off_bus") {
      // The summary of Xid 79 already says that its GPU fell off the bus.
      lines.add(other.summary);
    }
  }
  return [...lines];
}

// Findings that name neither a host nor a subject are left out.
function Subjects({ alike, withHost, most }: { alike: Finding[]; withHost: boolean; most: number }): JSX.Element {
  const named = alike.filter((finding) => finding.subject.text || (withHost && finding.host));
  if (named.length === 0) {
    return <>{alike[0]?.subject.kind === "workload" ? "The job" : "This node"}</>;
  }
  return (
    <>
      {named.slice(0, most).map(({ key, host, subject }, at) => (
        <Fragment key={key}>
          {at > 0 && ", "}
          {withHost && host && host !== named[at - 1]?.host && (
            <>
              <HostLink name={host} />
              {subject.text && " "}
            </>
          )}
          {named.length > 2 ? withoutAddress(subject.text) : subject.text}
        </Fragment>
      ))}
      {named.length > most && ` and ${number(named.length - most)} more`}
    </>
  );
}

// Each time that one of them held, up to the latest.
function Episodes({ alike, withHost }: { alike: Finding[]; withHost: boolean }): JSX.Element {
  const all = alike
    .flatMap((finding) => periodsOf(finding).map((one) => ({ finding, ...one })))
    .sort((a, b) => a.start - b.start);
  return (
    <ol class="episodes muted">
      {all.length > MOST_EPISODES && <li>{counted(all.length - MOST_EPISODES, "earlier time")}, and then:</li>}
      {all.slice(-MOST_EPISODES).map(({ finding, ...one }) => (
        <li key={`${finding.key}@${one.start}`}>
          {alike.length > 1 ? (
            <>
              <Subjects alike={[finding]} withHost={withHost} most={1} /> {period(one)}
            </>
          ) : (
            sentence(period(one))
          )}
        </li>
      ))}
    </ol>
  );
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
        <p>Without this problem the job would run at most {number(finding.gain_upper_bound, "", 1)} times as fast.</p>
      )}
      {finding.next_look && <p>Next: {finding.next_look}</p>}
    </>
  );
}

interface EntryProps {
  group: FindingGroup;
  agents?: Map<string | undefined, Host>; // by name, the hosts that have a page; absent if there is only one host
  open: boolean;
}

function Entry({ group, agents, open }: EntryProps): JSX.Element {
  const { first, alike, consequences } = group;
  const withHost = agents !== undefined;
  const members = alike.concat(consequences);
  const spansHosts = members.some((finding) => finding.host !== first.host);
  const follow = describeConsequences(group, spansHosts);
  const links = new Set<Host>();
  for (const { host } of members) {
    const agent = agents?.get(host);
    if (agent && links.size < MOST_SUBJECTS) {
      links.add(agent);
    }
  }
  const recurs = alike.some(({ episodes = [] }) => episodes.length > 1);
  const jobs = [...new Set(alike.filter((one) => one.subject.kind !== "workload").map((one) => one.workload))].filter(
    Boolean,
  );
  const when = [
    first.count > 1 && `${number(first.count)} times`,
    !recurs &&
      periodsOf(first)
        .map((one) => period(one))
        .join(),
    first.ended,
  ];
  return (
    <li class={`finding ${toneOf(first.severity)}`} data-id={first.id}>
      <div class="finding-head">
        <Sign tone={toneOf(first.severity)} />
        <b>
          <Subjects alike={alike} withHost={withHost} most={MOST_SUBJECTS} />
        </b>
        <code title={first.severity}>{fullId(first)}</code>
      </div>
      <p>{withLocalTimes(sentence(first.summary))}</p>
      {first.statements?.map(([label, text]) => (
        <p key={label}>
          <b>{label}</b> {text}
        </p>
      ))}
      {recurs && <Episodes alike={alike} withHost={withHost} />}
      {jobs.length > 0 && (
        <p class="muted">
          {jobs.length > 1 ? "Jobs" : "Job"}: {jobs.slice(0, MOST_SUBJECTS).join(", ")}
        </p>
      )}
      {follow.slice(0, MOST_SUBJECTS).map((text) => (
        <p key={text} class="muted">
          As a result: {withLocalTimes(text)}
        </p>
      ))}
      {follow.length > MOST_SUBJECTS && (
        <p class="muted">And {counted(follow.length - MOST_SUBJECTS, "more consequence")}</p>
      )}
      <p class="action">
        <b>{first.remedy_text}</b> {first.action}
      </p>
      {links.size > 0 && (
        <p class="agents">
          {[...links].map((host) => (
            <AgentLink key={host.name} host={host} />
          ))}
        </p>
      )}
      <details open={open}>
        <summary>Evidence</summary>
        {alike.length > MOST_SUBJECTS && (
          <p>
            On <Subjects alike={alike} withHost={withHost} most={MOST_SHOWN} />.
          </p>
        )}
        <Evidence lines={evidenceOf(members, spansHosts)} />
        {when.some(Boolean) && <p class="muted">{withLocalTimes(sentence(when.filter(Boolean).join(", ")))}</p>}
        <Reasoning finding={first} />
      </details>
    </li>
  );
}

// In a report and on paper all evidence is open; on the live page only the first. With `hosts`, each names its own.
export function Findings({
  findings,
  none,
  open = false,
  hosts,
}: {
  findings: Finding[];
  none: string;
  open?: boolean;
  hosts?: Host[];
}): JSX.Element {
  const { isPrinting } = useNavigation();
  const all = useMemo(() => groupFindings(findings), [findings]);
  const agents = useMemo(
    () => hosts && new Map(hosts.filter((host) => host.url).map((host) => [host.name, host])),
    [hosts],
  );
  const alarms = all.filter((group) => group.gravity < GRAVITY.info);
  const notes = all.filter((group) => group.gravity === GRAVITY.info);
  const list = (some: FindingGroup[]): JSX.Element => (
    <ul class="findings">
      {some.slice(0, MOST_SHOWN).map((group) => (
        <Entry key={group.first.key} group={group} agents={agents} open={open || isPrinting || group === alarms[0]} />
      ))}
      {some.length > MOST_SHOWN && (
        <li class="muted">And {number(some.length - MOST_SHOWN)} more, which the JSON report lists.</li>
      )}
    </ul>
  );
  return (
    <Panel title="Findings" aside={alarms.length > 0 && <span class="count">{alarms.length}</span>}>
      {alarms.length > 0 ? list(alarms) : <p class="muted">{none}</p>}
      {notes.length > 0 && (
        <details class="notes" open={isPrinting || (open && alarms.length === 0)}>
          <summary>{counted(notes.length, "note")} for information</summary>
          {list(notes)}
        </details>
      )}
    </Panel>
  );
}
