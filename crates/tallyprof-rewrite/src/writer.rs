//! Gathers a module's trampolines, the changes to its code, and what the runtime must fill in.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_runtime::layout::{self, CodeChange, Fixup, OriginEntry};
use zerocopy::IntoBytes;

use crate::refusals;

const INT3: u8 = 0xcc;

/// Callees are numbered across all modules, since one table counts them all.
static CALLEES: AtomicU64 = AtomicU64::new(0);

pub struct Callee {
    pub id: u64,
    pub entry: u64,
    pub hook: u64,
}

#[derive(Default)]
pub struct PlanWriter {
    /// Distances are written as if the trampolines started at this address of the module.
    origin: u64,
    code: Vec<u8>,
    fixups: Vec<u32>,
    changes: Vec<CodeChange>,
    is_out_of_reach: bool,
    pub origins: Vec<OriginEntry>,
    pub callees: Vec<Callee>,
    /// Each with the entry that leads to it.
    pub springboards: Vec<(u64, u64)>,
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

impl PlanWriter {
    /// Holds the address of the runtime's slow path.
    pub const SEARCH_SLOT: u32 = 0;

    pub fn new(origin: u64) -> PlanWriter {
        let mut out = PlanWriter { origin, ..PlanWriter::default() };
        out.put_address(Fixup::Search);
        out
    }

    /// Ample for nearly any function. What is not written to costs nothing.
    pub fn reserve(&mut self, functions: usize) {
        self.code.reserve(160 * functions);
        self.origins.reserve(16 * functions);
        self.changes.reserve(2 * functions);
    }

    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn new_callee(&mut self, entry: u64, hook: u64) -> u64 {
        let id = layout::patched_callee(CALLEES.fetch_add(1, Relaxed), hook);
        self.callees.push(Callee { id, entry, hook });
        id
    }

    /// What follows runs in place of the module's code at `address`, with so much more on the stack.
    pub fn stands_for(&mut self, address: u64, words_pushed: u8, is_counting: bool) -> &mut PlanWriter {
        // An entry that covers no byte would only take memory.
        let (offset, bytes_pushed) = (self.offset(), 8 * u16::from(words_pushed));
        self.origins.pop_if(|last| last.offset == offset);
        self.origins.push(OriginEntry { offset, bytes_pushed, is_counting: is_counting.into(), address });
        self
    }

    pub fn put(&mut self, bytes: &[u8]) -> &mut PlanWriter {
        self.code.extend_from_slice(bytes);
        self
    }

    pub fn pad_to(&mut self, offset: u32) -> &mut PlanWriter {
        self.code.resize(offset as usize, INT3);
        self
    }

    pub fn put_address(&mut self, of: Fixup) -> &mut PlanWriter {
        self.fixups.push(of.at(self.offset()));
        self.put(&[0; 8])
    }

    pub fn put_short_distance(&mut self, target: u32) -> &mut PlanWriter {
        self.put(&[target.wrapping_sub(self.offset() + 1) as u8])
    }

    pub fn set_short_distance(&mut self, field: u32, target: u32) {
        self.code[field as usize] = target.wrapping_sub(field + 1) as u8;
    }

    pub fn put_distance(&mut self, target: u32) -> &mut PlanWriter {
        self.put(&target.wrapping_sub(self.offset() + 4).to_le_bytes())
    }

    pub fn set_distance(&mut self, field: u32, target: u32) {
        self.code[field as usize..][..4].copy_from_slice(&target.wrapping_sub(field + 4).to_le_bytes());
    }

    /// `bytes_after` is what follows the distance in its instruction.
    pub fn put_distance_to_module(&mut self, address: u64, bytes_after: usize) -> &mut PlanWriter {
        self.fixups.push(Fixup::Distance.at(self.offset()));
        let distance = self.distance(self.address_of(self.offset() + 4 + bytes_after as u32), address);
        self.put(&distance)
    }

    /// Replaces the start of `before`, which is what the file has at `address`.
    pub fn overwrite(&mut self, address: u64, before: &[u8], after: &[u8]) {
        let (before, bytes) = (word(&before[..after.len().min(before.len())]), after.len() as u64);
        self.changes.push(CodeChange { address, before, after: word(after), bytes });
    }

    pub fn overwrite_with_distance(&mut self, address: u64, before: &[u8], opcode: &[u8], target: u32) {
        let distance = self.distance(address.wrapping_add(opcode.len() as u64 + 4), self.address_of(target));
        self.overwrite(address, before, &[opcode, &distance].concat());
    }

    fn address_of(&self, offset: u32) -> u64 {
        self.origin.wrapping_add(offset.into())
    }

    fn distance(&mut self, from: u64, to: u64) -> [u8; 4] {
        let distance = i32::try_from(to.wrapping_sub(from).cast_signed());
        self.is_out_of_reach |= distance.is_err();
        distance.unwrap_or(0).to_le_bytes()
    }

    /// Symbols can make two readings of the same bytes, and each may be patched.
    fn changes_overlap(&self) -> bool {
        let mut spans: Vec<_> = self.changes.iter().map(|it| (it.address, it.bytes)).collect();
        spans.sort_unstable();
        spans.array_windows().any(|[(start, bytes), (next, _)]| next - start < *bytes)
    }

    /// As [`layout::PlanHead`] describes it, or why the module must be left alone.
    pub fn to_bytes(&self) -> Result<Vec<u8>, &'static str> {
        if self.is_out_of_reach || self.code.len() as u64 >= layout::MOST_TRAMPOLINE_BYTES {
            return Err(refusals::TOO_LARGE);
        }
        if self.changes_overlap() {
            return Err(refusals::CONTRADICTORY);
        }
        let [changes, origins, fixups, code_bytes] =
            [self.changes.len(), self.origins.len(), self.fixups.len(), self.code.len()].map(|it| it as u64);
        let head = [self.origin, changes, origins, fixups, code_bytes];
        let change = |it: &CodeChange| [it.address, it.before, it.after, it.bytes];
        let changes: Vec<_> = self.changes.iter().map(change).collect();
        let entry = |it: &OriginEntry| {
            [
                u64::from(it.offset) | u64::from(it.bytes_pushed) << 32 | u64::from(it.is_counting) << 48,
                it.address,
            ]
        };
        let origins: Vec<_> = self.origins.iter().map(entry).collect();
        Ok([head.as_bytes(), changes.as_bytes(), origins.as_bytes(), self.fixups.as_bytes(), &self.code]
            .concat())
    }
}
