//! The messages for accesses to memory. Objects are referred to by their position in [`Memory::names`].

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
pub struct Memory {
    #[prost(message, repeated, tag = "1")]
    pub names: Vec<Name>,
    #[prost(message, repeated, tag = "2")]
    pub regions: Vec<Region>,
    #[prost(message, repeated, tag = "3")]
    pub objects: Vec<Object>,
    #[prost(message, repeated, tag = "4")]
    pub lines: Vec<Line>,
    #[prost(uint64, tag = "5")]
    pub runs: u64,
    #[prost(message, repeated, tag = "6")]
    pub spreads: Vec<Spread>,
}

#[derive(Message)]
pub struct Name {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub module: String,
    #[prost(string, tag = "4")]
    pub file: String,
    #[prost(uint32, tag = "5")]
    pub line: u32,
}

#[derive(Message)]
pub struct Heat {
    #[prost(uint32, tag = "1")]
    pub bits: u32,
    /// In buckets, from the occupied one before, or from 0.
    #[prost(uint64, repeated, tag = "2")]
    pub distances: Vec<u64>,
    /// For each bucket, a bit for each of its counts that is not 0.
    #[prost(uint32, repeated, tag = "3")]
    pub present: Vec<u32>,
    #[prost(uint64, repeated, tag = "4")]
    pub counts: Vec<u64>,
    /// Empty, or two for each bucket: how often code without hooks was given it to read, and to write.
    #[prost(uint64, repeated, tag = "5")]
    pub unseen: Vec<u64>,
}

#[derive(Message)]
pub struct Region {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bool, tag = "2")]
    pub has_all_reads: bool,
    #[prost(bool, tag = "3")]
    pub has_fetches: bool,
    #[prost(bool, tag = "4")]
    pub has_widths: bool,
    #[prost(message, required, tag = "5")]
    pub heat: Heat,
}

#[derive(Message)]
pub struct Object {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint64, optional, tag = "2")]
    pub bytes: Option<u64>,
    #[prost(uint64, tag = "3")]
    pub allocations: u64,
    #[prost(uint64, tag = "4")]
    pub allocated_bytes: u64,
    #[prost(bool, tag = "5")]
    pub lacks_reads: bool,
    #[prost(bool, tag = "6")]
    pub lacks_widths: bool,
    #[prost(message, required, tag = "7")]
    pub heat: Heat,
    #[prost(btree_map = "uint64, string", tag = "8")]
    pub fields: BTreeMap<u64, String>,
    #[prost(bool, tag = "9")]
    pub lacks_writes: bool,
}

#[derive(Message)]
pub struct Spread {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(message, repeated, tag = "2")]
    pub figures: Vec<super::numbers::Summary>,
}

/// In a run's totals: five figures for each name.
#[derive(Message)]
pub struct Run {
    #[prost(uint32, repeated, tag = "1")]
    pub names: Vec<u32>,
    #[prost(uint64, repeated, tag = "2")]
    pub figures: Vec<u64>,
}

#[derive(Message)]
pub struct Line {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint64, tag = "2")]
    pub offset: u64,
    #[prost(bool, tag = "3")]
    pub is_true_sharing: bool,
    #[prost(uint64, optional, tag = "4")]
    pub threads: Option<u64>,
    #[prost(bytes, tag = "5")]
    pub transfers: Vec<u8>,
    #[prost(bytes, tag = "6")]
    pub reads: Vec<u8>,
    #[prost(bytes, tag = "7")]
    pub writes: Vec<u8>,
    #[prost(message, repeated, tag = "8")]
    pub parts: Vec<Part>,
}

#[derive(Message)]
pub struct Part {
    #[prost(uint32, tag = "1")]
    pub line_offset: u32,
    #[prost(uint32, tag = "2")]
    pub bytes: u32,
    #[prost(uint32, tag = "3")]
    pub name: u32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(string, tag = "5")]
    pub field: String,
    #[prost(uint64, optional, tag = "6")]
    pub threads: Option<u64>,
    #[prost(uint64, optional, tag = "7")]
    pub writers: Option<u64>,
}
