// The table of all functions, and beside it the one that is chosen.

import { button, inlinesSwitch, searchBox, toolbar, wantsInlines } from "page/controls.js";
import { card, fill, html, notes } from "page/dom.js";
import { counted } from "page/format.js";
import { Costs } from "page/functions/costs.js";
import { detail } from "page/functions/detail.js";
import { Names } from "page/names.js";
import { get, go, watch } from "page/state.js";
import { table } from "page/table.js";

/** The letters that a name has beside the chosen function. */
const NARROW_NAME = 30;

export async function functionsView() {
  const [names, costs] = await Promise.all([Names.load(), Costs.load(wantsInlines())]);
  const label = (/** @type {number} */ row) => names.label(costs.frame(row));
  const name = (/** @type {number} */ row) => {
    const frame = costs.frame(row);
    const forms = [names.brief(frame), names.fitting(frame, NARROW_NAME) + names.packed.tag[frame]];
    const text = forms[0] === forms[1] ? forms[0] : forms.map((form) => html("span", {}, form));
    return button({ class: "name", title: label(row) }, text, () => go({ function: label(row) }));
  };
  const list = table({
    columns: costs.columns(names, name),
    rows: costs.rows,
    sortKey: "sort",
    text: label,
    choosing: { key: "function", value: label },
  });
  const pane = html("aside", { class: "card detail", "aria-label": "The chosen function" });
  await watch(["function"], async () => {
    const chosen = get("function");
    const frame = chosen ? names.find(chosen) : -1;
    const content = frame >= 0 && (await detail(names, costs, frame));
    if (chosen !== get("function")) return;
    fill(pane, content);
    pane.hidden = !content;
    pane.scrollTop = 0;
  });
  const { runs } = costs.packed;
  const scope =
    counted(costs.rows.length, "function") + (runs > 1 ? `, mean of ${counted(runs, "run")}` : "");
  return [
    toolbar(
      searchBox("filter", "Filter functions"),
      inlinesSwitch(),
      html("span", { class: "muted" }, scope),
    ),
    html("div", { class: "split" }, card(null, list), pane),
    notes([costs.signs(), ...costs.packed.notes].filter(Boolean)),
  ];
}
