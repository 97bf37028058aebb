// The figures of the functions, and their columns. A row is a position among those that have figures.

/** @import { Child } from "page/dom.js" */
/** @import { Names } from "page/names.js" */
/** @import { Column } from "page/table.js" */
/** @import { PackedCosts } from "page/types.d.ts" */

import { variant } from "page/data.js";
import { inUnit, share, spread, suffix } from "page/format.js";
import { bar } from "page/marks.js";
import { cost } from "page/metric.js";
import { figure } from "page/table.js";

/** @type {WeakMap<PackedCosts, Costs>} */
const made = new WeakMap();

export class Costs {
  /** @param {PackedCosts} packed */
  constructor(packed) {
    this.packed = packed;
    this.byKey = new Map(packed.columns.map(({ key, values }) => [key, values]));
    /** The column that the rows are ranked by. */
    this.first = packed.columns[0]?.key ?? "";
    const keys = packed.columns.map(({ key }) => packed.frame.map((_, row) => this.mean(key, row) ?? -1));
    /** The costliest first. */
    this.rows = packed.frame.map((_, row) => row);
    this.rows.sort((one, other) => {
      for (const key of keys) if (key[one] !== key[other]) return key[other] - key[one];
      return 0;
    });
  }

  /** @param {boolean} inlines */
  static async load(inlines) {
    const packed = await variant("functions", inlines);
    const costs = made.get(packed) ?? new Costs(packed);
    made.set(packed, costs);
    return costs;
  }

  /** @param {number} row */
  frame(row) {
    return this.packed.frame[row];
  }

  /**
   * -1 if the function has no figures.
   * @param {number} frame
   */
  rowOf(frame) {
    return this.packed.frame.indexOf(frame);
  }

  /** @param {number} most */
  costliest(most) {
    return this.rows.slice(0, most).filter((row) => this.mean(this.first, row));
  }

  /**
   * @param {string} key
   * @param {number} row
   */
  spread(key, row) {
    return spread(this.byKey.get(key)?.[row]);
  }

  /**
   * @param {string} key
   * @param {number} row
   */
  mean(key, row) {
    const packed = this.byKey.get(key)?.[row];
    return packed == null ? null : Number(Array.isArray(packed) ? packed[1] : packed);
  }

  /**
   * The 95% interval of the mean self cost.
   * @param {number} row
   */
  interval(row) {
    return this.packed.interval[row]?.map(Number) ?? null;
  }

  /**
   * @param {number} row
   * @param {string} [key]
   */
  share(row, key = "self") {
    const part = this.spread(key, row);
    return part && this.packed.whole > 0 ? (part.n * Number(part.mean)) / this.packed.whole : null;
  }

  /**
   * Each column's title and mean, with the deviation between runs.
   * @param {number} row
   * @returns {[string, string][]}
   */
  figures(row) {
    return this.packed.columns.map(({ key, title, unit }) => {
      const figure = this.spread(key, row);
      return [title, figure ? inUnit(figure.mean, unit) + suffix(figure, this.packed.runs) : "not measured"];
    });
  }

  /** What the signs in the columns of these rows mean. */
  signs(rows = this.rows) {
    const { interval, runs } = this.packed;
    const basis = runs > 1 ? "of the mean self cost" : "of the self cost, from the number of samples";
    return [
      interval.some(Boolean) && `Error bars are the 95% interval ${basis}.`,
      runs > 1 && "± is the standard deviation between runs.",
      this.packed.columns.some(({ key }) => rows.some((row) => (this.spread(key, row)?.n ?? runs) < runs)) &&
        "A star marks a mean of only the runs that measured it.",
    ]
      .filter(Boolean)
      .join(" ");
  }

  /**
   * @param {Names} names
   * @param {(row: number) => Child} drawName
   * @returns {Column<number>[]}
   */
  columns(names, drawName) {
    const module = (/** @type {number} */ row) => names.module(this.frame(row));
    return [
      ...this.#shareColumns(),
      ...this.packed.columns.map((column) => this.#column(column)),
      ...this.#perCallColumns(),
      { name: "function", kind: "wide", draw: drawName, key: (row) => names.label(this.frame(row)) },
      { name: "module", kind: "module spare", draw: module, key: module },
    ];
  }

  /**
   * Unknown if some runs have only one of the two figures.
   * @param {"self" | "total"} key
   * @param {number} row
   */
  perCall(key, row) {
    const [amount, calls] = [this.spread(key, row), this.spread("calls", row)];
    const isKnown = amount && calls && amount.n === calls.n && Number(calls.mean) > 0;
    return isKnown && this.packed.isPerCall ? Number(amount.mean) / Number(calls.mean) : null;
  }

  /** @returns {Column<number>[]} */
  #perCallColumns() {
    return /** @type {const} */ (["self", "total"]).flatMap((part) => {
      const key = (/** @type {number} */ row) => this.perCall(part, row);
      const draw = (/** @type {number} */ row) => (key(row) === null ? "-" : cost(key(row) ?? 0));
      const column = { name: `${part}/call`, kind: "number spare", draw, key };
      return this.rows.some((row) => key(row) !== null) ? [column] : [];
    });
  }

  /** @returns {Column<number>[]} */
  #shareColumns() {
    if (this.packed.whole === 0) return [];
    const reach = (/** @type {number} */ row) =>
      Math.max(this.mean("self", row) ?? 0, this.interval(row)?.[1] ?? 0);
    const most = this.rows.reduce((most, row) => Math.max(most, reach(row)), 0);
    const chart = (/** @type {number} */ row) => {
      const mean = this.mean("self", row) ?? 0;
      const interval = this.interval(row)?.map((end) => end / most);
      return mean > 0 && bar(mean / most, interval);
    };
    const text = (/** @type {number | null} */ fraction) => (fraction === null ? "-" : share(fraction));
    return [
      { name: "share", kind: "number", draw: (row) => text(this.share(row)), key: (row) => this.share(row) },
      { name: "", kind: "chart", draw: chart },
    ];
  }

  /**
   * @param {PackedCosts["columns"][number]} column
   * @returns {Column<number>}
   */
  #column({ key, title, unit, values }) {
    const { runs } = this.packed;
    const hasSuffixes =
      runs > 1 && values.some((it) => it !== null && (!Array.isArray(it) || it[0] < runs || !!it[2]));
    const draw = (/** @type {number} */ row) => {
      const value = this.spread(key, row);
      return figure(value ? inUnit(value.mean, unit) : "-", value ? suffix(value, runs) : "", hasSuffixes);
    };
    return { name: title, kind: "number", hasSuffixes, draw, key: (row) => this.mean(key, row) };
  }
}
