// Adds up the spans of tracks, by time and by stack.

/** @import { Stacks, Timeline, Track } from "page/types.d.ts" */

/** @typedef {[number, number]} Interval Its start and its end, in nanoseconds since the run began. */

/**
 * The part of a span's amount that lies in an interval.
 * @param {Track["spans"][number]} span
 * @param {Interval} interval
 */
function amountIn([start, length, , , amount], [from, to]) {
  if (length === 0) return from <= start && start < to ? amount : 0;
  return (amount * Math.max(0, Math.min(to, start + length) - Math.max(from, start))) / length;
}

/**
 * For each state, how many threads were in it during each of so many equal steps.
 * @param {Track[]} tracks
 * @param {number} states
 * @param {Interval} interval
 * @param {number} steps
 */
export function threadsByStep(tracks, states, [from, to], steps) {
  const step = (to - from) / steps;
  const sums = Array.from({ length: states }, () => new Float64Array(steps));
  for (const span of tracks.flatMap(({ spans }) => spans)) {
    const [start, length, state] = span;
    const last = Math.min(steps - 1, Math.floor((start + length - from) / step));
    for (let at = Math.max(0, Math.floor((start - from) / step)); at <= last; at++)
      sums[state][at] += amountIn(span, [from + at * step, from + (at + 1) * step]) / step;
  }
  return sums;
}

/**
 * The call tree of an interval.
 * @param {Timeline} timeline
 * @param {Track[]} tracks
 * @param {Interval} interval
 * @param {number} state All of them if it is below 0.
 * @returns {Stacks}
 */
export function stacksIn({ up, frame }, tracks, interval, state) {
  const costs = frame.map(() => 0);
  for (const span of tracks.flatMap(({ spans }) => spans))
    if (state < 0 || span[2] === state) costs[span[3]] += amountIn(span, interval);
  return {
    up,
    frame,
    costs: [costs],
    runs: [1],
    invertedFrom: frame.length,
    rest: -2,
    periods: null,
    notes: [],
  };
}

/**
 * The span with the most of an interval.
 * @param {Track[]} tracks
 * @param {Interval} interval
 */
export function largestIn(tracks, interval) {
  const inside = tracks.flatMap(({ spans }) => spans.filter((span) => amountIn(span, interval) > 0));
  return inside.sort((one, other) => amountIn(other, interval) - amountIn(one, interval))[0];
}
