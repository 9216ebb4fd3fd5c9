// A flame graph, with its root at the top: drawing, zooming, and moving about by keyboard.

import { nameText, namePlace } from "page/data.js";
import { box, button, element, figures, fill, hideTooltip, showTooltip, span } from "page/dom.js";
import { shorten } from "page/format.js";
import { matchingFrames } from "page/frames.js";
import { openFunction, remember, state } from "page/state.js";
import { MONO, ScrollingCanvas, colour } from "page/scrolling-canvas.js";

/** @typedef {import("page/frames.js").Frame} Frame */
/** @typedef {{frame: Frame, x: number, width: number}} Placed */
/**
 * @typedef {object} FlameStyle
 * @property {string} label
 * @property {(frame: Frame) => [colour: string, opacity: number]} paint
 * @property {(frame: Frame) => [string, string][]} figures
 * @property {(frame: Frame) => string} [prefix] goes before the name in a box
 */

const ROW = 20;
const NARROWEST = 0.4;
const PADDING = 4;
const READABLE_WIDTH = 40;
const KEYS = "Arrow keys move, Enter zooms in, Escape zooms out, N goes to the next match.";

export class Flame {
  /** @type {Placed[][]} by depth */
  #rows = [];
  /** @type {Uint8Array | null} */
  #matches = null;
  /** @type {Generator<Frame> | null} those that the reader has yet to visit */
  #remaining = null;
  /** @type {Frame | undefined} */
  #hovered;
  #root;
  #style;
  #zoomed;
  #cursor;
  #area;
  #status = element("div", { class: "flame-status", "aria-live": "polite" });

  /** Called when the reader zooms. @type {(path: number[]) => void} */
  onZoom = () => {};

  /** @param {Frame} root @param {FlameStyle} style */
  constructor(root, style) {
    this.#root = root;
    this.#zoomed = this.#cursor = root.follow(state.zoom.split(".").filter(Boolean).map(Number));
    this.#style = style;
    const opensWithSearch = state.search !== "";
    this.#area = new ScrollingCanvas(
      `${style.label}. ${KEYS}`,
      () => {
        const isFirst = this.#rows.length === 0;
        this.#arrange();
        if (isFirst && opensWithSearch && !this.#zoomed.parent) this.nextMatch();
        else this.#moveCursor(this.#cursor);
      },
      (context) => this.#paint(context),
    );
    const { canvas } = this.#area;
    canvas.addEventListener("pointermove", (event) => this.#hover(event));
    canvas.addEventListener("pointerleave", () => this.#hover());
    canvas.addEventListener("click", (event) => this.#zoomByReader(this.#frameAt(event)));
    canvas.addEventListener("keydown", (event) => this.#press(event));
    this.element = box("flame", this.#area.element, this.#status);
    this.#describeCursor();
  }

  /** @param {Uint8Array | null} matches by name */
  highlight(matches) {
    this.#matches = matches;
    this.#remaining = null;
    this.#area.repaint();
  }

  /** Goes to the next widest match, and zooms in if it is too narrow to read. */
  nextMatch() {
    if (!this.#matches) return;
    let match = this.#remaining?.next().value;
    if (!match) {
      this.#remaining = matchingFrames(this.#root, this.#matches);
      match = this.#remaining.next().value;
    }
    if (!match) return;
    const widest = (match.values[0] * this.#area.width) / READABLE_WIDTH;
    let around = match;
    while (around.parent && around.parent.values[0] <= widest) around = around.parent;
    if (around !== this.#zoomed) this.#zoomByReader(around);
    this.#moveCursor(match);
    this.#area.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {number[]} path */
  zoom(path) {
    this.#zoomed = this.#root.follow(path);
    this.#arrange();
    this.#moveCursor(this.#zoomed);
  }

  /** @param {Frame | null | undefined} frame */
  #zoomByReader(frame) {
    if (!frame) return;
    hideTooltip();
    this.zoom(frame.path);
    remember({ zoom: frame.path.join(".") });
    this.onZoom(frame.path);
  }

  #arrange() {
    const { width } = this.#area;
    const scale = width / this.#zoomed.values[0];
    this.#rows = [[{ frame: this.#zoomed, x: 0, width }]];
    for (let frame = this.#zoomed.parent; frame; frame = frame.parent)
      this.#rows.unshift([{ frame, x: 0, width }]);
    for (;;) {
      const row = this.#rows[this.#rows.length - 1].flatMap((placed) => place(placed, scale));
      if (row.length === 0) break;
      this.#rows.push(row);
    }
    this.#area.setContentHeight(this.#rows.length * ROW);
  }

  /** @param {CanvasRenderingContext2D} context */
  #paint(context) {
    const { top, height } = this.#area;
    context.font = `11.5px ${MONO}`;
    const letter = context.measureText("m").width;
    context.translate(0, -top);
    for (const row of this.#rows.slice(Math.floor(top / ROW), Math.ceil((top + height) / ROW)))
      for (const placed of row) this.#paintFrame(context, placed, letter);
  }

  /** @param {CanvasRenderingContext2D} context @param {Placed} placed @param {number} letter */
  #paintFrame(context, { frame, x, width }, letter) {
    const y = frame.depth * ROW;
    const found = this.#matches?.[frame.name];
    const faded = frame.depth < this.#zoomed.depth || (this.#matches && !found);
    const [shade, opacity] = found ? ["found", 1] : this.#style.paint(frame);
    context.fillStyle = colour(shade);
    context.globalAlpha = opacity * (faded && !found ? 0.35 : 1);
    context.beginPath();
    context.roundRect(x, y, width > 3 ? width - 1 : width, ROW - 1, width > 8 ? 2 : 0);
    context.fill();
    context.globalAlpha = 1;
    if (frame === this.#hovered || (frame === this.#cursor && (found || this.#area.hasKeyboard))) {
      context.strokeStyle = colour("text");
      context.lineWidth = 1.5;
      context.strokeRect(x + 0.75, y + 0.75, Math.max(1, width - 2.5), ROW - 2.5);
    }
    const room = Math.floor((width - 2 * PADDING) / letter);
    if (room < 3) return;
    const prefix = room > 14 ? (this.#style.prefix?.(frame) ?? "") : "";
    const text = prefix + shorten(nameText(frame.name), room - prefix.length);
    context.fillStyle = colour(found ? "on-found" : faded ? "muted" : "text");
    context.fillText(text, x + PADDING, y + ROW / 2, width - PADDING);
  }

  /** @param {MouseEvent} event */
  #frameAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#area.top) / ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + Math.max(1, width))?.frame;
  }

  /** @param {MouseEvent} [event] */
  #hover(event) {
    const frame = event && this.#frameAt(event);
    if (frame !== this.#hovered) this.#area.repaint();
    this.#hovered = frame;
    this.#area.canvas.style.cursor = frame ? "pointer" : "";
    if (!frame) return hideTooltip();
    const title = box("name", shorten(nameText(frame.name), 400));
    showTooltip(
      event,
      title,
      box("muted", namePlace(frame.name)),
      figures(this.#style.figures(frame)),
    );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const cursor = this.#cursor;
    const frames = (/** @type {number} */ depth) =>
      this.#rows[depth]?.map(({ frame }) => frame) ?? [];
    const row = frames(cursor.depth);
    const below = frames(cursor.depth + 1).filter((frame) => frame.parent === cursor);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.#moveCursor(cursor.parent),
      ArrowDown: () => this.#moveCursor(below.sort((a, b) => b.values[0] - a.values[0])[0]),
      ArrowLeft: () => this.#moveCursor(row[row.indexOf(cursor) - 1]),
      ArrowRight: () => this.#moveCursor(row[row.indexOf(cursor) + 1]),
      Enter: () => this.#zoomByReader(cursor),
      n: () => this.nextMatch(),
      Escape: () => this.#zoomByReader(this.#root),
    };
    if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {Frame | null | undefined} frame */
  #moveCursor(frame) {
    if (!frame) return;
    this.#cursor = frame;
    this.#area.reveal(frame.depth * ROW, (frame.depth + 2) * ROW);
    this.#area.repaint();
    this.#describeCursor();
  }

  #describeCursor() {
    const { name, parent } = this.#cursor;
    fill(
      this.#status,
      span("name clip", nameText(name)),
      figures(this.#style.figures(this.#cursor)),
      parent && button("Callers and callees", () => openFunction(name)),
      this.#zoomed.parent && button("Reset zoom", () => this.#zoomByReader(this.#root)),
    );
  }
}

/** The children of a box that are wide enough to see. @param {Placed} parent @param {number} scale */
function place({ frame: parent, x }, scale) {
  /** @type {Placed[]} */
  const placed = [];
  for (const frame of parent.children) {
    const width = frame.values[0] * scale;
    if (width >= NARROWEST) placed.push({ frame, x, width });
    x += width;
  }
  return placed;
}
