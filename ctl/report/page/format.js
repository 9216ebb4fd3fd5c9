// Figures as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const COUNT_UNITS = ["", "k", "M", "G", "T", "P"];
/** @type {[nanoseconds: number, name: string][]} */
const TIME_UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/**
 * Rounds as the terminal's printf does: an exact tie, such as 9.125, goes to the even digit.
 * @param {number} value @param {number} decimals
 */
function fixed(value, decimals) {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isTie ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/** Three digits, or all of the whole part. @param {number} value */
function digits(value) {
  const size = Math.abs(value);
  if (size >= 99.95) return WHOLE.format(Number(fixed(value, 0)));
  return fixed(value, size >= 9.995 ? 1 : 2);
}

/** @param {number} value */
export function count(value) {
  return (Math.abs(value) < 100 ? SMALL : WHOLE).format(value);
}

/** @param {number} value @param {number} base @param {string[]} units */
function scaled(value, base, units) {
  let step = 0;
  for (; Math.abs(value) >= base && step < units.length - 1; step++) value /= base;
  return `${step ? digits(value) : count(value)} ${units[step]}`.trim();
}

/** @param {number} value */
export function bytes(value) {
  return scaled(value, 1024, BYTE_UNITS);
}

/** @param {number} value */
export function duration(value) {
  const unit = TIME_UNITS.find(([size]) => Math.abs(value) >= size * (size > 1e9 ? 2 : 1));
  if (unit) return `${digits(value / unit[0])} ${unit[1]}`;
  return value ? `${count(value)} ns` : "0";
}

/** @param {number | null} value @param {Unit} unit */
export function amount(value, unit) {
  if (value === null) return "–";
  return { count, bytes, nanoseconds: duration }[unit](value);
}

/** The same, but a large count takes little room. @param {number} value @param {Unit} unit */
export function brief(value, unit) {
  const large = unit === "count" && Math.abs(value) >= 1e4;
  return large ? scaled(value, 1000, COUNT_UNITS) : amount(value, unit);
}

/** @param {number} value @param {string} size */
function signed(value, size) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + size;
}

/** @param {number} value @param {Unit} unit */
export function change(value, unit) {
  return signed(value, amount(Math.abs(value), unit));
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${fixed(share, share >= 99.95 ? 0 : 1)}%`;
}

/** @param {number} before @param {number} after */
export function percentChange(before, after) {
  if (before === after) return "same";
  if (!before || !after) return before ? "gone" : "new";
  if (before > 0 && after >= 100 * before) return ">100x";
  return signed(after - before, percent(Math.abs(after - before), before));
}

/**
 * A moment, with just enough digits to tell it from one that is `step` later.
 * @param {number} time @param {number} step
 */
export function moment(time, step) {
  const decimals = Math.min(6, Math.max(0, Math.ceil(-Math.log10(step / 1e9) - 1e-9)));
  const seconds = Number((time / 1e9).toFixed(decimals));
  if (seconds < 600 && step < 60e9) return `${seconds.toFixed(decimals)} s`;
  const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, "0");
  const rest = (seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(seconds / 3600)}:${minutes}:${rest}`;
}

/** As `profctl sizes` has it: "17-32 B". @param {number} bound a power of two */
export function sizeClass(bound) {
  let step = 0;
  for (; bound >= 2048 && step < 4; step++) bound /= 1024;
  const low = step > 0 ? bound / 2 : bound <= 8 ? 0 : bound / 2 + 1;
  return `${low}-${bound} ${BYTE_UNITS[step]}`;
}

/** @param {string} name */
export function withoutTemplateArguments(name) {
  let depth = 0;
  let short = "";
  for (const token of name.split(/(operator ?[<>=-]+|->|[<>])/)) {
    if (token === ">" && depth > 0) depth--;
    if (depth === 0) short += token === "<" && short ? "<…" : token;
    if (token === "<" && short.length > 1) depth++;
  }
  return depth === 0 ? short : name;
}

/**
 * Fits a name into so many characters, giving up template arguments first.
 * @param {string} name @param {number} room
 */
export function shorten(name, room) {
  if (name.length <= room) return name;
  const short = withoutTemplateArguments(name);
  return short.length <= room ? short : `${short.slice(0, Math.max(0, room - 1))}…`;
}

/** @param {number} number @param {string} one @param {string} many */
export function plural(number, one, many) {
  return `${count(number)} ${number === 1 ? one : many}`;
}
