import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Timeline } from "../api";
import { classes } from "../classes";
import { type Span, useNavigation } from "../place";
import { themeColour } from "./colours";
import type { Line } from "./chart_list";

// In pixels. The more rows there are, the thinner each is.
export function rowHeight(rows: number): number {
  if (rows <= 8) {
    return 16;
  }
  if (rows <= 16) {
    return 12;
  }
  return rows <= 64 ? 4 : 3;
}

// 101 colours, from idle to busy.
function ramp(): Uint8ClampedArray {
  const context = new OffscreenCanvas(101, 1).getContext("2d");
  if (!context) {
    return new Uint8ClampedArray(404);
  }
  const gradient = context.createLinearGradient(0, 0, 101, 0);
  ["heat-idle", "heat-half", "heat-busy"].forEach((name, at) => gradient.addColorStop(at / 2, themeColour(name)));
  context.fillStyle = gradient;
  context.fillRect(0, 0, 101, 1);
  return context.getImageData(0, 0, 101, 1).data;
}

interface Props {
  lines: Pick<Line, "values">[];
  timeline: Pick<Timeline, "start" | "step">;
  span: Span;
  width: number;
  label?: string;
  children?: ComponentChildren; // drawn over it
}

// A pixel for each row and column, which the style stretches. A gap stays clear, and shows the hatching behind.
export function HeatMap({ lines, timeline, span, width, label, children }: Props): JSX.Element {
  const { theme } = useNavigation();
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const colours = ramp();
    const image = new ImageData(width, lines.length);
    lines.forEach(({ values }, row) => {
      for (let x = 0; x < width; x++) {
        const time = span.from + ((x + 0.5) / width) * (span.to - span.from);
        const value = values[Math.floor((time - timeline.start) / timeline.step)];
        if (value != null) {
          const shade = 4 * Math.round(Math.min(Math.max(value, 0), 100));
          image.data.set(colours.subarray(shade, shade + 4), 4 * (row * width + x));
        }
      }
    });
    canvas.current?.getContext("2d")?.putImageData(image, 0, 0);
  }, [lines, timeline, span.from, span.to, width, theme]);
  const height = rowHeight(lines.length);
  return (
    <div class={classes("heat", height > 4 && "ruled")} style={{ "--row": `${height}px` }}>
      <canvas
        ref={canvas}
        width={width}
        height={lines.length}
        style={{ height: `${height * lines.length}px` }}
        role="img"
        aria-label={label ?? "Heat map of each GPU's utilisation over time"}
      />
      {children}
    </div>
  );
}
