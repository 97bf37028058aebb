//! What tcmalloc writes: a line `LIVE: BYTES [ALL: BYTES] @ ADDRESSES` for each stack, after one like it for the whole.

use super::stacks::{REMEDY, Stacks};
use crate::error::{Fault, Position};
use crate::input::{FileStart, Input, LINE_ENDS, Line};

const HEADER: &str = "heap profile:";
const MAPPINGS: &str = "MAPPED_LIBRARIES:";
const TYPES: [[&str; 2]; 4] = [
    ["alloc_objects", "count"],
    ["alloc_space", "bytes"],
    ["inuse_objects", "count"],
    ["inuse_space", "bytes"],
];

pub(super) fn recognises(start: &FileStart<'_>) -> bool {
    let text = start.text();
    let first = text.trim_start().split(LINE_ENDS).next().unwrap_or_default();
    first.strip_prefix(HEADER).and_then(split).is_some()
}

/// The live blocks and bytes, all blocks and bytes, and what follows the `@`.
fn split(line: &str) -> Option<([u64; 4], &str)> {
    let (figures, rest) = line.split_once('@')?;
    let figures = figures.split([':', '[', ']']).map(str::trim).filter(|it| !it.is_empty());
    let figures: Vec<_> = figures.map(|it| it.parse().ok()).collect::<Option<_>>()?;
    Some((figures.try_into().ok()?, rest.trim()))
}

struct HeapReader {
    stacks: Stacks,
    /// The mean bytes between samples, or 0 if every block was counted.
    period: u64,
    is_at_mappings: bool,
}

impl HeapReader {
    fn new(text: &str, line: Line<'_>) -> Result<HeapReader, Fault> {
        let header = text.strip_prefix(HEADER).and_then(split);
        let (_, kind) =
            header.ok_or_else(|| line.fault("this is no header of a gperftools profile", REMEDY))?;
        let period = match kind.split_once('/') {
            Some(("heap_v2" | "heapz_v2", period)) => period.parse().ok(),
            _ => (kind == "heapprofile").then_some(0),
        };
        let remedy =
            "give one written by HEAPPROFILE or GetHeapSample; for a Go program, one without ?debug=1";
        let period = period
            .ok_or_else(|| line.fault(format!("heap profiles of the kind '{kind}' are not read"), remedy))?;
        // A sample knows only the blocks that are live.
        let types = if period == 0 { &TYPES[..] } else { &TYPES[2..] };
        Ok(HeapReader { stacks: Stacks::new(types, period), period, is_at_mappings: false })
    }

    fn add(&mut self, text: &str, line: Line<'_>) -> Result<(), Fault> {
        self.is_at_mappings |= text == MAPPINGS;
        if self.is_at_mappings {
            self.stacks.add_mapping(text);
            return Ok(());
        }
        let call =
            |word: &str| Some(u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()?.saturating_sub(1));
        let stack = split(text).and_then(|(figures, rest)| {
            Some((figures, rest.split_whitespace().map(call).collect::<Option<Vec<_>>>()?))
        });
        let ([live, live_bytes, all, all_bytes], addresses) =
            stack.ok_or_else(|| line.fault("this is no stack of a heap profile", REMEDY))?;
        let amounts = if self.period == 0 {
            [all, all_bytes, live, live_bytes].map(u128::from).to_vec()
        } else {
            // A block was sampled with this chance.
            let chance = -(-(live_bytes as f64 / live as f64) / self.period as f64).exp_m1();
            [live, live_bytes]
                .map(|amount| if chance > 0.0 { (amount as f64 / chance) as u128 } else { 0 })
                .to_vec()
        };
        self.stacks.add(addresses.into_iter(), &amounts, Position::Line(line.number))
    }
}

pub(super) fn read(input: &mut Input) -> Result<Stacks, Fault> {
    let mut reader: Option<HeapReader> = None;
    input.for_each_line(|line| {
        let text = String::from_utf8_lossy(line.bytes.trim_ascii());
        match &mut reader {
            _ if text.is_empty() || text.starts_with('#') => {}
            Some(reader) => reader.add(&text, line)?,
            None => reader = Some(HeapReader::new(&text, line)?),
        }
        Ok(())
    })?;
    reader.map(|it| it.stacks).ok_or_else(|| Fault::whole("it is empty", REMEDY))
}
