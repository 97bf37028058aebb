// The flame graph with its controls, and the one on the first screen.

/** @import { FlameNode } from "page/flame/tree.js" */

import { button, choice, inlinesSwitch, legend, searchBox, toolbar, wantsInlines } from "page/controls.js";
import { hasPart, variant } from "page/data.js";
import { card, div, fill, html, notes } from "page/dom.js";
import { colouring } from "page/flame/colours.js";
import { describer, search } from "page/flame/describe.js";
import { FlameGraph } from "page/flame/graph.js";
import { ALL, FlameTree } from "page/flame/tree.js";
import { counted, share } from "page/format.js";
import { cost, metric } from "page/metric.js";
import { Names } from "page/names.js";
import { addressOfView, get, go, watch } from "page/state.js";

const ABOUT_CHANGES =
  "Colours compare each stack's cost in the mean old and new run. They are not tested against the spread between runs; the tooltip's verdicts are.";

/** @param {FlameNode} node */
function zoomSetting(node) {
  const [, ...frames] = node.path().map(({ frame }) => frame);
  return frames.join(".");
}

/** @param {(node: FlameNode) => void} zoom */
async function load(zoom) {
  const [names, stacks] = await Promise.all([Names.load(), variant("flame", wantsInlines())]);
  const describe = await describer(names, wantsInlines());
  const owner = { names, colouring: colouring(stacks, names), describe, zoom };
  const key = legend(owner.colouring.keys.map(([colour, text]) => [`var(${colour})`, text]));
  return { names, stacks, owner, key };
}

export async function flamePreview() {
  const { stacks, owner, key } = await load((node) => {
    location.hash = addressOfView({ view: "flame", zoom: zoomSetting(node) });
  });
  const { element } = new FlameGraph(owner, new FlameTree(stacks, false, 0));
  element.classList.add("preview");
  return [element, key, notes(stacks.notes)];
}

export async function flameView() {
  const { names, stacks, owner, key } = await load((node) => go({ zoom: zoomSetting(node) }));
  const isDiff = stacks.periods !== null;
  const shape = () =>
    /** @type {const} */ ([get("graph") === "inverted", Number(isDiff && get("widths") === "old")]);
  const graph = new FlameGraph(owner, new FlameTree(stacks, ...shape()));
  const [status, found] = [div("status"), html("span", { class: "found", role: "status" })];
  watch(["graph", "widths", "zoom"], () => {
    const [isInverted, side] = shape();
    const isSame = graph.tree.isInverted === isInverted && graph.tree.side === side;
    const tree = isSame ? graph.tree : new FlameTree(stacks, isInverted, side);
    const node = tree.find(get("zoom").split(".").filter(Boolean).map(Number));
    graph.show(tree, node);
    if (status.contains(document.activeElement)) graph.element.focus();
    fill(status, zoomStatus(names, tree, node), key);
  });
  watch(["search", "graph", "widths"], () => {
    const { matches, result } = search(names, graph.tree, get("search"));
    graph.highlight(matches);
    fill(found, result);
  });
  return [
    toolbar(
      searchBox("search", "Search frames"),
      choice("graph", "Direction", Object.entries({ "": "Top down", inverted: "Inverted" }), { zoom: null }),
      isDiff && choice("widths", "Widths", Object.entries({ "": "New widths", old: "Old widths" })),
      inlinesSwitch(),
      found,
    ),
    ...stacks.notes.map((note) => html("p", { class: "remark" }, note)),
    card(null, status, graph.element),
    notes([
      "Click a frame to zoom. Arrow keys move, Enter zooms in and Escape out. A thin grey strip stands for frames that are too narrow to see.",
      "A search in double quotes finds exactly that function.",
      isDiff && ABOUT_CHANGES,
      stacks.periods?.includes(0) &&
        "The input does not say how many samples it has, so a colour may be only noise.",
    ]),
  ];
}

/**
 * @param {Names} names
 * @param {FlameTree} tree
 * @param {FlameNode} node
 */
function zoomStatus(names, tree, node) {
  const [amount, runs] = [tree.weight(node), tree.stacks.runs[tree.side]];
  const side = tree.stacks.periods ? ["new ", "old "][tree.side] : "";
  const scope = runs > 1 ? `, mean of ${counted(runs, `${side}run`)}` : side && ` in the ${side}run`;
  if (node.frame === ALL) return html("div", {}, html("b", {}, cost(amount)), `of ${metric().title}${scope}`);
  const hasDetails = hasPart("functions") && node.frame !== tree.stacks.rest;
  return html(
    "div",
    {},
    button({}, "Zoom out", () => go({ zoom: null })),
    hasDetails ? names.link(node.frame) : html("span", { class: "name" }, names.brief(node.frame)),
    html("b", {}, cost(amount)),
    `${share(amount / tree.weight(tree.root))} of all${scope}`,
  );
}
