// Moments worth going to: long blocks, memory peaks, thread starts and marks.

import { ALL_PHASES, data } from "page/data.js";
import { bytes, duration } from "page/format.js";
import { exact, highestReading } from "page/range-figures.js";
import { state } from "page/state.js";
import { curves, levels, marks, threadName } from "page/tracks.js";

/** @typedef {import("page/tracks.js").Range} Range */
/** @typedef {Range & {label: string, figure?: string, detail?: string, pid?: number, process?: number, tid?: number, phase?: number, untimed?: boolean}} TimelineEvent */

const PEAK_COLUMNS = 2000;
const PEAKS = 20;
const EDGE = 2e6; // a block this near to a timeline's start or end reaches it
const LONGEST_GAP = 1e9; // between two timelines of a process; nothing is known of a longer one

/** @type {Map<string, Sleep[]>} */
const sleepsByThread = new Map();
for (const sleep of data.sleeps) {
  const key = `${sleep.pid} ${sleep.tid}`;
  sleepsByThread.set(key, [...(sleepsByThread.get(key) ?? []), sleep]);
}

/** @param {{phase: number}} thing */
function inPickedPhase({ phase }) {
  return state.phase === ALL_PHASES || phase === state.phase;
}

/** @param {Timeline} timeline @param {TimelineThread} thread @param {number} start @param {number} end */
function ofThread(timeline, thread, start, end) {
  return {
    from: timeline.start + start,
    to: timeline.start + end,
    label: threadName(timeline, thread),
    process: timeline.key,
    pid: timeline.pid,
    tid: thread.tid,
  };
}

/** Every thread's blocks, with those that go on from one phase into the next joined. */
function joinedBlocks() {
  /** @type {TimelineEvent[]} */
  const all = [];
  /** @type {Map<string, {block: TimelineEvent, cutAt: number}>} by thread: the one still going on */
  const unfinished = new Map();
  const everRan = new Set();
  for (const timeline of data.timelines) {
    for (const thread of timeline.threads) {
      const key = `${timeline.key} ${thread.tid}`;
      const ran = thread.user + thread.system > 0;
      // The agent lists no block under 20 ms, and a phase can be shorter.
      const whole = [{ start: thread.start, duration: thread.end - thread.start }];
      const blocks = [...(ran ? (thread.blocks ?? []) : whole)].sort((a, b) => a.start - b.start);
      const earlier = unfinished.get(key);
      unfinished.delete(key);
      if (ran) everRan.add(key);
      for (const { start, duration } of thread.tid ? blocks : []) {
        /** @type {TimelineEvent} */
        let block = ofThread(timeline, thread, start, start + duration);
        if (earlier && start < EDGE && block.from - earlier.cutAt < LONGEST_GAP)
          block = Object.assign(earlier.block, { to: block.to });
        else all.push(block);
        if (start + duration > timeline.duration - EDGE)
          unfinished.set(key, { block, cutAt: block.to });
      }
    }
  }
  // A thread that never ran was idle, rather than held up.
  return all.filter(({ process, tid }) => everRan.has(`${process} ${tid}`));
}

/** Adds the reason and the stack of the sleep that covers most of a block. @param {TimelineEvent} block */
function explained(block) {
  /** @param {Sleep} sleep */
  const overlap = ({ from, to }) => Math.min(to, block.to) - Math.max(from, block.from);
  const [sleep] = (sleepsByThread.get(`${block.pid} ${block.tid}`) ?? [])
    .filter((each) => overlap(each) > EDGE)
    .sort((a, b) => overlap(b) - overlap(a));
  if (!sleep) return block;
  const label = `${block.label}: ${sleep.reason} in ${sleep.stack[0]}`;
  return { ...block, label, detail: sleep.stack.join("\n") };
}

/** Those that overlap a range, at their whole length. @param {Range} range */
export function longestBlocks(range) {
  return joinedBlocks()
    .filter(({ from, to }) => Math.min(to, range.to) - Math.max(from, range.from) > EDGE)
    .sort((a, b) => b.to - b.from - (a.to - a.from))
    .map((block) => ({ ...explained(block), figure: duration(block.to - block.from) }));
}

export function threadStarts() {
  return data.timelines
    .filter(inPickedPhase)
    .flatMap((timeline) =>
      timeline.threads
        .filter(({ started }) => started)
        .map((thread) => ofThread(timeline, thread, thread.start, thread.start)),
    )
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

/** A peak is a maximum after which the level falls by a tenth before it climbs higher. @param {Range} range */
function peaksInReadings(range) {
  const label = curves.live.length ? "heap" : "resident";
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
  return tops.map((i) => {
    const from = range.from + i * step;
    const phase = data.phases.findLast(({ start }) => start <= from + step / 2)?.number;
    return { from, to: from + step, label, level: columns[i], phase };
  });
}

/** With the heap tracker's exact peak of each phase whose readings missed it. @param {Range} range @returns {TimelineEvent[]} */
export function memoryPeaks(range) {
  const missed = data.phases.flatMap(({ number: phase, start: from, end: to }) => {
    const level = inPickedPhase({ phase }) ? (exact.peak.get(phase) ?? 0) : 0;
    const isMissed = level > 0 && level > 1.1 * highestReading(curves.live, { from, to });
    return isMissed ? [{ from, to, label: `in #${phase}`, level, phase, untimed: true }] : [];
  });
  return [...peaksInReadings(range), ...missed]
    .sort((a, b) => b.level - a.level)
    .slice(0, PEAKS)
    .map((peak) => ({ ...peak, figure: bytes(peak.level) }));
}
