//! The messages of phases and counters.

use std::collections::BTreeMap;

use prost::Message;

use super::numbers::Summary;

#[derive(Message)]
pub struct Marks {
    #[prost(message, repeated, tag = "1")]
    pub phases: Vec<Phase>,
    #[prost(message, repeated, tag = "2")]
    pub counters: Vec<Counter>,
    /// From a set of witnesses, with a bit for each, to the number of runs that it watched.
    #[prost(btree_map = "uint32, uint64", tag = "3")]
    pub watched: BTreeMap<u32, u64>,
    #[prost(message, repeated, tag = "4")]
    pub over_runs: Vec<OverRuns>,
}

/// Each occupied bucket's lowest value, and its count.
#[derive(Message)]
pub struct Histogram {
    #[prost(uint64, repeated, tag = "1")]
    pub lowest: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    pub counts: Vec<u64>,
}

#[derive(Message)]
pub struct Phase {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes, tag = "2")]
    pub occurrences: Vec<u8>,
    #[prost(message, required, tag = "3")]
    pub span_ns: Summary,
    #[prost(message, required, tag = "4")]
    pub covered_ns: Summary,
    #[prost(message, required, tag = "5")]
    pub busy_ns: Summary,
    #[prost(message, required, tag = "6")]
    pub workers: Summary,
    #[prost(uint64, optional, tag = "7")]
    pub least_worker_ns: Option<u64>,
    #[prost(uint64, optional, tag = "8")]
    pub most_worker_ns: Option<u64>,
    #[prost(message, required, tag = "9")]
    pub spans: Histogram,
    #[prost(bytes, tag = "10")]
    pub offered_ns: Vec<u8>,
    #[prost(bytes, tag = "11")]
    pub used_ns: Vec<u8>,
    #[prost(bytes, tag = "12")]
    pub paced_ns: Vec<u8>,
}

#[derive(Message)]
pub struct Counter {
    #[prost(string, tag = "1")]
    pub name: String,
    /// A position in `CounterKind::ALL`.
    #[prost(uint32, tag = "2")]
    pub kind: u32,
    #[prost(message, required, tag = "3")]
    pub values: Summary,
    #[prost(message, required, tag = "4")]
    pub distribution: Histogram,
    #[prost(message, required, tag = "5")]
    pub per_cycle: Summary,
    #[prost(message, required, tag = "6")]
    pub cycle_ns: Summary,
    #[prost(string, repeated, tag = "7")]
    pub cycles: Vec<String>,
}

#[derive(Message)]
pub struct OverRuns {
    #[prost(string, tag = "1")]
    pub name: String,
    /// A position in `Measure::ALL`.
    #[prost(uint32, tag = "2")]
    pub measure: u32,
    #[prost(message, required, tag = "3")]
    pub summary: Summary,
    #[prost(uint32, tag = "4")]
    pub witnesses: u32,
    #[prost(uint64, tag = "5")]
    pub unwitnessed: u64,
}

#[derive(Message)]
pub struct RunMarks {
    #[prost(uint32, tag = "1")]
    pub witnesses: u32,
    #[prost(message, repeated, tag = "2")]
    pub amounts: Vec<Amount>,
}

#[derive(Message)]
pub struct Amount {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "2")]
    pub measure: u32,
    #[prost(bytes, tag = "3")]
    pub value: Vec<u8>,
    #[prost(uint32, tag = "4")]
    pub witnesses: u32,
}
