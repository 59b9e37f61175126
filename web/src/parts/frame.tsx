// The building blocks of every view: the header, a panel, a sign of health, and a row of figures.
import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import { classes } from "../classes";
import type { Tone } from "../health";
import { useNavigation } from "../place";

export function Header({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  const { theme, go } = useNavigation();
  const other = theme === "dark" ? "light" : "dark";
  useEffect(() => {
    document.title = [title, "gpusleuth"].filter(Boolean).join(" · ");
  }, [title]);
  return (
    <header class="top">
      <span class="brand">
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <circle cx="10.5" cy="10.5" r="8" />
          <path d="M16.5 16.5 22 22M5.5 11h2.3l1.6-3.6 2.3 6.4 1.5-2.8h2.3" />
        </svg>
        gpusleuth
      </span>
      <h1>{title}</h1>
      {children}
      <button
        class="icon"
        aria-label={`Switch to the ${other} theme`}
        title={`Switch to the ${other} theme`}
        onClick={() => go({ theme: other })}
      >
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <circle cx="12" cy="12" r="8" />
          <path class="filled" d="M12 4a8 8 0 0 1 0 16z" />
        </svg>
      </button>
    </header>
  );
}

interface PanelProps {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, aside, children }: PanelProps): JSX.Element {
  return (
    <section class="panel" aria-label={title}>
      <div class="panel-head">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

const SIGNS: Record<Tone, string> = {
  good: "M4.6 8.3 7 10.7l4.4-5",
  warn: "M8 4.2v4.6M8 11.6v.1",
  bad: "m5.3 5.3 5.4 5.4m0-5.4-5.4 5.4",
  none: "M5 8h6",
};

// Colour alone would say nothing to some readers.
export function Sign({ tone }: { tone: Tone }): JSX.Element {
  return (
    <svg class={`sign ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <circle cx="8" cy="8" r="8" />
      <path d={SIGNS[tone]} />
    </svg>
  );
}

export interface Figure {
  label: string;
  value: string;
  note?: string | false;
  tone?: Tone | false;
}

export function Figures({ figures }: { figures: Figure[] }): JSX.Element {
  return (
    <dl class="figures">
      {figures.map(({ label, value, note, tone }) => (
        <div key={label} class={classes("figure", tone)}>
          <dt>
            {label}
            {tone && <Sign tone={tone} />}
          </dt>
          <dd class="value">{value}</dd>
          <dd class="note">{note}</dd>
        </div>
      ))}
    </dl>
  );
}
