// The report's data, and ways to look things up in it.

import { nameTest } from "page/search.js";
import { unpack } from "page/unpack.js";

/** @type {ReportData} */
export const data = await unpack();

// Under --thread, the timeline has only the threads that the table has.
const listedThreads = new Set(data.threads.map(({ pid, tid }) => `${pid} ${tid}`));
for (const timeline of data.timelines)
  timeline.threads = timeline.threads.filter(({ tid }) =>
    listedThreads.has(`${timeline.pid} ${tid}`),
  );

/** Stands for every phase, where a phase's number is expected. */
export const ALL_PHASES = 0;

/** @typedef {MetricData & {profile: ProfileData}} Metric */

/** @type {Metric[]} */
const everyMetric = data.profiles.flatMap((profile) =>
  profile.metrics.map((metric) => ({ ...metric, profile })),
);

/** The metrics that callers inherit, and so can be drawn. */
export const metrics = everyMetric.filter((metric) => metric.kind !== "calls");

/** @param {string} name */
export function findMetric(name) {
  return metrics.find((metric) => metric.name === name);
}

/** The count of calls that goes with a metric, if its profiler counts them. @param {Metric} of */
export function callsBeside(of) {
  return everyMetric.find((metric) => metric.kind === "calls" && metric.profile === of.profile);
}

/** @param {number} number */
export function findPhase(number) {
  return data.phases.find((phase) => phase.number === number);
}

/** @param {Phase} phase */
export function phaseTitle(phase) {
  return `#${phase.number} ${phase.label}`;
}

/** A sole phase shares the analysis of all phases. @param {number} phase */
export function analysis(phase) {
  return data.analyses[phase] ?? data.analyses[ALL_PHASES];
}

/** @param {Metric} metric @param {number} phase @returns {MetricAnalysis} */
export function analysisOf({ name }, phase) {
  const found = analysis(phase).metrics.find((metric) => metric.name === name);
  return found ?? { name, estimated: false, notes: [] };
}

/** @param {number} name */
export function nameText(name) {
  return data.names.text[name] ?? "all";
}

/** Where a function is, as far as that is known. @param {number} name */
export function namePlace(name) {
  const parts = [data.names.place[name], data.objects[data.names.object[name]]];
  return parts.filter(Boolean).join(" · ");
}

/** Marks by name, or null for an empty search. A broken expression throws. @param {string} search */
export function matchNames(search) {
  const test = nameTest(search);
  return test && Uint8Array.from(data.names.text, (text) => Number(test(text)));
}
