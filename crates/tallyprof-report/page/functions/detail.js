// Everything about one function.

/** @import { Costs } from "page/functions/costs.js" */
/** @import { Names } from "page/names.js" */
/** @import { Details, Members, Spread, Unit } from "page/types.d.ts" */

import { button, closeButton, wantsInlines } from "page/controls.js";
import { hasPart, part, variant } from "page/data.js";
import { div, html, tableOf, td, tile } from "page/dom.js";
import { count, counted, inUnit, share, spread } from "page/format.js";
import { assembly } from "page/functions/assembly.js";
import { source } from "page/functions/source.js";
import { bar, range } from "page/marks.js";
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
  const [row, { pairs }] = [costs.rowOf(frame), details];
  const isDrawn = hasPart("flame") && !!costs.mean("total", row);
  const inFlame = isDrawn && html("a", { href: inFlameGraph(names.label(frame)) }, "Find in the flame graph");
  const values = details.eachRun[frame];
  const series = values && [{ name: "", values, mean: costs.mean("self", row) ?? 0, margin: null }];
  return [
    closeButton({ function: null, line: null }),
    html("h2", { class: "name" }, names.label(frame)),
    html("p", { class: "muted" }, names.place(frame), " ", inFlame),
    row >= 0
      ? tiles(costs, row)
      : names.isInlined(frame) && html("p", {}, "It has figures of its own under “Inlined frames”."),
    neighbours("Callers", names, pairs, pairs.caller, (pair) => pairs.callee[pair] === frame),
    neighbours("Callees", names, pairs, pairs.callee, (pair) => pairs.caller[pair] === frame),
    ...balance("thread", details.threads, row, costs.packed.runs),
    ...balance("rank", details.ranks, row, costs.packed.runs),
    ...source(names, listings, frame),
    ...(await assembly(names, frame)),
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
  const all = costs.figures(row).map(([title, text]) => tile(title, text, remarks[title]));
  const perCall = /** @type {const} */ (["self", "total"]).map((key) => {
    const amount = costs.perCall(key, row);
    return amount !== null && tile(`${key}/call`, cost(amount));
  });
  return div("tiles", all, perCall);
}

/**
 * @param {string} heading
 * @param {Names} names
 * @param {Details["pairs"]} pairs
 * @param {number[]} otherEnds
 * @param {(pair: number) => boolean} isWanted
 */
function neighbours(heading, names, { cost: costs, calls }, otherEnds, isWanted) {
  const found = [...otherEnds.keys()].filter(isWanted);
  if (found.length === 0) return null;
  const [hasCosts, hasCalls] = [costs, calls].map((column) => found.some((pair) => column[pair] !== null));
  const most = found.reduce((most, pair) => Math.max(most, Number(costs[pair])), 0);
  const line = (/** @type {number} */ pair) => {
    const [pairCost, pairCalls, other] = [costs[pair], calls[pair], otherEnds[pair]];
    const name = button({ class: "name", title: names.label(other) }, names.brief(other), () =>
      go({ function: names.label(other), line: null }),
    );
    const called = hasCalls && td("number", pairCalls === null ? "-" : count(pairCalls));
    const total = hasCosts && td("number", pairCost === null ? "-" : cost(pairCost));
    const chart = hasCosts && td("chart", bar(Number(pairCost) / most));
    return html("tr", {}, td("wide", name), called, total, chart);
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
    (it) => it && html("th", { class: "number" }, it),
  );
  const headers = [html("th", {}, html("h3", {}, heading)), titles, hasCosts && html("td")];
  return div("table neighbours", tableOf(headers, body, heading), more);
}

/**
 * How evenly threads, or ranks, share a function.
 * @param {string} noun
 * @param {Members | null} members
 * @param {number} row
 * @param {number} runs
 */
function balance(noun, members, row, runs) {
  const [self, calls] = [spread(members?.cost?.[row]), spread(members?.calls?.[row])];
  const taking = Math.max(self?.n ?? 0, calls?.n ?? 0);
  if (taking === 0) return [];
  const slowest = members?.slowest[row];
  const titles = ["least", "mean", "most"].map((title) => html("th", { class: "number" }, title));
  const heading = `Over ${counted(taking, noun)}${runs > 1 ? ` of ${counted(runs, "run")}` : ""}`;
  const headers = [html("th", {}, html("h3", {}, heading)), titles, html("td")];
  const rows = [
    self && memberRow(`self ${metric().title}`, self, metric().unit),
    calls && memberRow("calls", calls, "count"),
  ];
  return [
    div("table", tableOf(headers, html("tbody", {}, rows), `Over ${noun}s`)),
    taking > 1 && slowest && html("p", { class: "muted" }, "The slowest is ", html("code", {}, slowest), "."),
  ];
}

/**
 * @param {string} title
 * @param {Spread} over
 * @param {Unit} unit
 */
function memberRow(title, { min, mean, max }, unit) {
  const figures = [min, mean, max].map((amount) =>
    td("number", amount === null ? "-" : inUnit(amount, unit)),
  );
  const chart =
    Number(max) > 0 && range(Number(min) / Number(max), Number(mean) / Number(max), 1, "from-zero");
  return html("tr", {}, td("wide", title), figures, td("chart", chart));
}
