// What a flame graph's colours and figures mean.

import { data } from "page/data.js";
import { legend } from "page/dom.js";
import { amount, change, percent, percentChange } from "page/format.js";
import { inclusive, ranked } from "page/stacks.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {import("page/flame.js").FlameStyle} FlameStyle */
/** @typedef {import("page/frames.js").Frame} Frame */

const OBJECT_COLOURS = 5;

/**
 * Gives the objects that fill most of the picture a colour each.
 * @param {import("page/stacks.js").Tree} tree @param {Float64Array} self
 */
export function objectColours(tree, self) {
  const costs = new Float64Array(data.objects.length);
  const total = inclusive(tree, self);
  for (let node = 1; node < total.length; node++)
    costs[data.names.object[tree.name[node]]] += total[node];
  const all = ranked(costs);
  const objects = all.slice(0, OBJECT_COLOURS);
  /** @type {[string, string][]} */
  const entries = objects.map((object, i) => [`flame-${i}`, data.objects[object] || "unknown"]);
  if (all.length > objects.length) entries.push(["flame-other", "other"]);
  const known = objects.some((object) => data.objects[object]);
  return {
    legend: known && legend(entries),
    /** Neighbours differ a little, so that their edges show. @type {FlameStyle["paint"]} */
    paint({ name }) {
      const rank = objects.indexOf(data.names.object[name]);
      return [rank < 0 ? "flame-other" : `flame-${rank}`, 0.7 + 0.3 * ((name * 0.618034 + 1) % 1)];
    },
  };
}

/** For frames with one value. @param {Metric} metric @param {Frame} root @returns {FlameStyle["figures"]} */
export function costFigures(metric, root) {
  return ({ values: [cost] }) => [
    [metric.name, amount(cost, metric.unit)],
    ["of all", percent(cost, root.values[0])],
  ];
}

/** For frames whose values are a width, the baseline's cost and this run's. @param {Metric} metric */
export function differentialStyle(metric) {
  /** @type {FlameStyle} */
  const style = {
    label: `Differential flame graph of ${metric.name}`,
    paint({ values: [, before, after] }) {
      const shift = (after - before) / Math.max(before, after);
      if (Math.abs(shift) < 0.005) return ["flame-other", 0.6];
      return [shift > 0 ? "more" : "less", 0.2 + 0.8 * Math.sqrt(Math.abs(shift))];
    },
    prefix: ({ values: [, before, after] }) =>
      before === after ? "" : `${percentChange(before, after)} `,
    figures: ({ values: [, before, after] }) => [
      ["baseline", amount(before, metric.unit)],
      ["this run", amount(after, metric.unit)],
      ["change", `${change(after - before, metric.unit)} (${percentChange(before, after)})`],
    ],
  };
  const key = legend([
    ["more", "costs more"],
    ["flame-other", "same"],
    ["less", "costs less"],
  ]);
  return { style, legend: key };
}
