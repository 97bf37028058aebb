// Parts of charts, and small ones that fit in a table's cell, where positions are fractions of the cell.

import { html, percent, svg } from "page/dom.js";

/**
 * @param {string} kind
 * @param {number} from
 * @param {number} to
 */
function stretch(kind, from, to) {
  const [left, right] = [Math.max(0, from), Math.min(1, to)];
  const open = `${from < 0 ? " open-left" : ""}${to > 1 ? " open-right" : ""}`;
  const style = `left: ${percent(left)}; width: ${percent(right - left)}`;
  return html("span", { class: kind + open, style });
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
 * A point within an interval. Beyond the scale, it is an arrow.
 * @param {number} low
 * @param {number} point
 * @param {number} high
 * @param {string} [kind]
 */
export function range(low, point, high, kind = "") {
  const isOff = point < 0 || point > 1;
  const style = `left: ${percent(point)}`;
  const dot = isOff
    ? html("span", { class: point < 0 ? "beyond below" : "beyond", style, title: "Off the scale" })
    : html("span", { class: "dot", style });
  const whisker = low <= 1 && high >= 0 && stretch("whisker", low, high);
  return html("span", { class: `track ${kind}`, "aria-hidden": "true" }, whisker, dot);
}

/** @type {(label: string, width: number, height: number, marks: Element[]) => SVGElement} */
export function plot(label, width, height, marks) {
  const viewBox = `0 0 ${width} ${height}`;
  return svg("svg", { class: "plot", viewBox, role: "img", "aria-label": label }, marks);
}

/**
 * A line across a plot, with its label.
 * @type {(frame: { left: number, right: number }, y: number, text: string) => Element[]}
 */
export function level({ left, right }, y, text) {
  const line = svg("line", { class: "grid", x1: left, x2: right, y1: y, y2: y });
  return [line, svg("text", { class: "end", x: left - 6, y: y + 4 }, text)];
}
