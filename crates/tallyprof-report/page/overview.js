// The first screen: where the time goes, and how sure that is.

/** @import { Child, Leaf } from "page/dom.js" */
/** @import { Overview } from "page/types.d.ts" */

import { aboutFunctions, aboutPhase, aboutRegion, isMostlyOverhead } from "page/answer.js";
import { blocks } from "page/blocks.js";
import { inlinesSwitch, wantsInlines } from "page/controls.js";
import { hasPart, part } from "page/data.js";
import { card, html, prose, tile } from "page/dom.js";
import { flamePreview } from "page/flame/view.js";
import { counted } from "page/format.js";
import { Costs } from "page/functions/costs.js";
import { regionPreview } from "page/memory/view.js";
import { metric } from "page/metric.js";
import { Names } from "page/names.js";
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
  const tiles = data.tiles.map(({ label, value, margin }) =>
    tile(label, value, margin && `±${margin} at 95%`),
  );
  const summary = [
    subjects[0]?.answer || html("p", {}, prose(data.absence)),
    tiles.length > 0 && html("div", { class: "tiles" }, tiles),
  ];
  return [
    warnings(head),
    html("section", { class: "card lead" }, html("div", {}, ...summary), facts(head)),
    ...subjects.flatMap(({ cards }) => cards),
    ...data.highlights.flatMap(([view, page]) =>
      blocks(page, { isFixed: true }).map((it) => leading(view, it)),
    ),
    subjects.length === 0 && hasPart("runs") && leading("runs", runPlots((await part("runs")).plots)),
  ];
}

/**
 * Adds a link to a view to a card's heading.
 * @param {string} view
 * @param {Leaf} section
 * @param {string} [text]
 */
function leading(view, section, text = viewTitle(view)) {
  const link = html("a", { class: "onward", href: addressOfView({ view }) }, `${text} →`);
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
  const list = card(
    [heading, wantsInlines() && inlinesSwitch()],
    table({ columns, rows }),
    html("p", { class: "muted" }, costs.signs(rows)),
  );
  const flame = hasPart("flame") && card("Flame graph", await flamePreview());
  return {
    // Where counting accesses took most of the time, those are the answer.
    answer:
      !(hasPart("memory") && isMostlyOverhead(names, costs)) &&
      aboutFunctions(names, costs, rows, samples, only),
    cards: [
      leading("functions", list, `All ${counted(costs.rows.length, "function")}`),
      leading("flame", flame, "Zoom and search"),
    ],
  };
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
