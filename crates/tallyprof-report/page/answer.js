// The sentences at the top of the first screen.

/** @import { Child } from "page/dom.js" */
/** @import { Costs } from "page/functions/costs.js" */
/** @import { Names } from "page/names.js" */
/** @import { HeatMap, Phase } from "page/types.d.ts" */

import { div, html } from "page/dom.js";
import { count, counted, share, spread, time } from "page/format.js";
import { MODES, total } from "page/memory/scale.js";
import { cost, metric } from "page/metric.js";
import { phaseLink } from "page/phases/view.js";
import { addressOfView } from "page/state.js";

const OVERHEAD = "[profiler overhead]";
const NAME_LETTERS = 44;
const FEWEST_SAMPLES = 20;

/**
 * @param {Child} headline
 * @param {(string | false | null | undefined)[]} sentences
 */
function answer(headline, sentences) {
  return div("answer", html("h2", {}, headline), html("p", {}, sentences.filter(Boolean).join(" ")));
}

/**
 * @param {Names} names
 * @param {Costs} costs
 * @param {number[]} top The costliest rows.
 * @param {number | null} samples
 * @param {string | null} only What the figures are restricted to.
 */
export function aboutFunctions(names, costs, top, samples, only) {
  const [row = top[0], second] = top.filter((row) => names.label(costs.frame(row)) !== OVERHEAD);
  const [frame, { title, isExact }] = [costs.frame(row), metric()];
  const { n: runs = 1, mean = 0 } = costs.spread(costs.first, row) ?? {};
  const inMean = runs > 1 ? ` in the mean of ${counted(runs, "run")}` : "";
  const isCalls = costs.first !== "self";
  const claim = isCalls
    ? " is called most"
    : ` takes ${share(costs.share(row) ?? 0)} of the ${only ? `${only}'s ` : ""}${title}`;
  const headline = [names.link(frame, names.fitting(frame, NAME_LETTERS) + names.packed.tag[frame]), claim];
  if (isCalls || isExact)
    return answer(headline, [`That is ${(isCalls ? count : cost)(mean)}${inMean}, counted exactly.`]);
  if (samples !== null && samples < FEWEST_SAMPLES) {
    const advice = "let the program run longer, repeat it with -r, or raise -F";
    return answer("Too few samples to tell where the time goes", [
      `${only ? `The ${only} has about` : "The profile has"} ${count(samples)}; ${advice}.`,
    ]);
  }
  const [interval, rival] = [costs.interval(row), second === undefined ? null : costs.interval(second)];
  const bounds = interval ? `; with 95% confidence, ${cost(interval[0])} to ${cost(interval[1])}` : "";
  const basis = samples ? ` and ${only ? "about " : ""}${counted(samples, "sample")}` : "";
  return answer(headline, [
    `That is ${cost(mean)}${inMean}${bounds}.`,
    !interval && "The input does not say how many samples it rests on.",
    interval && rival && rival[1] > interval[0] && "Its lead over the next is not certain.",
    runs === 1 && `This rests on one run${basis}, so it does not show how much runs differ.`,
    row !== top[0] && `The profiler's own work takes ${share(costs.share(top[0]) ?? 0)}.`,
  ]);
}

/**
 * @param {Names} names
 * @param {Costs} costs
 */
export function isMostlyOverhead(names, costs) {
  const [first] = costs.rows;
  return names.label(costs.frame(first)) === OVERHEAD && (costs.share(first) ?? 0) > 0.5;
}

/** @param {Phase} phase */
export function aboutPhase(phase) {
  const [perRun, span] = [spread(phase.total), spread(phase.span)];
  if (!perRun || !span) return null;
  const headline = [phaseLink(phase), ` takes ${time(perRun.mean)} ${perRun.n > 1 ? "per run" : "in all"}`];
  const all = counted(span.n, "occurrence") + (perRun.n > 1 ? ` in ${counted(perRun.n, "run")}` : "");
  const [half, longest] = [time(phase.p50 ?? 0), time(span.max ?? 0)];
  return answer(headline, [`Of ${all}, half took up to ${half}, and the longest ${longest}.`]);
}

/**
 * @param {HeatMap} map The busiest region.
 * @param {number} runs
 */
export function aboutRegion(map, runs) {
  const [all, ...kinds] = MODES.filter((mode) => mode.name !== "widths" && mode.isMeasured(map));
  const atLeast = map.seen.allReads && map.seen.allWrites ? "" : "at least ";
  const name = html("a", { class: "name", href: addressOfView({ view: "memory" }) }, map.name);
  const counts = kinds.map((mode) => `${count(total(map, mode))} ${mode.name}`).join(", ");
  const scope = runs > 1 ? `, in all ${count(runs)} runs` : "";
  const headline = [name, ` has ${atLeast}${count(total(map, all))} accesses`];
  return answer(headline, [`That is ${atLeast}${counts}${scope}.`]);
}
