// A function's instructions between its source lines, as the `asm` view lists them.

/** @import { Names } from "page/names.js" */
/** @import { Table } from "page/types.d.ts" */

import { hasPart, part } from "page/data.js";
import { div, html, notes, tableOf, td } from "page/dom.js";

/**
 * An inlined function has those of the functions that hold its code.
 * @param {Names} names
 * @param {number} frame
 */
export async function assembly(names, frame) {
  if (!hasPart("assembly")) return [];
  const all = await part("assembly");
  const sections = all
    .filter((it) => it.frames.includes(frame))
    .map(({ frames: [host], page }) => {
      const title =
        host === frame ? "Instructions" : ["Within ", html("span", { class: "name" }, names.brief(host))];
      const details = html("details", { class: "source assembly" }, html("summary", {}, title));
      const draw = () => {
        const tables = page.blocks.flatMap((block) => ("table" in block ? [listing(block.table)] : []));
        details.append(div("", tables, notes(page.notes)));
        const box = details.querySelector(".listing");
        const hot = box?.querySelector(".strong");
        if (box && hot instanceof HTMLElement) box.scrollTop = hot.offsetTop - box.clientHeight / 2;
      };
      details.addEventListener("toggle", draw, { once: true });
      return details;
    });
  return sections.length > 0 ? [html("h3", {}, "Assembly"), ...sections] : [];
}

/** @param {Table} shown */
function listing({ columns, rows }) {
  const kinds = columns.map(({ isNumber }) => (isNumber ? "number" : "code"));
  const headers = columns.map(({ name }, at) => html("th", { class: kinds[at] }, name));
  const lines = rows.map(({ cells, isFaint, isStrong }) =>
    html(
      "tr",
      { class: isStrong ? "strong" : isFaint && "faint" },
      cells.map(({ text }, at) => td(kinds[at], text)),
    ),
  );
  return div("listing", tableOf(headers, html("tbody", {}, lines), "Assembly"));
}
