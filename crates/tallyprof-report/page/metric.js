// The metric that the selection names.

/** @import { Amount, Metric } from "page/types.d.ts" */

import { inUnit, share } from "page/format.js";
import { get } from "page/state.js";

/**
 * Those that the page can show. The first is the default.
 * @type {Metric[]}
 */
export const metrics = [];

export function metric() {
  return metrics.find(({ label }) => label === get("metric")) ?? metrics[0];
}

/**
 * An amount of it. The fraction of a mean count is clutter in a chart.
 * @param {Amount} amount
 */
export function cost(amount) {
  const { unit } = metric();
  return inUnit(unit === "count" && typeof amount === "number" ? Number(amount.toFixed(2)) : amount, unit);
}

/**
 * @param {number} old
 * @param {number} now
 */
export function change(old, now) {
  if (old === now) return "no change";
  const sign = now < old ? "-" : "+";
  const difference = Math.abs(now - old);
  return `${sign}${cost(difference)} (${old === 0 ? "from 0" : sign + share(difference / old)})`;
}
