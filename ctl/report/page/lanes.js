// The rows of the timeline. Each paints a range of time, and gives the figures for a part of it.

import { ALL_PHASES, data, phaseTitle } from "page/data.js";
import { brief, bytes, percent, shorten } from "page/format.js";
import { exact, highest, rangeFigures } from "page/range-figures.js";
import { pick, state } from "page/state.js";
import { colour } from "page/scrolling-canvas.js";
import { amounts, curves, levels, threads } from "page/tracks.js";
import { usageFigure } from "page/usage.js";

/** @typedef {import("page/tracks.js").Range} Range */
/** @typedef {import("page/tracks.js").Thread} Thread */
/** @typedef {{context: CanvasRenderingContext2D, range: Range, gutter: number, width: number, height: number}} Plot */
/**
 * @typedef {object} Lane
 * @property {string} title
 * @property {string} [remark]
 * @property {number} height
 * @property {Thread} [thread]
 * @property {"first" | "further"} [inProcess] which of its process's threads, if there are several processes
 * @property {(plot: Plot) => string | void} paint may return a remark, such as its scale
 * @property {(range: Range) => {title?: string, range?: Range, figures: [string, string][]} | null} describe
 * @property {(time: number) => void} [click]
 */

/** @param {Plot} plot @param {number} time */
export function position({ range, width }, time) {
  return ((time - range.from) / (range.to - range.from)) * width;
}

/** Fills the area under one value for each pixel. @param {Plot} plot @param {Float64Array} values @param {number} top @param {string} shade */
function fillArea({ context, height }, values, top, shade) {
  context.fillStyle = colour(shade);
  context.beginPath();
  context.moveTo(0, height);
  values.forEach((value, x) => {
    const y = height - height * Math.min(1, value / top);
    context.lineTo(x, y);
    context.lineTo(x + 1, y);
  });
  context.lineTo(values.length, height);
  context.fill();
}

/** @param {Float64Array} a @param {Float64Array} b */
function added(a, b) {
  return a.map((value, i) => value + b[i]);
}

/** @param {Range} range */
function length({ from, to }) {
  return to - from;
}

/** @type {Lane["describe"]} */
const describeProcess = (range) => ({ figures: rangeFigures(range) });

/** @param {number} time */
function phaseAt(time) {
  return data.phases.find(({ start, end }) => time >= start && time < end);
}

/** @type {Lane} */
const phaseLane = {
  title: "Phases",
  height: 30,
  paint(plot) {
    const { context, width, height } = plot;
    for (const phase of data.phases) {
      const left = Math.max(0, position(plot, phase.start));
      const room = Math.min(width, position(plot, phase.end)) - left;
      if (room <= 0) continue;
      const picked = phase.number === state.phase;
      context.save();
      context.beginPath();
      context.roundRect(left, 0, Math.max(1, room - 2), height, 4);
      context.fillStyle = colour(picked ? "accent" : "accent-soft");
      context.fill();
      context.clip();
      context.fillStyle = colour(picked ? "on-accent" : "text");
      const titles = [
        phaseTitle(phase),
        room > 70 ? shorten(phaseTitle(phase), Math.floor(room / 8)) : "",
        `#${phase.number}`,
      ];
      const title = titles.find((text) => text && context.measureText(text).width < room - 12);
      context.fillText(title ?? "", left + 6, height / 2 + 0.5);
      context.restore();
    }
  },
  describe({ from, to }) {
    const phase = phaseAt((from + to) / 2);
    if (!phase) return null;
    /** @type {(keyof Usage)[]} */
    const keys = ["wall", "user", "system", "parallelism", "waiting", "blocked", "allocator_calls"];
    const figures = keys
      .filter((key) => phase.usage[key] !== null)
      .map((key) => usageFigure(phase.usage, key));
    return { title: phaseTitle(phase), range: { from: phase.start, to: phase.end }, figures };
  },
  click(time) {
    const phase = phaseAt(time);
    if (phase) pick({ phase: phase.number === state.phase ? ALL_PHASES : phase.number });
  },
};

/** @type {Lane} */
const memoryLane = {
  title: "Memory",
  height: 84,
  paint(plot) {
    const resident = levels(curves.resident, plot.range, plot.width);
    const live = levels(curves.live, plot.range, plot.width);
    const phases = data.phases.filter(
      ({ start, end }) => start < plot.range.to && end > plot.range.from,
    );
    const peaks = Float64Array.from(phases, ({ number }) => exact.peak.get(number) ?? 0);
    const top = Math.max(1, highest(resident), highest(live), highest(peaks));
    fillArea(plot, resident, top, "resident-sum");
    fillArea(plot, levels(curves.resident, plot.range, plot.width, "largest"), top, "resident");
    fillArea(plot, live, top, "live");
    // The readings can miss a short spike, which the heap tracker doesn't.
    plot.context.fillStyle = colour("heap-peak");
    phases.forEach(({ start, end }, i) => {
      const [left, right] = [
        Math.max(0, position(plot, start)),
        Math.min(plot.width, position(plot, end)),
      ];
      if (peaks[i])
        plot.context.fillRect(left, (plot.height - 1.5) * (1 - peaks[i] / top), right - left, 1.5);
    });
    return `up to ${bytes(top)}`;
  },
  describe: describeProcess,
};

/** @type {Lane} */
const allocationLane = {
  title: "Allocations",
  height: 56,
  paint(plot) {
    const counts = amounts(curves.allocs, plot.range, plot.width);
    const top = highest(counts);
    fillArea(plot, counts, top || 1, "allocations");
    return `up to ${brief(Math.round((top * plot.width * 1e9) / length(plot.range)), "count")}/s`;
  },
  describe: describeProcess,
};

/** @type {Lane} */
const cpuLane = {
  title: "CPUs",
  height: 56,
  paint(plot) {
    const pixel = length(plot.range) / plot.width;
    const running = amounts(curves.running, plot.range, plot.width);
    const wanted = added(running, amounts(curves.waiting, plot.range, plot.width));
    const cpus = Math.max(1, Math.ceil(highest(wanted) / pixel - 0.2));
    fillArea(plot, wanted, cpus * pixel, "waiting");
    fillArea(plot, running, cpus * pixel, "running");
    return `up to ${cpus}`;
  },
  describe: describeProcess,
};

/** @param {Plot} plot @param {Thread} thread */
function paintThread(plot, thread) {
  const { context, range, width, height } = plot;
  const alive = amounts(thread.alive, range, width);
  const running = amounts(thread.running, range, width);
  const wanted = added(running, amounts(thread.waiting, range, width));
  const top = thread.tid ? length(range) / width : highest(alive) || 1;
  // A line marks each start, since a thread may live for less than one bucket.
  context.fillStyle = colour("blocked");
  for (const { from } of thread.lives) context.fillRect(position(plot, from), 0, 1, height);
  // Half a pixel's time fills the row, or rounded values would make its top edge ragged.
  fillArea(plot, alive, thread.tid ? top / 2 : top, "blocked");
  fillArea(plot, wanted, top, "waiting");
  fillArea(plot, running, top, "running");
}

/** @param {Thread} thread @param {number} i @param {Thread[]} all @returns {Lane} */
function threadLane(thread, i, all) {
  const isFirst = all[i - 1]?.process !== thread.process;
  const inProcess = data.processes < 2 ? undefined : isFirst ? "first" : "further";
  return {
    inProcess,
    title: thread.name,
    remark: inProcess === "first" ? `pid ${thread.pid}` : String(thread.tid || thread.pid),
    height: 26,
    thread,
    paint: (plot) => paintThread(plot, thread),
    describe(range) {
      const [running, waiting, alive] = [thread.running, thread.waiting, thread.alive].map(
        (track) => amounts(track, range)[0],
      );
      const whole = Math.max(alive, running + waiting);
      if (!whole) return null;
      return {
        title: `${thread.name} (${thread.tid ? `thread ${thread.tid}, ` : ""}process ${thread.pid})`,
        figures: [
          ["running", percent(running, whole)],
          ["waiting for a CPU", percent(waiting, whole)],
          ["blocked", percent(whole - running - waiting, whole)],
        ],
      };
    },
  };
}

/** The lanes that stay in place while the threads scroll. */
export const fixedLanes = [
  phaseLane,
  memoryLane,
  ...(curves.allocs.length ? [allocationLane] : []),
  cpuLane,
];

/** @param {Range} range */
export function threadLanes({ from, to }) {
  return threads
    .filter(({ lives }) => lives.some((life) => life.from < to && life.to > from))
    .map(threadLane);
}
