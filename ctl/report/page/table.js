// A table that sorts by any column, and shows its rows a page at a time.

import { box, button, element, fill } from "page/dom.js";
import { count } from "page/format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null} value what it sorts by; text goes on the left
 * @property {(row: Row) => import("page/dom.js").Child} show
 * @property {"name" | "text"} [kind] a name takes the room that is left over
 * @property {string} [help]
 */

/** @param {number | string | null} a @param {number | string | null} b */
function compare(a, b) {
  if (typeof a === "string" && typeof b === "string") return a < b ? -1 : Number(a > b);
  return Number(a) - Number(b);
}

/** @template Row */
export class Table {
  /** @type {Row[]} */
  #rows = [];
  #descending = true;
  #columns;
  #sortedBy;
  #page;
  #onSort;
  #shown;
  #headers;
  #body = element("tbody");
  #footer = box("more");

  /** Which rows are marked as the current one. @type {(row: Row) => boolean} */
  isCurrent = () => false;

  /**
   * @param {Column<Row>[]} columns @param {Row[]} rows
   * @param {{sort?: string, page?: number, onSort?: (order: string) => void}} [options]
   *   An order is a column's title, after a "^" if it ascends.
   */
  constructor(columns, rows, { sort = "", page = 50, onSort } = {}) {
    this.#columns = columns;
    this.#descending = !sort.startsWith("^");
    this.#sortedBy = columns.find((column) => column.title === sort.replace(/^\^/, ""));
    this.#onSort = onSort;
    this.#shown = this.#page = page;
    this.#headers = columns.map((column) =>
      element(
        "th",
        { scope: "col", class: column.kind ?? "number", title: column.help ?? false },
        button(column.title, () => this.#sortBy(column)),
      ),
    );
    const head = element("thead", {}, element("tr", {}, ...this.#headers));
    this.element = box("table", element("table", {}, head, this.#body), this.#footer);
    this.setRows(rows);
  }

  /** @param {Row[]} rows */
  setRows(rows) {
    const column = this.#sortedBy;
    const sign = this.#descending ? -1 : 1;
    this.#rows = [...rows];
    if (column) this.#rows.sort((a, b) => sign * compare(column.value(a), column.value(b)));
    this.#shown = this.#page;
    this.#headers.forEach((header, i) => {
      const order = this.#descending ? "descending" : "ascending";
      header.setAttribute("aria-sort", this.#columns[i] === column ? order : "none");
    });
    this.#draw();
  }

  markCurrent() {
    [...this.#body.rows].forEach((line, i) =>
      line.setAttribute("aria-current", String(this.isCurrent(this.#rows[i]))),
    );
  }

  /** @param {Column<Row>} column */
  #sortBy(column) {
    this.#descending = column === this.#sortedBy ? !this.#descending : !column.kind;
    this.#sortedBy = column;
    this.#onSort?.((this.#descending ? "" : "^") + column.title);
    this.setRows(this.#rows);
  }

  /** @param {Row} row */
  #line(row) {
    const cells = this.#columns.map(({ kind, value, show }) =>
      element("td", { class: kind ?? "number", "data-value": value(row) ?? false }, show(row)),
    );
    return element("tr", {}, ...cells);
  }

  #draw() {
    fill(this.#body, ...this.#rows.slice(0, this.#shown).map((row) => this.#line(row)));
    this.markCurrent();
    const left = this.#rows.length - this.#shown;
    const more = () => {
      this.#shown *= 4;
      this.#draw();
    };
    fill(this.#footer, left > 0 && button(`Show more (${count(left)} left)`, more));
  }
}
