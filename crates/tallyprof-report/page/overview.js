// The first screen: where the time goes or what changed, and how sure that is.

/** @import { Child, Leaf } from "page/dom.js" */
/** @import { Overview } from "page/types.d.ts" */

import { aboutFunctions, aboutPhase, aboutRegion, isMostlyOverhead } from "page/answer.js";
import { blocks, toFunction } from "page/blocks.js";
import { inlinesSwitch, wantsInlines } from "page/controls.js";
import { hasPart, part } from "page/data.js";
import { card, div, html, prose, tile } from "page/dom.js";
import { flamePreview } from "page/flame/view.js";
import { counted } from "page/format.js";
import { Costs } from "page/functions/costs.js";
import { regionPreview } from "page/memory/view.js";
import { metric } from "page/metric.js";
import { inFlameGraph, Names } from "page/names.js";
import { phasePreview } from "page/phases/view.js";
import { runPlots } from "page/runs.js";
import { facts, viewTitle, warnings } from "page/shell.js";
import { addressOfView } from "page/state.js";
import { table } from "page/table.js";

/** @typedef {{ answer: Child, cards: Leaf[] }} Subject */

const TOP_FUNCTIONS = 7;

export async function overview() {
  const [head, data] = await Promise.all([part("head"), part("overview")]);
  const subjects = [await functions(data), await phases(), await memory()].filter((it) => it !== null);
  subjects.sort((one, other) => Number(!one.answer) - Number(!other.answer));
  const tiles = data.tiles.map((it) => tile(it.label, it.value, it.interval && `95%: ${it.interval}`));
  const answer = subjects[0]?.answer || html("p", {}, prose(data.absence));
  const waiting = data.waiting !== null && div("answer", html("h2", {}, data.waiting));
  const highlights = data.highlights.map(([view, page]) =>
    blocks(page, { isFixed: true }).map((it) => leading(view, it)),
  );
  const [own] = data.own
    ? blocks(data.own, { isFixed: true, link: (...to) => toFunction(...to, { own: "1" }) })
    : [];
  const summary = html("div", {}, waiting || answer, tiles.length > 0 && div("tiles", tiles));
  return [
    warnings(head),
    html("section", { class: "card lead" }, summary, facts(head)),
    ...(waiting ? highlights.splice(0, 1).flat() : []),
    leading("functions", own, "Own code", { own: "1" }),
    ...subjects.flatMap(({ cards }) => cards),
    ...highlights.flat(),
    subjects.length === 0 && hasPart("runs") && leading("runs", runPlots((await part("runs")).plots)),
  ];
}

/**
 * Adds a link to a view to a card's heading.
 * @param {string} view
 * @param {Leaf} section
 * @param {string} [text]
 * @param {import("page/state.js").Settings} [also]
 */
function leading(view, section, text = viewTitle(view), also = {}) {
  const link = html("a", { class: "onward", href: addressOfView({ view, ...also }) }, `${text} →`);
  if (section instanceof Element) section.querySelector("h2")?.append(link);
  return section;
}

/**
 * @param {Overview} data
 * @returns {Promise<Subject | null>}
 */
async function functions({ samples, part: only }) {
  if (!hasPart("functions")) return null;
  const [names, costs] = await Promise.all([Names.load(), Costs.load(wantsInlines())]);
  const rows = costs.costliest(TOP_FUNCTIONS);
  if (rows.length === 0) return null;
  const columns = costs.columns(names, (row) => names.link(costs.frame(row)));
  const heading =
    metric().unit === "ns" && costs.first === "self" ? "Where the time goes" : "Costliest functions";
  const signs = html("p", { class: "muted" }, costs.signs(rows));
  const list = card([heading, wantsInlines() && inlinesSwitch()], table({ columns, rows }), signs);
  const flame = hasPart("flame") && card("Flame graph", await flamePreview());
  // Where counting accesses took most of the time, those are the answer.
  const isAnswer = !(hasPart("memory") && isMostlyOverhead(names, costs));
  const all = `All ${counted(costs.rows.length, "function")}`;
  const cards = [leading("functions", list, all), leading("flame", flame, "Zoom and search")];
  return { answer: isAnswer && aboutFunctions(names, costs, rows, samples, only), cards };
}

/** @returns {Promise<Subject | null>} */
async function phases() {
  if (!hasPart("phases")) return null;
  const all = (await part("phases")).phases;
  return {
    answer: aboutPhase(all[0]),
    cards: [leading("phases", card("Longest phases", phasePreview(all)))],
  };
}

/** @returns {Promise<Subject | null>} */
async function memory() {
  if (!hasPart("memory")) return null;
  const { maps, runs } = await part("memory");
  return { answer: aboutRegion(maps[0], runs), cards: [leading("memory", regionPreview(maps[0], runs))] };
}

export async function changesView() {
  const [head, { tone, headline, result, tables }] = await Promise.all([part("head"), part("changes")]);
  const link = hasPart("flame") ? await linksToFrames() : () => /** @type {const} */ (false);
  const answer = div(`answer ${tone}`, html("h2", {}, headline), html("p", {}, result));
  const lead = html("section", { class: "card lead" }, answer, facts(head));
  return [warnings(head), lead, ...blocks(tables, { link })];
}

/** A function that has vanished is drawn only with the old widths. */
async function linksToFrames() {
  const [names, { up, frame, costs }] = await Promise.all([Names.load(), part("flame")]);
  const totals = [...costs[0]];
  /** @type {Map<string, boolean>} */
  const isStillThere = new Map();
  for (let node = up.length - 1; node >= 0; node--) {
    if (up[node] > 0) totals[node - up[node]] += totals[node];
    const label = names.label(frame[node]);
    isStillThere.set(label, isStillThere.get(label) || totals[node] > 0);
  }
  return (/** @type {string} */ label) =>
    isStillThere.has(label) && inFlameGraph(label, { widths: isStillThere.get(label) ? null : "old" });
}
