// The page's frame: its header, the choice of view and phase, and the theme.

import { ALL_PHASES, data, metrics, phaseTitle } from "page/data.js";
import { box, button, element, fill, hideTooltip, span } from "page/dom.js";
import { plural } from "page/format.js";
import { onChange, pick, remember, state } from "page/state.js";
import { themeButton } from "page/theme.js";
import { compareView, comparedMetrics } from "page/view-compare.js";
import { flameView } from "page/view-flame.js";
import { functionsView } from "page/view-functions.js";
import { sizedMetrics, sizesView } from "page/view-sizes.js";
import { summaryView } from "page/view-summary.js";
import { timelineView } from "page/view-timeline.js";

const views = [
  { id: "summary", title: "Summary", draw: summaryView, offered: true },
  { id: "timeline", title: "Timeline", draw: timelineView, offered: data.timelines.length > 0 },
  { id: "flame", title: "Flame graph", draw: flameView, offered: metrics.length > 0 },
  { id: "functions", title: "Functions", draw: functionsView, offered: metrics.length > 0 },
  { id: "sizes", title: "Sizes", draw: sizesView, offered: sizedMetrics.length > 0 },
  { id: "compare", title: "Compare", draw: compareView, offered: comparedMetrics.length > 0 },
].filter(({ offered }) => offered);

const tabs = views.map(({ id, title }) =>
  button(title, () => pick({ view: id }), { id: `tab-${id}` }),
);
const content = element("main");
const phasePicker = element(
  "select",
  { id: "phase", change: () => pick({ phase: Number(phasePicker.value) }) },
  element("option", { value: ALL_PHASES }, "All phases"),
);
for (const phase of data.phases)
  phasePicker.append(element("option", { value: phase.number }, phaseTitle(phase)));

function header() {
  const recorded =
    data.recorded &&
    new Date(data.recorded).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const processes = data.processes > 1 && plural(data.processes, "process", "processes");
  const facts = [processes, recorded, data.baseline && `against ${data.baseline}`]
    .filter(Boolean)
    .join(" · ");
  return element(
    "header",
    { id: "top" },
    box(
      "row",
      element("h1", { class: "clip" }, data.title),
      element("code", { class: "clip", title: data.command }, data.command),
      span("muted clip facts", facts),
    ),
    data.flags &&
      element("p", { id: "flags", class: "muted" }, "Made with ", element("code", {}, data.flags)),
    box(
      "row",
      element("nav", { "aria-label": "Views" }, ...tabs),
      data.phases.length > 1 && element("label", { class: "muted" }, "Phase ", phasePicker),
      themeButton(state.theme, (theme) => remember({ theme })),
    ),
  );
}

function draw() {
  const view = views.find(({ id }) => id === state.view) ?? views[0];
  const focused = content.contains(document.activeElement) && document.activeElement?.id;
  tabs.forEach((tab, i) => tab.setAttribute("aria-current", views[i] === view ? "page" : "false"));
  phasePicker.value = String(state.phase);
  hideTooltip();
  if (content.dataset.view !== view.id) scrollTo(0, 0);
  content.dataset.view = view.id;
  fill(content, ...view.draw());
  if (focused) document.getElementById(focused)?.focus();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const typing =
    event.target instanceof Element && event.target.matches("input[type=search], select");
  if (typing || event.ctrlKey || event.altKey || event.metaKey) return;
  const search = document.getElementById("search");
  const view = views[Number(event.key) - 1];
  if (view) pick({ view: view.id });
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
}

addEventListener("keydown", shortcut);
onChange(draw);
document.title = `${data.title} · profctl`;
document
  .getElementById("loading")
  ?.replaceWith(header(), content, element("footer", { class: "muted" }, data.version));
draw();
