// The GPUs' activities over time, with the host's stacks beneath.
import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { panned, useCursor, zoomed } from "../charts/cursor";
import { shareOf, type Tick, TimeAxis } from "../charts/time_axis";
import { useWidth } from "../charts/width";
import { ZoomButtons } from "../charts/zoom_buttons";
import { counted, number } from "../format";
import { Panel } from "../parts/frame";
import { type Span, toggled } from "../place";
import { ROW_HEIGHT } from "./canvas";
import { type RankData, SLICE_KINDS, type SliceKind, type TimelineData, type TrackData } from "./data";
import { Details, Key, Outline, runKey, type Search, SearchBox } from "./parts";
import { rowsOf, type Slice } from "./slices";
import { TrackCanvas } from "./track_canvas";
import { formatShare, matchesOf, shortTime, unitFor } from "./words";

const RANKS_AT_A_TIME = 8;
const MOST_OPEN_THREADS = 4;
// With more rows than this, the GPUs would hide the stacks if they stayed in sight.
const MOST_STAYING_ROWS = 8;
const SHORTEST_SPAN = 200;
const TICK_ROOM = 100;
const POINTER_REACH = 2;

function ticksOf(span: Span, width: number): Tick[] {
  const least = ((span.to - span.from) * TICK_ROOM) / Math.max(width, TICK_ROOM);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const [size, unit] = unitFor(span.to);
  const decimals = Math.max(Math.ceil(Math.log10(size / step)), 0);
  const first = Math.ceil(span.from / step);
  return Array.from({ length: Math.floor(span.to / step) - first + 1 }, (_, at) => {
    const time = (first + at) * step;
    return { time, label: number(time / size, unit, decimals) };
  });
}

// The nearest span inside the trace.
function within({ from, to }: Span, end: number): Span {
  const length = Math.min(Math.max(to - from, SHORTEST_SPAN), end);
  const start = Math.min(Math.max((from + to - length) / 2, 0), end - length);
  return { from: start, to: start + length };
}

function describe({ start, end, events, covered }: Slice, kind: SliceKind): string {
  const time = `${shortTime(end - start)}, from ${shortTime(start)}`;
  if (events === 1) {
    return `${SLICE_KINDS[kind]}: ${time}.`;
  }
  return `The longest of ${counted(events, "event")} that fill ${formatShare(covered / (end - start))} of ${time}.`;
}

interface TrackView {
  track: TrackData;
  title: string;
  isThread: boolean;
}

function viewsOf(ranks: RankData[], chosen: number): TrackView[] {
  const views = (rank: RankData, isThread: boolean): TrackView[] =>
    (isThread ? rank.threads : rank.gpu_tracks).map((track) => {
      const parts = [ranks.length > 1 && rank.title, track.owner, track.kind];
      return { track, isThread, title: parts.filter(Boolean).join(", ") };
    });
  const first = chosen - (chosen % RANKS_AT_A_TIME);
  return [
    ...ranks.slice(first, first + RANKS_AT_A_TIME).flatMap((rank) => views(rank, false)),
    ...ranks.slice(chosen, chosen + 1).flatMap((rank) => views(rank, true)),
  ];
}

interface TrackListProps {
  data: TimelineData;
  rank: number; // its place in data.ranks
  span: Span;
  show: (span?: Span) => void;
  search: string;
}

function TrackList({ data, rank, span, show, search }: TrackListProps): JSX.Element {
  const area = useRef<HTMLDivElement>(null);
  const width = useWidth(area);
  const views = useMemo(() => viewsOf(data.ranks, rank), [data, rank]);
  const [gpus, threads] = [views.filter((view) => !view.isThread), views.filter((view) => view.isThread)];
  const [closed, setClosed] = useState(() =>
    threads.filter(
      ({ track }, at) => at >= MOST_OPEN_THREADS || (at > 0 && track.kind === "other thread" && track.rows.length > 1),
    ),
  );
  const matches = useMemo(() => matchesOf(data.names, search), [data, search]);
  const [cursor, handlers] = useCursor(area, span, show, Infinity);
  const rows = views
    .filter((view) => !closed.includes(view))
    .flatMap((view) => view.track.rows.map((_, row) => ({ view, row })));
  const [place, setPlace] = useState(0); // in `rows`
  const pointed = rows[place];
  const length = span.to - span.from;
  const slice =
    cursor &&
    pointed &&
    rowsOf(pointed.view.track)[pointed.row]?.near(span.from + cursor.share * length, (POINTER_REACH * length) / width);
  const [name, kind] = (slice && data.names[slice.name]) ?? [];

  const keys = {
    ArrowUp: () => setPlace(Math.max(Math.min(place, rows.length) - 1, 0)),
    ArrowDown: () => setPlace(Math.min(place + 1, rows.length - 1)),
    Enter: () => slice && show(zoomed({ from: slice.start, to: slice.end }, 1.2, 0.5, Infinity)),
  };
  const onWheel = (event: WheelEvent): void => {
    // A pinch on a touchpad comes with Ctrl too. The wheel alone scrolls the page.
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      show(zoomed(span, 2 ** Math.min(Math.max(event.deltaY / 100, -1), 1), cursor?.share, Infinity));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      event.preventDefault();
      show(panned(span, (event.deltaX || event.deltaY) / width));
    }
  };
  const draw = (view: TrackView, at: number): JSX.Element => {
    const isOpen = !closed.includes(view);
    const toggle = (): void => setClosed(toggled(closed, view));
    const point = ({ offsetY }: PointerEvent): void =>
      setPlace(rows.findIndex((one) => one.view === view && one.row === Math.floor(offsetY / ROW_HEIGHT)));
    return (
      <div key={at} class="lane" data-lane={view.title}>
        <div class="lane-head" title={view.title}>
          {view.isThread ? (
            <button aria-expanded={isOpen} onClick={toggle}>
              {view.title}
            </button>
          ) : (
            <bdi>{view.title}</bdi>
          )}
        </div>
        {isOpen && (
          <div class="lane-body" onPointerMove={point} onPointerDown={point}>
            <TrackCanvas track={view.track} names={data.names} {...{ span, width, matches }} />
            {cursor && pointed?.view === view && (
              <div class="row-line" style={{ top: (pointed.row + 1) * ROW_HEIGHT }} />
            )}
            {slice && pointed.view === view && (
              <Outline row={pointed.row} left={shareOf(span, slice.start)} right={shareOf(span, slice.end)} />
            )}
          </div>
        )}
      </div>
    );
  };
  const doGpusStay = rows.filter(({ view }) => !view.isThread).length <= MOST_STAYING_ROWS;
  const dragged = cursor?.dragged ?? cursor?.share ?? 0;
  return (
    <div
      class="lanes trace"
      tabIndex={0}
      role="application"
      aria-label="Timeline. The arrow keys move the cursor, plus and minus zoom, Enter zooms to an event, and 0 goes back."
      {...handlers}
      onWheel={onWheel}
      onKeyDown={(event) => {
        // A thread's button has keys of its own.
        if (event.target === event.currentTarget && !runKey(event, keys)) {
          handlers.onKeyDown?.(event);
        }
      }}
    >
      <div class="stays">
        <Details name={name ?? `${shortTime(length)} are shown, from ${shortTime(span.from)}.`}>
          {slice && kind ? describe(slice, kind) : "Point at an event, or move there with the arrow keys."}
        </Details>
        <div class="above-lanes">
          <TimeAxis ticks={ticksOf(span, width)} span={span} />
        </div>
        {doGpusStay && gpus.map(draw)}
      </div>
      {!doGpusStay && <div>{gpus.map(draw)}</div>}
      <div class="threads">{threads.map(draw)}</div>
      <div class="overlay" ref={area}>
        {cursor && (
          <>
            <div class="cursor" style={{ left: `${100 * cursor.share}%` }} />
            <div
              class="selection"
              style={{
                left: `${100 * Math.min(dragged, cursor.share)}%`,
                width: `${100 * Math.abs(dragged - cursor.share)}%`,
              }}
            />
          </>
        )}
      </div>
    </div>
  );
}

function notesOn({ ranks, grain, shares_clock }: TimelineData, rank: number): string[] {
  const leftOut = ranks[rank]?.events_left_out ?? 0;
  return [
    "Drag across it, or turn the wheel with Ctrl, to zoom. A pale stretch is partly empty.",
    ranks.length > RANKS_AT_A_TIME && `The GPUs of ${RANKS_AT_A_TIME} ranks are shown at a time.`,
    !shares_clock && "The traces do not overlap in time, so each starts at 0.",
    grain > 0 &&
      `To keep this small, neighbouring events under ${shortTime(grain)} are joined. --perfetto writes each.`,
    leftOut > 0 && `${counted(leftOut, "event")} of further threads or rows did not fit. --perfetto writes them.`,
  ].filter((note) => note !== false);
}

interface Props {
  data: TimelineData;
  search: Search;
  suspect?: number; // the rank whose stacks are shown first
}

export function TraceTimeline({ data, search, suspect }: Props): JSX.Element {
  const [rank, setRank] = useState(() =>
    Math.max(
      data.ranks.findIndex((one) => one.rank === suspect),
      0,
    ),
  );
  const [chosen, setChosen] = useState<Span>();
  const span = chosen ?? data.first_view;
  const show = (wanted?: Span): void => setChosen(wanted && within(wanted, data.end));
  const kinds = useMemo(() => {
    const used = new Set(data.names.map(([, kind]) => kind));
    return (Object.keys(SLICE_KINDS) as SliceKind[]).filter((kind) => used.has(kind));
  }, [data]);
  return (
    <Panel title="Timeline" aside={<SearchBox search={search} label="Search the events" />}>
      <div class="controls">
        <ZoomButtons span={span} show={show} longest={Infinity} />
        {data.ranks.length > 1 && (
          <select
            aria-label="Whose stacks"
            value={rank}
            onChange={(event) => setRank(Number(event.currentTarget.value))}
          >
            {data.ranks.map(({ title }, at) => (
              <option key={at} value={at}>
                Stacks of {title}
              </option>
            ))}
          </select>
        )}
        {chosen && <button onClick={() => show()}>First view</button>}
      </div>
      <Key kinds={kinds} />
      <TrackList key={rank} {...{ data, rank, span, show }} search={search.text} />
      <p class="muted small">{notesOn(data, rank).join(" ")}</p>
    </Panel>
  );
}
