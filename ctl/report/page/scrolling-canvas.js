// A canvas that scrolls. It is only as large as what shows, and is painted again on each change.

import { box, element, hideTooltip } from "page/dom.js";

export const SANS = 'Inter, system-ui, "Segoe UI", sans-serif';
export const MONO = '"JetBrains Mono", ui-monospace, Menlo, Consolas, monospace';

/** @type {Map<string, string>} */
const colours = new Map();

/** The current theme's value of a CSS variable. @param {string} name */
export function colour(name) {
  const style = () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const value = colours.get(name) ?? style();
  colours.set(name, value);
  return value;
}

export function repaintForTheme() {
  colours.clear();
  for (const canvas of document.querySelectorAll("canvas"))
    canvas.dispatchEvent(new Event("theme"));
}

export class ScrollingCanvas {
  width = 0;
  height = 0;
  #pending = false;
  #paint;
  #content;

  /**
   * @param {string} label
   * @param {() => void} arrange called when the width is known or changes
   * @param {(context: CanvasRenderingContext2D) => void} paint
   */
  constructor(label, arrange, paint) {
    this.#paint = paint;
    this.canvas = element("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.#content = box("", this.canvas);
    this.element = element("div", { class: "scrolling-canvas", tabindex: -1 }, this.#content);
    this.element.addEventListener("scroll", () => this.repaint());
    this.canvas.addEventListener("pointerleave", hideTooltip);
    for (const event of ["theme", "focus", "blur"])
      this.canvas.addEventListener(event, () => this.repaint());
    new ResizeObserver(() => {
      requestAnimationFrame(() => {
        const widthChanged = this.width !== this.element.clientWidth;
        this.width = this.element.clientWidth;
        if (widthChanged && this.width) arrange();
        this.#paintNow();
      });
    }).observe(this.element);
  }

  get top() {
    return this.element.scrollTop;
  }

  get hasKeyboard() {
    return this.canvas.matches(":focus-visible");
  }

  /** @param {number} height */
  setContentHeight(height) {
    this.#content.style.height = `${height}px`;
  }

  /** Scrolls as little as it takes to show a band of the content. @param {number} from @param {number} to */
  reveal(from, to) {
    this.element.scrollTop = Math.min(from, Math.max(this.top, to - this.element.clientHeight));
  }

  repaint() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => this.#paintNow());
  }

  #paintNow() {
    this.#pending = false;
    this.height = this.element.clientHeight;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.canvas.style.height = `${this.height}px`;
    const context = this.canvas.getContext("2d");
    if (!context || !this.width) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    this.#paint(context);
  }
}
