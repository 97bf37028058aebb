// One region or object as rows of cells, with the empty rows folded.

/** @import { Cell, Grid } from "page/memory/grid.js" */
/** @import { Mode } from "page/memory/scale.js" */
/** @import { HeatMap } from "page/types.d.ts" */

import { definitions, div, svg } from "page/dom.js";
import { bytes, count, round } from "page/format.js";
import { COLUMN_BITS } from "page/memory/grid.js";
import { scale, WIDTHS } from "page/memory/scale.js";
import { explore } from "page/tooltip.js";

const [CELL_WIDTH, CELL_HEIGHT, FOLD_HEIGHT] = [18, 15, 16];
const [LANE_HEIGHT, MOST_LANES, LONGEST_FIELD] = [14, 4, 28];
const LABEL_LETTER = 6.7;
const WIDTH = 2 ** Number(COLUMN_BITS) * CELL_WIDTH;

/** @param {bigint} address */
export function hex(address) {
  return `0x${address.toString(16)}`;
}

/**
 * @param {HeatMap} map
 * @param {Grid} grid
 * @param {Mode} mode
 * @param {(first: bigint, last: bigint) => void} zoom
 */
export function heatMap(map, { bits, rows }, mode, zoom) {
  const rowBytes = 1n << (bits + COLUMN_BITS);
  const all = rows.flatMap(({ cells }) => cells);
  const { colour, key } = scale(mode, all, round(bytes(1n << bits)));
  const left = Math.ceil(Math.max(10, hex(rows[rows.length - 1].start).length) * LABEL_LETTER) + 10;
  /** @type {Map<Element, Cell>} */
  const marks = new Map();
  const drawn = [];
  let [top, end] = [0, rows[0].start];
  for (const { start, cells } of rows) {
    if (start > end) {
      const text = `⋯ ${bytes(start - end)} empty ⋯`;
      drawn.push(svg("text", { class: "fold", x: left + WIDTH / 2, y: top + 11 }, text));
      top += FOLD_HEIGHT;
    }
    const row = { y: top, height: CELL_HEIGHT };
    drawn.push(svg("text", { class: "end address", x: left - 8, y: top + 11 }, hex(start)));
    drawn.push(svg("rect", { class: "untouched", x: left, width: WIDTH, ...row }));
    for (const cell of cells) {
      const x = left + Number((cell.start - start) >> bits) * CELL_WIDTH;
      const style = `fill: ${colour(cell)}`;
      const mark = svg("rect", { class: "cell", x, width: CELL_WIDTH, ...row, style });
      marks.set(mark, cell);
      drawn.push(mark);
    }
    const labels = fieldLabels(
      cells,
      (cell) => left + Number((cell.start - start) >> bits) * CELL_WIDTH,
      left + WIDTH,
    );
    for (const { x, lane, text } of labels)
      drawn.push(
        svg("text", { class: "field", x, y: top + CELL_HEIGHT + (lane + 1) * LANE_HEIGHT - 3 }, text),
      );
    const lanes = Math.max(0, ...labels.map(({ lane }) => lane + 1));
    [top, end] = [top + CELL_HEIGHT + lanes * LANE_HEIGHT, start + rowBytes];
  }
  const canZoom = bits > map.bits;
  const label = `${mode.name} in ${map.name}. Arrow keys move${canZoom ? ", Enter zooms in" : ""}.`;
  const [kind, viewBox] = [canZoom ? "heat zooms" : "heat", `0 0 ${left + WIDTH} ${top}`];
  const chart = svg(
    "svg",
    { id: chartId(map), class: kind, viewBox, role: "application", "aria-label": label },
    drawn,
  );
  const toRow = (/** @type {Cell} */ { start }) =>
    zoom(start - (start % rowBytes), start - (start % rowBytes) + rowBytes - 1n);
  explore(chart, marks, (cell) => describe(map, cell, bits), canZoom ? toRow : undefined);
  return [div("scrolling", chart), key];
}

/** @param {HeatMap} map */
export function chartId(map) {
  return `heat-${encodeURIComponent(map.name)}`;
}

/**
 * Each field's name goes under its first cell, in the first lane that has room. The rest are in the tooltips.
 * @param {Cell[]} cells
 * @param {(cell: Cell) => number} leftOf
 * @param {number} right
 */
function fieldLabels(cells, leftOf, right) {
  const ends = Array.from({ length: MOST_LANES }, () => 0);
  return cells.flatMap((cell, at) => {
    if (!cell.field || cell.field === cells[at - 1]?.field) return [];
    const text = cell.field.length > LONGEST_FIELD ? `…${cell.field.slice(1 - LONGEST_FIELD)}` : cell.field;
    const width = text.length * LABEL_LETTER;
    const x = Math.min(leftOf(cell), right - width);
    const lane = ends.findIndex((end) => end <= x);
    if (lane < 0) return [];
    ends[lane] = x + width + LABEL_LETTER;
    return [{ x, lane, text }];
  });
}

/**
 * @param {HeatMap} map
 * @param {Cell} cell
 * @param {bigint} bits
 */
function describe({ seen }, { start, reads, writes, fetches, widths, field }, bits) {
  const bound = (/** @type {boolean} */ isWhole) => (isWhole ? "" : "≥ ");
  const atLeast = bound(seen.allReads && seen.allWrites);
  /** @type {[string, string][]} */
  const byWidth = widths.flatMap((amount, index) =>
    seen.widths && amount > 0n ? [[`${WIDTHS[index]} wide`, atLeast + count(amount)]] : [],
  );
  return [
    div("name", bits === 0n ? hex(start) : `${hex(start)} to ${hex(start + (1n << bits) - 1n)}`),
    definitions([
      !!field && ["field", field],
      ["reads", bound(seen.allReads) + count(reads)],
      ["writes", bound(seen.allWrites) + count(writes)],
      seen.fetches && ["fetches", count(fetches)],
      ...byWidth,
    ]),
  ];
}
