// Unpacks the parts of the profile, each when it is first needed.

/** @import { Parts } from "page/types.d.ts" */

/** @type {Map<string, Promise<unknown>>} */
const unpacked = new Map();

/** @param {keyof Parts} name */
export function hasPart(name) {
  return document.getElementById(`part-${name}`) !== null;
}

/**
 * @template {keyof Parts} Name
 * @param {Name} name
 * @returns {Promise<Parts[Name]>}
 */
export function part(name) {
  if (!unpacked.has(name)) unpacked.set(name, unpack(name));
  return /** @type {Promise<Parts[Name]>} */ (unpacked.get(name));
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
 * @param {string} name
 * @returns {Promise<unknown>}
 */
function unpack(name) {
  const letters = atob(document.getElementById(`part-${name}`)?.textContent ?? "");
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"))).json();
}
