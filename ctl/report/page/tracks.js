// The timeline's data, joined across phases into tracks, and read back at any scale.
//
// A track is a list of pieces, one from each span of a process. Pieces have their own bucket
// widths, and may overlap when they come from different processes.

import { data } from "page/data.js";

/** @typedef {Series & {origin: number, bucket: number, from: number, to: number}} Piece */
/** @typedef {Piece[]} Track */
/** @typedef {{from: number, to: number}} Range */
/**
 * @typedef {object} Thread
 * @property {number} process tells apart the processes of several machines, unlike the pid
 * @property {number} pid
 * @property {number} tid 0 if it stands for many
 * @property {string} name
 * @property {Range[]} lives
 * @property {Track} alive
 * @property {Track} running
 * @property {Track} waiting
 */

/**
 * @param {Timeline} timeline @param {Series | undefined} series
 * @param {{start: number, end: number}} [life] the part of the span that the series covers
 * @returns {Track}
 */
function pieces({ start, bucket, duration }, series, life = { start: 0, end: duration }) {
  if (!series) return [];
  return [{ ...series, origin: start, bucket, from: start + life.start, to: start + life.end }];
}

/** @param {keyof Timeline["series"]} key @returns {Track[]} one for each process */
function curve(key) {
  /** @type {Map<number, Track>} */
  const byProcess = new Map();
  for (const timeline of data.timelines) {
    const track = byProcess.get(timeline.key) ?? [];
    track.push(...pieces(timeline, timeline.series[key]));
    if (track.length) byProcess.set(timeline.key, track);
  }
  return [...byProcess.values()];
}

/** @param {Timeline} timeline @param {TimelineThread} thread */
export function threadName(timeline, { tid, name }) {
  return tid ? name || timeline.process : "other threads";
}

function joinThreads() {
  /** @type {Map<string, Thread>} */
  const joined = new Map();
  for (const timeline of data.timelines) {
    for (const row of timeline.threads) {
      const { key: process, pid, start } = timeline;
      const key = `${process} ${row.tid}`;
      const thread = joined.get(key) ?? {
        process,
        pid,
        tid: row.tid,
        name: "",
        lives: [],
        alive: [],
        running: [],
        waiting: [],
      };
      thread.name = threadName(timeline, row);
      thread.lives.push({ from: start + row.start, to: start + row.end });
      thread.alive.push(...pieces(timeline, row.series.alive, row));
      thread.running.push(...pieces(timeline, row.series.running, row));
      thread.waiting.push(...pieces(timeline, row.series.waiting, row));
      joined.set(key, thread);
    }
  }
  return [...joined.values()].sort(
    (a, b) => a.pid - b.pid || a.process - b.process || (a.tid || Infinity) - (b.tid || Infinity),
  );
}

export const threads = joinThreads();

export const curves = {
  live: curve("live"),
  resident: curve("resident"),
  allocs: curve("allocs").flat(),
  bytes: curve("bytes").flat(),
  running: threads.flatMap((thread) => thread.running),
  waiting: threads.flatMap((thread) => thread.waiting),
};

export const marks = data.timelines.flatMap(({ start, phase, marks }) =>
  marks.map(({ time, label }) => ({ time: start + time, label, phase })),
);

/** @type {Range} */
export const extent = data.timelines.reduce(
  ({ from, to }, { start, duration }) => ({
    from: Math.min(from, start),
    to: Math.max(to, start + duration),
  }),
  { from: Infinity, to: 0 },
);

/**
 * Visits the buckets that overlap a range.
 * @param {Track} track @param {Range} range
 * @param {(from: number, to: number, value: number) => void} visit
 */
export function eachBucket(track, range, visit) {
  for (const { origin, bucket, first, unit, values, from, to } of track) {
    const start = Math.max(0, Math.floor((range.from - origin) / bucket) - first);
    const end = Math.min(values.length, Math.ceil((range.to - origin) / bucket) - first);
    for (let i = start; i < end; i++) {
      const left = Math.max(from, origin + (first + i) * bucket);
      const right = Math.min(to, origin + (first + i + 1) * bucket);
      if (left < right && left < range.to && right > range.from)
        visit(left, right, values[i] * unit);
    }
  }
}

/**
 * @param {Track} track @param {Range} range @param {number} count of equal columns
 * @param {(column: number, value: number, part: number) => void} visit `part` of the bucket is in it
 */
function eachOverlap(track, range, count, visit) {
  const step = (range.to - range.from) / count;
  eachBucket(track, range, (from, to, value) => {
    const left = (from - range.from) / step;
    const right = (to - range.from) / step;
    for (let column = Math.max(0, Math.floor(left)); column < Math.min(count, right); column++)
      visit(column, value, (Math.min(right, column + 1) - Math.max(left, column)) / (right - left));
  });
}

/** How much falls into each column. @param {Track} track @param {Range} range */
export function amounts(track, range, count = 1) {
  const columns = new Float64Array(count);
  eachOverlap(track, range, count, (column, value, part) => (columns[column] += value * part));
  return columns;
}

/**
 * Each process's highest level in each column: their sum, or the largest.
 * @param {Track[]} tracks @param {Range} range @param {number} count @param {"sum" | "largest"} [of]
 */
export function levels(tracks, range, count, of = "sum") {
  const columns = new Float64Array(count);
  const own = new Float64Array(count);
  for (const track of tracks) {
    if (of === "sum") own.fill(0);
    eachOverlap(track, range, count, (column, value) => {
      if (value <= own[column]) return;
      columns[column] += value - own[column];
      own[column] = value;
    });
  }
  return columns;
}

/** The timelines that overlap a range. @param {Range} range */
export function timelinesIn({ from, to }) {
  return data.timelines.filter(({ start, duration }) => start < to && start + duration > from);
}

/** The bucket around a moment, or null where nothing was recorded. @param {number} time @param {number} [process] */
export function bucketAt(time, process) {
  const around = timelinesIn({ from: time, to: time + 1 });
  const timeline = around.find((candidate) => process === undefined || candidate.key === process);
  if (!timeline) return null;
  const { start, bucket, duration } = timeline;
  const from = start + Math.floor((time - start) / bucket) * bucket;
  return { from, to: Math.min(from + bucket, start + duration) };
}
