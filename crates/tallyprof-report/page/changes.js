// The first screen of a diff.

import { blocks } from "page/blocks.js";
import { hasPart, part } from "page/data.js";
import { html } from "page/dom.js";
import { inFlameGraph, Names } from "page/names.js";
import { facts, warnings } from "page/shell.js";

export async function changesView() {
  const [head, { tone, headline, result, tables }] = await Promise.all([part("head"), part("changes")]);
  const names = hasPart("flame") ? await Names.load() : null;
  const labels = new Set(names?.packed.name.map((_, frame) => names.label(frame)));
  const link = (/** @type {string} */ label) => labels.has(label) && inFlameGraph(label);
  const answer = html("div", { class: `answer ${tone}` }, html("h2", {}, headline), html("p", {}, result));
  return [
    warnings(head),
    html("section", { class: "card lead" }, answer, facts(head)),
    ...blocks(tables, { link }),
  ];
}
