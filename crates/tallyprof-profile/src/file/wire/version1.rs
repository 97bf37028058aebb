//! The fields that only format version 1 has. It knew time, calls and a simulator's counts by name.

use std::collections::BTreeMap;

use prost::Message;

use super::numbers::Summary;

#[derive(Message)]
pub struct Profile {
    #[prost(message, repeated, tag = "5")]
    pub open_jobs: Vec<OpenJob>,
    #[prost(message, required, tag = "6")]
    pub runs: Group,
    #[prost(message, required, tag = "7")]
    pub ranks: Group,
    #[prost(message, required, tag = "8")]
    pub threads: Group,
    #[prost(message, repeated, tag = "10")]
    pub kept_runs: Vec<Totals>,
    #[prost(message, required, tag = "12")]
    pub stacks: Stacks,
    #[prost(message, repeated, tag = "13")]
    pub arcs: Vec<Arc>,
    #[prost(message, repeated, tag = "14")]
    pub lines: Vec<Line>,
    #[prost(message, required, tag = "30")]
    pub marks: Marks,
}

#[derive(Message)]
pub struct OpenJob {
    #[prost(bytes, tag = "1")]
    pub id: Vec<u8>,
    #[prost(message, required, tag = "4")]
    pub totals: Totals,
}

#[derive(Message)]
pub struct Marks {
    #[prost(message, repeated, tag = "5")]
    pub phases: Vec<Phase>,
}

#[derive(Message)]
pub struct Phase {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub runs: Group,
    #[prost(message, required, tag = "3")]
    pub ranks: Group,
    #[prost(message, required, tag = "4")]
    pub threads: Group,
    #[prost(message, required, tag = "5")]
    pub stacks: Stacks,
    #[prost(message, repeated, tag = "6")]
    pub arcs: Vec<Arc>,
    #[prost(message, repeated, tag = "7")]
    pub lines: Vec<Line>,
}

/// The runs, the ranks or the threads.
#[derive(Message)]
pub struct Group {
    #[prost(uint64, tag = "1")]
    pub size: u64,
    #[prost(uint64, tag = "2")]
    pub timed: u64,
    #[prost(btree_map = "uint32, uint64", tag = "3")]
    pub counted_modules: BTreeMap<u32, u64>,
    #[prost(message, repeated, tag = "4")]
    pub functions: Vec<FunctionSummary>,
    #[prost(message, required, tag = "50")]
    pub simulated: SimulatedSummaries,
}

#[derive(Message)]
pub struct FunctionSummary {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(message, required, tag = "2")]
    pub calls: Summary,
    #[prost(message, required, tag = "3")]
    pub self_ns: Summary,
    #[prost(message, required, tag = "4")]
    pub leaf_ns: Summary,
    #[prost(message, required, tag = "5")]
    pub total_ns: Summary,
    #[prost(uint64, tag = "6")]
    pub slowest_ns: u64,
    #[prost(string, tag = "7")]
    pub slowest_name: String,
    #[prost(uint64, tag = "8")]
    pub also_counted: u64,
    #[prost(uint64, tag = "9")]
    pub not_counted: u64,
    #[prost(uint64, tag = "10")]
    pub also_timed: u64,
}

/// Lists have fetches, reads, writes, self cycles and total cycles.
#[derive(Message)]
pub struct SimulatedSummaries {
    #[prost(uint64, repeated, tag = "1")]
    pub measured: Vec<u64>,
    #[prost(message, repeated, tag = "2")]
    pub functions: Vec<SimulatedSummary>,
}

#[derive(Message)]
pub struct SimulatedSummary {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(message, repeated, tag = "2")]
    pub summaries: Vec<Summary>,
}

#[derive(Message)]
pub struct Totals {
    #[prost(bool, tag = "2")]
    pub timed: bool,
    /// Those that were loaded, and whether their calls were counted.
    #[prost(btree_map = "uint32, bool", tag = "3")]
    pub modules: BTreeMap<u32, bool>,
    #[prost(message, repeated, tag = "4")]
    pub functions: Vec<FunctionTotals>,
    #[prost(message, required, tag = "30")]
    pub marks: RunMarks,
    #[prost(message, required, tag = "50")]
    pub simulated: SimulatedTotals,
}

#[derive(Message)]
pub struct RunMarks {
    #[prost(message, repeated, tag = "3")]
    pub phases: Vec<PhaseTotals>,
}

#[derive(Message)]
pub struct PhaseTotals {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub totals: Totals,
}

#[derive(Message)]
pub struct SimulatedTotals {
    #[prost(bool, repeated, tag = "1")]
    pub measured: Vec<bool>,
    #[prost(message, repeated, tag = "2")]
    pub functions: Vec<SimulatedCounts>,
}

#[derive(Message)]
pub struct SimulatedCounts {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(uint64, repeated, tag = "2")]
    pub counts: Vec<u64>,
}

#[derive(Message)]
pub struct FunctionTotals {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(bool, tag = "2")]
    pub counted: bool,
    #[prost(uint64, tag = "3")]
    pub calls: u64,
    #[prost(uint64, tag = "4")]
    pub self_ns: u64,
    #[prost(uint64, tag = "5")]
    pub leaf_ns: u64,
    #[prost(uint64, tag = "6")]
    pub total_ns: u64,
}

#[derive(Message)]
pub struct Stacks {
    /// How many nodes back the parent is, or 0 for a root.
    #[prost(uint32, repeated, tag = "1")]
    pub parent_distances: Vec<u32>,
    #[prost(uint32, repeated, tag = "2")]
    pub functions: Vec<u32>,
    #[prost(bytes, repeated, tag = "3")]
    pub self_ns: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct Arc {
    #[prost(uint32, tag = "1")]
    pub caller: u32,
    #[prost(uint32, tag = "2")]
    pub callee: u32,
    #[prost(bytes, tag = "3")]
    pub calls: Vec<u8>,
    #[prost(bytes, tag = "4")]
    pub total_ns: Vec<u8>,
    #[prost(bytes, tag = "5")]
    pub direct_ns: Vec<u8>,
}

#[derive(Message)]
pub struct Line {
    #[prost(uint32, tag = "1")]
    pub host: u32,
    #[prost(uint32, tag = "2")]
    pub function: u32,
    #[prost(uint32, optional, tag = "3")]
    pub file: Option<u32>,
    #[prost(uint32, tag = "4")]
    pub line: u32,
    #[prost(bytes, tag = "5")]
    pub self_ns: Vec<u8>,
    #[prost(bytes, tag = "6")]
    pub total_ns: Vec<u8>,
}
