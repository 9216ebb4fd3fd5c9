// The address's fragment, which holds what the reader has picked.

// Browsers refuse to rewrite the address many times a second, as dragging would ask them to.
const REWRITE_INTERVAL = 100;

let lastRewrite = -Infinity;
let timer = 0;
/** @type {string | null} */
let waiting = null;

export function readFragment() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function flush() {
  clearTimeout(timer);
  if (waiting === null) return;
  history.replaceState(null, "", waiting);
  lastRewrite = performance.now();
  waiting = null;
}

/** Changes the current entry of the history. @param {Record<string, string>} values */
export function replaceFragment(values) {
  waiting = `#${new URLSearchParams(values)}`;
  clearTimeout(timer);
  const delay = lastRewrite + REWRITE_INTERVAL - performance.now();
  if (delay > 0) timer = setTimeout(flush, delay);
  else flush();
}

/** Adds an entry, from which Back returns. @param {Record<string, string>} values */
export function pushFragment(values) {
  flush();
  history.pushState(null, "", `#${new URLSearchParams(values)}`);
}

addEventListener("popstate", () => (waiting = null));
