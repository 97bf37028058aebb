// Controls that stand for a setting of the selection.

/** @import { Attributes, Child } from "page/dom.js" */
/** @import { Settings } from "page/state.js" */

import { hasOwnCode, hasPart } from "page/data.js";
import { div, html } from "page/dom.js";
import { focus } from "page/focus.js";
import { adjust, get, go, watch } from "page/state.js";

/**
 * @param {Attributes} attributes
 * @param {Child} label
 * @param {() => void} act
 */
export function button(attributes, label, act) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/**
 * The focus returns to the row that opened the pane.
 * @param {Settings} changes What closing takes out of the selection.
 */
export function closeButton(changes) {
  return button({ class: "quiet close", "aria-label": "Close" }, "✕", () => {
    focus(document.querySelector(".choosing .chosen button") ?? document.querySelector(".choosing button"));
    go(changes);
  });
}

/**
 * @param {string} key
 * @param {string} label
 * @param {Settings} [also] What typing changes besides.
 */
export function searchBox(key, label, also = {}) {
  const box = html("input", { type: "search", "aria-label": label, spellcheck: "false" });
  box.placeholder = `${label}  /`;
  box.addEventListener("input", () => adjust({ ...also, [key]: box.value }));
  watch([key], () => {
    if (box.value !== get(key)) box.value = get(key);
  });
  return box;
}

/**
 * @param {string} key
 * @param {string} label
 * @param {[string, string][]} options Values and their labels. The first is the default.
 * @param {Settings} [also] What a choice changes besides.
 */
export function choice(key, label, options, also = {}) {
  const buttons = options.map(([value, text], index) =>
    button({ id: `${key}-${index}` }, text, () => go({ ...also, [key]: index === 0 ? null : value })),
  );
  watch([key], () => {
    const chosen = options.findIndex(([value]) => value === get(key));
    for (const [index, it] of buttons.entries()) it.ariaPressed = String(index === Math.max(0, chosen));
  });
  return html("div", { class: "choice", role: "group", "aria-label": label }, buttons);
}

export function wantsInlines() {
  return get("inlines") === "1";
}

/**
 * @param {string} key
 * @param {string} label
 */
function checkBox(key, label) {
  const box = html("input", { type: "checkbox", id: key, checked: get(key) === "1" });
  box.addEventListener("change", () => go({ [key]: box.checked ? "1" : null, zoom: null }));
  return html("label", { class: "switch" }, box, label);
}

/** Only where something was inlined. */
export function inlinesSwitch() {
  return hasPart("functions-inlined") && checkBox("inlines", "Inlined frames");
}

/** Only where own code has library code under it. */
export function ownSwitch() {
  return hasOwnCode() && checkBox("own", "Own code");
}

/** @param {...Child} children */
export function toolbar(...children) {
  return div("toolbar", ...children);
}

/** @param {[string, string][]} keys Colours and what they mean. */
export function legend(keys) {
  const item = (/** @type {[string, string]} */ [colour, text]) =>
    html("li", {}, html("span", { class: "swatch", style: `background: ${colour}` }), text);
  return html("ul", { class: "legend" }, keys.map(item));
}
