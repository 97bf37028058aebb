// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 * @returns {SVGElementTagNameMap[Tag]}
 */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
}

/** @type {(kind: string, ...children: Child[]) => HTMLDivElement} */
export const div = (kind, ...children) => html("div", { class: kind }, ...children);

/** @type {(kind: string, ...children: Child[]) => HTMLTableCellElement} */
export const td = (kind, ...children) => html("td", { class: kind }, ...children);

/**
 * @param {Child[]} headers
 * @param {HTMLTableSectionElement} body
 * @param {string} [label] For screen readers.
 */
export function tableOf(headers, body, label) {
  return html("table", { "aria-label": label }, html("thead", {}, html("tr", {}, ...headers)), body);
}

/**
 * A sentence in which backticks stand around commands.
 * @param {string} text
 * @returns {Leaf[]}
 */
export function prose(text) {
  const pieces = text.split("`");
  if (pieces.length % 2 === 0) return [text];
  return pieces.map((piece, index) => (index % 2 === 1 ? html("code", {}, piece) : piece));
}

/** @param {(string | false | undefined)[]} sentences */
export function notes(sentences) {
  const items = sentences.flatMap((sentence) => (sentence ? html("li", {}, prose(sentence)) : []));
  return items.length > 0 && html("ul", { class: "notes" }, items);
}

/**
 * @param {Child} heading
 * @param {...Child} children
 */
export function card(heading, ...children) {
  return html("section", { class: "card" }, heading && html("h2", {}, heading), ...children);
}

/** @param {([string, Child] | false | null | undefined)[]} entries */
export function definitions(entries) {
  const pairs = entries.flatMap((it) => (it ? [html("dt", {}, it[0]), html("dd", {}, it[1])] : []));
  return html("dl", {}, pairs);
}

/**
 * @param {string} title
 * @param {string} figure
 * @param {Leaf} [remark]
 */
export function tile(title, figure, remark) {
  return div("tile", html("span", {}, title), html("b", {}, figure), html("span", {}, remark));
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${(100 * Math.min(1, Math.max(0, fraction || 0))).toFixed(3)}%`;
}
