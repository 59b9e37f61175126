// One cursor for all lanes, by pointer and by keyboard. Dragging zooms.
import type { HTMLAttributes, RefObject } from "preact";
import { useState } from "preact/hooks";
import type { Span } from "../place";

const SHORTEST_SPAN = 10;
const LONGEST_SPAN = 365 * 86400;
const SHORTEST_DRAG = 0.01;

export interface Cursor {
  share: number; // of the width
  lane?: string; // under the pointer
  dragged?: number; // from this share
}

export function zoomed(span: Span, factor: number, share = 0.5, longest = LONGEST_SPAN): Span {
  const length = Math.min(Math.max((span.to - span.from) * factor, SHORTEST_SPAN), longest);
  const pivot = span.from + share * (span.to - span.from);
  return { from: pivot - share * length, to: pivot + (1 - share) * length };
}

export function panned(span: Span, share: number): Span {
  const shift = share * (span.to - span.from);
  return { from: span.from + shift, to: span.to + shift };
}

const clamped = (share: number): number => Math.min(Math.max(share, 0), 1);

export function useCursor(
  area: RefObject<HTMLElement>,
  span: Span,
  show: (span?: Span) => void,
  longest = LONGEST_SPAN,
): [Cursor | undefined, HTMLAttributes<HTMLDivElement>] {
  const [cursor, setCursor] = useState<Cursor>();
  const at = (event: PointerEvent): Cursor => {
    const { left = 0, width = 1 } = area.current?.getBoundingClientRect() ?? {};
    const lane = (event.target as Element).closest<HTMLElement>("[data-lane]")?.dataset.lane;
    return { share: clamped((event.clientX - left) / width), lane };
  };
  const share = cursor?.share ?? 0.5;
  const move = (direction: number, far: boolean): void => {
    if (far) {
      show(panned(span, direction * 0.5));
    } else {
      setCursor({ share: clamped(share + direction * 0.01) });
    }
  };
  const keys: Partial<Record<string, (far: boolean) => void>> = {
    ArrowLeft: (far) => move(-1, far),
    ArrowRight: (far) => move(1, far),
    "+": () => show(zoomed(span, 0.5, share, longest)),
    "=": () => show(zoomed(span, 0.5, share, longest)),
    "-": () => show(zoomed(span, 2, share, longest)),
    "0": () => show(),
    Escape: () => setCursor(undefined),
  };
  return [
    cursor,
    {
      onPointerMove: (event) => setCursor((old) => ({ ...at(event), dragged: old?.dragged })),
      onPointerDown: (event) => {
        if (event.button === 0 && !(event.target as Element).closest("button, .lane-head")) {
          setCursor({ ...at(event), dragged: at(event).share });
          event.currentTarget.setPointerCapture(event.pointerId);
        }
      },
      onPointerUp: (event) => {
        const to = at(event).share;
        const from = cursor?.dragged ?? to;
        if (Math.abs(to - from) >= SHORTEST_DRAG) {
          const start = span.from + Math.min(from, to) * (span.to - span.from);
          show(zoomed({ from: start, to: start + Math.abs(to - from) * (span.to - span.from) }, 1, 0.5, longest));
        }
        setCursor(at(event));
      },
      // A finger that is lifted leaves the cursor where it was.
      onPointerLeave: (event) => setCursor((old) => (event.pointerType === "touch" ? old : undefined)),
      onPointerCancel: () => setCursor(undefined),
      onBlur: () => setCursor(undefined),
      onDblClick: () => show(),
      onKeyDown: (event) => {
        const act = keys[event.key];
        if (act && !event.ctrlKey && !event.metaKey && !event.altKey) {
          event.preventDefault();
          act(event.shiftKey);
        }
      },
    },
  ];
}
