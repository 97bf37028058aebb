//! aarch64: the frames of signals.

use core::arch::naked_asm;

use crate::arch::alt_stack::AltStack;
use crate::layout::REGISTERS;

pub const RED_ZONE_BYTES: usize = 0;
pub const SIGNAL_FRAME_ALIGNMENT: usize = 16;

/// From the start of a frame.
pub const SIGNAL_CONTEXT_OFFSET: usize = 128;
pub const SMALLEST_SIGNAL_STACK: usize = 5120;

pub const RELAYS: usize = 128;
pub const RELAY_BYTES: usize = 8;

/// Unwinders know a signal frame by these very bytes, unless the byte before them has an unwinding table.
#[unsafe(naked)]
extern "C" fn return_from_signal() {
    naked_asm!("nop", "mov x8, #139", "svc #0")
}

/// Where a signal handler returns to.
pub fn signal_restorer() -> usize {
    return_from_signal as *const () as usize + 4
}

/// The kernel's `struct ucontext`.
#[repr(C)]
pub struct SignalContext {
    flags_and_link: [u64; 2],
    pub signal_stack: AltStack,
    pub signal_mask: u64,
    rest_of_mask: [u64; 16],
    fault_address: u64,
    registers: [u64; REGISTERS],
    state: [u64; 2],
    /// Each starts with its kind and its size.
    records: [u64; 512],
}

const _: () = assert!(core::mem::offset_of!(SignalContext, records) == 464);

impl SignalContext {
    pub fn dwarf_registers(&self) -> [u64; REGISTERS] {
        self.registers
    }

    pub fn stack_pointer(&self) -> usize {
        self.registers[31] as usize
    }

    /// A call that is to restart points back at itself.
    pub fn is_leaving_system_call(&self) -> bool {
        const SYSTEM_CALL: u32 = 0xd400_0001;
        let pc = self.registers[32] as usize;
        // SAFETY: both lie in the page of code that was running, and a timer's signal comes between whole instructions.
        !pc.is_multiple_of(4096) && unsafe { *((pc - 4) as *const [u32; 2]) }.contains(&SYSTEM_CALL)
    }

    /// Its frame was copied to a place at this distance. One record points to those that had no room here.
    pub fn note_move(&mut self, distance: usize) {
        const EXTRA: u32 = 0x4558_5401;
        let mut at = 0;
        while let Some([head, pointer, ..]) =
            self.records.get_mut(at..).filter(|it| it.first() >= Some(&(8 << 32)))
        {
            if *head as u32 == EXTRA {
                *pointer = pointer.wrapping_add(distance as u64);
            }
            at += (*head >> 35) as usize;
        }
    }
}
