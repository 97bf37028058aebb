//! Which calls can have led to a function.

use crate::arch::aarch64::{self, Flow};
use crate::arch::call::Call;
use crate::arch::x86_64;
use crate::binary::Binary;
use crate::cpu::Cpu;

/// A longer function is taken to have a tail call.
const LONGEST_FUNCTION: u64 = 64 << 10;

impl Binary {
    /// `None` if no call returns to `address`.
    pub fn call_before(&self, address: u64) -> Option<Call> {
        match self.cpu()? {
            Cpu::X86_64 => x86_64::calls::call_before(self.elf(), address),
            Cpu::Aarch64 => aarch64::calls::call_before(self.elf(), address),
        }
    }

    /// Whether the function at `entry` may leave by a jump.
    pub fn may_jump_out(&self, entry: u64) -> bool {
        let named = self.layout.symbols().piece_at(entry).map(|(code, _)| code.clone());
        let bytes = named
            .or_else(|| self.layout.frames().extent_at(entry))
            .map(|it| it.end - entry)
            .filter(|&bytes| bytes <= LONGEST_FUNCTION);
        let Some((cpu, code)) = self.cpu().zip(bytes.and_then(|bytes| self.bytes_at(entry, bytes))) else {
            return true;
        };
        let jumps = match cpu {
            Cpu::X86_64 => x86_64::calls::jumps(&code, entry),
            Cpu::Aarch64 => aarch64::calls::jumps(&code, entry),
        };
        jumps.into_iter().any(|target| self.entry_at(target) != Some(entry))
    }

    /// On aarch64: the function at `entry` and those that jump to it, and then the calls of any of them.
    pub fn ways_to(&self, entry: u64) -> (Vec<u64>, Vec<u64>) {
        if self.cpu() != Some(Cpu::Aarch64) {
            return Default::default();
        }
        let jumps = aarch64::calls::sites(self.elf(), |flow| flow == Flow::Jump(entry));
        let entries = Vec::from_iter(jumps.into_iter().filter_map(|it| self.entry_at(it)).chain([entry]));
        let calls =
            aarch64::calls::sites(self.elf(), |flow| matches!(flow, Flow::Call(it) if entries.contains(&it)));
        (entries, calls)
    }
}
