// What the colours of a flame graph mean: the module, or in a diff the change.

/** @import { FlameNode } from "page/flame/tree.js" */
/** @import { Names } from "page/names.js" */
/** @import { Stacks } from "page/types.d.ts" */

import { ALL } from "page/flame/tree.js";

/**
 * @typedef {object} Colouring
 * @property {(node: FlameNode) => [string, number]} of The name of a colour in the style sheet, and its opacity.
 * @property {[string, string][]} keys Those names, and what they mean.
 */

const MODULE_COLOURS = 5;
const LEAST_CHANGE = 0.02;
const OTHER = "--frame-other";

/**
 * @param {Stacks} stacks
 * @param {Names} names
 * @returns {Colouring}
 */
export function colouring(stacks, names) {
  return stacks.periods ? byChange(stacks.periods, stacks.runs) : byModule(stacks, names);
}

/**
 * @param {Stacks} stacks
 * @param {Names} names
 * @returns {Colouring}
 */
function byModule(stacks, names) {
  /** @type {Map<string, number>} */
  const costs = new Map();
  for (const [at, frame] of stacks.frame.entries()) {
    costs.set(names.module(frame), (costs.get(names.module(frame)) ?? 0) + stacks.costs[0][at]);
  }
  const busiest = [...costs].filter(([module]) => module).sort((one, other) => other[1] - one[1]);
  const colours = new Map(
    busiest.slice(0, MODULE_COLOURS).map(([module], rank) => [module, `--frame-${rank}`]),
  );
  const keys = [...colours].map(([module, colour]) => /** @type {[string, string]} */ ([colour, module]));
  return {
    of({ frame }) {
      if (frame === ALL) return [OTHER, 1];
      // Neighbours differ a little, so that their edges show.
      const shade = (Math.imul(frame + 1, 0x9e3779b1) >>> 24) / 255;
      return [colours.get(names.module(frame)) ?? OTHER, names.isInlined(frame) ? 0.42 : 0.72 + 0.28 * shade];
    },
    keys: costs.size > keys.length ? [...keys, [OTHER, "other"]] : keys,
  };
}

/**
 * A change stays grey if it is slight, or within twice what sampling alone would cause.
 * @param {number[]} periods
 * @param {number[]} runs
 * @returns {Colouring}
 */
function byChange(periods, runs) {
  return {
    of({ total: [now, old] }) {
      const variance = (now * periods[0]) / runs[0] + (old * periods[1]) / runs[1];
      if (Math.abs(now - old) <= Math.max(2 * Math.sqrt(variance), LEAST_CHANGE * old)) return [OTHER, 1];
      const strength = Math.min(1, 0.25 + (1.5 * Math.abs(now - old)) / Math.max(now, old));
      return [now > old ? "--frame-more" : "--frame-less", strength];
    },
    keys: [
      ["--frame-less", "less"],
      [OTHER, "no clear change"],
      ["--frame-more", "more"],
    ],
  };
}
