// Puts a region's buckets into rows of cells, as fine as a given number of rows allows.

/** @import { Mode } from "page/memory/scale.js" */
/** @import { HeatMap } from "page/types.d.ts" */

import { amount } from "page/memory/scale.js";

/**
 * @typedef {object} Cell
 * @property {bigint} start
 * @property {bigint} reads
 * @property {bigint} writes
 * @property {bigint} fetches
 * @property {bigint[]} widths
 * @property {string | undefined} field
 */

/** @typedef {{ start: bigint, cells: Cell[] }} Row Only the cells that have what is counted. */
/** @typedef {{ bits: bigint, rows: Row[] }} Grid A cell has 2 to the power of `bits` bytes. */

export const COLUMN_BITS = 6n;

/** @type {WeakMap<HeatMap, bigint[]>} */
const knownStarts = new WeakMap();

/** @param {HeatMap} map */
function startsOf(map) {
  let bucket = 0n;
  const next = (/** @type {number | string} */ step) => {
    bucket += BigInt(step);
    return bucket << BigInt(map.bits);
  };
  const starts = knownStarts.get(map) ?? map.step.map(next);
  knownStarts.set(map, starts);
  return starts;
}

/**
 * @param {HeatMap} map
 * @param {[bigint, bigint] | null} range From the first address to the last.
 * @param {Mode} mode
 * @param {number} mostRows
 * @returns {Grid}
 */
export function grid(map, range, mode, mostRows) {
  const starts = startsOf(map);
  const wanted = [...starts.keys()].filter(
    (at) => !range || (range[0] <= starts[at] && starts[at] <= range[1]),
  );
  let bits = BigInt(map.bits);
  const touched = wanted.filter((at) => mode.counts.some((name) => map[name][at]));
  while (!fits(starts, touched, bits + COLUMN_BITS, mostRows)) bits++;
  const floor = (/** @type {bigint} */ address, /** @type {bigint} */ low) => (address >> low) << low;
  /** @type {Row[]} */
  const rows = [];
  for (const at of wanted) {
    const [rowStart, start] = [floor(starts[at], bits + COLUMN_BITS), floor(starts[at], bits)];
    if (rows.at(-1)?.start !== rowStart) rows.push({ start: rowStart, cells: [] });
    const { cells } = rows[rows.length - 1];
    if (cells.at(-1)?.start !== start) {
      const widths = map.widths.map(() => 0n);
      cells.push({ start, reads: 0n, writes: 0n, fetches: 0n, widths, field: map.fields[at] });
    }
    add(cells[cells.length - 1], map, at);
  }
  for (const row of rows) row.cells = row.cells.filter((cell) => amount(cell, mode) > 0n);
  return { bits, rows: rows.filter(({ cells }) => cells.length > 0) };
}

/**
 * @param {bigint[]} starts
 * @param {number[]} wanted
 * @param {bigint} rowBits
 * @param {number} mostRows
 */
function fits(starts, wanted, rowBits, mostRows) {
  let [rows, next] = [0, 0n];
  for (const at of wanted) {
    if (starts[at] < next) continue;
    if (++rows > mostRows) return false;
    next = ((starts[at] >> rowBits) + 1n) << rowBits;
  }
  return true;
}

/**
 * @param {Cell} cell
 * @param {HeatMap} map
 * @param {number} at
 */
function add(cell, map, at) {
  cell.reads += BigInt(map.reads[at]);
  cell.writes += BigInt(map.writes[at]);
  cell.fetches += BigInt(map.fetches[at]);
  for (const [width, counts] of map.widths.entries())
    if (counts[at]) cell.widths[width] += BigInt(counts[at]);
  if (cell.field && map.fields[at] !== cell.field && !cell.field.endsWith("…")) cell.field += " …";
}
