// What held once and no longer does, as far back as the agent's history reaches.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Mark } from "../api";
import { isOfJob } from "../findings";
import { counted, number, period, sentence, withLocalTimes } from "../format";
import { toneOf } from "../health";
import { type Span, useNavigation } from "../place";
import { Evidence } from "./evidence";
import { Panel, Sign } from "./frame";

const PAGE = 5;

function spanAround({ start, end }: Mark): Span {
  const margin = Math.max((end - start) / 4, 60);
  return { from: start - margin, to: end + margin };
}

function Entry({ mark, zero, open }: { mark: Mark; zero?: number; open: boolean }): JSX.Element {
  const { go } = useNavigation();
  const show = (): void => {
    go({ span: spanAround(mark) });
    document.querySelector(".lanes")?.scrollIntoView({ block: "nearest" });
  };
  return (
    <li class={`fault ${toneOf(mark.severity)}`} data-id={mark.id}>
      <div class="finding-head">
        <Sign tone={toneOf(mark.severity)} />
        <b>{mark.subject || (isOfJob(mark.id) ? "The job" : "This node")}</b>
        <code title={mark.severity}>{mark.id}</code>
      </div>
      <p>{withLocalTimes(sentence(mark.summary))}</p>
      <p class="muted">
        {sentence(period(mark, zero))}{" "}
        <button class="link" onClick={show}>
          Show in the charts
        </button>
      </p>
      {(mark.action ?? mark.evidence) && (
        <details open={open}>
          <summary>Evidence</summary>
          {!!mark.evidence?.length && <Evidence lines={mark.evidence} />}
          {mark.action && <p class="action">The advice at the time: {mark.action}</p>}
        </details>
      )}
    </li>
  );
}

// The latest first.
function List({ marks, zero }: { marks: Mark[]; zero?: number }): JSX.Element {
  const { isPrinting } = useNavigation();
  const [asked, setAsked] = useState(PAGE);
  const shown = [...marks].sort((a, b) => b.end - a.end).slice(0, isPrinting ? undefined : asked);
  return (
    <>
      <ul class="findings">
        {shown.map((mark, at) => (
          <Entry key={`${mark.key}@${mark.start}`} mark={mark} zero={zero} open={at === 0 || isPrinting} />
        ))}
      </ul>
      {marks.length > shown.length && (
        <button class="more" onClick={() => setAsked(asked * 8)}>
          Show more of the {number(marks.length)}
        </button>
      )}
    </>
  );
}

export const isEarlierFault = (mark: Mark): boolean => !mark.holds && !isOfJob(mark.id);

// Time that a job lost is no fault of the node, and is listed apart. `zero` is for a log without dates.
export function EarlierFaults({ marks, zero }: { marks: Mark[]; zero?: number }): JSX.Element | null {
  const { isPrinting } = useNavigation();
  const faults = marks.filter(isEarlierFault);
  const ofJobs = marks.filter((mark) => !mark.holds && isOfJob(mark.id));
  if (faults.length + ofJobs.length === 0) {
    return null;
  }
  return (
    <Panel title="Earlier faults" aside={<span class="count">{faults.length}</span>}>
      {faults.length > 0 && <List marks={faults} zero={zero} />}
      {ofJobs.length > 0 && (
        <details class="notes" open={isPrinting}>
          <summary>{counted(ofJobs.length, "earlier finding")} on jobs</summary>
          <List marks={ofJobs} zero={zero} />
        </details>
      )}
    </Panel>
  );
}
