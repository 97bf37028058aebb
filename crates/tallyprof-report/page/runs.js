// Each run's value of a metric, as a plot.

/** @import { Plot, Series, Unit } from "page/types.d.ts" */

import { blocks } from "page/blocks.js";
import { legend } from "page/controls.js";
import { part } from "page/data.js";
import { card, definitions, div, html, svg } from "page/dom.js";
import { count, inUnit, threeDigits } from "page/format.js";
import { level, plot } from "page/marks.js";
import { explore } from "page/tooltip.js";

const [WIDTH, HEIGHT] = [440, 150];
const LABEL_HEIGHT = 12;
const FRAME = { left: 70, right: WIDTH - 8, top: 10, bottom: HEIGHT - 24 };

export async function runsView() {
  const { plots, tables } = await part("runs");
  return [runPlots(plots), ...blocks(tables)];
}

/** @param {Plot[]} plots */
export function runPlots(plots) {
  const figures = plots.map((it) => html("figure", {}, html("figcaption", {}, it.label), runPlot(it)));
  const keys = ["old (circles)", "new (squares)"];
  const key = plots[0]?.series.length > 1 && legend(keys.map((it, side) => [`var(--series-${side})`, it]));
  const explanation =
    "Each mark is a run, earliest first. The line is the mean, and the band its 95% interval.";
  const caption = html("p", { class: "muted" }, explanation);
  return plots.length > 0 && card("Each run", div("plots", figures), caption, key);
}

/** @param {Plot} plot */
export function runPlot({ label, unit, series }) {
  const values = series.flatMap((it) => it.values);
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((one, other) => pick(one, other)));
  const runs = Math.max(...series.map((it) => it.values.length));
  const low = Math.max(0, Math.min(least, ...series.map((it) => it.mean - (it.margin ?? 0))));
  const high = Math.max(most, ...series.map((it) => it.mean + (it.margin ?? 0)));
  const padding = (high - low) * 0.05 || 1;
  const y = (/** @type {number} */ value) =>
    FRAME.bottom -
    ((FRAME.bottom - FRAME.top) * (Math.max(low, value) - low + padding)) / (high - low + 2 * padding);
  const x = (/** @type {number} */ run) => FRAME.left + ((FRAME.right - FRAME.left) * (run + 0.5)) / runs;
  const levels = y(least) - y(most) > LABEL_HEIGHT ? [least, most] : [most];
  const grid = levels.flatMap((value) => level(FRAME, y(value), inUnit(value, unit)));
  const ticks = [
    svg("text", { x: FRAME.left, y: HEIGHT - 6 }, "run 1"),
    svg("text", { class: "end", x: FRAME.right, y: HEIGHT - 6 }, `run ${count(runs)}`),
  ];
  /** @type {Map<Element, [Series, number]>} */
  const marks = new Map();
  const radius = runs > 200 ? 1.5 : 3.5;
  const layers = series.map((it, index) => {
    const [top, bottom] = [y(it.mean + (it.margin ?? 0)), y(it.mean - (it.margin ?? 0))];
    const dots = it.values.map((value, run) => {
      const size = { width: 2 * radius, height: 2 * radius, rx: index === 0 ? radius : 0 };
      const dot = svg("rect", { class: "run", x: x(run) - radius, y: y(value) - radius, ...size });
      marks.set(dot, [it, run]);
      return dot;
    });
    const { left, right } = FRAME;
    const band = svg("rect", { class: "band", x: left, width: right - left, y: top, height: bottom - top });
    const mean = svg("line", { class: "mean", x1: left, x2: right, y1: y(it.mean), y2: y(it.mean) });
    return svg("g", { style: `color: var(--series-${index})` }, band, mean, dots);
  });
  const chart = plot(`${label} in each run`, WIDTH, HEIGHT, [...grid, ...ticks, ...layers]);
  explore(chart, marks, ([it, run]) => describe(it, run, unit));
  return chart;
}

/**
 * @param {Series} series
 * @param {number} run
 * @param {Unit} unit
 */
function describe({ name, values, mean, margin }, run, unit) {
  const shown = (/** @type {number} */ value) =>
    unit === "count" ? threeDigits(value) : inUnit(value, unit);
  return definitions([
    [`${name} run ${count(run + 1)}`.trim(), inUnit(values[run], unit)],
    ["mean", shown(mean)],
    !!margin && ["95% interval", `${shown(Math.max(0, mean - margin))} to ${shown(mean + margin)}`],
  ]);
}
