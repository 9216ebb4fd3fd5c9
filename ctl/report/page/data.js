// The report's data, which the page carries as deflated JSON in base64.

async function unpack() {
  const binary = atob(document.getElementById("data")?.textContent ?? "");
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** @type {ReportData} */
export const data = await unpack();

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

/** @param {Metric} metric @param {number} phase @returns {MetricAnalysis} */
export function analysisOf({ name }, phase) {
  const found = data.analyses[phase].metrics.find((metric) => metric.name === name);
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

/**
 * Which names a search finds: plain text in any case, or a /regular expression/. Null if the
 * search is empty or not yet a whole expression.
 * @param {string} search
 */
export function matchNames(search) {
  if (!search) return null;
  const lower = search.toLowerCase();
  let test = (/** @type {string} */ text) => text.toLowerCase().includes(lower);
  if (/^\/.+\/$/.test(search)) {
    try {
      const expression = new RegExp(search.slice(1, -1));
      test = (text) => expression.test(text);
    } catch {
      return null;
    }
  }
  return Uint8Array.from(data.names.text, (text) => Number(test(text)));
}
