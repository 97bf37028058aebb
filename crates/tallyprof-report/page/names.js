// What the functions are called. A frame is a position among them.

/** @import { PackedNames } from "page/types.d.ts" */

import { part } from "page/data.js";
import { html } from "page/dom.js";
import { addressOfView } from "page/state.js";

const INLINED = 1;
const PATH_NAMES = 2;

/** @param {string} path */
export function shortPath(path) {
  const names = path.split("/");
  return names.length > PATH_NAMES + 1 ? `…/${names.slice(-PATH_NAMES).join("/")}` : path;
}

/**
 * The address of a search for exactly this function.
 * @param {string} label
 * @param {import("page/state.js").Settings} [also]
 */
export function inFlameGraph(label, also = {}) {
  return addressOfView({ view: "flame", search: `"${label}"`, ...also });
}

export class Names {
  /** @param {PackedNames} packed */
  constructor(packed) {
    this.packed = packed;
    this.length = packed.name.length;
  }

  static async load() {
    return new Names(await part("names"));
  }

  /**
   * The whole name, and what tells it from namesakes.
   * @param {number} frame
   */
  label(frame) {
    return this.packed.name[frame] + this.packed.tag[frame];
  }

  /**
   * Every form in which the name is shown.
   * @param {number} frame
   */
  searchable(frame) {
    return `${this.label(frame)}\n${this.packed.brief[frame]}\n${this.packed.bare[frame]}`;
  }

  /** @param {string} label */
  find(label) {
    return this.packed.name.findIndex((name, frame) => label.startsWith(name) && this.label(frame) === label);
  }

  /**
   * Short enough for a table.
   * @param {number} frame
   */
  brief(frame) {
    return (this.packed.brief[frame] || this.packed.name[frame]) + this.packed.tag[frame];
  }

  /**
   * The longest form that has at most so many letters. Brackets are emptied first, and then scopes go.
   * @param {number} frame
   * @param {number} room
   */
  fitting(frame, room) {
    const { name, brief, bare } = this.packed;
    const whole = [name[frame], brief[frame], bare[frame]].find((form) => form && form.length <= room);
    if (whole) return whole;
    const scopes = (bare[frame] || name[frame]).replace(/ \[clone .*\]$/, "").split("::");
    // A closure or an operator alone names nothing.
    const fewest = /^(\{|operator)/.test(scopes.at(-1) ?? "") ? 2 : 1;
    while (scopes.length > fewest && scopes.join("::").length > room) scopes.shift();
    const tail = scopes.join("::");
    return tail.length <= room ? tail : `${[...tail].slice(0, room - 1).join("")}…`;
  }

  /** @param {number} frame */
  module(frame) {
    return this.packed.texts[this.packed.module[frame]];
  }

  /** @param {number} frame */
  place(frame) {
    const file = shortPath(this.packed.texts[this.packed.file[frame]]);
    return [this.module(frame), file].filter(Boolean).join(" · ");
  }

  /** @param {number} frame */
  isInlined(frame) {
    return this.packed.kind[frame] === INLINED;
  }

  /**
   * Leads to the function's details.
   * @param {number} frame
   * @param {string} [text]
   */
  link(frame, text = this.brief(frame)) {
    const inlines = this.isInlined(frame) ? { inlines: "1" } : null;
    const href = addressOfView({ view: "functions", function: this.label(frame), ...inlines });
    return html("a", { class: "name", href, title: this.label(frame) }, text);
  }
}
