// The figures of the functions, and their columns. A row is a position among those that have figures.

/** @import { Child } from "page/dom.js" */
/** @import { Names } from "page/names.js" */
/** @import { Column } from "page/table.js" */
/** @import { PackedCosts, Unit } from "page/types.d.ts" */

import { variant } from "page/data.js";
import { inUnit, share, spread, suffix } from "page/format.js";
import { bar } from "page/marks.js";
import { figure } from "page/table.js";

/** @type {{ metric: string, title: string, unit: Unit }[]} */
const METRICS = [
  { metric: "self_ns", title: "self", unit: "ns" },
  { metric: "total_ns", title: "total", unit: "ns" },
  { metric: "self_cycles", title: "self cycles", unit: "count" },
  { metric: "total_cycles", title: "total cycles", unit: "count" },
  { metric: "fetches", title: "fetches", unit: "count" },
  { metric: "reads", title: "reads", unit: "count" },
  { metric: "writes", title: "writes", unit: "count" },
  { metric: "calls", title: "calls", unit: "count" },
];

/** @type {WeakMap<PackedCosts, Costs>} */
const made = new WeakMap();

export class Costs {
  /** @param {PackedCosts} packed */
  constructor(packed) {
    this.packed = packed;
    this.shareMetric = packed.shareOf?.[0] ?? null;
    this.metrics = METRICS.filter(({ metric }) => packed.metrics[metric]);
    const keys = this.metrics.map(({ metric }) => packed.frame.map((_, row) => this.mean(metric, row) ?? -1));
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
    return this.rows.slice(0, most).filter((row) => this.mean(this.shareMetric ?? "calls", row));
  }

  /**
   * @param {string} metric
   * @param {number} row
   */
  spread(metric, row) {
    return spread(this.packed.metrics[metric]?.[row]);
  }

  /**
   * @param {string} metric
   * @param {number} row
   */
  mean(metric, row) {
    const packed = this.packed.metrics[metric]?.[row];
    return packed == null ? null : Number(Array.isArray(packed) ? packed[1] : packed);
  }

  /**
   * The 95% interval of the mean self time.
   * @param {number} row
   */
  interval(row) {
    return this.packed.interval[row]?.map(Number) ?? null;
  }

  /**
   * @param {number} row
   * @param {string | null} [metric]
   */
  share(row, metric = this.shareMetric) {
    const [part, shareOf] = [this.spread(metric ?? "", row), this.packed.shareOf];
    return part && shareOf && (part.n * Number(part.mean)) / shareOf[1];
  }

  /**
   * Each metric's title and mean, with the deviation between runs.
   * @param {number} row
   * @returns {[string, string][]}
   */
  figures(row) {
    return this.metrics.map(({ metric, title, unit }) => {
      const figure = this.spread(metric, row);
      return [title, figure ? inUnit(figure.mean, unit) + suffix(figure, this.packed.runs) : "not measured"];
    });
  }

  /** What the signs in the columns of these rows mean. */
  signs(rows = this.rows) {
    const { interval, runs } = this.packed;
    const basis = runs > 1 ? "of the mean self time" : "of the self time, from the number of samples";
    return [
      interval.some(Boolean) && `Error bars are the 95% interval ${basis}.`,
      runs > 1 && "± is the standard deviation between runs.",
      this.metrics.some(({ metric }) => rows.some((row) => (this.spread(metric, row)?.n ?? runs) < runs)) &&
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
      ...this.metrics.map((metric) => this.#column(metric)),
      { name: "function", kind: "wide", draw: drawName, key: (row) => names.label(this.frame(row)) },
      { name: "module", kind: "module spare", draw: module, key: module },
    ];
  }

  /** @returns {Column<number>[]} */
  #shareColumns() {
    const metric = this.shareMetric;
    if (!metric) return [];
    const reach = (/** @type {number} */ row) =>
      Math.max(this.mean(metric, row) ?? 0, this.interval(row)?.[1] ?? 0);
    const most = this.rows.reduce((most, row) => Math.max(most, reach(row)), 0);
    const chart = (/** @type {number} */ row) => {
      const mean = this.mean(metric, row) ?? 0;
      return (
        mean > 0 &&
        bar(
          mean / most,
          this.interval(row)?.map((end) => end / most),
        )
      );
    };
    const text = (/** @type {number | null} */ fraction) => (fraction === null ? "-" : share(fraction));
    return [
      { name: "share", kind: "number", draw: (row) => text(this.share(row)), key: (row) => this.share(row) },
      { name: "", kind: "chart", draw: chart },
    ];
  }

  /**
   * @param {(typeof METRICS)[number]} metric
   * @returns {Column<number>}
   */
  #column({ metric, title, unit }) {
    const { runs, metrics } = this.packed;
    const hasSuffixes =
      runs > 1 &&
      !!metrics[metric]?.some((it) => it !== null && (!Array.isArray(it) || it[0] < runs || it[2] > 0));
    const draw = (/** @type {number} */ row) => {
      const value = this.spread(metric, row);
      return figure(value ? inUnit(value.mean, unit) : "-", value ? suffix(value, runs) : "", hasSuffixes);
    };
    return {
      name: title,
      kind: metric === (this.shareMetric ?? "calls") ? "number" : "number minor",
      hasSuffixes,
      draw,
      key: (row) => this.mean(metric, row),
    };
  }
}
