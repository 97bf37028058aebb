//! Chooses the instructions that move from the start of a function to its trampoline.
//!
//! The region covers the bytes that the jump overwrites. A short jump back into it cannot reach the
//! trampoline, so the region grows to include that jump; a long one is redirected where it stands.
//! Wherever else control can arrive in the region, a *door* is written: a jump to that place's copy.

use iced_x86::{ConstantOffsets, Decoder, FlowControl, Instruction, Mnemonic, Register, RflagsBits};

use super::JUMP_BYTES;
use super::survey::{self, Arrival, LONGEST_MOVE, Survey};
use crate::reason::Reason;

const FLAGS_LOOKAHEAD: usize = 32;
const ARITHMETIC_FLAGS: u32 =
    RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;

pub struct Region {
    pub entry: u64,
    /// How many bytes from the entry on are free to be overwritten.
    pub room: u64,
    pub instructions: Vec<(Instruction, ConstantOffsets)>,
    /// Sorted, and without the entry.
    pub doors: Vec<u64>,
    /// The function's own long jumps into the region, from outside it.
    pub redirected: Vec<Instruction>,
}

impl Region {
    /// `room` may reach past the function's end only if padding follows.
    pub fn choose(survey: &Survey<'_>, index: usize, room: u64) -> Result<Region, Reason> {
        let function = &survey.anatomy.stretches[index].range;
        let mut decoder = survey::decoder(survey.anatomy, function.clone());
        let (instructions, doors, redirected) = (Vec::with_capacity(3), Vec::new(), Vec::new());
        let mut region = Region { entry: function.start, room, instructions, doors, redirected };
        let mut wanted_end = (function.start + room).min(function.end);
        while region.end() < wanted_end {
            if wanted_end > function.end.min(function.start + LONGEST_MOVE) {
                return Err(Reason::EnteredMidway);
            }
            while region.end() < wanted_end {
                let instruction = decoder.decode();
                region.instructions.push((instruction, decoder.get_constant_offsets(&instruction)));
                can_move(&instruction).then_some(()).ok_or(Reason::UnusualCode)?;
            }
            wanted_end = region.find_ways_in(survey)?;
        }
        let mut free_from = region.entry + room;
        for &door in &region.doors {
            (door >= free_from).then_some(()).ok_or(Reason::EnteredMidway)?;
            free_from = door + JUMP_BYTES;
        }
        if expects_flags(survey::decoder(survey.anatomy, function.clone())) {
            Err(Reason::NotCalled)
        } else {
            Ok(region)
        }
    }

    pub fn end(&self) -> u64 {
        self.instructions.last().map_or(self.entry, |(last, _)| last.next_ip())
    }

    pub fn has_instruction_at(&self, address: u64) -> bool {
        self.instructions.binary_search_by_key(&address, |(instruction, _)| instruction.ip()).is_ok()
    }

    /// Sets `doors` and `redirected`. Returns how far the region has to reach for them.
    fn find_ways_in(&mut self, survey: &Survey<'_>) -> Result<u64, Reason> {
        let (entry, end) = (self.entry, self.end());
        let arrivals = survey.arrivals_in(entry..end);
        let mut wanted_end = end;
        self.doors = self.unlisted_ways_in(arrivals);
        self.redirected.clear();
        for arrival in arrivals {
            let source_function = || survey.entry_at(arrival.source);
            let is_own_jump = arrival.is_direct_jump() && source_function() == Some(entry);
            if !self.has_instruction_at(arrival.target) {
                // Anything but a direct transfer from a function is a guess, which this refutes.
                let is_direct = arrival.is_direct_jump() || arrival.means == survey::Means::Call;
                if is_direct && source_function().is_some() {
                    return Err(Reason::EnteredMidway);
                }
            } else if !is_own_jump {
                self.doors.extend((arrival.target != entry).then_some(arrival.target));
            } else if !(entry..end).contains(&arrival.source) {
                let jump = survey.instruction_at(arrival.source);
                match jump.is_jmp_near() || jump.is_jcc_near() {
                    true => self.redirected.push(jump),
                    false if jump.ip() < entry => return Err(Reason::EnteredMidway),
                    false => wanted_end = wanted_end.max(jump.next_ip()),
                }
            }
        }
        self.doors.sort_unstable();
        self.doors.dedup();
        Ok(self.doors.last().map_or(wanted_end, |door| wanted_end.max(door + JUMP_BYTES)))
    }

    /// Where calls return to, and code that nothing is seen to reach, such as an exception's handler.
    fn unlisted_ways_in(&self, arrivals: &[Arrival]) -> Vec<u64> {
        let mut ways = Vec::new();
        let (mut is_reached, mut follows_call) = (true, false);
        for (instruction, _) in &self.instructions {
            is_reached |= arrivals.binary_search_by_key(&instruction.ip(), |arrival| arrival.target).is_ok();
            if !is_reached && survey::is_filler(instruction) {
                continue;
            }
            if follows_call || !is_reached {
                ways.push(instruction.ip());
            }
            (is_reached, follows_call) =
                (survey::goes_on(instruction), instruction.mnemonic() == Mnemonic::Call);
        }
        ways
    }
}

/// Counting changes the flags, as any call may.
fn expects_flags(code: Decoder<'_>) -> bool {
    for instruction in code.into_iter().take(FLAGS_LOOKAHEAD) {
        if instruction.rflags_read() & ARITHMETIC_FLAGS != 0 {
            return true;
        }
        if instruction.rflags_modified() & ARITHMETIC_FLAGS != 0
            || instruction.flow_control() != FlowControl::Next
        {
            break;
        }
    }
    false
}

fn can_move(instruction: &Instruction) -> bool {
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
