// The histogram of allocation sizes, each bar split by the functions that asked.

import { functionLink, metricChoice } from "page/controls.js";
import { analysisOf, metrics, nameText } from "page/data.js";
import {
  box,
  card,
  element,
  figures,
  legend,
  noteList,
  nothing,
  span,
  withTooltip,
} from "page/dom.js";
import { amount, percent, shorten, sizeClass } from "page/format.js";
import { eachSample, sum, treeOf } from "page/stacks.js";
import { keptOrder, openFunction, state } from "page/state.js";
import { Table } from "page/table.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {{size: number, total: number, parts: [name: number, cost: number][]}} SizeClass */

const COLOURS = 7;
const THINNEST = 0.005; // of the longest bar

export const sizedMetrics = metrics.filter(({ profile }) => profile.samples.size.some(Boolean));

/** @param {Metric} metric @returns {SizeClass[]} every class from the smallest used to the largest */
function sizeClasses(metric) {
  const { name } = treeOf(metric);
  /** @type {Map<number, Map<number, number>>} */
  const bySize = new Map();
  eachSample(metric.profile.samples, metric.name, state.phase, (node, value, size) => {
    if (!size) return;
    const costs = bySize.get(size) ?? new Map();
    bySize.set(size, costs.set(name[node], (costs.get(name[node]) ?? 0) + value));
  });
  const classes = [];
  for (let size = Math.min(...bySize.keys()); size <= Math.max(...bySize.keys()); size *= 2) {
    const parts = [...(bySize.get(size) ?? [])].sort((a, b) => b[1] - a[1]);
    classes.push({ size, parts, total: sum(parts.map(([, cost]) => cost)) });
  }
  return classes;
}

/** The functions that get a colour. @param {SizeClass[]} classes */
function leaders(classes) {
  /** @type {Map<number, number>} */
  const totals = new Map();
  for (const [name, cost] of classes.flatMap(({ parts }) => parts))
    totals.set(name, (totals.get(name) ?? 0) + cost);
  return [...totals]
    .sort((a, b) => b[1] - a[1])
    .slice(0, COLOURS)
    .map(([name]) => name);
}

/** @param {Metric} metric @param {SizeClass} row @param {number} longest @param {number[]} coloured */
function bar(metric, { size, total, parts }, longest, coloured) {
  /** @param {string} label @param {number} cost @param {number} rank @param {() => void} click */
  const segment = (label, cost, rank, click) => {
    const style = `flex-grow: ${(1000 * cost) / total}; background: var(--series-${rank < 0 ? "other" : rank})`;
    return withTooltip(element("span", { style, click }), () => [
      box("name", shorten(label, 400)),
      figures([
        [metric.name, amount(cost, metric.unit)],
        [`of ${sizeClass(size)}`, percent(cost, total)],
      ]),
    ]);
  };
  const segments = parts
    .filter(([, cost]) => cost >= THINNEST * longest)
    .map(([name, cost]) =>
      segment(nameText(name), cost, coloured.indexOf(name), () => openFunction(name, metric.name)),
    );
  const rest = parts.slice(segments.length);
  if (rest.length)
    segments.push(
      segment(
        rest.length > 1 ? `${rest.length} others` : nameText(rest[0][0]),
        sum(rest.map(([, cost]) => cost)),
        -1,
        () => {},
      ),
    );
  return element(
    "span",
    { class: "stack", style: `width: ${(100 * total) / longest}%` },
    ...segments,
  );
}

/** @param {Metric} metric @param {SizeClass[]} classes @param {number[]} coloured */
function histogram(metric, classes, coloured) {
  const whole = sum(classes.map(({ total }) => total));
  const longest = Math.max(...classes.map(({ total }) => total));
  /** @type {import("page/table.js").Column<SizeClass>[]} */
  const columns = [
    { title: "size", value: ({ size }) => size, show: ({ size }) => sizeClass(size) },
    {
      title: metric.name,
      value: ({ total }) => total,
      show: ({ total }) =>
        span("cost", amount(total, metric.unit), span("share", percent(total, whole))),
    },
    {
      title: "by function",
      kind: "name",
      value: ({ total }) => total,
      show: (row) => row.total > 0 && bar(metric, row, longest, coloured),
    },
    {
      title: "most from",
      kind: "text",
      value: ({ parts }) => (parts.length ? nameText(parts[0][0]) : ""),
      show: ({ parts: [first], total }) =>
        first &&
        span(
          "leader",
          span("share", percent(first[1], total)),
          functionLink(first[0], () => openFunction(first[0], metric.name)),
        ),
    },
  ];
  return new Table(columns, classes, { page: 64, ...keptOrder("sizes") }).element;
}

export function sizesView() {
  const metric = sizedMetrics.find(({ name }) => name === state.metric) ?? sizedMetrics[0];
  const classes = sizeClasses(metric);
  const coloured = leaders(classes);
  /** @type {[string, string][]} */
  const entries = coloured.map((name, rank) => [`series-${rank}`, shorten(nameText(name), 60)]);
  const content = classes.length
    ? [legend([...entries, ["series-other", "other"]]), histogram(metric, classes, coloured)]
    : [nothing(`There is no ${metric.name} here.`)];
  return [
    box("toolbar", ...metricChoice(metric, sizedMetrics)),
    card("sizes", `${metric.name} by requested size`, null, ...content),
    noteList(analysisOf(metric, state.phase).notes),
  ];
}
