// A table that sorts, filters, and makes its rows only as they are scrolled to.

/** @import { Child } from "page/dom.js" */

import { button } from "page/controls.js";
import { fill, html } from "page/dom.js";
import { count } from "page/format.js";
import { adjust, get, watch } from "page/state.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {string} [kind] Classes for its cells. "number" sorts downwards first; "axis" spreads the name's words.
 * @property {boolean} [hasSuffixes] As given to `figure`.
 * @property {(row: Row) => Child} draw
 * @property {(row: Row) => number | string | null} [key] Null comes last.
 */

/**
 * @template Row
 * @typedef {object} Options
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows In the order that stands until a column is chosen.
 * @property {string} [sortKey] The setting that holds the chosen column.
 * @property {(row: Row) => string} [text] What the setting "filter" is looked for in.
 * @property {(row: Row) => string} [classOf]
 * @property {{ key: string, value: (row: Row) => string }} [choosing] The setting that a click on a row changes.
 */

const BATCH = 100;

/**
 * @template Row
 * @param {Options<Row>} options
 */
export function table(options) {
  const { columns, rows, sortKey, text, choosing } = options;
  const body = html("tbody");
  const headers = columns.map((column) => headerCell(column, sortKey));
  const more = button({ class: "more" }, "", () => grow());
  const empty = html("p", { class: "muted" }, "No row matches the filter.");
  /** @type {Map<HTMLElement, Row>} */
  const drawn = new Map();
  let [sorted, wanted] = [rows, rows];

  function grow() {
    for (const row of wanted.slice(drawn.size, drawn.size + BATCH)) {
      const cells = columns.map(({ kind, draw }) => html("td", { class: kind }, draw(row)));
      drawn.set(body.appendChild(html("tr", { class: options.classOf?.(row) }, cells)), row);
    }
    more.hidden = drawn.size === wanted.length;
    more.textContent = `${count(wanted.length - drawn.size)} more`;
    markChosen();
  }
  function refill() {
    const part = get("filter").toLowerCase();
    wanted = text && part ? sorted.filter((row) => text(row).toLowerCase().includes(part)) : sorted;
    empty.hidden = wanted.length > 0;
    drawn.clear();
    fill(body);
    grow();
  }
  function markChosen() {
    const chosen = choosing && get(choosing.key);
    for (const [element, row] of drawn)
      element.classList.toggle("chosen", !!chosen && choosing?.value(row) === chosen);
  }

  if (sortKey) {
    watch([sortKey], () => {
      const { name, isReversed } = parseSort(get(sortKey));
      const chosen = columns.find((column) => column.name === name);
      sorted = chosen ? sortedBy(rows, chosen, isReversed) : rows;
      for (const [index, column] of columns.entries()) {
        const direction = isNumber(column) === isReversed ? "ascending" : "descending";
        headers[index].ariaSort = column === chosen ? direction : null;
      }
      refill();
    });
  }
  watch(["filter"], refill);
  if (choosing) watch([choosing.key], markChosen);
  if (choosing) followRows(body);
  new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && grow(), {
    rootMargin: "400px",
  }).observe(more);
  return html(
    "div",
    { class: "table" },
    html("table", {}, html("thead", {}, html("tr", {}, headers)), body),
    more,
    empty,
  );
}

/** @param {{ kind?: string }} column */
function isNumber({ kind }) {
  return kind?.startsWith("number") === true;
}

/** @param {string} setting */
function parseSort(setting) {
  return { name: setting.replace(/^-/, ""), isReversed: setting.startsWith("-") };
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {string | undefined} sortKey
 */
function headerCell({ name, kind, key, hasSuffixes }, sortKey) {
  if (kind?.endsWith("axis")) {
    return html(
      "th",
      { class: kind },
      html(
        "div",
        {},
        name.split(" ").map((mark) => html("span", {}, mark)),
      ),
    );
  }
  const label =
    sortKey && key
      ? button({}, name, () => adjust({ [sortKey]: get(sortKey) === name ? `-${name}` : name }))
      : name;
  return html("th", { class: hasSuffixes ? `${kind} suffixed` : kind, scope: "col" }, label);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>} column
 * @param {boolean} isReversed
 */
function sortedBy(rows, { kind, key = () => null }, isReversed) {
  const direction = isNumber({ kind }) === isReversed ? 1 : -1;
  const keyed = rows.map((row) => ({ row, by: key(row) }));
  keyed.sort(({ by: one }, { by: other }) => {
    if (one === null || other === null) return Number(one === null) - Number(other === null);
    return one === other ? 0 : direction * (one < other ? -1 : 1);
  });
  return keyed.map(({ row }) => row);
}

/**
 * A click anywhere in a row presses its button, and the arrow keys press the next row's.
 * @param {HTMLElement} body
 */
function followRows(body) {
  const rowOf = (/** @type {Event} */ { target }) =>
    target instanceof Element ? target.closest("tr") : null;
  const press = (/** @type {Element | null | undefined} */ row) => {
    row?.querySelector("button")?.focus();
    row?.querySelector("button")?.click();
  };
  body.classList.add("choosing");
  body.addEventListener("click", (event) => {
    if (!(event.target instanceof Element && event.target.closest("button"))) press(rowOf(event));
  });
  body.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    press(
      event.key === "ArrowDown" ? rowOf(event)?.nextElementSibling : rowOf(event)?.previousElementSibling,
    );
  });
}

/**
 * A figure, with its deviation hanging to the right so that the digits line up.
 * @param {string} text
 * @param {string} suffix
 * @param {boolean} hasSuffixes Whether any in its column has one.
 */
export function figure(text, suffix, hasSuffixes) {
  return [text, hasSuffixes && html("span", { class: "suffix" }, suffix)];
}
