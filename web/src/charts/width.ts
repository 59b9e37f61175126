import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useNavigation } from "../place";

// Paper cannot be measured, so the charts are drawn this wide and the style stretches them.
const PRINTED_WIDTH = 500;

export function useWidth(element: RefObject<HTMLElement>): number {
  const { isPrinting } = useNavigation();
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(Math.floor(element.current?.clientWidth ?? 0));
    const observer = new ResizeObserver(measure);
    observer.observe(element.current ?? document.body);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return isPrinting ? PRINTED_WIDTH : width;
}
