// The flame graph's frames, and where each is drawn.
import { type FlameData, NumberReader } from "./data";

// Times are in nanoseconds, and include all that the frame calls.
export interface Frame {
  name: number; // its place in FlameData.names
  parent?: Frame;
  children: Frame[];
  time: number;
  idle: number; // the part in which the GPU did not compute
}

export type Measure = "time" | "idle";

// The roots.
export function readFrames(data: FlameData): Frame[] {
  const frames: Frame[] = [];
  for (const reader = new NumberReader(data.nodes); !reader.isDone;) {
    const parent = frames[reader.next() - 1]; // 0 stands for none
    const frame = { parent, name: reader.next(), time: reader.next(), idle: reader.next(), children: [] };
    parent?.children.push(frame);
    frames.push(frame);
  }
  for (const { parent, time, idle } of [...frames].reverse()) {
    if (parent) {
      parent.time += time;
      parent.idle += idle;
    }
  }
  return frames.filter((frame) => !frame.parent);
}

// The same tree with only the user's frames, and the calls with which the stacks leave the user's code for good.
export function withoutLibraries(root: Frame, names: FlameData["names"]): Frame {
  const isUsers = (frame: Frame): boolean => names[frame.name]?.[1] ?? false;
  const nearestUsers = (frame: Frame): Frame[] => {
    if (isUsers(frame)) {
      return [frame];
    }
    return frame.children.flatMap(nearestUsers);
  };
  const keptUnder = (frame: Frame): Frame[] =>
    frame.children.flatMap((child) => {
      const users = nearestUsers(child);
      if (users.length > 0) {
        return users;
      }
      return [{ ...child, children: [] }];
    });
  const join = (alike: Frame[], name: number, parent?: Frame): Frame => {
    const joined: Frame = { name, parent, children: [], time: 0, idle: 0 };
    const byName = new Map<number, Frame[]>();
    for (const frame of alike) {
      joined.time += frame.time;
      joined.idle += frame.idle;
      for (const child of keptUnder(frame)) {
        const group = byName.get(child.name) ?? [];
        byName.set(child.name, group);
        group.push(child);
      }
    }
    joined.children = Array.from(byName, ([childName, group]) => join(group, childName, joined));
    return joined;
  };
  return join([root], root.name);
}

// Its left edge and its width are shares of the graph's width.
export interface Box {
  frame: Frame;
  depth: number;
  left: number;
  width: number;
}

// For each depth, its boxes from left to right. `top` and its callers fill the width, and the widest callee is first.
export function layOut(top: Frame, measure: Measure, narrowest: number): Box[][] {
  const rows: Box[][] = [];
  const add = (frame: Frame, depth: number, left: number, width: number): void => {
    (rows[depth] ??= []).push({ frame, depth, left, width });
  };
  const callers: Frame[] = [];
  for (let caller = top.parent; caller; caller = caller.parent) {
    callers.unshift(caller);
  }
  callers.forEach((caller, depth) => add(caller, depth, 0, 1));
  const widthOf = (frame: Frame): number => frame[measure] / top[measure];
  const addCallees = (frame: Frame, depth: number, left: number): void => {
    const shown = frame.children.filter((child) => widthOf(child) >= narrowest);
    for (const child of shown.sort((a, b) => b[measure] - a[measure])) {
      add(child, depth, left, widthOf(child));
      addCallees(child, depth + 1, left);
      left += widthOf(child);
    }
  };
  add(top, callers.length, 0, 1);
  addCallees(top, callers.length + 1, 0);
  return rows;
}

// The time under frames that match, in which a recursion counts once.
export function matchedTime(frame: Frame, measure: Measure, matches: boolean[]): number {
  if (matches[frame.name]) {
    return frame[measure];
  }
  return frame.children.reduce((sum, child) => sum + matchedTime(child, measure, matches), 0);
}
