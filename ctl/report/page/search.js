// What a search finds: plain text in any case, or a /regular expression/ with optional flags. The
// test is null for an empty search, and a broken expression throws.
//
// The standalone SVG includes this file too, from just after "export".

export function nameTest(/** @type {string} */ search) {
  const wanted = search.trim();
  const [, source, flags] = /^\/(.+)\/([imsu]*)$/.exec(wanted) ?? [];
  if (source) {
    const expression = new RegExp(source, flags);
    return (/** @type {string} */ name) => expression.test(name);
  }
  const lower = wanted.toLowerCase();
  return lower ? (/** @type {string} */ name) => name.toLowerCase().includes(lower) : null;
}
