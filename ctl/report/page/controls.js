// Controls that several views share.

import { matchNames, metrics, nameText } from "page/data.js";
import { button, choice, element, span } from "page/dom.js";
import { withoutTemplateArguments } from "page/format.js";
import { DIRECTIONS } from "page/frames.js";
import { openFunction, pick, remember, state } from "page/state.js";

/** @typedef {import("page/data.js").Metric} Metric */

const LONG_NAME = 56;

/** @param {Metric} chosen */
export function metricChoice(chosen, among = metrics) {
  const names = among.map((metric) => metric.name);
  return choice("metric", names, chosen.name, (metric) => pick({ metric }));
}

export function directionChoice() {
  return choice("direction", DIRECTIONS, state.direction, (direction) => pick({ direction }));
}

/**
 * @param {(matches: Uint8Array | null) => string} search Called at once and on each change. Its
 *   result is shown beside the box.
 */
export function searchBox(search) {
  const result = element("output", { id: "found", for: "search" });
  const input = element("input", {
    id: "search",
    type: "search",
    placeholder: "Search: text or /regex/",
    "aria-label": "Search functions",
    spellcheck: "false",
    value: state.search,
  });
  const update = () => (result.textContent = search(matchNames(input.value)));
  input.addEventListener("input", () => {
    remember({ search: input.value });
    update();
  });
  update();
  return span("search", result, input);
}

/** @param {number} name @param {() => void} [click] */
export function functionLink(name, click = () => openFunction(name)) {
  return button(briefName(name), click, { class: "link name clip", title: nameText(name) });
}

/** @param {number} name */
export function briefName(name) {
  const text = nameText(name);
  return text.length > LONG_NAME ? withoutTemplateArguments(text) : text;
}
