// Building elements. Strings only ever become text nodes, so no name or label can turn into markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | ((event: any) => void)>} [attributes]
 *   A function is a listener; `false` leaves the attribute out.
 * @param {...Child} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value === true ? "" : String(value));
  }
  fill(node, ...children);
  return node;
}

/** @param {Element} node @param {...Child} children */
export function fill(node, ...children) {
  node.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {string} classes @param {...Child} children */
export function box(classes, ...children) {
  return element("div", { class: classes }, ...children);
}

/** @param {string} classes @param {...Child} children */
export function span(classes, ...children) {
  return element("span", { class: classes }, ...children);
}

/** @param {Child} label @param {() => void} click @param {Record<string, string>} [attributes] */
export function button(label, click, attributes = {}) {
  return element("button", { type: "button", click, ...attributes }, label);
}

/** @param {string} id @param {Child} title @param {Child} aside @param {...Child} children */
export function card(id, title, aside, ...children) {
  const header = element("header", {}, element("h2", {}, title), aside && box("aside", aside));
  return element("section", { class: "card", id }, header, ...children);
}

/** @param {string} text */
export function nothing(text) {
  return element("p", { class: "nothing" }, text);
}

/** @param {string[]} sentences */
export function noteList(sentences) {
  const items = [...new Set(sentences)].map((sentence) => element("li", {}, sentence));
  return items.length > 0 && element("ul", { class: "notes" }, ...items);
}

/** @param {string} colour the name of a CSS variable */
export function swatch(colour) {
  return element("span", { class: "swatch", style: `background: var(--${colour})` });
}

/** @param {[colour: string, label: string][]} entries */
export function legend(entries) {
  const items = entries.map(([colour, label]) =>
    element("li", { title: label }, swatch(colour), span("clip", label)),
  );
  return element("ul", { class: "legend" }, ...items);
}

/** @param {number} share @param {string} [colour] */
export function meter(share, colour = "accent") {
  const style = `width: ${100 * Math.min(1, Math.abs(share) || 0)}%; background: var(--${colour})`;
  return span("meter", element("span", { style }));
}

/** @param {[label: Child, value: string][]} pairs */
export function figures(pairs) {
  const rows = pairs.map(([label, value]) =>
    element("div", {}, element("dt", {}, label), element("dd", {}, value)),
  );
  return element("dl", { class: "figures" }, ...rows);
}

/**
 * One choice among a few, as radio buttons.
 * @param {string} name @param {string[]} options @param {string} chosen
 * @param {(option: string) => void} choose
 */
export function choice(name, options, chosen, choose) {
  const labels = options.map((value) => {
    const change = () => choose(value);
    const id = `${name}-${value}`.replaceAll(" ", "-");
    const checked = value === chosen;
    const input = element("input", { type: "radio", id, name, value, checked, change });
    return element("label", {}, input, span("", value));
  });
  return element("div", { class: "choice", role: "radiogroup", "aria-label": name }, ...labels);
}

const tooltip = element("div", { id: "tooltip", role: "tooltip", hidden: true });
document.body.append(tooltip);

/** @param {{clientX: number, clientY: number}} at @param {...Child} children */
export function showTooltip(at, ...children) {
  const gap = 14;
  fill(tooltip, ...children);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(at.clientX + gap, document.documentElement.clientWidth - width - gap);
  const below = at.clientY + gap + height < innerHeight;
  const top = below ? at.clientY + gap : at.clientY - gap - height;
  tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @template {HTMLElement} Target
 * @param {Target} target @param {() => Child[]} content
 */
export function withTooltip(target, content) {
  target.addEventListener("pointermove", (event) => showTooltip(event, ...content()));
  target.addEventListener("pointerleave", hideTooltip);
  return target;
}
