// The first screen: headline figures, findings, what each phase cost, and where the memory was.

import { functionLink } from "page/controls.js";
import {
  ALL_PHASES,
  analysis,
  analysisOf,
  data,
  findPhase,
  metrics,
  phaseTitle,
} from "page/data.js";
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
import { amount, brief, bytes, count, duration, percent, plural } from "page/format.js";
import { phaseTotals } from "page/stacks.js";
import { keptOrder, openFunction, pick, state } from "page/state.js";
import { Table } from "page/table.js";
import { usageColumns } from "page/usage.js";
import { topFunctions } from "page/view-functions.js";

/** @typedef {import("page/table.js").Column<Phase>} Column */

/** @type {Record<string, string>} */
const TITLES = {
  cpu: "CPU time",
  allocs: "Allocations",
  bytes: "Allocated",
  temporary: "Temporaries",
  peak: "Heap at its peak",
  live: "Live at the end",
};

const headlineMetrics = metrics
  .filter(({ preferred, listed }) => preferred || listed)
  .map((metric) => ({ ...metric, byPhase: phaseTotals(metric) }));

/** @param {string} title @param {string} figure @param {string} remark @param {string} [help] */
function tile(title, figure, remark, help) {
  const parts = [box("muted", title), box("figure", figure), box("muted", remark)];
  return element("div", { class: "tile", title: help || false }, ...parts);
}

/** @param {number} value @param {Unit} unit */
function inFull(value, unit) {
  return count(value) + { count: " in all", bytes: " bytes", nanoseconds: " ns" }[unit];
}

/** @param {(typeof headlineMetrics)[0]} metric */
function costTile(metric) {
  const { name, unit, description, byPhase } = metric;
  const total = byPhase.get(state.phase) ?? 0;
  const remark = analysisOf(metric, state.phase).estimated ? "estimated" : inFull(total, unit);
  if (Object.hasOwn(TITLES, name))
    return tile(TITLES[name], brief(total, unit), remark, description);
  return tile(name, brief(total, unit), description || remark, remark);
}

function tiles() {
  const phase = findPhase(state.phase);
  const { wall, user, system, parallelism } = phase?.usage ?? data.usage;
  const phases = phase ? phaseTitle(phase) : plural(data.phases.length, "phase", "phases");
  const cpus = `${parallelism?.toFixed(2)} CPUs on average`;
  const help = "The kernel's figure, which includes the agent's overhead";
  return box(
    "tiles",
    wall !== null && tile("Wall time", duration(wall), phases),
    user !== null &&
      system !== null &&
      tile("User + system", duration(user + system), `with the agent; ${cpus}`, help),
    ...headlineMetrics.map(costTile),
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
  const items = analysis(state.phase).findings.map((finding) =>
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

/** @param {string} id @param {Column[]} columns @param {Phase[]} phases */
function phaseTable(id, columns, phases) {
  const table = new Table([phaseColumn, ...columns], phases, { page: 12, ...keptOrder(id) });
  table.isCurrent = ({ number }) => number === state.phase;
  table.markCurrent();
  return table.element;
}

function phasesCard() {
  /** @type {Column[]} */
  const costs = headlineMetrics.map(({ name, unit, description, byPhase }) => {
    const value = (/** @type {Phase} */ phase) => byPhase.get(phase.number) ?? 0;
    const highest = data.phases.reduce((most, phase) => Math.max(most, value(phase)), 0);
    return {
      title: name,
      help: description,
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
  ]).filter(({ title }) => !costs.some((cost) => cost.title === title));
  const hint = "Pick one to filter the whole report";
  return (
    data.phases.length > 0 &&
    card("phases", "Phases", hint, phaseTable("phases", [...times, ...costs], data.phases))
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
    card(
      "memory",
      "Resident memory at each phase's end",
      key,
      phaseTable("memory", columns, phases),
    )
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
    ...analysis(state.phase).notes,
    ...headlineMetrics.flatMap((metric) => analysisOf(metric, state.phase).notes),
  ];
  return [tiles(), findingsCard(), functionsCard(), phasesCard(), memoryCard(), noteList(notes)];
}
