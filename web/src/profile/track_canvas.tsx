// The rows of one track. The work of drawing depends on the pixels, and hardly on the number of events.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { type Span, useNavigation } from "../place";
import { DIMMED, Painter, ROW_HEIGHT } from "./canvas";
import type { TimelineData, TrackData } from "./data";
import { type Row, rowsOf } from "./slices";

// So that a single short event stays in sight. Not for the gaps between kernels, which a busy GPU has everywhere.
const FAINTEST = 0.15;
const NARROWEST_WITH_EDGE = 4;

type Names = TimelineData["names"];

// A pixel for each row and column, as strong as the share of its time that events cover.
function shade(painter: Painter, rows: Row[], span: Span, names: Names): OffscreenCanvas {
  const columns = painter.context.canvas.width;
  const image = new ImageData(columns, rows.length);
  const pixels = new DataView(image.data.buffer);
  const colours = new Map(Object.entries(painter.colours).map(([kind, hex]) => [kind, parseInt(hex.slice(1), 16)]));
  const step = (span.to - span.from) / columns;
  rows.forEach((row, y) => {
    let first = row.firstEndingAfter(span.from);
    let before = row.coveredUntil(span.from, first);
    for (let x = 0; x < columns; x++) {
      const end = span.from + (x + 1) * step;
      if (row.startOf(first) >= end) {
        continue;
      }
      const next = row.firstEndingAfter(end, first);
      const until = row.coveredUntil(end, next);
      const kind = names[row.nameOf(first)]?.[1] ?? "";
      const colour = colours.get(kind) ?? 0;
      const strength = Math.min(Math.max((until - before) / step, kind === "not computing" ? 0 : FAINTEST), 1);
      pixels.setUint32(4 * (y * columns + x), 256 * colour + Math.round(255 * strength));
      first = next;
      before = until;
    }
  });
  const shades = new OffscreenCanvas(columns, rows.length);
  shades.getContext("2d")?.putImageData(image, 0, 0);
  return shades;
}

function labelRow(painter: Painter, row: Row, top: number, span: Span, width: number, names: Names): void {
  const scale = width / (span.to - span.from);
  for (let at = row.firstEndingAfter(span.from); row.startOf(at) < span.to;) {
    const left = Math.max((row.startOf(at) - span.from) * scale, 0);
    const right = Math.min((row.endOf(at) - span.from) * scale, width);
    if (right - left < NARROWEST_WITH_EDGE) {
      // No wide slice ends before then.
      at = row.firstEndingAfter(row.endOf(at) + (NARROWEST_WITH_EDGE - 1) / scale, at + 1);
      continue;
    }
    const [name = "", kind] = names[row.nameOf(at)] ?? [];
    // A line parts it from a slice that follows at once.
    if ((row.startOf(at + 1) - row.endOf(at)) * scale < 1) {
      painter.context.clearRect(Math.round(right) - 1, top, 1, ROW_HEIGHT);
    }
    const { events } = row.slice(at++);
    if (kind !== "not computing") {
      painter.label(events > 1 ? `${events} events` : name, kind === "user" && events === 1, left, top, right - left);
    }
  }
}

function draw(painter: Painter, rows: Row[], span: Span, width: number, names: Names): void {
  const { context } = painter;
  context.imageSmoothingEnabled = false;
  context.drawImage(shade(painter, rows, span, names), 0, 0, width, rows.length * ROW_HEIGHT);
  rows.forEach((row, at) => {
    context.clearRect(0, (at + 1) * ROW_HEIGHT - 1, width, 1);
    labelRow(painter, row, at * ROW_HEIGHT, span, width, names);
  });
}

interface Props {
  track: TrackData;
  names: Names;
  span: Span;
  width: number;
  matches?: boolean[]; // by name; the others are dimmed
}

export function TrackCanvas({ track, names, span, width, matches }: Props): JSX.Element {
  const { theme } = useNavigation();
  const canvas = useRef<HTMLCanvasElement>(null);
  const found = useMemo(() => matches && rowsOf(track).map((row) => row.filter(matches)), [track, matches]);
  const height = track.rows.length * ROW_HEIGHT;
  useLayoutEffect(() => {
    if (!canvas.current || width === 0) {
      return;
    }
    const painter = new Painter(canvas.current, width, height);
    // The gaps are what a search is compared with.
    painter.context.globalAlpha = found && track.kind !== "not computing" ? DIMMED : 1;
    draw(painter, rowsOf(track), span, width, names);
    if (found) {
      painter.context.globalAlpha = 1;
      draw(painter, found, span, width, names);
    }
  }, [track, span, width, found, theme]);
  return <canvas ref={canvas} style={{ height }} />;
}
