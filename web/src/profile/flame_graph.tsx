// Time by stack, with the callers above.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useWidth } from "../charts/width";
import { Panel } from "../parts/frame";
import { useNavigation } from "../place";
import { DIMMED, Painter, ROW_HEIGHT } from "./canvas";
import type { FlameData } from "./data";
import { type Box, type Frame, layOut, matchedTime, type Measure, readFrames, withoutLibraries } from "./flame_tree";
import { Details, Key, Outline, runKey, type Search, SearchBox } from "./parts";
import { matchesOf, formatShare, shortTime } from "./words";

const NARROWEST_BOX = 1;
const IDLE_MARK_HEIGHT = 4;

function draw(
  painter: Painter,
  rows: Box[][],
  width: number,
  data: FlameData,
  measure: Measure,
  matches?: boolean[],
): void {
  const { context, colours } = painter;
  for (const { frame, depth, ...box } of rows.flat()) {
    const [name = "", isUsers = false] = data.names[frame.name] ?? [];
    const [left, top] = [box.left * width, depth * ROW_HEIGHT];
    const length = Math.max(box.width * width - 1, 0.5);
    context.globalAlpha = matches && !matches[frame.name] ? DIMMED : 1;
    context.fillStyle = isUsers ? colours.user : colours.library;
    context.fillRect(left, top, length, ROW_HEIGHT - 1);
    context.fillStyle = colours["not computing"];
    const markTop = top + ROW_HEIGHT - 1 - IDLE_MARK_HEIGHT;
    context.fillRect(left, markTop, (length * frame.idle) / frame[measure], IDLE_MARK_HEIGHT);
    painter.label(name, isUsers, left, top - 1, length);
  }
}

function describe(frame: Frame, root: Frame): string {
  const time = `${shortTime(frame.time)}, ${formatShare(frame.time / root.time)} of the time.`;
  // Without a GPU nothing is marked, nor is it in processes such as a loader's workers.
  if (root.idle === 0) {
    return time;
  }
  if (frame.idle === 0) {
    return `${time} The GPU computed throughout.`;
  }
  const idle = `${time} The GPU did not compute for ${formatShare(frame.idle / frame.time)} of it`;
  if (frame === root) {
    return `${idle}.`;
  }
  return `${idle}, which is ${formatShare(frame.idle / root.idle)} of all such time.`;
}

interface GraphProps {
  data: FlameData;
  root: Frame;
  measure: Measure;
  search: string;
}

function Graph({ data, root, measure, search }: GraphProps): JSX.Element {
  const { theme } = useNavigation();
  const area = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(area);
  const [top, setTop] = useState(root);
  const [pointed, setPointed] = useState<Frame>();
  const rows = useMemo(() => layOut(top, measure, NARROWEST_BOX / width), [top, measure, width]);
  const matches = useMemo(() => matchesOf(data.names, search), [data, search]);
  const matched = useMemo(() => matches && matchedTime(root, measure, matches), [root, measure, matches]);
  const height = rows.length * ROW_HEIGHT;
  useLayoutEffect(() => {
    if (canvas.current) {
      draw(new Painter(canvas.current, width, height), rows, width, data, measure, matches);
    }
  }, [rows, matches, theme]);

  const boxes = useMemo(() => new Map(rows.flat().map((box) => [box.frame, box])), [rows]);
  const outlined = pointed && boxes.get(pointed);
  const frame = outlined?.frame ?? top;
  const depth = boxes.get(frame)?.depth ?? 0;
  const frameAt = ({ offsetX, offsetY }: MouseEvent): Frame | undefined =>
    rows[Math.floor(offsetY / ROW_HEIGHT)]?.find(
      (box) => offsetX >= box.left * width && offsetX < (box.left + box.width) * width,
    )?.frame;
  const beside = (step: number): Frame | undefined => {
    const row = rows[depth] ?? [];
    return row[row.findIndex((box) => box.frame === frame) + step]?.frame;
  };
  const keys = {
    ArrowUp: () => setPointed(frame.parent ?? frame),
    ArrowDown: () => setPointed(rows[depth + 1]?.find((box) => box.frame.parent === frame)?.frame ?? frame),
    ArrowLeft: () => setPointed(beside(-1) ?? frame),
    ArrowRight: () => setPointed(beside(1) ?? frame),
    Enter: () => setTop(frame),
    Escape: () => setTop(root),
    "0": () => setTop(root),
  };
  return (
    <div>
      <div class="stays">
        <Details name={data.names[frame.name]?.[0] ?? ""}>{describe(frame, root)}</Details>
        <div class="controls under">
          <Key kinds={data.has_gpu ? ["user", "library", "not computing"] : ["user", "library"]} />
          {matched !== undefined && (
            <b class="matched">
              {matched > 0 ? `The search matches ${formatShare(matched / root[measure])}.` : "Nothing matches."}
            </b>
          )}
          {top !== root && (
            <button class="link" onClick={() => setTop(root)}>
              Whole graph
            </button>
          )}
        </div>
      </div>
      <div
        ref={area}
        class="flame"
        tabIndex={0}
        role="application"
        aria-label="Flame graph. The arrow keys move between frames, Enter zooms in, and Escape zooms out."
        onKeyDown={(event) => runKey(event, keys)}
      >
        <canvas
          ref={canvas}
          style={{ height }}
          onMouseMove={(event) => setPointed(frameAt(event))}
          onMouseLeave={() => setPointed(undefined)}
          onClick={(event) => setTop(frameAt(event) ?? top)}
        />
        {outlined && <Outline row={outlined.depth} left={outlined.left} right={outlined.left + outlined.width} />}
      </div>
    </div>
  );
}

export function FlameGraph({ data, search }: { data: FlameData; search: Search }): JSX.Element {
  const roots = useMemo(() => readFrames(data), [data]);
  const [chosen, setChosen] = useState(0);
  const [onlyIdle, setOnlyIdle] = useState(false);
  const [onlyUsers, setOnlyUsers] = useState(false);
  const root = useMemo(() => {
    const whole = roots[chosen];
    if (whole && onlyUsers) {
      return withoutLibraries(whole, data.names);
    }
    return whole;
  }, [roots, chosen, onlyUsers]);
  const hasUsers = useMemo(() => data.names.some(([, isUsers]) => isUsers), [data]);
  const measure = onlyIdle ? "idle" : "time";
  return (
    <Panel title="Flame graph" aside={<SearchBox search={search} label="Search the frames" />}>
      <div class="controls">
        {roots.length > 1 && (
          <div class="segments">
            {roots.map(({ name }, at) => (
              <button key={at} aria-pressed={at === chosen} onClick={() => setChosen(at)}>
                {data.names[name]?.[0]}
              </button>
            ))}
          </div>
        )}
        {data.has_gpu && (
          <button aria-pressed={onlyIdle} onClick={() => setOnlyIdle(!onlyIdle)}>
            Only while the GPU does not compute
          </button>
        )}
        {hasUsers && (
          <button aria-pressed={onlyUsers} onClick={() => setOnlyUsers(!onlyUsers)}>
            Only your code
          </button>
        )}
      </div>
      {root && root[measure] > 0 ? (
        // The key starts it anew, since a zoom is of one tree.
        <Graph key={[chosen, onlyIdle, onlyUsers].join()} {...{ data, root, measure }} search={search.text} />
      ) : (
        <p class="muted">No time in these stacks is marked.</p>
      )}
      <p class="muted small">
        {data.is_sampled ? "From stacks that were sampled during the run." : "From the trace."} Times are summed over
        the processes. {data.has_gpu && "A wide frame costs no time as long as the GPU computes meanwhile. "}Click a
        frame to zoom.
      </p>
    </Panel>
  );
}
