// The figures of a range of time, for all processes together.

import { data, findMetric, findPhase } from "page/data.js";
import { brief, bytes, duration } from "page/format.js";
import { phaseTotals } from "page/stacks.js";
import { amounts, curves, levels } from "page/tracks.js";

/** @typedef {import("page/tracks.js").Range} Range */

// Peaks are summed column by column, so processes add up only while they are alive together.
const PEAK_COLUMNS = 1000;

/** @param {string} name @returns {Map<number, number>} by phase; empty if a filter changes them */
function exactTotals(name) {
  const metric = data.unfiltered && findMetric(name);
  return metric ? phaseTotals(metric) : new Map();
}

export const exact = {
  allocs: exactTotals("allocs"),
  bytes: exactTotals("bytes"),
  peak: exactTotals("peak"),
};

/** @param {Float64Array} values */
export function highest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

/** @param {import("page/tracks.js").Track[]} tracks @param {Range} range */
export function highestReading(tracks, range) {
  return highest(levels(tracks, range, PEAK_COLUMNS));
}

/**
 * @param {Range} range
 * @param {number} [phase] if the range is this whole phase: its exact totals then take the place of
 *   the timeline's rounded readings
 * @returns {[string, string][]}
 */
export function rangeFigures(range, phase = -1) {
  const usage = phase >= 0 && data.unfiltered ? (findPhase(phase)?.usage ?? data.usage) : null;
  const sum = (/** @type {import("page/tracks.js").Track} */ track) => amounts(track, range)[0];
  const running =
    usage && usage.user !== null ? usage.user + (usage.system ?? 0) : sum(curves.running);
  /** @type {[string, string][]} */
  const heap = [
    ["allocations", brief(exact.allocs.get(phase) ?? Math.round(sum(curves.allocs)), "count")],
    ["allocated", bytes(exact.bytes.get(phase) ?? Math.round(sum(curves.bytes)))],
    ["peak live", bytes(exact.peak.get(phase) ?? highestReading(curves.live, range))],
  ];
  /** @type {[string, string][]} */
  const largest = [
    ["largest process", bytes(highest(levels(curves.resident, range, PEAK_COLUMNS, "largest")))],
  ];
  return [
    ["user + system", duration(running)],
    ["parallelism", (usage?.parallelism ?? running / (range.to - range.from)).toFixed(2)],
    ["waiting", duration(usage?.waiting ?? sum(curves.waiting))],
    ...(curves.live.length || exact.allocs.size ? heap : []),
    ["peak resident", bytes(highestReading(curves.resident, range))],
    ...(curves.resident.length > 1 ? largest : []),
  ];
}
