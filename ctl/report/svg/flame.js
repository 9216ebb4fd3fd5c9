// Zoom and search for the standalone flame graph. Without scripts it is still a whole picture.

/* global nameTest -- svg.c puts page/search.js before this file */

const MARGIN = 10;
const LETTER = 6.7;
const PADDING = 3;

const width = Number(document.documentElement.getAttribute("width")) - 2 * MARGIN;
const searchControl = /** @type {Element} */ (document.getElementById("search"));

// Positions are shares of the whole.
const boxes = [...document.querySelectorAll("g")].map((group) => {
  const [depth, start, size] = (group.dataset.place ?? "").split(" ").map(Number);
  const [title, rect, text, withoutTemplates] = group.children;
  const name = title.textContent?.split("\n")[0] ?? "";
  const brief = withoutTemplates?.textContent ?? name;
  return { group, rect, text, depth, start, size, name, brief, label: text.textContent };
});

// Frames that are too narrow to draw still count in a search, if the file lists them.
const undrawnList = /** @type {Element} */ (document.getElementById("undrawn"));
const undrawn = [...(undrawnList.textContent ?? "").matchAll(/^(\S+) (\S+) (.*)$/gm)].map(
  ([, start, size, name]) => ({ start: Number(start), size: Number(size), name }),
);
const allAreListed = undrawn.length === Number(undrawnList.getAttribute("data-count"));

/** @param {(typeof boxes)[0]} target */
function zoom(target) {
  for (const { group, rect, text, depth, start, size, name, brief, label } of boxes) {
    const outer = depth < target.depth;
    const [wide, narrow] = outer ? [{ start, size }, target] : [target, { start, size }];
    const middle = narrow.start + narrow.size / 2;
    const x = MARGIN + (outer ? 0 : ((start - target.start) / target.size) * width);
    const room = outer ? width : (size / target.size) * width;
    const letters = Math.floor((room - 2 * PADDING) / LETTER);
    group.classList.toggle("hidden", middle < wide.start || middle > wide.start + wide.size);
    group.classList.toggle("outer", outer);
    rect.setAttribute("x", String(x));
    rect.setAttribute("width", String(room > 3 ? room - 1 : room));
    text.setAttribute("x", String(x + PADDING));
    const fitted =
      [name, brief].find(({ length }) => length <= letters) ?? `${brief.slice(0, letters - 1)}…`;
    text.textContent = target === boxes[0] ? label : letters < 3 ? "" : fitted;
  }
}

/** The share of the stacks that hold a matching frame. @param {(name: string) => boolean} test */
function shareFound(test) {
  const found = [...boxes.slice(1), ...undrawn].filter(({ name }) => test(name));
  let share = 0;
  let countedUntil = 0;
  for (const { start, size } of found.sort((a, b) => a.start - b.start)) {
    share += Math.max(0, start + size - Math.max(start, countedUntil));
    countedUntil = Math.max(countedUntil, start + size);
  }
  return `${allAreListed ? "" : "at least "}${(100 * share).toFixed(1)}% found`;
}

function search() {
  const wanted = prompt("Find functions by text or /regular expression/:") ?? "";
  let test = null;
  let result = "";
  try {
    test = nameTest(wanted);
    if (test) result = shareFound(test);
  } catch {
    result = "not a regular expression";
  }
  for (const { group, name, depth } of boxes)
    group.classList.toggle("found", depth > 0 && Boolean(test?.(name)));
  searchControl.textContent = result ? `Search (${result})` : "Search";
}

for (const box of boxes) box.group.addEventListener("click", () => zoom(box));
searchControl.textContent = "Search";
searchControl.addEventListener("click", search);
addEventListener("keydown", ({ key }) => {
  if (key === "/") search();
  if (key === "Escape") zoom(boxes[0]);
});
