import type { ComponentChildren, JSX } from "preact";
import { colourName, ROW_HEIGHT } from "./canvas";
import { SLICE_KINDS, type SliceKind } from "./data";

export interface Search {
  text: string;
  set: (text: string) => void;
}

export function SearchBox({ search, label }: { search: Search; label: string }): JSX.Element {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={search.text}
      onInput={(event) => search.set(event.currentTarget.value)}
    />
  );
}

export function Key({ kinds }: { kinds: SliceKind[] }): JSX.Element {
  return (
    <ul class="colour-key">
      {kinds.map((kind) => (
        <li key={kind}>
          <i class="swatch" style={{ background: `var(--${colourName(kind)})` }} /> {SLICE_KINDS[kind]}
        </li>
      ))}
    </ul>
  );
}

// Of what the pointer or the keys are on. It keeps its height, so that the picture below does not move.
export function Details({ name, children }: { name: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="pointed" aria-live="polite">
      <code>{name}</code>
      <span>{children}</span>
    </div>
  );
}

// `left` and `right` are shares of the width.
export function Outline({ row, left, right }: { row: number; left: number; right: number }): JSX.Element {
  const [from, to] = [Math.max(left, 0), Math.min(right, 1)];
  const style = { top: row * ROW_HEIGHT, height: ROW_HEIGHT, left: `${100 * from}%`, width: `${100 * (to - from)}%` };
  return <div class="outline" style={style} />;
}

// Runs what `keys` has for the key, unless it is a shortcut of the browser's. Returns whether it did.
export function runKey(event: KeyboardEvent, keys: Partial<Record<string, () => void>>): boolean {
  const act = keys[event.key];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) {
    return false;
  }
  event.preventDefault();
  act();
  // The place that the keys have moved to may be off the screen.
  const area = event.currentTarget as Element;
  if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    requestAnimationFrame(() => area.querySelector(".row-line, .outline")?.scrollIntoView({ block: "nearest" }));
  }
  return true;
}
