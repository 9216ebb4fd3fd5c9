// The few things that a reader should know first. Each rule speaks only when its figure is large.

import { functionLink } from "page/controls.js";
import { ALL_PHASES, data, findMetric, findPhase, metrics, phaseTitle } from "page/data.js";
import { button } from "page/dom.js";
import {
  amount,
  bytes,
  count,
  duration,
  percent,
  percentChange,
  withoutTemplateArguments,
} from "page/format.js";
import {
  baselineCosts,
  hasBaseline,
  phaseTotals,
  ranked,
  selfByName,
  selfCosts,
  sum,
  treeOf,
} from "page/stacks.js";
import { openFunction, pick, state } from "page/state.js";

/** @typedef {import("page/data.js").Metric} Metric */
/** @typedef {{figure: string, topic: string, text: import("page/dom.js").Child[]}} Finding */

const MOST = 6;
const MEBIBYTE = 2 ** 20;

/** The function with most self cost. @param {Metric | undefined} metric */
function leader(metric) {
  if (!metric) return null;
  const costs = selfByName(treeOf(metric), selfCosts(metric, state.phase));
  const [name] = ranked(costs);
  if (name === undefined) return null;
  const whole = sum(costs);
  return {
    whole,
    share: percent(costs[name], whole),
    cost: amount(costs[name], metric.unit),
    link: functionLink(name, () => openFunction(name, metric.name)),
  };
}

function usage() {
  return findPhase(state.phase)?.usage ?? data.usage;
}

/** @returns {Finding[]} */
function changes() {
  const compared = metrics.filter((metric) => metric.preferred && hasBaseline(metric, state.phase));
  /** @type {Set<string | undefined>} */
  const told = new Set();
  return compared.flatMap((metric) => {
    const before = sum(baselineCosts(metric, state.phase));
    const after = sum(selfCosts(metric, state.phase));
    const noise = state.phase === ALL_PHASES ? metric.diff?.noise : metric.estimated;
    if (noise || Math.abs(after - before) <= 0.02 * before) return [];
    const cause = metric.diff?.findings.find((finding) => !told.has(finding));
    told.add(cause);
    const text = [
      `From ${amount(before, metric.unit)} to ${amount(after, metric.unit)}. `,
      cause && state.phase === ALL_PHASES && `${withoutTemplateArguments(cause)}. `,
      button("Compare", () => pick({ view: "compare", metric: metric.name }), { class: "link" }),
    ];
    return [
      { figure: percentChange(before, after), topic: `${metric.name} against the baseline`, text },
    ];
  });
}

/** @returns {Finding[]} */
function hotspots() {
  const timed = metrics.filter(({ preferred, profile }) => preferred && profile.kind !== "heap");
  return timed.flatMap((metric) => {
    const top = leader(metric);
    const topic = `of ${metric.name === "cpu" ? "CPU time" : metric.name} in one ${data.by}`;
    return top
      ? [{ figure: top.share, topic, text: [top.link, ` costs ${top.cost} by itself.`] }]
      : [];
  });
}

/** @returns {Finding[]} */
function allocations() {
  const top = leader(findMetric("allocs"));
  if (!top) return [];
  const text = [top.link, ` makes ${top.cost} of ${count(top.whole)}.`];
  return [{ figure: top.share, topic: `of allocations from one ${data.by}`, text }];
}

/** @returns {Finding[]} */
function temporaries() {
  const top = leader(findMetric("temporary"));
  const all = leader(findMetric("allocs"));
  if (!top || !all || top.whole < 0.1 * all.whole) return [];
  const text = [top.link, ` makes ${top.cost} that are freed before the next allocation.`];
  return [{ figure: percent(top.whole, all.whole), topic: "of allocations are temporary", text }];
}

/** @returns {Finding[]} */
function allocatorTime() {
  const { allocator, program, allocator_mean: mean } = usage();
  if (!allocator || program === null || allocator < 0.1 * (allocator + program)) return [];
  const each = mean ? `, or ${duration(mean)} for each allocation and its free` : "";
  const text = [`About ${duration(allocator)}${each}.`];
  return [
    {
      figure: percent(allocator, allocator + program),
      topic: "of CPU time in the allocator",
      text,
    },
  ];
}

/** @returns {Finding[]} */
function growth() {
  const live = findMetric("live");
  if (!live || state.phase !== ALL_PHASES) return [];
  const totals = phaseTotals(live);
  const levels = data.phases
    .filter(({ label }) => label !== "exit")
    .map(({ number }) => totals.get(number) ?? 0);
  if (levels.length < 3 || levels.some((level, i) => i > 0 && level <= levels[i - 1])) return [];
  const [first, last] = [levels[0], levels[levels.length - 1]];
  if (last < 1.1 * first) return [];
  const text = [
    `It rose in every phase, from ${bytes(first)} to ${bytes(last)}. "profctl leaks" ranks the stacks.`,
  ];
  return [{ figure: `+${bytes(last - first)}`, topic: "of live heap", text }];
}

/** @returns {Finding[]} */
function peak() {
  const top = leader(findMetric("peak"));
  if (!top) return [];
  const text = [top.link, ` holds ${top.cost} of ${bytes(top.whole)}.`];
  return [{ figure: top.share, topic: `of the heap's peak from one ${data.by}`, text }];
}

/** @returns {Finding[]} */
function slack() {
  // Slack after a program has freed everything on its way out says nothing.
  const phase = findPhase(state.phase) ?? data.phases.findLast(({ label }) => label !== "exit");
  const memory = phase?.label !== "exit" && phase?.memory;
  if (!phase || !memory || memory.slack_has_untracked || memory.slack_has_anonymous) return [];
  if (memory.slack < Math.max(8 * MEBIBYTE, 0.3 * memory.resident)) return [];
  const text = [
    `After ${phaseTitle(phase)} the allocator keeps ${bytes(memory.slack)} beside ${bytes(memory.live)} of live blocks.`,
  ];
  return [
    { figure: percent(memory.slack, memory.resident), topic: "of resident memory is slack", text },
  ];
}

/** @returns {Finding[]} */
function starvation() {
  const { user, system, waiting } = usage();
  const running = (user ?? 0) + (system ?? 0);
  if (!waiting || waiting < Math.max(50e6, 0.25 * running)) return [];
  const text = [
    `Threads ran for ${duration(running)}, and waited ${duration(waiting)} more for a free CPU. `,
    button("Timeline", () => pick({ view: "timeline" }), { class: "link" }),
  ];
  return [
    { figure: percent(waiting, waiting + running), topic: "of runnable time without a CPU", text },
  ];
}

export function findings() {
  const rules = [
    changes,
    hotspots,
    growth,
    allocations,
    temporaries,
    allocatorTime,
    slack,
    starvation,
    peak,
  ];
  return rules.flatMap((rule) => rule()).slice(0, MOST);
}
