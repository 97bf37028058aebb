// The distribution of a phase's spans, on a logarithmic axis of time.

/** @import { Phase } from "page/types.d.ts" */

import { definitions, svg } from "page/dom.js";
import { count, round, share, spread, time } from "page/format.js";
import { level, plot } from "page/marks.js";
import { explore } from "page/tooltip.js";

/** @typedef {{ lowest: number, highest: number, count: number }} Bin */

const [WIDTH, HEIGHT] = [560, 210];
const FRAME = { left: 52, right: WIDTH - 24, top: 30, bottom: HEIGHT - 24 };
const BINS = 48;

const log = Math.log10;

/**
 * The ends of an axis that holds all of these phases' spans.
 * @param {Phase[]} phases
 * @returns {[number, number]}
 */
export function extent(phases) {
  const buckets = phases.flatMap(({ histogram }) => histogram);
  const logs = buckets.flatMap(([lowest, highest]) => (lowest > 0 ? [log(lowest), log(highest + 1)] : []));
  const [low, high] = [Math.min, Math.max].map((pick) =>
    logs.reduce((one, other) => pick(one, other), logs[0] ?? 0),
  );
  // A bin must hold several of the profile's buckets, or their number would show as a pattern.
  const padding = Math.max(0.02 * (high - low), (1 - (high - low)) / 2);
  // Spans of 0 have the first bin, some way from the others.
  const roomForZero = buckets.some(([lowest]) => lowest === 0) ? 0.1 * (high - low + 2 * padding) : 0;
  return [low - padding - roomForZero, high + padding];
}

/**
 * @param {Phase} phase
 * @param {[number, number]} axis
 * @returns {Map<number, Bin>} The occupied ones, by position.
 */
function bins({ histogram }, [low, high]) {
  /** @type {Map<number, Bin>} */
  const found = new Map();
  for (const [lowest, highest, count] of histogram) {
    const position = Math.max(0, Math.floor((BINS * (log((lowest + highest) / 2) - low)) / (high - low)));
    const bin = found.get(position);
    found.set(position, { lowest: bin?.lowest ?? lowest, highest, count: (bin?.count ?? 0) + count });
  }
  return found;
}

/** @param {Map<number, Bin>} binned */
function tallest(binned) {
  return Math.max(...[...binned.values()].map((bin) => bin.count));
}

/**
 * @param {Phase} phase
 * @param {[number, number]} axis
 */
export function miniature(phase, axis) {
  const binned = bins(phase, axis);
  const most = tallest(binned);
  const bars = [...binned].map(([x, bin]) => {
    const height = Math.max(0.12, bin.count / most);
    return svg("rect", { x, width: 0.8, y: 1 - height, height });
  });
  const box = { viewBox: `0 0 ${BINS} 1`, preserveAspectRatio: "none" };
  return svg("svg", { class: "miniature", ...box, "aria-hidden": "true" }, bars);
}

/** @param {Phase} phase */
export function histogram(phase) {
  const [low, high] = extent([phase]);
  const binned = bins(phase, [low, high]);
  const [most, span] = [tallest(binned), spread(phase.span)];
  const x = (/** @type {number} */ ns) =>
    FRAME.left + ((FRAME.right - FRAME.left) * Math.max(0, log(ns) - low)) / (high - low);
  const step = (FRAME.right - FRAME.left) / BINS;
  /** @type {Map<Element, Bin>} */
  const marks = new Map();
  for (const [position, bin] of binned) {
    const height = Math.max(2, ((FRAME.bottom - FRAME.top) * bin.count) / most);
    const corner = { x: FRAME.left + position * step, y: FRAME.bottom - height };
    marks.set(svg("rect", { class: "bin", ...corner, width: step - 1, height }), bin);
  }
  const levels = [...level(FRAME, FRAME.bottom, count(0)), ...level(FRAME, FRAME.top, count(most))];
  const labels = [...(Number(span?.min) === 0 ? [0] : []), ...ticks(low, high)].map((ns) =>
    svg("text", { class: "middle", x: x(ns), y: HEIGHT - 6 }, round(time(ns))),
  );
  const quantiles = /** @type {const} */ (["p50", "p99"]).flatMap((name, index) => {
    const at = x(phase[name] ?? 0);
    const top = 12 + 12 * index;
    return [
      svg("line", { class: "quantile", x1: at, x2: at, y1: top + 2, y2: FRAME.bottom }),
      svg("text", { class: "end", x: at - 3, y: top }, name),
    ];
  });
  const label = `Occurrences of ${phase.name} by span`;
  const chart = plot(label, WIDTH, HEIGHT, [...levels, ...labels, ...marks.keys(), ...quantiles]);
  explore(chart, marks, (bin) => {
    const [from, to] = [Math.max(bin.lowest, Number(span?.min)), Math.min(bin.highest, Number(span?.max))];
    return definitions([
      ["span", `${time(from)} to ${time(to)}`],
      ["occurrences", `${count(bin.count)} (${share(bin.count / (span?.n ?? 1))})`],
    ]);
  });
  return chart;
}

/**
 * Round times on the axis.
 * @param {number} low
 * @param {number} high
 */
function ticks(low, high) {
  const [multiples, stride] = [high - low < 2.5 ? [1, 2, 5] : [1], Math.ceil((high - low) / 8)];
  const found = [];
  for (let power = Math.max(0, Math.floor(low)); power <= high; power += stride)
    found.push(...multiples.map((it) => it * 10 ** power));
  return found.filter((ns) => low <= log(ns) && log(ns) <= high);
}
