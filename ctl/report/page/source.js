// A function's source lines with their costs, in reports made with --sources.

import { analysisOf, data } from "page/data.js";
import { box, card, element, noteList, nothing } from "page/dom.js";
import { amount } from "page/format.js";
import { state } from "page/state.js";

/** @typedef {import("page/data.js").Metric} Metric */

/** @param {number} cost @param {number} whole @param {Unit} unit */
function costCell(cost, whole, unit) {
  const style = `--share: ${100 * Math.min(1, cost / whole) || 0}%`;
  return element(
    "td",
    { class: "number heat", style, "data-value": cost },
    cost !== 0 && amount(cost, unit),
  );
}

/** @param {Metric} metric @param {SourceRow[]} rows @param {number} whole the function's total */
function listing(metric, rows, whole) {
  const costs = analysisOf(metric, state.phase).lines ?? { line: [], self: [], total: [] };
  const positions = new Map(costs.line.map((id, position) => [id, position]));
  const lines = rows.flatMap(([file, line, text, id], i) => {
    const position = positions.get(id) ?? -1;
    const row = element(
      "tr",
      {},
      costCell(costs.self[position] ?? 0, whole, metric.unit),
      // Recursive calls in a call graph can overlap.
      costCell(Math.min(costs.total[position] ?? 0, whole), whole, metric.unit),
      element("td", { class: "number muted", "data-value": line }, String(line)),
      element("td", { class: "code", "data-value": text }, text),
    );
    const [previousFile, previousLine] = rows[i - 1] ?? [];
    if (file === previousFile && line === previousLine + 1) return [row];
    const heading = file === previousFile ? "⋯" : file;
    return [element("tr", { class: "gap" }, element("th", { colspan: 4 }, heading)), row];
  });
  const titles = ["self", "total", "line", "source"].map((title, i) =>
    element("th", { scope: "col", class: i < 3 ? "number muted" : "muted" }, title),
  );
  const head = element("thead", {}, element("tr", {}, ...titles));
  const body = element("tbody");
  for (const line of lines) body.append(line);
  return box("table", element("table", {}, head, body));
}

/** @param {Metric} metric @param {number} name @param {number} whole the function's total */
export function sourceCard(metric, name, whole) {
  if (!data.sources) return null;
  const source = data.sources[name];
  const content = source
    ? [listing(metric, source.rows, whole), noteList(source.notes)]
    : [nothing("Its source was not found. Build with -g; --source-dir DIR says where to look.")];
  return card(
    "source",
    `${metric.name} by line`,
    "A total includes what the line calls",
    ...content,
  );
}
