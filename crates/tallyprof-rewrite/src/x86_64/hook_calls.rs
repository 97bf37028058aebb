//! Replaces the calls of `mcount` and `__fentry__`. A jump to a trampoline does their work in less time.

use tallyprof_runtime::layout::{HOOK_FENTRY, HOOK_MCOUNT};
use tallyprof_symbols::Binary;

use super::arc_counter::{self, ReturnAddress};
use super::jumps::{JUMP, JUMP_BYTES};
use super::liveness::{self, RegisterSet};
use super::relocate;
use crate::writer::{PlanWriter, Target};

const LOOKAHEAD_BYTES: u64 = 256;
const CHANGED_BY_HOOKS: RegisterSet = 1 << 11;
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub struct HookCall {
    pub entry: u64,
    pub address: u64,
    pub hook: u64,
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

impl HookCall {
    pub fn end(&self) -> u64 {
        // Through a slot, the call has one byte more than through a stub.
        self.address + JUMP_BYTES + u64::from(self.bytes.first() == Some(&0xff))
    }

    pub fn replace(&self, out: &mut PlanWriter) {
        let return_address =
            if self.hook == HOOK_MCOUNT { ReturnAddress::AboveFramePointer } else { ReturnAddress::OnTop };
        let (callee, label) = (out.new_callee(self.entry, self.hook), out.new_labels(1));
        let code_from =
            |address: u64| self.bytes.get(address.wrapping_sub(self.address) as usize..).unwrap_or_default();
        let dead = liveness::dead_at(self.end(), code_from) | CHANGED_BY_HOOKS;
        arc_counter::write(out, (label, self.address), callee, return_address, dead);
        relocate::jump(out.stands_for(self.end(), 0, false), Target::Module(self.end()));
        out.overwrite_with_distance(self.address, &self.bytes, Some(JUMP), label);
    }
}
