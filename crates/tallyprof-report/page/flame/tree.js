// The call tree from its roots or from its leaves. A node's children are worked out when first asked for.

/** @import { Stacks } from "page/types.d.ts" */

/** The frame of the node above all stacks. */
export const ALL = -1;

export class FlameNode {
  /** For each side, in a mean run. */
  total = [0, 0];
  self = [0, 0];
  /**
   * The stored nodes that it stands for. When inverted, they alternate with the leaves whose cost they carry.
   * @type {number[]}
   */
  members = [];
  /** @type {FlameNode[] | null} */
  expanded = null;
  /** The cost to the left of it within its parent. */
  offset = 0;
  depth = 0;

  /**
   * @param {number} frame
   * @param {FlameNode | null} parent
   */
  constructor(frame, parent) {
    this.frame = frame;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** From the root to this. */
  path() {
    const path = [];
    for (let /** @type {FlameNode | null} */ node = this; node; node = node.parent) path.push(node);
    return path.reverse();
  }
}

export class FlameTree {
  /**
   * @param {Stacks} stacks
   * @param {boolean} isInverted
   * @param {number} side The one that gives the widths.
   */
  constructor(stacks, isInverted, side) {
    this.stacks = stacks;
    this.isInverted = isInverted;
    this.side = side;
    this.root = new FlameNode(ALL, null);
    /** The stored nodes that make up this graph. */
    this.length = isInverted ? stacks.frame.length : stacks.invertedFrom;
    this.self = stacks.costs.map((amounts) => Float64Array.from(amounts));
    if (isInverted) for (let at = 0; at < stacks.invertedFrom; at++) this.#dropIfRest(at);
    this.totals = isInverted ? this.self : this.self.map((amounts) => this.#addedUp(amounts));
    // Top down, slot 0 is for the roots and slot `at + 1` for the children of node `at`.
    this.firstChild = new Int32Array(isInverted ? 0 : this.length + 1).fill(-1);
    this.nextSibling = new Int32Array(isInverted ? 0 : this.length);
    for (let at = 0; at < this.length; at++) {
      if (isInverted && this.self.some((amounts) => amounts[at] > 0)) this.root.members.push(at, at);
      if (isInverted) continue;
      this.nextSibling[at] = this.firstChild[this.#parentOf(at) + 1];
      this.firstChild[this.#parentOf(at) + 1] = at;
    }
    if (!isInverted) this.root.members.push(-1);
    for (const [side, amounts] of this.self.entries()) {
      this.root.total[side] =
        amounts.subarray(0, this.length).reduce((sum, more) => sum + more, 0) / stacks.runs[side];
    }
  }

  /**
   * Inverted, pruned cost is credited to the functions that it was spent in, which are stored apart.
   * @param {number} at
   */
  #dropIfRest(at) {
    if (this.stacks.frame[at] === this.stacks.rest) for (const amounts of this.self) amounts[at] = 0;
  }

  /** @param {number} at */
  #parentOf(at) {
    return this.stacks.up[at] === 0 ? -1 : at - this.stacks.up[at];
  }

  /** @param {Float64Array} self */
  #addedUp(self) {
    const totals = self.slice();
    for (let at = this.length - 1; at >= 0; at--)
      if (this.stacks.up[at] > 0) totals[this.#parentOf(at)] += totals[at];
    return totals;
  }

  /** @param {FlameNode} node */
  weight(node) {
    return node.total[this.side];
  }

  /**
   * The widest first.
   * @param {FlameNode} node
   */
  children(node) {
    node.expanded ??= this.#expand(node);
    return node.expanded;
  }

  /** @param {FlameNode} node */
  #expand(node) {
    /** @type {Map<number, FlameNode>} */
    const byFrame = new Map();
    const credit = (/** @type {number} */ at, /** @type {number} */ carried) => {
      const frame = this.stacks.frame[at];
      const child = byFrame.get(frame) ?? new FlameNode(frame, node);
      byFrame.set(frame, child);
      for (let side = 0; side < this.totals.length; side++) {
        child.total[side] += this.totals[side][carried] / this.stacks.runs[side];
        if (!this.isInverted) child.self[side] += this.self[side][at] / this.stacks.runs[side];
      }
      return child.members;
    };
    if (this.isInverted) {
      for (let index = 0; index < node.members.length; index += 2) {
        const [at, leaf] = [node.members[index], node.members[index + 1]];
        if (at >= 0) credit(at, leaf).push(this.#parentOf(at), leaf);
      }
    } else {
      for (let at = this.firstChild[node.members[0] + 1]; at >= 0; at = this.nextSibling[at])
        credit(at, at).push(at);
    }
    node.members = [];
    const children = [...byFrame.values()].filter((child) => this.weight(child) > 0);
    children.sort((one, other) => this.weight(other) - this.weight(one) || one.frame - other.frame);
    for (let index = 1; index < children.length; index++) {
      children[index].offset = children[index - 1].offset + this.weight(children[index - 1]);
    }
    return children;
  }

  /**
   * The deepest node on a path of frames.
   * @param {number[]} frames
   */
  find(frames) {
    let node = this.root;
    for (const frame of frames) {
      const child = this.children(node).find((child) => child.frame === frame);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /**
   * The cost of the stacks that hold a marked frame, each counted once.
   * @param {Uint8Array} marked By frame.
   * @param {number} side
   */
  costUnder(marked, side) {
    const isUnder = new Uint8Array(this.length);
    let sum = 0;
    for (let at = 0; at < this.length; at++) {
      isUnder[at] =
        marked[this.stacks.frame[at]] || (this.stacks.up[at] > 0 ? isUnder[this.#parentOf(at)] : 0);
      if (isUnder[at]) sum += this.self[side][at];
    }
    return sum / this.stacks.runs[side];
  }
}
