// Small charts that fit in a table's cell. Positions are fractions of the cell.

import { html, percent } from "page/dom.js";

/**
 * @param {string} kind
 * @param {number} from
 * @param {number} to
 */
function stretch(kind, from, to) {
  const [left, right] = [Math.max(0, from), Math.min(1, to)];
  const open = `${from < 0 ? " open-left" : ""}${to > 1 ? " open-right" : ""}`;
  return html("span", {
    class: kind + open,
    style: `left: ${percent(left)}; width: ${percent(right - left)}`,
  });
}

/**
 * @param {number} length
 * @param {number[] | null} [interval] Drawn as an error bar.
 * @param {string} [kind]
 */
export function bar(length, interval = null, kind = "") {
  const whisker = interval && stretch("whisker", interval[0], interval[1]);
  return html("span", { class: `track ${kind}`, "aria-hidden": "true" }, stretch("fill", 0, length), whisker);
}

/**
 * A point within an interval.
 * @param {number} low
 * @param {number} point
 * @param {number} high
 * @param {string} [kind]
 */
export function range(low, point, high, kind = "") {
  const dot = html("span", { class: "dot", style: `left: ${percent(point)}` });
  return html("span", { class: `track ${kind}`, "aria-hidden": "true" }, stretch("whisker", low, high), dot);
}
