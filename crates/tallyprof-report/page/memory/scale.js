// What a heat map's colours stand for.

/** @import { Cell } from "page/memory/grid.js" */
/** @import { HeatMap } from "page/types.d.ts" */

import { legend } from "page/controls.js";
import { div, html, percent } from "page/dom.js";
import { count } from "page/format.js";

/**
 * @typedef {object} Mode
 * @property {string} name
 * @property {string} title
 * @property {(map: HeatMap) => boolean} isMeasured
 * @property {("reads" | "writes" | "fetches")[]} counts What it adds up.
 */

export const WIDTHS = ["1 B", "2 B", "4 B", "8 B", "16 B", "other"];

/** @type {Mode[]} */
export const MODES = [
  { name: "accesses", title: "All", isMeasured: () => true, counts: ["reads", "writes", "fetches"] },
  { name: "reads", title: "Reads", isMeasured: () => true, counts: ["reads"] },
  { name: "writes", title: "Writes", isMeasured: () => true, counts: ["writes"] },
  { name: "fetches", title: "Fetches", isMeasured: (map) => map.seen.fetches, counts: ["fetches"] },
  { name: "widths", title: "Widths", isMeasured: (map) => map.seen.widths, counts: ["reads", "writes"] },
];

/**
 * @param {Cell} cell
 * @param {Mode} mode
 */
export function amount(cell, mode) {
  return mode.counts.reduce((sum, name) => sum + cell[name], 0n);
}

/**
 * @param {HeatMap} map
 * @param {Mode} mode
 */
export function total(map, mode) {
  const counts = mode.counts.flatMap((name) => map[name]);
  return counts.reduce((/** @type {bigint} */ sum, more) => sum + BigInt(more), 0n);
}

const STOPS = 5;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact" });

/**
 * @param {Mode} mode
 * @param {Cell[]} cells
 * @param {string} cellSize
 * @returns {{ colour: (cell: Cell) => string, key: HTMLElement }}
 */
export function scale(mode, cells, cellSize) {
  if (mode.name === "widths") {
    const commonest = (/** @type {Cell} */ { widths }) =>
      widths.findIndex((it) => widths.every((other) => other <= it));
    const key = legend(WIDTHS.map((width, index) => [`var(--width-${index})`, width]));
    return {
      colour: (cell) => `var(--width-${commonest(cell)})`,
      key: div("scale", `commonest width in ${cellSize}`, key),
    };
  }
  const logs = cells.map((cell) => Math.log10(Number(amount(cell, mode))));
  const lowest = Math.floor(Math.min(...logs));
  const decades = Math.max(1, Math.ceil(Math.max(...logs)) - lowest);
  const colour = (/** @type {Cell} */ cell) => {
    const place = ((STOPS - 1) * (Math.log10(Number(amount(cell, mode))) - lowest)) / decades;
    const lower = Math.min(STOPS - 2, Math.floor(place));
    return `color-mix(in oklab, var(--heat-${lower + 1}) ${percent(place - lower)}, var(--heat-${lower}))`;
  };
  const powers = [...Array(decades + 1).keys()].filter((power) => power % Math.ceil(decades / 5) === 0);
  const label = (/** @type {number} */ power) =>
    power < 4 ? count(10 ** power) : COMPACT.format(10 ** power).replace("B", "G");
  const ticks = powers.map((power) =>
    html("span", { style: `left: ${percent(power / decades)}` }, label(lowest + power)),
  );
  const ramp = html("span", { class: "ramp" }, ticks);
  return { colour, key: div("scale", `${mode.name} per ${cellSize}`, ramp) };
}
