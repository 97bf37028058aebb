// The heat maps of the regions, and the objects with the heat map of the one that is chosen.

/** @import { HeatMap } from "page/types.d.ts" */

import { blocks } from "page/blocks.js";
import { button, choice, closeButton, searchBox, toolbar } from "page/controls.js";
import { part } from "page/data.js";
import { card, div, fill, html, notes } from "page/dom.js";
import { focus } from "page/focus.js";
import { bytes, count, counted, round } from "page/format.js";
import { grid } from "page/memory/grid.js";
import { chartId, heatMap, hex } from "page/memory/heat-map.js";
import { amount, MODES, total } from "page/memory/scale.js";
import { get, go, watch } from "page/state.js";
import { hideTooltip } from "page/tooltip.js";

const REGIONS_AT_A_TIME = 6;
const ROWS = { alone: 36, amongOthers: 14, ofObject: 12 };

export async function memoryView() {
  const { runs, maps, leftOut } = await part("memory");
  const list = div("stack");
  const more = button({ class: "more" }, "", () => grow());
  /** @type {HeatMap[]} */
  let wanted = [];
  const grow = () => {
    const rows = wanted.length === 1 ? ROWS.alone : ROWS.amongOthers;
    const next = wanted.slice(list.children.length, list.children.length + REGIONS_AT_A_TIME);
    list.append(...next.map((map) => mapCard(map, rows, runs, "region")));
    more.textContent = counted(wanted.length - list.children.length, "quieter region");
    more.hidden = list.children.length === wanted.length;
  };
  watch(["mode", "region", "range", "filter"], () => {
    const zoomed = maps.filter(({ name }) => name === get("region"));
    const filter = get("filter").toLowerCase();
    wanted = zoomed.length > 0 ? zoomed : maps.filter(({ name }) => name.toLowerCase().includes(filter));
    const totals = new Map(wanted.map((map) => [map, Number(total(map, chosenMode()))]));
    wanted.sort((one, other) => (totals.get(other) ?? 0) - (totals.get(one) ?? 0));
    fill(list, wanted.length === 0 && html("p", { class: "muted" }, "No region matches the filter."));
    if (wanted.length > 0) grow();
    else more.hidden = true;
  });
  const isFiltered = maps.length > REGIONS_AT_A_TIME || !!get("filter");
  const search = isFiltered && searchBox("filter", "Filter regions", { region: null, range: null });
  return [
    toolbar(modeChoice(maps), search),
    list,
    more,
    notes([
      "Addresses are offsets in their region, except those of a trace. Click a cell, or touch it twice, to zoom into its row.",
      leftOut > 0 && `Left out of this page: the ${counted(leftOut, "quietest region")}.`,
    ]),
  ];
}

/**
 * @param {HeatMap} map
 * @param {number} runs
 */
export function regionPreview(map, runs) {
  return mapCard(map, ROWS.ofObject, runs, "region");
}

export async function objectsView() {
  const { runs, maps, tables } = await part("objects");
  const pane = div("stack pinned");
  const modes = toolbar(modeChoice(maps));
  watch(["object", "mode", "range"], () => {
    const chosen = maps.filter(({ name }) => name === get("object"));
    const cards = chosen.map((map) => mapCard(map, ROWS.ofObject, runs, "object"));
    cards[0]?.querySelector("h2")?.after(modes);
    fill(pane, cards);
    pane.hidden = cards.length === 0;
  });
  const hint = `Choose one of the ${count(maps.length)} busiest objects to see its accesses by offset.`;
  const choosing = { key: "object", names: new Set(maps.map(({ name }) => name)) };
  return [...blocks({ ...tables, notes: [hint, ...tables.notes] }, { choosing }), pane];
}

/** @param {HeatMap[]} maps */
function modeChoice(maps) {
  const measured = MODES.filter(({ isMeasured }) => maps.some(isMeasured));
  /** @type {[string, string][]} */
  const options = measured.map(({ name, title }) => [name, title]);
  return choice("mode", "What to count", options);
}

function chosenMode() {
  return MODES.find(({ name }) => name === get("mode")) ?? MODES[0];
}

/** @returns {[bigint, bigint] | null} */
function chosenRange() {
  const ends = /^(0x[\da-f]+)-(0x[\da-f]+)$/.exec(get("range"));
  return ends && [BigInt(ends[1]), BigInt(ends[2])];
}

/**
 * @param {HeatMap} map
 * @param {number} rows
 * @param {number} runs
 * @param {"region" | "object"} key The setting that chooses it.
 */
function mapCard(map, rows, runs, key) {
  hideTooltip();
  const mode = chosenMode();
  const range = get(key) === map.name ? chosenRange() : null;
  const shown = grid(map, range, mode, rows);
  const sum = shown.rows.flatMap(({ cells }) => cells).reduce((sum, cell) => sum + amount(cell, mode), 0n);
  const noun = mode.name === "widths" ? "reads and writes" : mode.name;
  const lacksReads = !map.seen.allReads && !["writes", "fetches"].includes(mode.name);
  const lacksWrites = !map.seen.allWrites && !["reads", "fetches"].includes(mode.name);
  const bound = lacksReads || lacksWrites ? "at least " : "";
  const scope =
    (range ? ` from ${hex(range[0])} to ${hex(range[1])}` : "") +
    (runs > 1 ? `, total of ${counted(runs, "run")}` : "");
  const caption = mode.isMeasured(map)
    ? `${bound}${count(sum)} ${noun}${scope}`
    : `${mode.name} were not measured here`;
  /** @type {import("page/state.js").Settings} */
  const whole = key === "region" ? { region: null, range: null } : { range: null };
  const change = (/** @type {import("page/state.js").Settings} */ settings) => {
    go(settings);
    // The chart that had the focus is gone.
    focus(document.getElementById(chartId(map)));
  };
  const zoomOut = range && button({ class: "onward zoom-out" }, "Zoom out", () => change(whole));
  const close = key === "object" && closeButton({ object: null, range: null });
  const zoom = (/** @type {bigint} */ first, /** @type {bigint} */ last) => {
    const view = key === "region" ? "memory" : "objects";
    change({ view, [key]: map.name, range: `${hex(first)}-${hex(last)}` });
  };
  const coarsened = map.finerBits !== null && shown.bits === BigInt(map.bits);
  const finer = round(bytes(2 ** (map.finerBits ?? 0)));
  const why = `To keep this page small, it has no finer cells. The profile has those of ${finer}.`;
  return card(
    [html("span", { class: "name" }, map.name), html("span", { class: "muted" }, caption), zoomOut],
    close,
    mode.isMeasured(map) && sum > 0n && heatMap(map, shown, mode, zoom),
    coarsened && html("p", { class: "muted" }, why),
  );
}
