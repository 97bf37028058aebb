// Draws the tables and sentences of any view.

/** @import { Child } from "page/dom.js" */
/** @import { Column } from "page/table.js" */
/** @import { Blocks, Cell, Row, Table, TablesOnly } from "page/types.d.ts" */

import { searchBox, toolbar } from "page/controls.js";
import { hasPart, part } from "page/data.js";
import { card, html, notes, prose } from "page/dom.js";
import { bar, range } from "page/marks.js";
import { addressOfView, get } from "page/state.js";
import { figure, rowButton, table } from "page/table.js";

/**
 * @typedef {object} Options
 * @property {boolean} [isFixed] The tables neither sort nor filter.
 * @property {{ key: string, names: Set<string> }} [choosing] The column of that name changes that setting.
 * @property {(label: string, line: string | null) => string | false} [link] Where a function's name leads.
 */

const SHORT_TEXT = 48;
/** A place in a source file. */
const LINE = /:\d+$/;
const ROWS_WORTH_FILTERING = 12;
/** The most change that the chart of intervals shows either way, as a fraction. */
const WIDEST_CHANGE = 1;

/** @param {string} name */
export async function blocksView(name) {
  return blocks(await part(/** @type {TablesOnly} */ (name)));
}

/**
 * @param {Blocks} page
 * @param {Options} [options]
 * @returns {import("page/dom.js").Leaf[]}
 */
export function blocks(page, options = {}) {
  /** @type {HTMLElement[]} */
  const cards = [];
  for (const [index, block] of page.blocks.entries()) {
    if ("heading" in block || cards.length === 0) cards.push(card("heading" in block && block.heading));
    if ("sentence" in block) cards.at(-1)?.append(html("p", {}, prose(block.sentence)));
    if ("table" in block) cards.at(-1)?.append(anyTable(block.table, `sort${index}`, options));
  }
  const rows = page.blocks.reduce((sum, block) => sum + ("table" in block ? block.table.rows.length : 0), 0);
  if (options.isFixed) return cards;
  const filter =
    (rows > ROWS_WORTH_FILTERING || get("filter") !== "") && toolbar(searchBox("filter", "Filter rows"));
  return [filter, ...cards, notes(page.notes)];
}

/**
 * @param {Table} shown
 * @param {string} sortKey
 * @param {Options} options
 */
function anyTable(shown, sortKey, options) {
  const { isFixed, choosing } = options;
  const leaders = leadersOf(shown.rows);
  const texts = new Map([...leaders.values()].map((leader) => [leader, ""]));
  for (const [row, leader] of leaders) {
    const own = row.cells.map((it) => (it.value === undefined ? `${it.function ?? ""}\n${it.text}` : ""));
    texts.set(leader, `${texts.get(leader)}\n${own.join("\n")}`);
  }
  const chosenAt = shown.columns.findIndex(({ name }) => name === choosing?.key);
  const columns = shown.columns.flatMap((_, at) => columnsAt(shown, at, leaders, options));
  // Takes up the width that is left, which keeps a row's cells together.
  const filler = columns.every(({ kind }) => kind !== "long") ? [{ name: "", draw: () => null }] : [];
  const element = table({
    columns: [...columns, ...filler],
    rows: shown.rows,
    sortKey: isFixed ? undefined : sortKey,
    text: isFixed ? undefined : (row) => texts.get(leaders.get(row) ?? row) ?? "",
    classOf: (row) => (row.isFaint ? "faint" : ""),
    choosing:
      choosing && chosenAt >= 0
        ? { key: choosing.key, value: (row) => row.cells[chosenAt].text, also: { range: null } }
        : undefined,
  });
  if (shown.footer) element.append(html("p", { class: "muted" }, shown.footer));
  return element;
}

/**
 * A faint row belongs to the one above it, and is sorted and filtered with that.
 * @param {Row[]} rows
 */
function leadersOf(rows) {
  /** @type {Map<Row, Row>} */
  const leaders = new Map();
  for (const [at, row] of rows.entries()) leaders.set(row, (row.isFaint && leaders.get(rows[at - 1])) || row);
  return leaders;
}

/**
 * A column, and the chart that goes with it if there is one.
 * @param {Table} shown
 * @param {number} at
 * @param {Map<Row, Row>} leaders
 * @param {Options} options
 * @returns {Column<Row>[]}
 */
function columnsAt({ columns, rows }, at, leaders, options) {
  const { name, isNumber } = columns[at];
  const cells = rows.map((row) => row.cells[at]);
  const hasSuffixes = cells.some((cell) => cell.suffix);
  const isShort = cells.every(({ text }) => text.length <= SHORT_TEXT);
  /** @type {Column<Row>} */
  const column = {
    name,
    kind: isNumber ? "number" : isShort ? "short" : "long",
    hasSuffixes,
    draw: ({ cells: all, cells: { [at]: cell } }) =>
      isNumber ? figure(cell.text, cell.suffix ?? "", hasSuffixes) : words(name, cell, all, options),
    key(row) {
      const cell = (leaders.get(row) ?? row).cells[at];
      return isNumber ? (cell.value ?? null) : withEvenNumbers(cell.function ?? cell.text);
    },
  };
  if (name === "share") {
    const most = cells.reduce((most, cell) => Math.max(most, cell.value ?? 0), 0);
    return [column, { name: "", kind: "chart", draw: (row) => bar((row.cells[at].value ?? 0) / most) }];
  }
  return cells.some((cell) => cell.interval) ? [intervalChart(cells, at), column] : [column];
}

/**
 * So that line 9 comes before line 10.
 * @param {string} text
 */
function withEvenNumbers(text) {
  return text.replace(/\d+/g, (digits) => digits.padStart(20, "0"));
}

/**
 * @param {string} column
 * @param {Cell} cell
 * @param {Cell[]} row
 * @param {Options} options
 * @returns {Child}
 */
function words(column, cell, row, { choosing, link = toFunction }) {
  const { text, function: label } = cell;
  if (column === "verdict") return html("span", { class: `verdict ${text}` }, text);
  if (choosing?.key === column && choosing.names.has(text)) return rowButton(text, text);
  const line = row.find((it) => it.function === undefined && LINE.test(it.text));
  const target = cell === line ? row.find((it) => it.function !== undefined)?.function : label;
  if (target === undefined) return text;
  const href = link(target, line?.text ?? null);
  return html(href ? "a" : "span", { class: label !== undefined && "name", href, title: label }, text);
}

/**
 * The views' tables count inlined code for its host, so the function's details must too.
 * @param {string} label
 * @param {string | null} line
 * @param {import("page/state.js").Settings} [also]
 */
export function toFunction(label, line, also = {}) {
  return (
    hasPart("functions") &&
    addressOfView({ view: "functions", function: label, line, inlines: null, ...also })
  );
}

/**
 * Changes on one scale, with none in the middle.
 * @param {Cell[]} cells
 * @param {number} at
 * @returns {Column<Row>}
 */
function intervalChart(cells, at) {
  const ends = cells.flatMap((cell) => cell.interval ?? []).map((end) => Math.abs(end ?? WIDEST_CHANGE));
  const furthest = ends.reduce((most, end) => Math.max(most, end), 0.1);
  const reach = Math.min(WIDEST_CHANGE, Math.ceil(10 * furthest) / 10);
  const place = (/** @type {number | null} */ change) => 0.5 + (change ?? Infinity) / reach / 2;
  const draw = (/** @type {Row} */ { cells: { 0: verdict, [at]: cell } }) => {
    const [low, point, high] = cell.interval?.map(place) ?? [];
    return cell.interval && range(low, point, high, `centred ${verdict.text}`);
  };
  const bound = `${Math.round(100 * reach)}%`;
  return { name: `-${bound} 0 +${bound}`, kind: "chart axis", draw };
}
