//! Chooses the instructions that move from the start of a function to its trampoline.
//!
//! The prologue covers the bytes that the jump overwrites. A short jump back into it cannot reach the
//! trampoline, so the prologue grows to include that jump; a long one is redirected where it stands.
//! Wherever else control can arrive in the prologue, a *side entry* is written: a jump to that place's copy.

use iced_x86::{ConstantOffsets, FlowControl, Instruction, Mnemonic, Register};

use super::jumps::JUMP_BYTES;
use super::references::{self, CrossReferences, LONGEST_MOVE, Reference};
use crate::reason::SkipReason;

pub struct Prologue {
    pub entry: u64,
    /// How many bytes from the entry on are free to be overwritten.
    pub room: u64,
    pub instructions: Vec<(Instruction, ConstantOffsets)>,
    /// Sorted, and without the entry.
    pub side_entries: Vec<u64>,
    /// The function's own long jumps into the prologue, from outside it.
    pub redirected: Vec<Instruction>,
}

impl Prologue {
    /// `room` may reach past the function's end only if padding follows.
    pub fn choose(xrefs: &CrossReferences<'_>, index: usize, room: u64) -> Result<Prologue, SkipReason> {
        let function = &xrefs.patchable.ranges[index].range;
        let mut decoder = references::decoder(xrefs.patchable, function.clone());
        let (instructions, side_entries, redirected) = (Vec::with_capacity(3), Vec::new(), Vec::new());
        let mut prologue = Prologue { entry: function.start, room, instructions, side_entries, redirected };
        let mut wanted_end = (function.start + room).min(function.end);
        while prologue.end() < wanted_end {
            if wanted_end > function.end.min(function.start + LONGEST_MOVE) {
                return Err(SkipReason::EnteredMidway);
            }
            while prologue.end() < wanted_end {
                let instruction = decoder.decode();
                prologue.instructions.push((instruction, decoder.get_constant_offsets(&instruction)));
                can_move(&instruction).then_some(()).ok_or(SkipReason::UnusualCode)?;
            }
            wanted_end = prologue.find_ways_in(xrefs)?;
        }
        let mut free_from = prologue.entry + room;
        for &side_entry in &prologue.side_entries {
            (side_entry >= free_from).then_some(()).ok_or(SkipReason::EnteredMidway)?;
            free_from = side_entry + JUMP_BYTES;
        }
        Ok(prologue)
    }

    /// What a function that was built with `-pg` does before it calls its hook, if that is plain and short.
    pub fn before_hook(xrefs: &CrossReferences<'_>, entry: u64, hook_call: u64) -> Option<Prologue> {
        const LONGEST: u64 = 64;
        let mut decoder = references::decoder(
            xrefs.patchable,
            entry..hook_call.checked_sub(entry).filter(|&it| it <= LONGEST)? + entry,
        );
        let (instructions, side_entries, redirected) = Default::default();
        let mut prologue = Prologue { entry, room: 0, instructions, side_entries, redirected };
        while decoder.can_decode() {
            let instruction =
                Some(decoder.decode()).filter(|it| it.flow_control() == FlowControl::Next && can_move(it))?;
            prologue.instructions.push((instruction, decoder.get_constant_offsets(&instruction)));
        }
        Some(prologue)
    }

    pub fn end(&self) -> u64 {
        self.instructions.last().map_or(self.entry, |(last, _)| last.next_ip())
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |(instruction, _)| instruction.ip()).ok()
    }

    /// Sets `side_entries` and `redirected`. Returns how far the prologue has to reach for them.
    fn find_ways_in(&mut self, xrefs: &CrossReferences<'_>) -> Result<u64, SkipReason> {
        let (entry, end) = (self.entry, self.end());
        let references = xrefs.references_in(entry..end);
        let mut wanted_end = end;
        self.side_entries = self.unlisted_ways_in(references);
        self.redirected.clear();
        for reference in references {
            let source_function = || xrefs.entry_at(reference.source);
            let is_own_jump = reference.is_direct_jump() && source_function() == Some(entry);
            if reference.kind == references::ReferenceKind::Data {
                continue;
            } else if self.index_of(reference.target).is_none() {
                // Anything but a direct transfer from a function is a guess, which this refutes.
                let is_direct =
                    reference.is_direct_jump() || reference.kind == references::ReferenceKind::Call;
                if is_direct && source_function().is_some() {
                    return Err(SkipReason::EnteredMidway);
                }
            } else if !is_own_jump {
                self.side_entries.extend((reference.target != entry).then_some(reference.target));
            } else if !(entry..end).contains(&reference.source) {
                let jump = xrefs.instruction_at(reference.source);
                match jump.is_jmp_near() || jump.is_jcc_near() {
                    true => self.redirected.push(jump),
                    false if jump.ip() < entry => return Err(SkipReason::EnteredMidway),
                    false => wanted_end = wanted_end.max(jump.next_ip()),
                }
            }
        }
        self.side_entries.sort_unstable();
        self.side_entries.dedup();
        Ok(self.side_entries.last().map_or(wanted_end, |side_entry| wanted_end.max(side_entry + JUMP_BYTES)))
    }

    /// Where calls return to, and code that nothing is seen to reach, such as an exception's handler.
    fn unlisted_ways_in(&self, references: &[Reference]) -> Vec<u64> {
        let mut ways = Vec::new();
        let (mut is_reached, mut follows_call) = (true, false);
        for (instruction, _) in &self.instructions {
            is_reached |=
                references.binary_search_by_key(&instruction.ip(), |reference| reference.target).is_ok();
            if !is_reached && references::is_filler(instruction) {
                continue;
            }
            if follows_call || !is_reached {
                ways.push(instruction.ip());
            }
            (is_reached, follows_call) =
                (references::goes_on(instruction), instruction.mnemonic() == Mnemonic::Call);
        }
        ways
    }
}

pub fn can_move(instruction: &Instruction) -> bool {
    let is_plain = match instruction.flow_control() {
        // A thread may be cancelled in a system call, and could not unwind from a trampoline.
        FlowControl::Call => instruction.is_call_near(),
        FlowControl::IndirectCall => {
            instruction.is_call_near_indirect()
                && ![instruction.memory_base(), instruction.op0_register()].contains(&Register::RSP)
        }
        FlowControl::XbeginXabortXend => false,
        _ => true,
    };
    is_plain && !instruction.is_invalid() && instruction.memory_base() != Register::EIP
}
