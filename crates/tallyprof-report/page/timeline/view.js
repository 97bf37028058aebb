// The tracks of a run, and the flame graph of the stretch that is chosen in them.

/** @import { FlameNode } from "page/flame/tree.js" */
/** @import { Interval } from "page/timeline/spans.js" */

import { button, choice, legend, toolbar } from "page/controls.js";
import { part } from "page/data.js";
import { card, definitions, div, fill, html, notes, percent } from "page/dom.js";
import { colouring } from "page/flame/colours.js";
import { FlameGraph } from "page/flame/graph.js";
import { ALL, FlameTree } from "page/flame/tree.js";
import { share, time } from "page/format.js";
import { Names } from "page/names.js";
import { get, go, watch } from "page/state.js";
import { colourOf, Painter, rowsOf } from "page/timeline/rows.js";
import { stacksIn } from "page/timeline/spans.js";

/** With more tracks than this, the rows are processes at first. */
const MANY_TRACKS = 24;
const LEAST_DRAG = 3;
const TICKS = 5;

/**
 * @param {string} key
 * @returns {Interval | null}
 */
function intervalOf(key) {
  const [from, to] = get(key).split("-").map(Number);
  return to > from ? [from, to] : null;
}

/** @param {Interval} interval */
function choose(interval) {
  const [from, to] = interval.map((ns) => Math.max(0, Math.round(ns))).sort((one, other) => one - other);
  go({ stretch: to > from ? `${from}-${to}` : null, zoom: null });
}

export async function timelineView() {
  const [timeline, names] = await Promise.all([part("timeline"), Names.load()]);
  const { tracks, states } = timeline;
  /** @type {Interval} */
  const whole = [0, tracks.reduce((last, { end }) => Math.max(last, end), 1)];
  const ways = [
    ["threads", "Threads"],
    ["processes", "Processes"],
  ];
  if (tracks.length > MANY_TRACKS && tracks.some(({ pid }) => pid !== tracks[0].pid)) ways.reverse();
  const rows = () => rowsOf(tracks, (get("rows") || ways[0][0]) === "processes");
  const [shown, chosen] = [() => intervalOf("window") ?? whole, () => intervalOf("stretch") ?? shown()];
  const [list, mark] = [div("tracks"), div("stretch")];
  watch(["rows", "window"], () => {
    const painter = new Painter(timeline, names, shown());
    fill(
      list,
      div("track-row", html("span"), axis(shown())),
      painter.cores(),
      rows().map((it) => painter.row(it)),
    );
  });
  const place = (/** @type {Interval | null} */ interval) => {
    const [from, to] = shown();
    const [left, right] = (interval ?? [from, from]).map((ns) => (ns - from) / (to - from));
    mark.hidden = interval === null;
    mark.style.left = percent(Math.min(left, right));
    mark.style.right = percent(1 - Math.max(left, right));
  };
  const overlay = div("overlay", mark);
  followDragging(list, overlay, shown, place);

  const stacks = () => {
    const picked = rows().find(({ key }) => key === get("track"))?.tracks ?? tracks;
    return stacksIn(timeline, picked, chosen(), states.indexOf(get("state")));
  };
  const zoom = (/** @type {FlameNode} */ node) =>
    go({
      zoom: node
        .path()
        .slice(1)
        .map(({ frame }) => frame)
        .join("."),
    });
  const describe = (/** @type {FlameTree} */ tree, /** @type {FlameNode} */ { frame, total: [amount] }) => [
    div("name", frame === ALL ? "all" : names.brief(frame)),
    definitions([["here", `${time(amount)} (${share(amount / tree.root.total[0])})`]]),
  ];
  const owner = { names, colouring: colouring(stacksIn(timeline, tracks, whole, -1), names), describe, zoom };
  const [graph, status] = [new FlameGraph(owner, new FlameTree(stacks(), false, 0)), div("status")];
  watch(["rows", "window", "stretch", "track", "state", "zoom"], () => {
    const tree = new FlameTree(stacks(), false, 0);
    graph.show(tree, tree.find(get("zoom").split(".").filter(Boolean).map(Number)));
    place(intervalOf("stretch"));
    for (const name of list.querySelectorAll("button"))
      name.ariaPressed = String(name.dataset.track === get("track"));
    const focused = status.contains(document.activeElement) && document.activeElement?.id;
    fill(status, stretchStatus(tree.weight(tree.root), chosen()));
    if (focused) document.getElementById(focused)?.focus();
  });
  const pairs = (/** @type {string[][]} */ all) => /** @type {[string, string][]} */ (all);
  return [
    toolbar(
      choice("rows", "Rows", pairs(ways), { track: null }),
      legend(pairs(states.map((state) => [`var(${colourOf(state)})`, state]))),
    ),
    card(null, div("timeline", list, overlay)),
    toolbar(
      choice("state", "State", pairs([["", "All time"], ...states.map((it) => [it, it])]), { zoom: null }),
    ),
    card(null, status, graph.element),
    notes([
      "Drag across the tracks to choose a stretch, and click a track's name to keep only that. Phases are the strips along the top of a track.",
    ]),
  ];
}

/** @param {Interval} shown */
function axis([from, to]) {
  const ticks = Array.from({ length: TICKS }, (_, at) => from + ((to - from) * at) / (TICKS - 1));
  return div(
    "ticks",
    ticks.map((ns) => html("span", {}, time(ns))),
  );
}

/**
 * @param {HTMLElement} list
 * @param {HTMLElement} overlay As wide as the tracks are without their names.
 * @param {() => Interval} shown
 * @param {(interval: Interval | null) => void} place
 */
function followDragging(list, overlay, shown, place) {
  const timeAt = (/** @type {number} */ x) => {
    const [{ left, width }, [from, to]] = [overlay.getBoundingClientRect(), shown()];
    return from + (to - from) * Math.min(1, Math.max(0, (x - left) / width));
  };
  list.addEventListener("pointerdown", ({ target, clientX: start, pointerId, button: pressed }) => {
    if (!(target instanceof HTMLCanvasElement) || pressed !== 0) return;
    const dragging = new AbortController();
    const { signal } = dragging;
    target.setPointerCapture(pointerId);
    target.addEventListener("pointermove", ({ clientX }) => place([timeAt(start), timeAt(clientX)]), {
      signal,
    });
    const end = (/** @type {PointerEvent} */ { clientX, type }) => {
      dragging.abort();
      const isDrag = type === "pointerup" && Math.abs(clientX - start) >= LEAST_DRAG;
      choose(isDrag ? [timeAt(start), timeAt(clientX)] : [0, 0]);
      place(intervalOf("stretch"));
    };
    target.addEventListener("pointerup", end, { signal });
    target.addEventListener("pointercancel", end, { signal });
  });
}

/**
 * The ends are fields, so that the keyboard can choose a stretch too.
 * @param {number} amount
 * @param {Interval} chosen
 */
function stretchStatus(amount, chosen) {
  const [from, to] = ["From", "To"].map((label, end) => {
    const value = Number((chosen[end] / 1e6).toFixed(3));
    const field = html("input", { type: "number", id: `stretch-${end}`, step: "any", min: 0, value });
    field.ariaLabel = `${label}, in milliseconds`;
    field.addEventListener("change", () => {
      const ns = (field.valueAsNumber || 0) * 1e6;
      choose(end === 0 ? [ns, chosen[1]] : [chosen[0], ns]);
    });
    return field;
  });
  const isChosen = get("stretch") !== "";
  return html(
    "div",
    {},
    html("b", {}, time(amount)),
    ["from", from, "to", to, "ms"].map((it) => html("span", {}, it)),
    isChosen && button({}, "Magnify", () => go({ window: get("stretch"), stretch: null })),
    (isChosen || get("window") !== "") &&
      button({ class: "zoom-out" }, "Whole run", () => go({ window: null, stretch: null, zoom: null })),
  );
}
