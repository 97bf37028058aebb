//! Gives the parts that a compiler moved out of line back to their functions.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::labels::{Label, Labels, SymbolRange};

/// A part whose function is in doubt stays by itself, under its own name.
pub(super) fn join_to_functions(labels: &Labels, pieces: &mut [(Range<u64>, SymbolRange)]) {
    let mut parts = Vec::new();
    let mut candidates: FxHashMap<&[u8], Vec<&Label>> = FxHashMap::default();
    for (_, piece) in pieces {
        let mut aliases = labels.list[piece.labels.clone()].iter();
        if let Some((label, owner)) = aliases.find_map(|label| Some((label, owner_name(labels.name(label))?)))
        {
            candidates.entry(owner).or_default();
            parts.push((piece, label, owner));
        }
    }
    if parts.is_empty() {
        return;
    }
    for label in &labels.list {
        if let Some(namesakes) = candidates.get_mut(labels.name(label)) {
            namesakes.push(label);
        }
    }
    for (piece, part, owner) in parts {
        let namesakes = &candidates[owner];
        let in_same_file =
            |label: &Label| part.file.is_some() && (label.table, label.file) == (part.table, part.file);
        let owner = match namesakes.iter().any(|label| in_same_file(label)) {
            true => only_address(namesakes, in_same_file),
            false if part.file.is_none() => only_address(namesakes, |_| true),
            false => only_address(namesakes, |label| labels.file_name(label).is_none())
                .or_else(|| only_address(namesakes, |_| true)),
        };
        piece.entry = owner.unwrap_or(piece.entry);
        piece.is_callable = false;
    }
}

fn only_address(labels: &[&Label], wanted: impl Fn(&Label) -> bool) -> Option<u64> {
    let mut addresses = labels.iter().filter(|label| wanted(label)).map(|label| label.address);
    let first = addresses.next()?;
    addresses.all(|address| address == first).then_some(first)
}

/// `f` for `f.cold`, `f.cold.2`, BOLT's `f.warm`, and clang's `f.__part.1` and `f.eh`.
fn owner_name(name: &[u8]) -> Option<&[u8]> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let stem = if digits == 0 { name } else { name[..name.len() - digits].strip_suffix(b".")? };
    [".cold", ".warm", ".__part", ".eh"].iter().find_map(|ending| stem.strip_suffix(ending.as_bytes()))
}
