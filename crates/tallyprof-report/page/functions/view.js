// The table of all functions, and beside it the one that is chosen.

import { inlinesSwitch, searchBox, toolbar, wantsInlines } from "page/controls.js";
import { card, div, fill, html, notes } from "page/dom.js";
import { focus, revealChosen } from "page/focus.js";
import { counted } from "page/format.js";
import { Costs } from "page/functions/costs.js";
import { detail } from "page/functions/detail.js";
import { Names } from "page/names.js";
import { get, watch } from "page/state.js";
import { rowButton, table } from "page/table.js";

/** Of the window, for each letter of the table while it shares the width. */
const PIXELS_PER_LETTER = 13.5;

export async function functionsView() {
  const [names, costs] = await Promise.all([Names.load(), Costs.load(wantsInlines())]);
  const { runs, columns } = costs.packed;
  // The letters that are left for a name beside the chosen function.
  const room = Math.round(innerWidth / PIXELS_PER_LETTER) - 26 - columns.length * (runs > 1 ? 16 : 10);
  const label = (/** @type {number} */ row) => names.label(costs.frame(row));
  const name = (/** @type {number} */ row) => {
    const frame = costs.frame(row);
    const forms = [names.brief(frame), names.fitting(frame, Math.max(24, room)) + names.packed.tag[frame]];
    const text = forms[0] === forms[1] ? forms[0] : forms.map((form) => html("span", {}, form));
    return rowButton(label(row), text);
  };
  const list = table({
    columns: costs.columns(names, name),
    rows: costs.rows,
    sortKey: "sort",
    text: (row) => `${names.searchable(costs.frame(row))}\n${names.module(costs.frame(row))}`,
    choosing: { key: "function", value: label, also: { line: null } },
  });
  const pane = html("aside", { class: "card detail", tabindex: -1, "aria-label": "The chosen function" });
  await watch(["function", "line"], async () => {
    const chosen = get("function");
    const frame = chosen ? names.find(chosen) : -1;
    const content = frame >= 0 && (await detail(names, costs, frame));
    if (chosen !== get("function")) return;
    const hadFocus = pane.contains(document.activeElement);
    fill(pane, content);
    pane.hidden = !content;
    if (hadFocus) focus(content ? pane : list.querySelector(".choosing button"));
    pane.scrollTop = 0;
    if (pane.isConnected) revealChosen(pane);
  });
  const scope =
    counted(costs.rows.length, "function") + (runs > 1 ? `, mean of ${counted(runs, "run")}` : "");
  const filter = searchBox("filter", "Filter functions");
  return [
    toolbar(filter, inlinesSwitch(), html("span", { class: "muted" }, scope)),
    div("split", card(null, list), pane),
    notes([costs.signs(), ...costs.packed.notes]),
  ];
}
