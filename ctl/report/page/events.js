// Moments worth going to: long blocks, memory peaks, thread starts and marks.

import { ALL_PHASES, data } from "page/data.js";
import { bytes, duration } from "page/format.js";
import { state } from "page/state.js";
import { curves, levels, marks, threadName } from "page/tracks.js";

/** @typedef {import("page/tracks.js").Range} Range */
/** @typedef {Range & {label: string, figure?: string, pid?: number, tid?: number}} TimelineEvent */

const PEAK_COLUMNS = 2000;
const PEAKS = 20;

/** @param {{phase: number}} thing */
function inPickedPhase({ phase }) {
  return state.phase === ALL_PHASES || phase === state.phase;
}

/** @param {(thread: TimelineThread) => {start: number, duration: number}[]} stretches @returns {TimelineEvent[]} */
function ofThreads(stretches) {
  return data.timelines.filter(inPickedPhase).flatMap((timeline) =>
    timeline.threads.flatMap((thread) =>
      stretches(thread).map(({ start, duration }) => ({
        from: timeline.start + start,
        to: timeline.start + start + duration,
        label: threadName(timeline, thread),
        pid: timeline.pid,
        tid: thread.tid,
      })),
    ),
  );
}

/** Leaves out threads that never ran in a phase: they were idle, and would fill the list. */
export function longestBlocks() {
  return ofThreads(({ blocks = [], user, system }) => (user + system > 0 ? blocks : []))
    .sort((a, b) => b.to - b.from - (a.to - a.from))
    .map((block) => ({ ...block, figure: duration(block.to - block.from) }));
}

export function threadStarts() {
  return ofThreads(({ started, start }) => (started ? [{ start, duration: 0 }] : []))
    .sort((a, b) => a.from - b.from)
    .map((start) => ({ ...start, figure: String(start.tid) }));
}

/** @returns {TimelineEvent[]} */
export function markList() {
  return marks
    .filter(inPickedPhase)
    .map(({ time, label }) => ({ from: time, to: time, label }))
    .sort((a, b) => a.from - b.from);
}

/** A peak is a maximum after which the level falls by a tenth before it climbs higher. @param {Range} range @returns {TimelineEvent[]} */
export function memoryPeaks(range) {
  const label = curves.live.length ? "live heap" : "resident";
  const columns = levels(curves.live.length ? curves.live : curves.resident, range, PEAK_COLUMNS);
  const step = (range.to - range.from) / PEAK_COLUMNS;
  const tops = [];
  let [top, floor] = [-1, 0];
  for (let i = 0; i < PEAK_COLUMNS; i++) {
    if (!columns[i]) continue;
    if (top < 0 ? columns[i] > 1.1 * floor : columns[i] > columns[top]) {
      top = i;
    } else if (top < 0) {
      floor = Math.min(floor, columns[i]);
    } else if (columns[i] < 0.9 * columns[top]) {
      tops.push(top);
      [top, floor] = [-1, columns[i]];
    }
  }
  if (top >= 0) tops.push(top);
  return tops
    .sort((a, b) => columns[b] - columns[a])
    .slice(0, PEAKS)
    .map((i) => ({
      from: range.from + i * step,
      to: range.from + (i + 1) * step,
      label,
      figure: bytes(columns[i]),
    }));
}
