//! Finds the tables of 32-bit distances that position-independent code jumps through.
//!
//! Nothing says where a table ends. Too long a reading only adds ways into the code; too short a one would lose some.

use std::ops::Range;

/// A table of differences between labels is tried against at most this many labels.
const BASE_LABELS: usize = 8;
/// Smaller numbers would all lead to code, if they were added to an address in the code.
const FAR: u32 = 4096;

/// Data that code refers to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct JumpTable {
    pub start: u64,
    /// The start and the end of that code.
    pub user: (u64, u64),
    /// If its entries are relative to a label, and not to its start.
    label: Option<u64>,
}

/// A bit for each byte of code.
#[derive(Default)]
pub struct InstructionStarts {
    first_word: usize,
    words: Vec<u64>,
}

impl InstructionStarts {
    /// For code from `address` on.
    pub fn from(address: u64) -> InstructionStarts {
        InstructionStarts { first_word: (address / 64) as usize, words: Vec::new() }
    }

    #[inline]
    fn word(&mut self, number: usize) -> &mut u64 {
        let index = number - self.first_word;
        if index >= self.words.len() {
            self.words.resize(index + 64, 0);
        }
        &mut self.words[index]
    }

    #[inline]
    pub fn add(&mut self, address: u64) {
        *self.word((address / 64) as usize) |= 1 << (address % 64);
    }

    pub fn add_all(&mut self, other: &InstructionStarts) {
        (other.first_word..).zip(&other.words).for_each(|(number, bits)| *self.word(number) |= bits);
    }

    pub fn has(&self, address: u64) -> bool {
        let word = self.words.get(((address / 64) as usize).wrapping_sub(self.first_word));
        word.is_some_and(|word| word >> (address % 64) & 1 != 0)
    }
}

/// Code that does not jump itself may hand the address to its cold part.
pub fn list(code: &Range<u64>, jumps_indirectly: bool, addresses: &[u64], tables: &mut Vec<JumpTable>) {
    let is_label = |address: &u64| jumps_indirectly && code.contains(address) && *address != code.start;
    let mut labels = vec![None];
    for label in addresses.iter().copied().filter(is_label).map(Some) {
        labels.extend((labels.len() <= BASE_LABELS && !labels.contains(&label)).then_some(label));
    }
    for &start in addresses {
        tables.extend(labels.iter().map(|&label| JumpTable { start, user: (code.start, code.end), label }));
    }
}

impl JumpTable {
    /// While its entries lead to instructions. Past the `next` table, only to those of its user.
    pub fn targets(
        &self,
        bytes: &[u8],
        next: u64,
        is_code: impl Fn(u64) -> bool,
    ) -> impl Iterator<Item = u64> {
        let (base, own) = (self.label.unwrap_or(self.start), self.user.0..=self.user.1);
        let is_in_code = self.label.is_some() || is_code(self.start);
        let entries = bytes.as_chunks().0.iter().map(|&entry| i32::from_le_bytes(entry));
        entries.zip((self.start..).step_by(4)).map_while(move |(distance, at)| {
            let target = base.wrapping_add_signed(distance.into());
            let may_leave = at < next && (!is_in_code || distance.unsigned_abs() >= FAR);
            (is_code(target) && (may_leave || own.contains(&target))).then_some(target)
        })
    }
}
