// The page of `profctl trend`: the steps that were found, and a chart for each metric and phase.

import { box, button, card, element, figures, hideTooltip } from "page/dom.js";
import { noteList, nothing, showTooltip, span } from "page/dom.js";
import { amount, percentChange, shorten } from "page/format.js";
import { readFragment, replaceFragment } from "page/fragment.js";
import { themeButton } from "page/theme.js";
import { unpack } from "page/unpack.js";

/** @type {TrendData} */
const data = await unpack();

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Node} children */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {{metric: string, phase: string | null}} of */
function chartId({ metric, phase }) {
  return `chart-${data.series.findIndex((one) => one.metric === metric && one.phase === phase)}`;
}

/** The line, in a picture that is one unit wide for each run. @param {TrendSeries} series */
function plot({ metric, phase, values }) {
  const known = values.flatMap((value) => value ?? []);
  const [lowest, highest] = [Math.min(...known), Math.max(...known)];
  // The scale spans at least a tenth of the highest value, so that a little noise stays flat.
  const range = Math.max(highest - lowest, Math.abs(highest) / 10) || 1;
  const y = (/** @type {number} */ value) => 50 - (84 * (value - (lowest + highest) / 2)) / range;
  const points = values.map((value, run) => (value === null ? "" : `${run + 0.5} ${y(value)}`));
  const line = points.map((point, run) => point && (points[run - 1] ? "L" : "M") + point).join("");
  const dots = points.map((point) => point && `M${point}h0`).join("");
  const steps = data.findings
    .filter((step) => step.metric === metric || step.also.includes(metric))
    .filter((step) => phase === null || step.phase === phase)
    .map(({ index }) => shape("rect", { class: "step", x: index, width: 1, height: 100 }));
  return shape(
    "svg",
    { viewBox: `0 0 ${values.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    ...steps,
    shape("path", { class: "line", d: line }),
    shape("path", { class: "dots", d: dots }),
  );
}

/** @param {TrendSeries} series */
function chart(series) {
  const { unit, values } = series;
  const known = values.flatMap((value) => value ?? []);
  const [first, last] = [known[0], known[known.length - 1]];
  const picture = box("plot", plot(series));
  picture.addEventListener("pointerleave", hideTooltip);
  picture.addEventListener("pointermove", (event) => {
    const { left, width } = picture.getBoundingClientRect();
    const run = Math.floor(((event.clientX - left) / width) * values.length);
    if (!data.runs[run]) return;
    const { name, tags } = data.runs[run];
    const pairs = figures([[series.metric, amount(values[run], unit)], ...Object.entries(tags)]);
    showTooltip(event, box("title", name), pairs);
  });
  return element(
    "figure",
    { class: "chart", id: chartId(series) },
    element(
      "figcaption",
      { class: "row" },
      span("clip", series.phase ?? "All phases"),
      span("muted", `${amount(first, unit)} → ${amount(last, unit)}`),
      span("change", percentChange(first, last)),
    ),
    picture,
  );
}

/** @param {TrendFinding} step */
function stepItem(step) {
  const { run, metric, unit, phase, before, after, cause, also } = step;
  const show = () => document.getElementById(chartId(step))?.scrollIntoView({ block: "center" });
  return element(
    "li",
    {},
    element("h3", {}, span("figure", percentChange(before, after)), ` ${metric} at ${run}`),
    element(
      "p",
      {},
      `From ${amount(before, unit)} to ${amount(after, unit)}`,
      phase !== null && ` in phase "${phase}"`,
      ", in ",
      step.function ? span("name", shorten(step.function, 120)) : "many places",
      cause && `: ${cause}`,
      also.length > 0 ? `. Also in ${also.join(", ")}. ` : ". ",
      button("Chart", show, { class: "link" }),
    ),
  );
}

function metricCards() {
  const metrics = [...new Set(data.series.map(({ metric }) => metric))];
  return metrics.map((metric, i) => {
    const own = data.series.filter((series) => series.metric === metric);
    const remark = own[0].estimated && "estimated from samples";
    return card(`metric-${i}`, metric, remark, box("charts", ...own.map(chart)));
  });
}

const { runs, findings } = data;
const theme = themeButton(readFragment().theme, (theme) => replaceFragment({ theme }));
const extent = `${runs.length} runs, from ${runs[0].name} to ${runs[runs.length - 1].name}`;
const steps = findings.length
  ? element("ul", {}, ...findings.map(stepItem))
  : nothing("No cost stepped.");
document.title = "Trend · profctl";
document
  .getElementById("loading")
  ?.replaceWith(
    element(
      "header",
      { id: "top", class: "trend row" },
      element("h1", {}, "Trend"),
      span("muted clip", data.flags ? `${extent}, with${data.flags}` : extent),
      theme,
    ),
    element(
      "main",
      {},
      card("findings", "Steps", null, steps),
      ...metricCards(),
      noteList(data.notes),
    ),
    element("footer"),
  );
