// Finds frames by name, and says how much cost is under them.

/** @import { FlameTree } from "page/flame/tree.js" */
/** @import { Names } from "page/names.js" */

import { counted, share } from "page/format.js";
import { cost } from "page/metric.js";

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
    return {
      matches,
      result: `${counted(functions, "function")}: ${isPruned ? "at least " : ""}${amount(tree, matches)}`,
    };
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
