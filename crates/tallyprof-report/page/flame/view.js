// The flame graph with its controls, and the one on the first screen.

/** @import { FlameNode } from "page/flame/tree.js" */

import { button, choice, inlinesSwitch, legend, searchBox, toolbar, wantsInlines } from "page/controls.js";
import { hasPart, variant } from "page/data.js";
import { card, fill, html, notes } from "page/dom.js";
import { colouring } from "page/flame/colours.js";
import { describer } from "page/flame/describe.js";
import { FlameGraph } from "page/flame/graph.js";
import { ALL, FlameTree } from "page/flame/tree.js";
import { counted, share, time } from "page/format.js";
import { Names } from "page/names.js";
import { addressOfView, get, go, watch } from "page/state.js";

const ABOUT_CHANGES =
  "Colours compare each stack's time in the mean old and new run. They are not tested against the spread between runs; the tooltip's verdicts are.";

/** @param {FlameNode} node */
function zoomSetting(node) {
  return node
    .path()
    .slice(1)
    .map(({ frame }) => frame)
    .join(".");
}

/** @param {(node: FlameNode) => void} zoom */
async function load(zoom) {
  const [names, stacks] = await Promise.all([Names.load(), variant("flame", wantsInlines())]);
  const owner = {
    names,
    colouring: colouring(stacks, names),
    describe: await describer(names, wantsInlines()),
    zoom,
  };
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
  const isDiff = stacks.periodsNs !== null;
  const shape = () =>
    /** @type {const} */ ([get("graph") === "inverted", Number(isDiff && get("widths") === "old")]);
  const graph = new FlameGraph(owner, new FlameTree(stacks, ...shape()));
  const [status, found] = [
    html("div", { class: "status" }),
    html("span", { class: "found", role: "status" }),
  ];
  watch(["graph", "widths", "zoom"], () => {
    const [isInverted, side] = shape();
    const tree =
      graph.tree.isInverted === isInverted && graph.tree.side === side
        ? graph.tree
        : new FlameTree(stacks, isInverted, side);
    const node = tree.find(get("zoom").split(".").filter(Boolean).map(Number));
    graph.show(tree, node);
    fill(status, zoomStatus(names, tree, node), key);
  });
  watch(["search", "graph", "widths"], () => {
    const matches = matching(names, graph.tree, get("search"));
    graph.highlight(matches);
    fill(found, matches && searchResult(graph.tree, matches));
  });
  return [
    toolbar(
      searchBox("search", "Search frames"),
      choice(
        "graph",
        "Direction",
        [
          ["", "Top down"],
          ["inverted", "Inverted"],
        ],
        { zoom: null },
      ),
      isDiff &&
        choice("widths", "Widths", [
          ["", "New widths"],
          ["old", "Old widths"],
        ]),
      inlinesSwitch(),
      found,
    ),
    ...stacks.notes.map((note) => html("p", { class: "remark" }, note)),
    card(null, status, graph.element),
    notes([
      "Click a frame to zoom. Arrow keys move, Enter zooms in and Escape out.",
      ...(isDiff ? [ABOUT_CHANGES] : []),
    ]),
  ];
}

/**
 * @param {Names} names
 * @param {FlameTree} tree
 * @param {FlameNode} node
 */
function zoomStatus(names, tree, node) {
  const [ns, runs] = [tree.weight(node), tree.stacks.runs[tree.side]];
  const scope = runs > 1 ? `, mean of ${counted(runs, "run")}` : "";
  if (node.frame === ALL) return html("div", {}, html("b", {}, time(ns)), `of CPU time${scope}`);
  const hasDetails = hasPart("functions") && node.frame !== tree.stacks.rest;
  return html(
    "div",
    {},
    button({}, "Zoom out", () => go({ zoom: null })),
    hasDetails ? names.link(node.frame) : html("span", { class: "name" }, names.brief(node.frame)),
    html("b", {}, time(ns)),
    `${share(ns / tree.weight(tree.root))} of all${scope}`,
  );
}

/**
 * Marks the graph's frames whose name has the text in it, in any case.
 * @param {Names} names
 * @param {FlameTree} tree
 * @param {string} text
 */
function matching(names, tree, text) {
  if (!text) return null;
  const [part, marked] = [text.toLowerCase(), new Uint8Array(names.length)];
  for (let at = 0; at < tree.length; at++) marked[tree.stacks.frame[at]] = 1;
  return marked.map(
    (isPresent, frame) => isPresent && Number(names.label(frame).toLowerCase().includes(part)),
  );
}

/**
 * @param {FlameTree} tree
 * @param {Uint8Array} matches
 */
function searchResult(tree, matches) {
  const functions = matches.reduce((sum, isMatch) => sum + isMatch, 0);
  const isPruned = tree.stacks.invertedFrom < tree.stacks.frame.length;
  if (functions === 0) return isPruned ? "No frame that was kept matches" : "No frame matches";
  const ns = tree.timeUnder(matches);
  return `${counted(functions, "function")}: ${isPruned ? "at least " : ""}${time(ns)}, ${share(ns / tree.weight(tree.root))} of all`;
}
