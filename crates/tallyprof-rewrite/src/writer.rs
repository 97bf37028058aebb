//! Gathers a module's trampolines, the changes to its code, and what the runtime must fill in.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_runtime::layout;
use tallyprof_runtime::plan_layout::{
    self, COUNTS_CALL, CodeChange, Fixup, HOOKS, Hook, OriginEntry, STANDS_STILL, Springboard,
};
use zerocopy::IntoBytes;

use crate::counters::{COUNTER_BYTES, Counted};
use crate::refusals;

const INT3: u8 = 0xcc;
const UNBOUND: u32 = u32::MAX;

/// Callees are numbered across all modules, since one table counts them all.
static CALLEES: AtomicU64 = AtomicU64::new(0);

pub struct Callee {
    pub id: u64,
    pub entry: u64,
    pub hook: u64,
}

/// A place in the trampolines, which may not be written yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);

impl Label {
    /// Of those that were made together.
    pub fn nth(self, index: usize) -> Label {
        Label(self.0 + index as u32)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Module(u64),
    Label(Label),
}

#[derive(Default)]
pub struct PlanWriter {
    /// Distances are written as if the trampolines started at this address of the module.
    pub origin: u64,
    /// As in a [`plan_layout::PlanHead`].
    pub traits: u64,
    pub first_counter: u32,
    code: Vec<u8>,
    fixups: Vec<u32>,
    /// Until the end, a distance in them is a label.
    changes: Vec<CodeChange>,
    /// Those that hold no label.
    final_changes: Vec<CodeChange>,
    labels: Vec<u32>,
    /// The fields of `code` that hold a label until then.
    links: Vec<u32>,
    pub is_out_of_reach: bool,
    pub origins: Vec<OriginEntry>,
    pub callees: Vec<Callee>,
    pub counters: Vec<Counted>,
    pub springboards: Vec<Springboard>,
}

impl PlanWriter {
    pub fn new(origin: u64) -> PlanWriter {
        PlanWriter { origin, code: vec![0; 8 * HOOKS], ..PlanWriter::default() }
    }

    /// Ample for so many bytes of moved code. What is not written to costs nothing.
    pub fn reserve(&mut self, bytes: usize) {
        self.code.reserve(3 * bytes);
        self.origins.reserve(bytes / 4);
        self.changes.reserve(bytes / 8);
        self.fixups.reserve(bytes / 4);
        self.counters.reserve(bytes / 8);
    }

    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn new_callee(&mut self, entry: u64, hook: u64) -> u64 {
        let id = layout::patched_callee(CALLEES.fetch_add(1, Relaxed), hook);
        self.callees.push(Callee { id, entry, hook });
        id
    }

    /// Returns its place in an array.
    pub fn new_counter(&mut self, counted: Counted) -> u32 {
        self.counters.push(counted);
        self.counters_end() - COUNTER_BYTES
    }

    fn counters_end(&self) -> u32 {
        self.first_counter + COUNTER_BYTES * self.counters.len() as u32
    }

    pub fn new_labels(&mut self, count: usize) -> Label {
        self.labels.resize(self.labels.len() + count, UNBOUND);
        Label((self.labels.len() - count) as u32)
    }

    pub fn bind(&mut self, label: Label) -> &mut PlanWriter {
        self.labels[label.0 as usize] = self.offset();
        self
    }

    /// The distance to it from the end of a short jump that starts here, if it is written and so near.
    pub fn short_distance_back(&self, target: Target) -> Option<u8> {
        let Target::Label(label) = target else { return None };
        let distance = i64::from(self.labels[label.0 as usize]) - i64::from(self.offset() + 2);
        i8::try_from(distance).ok().map(i8::cast_unsigned)
    }

    /// What follows runs in place of the module's code at `address`, with so much more on the stack.
    pub fn stands_for(&mut self, address: u64, words_pushed: u8, is_counting: bool) -> &mut PlanWriter {
        self.note_origin(address, words_pushed, if is_counting { COUNTS_CALL } else { STANDS_STILL })
    }

    /// What follows is a copy of the code from `address` on, after so many bytes.
    pub fn copies(&mut self, address: u64, after_bytes: u16) -> &mut PlanWriter {
        self.note_origin(address, 0, after_bytes)
    }

    fn note_origin(&mut self, address: u64, words_pushed: u8, copy_from: u16) -> &mut PlanWriter {
        let (offset, place, bytes_pushed) = (self.offset(), self.place(address), 8 * u16::from(words_pushed));
        // An entry that covers no byte would only take memory.
        self.origins.pop_if(|last| last.offset == offset);
        self.origins.push(OriginEntry { offset, place, bytes_pushed, copy_from });
        self
    }

    fn place(&mut self, address: u64) -> u32 {
        u32::from_le_bytes(self.distance(self.origin, address))
    }

    pub fn put(&mut self, bytes: &[u8]) -> &mut PlanWriter {
        self.code.extend_from_slice(bytes);
        self
    }

    /// What was written from `offset` on.
    pub fn written_from(&mut self, offset: u32) -> &mut [u8] {
        &mut self.code[offset as usize..]
    }

    pub fn pad_to(&mut self, offset: u32) -> &mut PlanWriter {
        self.code.resize(offset as usize, INT3);
        self
    }

    /// The runtime has to look at what follows.
    pub fn fix(&mut self, fixup: Fixup) -> &mut PlanWriter {
        self.fixups.push(fixup.at(self.offset()));
        self
    }

    pub fn put_short_distance(&mut self, target: u32) -> &mut PlanWriter {
        self.put(&[target.wrapping_sub(self.offset() + 1) as u8])
    }

    pub fn set_short_distance(&mut self, field: u32, target: u32) {
        self.code[field as usize] = target.wrapping_sub(field + 1) as u8;
    }

    pub fn put_call(&mut self, hook: Hook) -> &mut PlanWriter {
        self.put_through(0x15, hook)
    }

    pub fn put_jump(&mut self, hook: Hook) -> &mut PlanWriter {
        self.put_through(0x25, hook)
    }

    fn put_through(&mut self, operation: u8, hook: Hook) -> &mut PlanWriter {
        let distance = (8 * hook as u32).wrapping_sub(self.offset() + 6);
        self.put(&[0xff, operation]).put(&distance.to_le_bytes())
    }

    pub fn put_distance(&mut self, target: Target) -> &mut PlanWriter {
        match target {
            Target::Module(address) => self.put_distance_to_module(address, 0),
            Target::Label(label) => {
                self.links.push(self.offset());
                self.put(&label.0.to_le_bytes())
            }
        }
    }

    /// `bytes_after` is what follows the distance in its instruction.
    pub fn put_distance_to_module(&mut self, address: u64, bytes_after: usize) -> &mut PlanWriter {
        let distance = self.distance(self.address_of(self.offset() + 4 + bytes_after as u32), address);
        self.fix(Fixup::Distance).put(&distance)
    }

    /// The distance that a jump in the module holds if it ends at `address` and leads to `label`, which is written.
    pub fn put_distance_from_module(&mut self, address: u64, label: Label) -> &mut PlanWriter {
        let distance = self.distance(address, self.address_of(self.labels[label.0 as usize]));
        self.fix(Fixup::DistanceBack).put(&distance)
    }

    /// Replaces the start of `before`, which is what the file has at `address`.
    pub fn overwrite(&mut self, address: u64, before: &[u8], after: &[u8]) {
        let five = |bytes: &[u8]| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
        let (place, bytes) = (self.place(address), after.len() as u16);
        self.changes.push(CodeChange { place, before: five(before), after: five(after), bytes });
    }

    /// The same, for bytes whose distance is worked out already.
    pub fn overwrite_finally(&mut self, address: u64, before: &[u8], after: &[u8]) {
        self.overwrite(address, before, after);
        self.final_changes.extend(self.changes.pop());
    }

    pub fn overwrite_with_distance(
        &mut self,
        address: u64,
        before: &[u8],
        opcode: Option<u8>,
        target: Label,
    ) {
        let [a, b, c, d] = target.0.to_le_bytes();
        self.overwrite(address, before, &[opcode.unwrap_or(0), a, b, c, d][usize::from(opcode.is_none())..]);
    }

    pub fn note_springboard(&mut self, springboard: u64, stands_for: u64) {
        let places = [self.place(springboard), self.place(stands_for)];
        self.springboards.push(places);
    }

    pub fn address_of(&self, offset: u32) -> u64 {
        self.origin.wrapping_add(offset.into())
    }

    fn distance(&mut self, from: u64, to: u64) -> [u8; 4] {
        let distance = i32::try_from(to.wrapping_sub(from).cast_signed());
        self.is_out_of_reach |= distance.is_err();
        distance.unwrap_or(0).to_le_bytes()
    }

    fn resolve_labels(&mut self) {
        let resolve = |field: &mut [u8; 4], end: u32| {
            let target = self.labels[u32::from_le_bytes(*field) as usize];
            assert!(target != UNBOUND, "code that is jumped to has been written");
            *field = target.wrapping_sub(end).to_le_bytes();
        };
        for &link in &self.links {
            self.code[link as usize..]
                .first_chunk_mut()
                .into_iter()
                .for_each(|field| resolve(field, link + 4));
        }
        for CodeChange { place, after, bytes, .. } in &mut self.changes {
            let end = place.wrapping_add((*bytes).into());
            after[..usize::from(*bytes)].last_chunk_mut().into_iter().for_each(|field| resolve(field, end));
        }
    }

    /// As [`plan_layout::PlanHead`] describes it, or why the module must be left alone.
    pub fn finish(&mut self) -> Result<Vec<u8>, &'static str> {
        if self.is_out_of_reach || self.code.len() as u64 >= plan_layout::MOST_TRAMPOLINE_BYTES {
            return Err(refusals::TOO_LARGE);
        }
        self.resolve_labels();
        self.changes.append(&mut self.final_changes);
        self.changes.sort_by_key(|change| change.place);
        self.springboards.sort_unstable();
        // Symbols can make two readings of the same bytes, and each may be patched.
        if self.changes.array_windows().any(|[one, next]| next.place - one.place < one.bytes.into()) {
            return Err(refusals::CONTRADICTORY);
        }
        let sizes = [
            self.changes.len(),
            self.origins.len(),
            self.springboards.len(),
            self.fixups.len(),
            self.code.len(),
        ];
        let mut bytes = Vec::with_capacity(128 + 16 * sizes[..4].iter().sum::<usize>() + self.code.len());
        bytes.extend([self.origin].as_bytes());
        bytes.extend(sizes.map(|size| size as u64).as_bytes());
        bytes.extend([self.first_counter.into(), self.counters_end().into(), self.traits].as_bytes());
        for CodeChange { place, before, after, bytes: length } in &self.changes {
            [place.as_bytes(), before, after, length.as_bytes()].into_iter().for_each(|it| bytes.extend(it));
        }
        for OriginEntry { offset, place, bytes_pushed, copy_from } in &self.origins {
            bytes
                .extend([*offset, *place, u32::from(*bytes_pushed) | u32::from(*copy_from) << 16].as_bytes());
        }
        [self.springboards.as_bytes(), self.fixups.as_bytes(), &self.code]
            .into_iter()
            .for_each(|it| bytes.extend(it));
        Ok(bytes)
    }
}
