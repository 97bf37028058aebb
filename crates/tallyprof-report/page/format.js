// Figures as people read them. They agree with the text report's.

/** @import { Amount, PackedSpread, Spread, Unit } from "page/types.d.ts" */

const GROUPED = new Intl.NumberFormat("en-US");

/**
 * A mean that is not whole never looks whole.
 * @param {Amount | bigint} amount
 */
export function count(amount) {
  if (typeof amount !== "number" || Number.isInteger(amount)) return GROUPED.format(BigInt(amount));
  let decimals = 2;
  while (decimals < 20 && Number.isInteger(Number(amount.toFixed(decimals)))) decimals++;
  return amount.toLocaleString("en-US", { maximumFractionDigits: decimals });
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function threeDigits(value) {
  if (value === 0) return "0";
  if (value < 0.005) return "<0.01";
  return value < 99.95 ? value.toFixed(value < 9.995 ? 2 : 1) : count(Math.round(value));
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} names
 */
function scaled(value, step, names) {
  let [size, level] = [value, 0];
  for (; size >= 999.5 && level + 1 < names.length; level++) size /= step;
  const digits = level === 0 && Number.isInteger(size) ? size : threeDigits(size);
  return size === 0 ? "0" : `${digits} ${names[level]}`;
}

/** @param {Amount} ns */
export function time(ns) {
  return scaled(Number(ns), 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {Amount | bigint} size */
export function bytes(size) {
  return scaled(Number(size), 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

/**
 * Drops the zeros that a round figure on an axis does not need.
 * @param {string} text
 */
export function round(text) {
  return text.replace(/\.0+\b|(\.\d*[1-9])0+\b/, "$1");
}

/**
 * @param {Amount} amount
 * @param {Unit} unit
 */
export function inUnit(amount, unit) {
  return { ns: time, bytes, count }[unit](amount);
}

/** @param {number} fraction */
export function share(fraction) {
  return fraction > 0 && fraction < 0.0005 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`;
}

/**
 * @param {PackedSpread | undefined} packed
 * @returns {Spread | null}
 */
export function spread(packed) {
  if (packed == null) return null;
  if (!Array.isArray(packed)) return { n: 1, mean: packed, stddev: null, min: packed, max: packed };
  const [n, mean, stddev, min, max] = packed;
  return { n, mean, stddev, min, max };
}

/**
 * What follows a mean: a star if it is of fewer than `runs` values, and the deviation as a share of it.
 * @param {Spread} of
 * @param {number} runs
 */
export function suffix(of, runs) {
  const star = of.n < runs ? "*" : "";
  if (!of.stddev) return star;
  const size = (100 * of.stddev) / Number(of.mean);
  return `${star} ±${size < 0.05 ? "<0.1" : size.toFixed(size < 0.95 ? 1 : 0)}%`;
}
