//! Makes the table from the addresses in gmon.out files.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::Placeholder;
use tallyprof_symbols::{Binary, CodePiece, demangle};

use super::command::Request;
use super::data::{ListingData, Sampling, Symbol};
use super::symspec::Symspec;
use crate::Map;
use crate::call_graph::Edge;
use crate::gmon::{Bin, Gmon, GmonReader};
use crate::naming::is_mangled;

/// Code that belongs to one symbol.
struct ListedRange {
    range: Range<u64>,
    symbol: usize,
    /// The symbol that calls to it are counted for.
    function: usize,
}

struct DataBuilder<'a> {
    binary: &'a Binary,
    request: &'a Request,
    data: ListingData,
    ranges: Vec<ListedRange>,
}

/// The first symbol stands for all that is outside the program's code.
const UNKNOWN: usize = 0;

pub(super) fn data(gmon: &Gmon, reader: &GmonReader<'_>, request: &Request) -> ListingData {
    let name = Placeholder::Unknown.name().to_owned();
    let unknown = Symbol { raw_name: name.clone(), name, is_filler: true, ..Symbol::default() };
    let data = ListingData { symbols: vec![unknown], ..ListingData::default() };
    let mut builder = DataBuilder { binary: &reader.program.binary, request, data, ranges: Vec::new() };
    builder.add_functions(&reader.code.pieces);
    let used = builder.used_symbols(gmon);
    let needs_all = request.unused || request.symspecs().any(Symspec::needs_lines);
    let is_used = |symbol: usize| needs_all || used.contains(&symbol);
    builder.locate_functions(is_used);
    if request.by_line {
        builder.divide_into_lines(is_used);
    }
    builder.add_samples(gmon);
    builder.add_counts(gmon);
    builder.data
}

impl DataBuilder<'_> {
    fn add_functions(&mut self, pieces: &[CodePiece]) {
        let mut by_entry = FxHashMap::default();
        for piece in pieces {
            let before = self.ranges.last().filter(|_| self.request.no_static && piece.is_local);
            let symbol = match before {
                Some(before) if piece.entry == piece.range.start || !by_entry.contains_key(&piece.entry) => {
                    before.symbol
                }
                _ => *by_entry.entry(piece.entry).or_insert_with(|| {
                    self.data.symbols.push(function(piece, self.binary, self.request));
                    self.data.symbols.len() - 1
                }),
            };
            self.ranges.push(ListedRange { range: piece.range.clone(), symbol, function: symbol });
        }
    }

    fn range_at(&self, address: u64) -> Option<&ListedRange> {
        let index = self.ranges.partition_point(|listed| listed.range.end <= address);
        self.ranges.get(index).filter(|listed| listed.range.start <= address)
    }

    fn used_symbols(&self, gmon: &Gmon) -> FxHashSet<usize> {
        let ends = gmon.arcs.iter().flat_map(|arc| [arc.from, arc.to]);
        let counted = ends.chain(gmon.blocks.iter().map(|&(address, _)| address));
        let mut used: FxHashSet<_> =
            counted.filter_map(|address| Some(self.range_at(address)?.symbol)).collect();
        for bin in gmon.bins() {
            bin.divide(&self.ranges, |it| &it.range, |at, _, _| used.extend([self.ranges[at].symbol]));
        }
        used
    }

    fn locate_functions(&mut self, is_used: impl Fn(usize) -> bool) {
        for (_, symbol) in self.data.symbols.iter_mut().enumerate().filter(|&(index, _)| is_used(index)) {
            if let Some(frame) =
                symbol.address.and_then(|entry| self.binary.frames_at(entry).into_iter().next())
            {
                (symbol.path, symbol.line) = (frame.path, frame.line);
            }
        }
    }

    /// A new symbol starts wherever the line changes. Inlined code goes by the name of its own function.
    fn divide_into_lines(&mut self, is_used: impl Fn(usize) -> bool) {
        for whole in std::mem::take(&mut self.ranges) {
            let (host, function) = (self.data.symbols[whole.symbol].clone(), whole.function);
            if !is_used(whole.symbol) || host.path.is_none() {
                self.ranges.push(whole);
                continue;
            }
            let mut last = None;
            for address in whole.range.clone() {
                let frame = self.binary.frames_at(address).pop().unwrap_or_default();
                if last.as_ref().is_some_and(|last| *last == frame || frame.line.is_none()) {
                    continue;
                }
                let mut symbol = function;
                if host.address != Some(address) {
                    let (path, line, address) = (frame.path.clone(), frame.line, Some(address));
                    let mut inner = Symbol { path, line, address, is_inner: true, ..host.clone() };
                    if let Some(inlined) = &frame.inlined {
                        (inner.name, inner.raw_name) = (inlined.name.clone(), inlined.name.clone());
                    }
                    symbol = self.data.symbols.len();
                    self.data.symbols.push(inner);
                }
                if let Some(before) = self.ranges.last_mut().filter(|_| last.is_some()) {
                    before.range.end = address;
                }
                self.ranges.push(ListedRange { range: address..whole.range.end, symbol, function });
                last = Some(frame);
            }
        }
    }

    /// Samples at other rates are weighted, so that all count as those of the first histogram.
    fn add_samples(&mut self, gmon: &Gmon) {
        let Some(first) = gmon.histograms.first().map(|histogram| &histogram.shape) else { return };
        let (rate, letter) = (f64::from(first.rate), char::from(first.unit[15]));
        let bytes = first.scale() as u64 * 2;
        self.data.sampling = Some(Sampling { rate, unit: first.unit_name(), letter, bytes });
        for histogram in &gmon.histograms {
            let (weight, scale) = (rate / f64::from(histogram.shape.rate), histogram.shape.scale());
            histogram.bins().for_each(|bin| self.add_bin(&bin, bin.count as f64 * weight, scale.max(1.0)));
        }
    }

    fn add_bin(&mut self, bin: &Bin, samples: f64, scale: f64) {
        let (symbols, ranges) = (&mut self.data.symbols, &self.ranges);
        let credit =
            |at: usize, _, steps: u64| symbols[ranges[at].symbol].samples += steps as f64 * samples / scale;
        let (width, left) = (bin.steps.end - bin.steps.start, bin.divide(ranges, |it| &it.range, credit));
        if left == width {
            symbols[UNKNOWN].samples += samples;
        } else if left > 0 {
            // The gap between two sections cannot have been hit.
            let rest = samples * left as f64 / scale / (width - left) as f64;
            let credit = |at: usize, _, steps| symbols[ranges[at].symbol].samples += steps as f64 * rest;
            bin.divide(ranges, |it| &it.range, credit);
        }
        self.data.samples += samples;
    }

    fn add_counts(&mut self, gmon: &Gmon) {
        let mut calls = Map::<_, u128>::default();
        for arc in &gmon.arcs {
            let caller = self.range_at(arc.from).map_or(UNKNOWN, |listed| listed.symbol);
            let callee = self.range_at(arc.to).map_or(UNKNOWN, |listed| listed.function);
            *calls.entry((caller, callee)).or_default() += u128::from(arc.calls);
        }
        let edge = |((caller, callee), calls)| Edge { caller, callee, calls, measured: None };
        self.data.edges = calls.into_iter().map(edge).collect();
        let block = |&(address, count): &(u64, u64)| {
            (self.range_at(address).map_or(UNKNOWN, |listed| listed.symbol), address, count)
        };
        self.data.blocks = gmon.blocks.iter().map(block).collect();
    }
}

fn function(piece: &CodePiece, binary: &Binary, request: &Request) -> Symbol {
    let raw_name = piece.symbol.clone().unwrap_or_else(|| binary.function(piece.entry).name);
    // Fortran's names stay as they are, since scripts know them so.
    let demangles = is_mangled(&raw_name) && !request.raw_names;
    Symbol {
        name: if demangles { demangle(&raw_name) } else { raw_name.clone() },
        raw_name,
        address: Some(piece.entry),
        is_local: piece.is_local,
        is_filler: piece.symbol.is_none(),
        ..Symbol::default()
    }
}
