// This run against the baseline: the causes, a differential flame graph, and the two side by side.

import { directionChoice, functionLink, metricChoice, searchBox } from "page/controls.js";
import { ALL_PHASES, analysis, analysisOf, data, metrics, nameText } from "page/data.js";
import { box, card, element, figures, meter, noteList, nothing, span } from "page/dom.js";
import { costFigures, differentialStyle, objectColours } from "page/flame-styles.js";
import { Flame } from "page/flame.js";
import { amount, change, percentChange } from "page/format.js";
import { rootFrame } from "page/frames.js";
import { baselineCosts, matchedCost, selfCosts, treeOf } from "page/stacks.js";
import { keptOrder, openFunction, state } from "page/state.js";
import { Table } from "page/table.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {{before: Float64Array, after: Float64Array}} Pair self costs by node */

export const comparedMetrics = metrics.filter((metric) => analysisOf(metric, ALL_PHASES).diff);

/** @param {Metric} of @param {DiffRow[]} rows */
function changeTable({ name: metric, unit }, rows) {
  const delta = (/** @type {DiffRow} */ [, before, after]) => after - before;
  const cause = (/** @type {DiffRow} */ [, , , text, noise]) =>
    [text, noise && "within noise"].filter(Boolean).join("; ");
  /** @type {import("page/table.js").Column<DiffRow>[]} */
  const columns = [
    {
      title: data.by,
      kind: "name",
      value: ([name]) => nameText(name),
      show: ([name]) => functionLink(name, () => openFunction(name, metric)),
    },
    { title: "baseline", value: (row) => row[1], show: (row) => amount(row[1], unit) },
    { title: "this run", value: (row) => row[2], show: (row) => amount(row[2], unit) },
    {
      title: "change",
      value: delta,
      show: (row) =>
        span(
          "cost",
          change(delta(row), unit),
          span("share", percentChange(row[1], row[2])),
          meter(delta(row) / delta(rows[0]), delta(row) > 0 ? "more" : "less"),
        ),
    },
  ];
  if (rows.some(cause)) columns.push({ title: "cause", kind: "text", value: cause, show: cause });
  return rows.length
    ? new Table(columns, rows, { page: 8, ...keptOrder("changes") }).element
    : nothing("Nothing changed.");
}

/** @param {Metric} metric @param {Diff} diff */
function changesCard(metric, { before, after, noise, rows, causes, notes }) {
  const share = percentChange(before, after) + (noise ? ", within noise" : "");
  const totals = figures([
    ["baseline", amount(before, metric.unit)],
    ["this run", amount(after, metric.unit)],
    ["change", `${change(after - before, metric.unit)} (${share})`],
  ]);
  const items = causes.map((cause) => element("li", {}, cause));
  return card(
    "changes",
    `What changed in ${metric.name}`,
    totals,
    items.length > 0 && element("ul", { class: "causes" }, ...items),
    changeTable(metric, rows),
    noteList(notes),
  );
}

/** Three graphs that zoom together. @param {Metric} metric @param {Pair} pair */
function flames(metric, { before, after }) {
  const tree = treeOf(metric);
  // A stack is as wide as the higher of its two costs, so that what has gone still shows.
  const widths = after.map((cost, node) => Math.max(cost, before[node]));
  const { paint, legend } = objectColours(tree, widths);
  const differential = differentialStyle(metric);
  /** @param {string} label @param {Float64Array} self */
  const single = (label, self) => {
    const root = rootFrame(tree, [self], state.direction);
    return new Flame(root, { label, paint, figures: costFigures(metric, root) });
  };
  const graphs = [
    new Flame(rootFrame(tree, [widths, before, after], state.direction), differential.style),
    single("Flame graph of the baseline", before),
    single("Flame graph of this run", after),
  ];
  for (const graph of graphs)
    graph.onZoom = (path) => graphs.forEach((other) => other !== graph && other.zoom(path));
  const cards = [
    card("differential", "Difference", differential.legend, graphs[0].element),
    box(
      "pair",
      card("before", "Baseline", data.baseline, graphs[1].element),
      card("after", "This run", legend, graphs[2].element),
    ),
  ];
  return { graphs, cards };
}

export function compareView() {
  const metric = comparedMetrics.find(({ name }) => name === state.metric) ?? comparedMetrics[0];
  const { diff } = analysisOf(metric, state.phase);
  if (!diff)
    return [
      box("toolbar", ...metricChoice(metric, comparedMetrics)),
      nothing(
        analysis(state.phase).baseline_phase === null
          ? "The baseline has no phase with this label."
          : `In this phase, one of the two runs has no ${metric.name}.`,
      ),
    ];
  const pair = {
    before: baselineCosts(metric, state.phase),
    after: selfCosts(metric, state.phase),
  };
  const { graphs, cards } = flames(metric, pair);
  const search = searchBox(
    (matches) => {
      graphs.forEach((graph) => graph.highlight(matches));
      if (!matches) return "";
      const cost = (/** @type {Float64Array} */ self) =>
        amount(matchedCost(treeOf(metric), self, matches), metric.unit);
      return `${cost(pair.before)} → ${cost(pair.after)} in matching stacks`;
    },
    () => graphs[0].nextMatch(),
  );
  return [
    box("toolbar", ...metricChoice(metric, comparedMetrics), directionChoice(), search),
    changesCard(metric, diff),
    ...cards,
  ];
}
