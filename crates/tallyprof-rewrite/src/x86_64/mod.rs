//! Plans the trampolines of x86-64 code, and the jumps to them.

mod counter;
mod entries;
mod exclusions;
mod jumps;
mod liveness;
mod prologue;
pub mod references;
mod relocate;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tallyprof_runtime::layout::{HOOK_FENTRY, HOOK_MCOUNT, HOOK_PATCH};
use tallyprof_symbols::{Binary, PatchableCode};

use self::counter::ReturnAddress;
use self::entries::{PatchedEntries, PatchedEntry};
use self::jumps::{JUMP, JUMP_BYTES, SHORT_JUMP, SHORT_JUMP_BYTES};
use self::liveness::RegisterSet;
use self::references::{CrossReferences, ReferenceKind};
use crate::reason::SkipReason;
use crate::writer::PlanWriter;

const LOOKAHEAD_BYTES: u64 = 256;
const CHANGED_BY_HOOKS: RegisterSet = 1 << 11;
/// In a module with no more direct calls than this, they are led straight to the trampolines, which
/// use dead registers. In a larger one, that would delay the start.
const MOST_CALLS_TO_TUNE: usize = 100_000;
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// A call of `mcount` or `__fentry__`. A jump to a trampoline does its work in less time.
pub struct HookCall {
    pub entry: u64,
    address: u64,
    hook: u64,
    /// From the call on.
    bytes: Vec<u8>,
}

pub fn hook_calls(binary: &Binary) -> Vec<HookCall> {
    let kinds = [(HOOK_MCOUNT, &["mcount", "_mcount"][..]), (HOOK_FENTRY, &["__fentry__"])];
    let imported = kinds.into_iter().filter(|(_, names)| binary.imports_any(names));
    let calls = imported
        .flat_map(|(hook, names)| binary.calls_of_imports(names).into_iter().map(move |at| (hook, at)));
    let describe = |(hook, address)| {
        Some(HookCall {
            entry: binary.entry_at(address)?,
            address,
            hook,
            bytes: binary.bytes_at(address, LOOKAHEAD_BYTES)?,
        })
    };
    // A nested function pushes its static chain before it calls `__fentry__`.
    let is_usual = |call: &HookCall| {
        let before = || binary.bytes_at(call.entry, call.address.wrapping_sub(call.entry).min(JUMP_BYTES));
        call.hook == HOOK_MCOUNT || call.address == call.entry || before().is_some_and(|code| code == ENDBR64)
    };
    calls.filter_map(describe).filter(is_usual).collect()
}

pub fn replace_hook_call(out: &mut PlanWriter, call: &HookCall) {
    let return_address =
        if call.hook == HOOK_MCOUNT { ReturnAddress::AboveFramePointer } else { ReturnAddress::OnTop };
    let callee = out.new_callee(call.entry, call.hook);
    // Through a slot, the call has one byte more than through a stub.
    let next = call.address + JUMP_BYTES + u64::from(call.bytes.first() == Some(&0xff));
    let code_from =
        |address: u64| call.bytes.get(address.wrapping_sub(call.address) as usize..).unwrap_or_default();
    let start = counter::write(
        out,
        call.address,
        callee,
        return_address,
        liveness::dead_at(next, code_from) | CHANGED_BY_HOOKS,
    );
    relocate::write_way_back(out, next);
    out.overwrite_with_distance(call.address, &call.bytes, &[JUMP], start);
}

/// Patches every function but those in `skipped`. Returns a reason for each that it leaves alone.
///
/// Code that `may_change` itself keeps its calls, so that they still arrive at the entries.
pub fn patch_entries(
    out: &mut PlanWriter,
    patchable: &PatchableCode,
    skipped: &FxHashSet<u64>,
    may_change: bool,
) -> Vec<SkipReason> {
    let xrefs = CrossReferences::of(patchable);
    let entries = PatchedEntries::choose(&xrefs, skipped);
    let calls = xrefs.references.iter().filter(|it| it.kind == ReferenceKind::Call).count();
    let is_tuned = calls <= MOST_CALLS_TO_TUNE && !may_change;
    out.reserve(entries.chosen.len());
    let dead_at =
        |entry: &PatchedEntry| liveness::dead_at(entry.prologue.entry, |at| patchable.bytes_from(at));
    let dead: Vec<_> =
        entries.chosen.par_iter().map(|(_, it)| if is_tuned { dead_at(it) } else { 0 }).collect();
    for ((&index, entry), dead) in entries.chosen.iter().zip(dead) {
        let address = entry.prologue.entry;
        let return_address = match exclusions::may_have_live_red_zone(&xrefs, index) {
            true => ReturnAddress::OnTopOfRedZone,
            false => ReturnAddress::OnTop,
        };
        let callee = out.new_callee(address, HOOK_PATCH);
        let start = counter::write(out, address, callee, return_address, dead);
        move_entry(out, patchable, entry, start);
        for call in entries.direct_calls(&xrefs, address).take_while(|_| is_tuned) {
            let distance = call.next_ip() - 4;
            out.overwrite_with_distance(distance, patchable.bytes_from(distance), &[], start);
        }
    }
    entries.left_alone
}

/// Finishes the trampoline that begins at `start`, and leads the function there.
fn move_entry(
    out: &mut PlanWriter,
    patchable: &PatchableCode,
    PatchedEntry { prologue, springboard }: &PatchedEntry,
    start: u32,
) {
    let copies = relocate::write(out, patchable, prologue);
    let mut lead = |address: u64, opcode: &[u8], offset: u32| {
        out.overwrite_with_distance(address, patchable.bytes_from(address), opcode, offset);
    };
    lead(springboard.unwrap_or(prologue.entry), &[JUMP], start);
    prologue.side_entries.iter().for_each(|&side_entry| lead(side_entry, &[JUMP], copies.of(side_entry)));
    prologue
        .redirected
        .iter()
        .for_each(|jump| lead(jump.next_ip() - 4, &[], copies.of(jump.near_branch64())));
    if let Some(springboard) = *springboard {
        let distance = springboard.wrapping_sub(prologue.entry + SHORT_JUMP_BYTES) as u8;
        out.overwrite(prologue.entry, patchable.bytes_from(prologue.entry), &[SHORT_JUMP, distance]);
        out.springboards.push((springboard, prologue.entry));
    }
}
