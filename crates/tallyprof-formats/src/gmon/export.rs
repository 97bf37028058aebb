//! Turns the names in a profile back into the addresses of its program.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Figures, Function, Kind, Line};
use tallyprof_symbols::{Binary, CodeMap};

use super::data::{CallArc, Gmon, HistogramShape, PcHistogram};
use super::write::{FULLEST_BIN, to_bytes};
use crate::exported::{ExportError, Exported};
use crate::format::Program;

const SECOND_NS: u128 = 1_000_000_000;
/// Fine enough for gprof's hundredths of a second.
const HIGHEST_RATE: u128 = 10_000;
/// Past this count a finer rate adds only repeats of the record.
const AMPLE_BIN: u128 = 1 << 22;
/// Bins this near each other share a record, since gprof searches records one by one.
const NEAR_STEPS: u64 = 64;

pub(crate) fn export(figures: &Figures, program: &Program) -> Result<Exported, ExportError> {
    let code = program.binary.code_map();
    let mut addresses = AddressFinder::new(&program.binary, &code, module_of(figures, program)?);
    let (mut times, mut lost_ns) = (BTreeMap::<u64, u128>::new(), 0);
    for line in figures.cpu().lines().filter(|line| line.self_cost > 0) {
        *addresses.step_of(&line).map_or(&mut lost_ns, |step| times.entry(step).or_default()) +=
            line.self_cost;
    }
    if figures.cpu().runs() > 0 && times.is_empty() {
        times.insert(code.image.entry / 2, 0);
    }
    let (mut arcs, mut lost_calls) = (Vec::new(), 0);
    for arc in figures.arcs() {
        let Some(calls @ 1..) = figures.calls().of_arc(arc, false) else { continue };
        if let Some((from, to)) = addresses.entry_of(arc.caller).zip(addresses.entry_of(arc.callee)) {
            let calls = calls.try_into().map_err(|_| ExportError::TooLargeForGmon)?;
            arcs.push(CallArc { from, to, calls });
        } else {
            lost_calls += calls;
        }
    }
    let bytes = to_bytes(&Gmon { histograms: histograms(&times), arcs, blocks: Vec::new() }, &code)?;
    let note = format!(
        "gmon.out describes only {}, so {:.3} s outside it and {lost_calls} calls from or to other code are left out",
        program.name,
        lost_ns as f64 / 1e9
    );
    Ok(Exported { bytes, notes: Vec::from_iter((lost_ns + lost_calls > 0).then_some(note)) })
}

/// Any build would give a file that fits it, but its lines would be wrong.
fn module_of<'a>(figures: &'a Figures, program: &Program) -> Result<&'a str, ExportError> {
    let build = program.binary.identity();
    let module = figures.modules().find(|(_, builds)| builds.contains(&build)).map(|(name, _)| name);
    module.ok_or_else(|| ExportError::OtherProgram(program.name.clone()))
}

/// A source line, within the function that it belongs to, if that is an inlined one.
type LineKey = (Option<String>, Option<String>, Option<u32>);

struct AddressFinder<'a> {
    binary: &'a Binary,
    module: &'a str,
    /// By name and file key.
    entries: FxHashMap<(String, String), u64>,
    /// The same, with the key of a build without debug information.
    entries_by_symbol: FxHashMap<(String, String), u64>,
    /// By entry: the function's steps of two bytes.
    steps: FxHashMap<u64, Range<u64>>,
    /// By entry: a step of each line.
    lines: FxHashMap<u64, FxHashMap<LineKey, u64>>,
}

impl<'a> AddressFinder<'a> {
    fn new(binary: &'a Binary, code: &CodeMap, module: &'a str) -> Self {
        let [mut entries, mut entries_by_symbol] = [FxHashMap::default(), FxHashMap::default()];
        let mut steps = FxHashMap::default();
        for piece in &code.pieces {
            let function = binary.function(piece.entry);
            let symbol_key = function.symbol_key.unwrap_or_else(|| function.file_key.clone());
            entries_by_symbol.entry((function.name.clone(), symbol_key)).or_insert(piece.entry);
            entries.entry((function.name, function.file_key)).or_insert(piece.entry);
            // GNU gprof gives a cold part to whatever function lies before it.
            if piece.range.start == piece.entry {
                steps.insert(piece.entry, piece.range.start.div_ceil(2)..piece.range.end / 2);
            }
        }
        AddressFinder { binary, module, entries, entries_by_symbol, steps, lines: FxHashMap::default() }
    }

    fn entry_of(&self, function: Function<'_>) -> Option<u64> {
        let key = |file: &str| (function.name().to_owned(), file.to_owned());
        let by_symbol = || self.entries_by_symbol.get(&key(function.symbol_key()));
        let entry = self.entries.get(&key(function.file_key())).or_else(by_symbol);
        entry.copied().filter(|_| function.module() == Some(self.module))
    }

    fn step_of(&mut self, line: &Line<'_>) -> Option<u64> {
        let entry = self.entry_of(line.host)?;
        let lines = self.lines.entry(entry).or_insert_with(|| {
            let steps = self.steps.get(&entry).cloned().unwrap_or_default();
            let keyed = |step: u64| {
                let frame = self.binary.frames_at(2 * step).pop()?;
                Some(((frame.inlined.map(|it| it.name), frame.path, frame.line), step))
            };
            // From the back, so that the first step of each line stays.
            steps.rev().filter_map(keyed).collect()
        });
        let inlined = (line.function.kind() == Kind::Inlined).then(|| line.function.name().to_owned());
        Some(lines.get(&(inlined, line.file.map(str::to_owned), line.line)).copied().unwrap_or(entry / 2))
    }
}

/// The lowest usual rate that loses nothing, or else the highest that the counts allow.
fn rate(times: &BTreeMap<u64, u128>) -> u128 {
    let longest = times.values().copied().max().unwrap_or(0);
    let fullest = |rate: u128| longest / (SECOND_NS / rate) + 1;
    let is_exact = |rate: u128| times.values().all(|ns| ns % (SECOND_NS / rate) == 0);
    let mut rate = 100;
    while rate < HIGHEST_RATE && !is_exact(rate) && fullest(10 * rate) <= AMPLE_BIN {
        rate *= 10;
    }
    while rate > 1 && fullest(rate) > u128::from(FULLEST_BIN) {
        rate /= 10;
    }
    rate
}

fn histograms(times: &BTreeMap<u64, u128>) -> Vec<PcHistogram> {
    let rate = rate(times);
    let (period, mut all_ns, mut given) = (SECOND_NS / rate, 0, 0);
    // Rounding the running total keeps the sum of every function, and of the whole, within one sample.
    let count = |(&step, &ns): (&u64, &u128)| {
        all_ns += ns;
        let due = (all_ns + period / 2) / period;
        (step, u64::try_from(due - std::mem::replace(&mut given, due)).unwrap_or(u64::MAX))
    };
    let counts: Vec<_> = times.iter().map(count).collect();
    let histogram = |near: &[(u64, u64)]| {
        let (first, end) = (near[0].0, near[near.len() - 1].0 + 1);
        let (addresses, bins) = (2 * first..2 * end, (end - first) as u32);
        let counts = near.iter().map(|&(step, count)| ((step - first) as u32, count)).collect();
        let shape = HistogramShape { addresses, bins, rate: rate as u32, unit: HistogramShape::SECONDS };
        PcHistogram { shape, counts }
    };
    counts.chunk_by(|a, b| b.0 - a.0 <= NEAR_STEPS).map(histogram).collect()
}
