// The phases: how long each takes, how well its workers fill it, and how its spans are distributed.

/** @import { Column } from "page/table.js" */
/** @import { PackedSpread, Phase } from "page/types.d.ts" */

import { blocks } from "page/blocks.js";
import { part } from "page/data.js";
import { card, definitions, div, fill, html, td, tile } from "page/dom.js";
import { count, round, share, spread, threeDigits, time } from "page/format.js";
import { bar } from "page/marks.js";
import { extent, histogram, miniature } from "page/phases/histogram.js";
import { addressOfView, get, watch } from "page/state.js";
import { rowButton, table } from "page/table.js";

const PREVIEW_ROWS = 8;

/** @param {PackedSpread} packed */
function mean(packed) {
  const figure = spread(packed);
  return figure && Number(figure.mean);
}

/** @param {Phase} phase */
export function phaseLink({ name }) {
  return html("a", { class: "name", href: addressOfView({ view: "phases", phase: name }) }, name);
}

/** @param {Phase[]} phases */
export function phasePreview(phases) {
  const rows = phases.slice(0, PREVIEW_ROWS);
  return table({ columns: columns(rows, phaseLink), rows });
}

export async function phasesView() {
  const { phases, tables } = await part("phases");
  const chosen = () => phases.find(({ name }) => name === get("phase")) ?? phases[0];
  const pane = html("aside", { class: "card detail", "aria-label": "The chosen phase" });
  watch(["phase"], () => fill(pane, detail(chosen())));
  const name = (/** @type {Phase} */ it) => rowButton(it.name, it.name);
  const list = table({
    columns: columns(phases, name),
    rows: phases,
    sortKey: "sort",
    text: ({ name }) => name,
    choosing: { key: "phase", value: ({ name }) => name, usual: phases[0].name },
  });
  const rest = blocks(tables);
  const filter = rest.shift();
  return [filter, div("split", card(null, list), pane), ...rest];
}

/**
 * @param {Phase[]} phases
 * @param {(phase: Phase) => HTMLElement} name
 * @returns {Column<Phase>[]}
 */
function columns(phases, name) {
  const axis = extent(phases);
  const longest = phases.reduce((most, { total }) => Math.max(most, mean(total) ?? 0), 0);
  const timeOf = (/** @type {number | null} */ ns) => (ns === null ? "-" : time(ns));
  /** @type {(key: "p50" | "p99") => Column<Phase>} */
  const quantile = (key) => ({
    name: key,
    kind: "number spare",
    draw: (it) => timeOf(it[key]),
    key: (it) => it[key],
  });
  const [shortest, highest] = axis.map((end) => round(time(Number((10 ** end).toPrecision(1)))));
  const bars = (/** @type {Phase} */ it) => fillOf(it, true).map(([, , chart]) => chart);
  /** @type {Column<Phase>} */
  const filled = {
    name: "span, covered, busy",
    kind: "chart",
    draw: (it) => html("span", { class: "bars" }, bars(it)),
  };
  return [
    { name: "phase", kind: "wide half", draw: name, key: (it) => it.name },
    { name: "per run", kind: "number", draw: (it) => timeOf(mean(it.total)), key: (it) => mean(it.total) },
    {
      name: "",
      kind: "chart narrow",
      draw: (it) => it.total !== null && bar((mean(it.total) ?? 0) / longest),
    },
    .../** @type {const} */ (["p50", "p99"]).map(quantile),
    ...(phases.some((it) => it.busy !== null && it.span !== null) ? [filled] : []),
    {
      name: phases.some((it) => it.span !== null) ? `spans, ${shortest} to ${highest}` : "",
      kind: "chart growing",
      draw: (it) => miniature(it, axis),
    },
  ];
}

/**
 * The mean occurrence's times, with bars on one scale.
 * @param {Phase} phase
 * @param {boolean} onlyIfShared
 * @returns {[string, number, HTMLElement][]}
 */
function fillOf({ span, covered, busy, workers }, onlyIfShared) {
  const [busyNs, team] = [spread(busy), spread(workers)];
  if (onlyIfShared && (!busyNs || span === null)) return [];
  const perWorker = busyNs && team && Number(team.mean) > 0 ? Number(busyNs.mean) / Number(team.mean) : null;
  /** @type {[string, number | null][]} */
  const times = [
    ["span", mean(span)],
    ["covered", mean(covered)],
    ["busy, per worker", perWorker],
  ];
  const most = Math.max(...times.map(([, ns]) => ns ?? 0));
  return times.flatMap(([title, ns], index) =>
    ns === null ? [] : [[title, ns, bar(ns / most, null, `fill-${index}`)]],
  );
}

/** @param {Phase} phase */
function detail(phase) {
  const [span, busy, workers] = [spread(phase.span), mean(phase.busy), mean(phase.workers)];
  const line = (/** @type {[string, number, HTMLElement]} */ [title, ns, chart]) =>
    html("tr", {}, html("td", {}, title), td("number", time(ns)), td("wide", chart));
  const explanation =
    "The span runs from the first worker's entry to the last one's exit. It is covered while any of them is between its first entry and last exit.";
  return [
    html("h2", { class: "name" }, phase.name),
    span &&
      div(
        "tiles",
        tile("occurrences", count(span.n), (spread(phase.total)?.n ?? 1) > 1 && "in all runs"),
        tile("p50", time(phase.p50 ?? 0)),
        tile("p99", time(phase.p99 ?? 0)),
        tile("longest", time(span.max ?? 0)),
      ),
    span && html("h3", {}, "Occurrences by span"),
    span && histogram(phase),
    ...(busy === null || workers === null
      ? []
      : [
          html("h3", {}, "The mean occurrence"),
          div("table", html("table", {}, html("tbody", {}, fillOf(phase, false).map(line)))),
          definitions([
            ["busy, in all", `${time(busy)} over ${round(threeDigits(workers))} workers`],
            phase.efficiency !== null && [
              "efficiency",
              `${share(phase.efficiency)} of span × workers is busy`,
            ],
            phase.imbalance !== null && [
              "imbalance",
              `${share(phase.imbalance)} above the mean, for the busiest worker`,
            ],
          ]),
          html("p", { class: "muted" }, explanation),
        ]),
  ];
}
