// The selection. It lives in the address's fragment, so that a link or a reload keeps it.

import { keepingFocus } from "page/focus.js";

/** @typedef {Record<string, string | null>} Settings */
/** @typedef {{ keys: string[], seen: string, react: () => unknown }} Watcher */

let current = new URLSearchParams();
/**
 * By view.
 * @type {Map<string, URLSearchParams>}
 */
const left = new Map();
/** @type {Watcher[]} */
let watchers = [];
/** @type {() => unknown} */
let showView = () => {};

/**
 * @param {[string, string][]} start Applies if the address has no fragment.
 * @param {() => unknown} onView
 */
export function begin(start, onView) {
  const fromAddress = () => new URLSearchParams(location.hash.slice(1) || start);
  [current, showView] = [fromAddress(), onView];
  addEventListener("hashchange", () => {
    // The theme is no step, so Back leaves it as it is.
    const theme = get("theme");
    if ((fromAddress().get("theme") ?? "") === theme) adopt(fromAddress());
    else location.replace(addressOf(fromAddress(), { theme }));
  });
  showView();
}

/** @param {string} key */
export function get(key) {
  return current.get(key) ?? "";
}

/**
 * @param {URLSearchParams} selection
 * @param {Settings} changes
 */
function addressOf(selection, changes) {
  const next = new URLSearchParams(selection);
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  // An empty fragment would stand for the selection that the page was made with.
  return `#${next.toString() || "view="}`;
}

/**
 * The address of a view, with nothing chosen in it but these settings.
 * @param {Settings} settings
 */
export function addressOfView(settings) {
  return addressOf(new URLSearchParams(), { ...shared(), ...settings });
}

/**
 * The address of a view as it was left.
 * @param {string} view
 */
export function addressOfTab(view) {
  const before = left.get(view) ?? new URLSearchParams();
  // A zoom names frames by their numbers, and own code has numbers of its own.
  const zoom = (before.get("own") ?? "") === get("own") ? before.get("zoom") : null;
  return addressOf(before, { view, zoom, ...shared() });
}

/** The settings that hold in all views. */
function shared() {
  return { theme: get("theme"), inlines: get("inlines"), metric: get("metric"), own: get("own") };
}

/**
 * A step that the browser's Back button undoes.
 * @param {Settings} changes
 */
export function go(changes) {
  const next = addressOf(current, changes);
  location.hash = next;
  adopt(new URLSearchParams(next.slice(1)));
}

/**
 * A change that is no step of its own, such as typing.
 * @param {Settings} changes
 */
export function adjust(changes) {
  const next = addressOf(current, changes);
  location.replace(next);
  adopt(new URLSearchParams(next.slice(1)));
}

/**
 * Calls `react` now, and whenever one of the settings changes while the view is shown.
 * @template Result
 * @param {string[]} keys
 * @param {() => Result} react
 */
export function watch(keys, react) {
  watchers.push({ keys, seen: snapshot(keys), react });
  return react();
}

/** These settings change what a view is made of. */
const REBUILDING = ["view", "inlines", "metric", "own", "theme"];

/** @param {string[]} keys */
function snapshot(keys) {
  return JSON.stringify(keys.map(get));
}

/** @param {URLSearchParams} next */
function adopt(next) {
  const before = snapshot(REBUILDING);
  left.set(get("view"), current);
  current = next;
  left.delete(get("view"));
  if (snapshot(REBUILDING) !== before) {
    watchers = [];
    showView();
    return;
  }
  for (const watcher of watchers.filter(({ keys, seen }) => snapshot(keys) !== seen)) {
    watcher.seen = snapshot(watcher.keys);
    keepingFocus(watcher.react);
  }
}
