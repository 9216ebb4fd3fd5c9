// The boxes of a flame graph. They are made as they come into view, so the cost of drawing follows
// the width of the screen and not the size of the profile.

import { nameText } from "page/data.js";
import { ROOT_NAME, inclusive } from "page/stacks.js";

/** @typedef {import("page/stacks.js").Tree} Tree */

export class Frame {
  /** @type {Frame[] | (() => Frame[])} */
  #children;

  /**
   * @param {Frame | null} parent @param {number} name
   * @param {number[]} values one for each column of costs; the first is the frame's width
   * @param {(frame: Frame) => Frame[]} expand
   */
  constructor(parent, name, values, expand) {
    this.parent = parent;
    this.name = name;
    this.values = values;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.#children = () => expand(this);
  }

  get children() {
    if (typeof this.#children === "function") this.#children = this.#children();
    return this.#children;
  }

  /** The names that lead here from the root. @returns {number[]} */
  get path() {
    return this.parent ? [...this.parent.path, this.name] : [];
  }

  /** Follows a path as far as it goes. @param {number[]} path */
  follow(path) {
    /** @type {Frame} */
    let frame = this;
    for (const name of path) {
      const child = frame.children.find((candidate) => candidate.name === name);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}

/** The outermost frames with a marked name, the widest first. @param {Frame} root @param {Uint8Array} marks */
export function* matchingFrames(root, marks) {
  const queue = [root]; // the widest last
  for (let frame; (frame = queue.pop());) {
    if (marks[frame.name]) yield frame;
    for (const child of marks[frame.name] ? [] : frame.children) {
      let [low, high] = [0, queue.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (queue[middle].values[0] <= child.values[0]) low = middle + 1;
        else high = middle;
      }
      queue.splice(low, 0, child);
    }
  }
}

/** Callers above what they call. @param {Tree} tree @param {Float64Array[]} columns self costs */
function topDown(tree, columns) {
  const totals = columns.map((self) => inclusive(tree, self));

  /** @param {Frame | null} parent @param {number} node @returns {Frame} */
  function frameOf(parent, node) {
    const values = totals.map((total) => total[node]);
    return new Frame(parent, tree.name[node], values, (frame) => {
      const children = [];
      for (let child = node + 1; child < tree.end[node]; child = tree.end[child])
        if (totals[0][child] > 0) children.push(frameOf(frame, child));
      return children;
    });
  }
  return frameOf(null, 0);
}

/** The functions that did the work, above their callers. @param {Tree} tree @param {Float64Array[]} columns */
function bottomUp(tree, columns) {
  // By stack: the caller that comes next. A stack is in only one unexpanded frame at a time.
  const cursors = Int32Array.from(tree.name.keys());

  /** @param {number[]} leaves */
  function groupByNextCaller(leaves) {
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const leaf of leaves) {
      const name = tree.name[cursors[leaf]];
      if (name === ROOT_NAME) continue;
      cursors[leaf] = tree.parent[cursors[leaf]];
      const group = groups.get(name);
      if (group) group.push(leaf);
      else groups.set(name, [leaf]);
    }
    return [...groups];
  }

  /** @param {Frame | null} parent @param {number} name @param {number[]} leaves @returns {Frame} */
  function frameOf(parent, name, leaves) {
    const values = columns.map((self) => leaves.reduce((cost, leaf) => cost + self[leaf], 0));
    return new Frame(parent, name, values, (frame) =>
      groupByNextCaller(leaves)
        .map(([caller, group]) => frameOf(frame, caller, group))
        .sort(
          (a, b) => b.values[0] - a.values[0] || nameText(a.name).localeCompare(nameText(b.name)),
        ),
    );
  }

  /** @type {number[]} */
  const leaves = [];
  columns[0].forEach((cost, node) => cost > 0 && leaves.push(node));
  return frameOf(null, ROOT_NAME, leaves);
}

export const DIRECTIONS = ["top down", "bottom up"];

/** @param {Tree} tree @param {Float64Array[]} columns @param {string} direction */
export function rootFrame(tree, columns, direction) {
  return (direction === "bottom up" ? bottomUp : topDown)(tree, columns);
}
