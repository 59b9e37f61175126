import type { JSX } from "preact";
import type { Span } from "../place";
import { panned, zoomed } from "./cursor";

interface Props {
  span: Span;
  show: (span?: Span) => void;
  longest?: number; // span, where it is not in seconds
}

export function ZoomButtons({ span, show, longest }: Props): JSX.Element {
  const buttons = [
    { label: "Earlier", sign: "‹", to: panned(span, -0.5) },
    { label: "Zoom out", sign: "−", to: zoomed(span, 2, 0.5, longest) },
    { label: "Zoom in, or drag across the charts", sign: "+", to: zoomed(span, 0.5, 0.5, longest) },
    { label: "Later", sign: "›", to: panned(span, 0.5) },
  ];
  return (
    <div class="segments">
      {buttons.map(({ label, sign, to }) => (
        <button key={sign} aria-label={label} title={label} onClick={() => show(to)}>
          {sign}
        </button>
      ))}
    </div>
  );
}
