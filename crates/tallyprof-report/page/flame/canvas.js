// Lays a flame graph out, and paints the rows that are in sight.

/** @import { Colouring } from "page/flame/colours.js" */
/** @import { FlameNode, FlameTree } from "page/flame/tree.js" */
/** @import { Names } from "page/names.js" */

import { ALL } from "page/flame/tree.js";

/**
 * @typedef {object} Box In pixels.
 * @property {FlameNode} node
 * @property {number} left
 * @property {number} width
 * @property {[number, number]} [crumbs] The left and width of the children that are too narrow to see.
 */
/** @typedef {{ start: number, length: number }} Window The cost that fills the width. */

/**
 * @typedef {object} Scene
 * @property {Box[][]} rows
 * @property {Names} names
 * @property {Colouring} colouring
 * @property {FlameNode} zoomed
 * @property {FlameNode | null} reached
 * @property {Uint8Array | null} matches By frame.
 */

export const ROW = 20;
const NARROWEST = 0.6;
export const CRUMBS_HEIGHT = 4;
const PADDING = 4;

/**
 * @param {FlameTree} tree
 * @param {FlameNode} node
 * @returns {Window}
 */
export function windowOf(tree, node) {
  return { start: node.path().reduce((sum, { offset }) => sum + offset, 0), length: tree.weight(node) };
}

/**
 * The boxes that are wide enough to see, by depth and from the left.
 * @param {FlameTree} tree
 * @param {Window} window
 * @param {number} width
 */
export function layOut(tree, { start, length }, width) {
  const scale = width / length;
  /** @type {Box[][]} */
  const rows = [];
  /** @type {Box[]} */
  let row = [{ node: tree.root, left: -start * scale, width: tree.weight(tree.root) * scale }];
  while (row.length > 0) {
    rows.push(row);
    row = row.flatMap((parent) => {
      const [{ left }, children] = [parent, tree.children(parent.node)];
      const boxes = [];
      for (const child of children) {
        const box = { node: child, left: left + child.offset * scale, width: tree.weight(child) * scale };
        if (box.width < NARROWEST) {
          const last = children[children.length - 1];
          parent.crumbs = [box.left, (last.offset + tree.weight(last) - child.offset) * scale];
        }
        if (box.width < NARROWEST || box.left > width - NARROWEST / 2) break;
        if (box.left + box.width > NARROWEST / 2) boxes.push(box);
      }
      return boxes;
    });
  }
  return rows;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {number} scrolled The pixels above the canvas.
 */
export function paint(canvas, { rows, names, colouring, zoomed, reached, matches }, scrolled) {
  const { clientWidth: fullWidth, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [fullWidth, height].map((size) => Math.round(size * devicePixelRatio));
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const colour = resolver(canvas);
  const font = `${style.fontSize} ${style.fontFamily}`;
  pen.font = font;
  pen.textBaseline = "middle";
  const letter = pen.measureText("m").width;
  const [first, last] = [Math.max(0, Math.floor(scrolled / ROW) - 1), Math.ceil((scrolled + height) / ROW)];
  for (const box of rows.slice(first, last).flat()) {
    const { node, crumbs } = box;
    const [left, top] = [Math.max(0, box.left), node.depth * ROW - scrolled];
    const outer = Math.min(fullWidth, box.left + box.width) - left;
    const width = outer - Math.min(1, outer / 4);
    const [fill, opacity] = colouring.of(node);
    if (crumbs) {
      // Left blank, they would pass for self cost.
      [pen.globalAlpha, pen.fillStyle] = [1, colour("--frame-other")];
      pen.fillRect(crumbs[0], top + ROW, crumbs[1], CRUMBS_HEIGHT);
    }
    const isMatch = matches?.[node.frame] === 1;
    const presence = (matches ? !isMatch : node.depth < zoomed.depth) ? 0.38 : 1;
    pen.beginPath();
    pen.roundRect(left, top, width, ROW - 1, width > 6 ? 2 : 0);
    pen.globalAlpha = isMatch ? 1 : opacity * presence;
    pen.fillStyle = colour(isMatch ? "--frame-match" : fill);
    pen.fill();
    pen.globalAlpha = presence === 1 ? 1 : 0.7;
    const room = Math.floor((width - 2 * PADDING) / letter);
    if (room >= 3) {
      pen.font = node.frame !== ALL && names.isInlined(node.frame) ? `italic ${font}` : font;
      pen.fillStyle = colour(isMatch ? "--on-match" : "--text");
      const name = node.frame === ALL ? "all" : names.fitting(node.frame, room);
      pen.fillText(name, left + PADDING, top + ROW / 2, width - PADDING);
    }
    if (node === reached) {
      [pen.globalAlpha, pen.lineWidth, pen.strokeStyle] = [1, 1.5, colour("--text")];
      pen.strokeRect(left + 0.75, top + 0.75, Math.max(1, width - 1.5), ROW - 2.5);
    }
  }
}

/**
 * Gives the style sheet's colours in the present theme, which a canvas cannot work out itself.
 * @param {HTMLElement} element
 */
export function resolver(element) {
  /** @type {Map<string, string>} */
  const known = new Map();
  return (/** @type {string} */ name) => {
    if (!known.has(name)) {
      element.style.color = `var(${name})`;
      known.set(name, getComputedStyle(element).color);
    }
    return known.get(name) ?? "";
  };
}
