import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { type Span, useNavigation } from "../place";
import type { Chart } from "./chart_list";

const HEIGHT = 62;
const MOST_BOLD_LINES = 16;

function roundUp(value: number, unit = 1): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value / unit, 1e-9)));
  return unit * power * ([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((factor) => unit * power * factor >= value) ?? 10);
}

function rangeOf(chart: Chart, times: number[], span: Span): [number, number] {
  let [low, high] = [Infinity, 0];
  for (const { values } of chart.lines) {
    values.forEach((value, at) => {
      const time = times[at] ?? NaN;
      if (value !== null && time >= span.from && time <= span.to) {
        [low, high] = [Math.min(low, value), Math.max(high, value)];
      }
    });
  }
  if (chart.floats && low <= high) {
    return [Math.floor((low - 2) / 10) * 10, Math.ceil((high + 2) / 10) * 10];
  }
  return [0, chart.top ?? roundUp(Math.max(high, chart.unit ?? 1), chart.unit)];
}

// A reading between two gaps has no line to lie on.
const lonePoints: uPlot.Series.Points.Filter = (plot, series) => {
  const values = Array.from(plot.data[series] ?? []);
  return [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);
};

interface Props {
  chart: Chart;
  times: number[];
  span: Span;
  width: number;
}

export function LineChart({ chart, times, span, width }: Props): JSX.Element {
  const { theme } = useNavigation();
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const bounds = useRef({ span, range: [0, 1] as [number, number] });
  const shape = JSON.stringify(chart.lines.map((line) => [line.label, line.colour]));

  useLayoutEffect(() => {
    const isCrowded = chart.lines.length > MOST_BOLD_LINES;
    const series = chart.lines.map(({ colour }): uPlot.Series => {
      const points = { show: false, filter: lonePoints, size: 3, fill: colour };
      // The two hex digits after a colour are its opacity.
      if (isCrowded) {
        return { stroke: `${colour}90`, width: 1, points };
      }
      if (chart.lines.length <= 3 && !chart.floats) {
        return { stroke: colour, fill: `${colour}1f`, width: 1.25, points };
      }
      return { stroke: colour, width: 1.25, points };
    });
    const options: uPlot.Options = {
      width,
      height: HEIGHT,
      padding: [5, 0, 3, 0],
      cursor: { show: false },
      legend: { show: false },
      axes: [{ show: false }, { show: false }],
      scales: {
        x: { time: false, range: () => [bounds.current.span.from, bounds.current.span.to] },
        y: { range: () => bounds.current.range },
      },
      series: [{}, ...series],
    };
    const made = new uPlot(options, undefined, holder.current ?? undefined);
    plot.current = made;
    return () => made.destroy();
  }, [shape, width, theme]);

  const top = useRef<HTMLSpanElement>(null);
  const bottom = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const range = rangeOf(chart, times, span);
    bounds.current = { span, range };
    top.current?.replaceChildren(chart.format(range[1]));
    bottom.current?.replaceChildren();
    if (range[0] !== 0) {
      bottom.current?.append(chart.format(range[0]));
    }
    plot.current?.setData([times, ...chart.lines.map((line) => line.values)]);
  }, [chart, times, span.from, span.to, width, theme]);

  return (
    <>
      <div ref={holder} role="img" aria-label={`${chart.title} over time`} />
      <span class="bound high" ref={top} />
      <span class="bound low" ref={bottom} />
    </>
  );
}
