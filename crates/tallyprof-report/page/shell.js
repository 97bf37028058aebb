// What stands around the views: the title, the tabs, and what was run.

/** @import { Head } from "page/types.d.ts" */

import { button, choice, ownSwitch } from "page/controls.js";
import { definitions, div, html, prose, svg } from "page/dom.js";
import { counted } from "page/format.js";
import { metrics } from "page/metric.js";
import { addressOfTab, addressOfView, adjust, get } from "page/state.js";

/** @type {Record<string, string | undefined>} */
const TITLES = { flame: "Flame graph", recorder: "Profiler" };

/** @param {string} view */
export function viewTitle(view) {
  return TITLES[view] ?? view[0].toUpperCase() + view.slice(1);
}

/**
 * @param {Head} head
 * @param {string} shown
 */
export function header(head, shown) {
  const tab = (/** @type {string} */ view) => {
    const current = view === shown && "page";
    const link = html(
      "a",
      { id: `tab-${view}`, href: addressOfTab(view), "aria-current": current },
      viewTitle(view),
    );
    if (current) link.addEventListener("click", (event) => event.preventDefault());
    return link;
  };
  const [count, href] = [head.warnings.length, addressOfView({ view: head.views[0] })];
  const badge = count > 0 && html("a", { class: "badge", href }, `⚠ ${counted(count, "warning")}`);
  const [, only = []] = head.facts.find(([label]) => label === "only the") ?? [];
  const labels = metrics.map(({ label }) => /** @type {[string, string]} */ ([label, label]));
  const masthead = div(
    "masthead",
    html("span", { class: "brand" }, logo(), "tallyprof"),
    html("h1", { title: head.title }, head.title),
    only.map((text) => html("span", { class: "badge" }, text)),
    ownSwitch(),
    metrics.length > 1 && choice("metric", "Metric", labels, { zoom: null }),
    badge,
    themeSwitch(),
  );
  return html("header", {}, masthead, html("nav", { "aria-label": "Views" }, head.views.map(tab)));
}

function logo() {
  const strokes = svg("path", { d: "M4 3v14M8 3v14M12 3v14M16 3v14M1 14 19 6" });
  return svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, strokes);
}

function themeSwitch() {
  const isDark = () =>
    get("theme") ? get("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  return button({ id: "theme", class: "quiet", "aria-label": "Switch between light and dark" }, "◐", () =>
    adjust({ theme: isDark() ? "light" : "dark" }),
  );
}

/** @param {Head} head */
export function warnings(head) {
  const items = head.warnings.map((warning) => html("li", {}, prose(warning)));
  return items.length > 0 && html("ul", { class: "warnings", "aria-label": "Warnings" }, items);
}

/** @param {Head} head */
export function facts(head) {
  const isCommand = (/** @type {string} */ label) => ["command", "old", "new"].includes(label);
  const list = definitions(
    head.facts.map(([label, all]) => [label, isCommand(label) ? html("code", {}, all) : all.join(", ")]),
  );
  list.className = "facts";
  return list;
}
