// A flame graph that follows the pointer and the keyboard.

/** @import { Child } from "page/dom.js" */
/** @import { Box, Window } from "page/flame/canvas.js" */
/** @import { Colouring } from "page/flame/colours.js" */
/** @import { FlameNode, FlameTree } from "page/flame/tree.js" */
/** @import { Names } from "page/names.js" */

import { html } from "page/dom.js";
import { CRUMBS_HEIGHT, layOut, paint, ROW, windowOf } from "page/flame/canvas.js";
import { hideTooltip, showTooltip } from "page/tooltip.js";

/**
 * @typedef {object} Owner
 * @property {Names} names
 * @property {Colouring} colouring
 * @property {(tree: FlameTree, node: FlameNode) => Child} describe
 * @property {(node: FlameNode) => void} zoom
 */

const KEYS = "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.";
const ZOOM_MS = 180;
const TRUNK_SHARE = 0.96;
const TRUNK_ROWS_SHOWN = 2;

export class FlameGraph {
  /** @type {Box[][]} */
  #rows = [];
  /** @type {FlameNode | null} */
  #reached = null;
  /** @type {Uint8Array | null} */
  #matches = null;
  #animation = 0;
  #canvas = html("canvas");
  #content = html("div", {}, this.#canvas);
  element = html(
    "div",
    { class: "flame", tabindex: 0, role: "application", "aria-label": KEYS },
    this.#content,
  );

  /**
   * @param {Owner} owner
   * @param {FlameTree} tree
   */
  constructor(owner, tree) {
    this.owner = owner;
    this.tree = tree;
    this.zoomed = tree.root;
    this.window = windowOf(tree, tree.root);
    new ResizeObserver(() => requestAnimationFrame(() => this.#layOut())).observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#paint());
    this.element.addEventListener("scroll", () => this.#paint());
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.element.addEventListener("blur", () => this.#reach(null, 0, 0));
    this.#canvas.addEventListener("pointerleave", () => this.#reach(null, 0, 0));
    this.#canvas.addEventListener("pointermove", (event) =>
      this.#reach(this.#nodeAt(event), event.clientX, event.clientY),
    );
    this.#canvas.addEventListener("click", (event) => {
      const node = this.#nodeAt(event);
      if (node) owner.zoom(node);
      hideTooltip();
    });
  }

  /**
   * @param {FlameTree} tree
   * @param {FlameNode} zoomed
   */
  show(tree, zoomed) {
    const [from, to, began] = [this.window, windowOf(tree, zoomed), performance.now()];
    const glides =
      tree === this.tree && this.element.isConnected && !matchMedia("(prefers-reduced-motion)").matches;
    if (tree !== this.tree) [this.#reached, this.element.scrollTop] = [null, 0];
    [this.tree, this.zoomed] = [tree, zoomed];
    cancelAnimationFrame(this.#animation);
    const step = () => {
      const done = glides ? Math.min(1, (performance.now() - began) / ZOOM_MS) : 1;
      this.window = done < 1 ? between(from, to, 1 - (1 - done) ** 3) : to;
      this.#layOut();
      if (done < 1) this.#animation = requestAnimationFrame(step);
    };
    step();
  }

  /** @param {Uint8Array | null} matches By frame. */
  highlight(matches) {
    this.#matches = matches;
    this.#paint();
  }

  #layOut() {
    if (this.element.clientWidth === 0) return;
    const isFirst = this.#rows.length === 0;
    this.#rows = layOut(this.tree, this.window, this.element.clientWidth);
    const height = this.#rows.length * ROW + CRUMBS_HEIGHT;
    this.#content.style.height = `${height}px`;
    this.#canvas.style.height = `${Math.min(this.element.clientHeight, height)}px`;
    if (isFirst) this.#skipTrunk();
    this.#paint();
  }

  #paint() {
    const { names, colouring } = this.owner;
    const [rows, reached, matches] = [this.#rows, this.#reached, this.#matches];
    const scene = { rows, names, colouring, zoomed: this.zoomed, reached, matches };
    paint(this.#canvas, scene, this.element.scrollTop);
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX: x, offsetY: y }) {
    const row = this.#rows[Math.floor((y + this.element.scrollTop) / ROW)];
    return row?.find(({ left, width }) => left <= x && x < left + width)?.node ?? null;
  }

  /**
   * @param {FlameNode | null} node
   * @param {number} x
   * @param {number} y
   */
  #reach(node, x, y) {
    if (node) showTooltip(x, y, this.owner.describe(this.tree, node));
    else hideTooltip();
    if (node === this.#reached) return;
    this.#reached = node;
    this.#canvas.style.cursor = node ? "pointer" : "";
    this.#paint();
  }

  /** The frames that every stack starts with say little, so they may not fill the first sight. */
  #skipTrunk() {
    const { clientWidth, clientHeight } = this.element;
    const branching = this.#rows.findIndex((row) => row.every((it) => it.width < TRUNK_SHARE * clientWidth));
    const top = ((branching < 0 ? this.#rows.length : branching) - TRUNK_ROWS_SHOWN) * ROW;
    if (top > clientHeight / 3) this.element.scrollTop = top;
  }

  /** @param {number} depth */
  #reveal(depth) {
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.max(Math.min(scrollTop, depth * ROW), (depth + 1) * ROW - clientHeight);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.key === "Enter") this.owner.zoom(this.#reached ?? this.zoomed);
    if (event.key === "Escape") this.owner.zoom(this.tree.root);
    if (!event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const node = this.#reached ? (this.#neighbour(this.#reached, event.key) ?? this.#reached) : this.zoomed;
    this.#reveal(node.depth);
    const { left, top } = this.#canvas.getBoundingClientRect();
    const offset = this.#rows[node.depth]?.find((box) => box.node === node)?.left ?? 0;
    this.#reach(node, left + Math.max(0, offset), top + (node.depth + 0.5) * ROW - this.element.scrollTop);
  }

  /**
   * @param {FlameNode} node
   * @param {string} key
   */
  #neighbour(node, key) {
    if (key === "ArrowUp") return node.parent;
    if (key === "ArrowDown") return this.#rows[node.depth + 1]?.find((box) => box.node.parent === node)?.node;
    const row = this.#rows[node.depth] ?? [];
    return row[row.findIndex((box) => box.node === node) + (key === "ArrowRight" ? 1 : -1)]?.node;
  }
}

/**
 * @param {Window} from
 * @param {Window} to
 * @param {number} done
 * @returns {Window}
 */
function between(from, to, done) {
  return {
    start: from.start + (to.start - from.start) * done,
    length: from.length + (to.length - from.length) * done,
  };
}
