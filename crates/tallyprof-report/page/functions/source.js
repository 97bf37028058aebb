// A function's source with its cost in the margin, and then the code that was inlined into it.

/** @import { Names } from "page/names.js" */
/** @import { Amount, Listing, Listings } from "page/types.d.ts" */

import { button } from "page/controls.js";
import { div, html, percent, prose, tableOf, td } from "page/dom.js";
import { counted } from "page/format.js";
import { cost } from "page/metric.js";
import { shortPath } from "page/names.js";
import { get } from "page/state.js";

/**
 * @param {Names} names
 * @param {Listings} listings
 * @param {number} frame
 */
export function source(names, { functions, files }, frame) {
  const all = functions[frame] ?? [];
  const hottest = all.flatMap((it) => it.costs).reduce((most, [, self]) => Math.max(most, Number(self)), 0);
  const [, file = "", number] = /^(.*):(\d+)$/.exec(get("line")) ?? [];
  const linked = all.find(
    (it) => files[it.file].path.endsWith(file) && it.costs.some(([line]) => line === Number(number)),
  );
  const sections = all.map((listing) => {
    const { path, lines } = files[listing.file];
    const isInlined = listing.frame !== frame;
    const self = listing.costs.reduce((sum, [, self]) => sum + Number(self), 0);
    const title = isInlined
      ? html("span", { class: "name" }, names.brief(listing.frame))
      : html("span", {}, shortPath(path));
    const summary = html("summary", { title: path }, html("span", { class: "muted" }, cost(self)), title);
    const details = html("details", { class: "source", open: !isInlined || listing === linked }, summary);
    const draw = () => {
      if (!details.open || details.children.length > 1) return;
      if (listing.remark) details.append(html("p", { class: "remark" }, prose(listing.remark)));
      details.append(lineTable(listing, lines, hottest, listing === linked ? Number(number) : null));
    };
    details.addEventListener("toggle", draw);
    draw();
    return { details, draw };
  });
  const toHottest = () => {
    const section = sections[all.findIndex((it) => it.costs.some(([, self]) => Number(self) === hottest))];
    section.details.open = true;
    section.draw();
    section.details.querySelector(".hottest")?.scrollIntoView({ block: "center" });
  };
  const jump = hottest > 0 && button({ class: "onward" }, "Go to the hottest line ↓", toHottest);
  return all.length === 0 ? [] : [html("h3", {}, "Source", jump), ...sections.map(({ details }) => details)];
}

/**
 * @param {Listing} listing
 * @param {Listings["files"][number]["lines"]} texts
 * @param {number} hottest
 * @param {number | null} chosen The line that a link led to.
 */
function lineTable({ costs, shown }, texts, hottest, chosen) {
  const sampled = new Map(costs.map(([line, self, total]) => [line ?? 0, { self, total }]));
  const quoted = new Set(shown);
  const numbers = [...new Set([...shown, ...sampled.keys()])].sort((one, other) => one - other);
  const indents = shown.map((line) => texts[line]?.search(/\S/) ?? -1).filter((indent) => indent >= 0);
  const indent = indents.reduce((least, next) => Math.min(least, next), Infinity);
  const margin = (/** @type {Amount | null | undefined} */ amount) =>
    td("number", amount === null ? "-" : !!amount && cost(amount));
  const rows = numbers.flatMap((line, index) => {
    const { self, total } = sampled.get(line) ?? {};
    const gap = line - numbers[index - 1] - 1;
    const dots = () => html("td", { colspan: 3, class: "number" }, "⋮");
    const isFolded = gap > 0 && quoted.has(line);
    const fold = isFolded && html("tr", { class: "fold" }, dots(), html("td", {}, counted(gap, "line")));
    const heat = Number(self ?? 0) / hottest;
    const kinds = [!sampled.has(line) && "faint", heat === 1 && "hottest", line === chosen && "chosen"];
    const kind = kinds.filter(Boolean).join(" ");
    const text = td("code", quoted.has(line) && texts[line]?.slice(indent));
    const number = td("number line", line === 0 ? "?" : String(line));
    const style = heat > 0 && `--heat: ${percent(0.15 + 0.85 * heat)}`;
    return [fold, html("tr", { class: kind, style }, margin(self), margin(total), number, text)];
  });
  const titles = ["self", "total", "line"].map((title) => html("th", { class: "number" }, title));
  return div("listing", tableOf([titles, html("td")], html("tbody", {}, rows)));
}
