// Shows the view that the selection names.

import { blocksView } from "page/blocks.js";
import { hasPart, part } from "page/data.js";
import { card, fill, html } from "page/dom.js";
import { flameView } from "page/flame/view.js";
import { focus, revealChosen } from "page/focus.js";
import { functionsView } from "page/functions/view.js";
import { memoryView, objectsView } from "page/memory/view.js";
import { metrics } from "page/metric.js";
import { changesView, overview } from "page/overview.js";
import { phasesView } from "page/phases/view.js";
import { runsView } from "page/runs.js";
import { header } from "page/shell.js";
import { begin, get } from "page/state.js";
import { timelineView } from "page/timeline/view.js";
import { hideTooltip } from "page/tooltip.js";

/**
 * Any other view is only tables and sentences.
 * @type {Record<string, (() => Promise<import("page/dom.js").Child>) | undefined>}
 */
const VIEWS = {
  overview,
  changes: changesView,
  flame: flameView,
  functions: functionsView,
  runs: runsView,
  memory: memoryView,
  objects: objectsView,
  phases: phasesView,
  timeline: timelineView,
};

const main = html("main", { tabindex: -1 });
let latest = 0;

/**
 * @param {string} view
 * @param {HTMLElement} top
 */
async function show(view, top) {
  const turn = ++latest;
  const focused = document.activeElement === document.body ? null : document.activeElement?.id;
  hideTooltip();
  main.ariaBusy = "true";
  const content = await (VIEWS[view]?.() ?? blocksView(view)).catch(failure);
  if (turn !== latest) return;
  if (main.dataset.view !== view) scrollTo(0, 0);
  fill(main, content);
  document.querySelector("body > header, .waiting")?.replaceWith(top, ...(main.isConnected ? [] : [main]));
  main.dataset.view = view;
  main.ariaBusy = "false";
  revealChosen(main);
  if (focused != null) focus(document.getElementById(focused) ?? main);
}

/** @param {unknown} error */
function failure(error) {
  console.error(String(error), error);
  const advice = "The file may have been cut or changed on its way; ask for it again.";
  return card("This page cannot be shown", html("p", {}, `${error}. ${advice}`));
}

try {
  if (!document.getElementById("end")) throw new Error("its end is missing");
  const head = await part("head");
  metrics.push(...head.metrics);
  begin(head.start, () => {
    document.documentElement.dataset.theme = get("theme");
    const views = head.views.filter(hasPart);
    const view = views.includes(get("view")) ? get("view") : views[0];
    show(view, header({ ...head, views }, view));
  });
} catch (error) {
  document.querySelector(".waiting")?.replaceWith(html("main", {}, failure(error)));
}

addEventListener("keydown", (event) => {
  const isTaken = event.target instanceof Element && event.target.closest("input, .flame");
  const wayOut = main.querySelector(".zoom-out") ?? main.querySelector(".close");
  if (event.key === "Escape" && !isTaken && wayOut instanceof HTMLElement) wayOut.click();
  const box = main.querySelector("input[type=search]");
  if (event.key === "/" && box instanceof HTMLInputElement && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    box.select();
  }
});
