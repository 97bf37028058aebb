//! What the listings are made from, whatever files it came from.

use crate::call_graph::Edge;

#[derive(Default)]
pub(super) struct ListingData {
    pub symbols: Vec<Symbol>,
    /// Between positions in `symbols`, in the order first seen.
    pub edges: Vec<Edge>,
    /// All samples. Those of the symbols add up to a little more or less, by gprof's rule for bins.
    pub samples: f64,
    /// `None` if time was not sampled.
    pub sampling: Option<Sampling>,
    /// The symbol, the address and the count of each basic block.
    pub blocks: Vec<(usize, u64, u64)>,
}

pub(super) struct Sampling {
    /// Samples per unit.
    pub rate: f64,
    pub unit: String,
    pub letter: char,
    /// What a bin covers.
    pub bytes: u64,
}

/// A function, or with `-l` a range of one source line.
#[derive(Clone, Default)]
pub(super) struct Symbol {
    pub name: String,
    /// Before demangling. Sorting goes by it.
    pub raw_name: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub address: Option<u64>,
    pub samples: f64,
    pub is_local: bool,
    /// A line past the start of its function. It has no entry in the call graph.
    pub is_inner: bool,
    /// No function of the program's, so not listed when unused.
    pub is_filler: bool,
}

impl ListingData {
    pub fn rate(&self) -> f64 {
        self.sampling.as_ref().map_or(1.0, |sampling| sampling.rate)
    }
}
