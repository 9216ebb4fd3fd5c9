// Zoom and search for the standalone flame graph. Without scripts it is still a whole picture.

const MARGIN = 10;
const LETTER = 6.7;
const PADDING = 3;

const width = Number(document.documentElement.getAttribute("width")) - 2 * MARGIN;
const searchControl = /** @type {Element} */ (document.getElementById("search"));

// Positions are shares of the whole.
const boxes = [...document.querySelectorAll("g")].map((group) => {
  const [depth, start, size] = (group.dataset.place ?? "").split(" ").map(Number);
  const [title, rect, text] = group.children;
  return { group, rect, text, depth, start, size, name: title.textContent?.split("\n")[0] ?? "" };
});

/** @param {(typeof boxes)[0]} target */
function zoom(target) {
  for (const { group, rect, text, depth, start, size, name } of boxes) {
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
    const fitted = name.length <= letters ? name : `${name.slice(0, letters - 1)}…`;
    text.textContent = letters < 3 ? "" : fitted;
  }
}

function search() {
  const wanted = prompt("Find functions whose name contains:")?.toLowerCase() ?? "";
  let share = 0;
  let countedUntil = 0;
  for (const { group, name, depth, start, size } of boxes) {
    const found = depth > 0 && wanted !== "" && name.toLowerCase().includes(wanted);
    group.classList.toggle("found", found);
    if (!found || start + size / 2 < countedUntil) continue;
    share += size;
    countedUntil = start + size;
  }
  searchControl.textContent = wanted ? `Search (${(100 * share).toFixed(1)}% found)` : "Search";
}

for (const box of boxes) box.group.addEventListener("click", () => zoom(box));
searchControl.textContent = "Search";
searchControl.addEventListener("click", search);
addEventListener("keydown", ({ key }) => {
  if (key === "/") search();
  if (key === "Escape") zoom(boxes[0]);
});
