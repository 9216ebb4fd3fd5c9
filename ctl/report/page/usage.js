// Table columns for the time that a phase or a thread took.

import { amount } from "page/format.js";

/** @satisfies {Record<string, [title: string, unit: Unit | "ratio", help: string]>} */
export const FIGURES = {
  wall: ["wall", "nanoseconds", "Time on the clock"],
  user: ["user", "nanoseconds", "CPU time in the program and its libraries"],
  system: ["system", "nanoseconds", "CPU time in the kernel"],
  parallelism: ["parallelism", "ratio", "CPUs in use, on average"],
  waiting: ["waiting", "nanoseconds", "Ready to run, but without a CPU; summed over threads"],
  blocked: ["blocked", "nanoseconds", "Asleep, or waiting for a lock or I/O; summed over threads"],
  allocator: ["in allocator", "nanoseconds", "Sampled CPU time in malloc, free and their kin"],
  program: ["in program", "nanoseconds", "The rest of the sampled CPU time"],
  allocator_calls: ["allocations", "count", "Calls that allocated a block"],
  calls: ["calls", "count", "Calls that callgrind counted"],
  instructions_per_call: ["Ir per call", "count", "Instructions for each counted call"],
  allocator_mean: ["per allocation", "nanoseconds", "For one allocation and its free"],
};

/** @param {Usage} usage @param {keyof Usage} key @returns {[string, string]} */
export function usageFigure(usage, key) {
  const [title, unit] = FIGURES[key];
  return [title, unit === "ratio" ? (usage[key]?.toFixed(2) ?? "–") : amount(usage[key], unit)];
}

/**
 * A column for each figure that some row has.
 * @template {{usage: Usage}} Row
 * @param {Row[]} rows @param {(keyof Usage)[]} keys
 * @returns {import("page/table.js").Column<Row>[]}
 */
export function usageColumns(rows, keys) {
  return keys
    .filter((key) => rows.some(({ usage }) => usage[key] !== null))
    .map((key) => ({
      title: FIGURES[key][0],
      help: FIGURES[key][2],
      value: ({ usage }) => usage[key],
      show: ({ usage }) => usageFigure(usage, key)[1],
    }));
}
