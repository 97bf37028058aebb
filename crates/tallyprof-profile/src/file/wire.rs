//! The protobuf messages of format version 1. Tags are a promise: add new ones, never reuse one.
//!
//! Modules, files and functions are referred to by their position in the profile's lists. A `bytes`
//! number is unsigned and little-endian, without trailing zeros.

pub mod marks;
pub mod memory;

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
pub struct Profile {
    #[prost(message, repeated, tag = "1")]
    pub modules: Vec<Module>,
    #[prost(string, repeated, tag = "2")]
    pub files: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    pub functions: Vec<Function>,
    #[prost(bytes, repeated, tag = "4")]
    pub recordings: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "5")]
    pub open_jobs: Vec<OpenJob>,
    #[prost(message, required, tag = "6")]
    pub runs: Population,
    #[prost(message, required, tag = "7")]
    pub ranks: Population,
    #[prost(message, required, tag = "8")]
    pub threads: Population,
    #[prost(btree_map = "string, message", tag = "9")]
    pub metrics: BTreeMap<String, Summary>,
    #[prost(message, repeated, tag = "10")]
    pub kept_runs: Vec<Totals>,
    #[prost(message, repeated, tag = "11")]
    pub kept_metrics: Vec<Metrics>,
    #[prost(message, required, tag = "12")]
    pub stacks: Stacks,
    #[prost(message, repeated, tag = "13")]
    pub arcs: Vec<Arc>,
    #[prost(message, repeated, tag = "14")]
    pub lines: Vec<Line>,
    #[prost(message, repeated, tag = "15")]
    pub facts: Vec<Fact>,
    #[prost(btree_map = "string, bytes", tag = "16")]
    pub account_sums: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, uint64", tag = "17")]
    pub account_peaks: BTreeMap<String, u64>,
    #[prost(btree_map = "string, uint64", tag = "18")]
    pub account_floors: BTreeMap<String, u64>,
    #[prost(message, optional, tag = "30")]
    pub marks: Option<marks::Marks>,
    #[prost(message, optional, tag = "19")]
    pub memory: Option<memory::Memory>,
    #[prost(btree_map = "string, message", tag = "40")]
    pub loads: BTreeMap<String, Load>,
    #[prost(message, repeated, tag = "41")]
    pub last_periods: Vec<LastPeriod>,
}

#[derive(Message)]
pub struct LastPeriod {
    #[prost(uint32, tag = "1")]
    pub rank: u32,
    #[prost(bytes, tag = "2")]
    pub job: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Load {
    #[prost(message, required, tag = "1")]
    pub summary: Summary,
    #[prost(string, tag = "2")]
    pub rank: String,
    #[prost(string, tag = "3")]
    pub host: String,
    #[prost(btree_map = "string, bytes", tag = "4")]
    pub totals: BTreeMap<String, Vec<u8>>,
}

#[derive(Message)]
pub struct Module {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "2")]
    pub builds: Vec<String>,
    #[prost(bool, tag = "3")]
    pub is_command: bool,
}

/// The values of [`Function::kind`], in order.
pub const KINDS: [crate::Kind; 3] = [crate::Kind::Physical, crate::Kind::Inlined, crate::Kind::Placeholder];

#[derive(Message)]
pub struct Function {
    #[prost(uint32, optional, tag = "1")]
    pub module: Option<u32>,
    #[prost(uint32, tag = "2")]
    pub kind: u32,
    #[prost(string, tag = "3")]
    pub file_key: String,
    #[prost(string, tag = "4")]
    pub name: String,
    #[prost(string, tag = "5")]
    pub build: String,
    #[prost(uint32, repeated, tag = "6")]
    pub paths: Vec<u32>,
    #[prost(string, repeated, tag = "7")]
    pub symbol_keys: Vec<String>,
}

/// With one observation, `min` alone is stored.
#[derive(Clone, PartialEq, Message)]
pub struct Summary {
    #[prost(uint64, tag = "1")]
    pub count: u64,
    #[prost(uint64, tag = "2")]
    pub min: u64,
    #[prost(uint64, tag = "3")]
    pub max: u64,
    #[prost(bytes, tag = "4")]
    pub sum: Vec<u8>,
    #[prost(bytes, tag = "5")]
    pub sum_of_squares: Vec<u8>,
}

#[derive(Message)]
pub struct Population {
    #[prost(uint64, tag = "1")]
    pub size: u64,
    #[prost(uint64, tag = "2")]
    pub timed: u64,
    #[prost(btree_map = "uint32, uint64", tag = "3")]
    pub counted_modules: BTreeMap<u32, u64>,
    #[prost(message, repeated, tag = "4")]
    pub functions: Vec<Spread>,
    #[prost(message, optional, tag = "50")]
    pub work: Option<super::work::Spreads>,
}

#[derive(Message)]
pub struct Spread {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(message, required, tag = "2")]
    pub calls: Summary,
    #[prost(message, required, tag = "3")]
    pub self_ns: Summary,
    #[prost(message, required, tag = "4")]
    pub own_ns: Summary,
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

#[derive(Message)]
pub struct OpenJob {
    #[prost(bytes, tag = "1")]
    pub id: Vec<u8>,
    /// 0 if it is not known.
    #[prost(uint32, tag = "2")]
    pub size: u32,
    #[prost(uint32, repeated, tag = "3")]
    pub arrived: Vec<u32>,
    #[prost(message, required, tag = "4")]
    pub totals: Totals,
}

#[derive(Message)]
pub struct Metrics {
    #[prost(uint64, tag = "1")]
    pub started_unix_ns: u64,
    #[prost(btree_map = "string, uint64", tag = "2")]
    pub values: BTreeMap<String, u64>,
}

#[derive(Message)]
pub struct Totals {
    #[prost(message, optional, tag = "50")]
    pub work: Option<super::work::Run>,
    #[prost(message, required, tag = "1")]
    pub metrics: Metrics,
    #[prost(bool, tag = "2")]
    pub timed: bool,
    #[prost(btree_map = "uint32, bool", tag = "3")]
    pub modules: BTreeMap<u32, bool>,
    #[prost(message, repeated, tag = "4")]
    pub functions: Vec<FunctionTotals>,
    #[prost(message, optional, tag = "30")]
    pub marks: Option<marks::RunMarks>,
    #[prost(message, optional, tag = "19")]
    pub objects: Option<memory::Run>,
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
    pub own_ns: u64,
    #[prost(uint64, tag = "6")]
    pub total_ns: u64,
}

/// The call tree as three columns, which compress far better than rows.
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

#[derive(Message)]
pub struct Fact {
    #[prost(string, tag = "1")]
    pub kind: String,
    #[prost(string, tag = "2")]
    pub text: String,
    #[prost(uint64, tag = "3")]
    pub ranks: u64,
}
