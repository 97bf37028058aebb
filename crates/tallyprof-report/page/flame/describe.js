// What a tooltip says of a frame.

/** @import { FlameNode, FlameTree } from "page/flame/tree.js" */
/** @import { Names } from "page/names.js" */

import { hasPart, part } from "page/data.js";
import { definitions, html } from "page/dom.js";
import { ALL } from "page/flame/tree.js";
import { share } from "page/format.js";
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
    if (frame === ALL) return [html("div", { class: "name" }, "all"), here];
    const entries = ofFunction(frame);
    return [
      html(
        "div",
        { class: "name" },
        names.label(frame).length > LONGEST_NAME ? names.brief(frame) : names.label(frame),
      ),
      html("div", { class: "muted" }, names.place(frame)),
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
