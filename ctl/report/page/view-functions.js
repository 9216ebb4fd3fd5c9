// The function table, with the callers and callees of the row that is picked.

import { briefName, functionLink, metricChoice, searchBox } from "page/controls.js";
import { ALL_PHASES, analysisOf, callsBeside, data, namePlace, nameText } from "page/data.js";
import {
  box,
  button,
  card,
  element,
  figures,
  fill,
  meter,
  noteList,
  nothing,
  span,
} from "page/dom.js";
import { amount, count, percent, shorten } from "page/format.js";
import {
  neighbours,
  ranked,
  selfByName,
  selfCosts,
  sum,
  totalByName,
  treeOf,
} from "page/stacks.js";
import { sourceCard } from "page/source.js";
import { keptOrder, openFunction, pick, pickedMetric, remember, state } from "page/state.js";
import { Table } from "page/table.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {import("page/table.js").Column<number>} Column */

// As in views.css: the callers then come below the table.
const oneColumn = matchMedia("(width < 900px)");

/** @param {(name: number) => void} select @returns {Column} */
function nameColumn(select, title = data.by) {
  return {
    title,
    kind: "name",
    value: nameText,
    show: (name) => functionLink(name, () => select(name)),
  };
}

/**
 * @param {string} title @param {Float64Array} costs @param {number} whole @param {Unit} unit
 * @param {Set<number>} [estimated] names
 * @returns {Column}
 */
function costColumn(title, costs, whole, unit, estimated) {
  return {
    title,
    value: (name) => costs[name],
    show: (name) =>
      span(
        "cost",
        estimated?.has(name) && "~",
        amount(costs[name], unit),
        span("share", percent(costs[name], whole)),
        meter(costs[name] / whole),
      ),
  };
}

/** @param {Metric} metric @param {Float64Array} total @returns {Column[]} */
function callColumns(metric, total) {
  const counted = callsBeside(metric);
  if (!counted) return [];
  const calls = selfByName(treeOf(counted), selfCosts(counted, state.phase));
  const each = (/** @type {number} */ name) => (calls[name] ? total[name] / calls[name] : null);
  return [
    {
      title: "calls",
      value: (name) => calls[name],
      show: (name) => amount(calls[name] || null, "count"),
    },
    { title: "per call", value: each, show: (name) => amount(each(name), metric.unit) },
  ];
}

/** @param {Metric} metric */
function measure(metric) {
  const tree = treeOf(metric);
  const byNode = selfCosts(metric, state.phase);
  return {
    metric,
    whole: sum(byNode),
    self: selfByName(tree, byNode),
    total: totalByName(metric, state.phase),
    estimated: new Set(analysisOf(metric, state.phase).totals?.estimated),
  };
}

/** @param {ReturnType<typeof measure>} costs @param {number} name @param {(name: number) => void} select */
function details({ metric, whole, self, total, estimated }, name, select) {
  const { callers, callees } = neighbours(metric, state.phase, name, total[name]);
  /** @param {string} id @param {Float64Array} costs */
  const list = (id, costs) => {
    const columns = [
      nameColumn(select, id),
      costColumn(metric.name, costs, total[name], metric.unit),
    ];
    const rows = ranked(costs);
    const table = new Table(columns, rows, { sort: metric.name, page: 8 });
    return element("div", { id }, rows.length ? table.element : nothing(`No ${id}.`));
  };
  const share = (/** @type {number} */ cost) =>
    `${amount(cost, metric.unit)} (${percent(cost, whole)})`;
  const exactly = `/^${nameText(name).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$/`;
  return card(
    "function",
    span("name", briefName(name)),
    span(
      "buttons",
      data.sources &&
        button("Source", () =>
          document.getElementById("source")?.scrollIntoView({ block: "center" }),
        ),
      button("Find in flame graph", () => pick({ view: "flame", search: exactly, zoom: "" })),
    ),
    briefName(name) !== nameText(name) && box("muted place full-name", nameText(name)),
    box("muted place", namePlace(name)),
    figures([
      ["self", share(self[name])],
      ["total", (estimated.has(name) ? "~" : "") + share(total[name])],
    ]),
    list("callers", callers),
    list("callees", callees),
  );
}

/** For a link to a function that has no cost under the reader's choices. @param {Metric} metric */
function absent(metric) {
  const where = state.phase === ALL_PHASES ? "run" : "phase";
  const title = span("name", shorten(state.function, 200));
  return card("function", title, null, nothing(`It has no ${metric.name} in this ${where}.`));
}

/** A short table, for the summary. @param {Metric} metric */
export function topFunctions(metric) {
  const { whole, self, total, estimated } = measure(metric);
  const columns = [
    nameColumn((name) => openFunction(name, metric.name)),
    costColumn("self", self, whole, metric.unit),
    costColumn("total", total, whole, metric.unit, estimated),
  ];
  return new Table(columns, ranked(self).slice(0, 12), { sort: "self" }).element;
}

export function functionsView() {
  const costs = measure(pickedMetric());
  const { metric, whole, self, total, estimated } = costs;
  const names = ranked(total);
  const side = box("side");
  const below = box("below");
  const columns = [
    nameColumn(select),
    costColumn("self", self, whole, metric.unit),
    costColumn("total", total, whole, metric.unit, estimated),
    ...callColumns(metric, total),
  ];
  const table = new Table(columns, names, {
    page: data.sources ? 16 : 50,
    ...keptOrder("functions", "self"),
  });

  /** @param {number} name */
  function show(name) {
    table.isCurrent = (row) => row === name;
    table.markCurrent();
    fill(side, details(costs, name, select));
    fill(below, sourceCard(metric, name, total[name]));
  }

  /** @param {number} name */
  function select(name) {
    const hadFocus = side.contains(document.activeElement);
    remember({ function: nameText(name) });
    show(name);
    if (hadFocus) side.querySelector("button")?.focus();
    if (oneColumn.matches) side.scrollIntoView({ block: "start" });
  }

  const search = searchBox((matches) => {
    const rows = names.filter((name) => !matches || matches[name]);
    table.setRows(rows);
    return matches ? `${count(rows.length)} of ${count(names.length)}` : "";
  });
  const toolbar = box("toolbar", ...metricChoice(metric), search);
  if (names.length === 0) return [toolbar, nothing(`There is no ${metric.name} here.`)];
  const wanted = names.find((name) => nameText(name) === state.function);
  if (wanted === undefined && state.function) fill(side, absent(metric));
  else show(wanted ?? ranked(self)[0]);
  if (state.function && oneColumn.matches)
    requestAnimationFrame(() => side.scrollIntoView({ block: "start" }));
  const { totals, notes } = analysisOf(metric, state.phase);
  const aside = `${amount(whole, metric.unit)} in all`;
  return [
    toolbar,
    box(
      "split",
      card("functions", `${metric.name} by ${data.by}`, aside, table.element),
      side,
      below,
    ),
    noteList(totals?.note ? [totals.note, ...notes] : notes),
  ];
}
