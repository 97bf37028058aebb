// The first screen: where the time goes, and how sure that is.

/** @import { Blocks, Overview } from "page/types.d.ts" */

import { blocks } from "page/blocks.js";
import { hasPart, part } from "page/data.js";
import { card, html } from "page/dom.js";
import { flamePreview } from "page/flame/view.js";
import { count, counted, share, time } from "page/format.js";
import { Costs } from "page/functions/costs.js";
import { Names } from "page/names.js";
import { facts, viewTitle, warnings } from "page/shell.js";
import { addressOfView } from "page/state.js";
import { table } from "page/table.js";

const TOP_FUNCTIONS = 8;

export async function overview() {
  const [head, data] = await Promise.all([part("head"), part("overview")]);
  const [names, costs] = hasPart("functions") ? await Promise.all([Names.load(), Costs.load(false)]) : [];
  const top = costs?.costliest(TOP_FUNCTIONS) ?? [];
  const hasTop = names && costs && top.length > 0;
  const tiles = data.tiles.map(({ label, value, margin }) =>
    html(
      "div",
      { class: "tile" },
      html("span", {}, label),
      html("b", {}, value),
      margin && html("span", { title: "95% interval of the mean" }, `± ${margin}`),
    ),
  );
  const summary = [
    hasTop && answer(names, costs, top[0], data),
    tiles.length > 0 && html("div", { class: "tiles" }, tiles),
  ];
  return [
    warnings(head),
    html("section", { class: "card lead" }, summary.some(Boolean) && html("div", {}, summary), facts(head)),
    hasTop && topFunctions(names, costs, top),
    hasPart("flame") && card(["Flame graph", onward("flame", "Zoom and search")], await flamePreview()),
    ...data.highlights.flatMap(highlight),
  ];
}

/**
 * @param {string} view
 * @param {string} text
 */
function onward(view, text) {
  return html("a", { class: "onward", href: addressOfView({ view }) }, `${text} →`);
}

/**
 * @param {Names} names
 * @param {Costs} costs
 * @param {number} row
 * @param {Overview} data
 */
function answer(names, costs, row, { samples }) {
  const frame = costs.frame(row);
  const name = names.link(frame, names.fitting(frame, 44));
  const [metric, interval] = [costs.shareMetric, costs.interval(row)];
  const mean = costs.spread(metric ?? "calls", row);
  const amount = metric === "self_ns" ? time(mean?.mean ?? 0) : count(mean?.mean ?? 0);
  const whole = { self_ns: "CPU time", self_cycles: "cycles", fetches: "instructions" }[metric ?? ""];
  const claim = whole ? ` takes ${share(costs.share(row) ?? 0)} of the ${whole}` : " is called most";
  const runs = mean?.n ?? 1;
  const sentences = [
    runs > 1 ? `That is ${amount} in the mean of ${counted(runs, "run")}` : `That is ${amount}`,
  ];
  if (metric !== "self_ns") sentences.push(", counted exactly.");
  else if (interval) sentences.push(`; with 95% confidence, ${time(interval[0])} to ${time(interval[1])}.`);
  else sentences.push(". The input does not say how many samples it rests on.");
  if (metric === "self_ns" && runs === 1) {
    const basis = samples ? ` and ${counted(samples, "sample")}` : "";
    sentences.push(` This rests on one run${basis}, so it does not show how much runs differ.`);
  }
  return html("div", { class: "answer" }, html("h2", {}, name, claim), html("p", {}, sentences));
}

/**
 * @param {Names} names
 * @param {Costs} costs
 * @param {number[]} rows
 */
function topFunctions(names, costs, rows) {
  const columns = costs.columns(names, (row) => names.link(costs.frame(row)));
  const heading = costs.shareMetric === "self_ns" ? "Where the time goes" : "Costliest functions";
  const link = onward("functions", `All ${counted(costs.rows.length, "function")}`);
  const signs = costs.signs();
  return card([heading, link], table({ columns, rows }), signs && html("p", { class: "muted" }, signs));
}

/** @param {[string, Blocks]} named */
function highlight([view, page]) {
  const cards = blocks(page, { isFixed: true });
  if (cards[0] instanceof Element) cards[0].querySelector("h2")?.append(onward(view, viewTitle(view)));
  return cards;
}
