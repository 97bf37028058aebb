// What is said of frames: in a tooltip, and of those that a search finds.

/** @import { FlameNode, FlameTree } from "page/flame/tree.js" */
/** @import { Names } from "page/names.js" */

import { hasPart, part } from "page/data.js";
import { definitions, div, html } from "page/dom.js";
import { ALL } from "page/flame/tree.js";
import { counted, share } from "page/format.js";
import { Costs } from "page/functions/costs.js";
import { change, cost } from "page/metric.js";

/** Longer names are in full only in the function's details. */
const LONGEST_NAME = 400;

/**
 * @param {Names} names
 * @param {boolean} inlines
 */
export async function describer(names, inlines) {
  const ofFunction = hasPart("verdicts") ? await verdicts() : await figures(inlines);
  return (/** @type {FlameTree} */ tree, /** @type {FlameNode} */ node) => {
    const { frame } = node;
    const here = definitions(tree.stacks.periods ? changes(tree, node) : costs(tree, node));
    if (frame === ALL) return [div("name", "all"), here];
    const entries = ofFunction(frame);
    return [
      div("name", names.label(frame).length > LONGEST_NAME ? names.brief(frame) : names.label(frame)),
      div("muted", names.place(frame)),
      here,
      entries.length > 0 && html("h3", {}, "The function, from all callers"),
      definitions(entries),
    ];
  };
}

async function verdicts() {
  const byFrame = await part("verdicts");
  return (/** @type {number} */ frame) => byFrame[frame] ?? [];
}

/** @param {boolean} inlines */
async function figures(inlines) {
  const costs = await Costs.load(inlines);
  return (/** @type {number} */ frame) => (costs.rowOf(frame) < 0 ? [] : costs.figures(costs.rowOf(frame)));
}

/**
 * @param {FlameTree} tree
 * @param {FlameNode} node
 * @returns {([string, string] | false)[]}
 */
function costs(tree, { total, self }) {
  const text = (/** @type {number} */ amount) => `${cost(amount)} (${share(amount / tree.root.total[0])})`;
  return [["here", text(total[0])], self[0] > 0 && ["self here", text(self[0])]];
}

/**
 * @param {FlameTree} tree
 * @param {FlameNode} node
 * @returns {([string, string] | false)[]}
 */
function changes(tree, { total, self }) {
  const text = (/** @type {number[]} */ [now, old]) => `${cost(old)} → ${cost(now)}, ${change(old, now)}`;
  return [["here", text(total)], !tree.isInverted && self[0] + self[1] > 0 && ["self here", text(self)]];
}

/**
 * @param {Names} names
 * @param {FlameTree} tree
 * @param {string} text A part of names in any case, or in double quotes a whole label.
 * @returns {{ matches: Uint8Array | null, result: string }} The matches are by frame.
 */
export function search(names, tree, text) {
  if (!text) return { matches: null, result: "" };
  const [exact, part] = [/^"(.+)"$/s.exec(text)?.[1], text.toLowerCase()];
  const isMatch = (/** @type {number} */ frame) =>
    exact ? names.label(frame) === exact : names.searchable(frame).toLowerCase().includes(part);
  const present = new Uint8Array(names.length);
  for (let at = 0; at < tree.length; at++) present[tree.stacks.frame[at]] = 1;
  const matches = present.map((isPresent, frame) => isPresent && Number(isMatch(frame)));
  const functions = matches.reduce((sum, one) => sum + one, 0);
  const isPruned = tree.stacks.invertedFrom < tree.stacks.frame.length;
  if (functions > 0) {
    const bound = isPruned ? "at least " : "";
    return { matches, result: `${counted(functions, "function")}: ${bound}${amount(tree, matches)}` };
  }
  if (present.some((isPresent, frame) => !isPresent && names.isInlined(frame) && isMatch(frame))) {
    return { matches, result: "Only inlined frames match" };
  }
  return { matches, result: isPruned ? "No frame that was kept matches" : "No frame matches" };
}

/**
 * @param {FlameTree} tree
 * @param {Uint8Array} matches
 */
function amount(tree, matches) {
  const own = tree.costUnder(matches, 0);
  if (tree.stacks.periods) return `old ${cost(tree.costUnder(matches, 1))}, new ${cost(own)}`;
  return `${cost(own)}, ${share(own / tree.weight(tree.root))} of all`;
}
