import { analysis, analysisOf, data, findMetric, findPhase } from "page/data.js";
import {
  box,
  button,
  card,
  element,
  figures,
  fill,
  legend,
  noteList,
  nothing,
  span,
} from "page/dom.js";
import { count, duration, moment } from "page/format.js";
import { exact, rangeFigures } from "page/range-figures.js";
import { longestBlocks, markList, memoryPeaks, threadStarts } from "page/events.js";
import { keptOrder, pick, remember, state } from "page/state.js";
import { Table } from "page/table.js";
import { TimelineCanvas } from "page/timeline.js";
import { curves, extent, timelinesIn } from "page/tracks.js";
import { usageColumns } from "page/usage.js";

/** @typedef {import("page/tracks.js").Range} Range */
/** @typedef {import("page/events.js").TimelineEvent} TimelineEvent */

const LISTED = 200;
const HINT = "Drag to pan. Ctrl+wheel, Shift+drag or double-click to zoom.";

/** @param {Range} range */
function resolution(range) {
  const widths = [...new Set(timelinesIn(range).map(({ bucket }) => bucket))];
  const ends = new Set([Math.min(...widths), Math.max(...widths)].map(duration));
  return widths.length
    ? `Resolution ${[...ends].join(" to ")}; figures of a part are rounded, and can miss a short spike. `
    : "";
}

/** @param {string} id @param {string} title @param {TimelineEvent[]} all @param {TimelineCanvas} canvas */
function eventCard(id, title, all, canvas) {
  const items = all.slice(0, LISTED).map((entry) => {
    const { from, label, figure, phase, detail } = entry;
    const time = entry.untimed ? "–" : moment(from, 1e7);
    const line = span("", span("muted", time), span("clip", label), span("", figure));
    return element(
      "li",
      {},
      button(line, () => canvas.goTo(entry), { title: label }),
      detail && element("details", {}, element("summary", {}, "Stack"), element("pre", {}, detail)),
      phase !== undefined &&
        findMetric("peak") &&
        button(
          "Functions",
          () => pick({ view: "functions", metric: "peak", phase, function: "", search: "" }),
          { class: "link", title: "What held the heap at this phase's peak" },
        ),
    );
  });
  const number = all.length > LISTED ? `${LISTED} of ${count(all.length)}` : count(all.length);
  return card(id, title, number, items.length ? element("ol", {}, ...items) : nothing("None."));
}

/** @param {ThreadUsage} thread */
function stateBar({ usage: { user, system, waiting, blocked } }) {
  const parts = { running: (user ?? 0) + (system ?? 0), waiting, blocked };
  const segments = Object.entries(parts).map(([shade, time]) =>
    element("span", { style: `flex-grow: ${time ?? 0}; background: var(--${shade})` }),
  );
  return span("stack", ...segments);
}

function threadsCard() {
  const rows = data.threads.filter(({ phase }) => phase === state.phase);
  /** @type {import("page/table.js").Column<ThreadUsage>[]} */
  const columns = [
    { title: "thread", kind: "text", value: ({ name }) => name, show: ({ name }) => name },
    { title: "pid", value: ({ pid }) => pid, show: ({ pid }) => String(pid) },
    { title: "tid", value: ({ tid }) => tid, show: ({ tid }) => String(tid || "–") },
    { title: "states", kind: "name", value: ({ usage }) => usage.parallelism, show: stateBar },
    ...usageColumns(rows, [
      "wall",
      "user",
      "system",
      "waiting",
      "blocked",
      "allocator",
      "allocator_calls",
      "allocator_mean",
    ]),
  ];
  return card(
    "threads",
    "Threads",
    null,
    new Table(columns, rows, { page: 16, ...keptOrder("threads", "user") }).element,
  );
}

function key() {
  /** @type {[string, string][]} */
  const heap = curves.live.length ? [["live", "live heap"]] : [];
  /** @type {[string, string][]} */
  const resident =
    curves.resident.length > 1
      ? [
          ["resident", "resident, largest process"],
          ["resident-sum", "all, with shared pages repeated"],
        ]
      : [["resident", "resident"]];
  if (exact.peak.size) heap.push(["heap-peak", "its peak in the phase"]);
  return legend([
    ...resident,
    ...heap,
    ["running", "running"],
    ["waiting", "waiting for a CPU"],
    ["blocked", "blocked"],
  ]);
}

/** The range that the reader had zoomed to, if its middle is in the picked phase. @param {Range} home */
function rememberedRange(home) {
  const [from, to] = state.range.split("-").map(Number);
  const middle = (from + to) / 2;
  const isZoomed = from < to && to - from < home.to - home.from;
  return isZoomed && middle >= home.from && middle <= home.to ? { from, to } : home;
}

export function timelineView() {
  const phase = findPhase(state.phase);
  const home = phase ? { from: phase.start, to: Math.max(phase.end, phase.start + 1) } : extent;
  const allocs = findMetric("allocs");
  const heap = allocs && analysisOf(allocs, state.phase);
  const inView = element("div", { id: "in-view", "aria-live": "polite" });
  const footnote = box("muted footnote");
  const canvas = new TimelineCanvas(home, rememberedRange(home), (range, lane) => {
    const isWhole = Math.abs(range.from - home.from) + Math.abs(range.to - home.to) < 1e3;
    const text = isWhole ? "" : `${Math.round(range.from)}-${Math.round(range.to)}`;
    if (text !== state.range) remember({ range: text });
    const step = (range.to - range.from) / 100;
    const thread = lane?.describe(range);
    const shown = `${moment(range.from, step)} to ${moment(range.to, step)}`;
    fill(
      inView,
      figures([
        [thread ? `${lane?.title}, in view` : "in view", shown],
        ...(thread?.figures ?? rangeFigures(range, isWhole ? state.phase : undefined)),
      ]),
    );
    footnote.textContent = resolution(range) + HINT;
  });
  const zoom = span(
    "buttons",
    button("+", () => canvas.zoom(0.5), { id: "zoom-in", "aria-label": "Zoom in" }),
    button("−", () => canvas.zoom(2), { id: "zoom-out", "aria-label": "Zoom out" }),
    button("Fit", () => canvas.reset(), { id: "zoom-fit" }),
  );
  return [
    card("timeline", "Timeline", span("row", key(), zoom), inView, canvas.element, footnote),
    box(
      "events",
      eventCard("blocks", "Longest blocks", longestBlocks(home), canvas),
      eventCard("peaks", "Memory peaks", memoryPeaks(home), canvas),
      eventCard("starts", "Thread starts", threadStarts(), canvas),
      eventCard("marks", "Marks", markList(), canvas),
    ),
    threadsCard(),
    noteList([...analysis(state.phase).notes, ...(heap?.estimated ? heap.notes : [])]),
  ];
}
