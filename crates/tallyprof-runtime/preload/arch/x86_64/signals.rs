//! x86-64: the frames of signals.

use core::arch::naked_asm;

use crate::arch::alt_stack::AltStack;
use crate::layout::REGISTERS;

pub const RED_ZONE_BYTES: usize = 128;
/// That of the vector registers in it.
pub const SIGNAL_FRAME_ALIGNMENT: usize = 64;

/// From the start of a frame.
pub const SIGNAL_CONTEXT_OFFSET: usize = 8;
pub const SMALLEST_SIGNAL_STACK: usize = 2048;

pub const RELAYS: usize = 128;
pub const RELAY_BYTES: usize = 15;

/// Unwinders know a signal frame by these very bytes, unless the byte before them has an unwinding table.
#[unsafe(naked)]
extern "C" fn return_from_signal() {
    naked_asm!("nop", "mov rax, 15", "syscall")
}

/// Where a signal handler returns to.
pub fn signal_restorer() -> usize {
    return_from_signal as *const () as usize + 1
}

/// The kernel's `struct ucontext`.
#[repr(C)]
pub struct SignalContext {
    flags_and_link: [u64; 2],
    pub signal_stack: AltStack,
    registers: [u64; 23],
    vector_registers: usize,
    reserved: [u64; 8],
    pub signal_mask: u64,
}

impl SignalContext {
    pub fn dwarf_registers(&self) -> [u64; REGISTERS] {
        [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16].map(|index| self.registers[index])
    }

    pub fn stack_pointer(&self) -> usize {
        self.registers[15] as usize
    }

    /// `syscall` leaves the return address in rcx. A call that is to restart points back at itself.
    pub fn is_leaving_system_call(&self) -> bool {
        matches!(self.registers[14].wrapping_sub(self.registers[16]), 0 | 2)
    }

    /// Its frame was copied to a place at this distance.
    pub fn note_move(&mut self, distance: usize) {
        self.vector_registers = self.vector_registers.wrapping_add(distance);
    }
}
