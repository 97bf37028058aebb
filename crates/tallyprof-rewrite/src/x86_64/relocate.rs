//! Copies blocks into the trampolines, so that they mean there what they meant.
//!
//! iced's `BlockEncoder` makes planning a tenth slower, while the program waits, and would still leave the calls
//! and the fixups to this file.

use std::ops::Range;

use tallyprof_runtime::allocator_layout::Signature;
use tallyprof_runtime::plan_layout::Hook;
use tallyprof_symbols::PatchableCode;

use super::blocks::{Block, Exit, Field};
use super::jumps::{JUMP, SHORT_JUMP};
use super::prologue::Prologue;
use crate::writer::{Label, PlanWriter, Target};

pub const RED_ZONE_WORDS: u8 = 16;
const CALL: u8 = 0xe8;
pub const SYSTEM_CALL: [u8; 2] = [0x0f, 0x05];
const JUMP_IF_RCX_IS_ZERO: u8 = 0xe3;
/// Jumps unless rcx was 1. Neither changes the flags.
const LOOP: u8 = 0xe2;

/// Some of a module's code.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    start: u64,
    bytes: &'a [u8],
    /// In order.
    fields: &'a [Field],
}

impl<'a> Source<'a> {
    pub fn new(patchable: &'a PatchableCode, start: u64, fields: &'a [Field]) -> Source<'a> {
        Source { start, bytes: patchable.bytes_from(start), fields }
    }

    fn bytes(&self, code: Range<u64>) -> &'a [u8] {
        &self.bytes[(code.start - self.start) as usize..(code.end - self.start) as usize]
    }

    /// Whole instructions, of which none has a relative target.
    pub fn copy(&self, out: &mut PlanWriter, Range { mut start, end }: Range<u64>) {
        let fields = &self.fields[self.fields.partition_point(|field| field.address < start)..];
        for &Field { address, bytes_after } in fields.iter().take_while(|field| field.address < end) {
            let distance =
                self.bytes(address..address + 4).first_chunk().map_or(0, |&it| i32::from_le_bytes(it));
            let target = (address + 4 + u64::from(bytes_after)).wrapping_add_signed(distance.into());
            out.put(self.bytes(start..address)).put_distance_to_module(target, bytes_after.into());
            start = address + 4;
        }
        out.put(self.bytes(start..end));
    }

    /// Writes how a block ends, right after a copy of the rest. `target` is where its jump or call is to lead.
    /// Returns whether the code that is written next has to be that which follows the block.
    pub fn write_exit(&self, out: &mut PlanWriter, block: &Block, target: Target, next: Target) -> bool {
        let code = block.exit_code();
        match block.exit {
            Exit::Falls => return true,
            Exit::Leaves | Exit::Returns => self.copy(out, code),
            Exit::Jump(_) => jump(out, target),
            Exit::LeafCall(_) => {
                out.put(&[CALL]).put_distance(target);
                return true;
            }
            Exit::Branch(_) => {
                branch(out, self.bytes(code), target);
                return true;
            }
            Exit::SystemCall { is_watched } => write_system_call(out, block, is_watched, next),
            _ if block.exits_in_place => jump(out, Target::Module(code.start)),
            Exit::Call(_) => jump(push_return_address(out, &code), target),
            Exit::IndirectCall => {
                let start = push_return_address(out, &code).offset();
                self.copy(out, code);
                // No prefix is 0xff. In the byte after it, /2 is a call and /4 a jump.
                let operation = out.written_from(start).iter_mut().skip_while(|byte| **byte != 0xff).nth(1);
                operation.into_iter().for_each(|operation| *operation ^= (2 ^ 4) << 3);
            }
        }
        false
    }
}

pub fn jump(out: &mut PlanWriter, target: Target) {
    match out.short_distance_back(target) {
        Some(distance) => out.put(&[SHORT_JUMP, distance]),
        None => out.put(&[JUMP]).put_distance(target),
    };
}

fn branch(out: &mut PlanWriter, code: &[u8], target: Target) {
    let condition = match code {
        [.., 0x0f, opcode @ 0x80..=0x8f, _, _, _, _] | [.., opcode @ 0x70..=0x7f, _] => opcode & 0x0f,
        // `loop` and `jrcxz` have no long form: they skip a short jump over a long one.
        _ => {
            out.put(&code[..code.len() - 1]).put(&[2, SHORT_JUMP, 5, JUMP]).put_distance(target);
            return;
        }
    };
    match out.short_distance_back(target) {
        Some(distance) => out.put(&[0x70 | condition, distance]),
        None => out.put(&[0x0f, 0x80 | condition]).put_distance(target),
    };
}

/// The callee must see the original return address: exceptions unwind by it, and it names the caller.
/// A real call comes first, so that the CPU's guesses of outer returns stay in step.
fn push_return_address<'o>(out: &'o mut PlanWriter, call: &Range<u64>) -> &'o mut PlanWriter {
    out.stands_for(call.start, 0, false).put(&[0xe8, 1, 0, 0, 0, 0xcc]); // call over an int3
    out.stands_for(call.start, 1, false).put(&[0x50]); // push rax
    out.stands_for(call.start, 2, false);
    out.put(&[0x48, 0x8d, 0x05]).put_distance_to_module(call.end, 0); // lea rax, [rip + return]
    out.put(&[0x48, 0x89, 0x44, 0x24, 0x08, 0x58]); // mov [rsp + 8], rax; pop rax
    out.stands_for(call.start, 1, false)
}

/// Calls the runtime in place of the code at `address`, with an argument on the stack if there is one.
pub fn call_hook(out: &mut PlanWriter, address: u64, hook: Hook, argument: Option<u32>) {
    let words = RED_ZONE_WORDS + u8::from(argument.is_some());
    out.stands_for(address, 0, false).put(&[0x48, 0x8d, 0x64, 0x24, 0x80]); // lea rsp, [rsp - 128]
    if let Some(argument) = argument {
        out.stands_for(address, RED_ZONE_WORDS, false).put(&[0x68]).put(&argument.to_le_bytes()); // push
    }
    out.stands_for(address, words, false).put_call(hook);
    out.put(&[0x48, 0x8d, 0xa4, 0x24, 8 * words, 0, 0, 0]).stands_for(address, 0, false); // lea rsp, back
}

/// Hands the call of the function at `entry` to the runtime, which makes it at the code that is written next.
pub fn track_allocation(out: &mut PlanWriter, entry: u64, signature: Signature) {
    let code = out.new_labels(1);
    out.stands_for(entry, 0, false).put(&[0x4c, 0x8d, 0x15]).put_distance(Target::Label(code)); // lea r10, code
    out.put(&[0x41, 0xbb, signature as u8, 0, 0, 0]).put_jump(Hook::Allocator); // mov r11d, signature
    out.bind(code).put(&[0xf3, 0x0f, 0x1e, 0xfa]); // endbr64
}

/// A thread may be cancelled while it waits in a system call, and older unwinders could not leave a copy.
fn write_system_call(out: &mut PlanWriter, block: &Block, is_watched: bool, next: Target) {
    let code = block.exit_code();
    let make_here =
        |out: &mut PlanWriter| _ = out.copies(code.start, 0).put(&SYSTEM_CALL).stands_for(code.end, 0, false);
    let skip = |out: &mut PlanWriter, opcode: u8, skipped: &dyn Fn(&mut PlanWriter)| {
        let field = out.put(&[opcode, 0]).offset() - 1;
        skipped(out);
        out.set_short_distance(field, out.offset());
    };
    let make = |out: &mut PlanWriter| {
        if !block.exits_in_place {
            make_here(out);
        }
        jump(out, if block.exits_in_place { Target::Module(code.start) } else { next });
    };
    if !is_watched {
        return make(out);
    }
    call_hook(out, code.start, Hook::SystemCall, None);
    skip(out, JUMP_IF_RCX_IS_ZERO, &|out| {
        skip(out, LOOP, &make);
        jump(out.stands_for(code.end, 0, false), next);
    });
    make_here(out);
    skip(out.put(&[0x48, 0x89, 0xc1]), JUMP_IF_RCX_IS_ZERO, &|out| jump(out, next)); // mov rcx, rax
    call_hook(out, code.end, Hook::Child, None);
    jump(out, next);
}

/// Copies a prologue, and goes on at `resume` in the module. Returns the first of a label for each instruction.
pub fn write_prologue(
    out: &mut PlanWriter,
    patchable: &PatchableCode,
    prologue: &Prologue,
    resume: u64,
) -> Label {
    let relative =
        prologue.instructions.iter().filter(|(instruction, _)| instruction.is_ip_rel_memory_operand());
    let fields = Vec::from_iter(relative.map(|(instruction, offsets)| Field::of(instruction, offsets)));
    let (source, labels) =
        (Source::new(patchable, prologue.entry, &fields), out.new_labels(prologue.instructions.len()));
    let mut goes_on = true;
    for (index, (instruction, _)) in prologue.instructions.iter().enumerate() {
        let block = Block::of(std::slice::from_ref(instruction));
        source.copy(out.bind(labels.nth(index)).copies(block.start, 0), block.start..block.exit_code().start);
        let target = match block.exit {
            Exit::Jump(to) | Exit::Branch(to) => {
                prologue.index_of(to).map(|index| Target::Label(labels.nth(index)))
            }
            _ => None,
        };
        let target = target.unwrap_or(Target::Module(instruction.near_branch64()));
        goes_on = source.write_exit(out.copies(block.exit_code().start, 0), &block, target, target);
    }
    if goes_on {
        jump(out.stands_for(resume, 0, false), Target::Module(resume));
    }
    labels
}
