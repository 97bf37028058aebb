// The page's data, as `src/html` writes it.

/** A number, or the digits of a count that is too large for one. */
export type Amount = number | string;

/** Nothing measured, a single value, or count, mean, standard deviation, least and greatest, as far as known. */
export type PackedSpread = null | Amount | [number, Amount, number | null, Amount | null, Amount | null];

export interface Spread {
  n: number;
  mean: Amount;
  stddev: number | null;
  min: Amount | null;
  max: Amount | null;
}

export type Unit = "ns" | "bytes" | "count";

export interface Metric {
  label: string;
  title: string;
  unit: Unit;
  isExact: boolean;
}

export interface Head {
  title: string;
  views: string[];
  metrics: Metric[];
  facts: [string, string[]][];
  warnings: string[];
  start: [string, string][];
}

export interface Cell {
  text: string;
  suffix?: string;
  value?: number;
  function?: string;
  interval?: [number | null, number, number | null];
}

export interface Row {
  cells: Cell[];
  isFaint: boolean;
  isStrong: boolean;
}

export interface Table {
  columns: { name: string; isNumber: boolean }[];
  rows: Row[];
  footer: string | null;
}

export interface Blocks {
  blocks: ({ heading: string } | { sentence: string } | { table: Table })[];
  notes: string[];
}

export interface Overview {
  tiles: { label: string; value: string; interval: string | null }[];
  samples: number | null;
  part: string | null;
  waiting: string | null;
  absence: string;
  own: Blocks | null;
  highlights: [string, Blocks][];
}

export interface Changes {
  tone: string;
  headline: string;
  result: string;
  tables: Blocks;
}

export interface PackedNames {
  name: string[];
  tag: string[];
  brief: string[];
  bare: string[];
  module: number[];
  file: number[];
  kind: number[];
  texts: string[];
}

export interface Stacks {
  up: number[];
  frame: number[];
  /** The profile's; in a diff, the new side's and the old side's. */
  costs: number[][];
  runs: number[];
  invertedFrom: number;
  rest: number;
  periods: [number, number] | null;
  notes: string[];
}

export interface PackedCosts {
  runs: number;
  frame: number[];
  /** The keys `self` and `total` are the chosen metric's. */
  columns: { key: string; title: string; unit: Unit; values: PackedSpread[] }[];
  whole: number;
  isPerCall: boolean;
  interval: ([Amount, Amount] | null)[];
  notes: string[];
}

export interface Members {
  cost: PackedSpread[] | null;
  calls: PackedSpread[] | null;
  slowest: (string | null)[];
}

export interface Details {
  pairs: { caller: number[]; callee: number[]; cost: (Amount | null)[]; calls: (Amount | null)[] };
  threads: Members | null;
  ranks: Members | null;
  eachRun: Record<number, number[] | undefined>;
}

export interface Listing {
  frame: number;
  file: number;
  /** Line, self cost, total cost. */
  costs: [number | null, Amount | null, Amount | null][];
  shown: number[];
  remark: string | null;
}

export interface Listings {
  functions: Record<number, Listing[] | undefined>;
  files: { path: string; lines: Record<number, string | undefined> }[];
}

export interface HeatMap {
  name: string;
  seen: { allReads: boolean; allWrites: boolean; fetches: boolean; widths: boolean };
  bits: number;
  finerBits: number | null;
  step: Amount[];
  reads: Amount[];
  writes: Amount[];
  fetches: Amount[];
  widths: Amount[][];
  fields: Record<number, string | undefined>;
}

export interface Phase {
  name: string;
  total: PackedSpread;
  span: PackedSpread;
  covered: PackedSpread;
  busy: PackedSpread;
  workers: PackedSpread;
  p50: number | null;
  p99: number | null;
  efficiency: number | null;
  imbalance: number | null;
  /** Lowest span, highest span, count. */
  histogram: [number, number, number][];
}

export interface Series {
  name: string;
  values: number[];
  mean: number;
  margin: number | null;
}

export interface Plot {
  label: string;
  unit: Unit;
  series: Series[];
}

export interface Track {
  pid: number;
  tid: number;
  process: string;
  thread: string;
  command: string;
  start: number;
  end: number;
  /** Start, length, state, node, amount. */
  spans: [number, number, number, number, number][];
  /** Start, length, name. */
  phases: [number, number, string][];
}

export interface Timeline {
  states: string[];
  up: number[];
  frame: number[];
  tracks: Track[];
}

export type TablesOnly =
  "lines" | "waits" | "heap" | "threads" | "ranks" | "tasks" | "sharing" | "counters" | "recorder";

export interface Parts extends Record<TablesOnly, Blocks> {
  head: Head;
  overview: Overview;
  changes: Changes;
  verdicts: Record<number, [string, string][] | undefined>;
  names: PackedNames;
  flame: Stacks;
  "flame-inlined": Stacks;
  functions: PackedCosts;
  "functions-inlined": PackedCosts;
  details: Details;
  "details-inlined": Details;
  listings: Listings;
  /** The function that holds the code comes first, and then those that were inlined into it. */
  assembly: { frames: number[]; page: Blocks }[];
  memory: { runs: number; maps: HeatMap[]; leftOut: number };
  objects: { runs: number; maps: HeatMap[]; tables: Blocks };
  phases: { phases: Phase[]; tables: Blocks };
  timeline: Timeline;
  runs: { plots: Plot[]; tables: Blocks };
}
