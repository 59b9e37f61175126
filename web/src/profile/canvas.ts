// What the flame graph and the timeline draw alike. Lengths are in CSS pixels.
import { themeColour } from "../charts/colours";
import { SLICE_KINDS, type SliceKind } from "./data";
import { labelOf } from "./words";

export const ROW_HEIGHT = 17;
export const DIMMED = 0.25;

const FONT = "11px ui-monospace, SFMono-Regular, Menlo, Consolas, monospace";
const PADDING = 3;
const FEWEST_LETTERS = 3;
// Browsers draw nothing on a canvas that is taller.
const TALLEST_CANVAS = 16000;

export const colourName = (kind: SliceKind): string => `slice-${kind.replace(" ", "-")}`;

// A cleared canvas of this size, as sharp as the screen, with the theme's colours.
export class Painter {
  readonly context: CanvasRenderingContext2D;
  readonly colours: Record<SliceKind, string>;
  private readonly textColour = themeColour("text");
  private readonly letterWidth: number;

  constructor(canvas: HTMLCanvasElement, width: number, height: number) {
    const scale = Math.min(devicePixelRatio, 2, TALLEST_CANVAS / height);
    canvas.width = Math.max(Math.round(width * scale), 1);
    canvas.height = Math.max(Math.round(height * scale), 1);
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
    this.context.scale(scale, scale);
    this.context.font = FONT;
    this.letterWidth = this.context.measureText("m").width;
    const kinds = Object.keys(SLICE_KINDS) as SliceKind[];
    this.colours = Object.fromEntries(kinds.map((kind) => [kind, themeColour(colourName(kind))])) as Painter["colours"];
  }

  // As much of the name as fits. The user's own frames are bold, since colour alone would say nothing to some readers.
  label(name: string, isUsers: boolean, left: number, top: number, width: number): void {
    const room = Math.floor((width - 2 * PADDING) / this.letterWidth);
    if (room < FEWEST_LETTERS) {
      return;
    }
    let label = labelOf(name);
    if (label.length > room) {
      label = `${label.slice(0, room - 1)}…`;
    }
    const { context } = this;
    context.fillStyle = this.textColour;
    if (isUsers) {
      context.font = `bold ${FONT}`;
    }
    context.fillText(label, left + PADDING, top + 11.5);
    if (isUsers) {
      context.font = FONT;
    }
  }
}
