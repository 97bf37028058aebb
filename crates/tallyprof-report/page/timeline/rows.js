// Draws a row for each thread or process, and one for the cores that were busy.

/** @import { Names } from "page/names.js" */
/** @import { Interval } from "page/timeline/spans.js" */
/** @import { Timeline, Track } from "page/types.d.ts" */

import { button } from "page/controls.js";
import { definitions, div, html } from "page/dom.js";
import { resolver } from "page/flame/canvas.js";
import { time } from "page/format.js";
import { get, go } from "page/state.js";
import { largestIn, threadsByStep } from "page/timeline/spans.js";
import { hideTooltip, showTooltip } from "page/tooltip.js";

/** @typedef {{ key: string, label: string, tracks: Track[] }} Row */

/** @type {Record<string, string | undefined>} */
const COLOURS = { cpu: "--series-1", wait: "--frame-other", ready: "--series-0" };
/** From the bottom up. */
const ORDER = ["cpu", "ready", "wait"];
const PHASE_HEIGHT = 3;
const PHASE_COLOURS = 5;
const FRAMES_TOLD = 4;

/** @param {string} state */
export function colourOf(state) {
  return COLOURS[state] ?? "--frame-3";
}

/**
 * @param {Track[]} tracks
 * @param {boolean} byProcess
 * @returns {Row[]}
 */
export function rowsOf(tracks, byProcess) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  for (const [index, track] of tracks.entries()) {
    const { pid, tid, process, thread, command } = track;
    const key = byProcess ? `${pid} ${process}` : String(index);
    const label = pid === tid || byProcess ? commandLabel(process, command) : `· ${thread}`;
    rows.set(key, rows.get(key) ?? { key, label, tracks: [] });
    rows.get(key)?.tracks.push(track);
  }
  return [...rows.values()];
}

/**
 * Of a long command line, the source file or the crate tells the most.
 * @param {string} process
 * @param {string} command
 */
function commandLabel(process, command) {
  const subject = /--crate-name (\S+)|([^\s/]+\.(?:c|cc|cpp|cxx|f|f90|rs|s))(?:\s|$)/i.exec(command);
  return `${process} ${subject ? (subject[1] ?? subject[2]) : command.split(" ").slice(1).join(" ")}`.trim();
}

export class Painter {
  /** Only the rows that are in sight are painted, as there may be thousands. */
  #sight = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting) this.#painters.get(target)?.();
  });
  /** @type {Map<Element, () => void>} */
  #painters = new Map();

  /**
   * @param {Timeline} timeline
   * @param {Names} names
   * @param {Interval} shown
   */
  constructor(timeline, names, shown) {
    this.timeline = timeline;
    this.names = names;
    this.shown = shown;
  }

  /** @param {Row} row */
  row({ key, label, tracks }) {
    const choose = () => go({ track: get("track") === key ? null : key, zoom: null });
    const name = button(
      { class: "quiet", title: tracks[0].command || label, "data-track": key },
      label,
      choose,
    );
    const canvas = this.#canvas((pen, width, height, colour) => {
      const sums = this.#sums(tracks, width);
      for (let x = 0; x < width; x++) {
        const all = sums.reduce((sum, [, threads]) => sum + threads[x], 0);
        let top = height;
        for (const [state, threads] of sums) {
          const part = (threads[x] / Math.max(1, all)) * height;
          pen.fillStyle = colour(colourOf(state));
          top -= part;
          pen.fillRect(x, top, 1, part);
        }
      }
      this.#paintPhases(pen, tracks, width, colour);
    });
    this.#explain(canvas, (interval) => this.#describe(label, tracks, interval));
    return div("track-row", name, canvas);
  }

  cores() {
    const { tracks, states } = this.timeline;
    const busy = (/** @type {Interval} */ interval, /** @type {number} */ steps) =>
      threadsByStep(tracks, states.length, interval, steps)[states.indexOf("cpu")] ?? new Float64Array(steps);
    const label = html("span", {}, "Busy cores");
    const canvas = this.#canvas((pen, width, height, colour) => {
      // A sample stands for a whole period, so finer steps would show more than there were.
      const steps = Math.max(1, Math.min(width, Math.floor((this.shown[1] - this.shown[0]) / 8e6)));
      const cores = busy(this.shown, steps);
      const most = Math.max(1, Math.round(Math.max(...cores)));
      label.textContent = `Busy cores, 0 to ${most}`;
      pen.fillStyle = colour(colourOf("cpu"));
      for (const [at, value] of cores.entries())
        pen.fillRect((at * width) / steps, height * (1 - value / most), width / steps + 0.5, height);
    });
    this.#explain(canvas, ([from, to]) => [
      definitions([
        ["at", time(from)],
        ["busy cores", busy([from - 4e6, to + 4e6], 1)[0].toFixed(1)],
      ]),
    ]);
    return div("track-row cores", label, canvas);
  }

  /**
   * @param {Track[]} tracks
   * @param {number} width
   * @returns {[string, Float64Array][]}
   */
  #sums(tracks, width) {
    const { states } = this.timeline;
    const sums = threadsByStep(tracks, states.length, this.shown, width);
    /** @type {[string, Float64Array][]} */
    const named = states.map((state, at) => [state, sums[at]]);
    return named.sort(([one], [other]) => ORDER.indexOf(one) - ORDER.indexOf(other));
  }

  /** @param {(pen: CanvasRenderingContext2D, width: number, height: number, colour: (name: string) => string) => void} paint */
  #canvas(paint) {
    const canvas = html("canvas");
    this.#painters.set(canvas, () => {
      const { clientWidth: width, clientHeight: height } = canvas;
      [canvas.width, canvas.height] = [width, height];
      const pen = canvas.getContext("2d");
      if (pen && width > 0) paint(pen, width, height, resolver(canvas));
    });
    this.#sight.observe(canvas);
    return canvas;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Track[]} tracks
   * @param {number} width
   * @param {(name: string) => string} colour
   */
  #paintPhases(pen, tracks, width, colour) {
    const [from, to] = this.shown;
    for (const [start, length, name] of tracks.flatMap(({ phases }) => phases)) {
      const shade = [...name].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % PHASE_COLOURS;
      pen.fillStyle = colour(`--width-${shade}`);
      const top = Math.min(2, name.split("/").length - 1) * PHASE_HEIGHT;
      const scale = width / (to - from);
      pen.fillRect((start - from) * scale, top, Math.max(1, length * scale - 1), PHASE_HEIGHT);
    }
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {(interval: Interval) => import("page/dom.js").Leaf[]} describe
   */
  #explain(canvas, describe) {
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("pointermove", ({ offsetX, clientX, clientY }) => {
      const step = (this.shown[1] - this.shown[0]) / canvas.clientWidth;
      const from = this.shown[0] + offsetX * step;
      showTooltip(clientX, clientY, describe([from, from + step]));
    });
  }

  /**
   * @param {string} label
   * @param {Track[]} tracks
   * @param {Interval} interval
   */
  #describe(label, tracks, interval) {
    const { up, frame, states } = this.timeline;
    const [span, [from, to], [{ command, start, end, tid }]] = [
      largestIn(tracks, interval),
      interval,
      tracks,
    ];
    const frames = [];
    for (
      let node = span?.[3] ?? -1;
      node >= 0 && frames.length < FRAMES_TOLD;
      node = up[node] ? node - up[node] : -1
    )
      frames.push(this.names.fitting(frame[node], 48));
    const phases = tracks.flatMap((it) => it.phases).filter(([at, length]) => at < to && from < at + length);
    return [
      div("name", label),
      div("muted", command),
      definitions([
        ["at", time(from)],
        tid > 0 && ["thread", `${tid}, alive for ${time(end - start)}`],
        span && [states[span[2]], frames.join(" ← ")],
        phases.length > 0 && ["phase", [...new Set(phases.map(([, , name]) => name))].slice(0, 4).join(", ")],
      ]),
    ];
  }
}
