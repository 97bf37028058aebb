// Unpacks the parts of the profile, each when it is first needed.

/** @import { Parts } from "page/types.d.ts" */

import { metric, metrics } from "page/metric.js";
import { get } from "page/state.js";

const BY_METRIC = /^(overview|flame|functions|details|listings|assembly|lines|threads|ranks|tasks)\b/;
/** These differ in own code too. */
const BY_FRAME = /^(names|timeline)$/;

/** @type {Map<string, Promise<unknown>>} */
const unpacked = new Map();

export function hasOwnCode() {
  return document.getElementById("part-own-names") !== null;
}

/** @param {string} name */
function idOf(name) {
  const position = BY_METRIC.test(name) ? metrics.indexOf(metric()) : 0;
  const isOwn = get("own") === "1" && hasOwnCode() && (BY_METRIC.test(name) || BY_FRAME.test(name));
  return `part-${isOwn ? "own-" : ""}${name}${position > 0 ? `@${position}` : ""}`;
}

/** @param {string} name */
export function hasPart(name) {
  return document.getElementById(idOf(name)) !== null;
}

/**
 * @template {keyof Parts} Name
 * @param {Name} name
 * @returns {Promise<Parts[Name]>}
 */
export function part(name) {
  const id = idOf(name);
  if (!unpacked.has(id)) unpacked.set(id, unpack(id));
  return /** @type {Promise<Parts[Name]>} */ (unpacked.get(id));
}

/**
 * The part as it is with inlined functions on their own, if that is wanted and there are any.
 * @template {"flame" | "functions" | "details"} Name
 * @param {Name} name
 * @param {boolean} inlines
 * @returns {Promise<Parts[Name]>}
 */
export function variant(name, inlines) {
  const inlined = /** @type {Name} */ (`${name}-inlined`);
  return part(inlines && hasPart(inlined) ? inlined : name);
}

/**
 * @param {string} id
 * @returns {Promise<unknown>}
 */
function unpack(id) {
  const letters = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"))).json();
}
