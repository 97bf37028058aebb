//! What the listings are made from, whatever files it came from.

use std::fmt;

use super::command::Request;
use crate::call_graph::Link;
use crate::naming::{base_name, one_line};

#[derive(Default)]
pub(super) struct Table {
    pub symbols: Vec<Symbol>,
    /// Between positions in `symbols`, in the order first seen.
    pub links: Vec<Link>,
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

/// A function, or with `-l` a stretch of one source line.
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

impl Table {
    pub fn rate(&self) -> f64 {
        self.sampling.as_ref().map_or(1.0, |sampling| sampling.rate)
    }
}

impl Symbol {
    pub fn file(&self, request: &Request) -> Option<&str> {
        self.path.as_deref().map(|path| if request.full_paths { path } else { base_name(path) })
    }

    /// The name, with its place if the request asks for that.
    pub fn label<'a>(&'a self, request: &'a Request) -> impl fmt::Display + 'a {
        fmt::from_fn(move |formatter| {
            formatter.write_str(&one_line(&self.name))?;
            let place = self.file(request).filter(|_| request.by_line || request.inline_files);
            let Some(file) = place else { return Ok(()) };
            write!(formatter, " ({}:{}", one_line(file), self.line.unwrap_or(0))?;
            if let Some(address) = self.address.filter(|_| request.by_line) {
                write!(formatter, " @ {address:x}")?;
            }
            formatter.write_str(")")
        })
    }
}
