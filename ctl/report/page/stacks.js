// Arithmetic on a profile's call tree.
//
// Nodes are numbered in preorder, so a node's descendants are the nodes from it up to its `end`.
// Node 0 is the root, above the outermost frames. Costs are arrays by node or by name.

import { ALL_PHASES, analysis, analysisOf, data } from "page/data.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {{name: Int32Array, parent: Int32Array, end: Int32Array}} Tree */

export const ROOT_NAME = -1;

/** @type {Map<ProfileData, Tree>} */
const trees = new Map();

/** @param {ProfileData["tree"]} packed */
function unpackTree(packed) {
  const size = packed.name.length + 1;
  const name = new Int32Array(size).fill(ROOT_NAME);
  const parent = new Int32Array(size);
  const end = new Int32Array(size).fill(size);
  const path = [0];
  name.set(packed.name, 1);
  for (let node = 1; node < size; node++) {
    while (path.length > packed.depth[node - 1] + 1) end[path.pop() ?? 0] = node;
    parent[node] = path[path.length - 1];
    path.push(node);
  }
  return { name, parent, end };
}

/** @param {Metric} metric */
export function treeOf({ profile }) {
  const tree = trees.get(profile) ?? unpackTree(profile.tree);
  trees.set(profile, tree);
  return tree;
}

/**
 * @param {Samples | null} samples @param {string} metric @param {number | null} phase
 * @param {(node: number, value: number, size: number) => void} visit
 */
export function eachSample(samples, metric, phase, visit) {
  const all = phase === ALL_PHASES;
  const values = (!all && samples?.phase_values[metric]) || samples?.values[metric];
  if (!samples || !values) return;
  for (let i = 0, node = 1; i < values.length; i++) {
    node += samples.step[i];
    if (values[i] && (all || samples.phase[i] === phase))
      visit(node, values[i] / samples.per, samples.size[i]);
  }
}

/** @param {Metric} metric @param {Samples | null} samples @param {number | null} phase */
function costsByNode(metric, samples, phase) {
  const self = new Float64Array(treeOf(metric).name.length);
  eachSample(samples, metric.name, phase, (node, value) => (self[node] += value));
  return self;
}

/** @param {Metric} metric @param {number} phase */
export function selfCosts(metric, phase) {
  return costsByNode(metric, metric.profile.samples, phase);
}

/** @param {Metric} metric @param {number} phase of this run */
export function baselineCosts(metric, phase) {
  return costsByNode(metric, metric.profile.baseline, analysis(phase).baseline_phase);
}

/** @param {ArrayLike<number>} values */
export function sum(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

/** A metric's total in each phase, by its number, in one pass. @param {Metric} metric */
export function phaseTotals({ name, profile: { samples } }) {
  const totals = new Map([[ALL_PHASES, sum(samples.values[name]) / samples.per]]);
  (samples.phase_values[name] ?? samples.values[name]).forEach((value, i) => {
    totals.set(samples.phase[i], (totals.get(samples.phase[i]) ?? 0) + value / samples.per);
  });
  return totals;
}

/** @param {Tree} tree @param {Float64Array} self */
export function inclusive(tree, self) {
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[tree.parent[node]] += total[node];
  return total;
}

/** @param {Tree} tree @param {Float64Array} self */
export function selfByName(tree, self) {
  const costs = new Float64Array(data.names.text.length);
  for (let node = 1; node < self.length; node++) costs[tree.name[node]] += self[node];
  return costs;
}

/**
 * Adds up inclusive costs by a key, counting each stack once however often the key recurs in it.
 * @param {Tree} tree @param {Float64Array} total
 * @param {(node: number) => number} keyOf a name, or a negative number to pass the node over
 */
function sumOncePerStack(tree, total, keyOf) {
  const costs = new Float64Array(data.names.text.length);
  const countedUntil = new Int32Array(costs.length);
  for (let node = 1; node < total.length; node++) {
    const key = total[node] ? keyOf(node) : ROOT_NAME;
    if (key < 0 || node < countedUntil[key]) continue;
    costs[key] += total[node];
    countedUntil[key] = tree.end[node];
  }
  return costs;
}

/** Each function's cost with all that it calls. @param {Metric} metric @param {number} phase */
export function totalByName(metric, phase) {
  const exact = analysisOf(metric, phase).totals;
  if (exact) {
    const costs = new Float64Array(data.names.text.length);
    exact.name.forEach((name, i) => (costs[name] = exact.total[i]));
    return costs;
  }
  const tree = treeOf(metric);
  const total = inclusive(tree, selfCosts(metric, phase));
  return sumOncePerStack(tree, total, (node) => tree.name[node]);
}

/**
 * The cost that flows into a function from each other one, and from it into each.
 * @param {Metric} metric @param {number} phase @param {number} name
 * @param {number} whole the function's total
 */
export function neighbours(metric, phase, name, whole) {
  const { calls } = analysisOf(metric, phase);
  if (calls) {
    const across = (/** @type {number[]} */ near, /** @type {number[]} */ far) => {
      const costs = new Float64Array(data.names.text.length);
      near.forEach((own, i) => own === name && (costs[far[i]] = Math.min(calls.cost[i], whole)));
      return costs;
    };
    const { caller, callee } = calls;
    return { callers: across(callee, caller), callees: across(caller, callee) };
  }
  const tree = treeOf(metric);
  const total = inclusive(tree, selfCosts(metric, phase));
  const own = (/** @type {number} */ node) => tree.name[node];
  const caller = (/** @type {number} */ node) => tree.name[tree.parent[node]];
  /** @param {typeof own} near @param {typeof own} far */
  const across = (near, far) =>
    sumOncePerStack(tree, total, (node) =>
      near(node) === name && far(node) !== name ? far(node) : ROOT_NAME,
    );
  return { callers: across(own, caller), callees: across(caller, own) };
}

/**
 * The cost of the stacks that hold a matching name.
 * @param {Tree} tree @param {Float64Array} self @param {Uint8Array} matches
 */
export function matchedCost(tree, self, matches) {
  let cost = 0;
  for (let node = 1, until = 0; node < self.length; node++) {
    if (matches[tree.name[node]]) until = Math.max(until, tree.end[node]);
    if (node < until) cost += self[node];
  }
  return cost;
}

/** The positions that have a cost, the highest first. @param {Float64Array} costs */
export function ranked(costs) {
  return [...costs.keys()].filter((i) => costs[i]).sort((a, b) => costs[b] - costs[a]);
}
