// This run against the baseline: the causes, a differential flame graph, and the two side by side.

import { directionChoice, functionLink, metricChoice, searchBox } from "page/controls.js";
import { ALL_PHASES, data, metrics, nameText } from "page/data.js";
import { box, card, element, figures, meter, noteList, nothing, span } from "page/dom.js";
import { costFigures, differentialStyle, objectColours } from "page/flame-styles.js";
import { Flame } from "page/flame.js";
import { amount, change, percentChange } from "page/format.js";
import { rootFrame } from "page/frames.js";
import {
  baselineCosts,
  hasBaseline,
  matchedCost,
  ranked,
  selfByName,
  selfCosts,
  sum,
  treeOf,
} from "page/stacks.js";
import { state } from "page/state.js";
import { Table } from "page/table.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {{before: Float64Array, after: Float64Array}} Pair self costs by node */

export const comparedMetrics = metrics.filter((metric) => hasBaseline(metric, ALL_PHASES));

/** @param {Metric} metric @param {Pair} pair */
function changeTable(metric, pair) {
  const before = selfByName(treeOf(metric), pair.before);
  const after = selfByName(treeOf(metric), pair.after);
  const delta = after.map((cost, name) => cost - before[name]);
  const size = delta.map(Math.abs);
  const rows = ranked(size);
  const causes = new Map(
    (state.phase === ALL_PHASES ? (metric.diff?.causes ?? []) : []).map(
      ({ name, cause, noise }) => [
        name,
        [cause, noise && "within noise"].filter(Boolean).join("; "),
      ],
    ),
  );
  /** @param {string} title @param {Float64Array} costs @returns {import("page/table.js").Column<number>} */
  const costColumn = (title, costs) => ({
    title,
    value: (name) => costs[name],
    show: (name) => amount(costs[name], metric.unit),
  });
  /** @type {import("page/table.js").Column<number>[]} */
  const columns = [
    { title: data.by, kind: "name", value: nameText, show: (name) => functionLink(name) },
    costColumn("baseline", before),
    costColumn("this run", after),
    {
      title: "change",
      value: (name) => delta[name],
      show: (name) =>
        span(
          "cost",
          change(delta[name], metric.unit),
          span("share", percentChange(before[name], after[name])),
          meter(size[name] / size[rows[0]], delta[name] > 0 ? "more" : "less"),
        ),
    },
  ];
  const cause = (/** @type {number} */ name) => causes.get(name) ?? "";
  if (rows.some(cause)) columns.push({ title: "cause", kind: "text", value: cause, show: cause });
  return rows.length ? new Table(columns, rows, { page: 8 }).element : nothing("Nothing changed.");
}

/** @param {Metric} metric @param {Pair} pair */
function changesCard(metric, pair) {
  const [before, after] = [sum(pair.before), sum(pair.after)];
  const noise = state.phase === ALL_PHASES && metric.diff?.noise ? ", within noise" : "";
  const totals = figures([
    ["baseline", amount(before, metric.unit)],
    ["this run", amount(after, metric.unit)],
    ["change", `${change(after - before, metric.unit)} (${percentChange(before, after)}${noise})`],
  ]);
  const findings = (metric.diff?.findings ?? []).map((finding) => element("li", {}, finding));
  return card(
    "changes",
    `What changed in ${metric.name}`,
    totals,
    findings.length > 0 && state.phase !== ALL_PHASES && box("muted place", "Over all phases:"),
    findings.length > 0 && element("ul", { class: "causes" }, ...findings),
    changeTable(metric, pair),
    noteList(metric.diff?.warnings ?? []),
  );
}

/** Three graphs that zoom together. @param {Metric} metric @param {Pair} pair */
function flames(metric, { before, after }) {
  const tree = treeOf(metric);
  // A stack is as wide as the dearer of its two costs, so that what has gone still shows.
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
      card("before", "Baseline", data.baseline?.title, graphs[1].element),
      card("after", "This run", legend, graphs[2].element),
    ),
  ];
  return { graphs, cards };
}

export function compareView() {
  const metric = comparedMetrics.find(({ name }) => name === state.metric) ?? comparedMetrics[0];
  if (!hasBaseline(metric, state.phase))
    return [nothing("The baseline has no phase with this label.")];
  const pair = {
    before: baselineCosts(metric, state.phase),
    after: selfCosts(metric, state.phase),
  };
  const { graphs, cards } = flames(metric, pair);
  const search = searchBox((matches) => {
    graphs.forEach((graph) => graph.highlight(matches));
    if (!matches) return "";
    const cost = (/** @type {Float64Array} */ self) =>
      amount(matchedCost(treeOf(metric), self, matches), metric.unit);
    return `${cost(pair.before)} → ${cost(pair.after)} in matching stacks`;
  });
  return [
    box("toolbar", metricChoice(metric, comparedMetrics), directionChoice(), search),
    changesCard(metric, pair),
    ...cards,
    noteList([
      ...metric.notes,
      ...(metric.diff?.baseline_notes ?? []).map((note) => `Baseline: ${note}`),
    ]),
  ];
}
