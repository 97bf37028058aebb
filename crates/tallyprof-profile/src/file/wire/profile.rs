//! The messages of a whole profile, its names and its runs.

use std::collections::BTreeMap;

use prost::Message;

use super::numbers::{Columns, Summary};
use super::{marks, memory};
use crate::definition::Kind;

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
    #[prost(btree_map = "string, message", tag = "9")]
    pub run_metrics: BTreeMap<String, Summary>,
    #[prost(message, repeated, tag = "10")]
    pub kept_runs: Vec<Totals>,
    #[prost(message, repeated, tag = "11")]
    pub kept_values: Vec<RunValues>,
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
    /// For each node of the call tree, how many nodes back its parent is, or 0 for a root.
    #[prost(uint32, repeated, tag = "60")]
    pub parent_distances: Vec<u32>,
    #[prost(uint32, repeated, tag = "61")]
    pub stack_functions: Vec<u32>,
    /// One row: tasks, phases, metrics and run metrics.
    #[prost(message, required, tag = "62")]
    pub other_names: Columns,
    /// One row: runs, ranks, the number of threads, tasks, breakdowns, and the metrics without callers.
    #[prost(message, required, tag = "63")]
    pub costs: Columns,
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
    #[prost(string, repeated, tag = "4")]
    pub labels: Vec<String>,
    #[prost(bool, tag = "5")]
    pub shares_a_run: bool,
}

/// The values of [`Function::kind`], in order.
pub const KINDS: [Kind; 3] = [Kind::Physical, Kind::Inlined, Kind::Placeholder];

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
pub struct RunValues {
    #[prost(uint64, tag = "1")]
    pub started_unix_ns: u64,
    #[prost(btree_map = "string, uint64", tag = "2")]
    pub values: BTreeMap<String, u64>,
}

#[derive(Message)]
pub struct Totals {
    #[prost(message, required, tag = "1")]
    pub run: RunValues,
    /// One row: coverage, functions and threads.
    #[prost(message, required, tag = "60")]
    pub costs: Columns,
    #[prost(message, optional, tag = "30")]
    pub marks: Option<marks::RunMarks>,
    #[prost(message, optional, tag = "19")]
    pub objects: Option<memory::Run>,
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
