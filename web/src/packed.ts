// A fleet's nodes and findings arrive packed by key, since most of their values repeat. docs/fleet.md has the format.
import type { Finding, Fleet, FleetNode, PackedFleet, PackedList } from "./api";

// Equal values become one shared object, so the result must not be changed.
function unpack({ size, columns }: PackedList): unknown[] {
  const items = Array.from({ length: size }, (): Record<string, unknown> => ({}));
  for (const [key, { values, picks }] of Object.entries(columns)) {
    picks.forEach((pick, at) => {
      const item = items[at];
      if (item && pick > 0) {
        item[key] = values[pick - 1];
      }
    });
  }
  return items;
}

export const unpackFleet = (fleet: PackedFleet): Fleet => ({
  ...fleet,
  nodes: unpack(fleet.nodes) as FleetNode[],
  findings: unpack(fleet.findings) as Finding[],
});
