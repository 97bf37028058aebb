// The one tooltip. Screen readers announce it as it changes.

/** @import { Child } from "page/dom.js" */

import { fill, html } from "page/dom.js";

const GAP = 14;
const tooltip = html("div", { id: "tooltip", role: "status", hidden: true });
document.body.append(tooltip);

/**
 * @param {number} x In the window.
 * @param {number} y
 * @param {...Child} content
 */
export function showTooltip(x, y, ...content) {
  fill(tooltip, ...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(x + GAP, document.documentElement.clientWidth - width - GAP);
  const top = y + GAP + height < innerHeight ? y + GAP : y - GAP - height;
  tooltip.style.translate = `${Math.max(0, Math.round(left))}px ${Math.max(0, Math.round(top))}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * Lets the pointer and the arrow keys move among a chart's marks, and describes the one that is reached.
 * @template Datum
 * @param {SVGElement} chart
 * @param {Map<Element, Datum>} marks In reading order.
 * @param {(datum: Datum) => Child} describe
 * @param {(datum: Datum) => void} [activate]
 */
export function explore(chart, marks, describe, activate) {
  const order = [...marks.keys()];
  /** @type {Element | undefined} */
  let reached;
  const reach = (/** @type {Element | undefined} */ mark) => {
    reached?.classList.remove("reached");
    reached = mark;
    const datum = mark && marks.get(mark);
    if (!mark || datum === undefined) return hideTooltip();
    mark.classList.add("reached");
    const box = mark.getBoundingClientRect();
    showTooltip(box.right, box.top + Math.min(box.height, GAP), describe(datum));
  };
  const press = () => {
    const datum = reached && marks.get(reached);
    if (datum !== undefined) activate?.(datum);
  };
  chart.tabIndex = 0;
  // A first touch describes a mark, as hovering does, and a second presses it.
  let isFirstTouch = false;
  chart.addEventListener("pointerover", ({ target, pointerType }) => {
    isFirstTouch = pointerType === "touch" && target !== reached;
    reach(order.find((mark) => mark === target));
  });
  // A finger leaves at once, so what it touched stays described.
  chart.addEventListener("pointerleave", ({ pointerType }) => pointerType !== "touch" && reach(undefined));
  chart.addEventListener("blur", () => reach(undefined));
  chart.addEventListener("click", () => !isFirstTouch && press());
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Enter") press();
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const next = reached ? neighbour(order, reached, event.key) : order[0];
    next?.scrollIntoView({ block: "nearest" });
    reach(next);
  });
}

/**
 * @param {Element[]} order
 * @param {Element} mark
 * @param {string} key
 */
function neighbour(order, mark, key) {
  const at = order.indexOf(mark);
  const isForward = ["ArrowRight", "ArrowDown"].includes(key);
  const onward = isForward ? order.slice(at + 1) : order.slice(0, at).reverse();
  if (["ArrowRight", "ArrowLeft"].includes(key)) return onward[0] ?? mark;
  const rowOf = (/** @type {Element} */ other) => other.getAttribute("y");
  const offset = (/** @type {Element} */ other) =>
    Math.abs(Number(other.getAttribute("x")) - Number(mark.getAttribute("x")));
  const first = onward.find((other) => rowOf(other) !== rowOf(mark));
  const row = first ? onward.filter((other) => rowOf(other) === rowOf(first)) : [mark];
  return row.reduce((best, other) => (offset(other) < offset(best) ? other : best));
}
