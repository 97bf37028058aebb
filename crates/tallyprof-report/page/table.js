// A table that sorts, filters, and makes its rows only as they are scrolled to.

/** @import { Child } from "page/dom.js" */

import { button } from "page/controls.js";
import { div, fill, html, tableOf } from "page/dom.js";
import { revealChosen } from "page/focus.js";
import { count, counted } from "page/format.js";
import { adjust, get, go, watch } from "page/state.js";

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
 * @property {Choosing<Row>} [choosing]
 */

/**
 * The setting that a click on a row changes. The rows that can be chosen have a button.
 * @template Row
 * @typedef {object} Choosing
 * @property {string} key
 * @property {(row: Row) => string} value
 * @property {string} [usual] What counts as chosen until something is.
 * @property {import("page/state.js").Settings} [also] What a choice changes besides.
 */

const BATCH = 100;
/** If a chosen row lies further down than this, the table starts shortly before it. */
const FURTHEST_JUMP = 1000;

/**
 * @template Row
 * @param {Options<Row>} options
 */
export function table(options) {
  const { columns, rows, sortKey, text, choosing } = options;
  const body = html("tbody");
  const headers = columns.map((column) => headerCell(column, sortKey));
  const more = button({ class: "more" }, "", () => grow());
  const earlier = button({ class: "more" }, "", () => startAt(0));
  const filtered = html("p", { class: "muted filtered", role: "status" });
  const element = div("table", filtered, earlier, tableOf(headers, body), more);
  /** @type {Map<HTMLElement, Row>} */
  const drawn = new Map();
  let [sorted, wanted, first] = [rows, rows, 0];

  function grow() {
    for (const row of wanted.slice(first + drawn.size, first + drawn.size + BATCH)) {
      const cells = columns.map(({ kind, draw }) => html("td", { class: kind }, draw(row)));
      drawn.set(body.appendChild(html("tr", { class: options.classOf?.(row) }, cells)), row);
    }
    more.hidden = first + drawn.size === wanted.length;
    more.textContent = `${count(wanted.length - first - drawn.size)} more`;
    markChosen();
  }
  /** @param {number} position */
  function startAt(position) {
    first = position;
    earlier.hidden = first === 0;
    earlier.textContent = `${count(first)} before`;
    drawn.clear();
    fill(body);
    grow();
    element.closest(".card")?.scrollTo({ top: 0 });
  }
  function refill() {
    const part = text ? get("filter").toLowerCase() : "";
    wanted = text && part ? sorted.filter((row) => text(row).toLowerCase().includes(part)) : sorted;
    filtered.hidden = !part;
    const matches = `Filtered by “${get("filter")}”: ${count(wanted.length)} of ${counted(rows.length, "row")}.`;
    filtered.textContent = part && (wanted.length > 0 ? matches : "No row matches the filter.");
    startAt(0);
  }
  function markChosen() {
    if (!choosing) return;
    const chosen = get(choosing.key) || choosing.usual;
    for (const [element, row] of drawn) element.classList.toggle("chosen", choosing.value(row) === chosen);
    // The table is one stop for the Tab key.
    const stop = body.querySelector(".chosen button") ?? body.querySelector("button");
    for (const it of body.querySelectorAll("button")) it.tabIndex = it === stop ? 0 : -1;
  }

  if (sortKey) {
    watch([sortKey], () => {
      const [name, isReversed] = [get(sortKey).replace(/^-/, ""), get(sortKey).startsWith("-")];
      const chosen = columns.find((column) => column.name === name);
      sorted = chosen ? sortedBy(rows, chosen, isReversed) : rows;
      for (const [index, column] of columns.entries()) {
        const direction = isNumber(column) === isReversed ? "ascending" : "descending";
        headers[index].ariaSort = column === chosen ? direction : null;
      }
      refill();
      if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
    });
  }
  watch(["filter"], () => {
    refill();
    if (element.isConnected) scrollTo(0, 0);
  });
  if (choosing) {
    watch([choosing.key], () => {
      const chosen = get(choosing.key);
      const position = chosen ? wanted.findIndex((row) => choosing.value(row) === chosen) : -1;
      if (position >= 0 && (position < first || position > first + drawn.size + FURTHEST_JUMP))
        startAt(Math.max(0, position - BATCH / 2));
      while (first + drawn.size <= position) grow();
      markChosen();
      requestAnimationFrame(() => revealChosen(body));
    });
    followRows(body, drawn, choosing);
  }
  new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && grow(), {
    rootMargin: "400px",
  }).observe(more);
  return element;
}

/** @param {{ kind?: string }} column */
function isNumber({ kind }) {
  return kind?.startsWith("number") === true;
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {string | undefined} sortKey
 */
function headerCell({ name, kind, key, hasSuffixes }, sortKey) {
  if (kind?.endsWith("axis")) {
    const marks = name.split(" ").map((mark) => html("span", {}, mark));
    return html("th", { class: kind }, html("div", {}, marks));
  }
  const sort = (/** @type {string} */ by) => adjust({ [by]: get(by) === name ? `-${name}` : name });
  const label = sortKey && key ? button({}, name, () => sort(sortKey)) : name;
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
 * A click anywhere in a row chooses it, and the arrow keys the next, without a step for Back to undo.
 * @template Row
 * @param {HTMLElement} body
 * @param {Map<Element, Row>} drawn
 * @param {Choosing<Row>} choosing
 */
function followRows(body, drawn, { key, value, also }) {
  const rowOf = (/** @type {Event} */ { target }) =>
    target instanceof Element ? target.closest("tr") : null;
  const choose = (/** @type {Element | null | undefined} */ element, /** @type {typeof go} */ change) => {
    const [row, name] = [element && drawn.get(element), element?.querySelector("button")];
    if (row == null || !name) return;
    name.focus();
    change({ ...also, [key]: value(row) });
  };
  body.classList.add("choosing");
  body.addEventListener("click", (event) => choose(rowOf(event), go));
  body.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const row = rowOf(event);
    choose(event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling, adjust);
  });
}

/**
 * What a row is chosen by.
 * @param {string} title
 * @param {Child} text
 */
export function rowButton(title, text) {
  return html("button", { type: "button", class: "name", title }, text);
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
