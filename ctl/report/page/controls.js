// Controls that several views share.

import { matchNames, metrics, nameText } from "page/data.js";
import { button, choice, element, span } from "page/dom.js";
import { withoutTemplateArguments } from "page/format.js";
import { DIRECTIONS } from "page/frames.js";
import { openFunction, pick, remember, state } from "page/state.js";

/** @typedef {import("page/data.js").Metric} Metric */

const LONG_NAME = 56;

/** The choice, and what the chosen metric means. @param {Metric} chosen */
export function metricChoice(chosen, among = metrics) {
  const names = among.map((metric) => metric.name);
  const buttons = choice("metric", names, chosen.name, (metric) => pick({ metric }));
  [...buttons.children].forEach((label, i) => label.setAttribute("title", among[i].description));
  const meaning = chosen.description && `${chosen.name}: ${chosen.description}`;
  return [buttons, meaning && element("p", { id: "meaning", class: "muted" }, meaning)];
}

export function directionChoice() {
  return choice("direction", DIRECTIONS, state.direction, (direction) => pick({ direction }));
}

/**
 * @param {(matches: Uint8Array | null) => string} search Called at once and on each change. Its
 *   result is shown beside the box.
 * @param {() => void} [next] goes to the next match
 */
export function searchBox(search, next) {
  const result = element("output", { id: "found", for: "search" });
  const input = element("input", {
    id: "search",
    type: "search",
    placeholder: "Search: text or /regex/",
    "aria-label": "Search functions",
    spellcheck: "false",
    value: state.search,
  });
  const nextButton =
    next && button("Next", next, { id: "next-match", title: "Next match (Enter)" });
  function update() {
    let matches = null;
    let problem = "";
    try {
      matches = matchNames(input.value);
    } catch (error) {
      problem = `Not a regular expression: ${String(error).split(": ").pop()}`;
    }
    const found = search(matches);
    result.textContent = problem || found;
    input.setAttribute("aria-invalid", String(Boolean(problem)));
    nextButton?.toggleAttribute("hidden", !matches);
  }
  input.addEventListener("keydown", ({ key }) => key === "Enter" && next?.());
  input.addEventListener("input", () => {
    remember({ search: input.value });
    update();
  });
  update();
  return span("search", result, nextButton, input);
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
