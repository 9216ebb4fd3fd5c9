// The first screen: headline figures, findings, what each phase cost, and where the memory was.

import { functionLink } from "page/controls.js";
import { ALL_PHASES, analysisOf, data, findPhase, metrics, phaseTitle } from "page/data.js";
import {
  box,
  button,
  card,
  element,
  figures,
  legend,
  meter,
  noteList,
  span,
  swatch,
  withTooltip,
} from "page/dom.js";
import { amount, brief, bytes, count, duration, percent } from "page/format.js";
import { phaseTotals } from "page/stacks.js";
import { openFunction, pick, state } from "page/state.js";
import { Table } from "page/table.js";
import { usageColumns } from "page/usage.js";
import { topFunctions } from "page/view-functions.js";

/** @typedef {import("page/table.js").Column<Phase>} Column */

/** @type {Record<string, string>} */
const HEAP_TITLES = {
  allocs: "Allocations",
  bytes: "Allocated",
  peak: "Heap at its peak",
  live: "Live at the end",
};

const headlineMetrics = metrics
  .filter(
    ({ name, preferred, profile }) =>
      preferred || name === "CEst" || (profile.kind === "heap" && Object.hasOwn(HEAP_TITLES, name)),
  )
  .map((metric) => ({ ...metric, byPhase: phaseTotals(metric) }));

/** @param {string} title @param {string} figure @param {string} remark */
function tile(title, figure, remark) {
  return box("tile", box("muted", title), box("figure", figure), box("muted clip", remark));
}

/** @param {number} value @param {Unit} unit */
function inFull(value, unit) {
  return count(value) + { count: " in all", bytes: " bytes", nanoseconds: " ns" }[unit];
}

function tiles() {
  const phase = findPhase(state.phase);
  const { wall, user, system, parallelism } = phase?.usage ?? data.usage;
  const phases = phase
    ? phaseTitle(phase)
    : `${data.phases.length} phase${data.phases.length > 1 ? "s" : ""}`;
  const timed = user !== null && system !== null;
  const costs = headlineMetrics
    .filter(({ name }) => !(timed && name === "cpu"))
    .map((metric) => {
      const { name, unit, byPhase, profile } = metric;
      const { estimated } = analysisOf(metric, state.phase);
      return tile(
        (profile.kind === "heap" && HEAP_TITLES[name]) || name,
        brief(byPhase.get(state.phase) ?? 0, unit),
        estimated ? "estimated" : inFull(byPhase.get(state.phase) ?? 0, unit),
      );
    });
  return box(
    "tiles",
    wall !== null && tile("Wall time", duration(wall), phases),
    timed &&
      tile("CPU time", duration(user + system), `${parallelism?.toFixed(2)} CPUs on average`),
    ...costs,
  );
}

/** The view that stands in for a command, and its title. @type {Record<string, [string, string]>} */
const COMMAND_VIEWS = { diff: ["compare", "Compare"], threads: ["timeline", "Timeline"] };

/** @param {Finding} finding */
function findingText({ opening, name, closing, command, metric }) {
  const [view, title] = COMMAND_VIEWS[command] ?? [];
  const shown = metric ?? state.metric;
  return [
    opening,
    name !== null && functionLink(name, () => openFunction(name, shown)),
    `${closing} `,
    view && button(title, () => pick({ view, metric: shown }), { class: "link" }),
  ];
}

function findingsCard() {
  const items = data.analyses[state.phase].findings.map((finding) =>
    element(
      "li",
      {},
      element("h3", {}, span("figure", finding.figure), ` ${finding.topic}`),
      element("p", {}, ...findingText(finding)),
    ),
  );
  return items.length > 0 && card("findings", "Findings", null, element("ul", {}, ...items));
}

/** @type {Column} */
const phaseColumn = {
  title: "phase",
  kind: "name",
  value: ({ number }) => number,
  show: (phase) =>
    button(
      phaseTitle(phase),
      () => pick({ phase: phase.number === state.phase ? ALL_PHASES : phase.number }),
      {
        class: "link clip",
        title: phase.label,
      },
    ),
};

/** @param {Column[]} columns @param {Phase[]} phases */
function phaseTable(columns, phases) {
  const table = new Table([phaseColumn, ...columns], phases, { page: 12 });
  table.isCurrent = ({ number }) => number === state.phase;
  table.markCurrent();
  return table.element;
}

function phasesCard() {
  /** @type {Column[]} */
  const costs = headlineMetrics.map(({ name, unit, byPhase }) => {
    const value = (/** @type {Phase} */ phase) => byPhase.get(phase.number) ?? 0;
    const highest = data.phases.reduce((most, phase) => Math.max(most, value(phase)), 0);
    return {
      title: name,
      value,
      show: (phase) =>
        span("over-meter", amount(value(phase), unit), meter(value(phase) / highest)),
    };
  });
  const times = usageColumns(data.phases, [
    "wall",
    "user",
    "system",
    "parallelism",
    "blocked",
    "allocator",
    "instructions_per_call",
  ]);
  const hint = "Pick one to filter the whole report";
  return (
    data.phases.length > 0 &&
    card("phases", "Phases", hint, phaseTable([...times, ...costs], data.phases))
  );
}

/** @param {MemorySplit[]} splits @returns {[key: keyof MemorySplit, colour: string, label: string][]} */
function memoryParts(splits) {
  const slack = [
    "allocator's slack",
    splits.some((split) => split.slack_has_untracked) && "untracked blocks",
    splits.some((split) => split.slack_has_anonymous) && "other anonymous",
  ];
  return [
    ["live", "series-0", "live blocks"],
    ["slack", "series-1", slack.filter(Boolean).join(" + ")],
    ["anonymous", "series-2", "other anonymous"],
    ["stacks", "series-3", "stacks"],
    ["files", "series-4", "files"],
    ["shared", "series-6", "shared"],
    ["agent", "series-other", "profctl's agent"],
  ];
}

function memoryCard() {
  const phases = data.phases.filter(({ memory }) => memory);
  const splits = phases.flatMap(({ memory }) => memory ?? []);
  const parts = memoryParts(splits).filter(([key]) => splits.some((split) => split[key]));
  const highest = splits.reduce((most, { resident }) => Math.max(most, resident), 0);
  const size = (/** @type {Phase} */ phase, /** @type {keyof MemorySplit} */ key) =>
    Number(phase.memory?.[key]);

  /** @param {Phase} phase */
  function bar(phase) {
    const whole = size(phase, "resident");
    const segments = parts.map(([key, colour]) =>
      element("span", { style: `flex-grow: ${size(phase, key)}; background: var(--${colour})` }),
    );
    /** @type {[Node, string][]} */
    const lines = parts.map(([key, colour, label]) => [
      span("", swatch(colour), label),
      `${bytes(size(phase, key))} (${percent(size(phase, key), whole)})`,
    ]);
    const label = lines.map(([part, figure]) => `${part.textContent} ${figure}`).join(", ");
    const style = `width: ${(100 * whole) / highest}%`;
    const stack = element(
      "span",
      { class: "stack", style, role: "img", "aria-label": label },
      ...segments,
    );
    return withTooltip(stack, () => [box("title", phaseTitle(phase)), figures(lines)]);
  }

  /** @param {keyof MemorySplit} key @returns {Column} */
  const column = (key) => ({
    title: key,
    value: (phase) => size(phase, key),
    show: (phase) => bytes(size(phase, key)),
  });
  /** @type {Column[]} */
  const columns = [
    { title: "split", kind: "name", value: (phase) => size(phase, "resident"), show: bar },
    column("resident"),
    column("live"),
    column("slack"),
  ];
  const key = legend(parts.map(([, colour, label]) => [colour, label]));
  return (
    phases.length > 0 &&
    card("memory", "Resident memory at each phase's end", key, phaseTable(columns, phases))
  );
}

/** Fills the summary of a lone file, which has no phases. */
function functionsCard() {
  const metric = metrics.find(({ preferred }) => preferred);
  if (!metric || data.phases.length > 0) return null;
  const all = button("All of them", () => pick({ view: "functions", metric: metric.name }));
  return card("top-functions", `Most ${metric.name}`, all, topFunctions(metric));
}

export function summaryView() {
  const notes = [
    ...data.analyses[state.phase].notes,
    ...headlineMetrics.flatMap((metric) => analysisOf(metric, state.phase).notes),
  ];
  return [tiles(), findingsCard(), functionsCard(), phasesCard(), memoryCard(), noteList(notes)];
}
