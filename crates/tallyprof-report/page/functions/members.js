// How evenly threads, or ranks, share a function.

/** @import { Members, Spread, Unit } from "page/types.d.ts" */

import { html } from "page/dom.js";
import { counted, inUnit, spread } from "page/format.js";
import { range } from "page/marks.js";
import { metric } from "page/metric.js";

/**
 * @param {string} noun
 * @param {Members | null} members
 * @param {number} row
 * @param {number} runs
 */
export function balance(noun, members, row, runs) {
  const [cost, calls] = [spread(members?.cost?.[row]), spread(members?.calls?.[row])];
  const taking = Math.max(cost?.n ?? 0, calls?.n ?? 0);
  if (taking === 0) return [];
  const slowest = members?.slowest[row];
  const titles = ["least", "mean", "most"].map((title) => html("th", { class: "number" }, title));
  const head = html(
    "tr",
    {},
    html(
      "th",
      {},
      html("h3", {}, `Over ${counted(taking, noun)}${runs > 1 ? ` of ${counted(runs, "run")}` : ""}`),
    ),
    titles,
    html("td"),
  );
  const body = html(
    "tbody",
    {},
    cost && line(`self ${metric().title}`, cost, metric().unit),
    calls && line("calls", calls, "count"),
  );
  return [
    html(
      "div",
      { class: "table" },
      html("table", { "aria-label": `Over ${noun}s` }, html("thead", {}, head), body),
    ),
    taking > 1 &&
      !!slowest &&
      html("p", { class: "muted" }, "The slowest is ", html("code", {}, slowest), "."),
  ];
}

/**
 * @param {string} title
 * @param {Spread} over
 * @param {Unit} unit
 */
function line(title, { min, mean, max }, unit) {
  const figures = [min, mean, max].map((amount) =>
    html("td", { class: "number" }, amount === null ? "-" : inUnit(amount, unit)),
  );
  const chart =
    Number(max) > 0 && range(Number(min) / Number(max), Number(mean) / Number(max), 1, "from-zero");
  return html("tr", {}, html("td", { class: "wide" }, title), figures, html("td", { class: "chart" }, chart));
}
