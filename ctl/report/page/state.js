// What the reader has picked. It lives in the address's fragment, so that a view can be linked to
// and the browser's Back button works.

import { ALL_PHASES, data, findMetric, findPhase, metrics } from "page/data.js";

const firstMetric = metrics.find((metric) => metric.preferred) ?? metrics[0];

const DEFAULTS = {
  view: "summary",
  phase: ALL_PHASES,
  metric: firstMetric?.name ?? "",
  direction: "top down",
  search: "",
  function: "",
};

/** @typedef {typeof DEFAULTS} State */

/** @returns {State} */
function readFragment() {
  const given = { ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  return {
    ...given,
    phase: findPhase(Number(given.phase))?.number ?? ALL_PHASES,
    metric: findMetric(given.metric)?.name ?? DEFAULTS.metric,
  };
}

export const state = readFragment();

let redraw = () => {};

/** @param {() => void} listener */
export function onChange(listener) {
  redraw = listener;
}

function fragment() {
  const changed = Object.entries(state)
    .filter(([key, value]) => value !== DEFAULTS[/** @type {keyof State} */ (key)])
    .map(([key, value]) => [key, String(value)]);
  return `#${new URLSearchParams(changed)}`;
}

/** Changes the state, and draws the view anew. @param {Partial<State>} changes */
export function pick(changes) {
  Object.assign(state, changes);
  history.pushState(null, "", fragment());
  redraw();
}

/** Changes the state, for a view that updates itself. @param {Partial<State>} changes */
export function remember(changes) {
  Object.assign(state, changes);
  history.replaceState(null, "", fragment());
}

/** @param {number} name @param {string} [metric] */
export function openFunction(name, metric = state.metric) {
  pick({ view: "functions", function: data.names.text[name], metric, search: "" });
}

/** Views that need a metric are offered only if there is one. */
export function pickedMetric() {
  return findMetric(state.metric) ?? firstMetric;
}

addEventListener("popstate", () => {
  Object.assign(state, readFragment());
  redraw();
});
