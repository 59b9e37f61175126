// The live page's charts, which follow the present until a span is chosen.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { fetchJson, type Now, type Timeline } from "../api";
import { TimelineCharts } from "../charts/timeline";
import { ZoomButtons } from "../charts/zoom_buttons";
import { choiceOnNode, keepsMark } from "../choice";
import { Panel } from "../parts/frame";
import { type Place, type Span, useNavigation } from "../place";
import { type Polled, usePolling } from "../polling";

const RANGES = { "5m": 300, "15m": 900, "1h": 3600, "6h": 21600, "24h": 86400, "7d": 604800 };

function spanOf(place: Place, now: Now): Span {
  if (place.span) {
    return place.span;
  }
  if (now.replay && !place.last) {
    return { from: now.started, to: Math.max(now.replay.end, now.started + 10) };
  }
  return { from: now.time - (place.last ?? 900), to: now.time };
}

// Where times count from, in the replay of a log without dates.
export const zeroOf = (now: Now): number | undefined => (now.replay?.dated === false ? now.started : undefined);

export function useHistory(now: Now): Polled<Timeline> {
  const { place } = useNavigation();
  const span = spanOf(place, now);
  // Many lines are thin, and as many steps for each would only be slow.
  const steps = now.gpus.length > 16 ? 480 : 900;
  // In seconds. A span that is over is not fetched again.
  const pauseAfter = ({ step }: Timeline): number => {
    if (span.to < now.time - 10 || now.replay?.ended) {
      return Infinity;
    }
    return now.replay ? 1 : Math.max(step, 2);
  };
  return usePolling(
    JSON.stringify([place.span, place.last, now.started, now.replay?.ended]),
    () => fetchJson<Timeline>(`series?from=${span.from}&to=${span.to}&steps=${steps}`, 30000),
    pauseAfter,
  );
}

// On the job's GPUs: those that it has now, and those that it had in the span.
export function gpusOfJob(job: string, now: Now, timeline?: Timeline): Set<string> {
  const had = timeline?.tracks.filter((track) => track.jobs.some((run) => run.name === job)) ?? [];
  return new Set([...now.gpus.filter((gpu) => gpu.jobs.includes(job)), ...had].map((gpu) => gpu.name));
}

export function History({ now, history }: { now: Now; history: Polled<Timeline> }): JSX.Element {
  const { place, go } = useNavigation();
  const timeline = history.value;
  const ofJob = gpusOfJob(place.job, now, timeline);
  const choice = choiceOnNode(place, ofJob);
  const tracks = useMemo(
    () => timeline?.tracks.filter((track) => track.kind !== "gpu" || choice.hasGpu(track.name)) ?? [],
    [timeline, place, [...ofJob].join()],
  );
  const wanted = spanOf(place, now);
  // While it follows the present, the axis moves only with new readings, or its end would show a gap.
  let end = wanted.to;
  if (timeline && !place.span && (place.last ?? !now.replay)) {
    end = Math.min(timeline.start + timeline.size * timeline.step, end);
  }
  const span = { from: end - (wanted.to - wanted.from), to: end };
  const show = (chosen?: Span): void => go({ span: chosen });
  const isPressed = (seconds: number): boolean => !place.span && (place.last ?? (!now.replay && 900)) === seconds;
  const controls = (
    <div class="controls">
      <ZoomButtons span={span} show={show} />
      <div class="segments" role="group" aria-label="Time up to now">
        {Object.entries(RANGES).map(([label, seconds]) => (
          <button key={label} aria-pressed={isPressed(seconds)} onClick={() => go({ last: seconds, span: undefined })}>
            {label}
          </button>
        ))}
        {now.replay && (
          <button aria-pressed={!place.span && !place.last} onClick={() => go({ last: undefined, span: undefined })}>
            All
          </button>
        )}
      </div>
      {place.span && !now.replay && <button onClick={() => show()}>Back to now</button>}
    </div>
  );
  return (
    <Panel title="Over time" aside={controls}>
      {history.error && <p class="banner warn">The history could not be loaded: {history.error}</p>}
      {timeline ? (
        <TimelineCharts
          timeline={timeline}
          tracks={tracks}
          span={span}
          follows={!place.span && !now.replay?.ended}
          show={show}
          zero={zeroOf(now)}
          marks={now.marks.filter((mark) => keepsMark(choice, mark))}
        />
      ) : (
        <p class="muted empty">Loading…</p>
      )}
    </Panel>
  );
}
