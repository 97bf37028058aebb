// Keeps the keyboard's place, and the reader's, while the page changes around them.

/**
 * If `change` takes the focus away, it goes back to where it was, or else to what has taken that place.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const around = [];
  for (let it = document.activeElement; it && it !== document.body; it = it.parentElement) around.push(it);
  change();
  if (document.activeElement !== document.body && document.activeElement?.checkVisibility()) return;
  const nearest = around.find((it) => it.checkVisibility());
  focus(nearest === around[0] ? nearest : (nearest?.querySelector('[tabindex="0"], button') ?? nearest));
}

/** @param {Element | null | undefined} element */
export function focus(element) {
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus({ preventScroll: true });
}

/**
 * Scrolls to the chosen row and the chosen line, unless they are in sight.
 * @param {Element} within
 */
export function revealChosen(within) {
  for (const row of within.querySelectorAll("tr.chosen")) {
    const { left, top, height } = (row.firstElementChild ?? row).getBoundingClientRect();
    const isSeen = [top + 1, top + height - 1].every((y) =>
      row.contains(document.elementFromPoint(left + 1, y)),
    );
    if (!isSeen) row.scrollIntoView({ block: "center" });
  }
}
