// What the reader has picked. It lives in the address's fragment, so that a view can be linked to,
// and survives a reload and the browser's Back button.

import { ALL_PHASES, data, findMetric, findPhase, metrics } from "page/data.js";
import { pushFragment, readFragment, replaceFragment } from "page/fragment.js";

const firstMetric = metrics.find((metric) => metric.preferred) ?? metrics[0];

const DEFAULTS = {
  view: "summary",
  phase: ALL_PHASES,
  metric: firstMetric?.name ?? "",
  direction: "top down",
  search: "",
  function: "",
  zoom: "", // the flame graph's: the names' numbers from the root on, joined by dots
  range: "", // the timeline's: "FROM-TO" in nanoseconds
  sort: "", // "TABLE:COLUMN" for each table that the reader has sorted, joined by commas
  theme: "",
};

/** @typedef {typeof DEFAULTS} State */

/** @returns {State} */
function readState() {
  const given = { ...DEFAULTS, ...readFragment() };
  return {
    ...given,
    phase: findPhase(Number(given.phase))?.number ?? ALL_PHASES,
    metric: findMetric(given.metric)?.name ?? DEFAULTS.metric,
  };
}

export const state = readState();

let redraw = () => {};

/** @param {() => void} listener */
export function onChange(listener) {
  redraw = listener;
}

function changedValues() {
  const changed = Object.entries(state)
    .filter(([key, value]) => value !== DEFAULTS[/** @type {keyof State} */ (key)])
    .map(([key, value]) => [key, String(value)]);
  return Object.fromEntries(changed);
}

/** Changes the state, and draws the view anew. @param {Partial<State>} changes */
export function pick(changes) {
  Object.assign(state, changes.direction && { zoom: "" }, changes);
  pushFragment(changedValues());
  redraw();
}

/** Changes the state, for a view that updates itself. @param {Partial<State>} changes */
export function remember(changes) {
  Object.assign(state, changes);
  replaceFragment(changedValues());
}

/** @param {number} name @param {string} [metric] */
export function openFunction(name, metric = state.metric) {
  pick({ view: "functions", function: data.names.text[name], metric, search: "" });
}

/** Views that need a metric are offered only if there is one. */
export function pickedMetric() {
  return findMetric(state.metric) ?? firstMetric;
}

/**
 * The options that make a table keep the order that the reader gave it.
 * @param {string} table @param {string} [initial] a column's title
 */
export function keptOrder(table, initial) {
  const isOwn = (/** @type {string} */ entry) => entry.startsWith(`${table}:`);
  const entries = () => state.sort.split(",").filter(Boolean);
  return {
    sort:
      entries()
        .find(isOwn)
        ?.slice(table.length + 1) ?? initial,
    onSort(/** @type {string} */ order) {
      const others = entries().filter((entry) => !isOwn(entry));
      remember({ sort: [...others, `${table}:${order}`].join(",") });
    },
  };
}

// The theme is no step in the history, so Back leaves it as it is.
addEventListener("popstate", () => {
  remember({ ...readState(), theme: state.theme });
  redraw();
});
