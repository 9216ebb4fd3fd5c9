// The timeline's canvas: which range of time shows, and what the mouse and the keyboard do to it.

import { box, figures, hideTooltip, showTooltip } from "page/dom.js";
import { moment } from "page/format.js";
import { fixedLanes, threadLanes } from "page/lanes.js";
import { ScrollingCanvas } from "page/scrolling-canvas.js";
import {
  AXIS,
  gutterFor,
  paintAxis,
  paintBand,
  paintLane,
  paintMoments,
} from "page/timeline-paint.js";
import { bucketAt, extent, marks } from "page/tracks.js";

/** @typedef {import("page/lanes.js").Lane} Lane */
/** @typedef {import("page/tracks.js").Range} Range */

const SHORTEST = 1e6;
const DRAG_THRESHOLD = 4;
const MARK_REACH = 8;
const THREADS_TOP = fixedLanes.reduce((top, lane) => top + lane.height, AXIS) + 4;
const KEYS =
  "Left and right pan, plus and minus zoom, 0 shows everything, up and down pick a thread.";

export class TimelineCanvas {
  /** @type {Range | null} under the mouse, or being selected */
  #band = null;
  /** @type {Range | null} an event that the reader went to */
  #target = null;
  /** @type {Lane | undefined} */
  #current;
  /** @type {{x: number, range: Range, selects: boolean, moved: boolean} | null} */
  #drag = null;
  #home;
  #lanes;
  #area;
  #changed;

  /**
   * @param {Range} home @param {Range} first what it shows to begin with
   * @param {(range: Range, lane?: Lane) => void} changed
   */
  constructor(home, first, changed) {
    this.#home = home;
    this.range = first;
    this.#changed = changed;
    this.#lanes = threadLanes(home);
    this.#area = new ScrollingCanvas(
      `Timeline. ${KEYS}`,
      () => {},
      (context) => this.#paint(context),
    );
    this.#area.setContentHeight(this.#laneTop(this.#lanes.length));
    this.element = this.#area.element;
    const { canvas } = this.#area;
    canvas.addEventListener("pointerdown", (event) => this.#grab(event));
    canvas.addEventListener("pointermove", (event) =>
      this.#drag ? this.#pull(event) : this.#hover(event),
    );
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", () => (this.#drag = null));
    canvas.addEventListener("pointerleave", () => this.#setBand(null));
    canvas.addEventListener("dblclick", (event) => this.zoom(0.5, this.#timeAt(event.offsetX)));
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.#press(event));
    changed(first);
  }

  /** @param {Range} range */
  show({ from, to }) {
    const first = Math.min(extent.from, this.#home.from);
    const last = Math.max(extent.to, this.#home.to);
    const length = Math.min(last - first, Math.max(SHORTEST, to - from));
    const start = Math.max(first, Math.min(last - length, (from + to - length) / 2));
    this.range = { from: start, to: start + length };
    this.#area.repaint();
    this.#changed(this.range, this.#current);
  }

  reset() {
    this.#target = null;
    this.#current = undefined;
    this.show(this.#home);
  }

  /** @param {number} factor below 1 zooms in @param {number} [around] */
  zoom(factor, around = (this.range.from + this.range.to) / 2) {
    const { from, to } = this.range;
    this.show({ from: around + (from - around) * factor, to: around + (to - around) * factor });
  }

  /** Shows an event with some time around it. @param {Range & {process?: number, tid?: number}} target */
  goTo(target) {
    const margin = Math.max((target.to - target.from) / 2, (this.#home.to - this.#home.from) / 16);
    this.#target = target;
    this.#pickLane(
      this.#lanes.findIndex(
        ({ thread }) => thread?.tid === target.tid && thread?.process === target.process,
      ),
    );
    this.show({ from: target.from - margin, to: target.to + margin });
    this.element.scrollIntoView({ block: "nearest" });
    this.#area.canvas.focus({ preventScroll: true });
  }

  get #gutter() {
    return gutterFor(this.#area.width);
  }

  get #plotWidth() {
    return Math.max(1, this.#area.width - this.#gutter);
  }

  get #timePerPixel() {
    return (this.range.to - this.range.from) / this.#plotWidth;
  }

  /** @param {number} x */
  #timeAt(x) {
    return this.range.from + (x - this.#gutter) * this.#timePerPixel;
  }

  /** @param {number} index */
  #laneTop(index) {
    return THREADS_TOP + index * (this.#lanes[0]?.height ?? 0);
  }

  /** The lanes that show, in the order of painting. */
  #placeLanes() {
    const { top: scrolled, height } = this.#area;
    const threads = this.#lanes
      .map((lane, i) => ({ lane, top: this.#laneTop(i) - scrolled }))
      .filter(({ lane, top }) => top + lane.height > THREADS_TOP && top < height);
    let next = AXIS;
    const fixed = fixedLanes.map((lane) => ({ lane, top: (next += lane.height) - lane.height }));
    return [...threads, ...fixed];
  }

  /** @param {number} y */
  #laneAt(y) {
    return this.#placeLanes().findLast(({ lane, top }) => y >= top && y < top + lane.height)?.lane;
  }

  /** @param {CanvasRenderingContext2D} context */
  #paint(context) {
    const plot = {
      context,
      range: this.range,
      gutter: this.#gutter,
      width: this.#plotWidth,
      height: this.#area.height,
    };
    paintAxis(plot);
    for (const { lane, top } of this.#placeLanes())
      paintLane(plot, lane, top, lane === this.#current);
    paintMoments(plot);
    for (const band of [this.#target, this.#band]) if (band) paintBand(plot, band);
  }

  /** @param {Range | null} band */
  #setBand(band) {
    this.#band = band;
    this.#area.repaint();
    if (!band) hideTooltip();
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const time = this.#timeAt(event.offsetX);
    const pixel = this.#timePerPixel;
    const lane = this.#laneAt(event.offsetY);
    const mark =
      !lane && marks.find((candidate) => Math.abs(candidate.time - time) < MARK_REACH * pixel);
    if (mark)
      return showTooltip(event, box("title", mark.label), box("muted", moment(mark.time, 1e6)));
    const bucket = event.offsetX >= this.#gutter && bucketAt(time, lane?.thread?.process);
    if (!lane || !bucket) return this.#setBand(null);
    const wide = bucket.to - bucket.from >= pixel && !lane.click;
    const under = wide ? bucket : { from: time, to: time + pixel };
    const description = lane.describe(under);
    if (!description) return this.#setBand(null);
    const { from, to } = description.range ?? under;
    this.#setBand({ from, to });
    showTooltip(
      event,
      description.title && box("title", description.title),
      box("muted", `${moment(from, (to - from) / 10)} to ${moment(to, (to - from) / 10)}`),
      figures(description.figures),
    );
  }

  /** @param {PointerEvent} event */
  #grab(event) {
    if (event.button !== 0) return;
    this.#area.canvas.setPointerCapture(event.pointerId);
    this.#drag = { x: event.offsetX, range: this.range, selects: event.shiftKey, moved: false };
  }

  /** @param {PointerEvent} event */
  #pull({ offsetX }) {
    const drag = this.#drag;
    if (!drag || (!drag.moved && Math.abs(offsetX - drag.x) < DRAG_THRESHOLD)) return;
    drag.moved = true;
    this.#setBand(null);
    if (drag.selects) {
      this.#setBand({
        from: this.#timeAt(Math.min(drag.x, offsetX)),
        to: this.#timeAt(Math.max(drag.x, offsetX)),
      });
    } else {
      const shift = (drag.x - offsetX) * this.#timePerPixel;
      this.show({ from: drag.range.from + shift, to: drag.range.to + shift });
    }
  }

  /** @param {PointerEvent} event */
  #release({ offsetX, offsetY }) {
    const [drag, band] = [this.#drag, this.#band];
    this.#drag = null;
    this.#setBand(null);
    if (drag?.moved && band) this.show(band);
    else if (drag && !drag.moved && offsetX >= this.#gutter)
      this.#laneAt(offsetY)?.click?.(this.#timeAt(offsetX));
  }

  /** The wheel alone scrolls the page. Browsers report a pinch as Ctrl+wheel. @param {WheelEvent} event */
  #wheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.#setBand(null);
    if (zooms)
      this.zoom(
        Math.exp(Math.max(-40, Math.min(40, event.deltaY)) / 100),
        this.#timeAt(event.offsetX),
      );
    else this.#pan(event.deltaX);
  }

  /** @param {number} pixels */
  #pan(pixels) {
    const shift = pixels * this.#timePerPixel;
    this.show({ from: this.range.from + shift, to: this.range.to + shift });
  }

  /** @param {number} index */
  #pickLane(index) {
    this.#current = this.#lanes[index];
    if (this.#current)
      this.#area.reveal(this.#laneTop(index) - THREADS_TOP, this.#laneTop(index + 1));
    this.show(this.range);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const index = this.#current ? this.#lanes.indexOf(this.#current) : -1;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.#pan(-this.#plotWidth / 5),
      ArrowRight: () => this.#pan(this.#plotWidth / 5),
      ArrowUp: () => this.#pickLane(index - 1),
      ArrowDown: () => this.#pickLane(Math.min(this.#lanes.length - 1, index + 1)),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.reset(),
      Escape: () => this.reset(),
    };
    if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}
