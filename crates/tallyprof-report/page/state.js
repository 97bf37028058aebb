// The selection. It lives in the address's fragment, so that a link or a reload keeps it.

/** @typedef {Record<string, string | null>} Settings */
/** @typedef {{ keys: string[], seen: string, react: () => unknown }} Watcher */

let current = new URLSearchParams();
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
  addEventListener("hashchange", () => adopt(fromAddress()));
  showView();
}

/** @param {string} key */
export function get(key) {
  return current.get(key) ?? "";
}

/**
 * The address of the present selection with some settings changed.
 * @param {Settings} changes
 */
export function address(changes) {
  const next = new URLSearchParams(current);
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  // An empty fragment would stand for the selection that the page was made with.
  return `#${next.toString() || "view="}`;
}

/**
 * The address of another view. What was chosen in this one stays behind.
 * @param {Settings} settings
 */
export function addressOfView(settings) {
  const passing = [...current.keys()].filter((key) => key !== "theme" && key !== "inlines");
  return address({ ...Object.fromEntries(passing.map((key) => [key, null])), ...settings });
}

/**
 * A step that the browser's Back button undoes.
 * @param {Settings} changes
 */
export function go(changes) {
  const next = address(changes);
  location.hash = next;
  adopt(new URLSearchParams(next.slice(1)));
}

/**
 * A change that is no step of its own, such as typing.
 * @param {Settings} changes
 */
export function adjust(changes) {
  const next = address(changes);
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
const REBUILDING = ["view", "inlines", "theme"];

/** @param {string[]} keys */
function snapshot(keys) {
  return JSON.stringify(keys.map(get));
}

/** @param {URLSearchParams} next */
function adopt(next) {
  const before = snapshot(REBUILDING);
  current = next;
  if (snapshot(REBUILDING) !== before) {
    watchers = [];
    showView();
    return;
  }
  for (const watcher of watchers.filter(({ keys, seen }) => snapshot(keys) !== seen)) {
    watcher.seen = snapshot(watcher.keys);
    watcher.react();
  }
}
