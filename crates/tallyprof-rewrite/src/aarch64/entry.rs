//! What happens when a function is entered, before its own code.

use std::ops::Range;

use tallyprof_runtime::allocator_layout::Signature;
use tallyprof_runtime::layout::HOOK_PATCH;
use tallyprof_runtime::plan_layout::Hook;
use tallyprof_symbols::{Aarch64Flow as Flow, PatchableCode, aarch64_flow as flow};

use super::encoding::{BRANCH, CALL, branch, instructions, put, put_branch, put_branch_to_module};
use super::relocate;
use crate::reason::SkipReason;
use crate::writer::PlanWriter;

/// `bti c` and `bti jc`.
const MARKS: [u32; 2] = [0xd503_245f, 0xd503_24df];
/// `paciasp` and `pacibsp`, where calls may land too.
const SIGNINGS: [u32; 2] = [0xd503_233f, 0xd503_237f];
/// Makes `autiasp` of `paciasp`.
const UNDO: u32 = 0x80;

/// The offsets of the jumps to the runtime's hooks.
pub struct Stubs {
    search: u32,
    allocator: u32,
}

impl Stubs {
    pub fn write(out: &mut PlanWriter) -> Stubs {
        let [search, allocator] = [Hook::Search, Hook::Allocator].map(|hook| {
            let start = out.offset();
            let words_back = (8 * hook as u32).wrapping_sub(start) >> 2 & 0x7_ffff;
            put(out, &[0x5800_0010 | words_back << 5, 0xd61f_0200]); // ldr x16, its slot; br x16
            start
        });
        Stubs { search, allocator }
    }
}

pub struct Entry {
    start: u64,
    /// The instruction before the replaced one, if that signs the return address.
    signing: Option<u32>,
    replaced: (u64, u32),
    /// The function's own jumps to either, which are no calls.
    loops: Vec<(u64, u32)>,
}

impl Entry {
    pub fn choose(code: &PatchableCode, function: &Range<u64>) -> Result<Entry, SkipReason> {
        let mut all = instructions(code, function).peekable();
        let landing = all.next_if(|(_, word)| MARKS.contains(word) || SIGNINGS.contains(word));
        let replaced = all.next().filter(|_| function.start.is_multiple_of(4)).ok_or(SkipReason::TooShort)?;
        let (mut loops, mut has_table) = (Vec::new(), false);
        for (address, word) in all {
            match flow(word, address) {
                Flow::Jump(target) | Flow::Branch(target)
                    if (function.start..=replaced.0).contains(&target) =>
                {
                    loops.push((address, word))
                }
                // Tail calls go through the other two.
                Flow::IndirectJump(register) => has_table |= !matches!(register, 16 | 17),
                _ => {}
            }
        }
        let signing = landing.map(|it| it.1).filter(|word| SIGNINGS.contains(word));
        match relocate::can_move(replaced.1) {
            false => Err(SkipReason::UnusualCode),
            // A case of the table may go round the same loop.
            true if has_table && !loops.is_empty() => Err(SkipReason::EnteredMidway),
            true => Ok(Entry { start: function.start, signing, replaced, loops }),
        }
    }

    pub fn write(&self, out: &mut PlanWriter, stubs: &Stubs, counts: bool, allocator: Option<Signature>) {
        lead(out, self.replaced);
        counts.then(|| self.count(out, stubs));
        // Whoever comes next finds the return address as the call has left it.
        put(out.stands_for(self.replaced.0, 0, false), self.signing.map(|word| word | UNDO).as_slice());
        out.stands_for(self.start, 0, false);
        if let Some(signature) = allocator {
            put(out, &[0x1000_0069, 0x5280_000a | (signature as u32) << 5]); // adr x9, what follows; mov w10, signature
            put_branch(out, BRANCH, stubs.allocator);
        }
        let from_start = out.offset();
        put(out, self.signing.as_slice());
        let from_replaced = out.offset();
        let jump = |out: &mut PlanWriter, target: u64| match target {
            _ if target == self.replaced.0 => put_branch(out, BRANCH, from_replaced),
            _ if target == self.start => put_branch(out, BRANCH, from_start),
            _ => put_branch_to_module(out, target),
        };
        relocate::write(out, self.replaced, jump);
        for &instruction in &self.loops {
            lead(out, instruction);
            relocate::write(out, instruction, jump);
        }
    }

    /// While anything is pushed, the link register is on top of the stack.
    fn count(&self, out: &mut PlanWriter, stubs: &Stubs) {
        let (id, address) = (out.new_callee(self.start, HOOK_PATCH) as u32, self.replaced.0);
        put(out.stands_for(address, 0, true), &[0xa9be_47fe]); // stp x30, x17, [sp, #-32]!
        put(out.stands_for(address, 4, true), &[0xf900_0bf0]); // str x16, [sp, #16]
        put(out, &[0x5280_0011 | (id & 0xffff) << 5, 0x72a0_0011 | id >> 16 << 5]); // mov w17, id
        put_branch(out, CALL, stubs.search);
        put(out, &[0xf940_0bf0, 0xa8c2_47fe]); // ldr x16, [sp, #16]; ldp x30, x17, [sp], #32
    }
}

/// Replaces an instruction of the module's by a branch to what is written next.
fn lead(out: &mut PlanWriter, (address, word): (u64, u32)) {
    let branch = branch(out, BRANCH, address, out.address_of(out.offset()));
    out.overwrite_finally(address, &word.to_le_bytes(), &branch.to_le_bytes());
}
