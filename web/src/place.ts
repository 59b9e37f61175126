// What is being looked at. It lives in the URL, so that a link or the Back button brings it back.
import { createContext } from "preact";
import { useContext, useEffect, useLayoutEffect, useState } from "preact/hooks";

export interface Span {
  from: number;
  to: number;
}

export interface Place {
  view: "node" | "paste";
  gpus: string[];
  job: string;
  host: string; // a filter, where there are several
  last?: number; // seconds up to now
  span?: Span; // in place of that
  theme?: "light" | "dark";
}

export interface Navigation {
  place: Place;
  theme: "light" | "dark"; // light on paper
  isPrinting: boolean;
  go: (change: Partial<Place>, replace?: boolean) => void;
}

const LONGEST_SPAN = 400 * 86400;

function readPlace(): Place {
  const query = new URLSearchParams(location.hash.slice(1));
  const read = (name: string): number => Number(query.get(name) ?? NaN);
  const isSpan = (seconds: number): boolean => seconds > 0 && seconds <= LONGEST_SPAN;
  const theme = query.get("theme");
  const place: Place = {
    view: query.get("view") === "paste" ? "paste" : "node",
    gpus: (query.get("gpu") ?? "").split(",").filter(Boolean),
    job: query.get("job") ?? "",
    host: query.get("host") ?? "",
  };
  if (isSpan(read("last"))) {
    place.last = read("last");
  }
  if (isSpan(read("to") - read("from"))) {
    place.span = { from: read("from"), to: read("to") };
  }
  if (theme === "light" || theme === "dark") {
    place.theme = theme;
  }
  return place;
}

export function linkTo(place: Place): string {
  const pairs = {
    view: place.view !== "node" && place.view,
    gpu: place.gpus.join(","),
    job: place.job,
    host: place.host,
    last: !place.span && place.last,
    from: place.span && Math.floor(place.span.from),
    to: place.span && Math.ceil(place.span.to),
    theme: place.theme,
  };
  const given = Object.entries(pairs).filter(([, value]) => value !== undefined && value !== "" && value !== false);
  return `#${new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString().replaceAll("%2C", ",")}`;
}

function useIsPrinting(): boolean {
  const [isPrinting, setIsPrinting] = useState(false);
  useLayoutEffect(() => {
    const update = (event: Event): void => setIsPrinting(event.type === "beforeprint");
    const events = ["beforeprint", "afterprint"];
    events.forEach((name) => addEventListener(name, update));
    return () => events.forEach((name) => removeEventListener(name, update));
  }, []);
  return isPrinting;
}

export function useRootNavigation(): Navigation {
  const [darkness] = useState(() => matchMedia("(prefers-color-scheme: dark)"));
  const [place, setPlace] = useState(readPlace);
  const isPrinting = useIsPrinting();
  useEffect(() => {
    const update = (): void => setPlace(readPlace());
    addEventListener("hashchange", update);
    darkness.addEventListener("change", update);
    return () => {
      removeEventListener("hashchange", update);
      darkness.removeEventListener("change", update);
    };
  }, [darkness]);
  const go = (change: Partial<Place>, replace = false): void => {
    // Setting the hash would scroll to the top whenever it becomes empty.
    const link = linkTo({ ...readPlace(), ...change });
    if (replace) {
      history.replaceState(null, "", link);
    } else {
      history.pushState(null, "", link);
    }
    setPlace(readPlace());
  };
  const onScreen = place.theme ?? (darkness.matches ? "dark" : "light");
  return { place, theme: isPrinting ? "light" : onScreen, isPrinting, go };
}

export const NavigationContext = createContext<Navigation>({
  place: readPlace(),
  theme: "light",
  isPrinting: false,
  go: () => undefined,
});

export const useNavigation = (): Navigation => useContext(NavigationContext);

// A GPU's instances are chosen with it.
export const isChosen = (place: Place, gpu: string): boolean =>
  place.gpus.length === 0 || place.gpus.includes(gpu) || place.gpus.includes(gpu.split(".")[0] ?? "");

export function toggled<T>(items: T[], item: T): T[] {
  if (items.includes(item)) {
    return items.filter((other) => other !== item);
  }
  return [...items, item];
}
