// Everything about one function.

/** @import { Costs } from "page/functions/costs.js" */
/** @import { Names } from "page/names.js" */
/** @import { Details } from "page/types.d.ts" */

import { button, closeButton, wantsInlines } from "page/controls.js";
import { hasPart, part, variant } from "page/data.js";
import { html, tile } from "page/dom.js";
import { count, share } from "page/format.js";
import { balance } from "page/functions/members.js";
import { source } from "page/functions/source.js";
import { bar } from "page/marks.js";
import { cost, metric } from "page/metric.js";
import { inFlameGraph } from "page/names.js";
import { runPlot } from "page/runs.js";
import { go } from "page/state.js";

const NEIGHBOURS_AT_FIRST = 5;
const NEIGHBOURS_AT_MOST = 1000;

/**
 * @param {Names} names
 * @param {Costs} costs
 * @param {number} frame
 */
export async function detail(names, costs, frame) {
  const [details, listings] = await Promise.all([variant("details", wantsInlines()), part("listings")]);
  const row = costs.rowOf(frame);
  const close = closeButton({ function: null });
  const inFlame = html("a", { href: inFlameGraph(names.label(frame)) }, "Find in the flame graph");
  const values = details.eachRun[frame];
  const series = values && [{ name: "", values, mean: costs.mean("self", row) ?? 0, margin: null }];
  return [
    close,
    html("h2", { class: "name" }, names.label(frame)),
    html(
      "p",
      { class: "muted" },
      names.place(frame),
      " ",
      hasPart("flame") && !!costs.mean("total", row) && inFlame,
    ),
    row >= 0
      ? tiles(costs, row)
      : names.isInlined(frame) && html("p", {}, "It has figures of its own under “Inlined frames”."),
    ...neighbours(
      "Callers",
      names,
      details.pairs,
      (pair) => details.pairs.callee[pair] === frame,
      details.pairs.caller,
    ),
    ...neighbours(
      "Callees",
      names,
      details.pairs,
      (pair) => details.pairs.caller[pair] === frame,
      details.pairs.callee,
    ),
    ...balance("thread", details.threads, row, costs.packed.runs),
    ...balance("rank", details.ranks, row, costs.packed.runs),
    ...source(names, listings, frame),
    series && html("h3", {}, `Self ${metric().title} in each run`),
    series && runPlot({ label: `self ${metric().title}`, unit: metric().unit, series }),
  ];
}

/**
 * @param {Costs} costs
 * @param {number} row
 */
function tiles(costs, row) {
  const interval = costs.interval(row);
  const totalShare = costs.share(row, "total");
  /** @type {Record<string, string | null | false | undefined>} */
  const remarks = {
    self: interval && `95%: ${cost(interval[0])} to ${cost(interval[1])}`,
    total: totalShare !== null && `${share(totalShare)} of all`,
  };
  return html(
    "div",
    { class: "tiles" },
    costs.figures(row).map(([title, text]) => tile(title, text, remarks[title])),
  );
}

/**
 * @param {string} heading
 * @param {Names} names
 * @param {Details["pairs"]} pairs
 * @param {(pair: number) => boolean} isWanted
 * @param {number[]} otherEnds
 */
function neighbours(heading, names, { cost: costs, calls }, isWanted, otherEnds) {
  const found = [...otherEnds.keys()].filter(isWanted);
  if (found.length === 0) return [];
  const [hasCosts, hasCalls] = [costs, calls].map((column) => found.some((pair) => column[pair] !== null));
  const most = found.reduce((most, pair) => Math.max(most, Number(costs[pair])), 0);
  const line = (/** @type {number} */ pair) => {
    const [pairCost, pairCalls, other] = [costs[pair], calls[pair], otherEnds[pair]];
    const name = button({ class: "name", title: names.label(other) }, names.brief(other), () =>
      go({ function: names.label(other) }),
    );
    return html(
      "tr",
      {},
      html("td", { class: "wide" }, name),
      hasCalls && html("td", { class: "number" }, pairCalls === null ? "-" : count(pairCalls)),
      hasCosts && [
        html("td", { class: "number" }, pairCost === null ? "-" : cost(pairCost)),
        html("td", { class: "chart" }, bar(Number(pairCost) / most)),
      ],
    );
  };
  const body = html("tbody", {}, found.slice(0, NEIGHBOURS_AT_FIRST).map(line));
  const more = button({ class: "more" }, "", () => show(body.rows.length + NEIGHBOURS_AT_MOST));
  const show = (/** @type {number} */ rows) => {
    body.append(...found.slice(body.rows.length, rows).map(line));
    more.textContent = `${count(found.length - body.rows.length)} more`;
    more.hidden = body.rows.length === found.length;
  };
  show(NEIGHBOURS_AT_FIRST);
  const titles = [hasCalls && "calls", hasCosts && "total"].map(
    (title) => title && html("th", { class: "number" }, title),
  );
  const head = html(
    "thead",
    {},
    html("tr", {}, html("th", {}, html("h3", {}, heading)), titles, hasCosts && html("td")),
  );
  return [
    html("div", { class: "table neighbours" }, html("table", { "aria-label": heading }, head, body), more),
  ];
}
