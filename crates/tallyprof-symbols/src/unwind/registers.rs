//! The general registers of one frame.

use super::step::{StackCopy, Step};
use crate::cpu::{Cpu, MOST_REGISTERS};

/// No runtime puts more between the stack pointer and the frame pointer.
const LARGEST_FRAME: u64 = 1 << 20;
const USER_CODE: std::ops::Range<u64> = 1 << 16..1 << 48;
/// The smallest address space that an aarch64 kernel gives.
const SMALLEST_SPACE: u64 = 1 << 39;

/// The registers of one frame, each known or not. The program counter and stack pointer always are.
#[derive(Clone, Debug)]
pub struct Registers {
    pub(crate) cpu: Cpu,
    values: [u64; MOST_REGISTERS],
    known: u64,
}

impl Registers {
    /// Asks `get` for each register, by its place in the order that [`Cpu`] gives.
    pub fn new(cpu: Cpu, get: impl Fn(usize) -> u64) -> Registers {
        let pc = cpu.roles().pc;
        Registers {
            cpu,
            values: std::array::from_fn(|it| if it <= pc { get(it) } else { 0 }),
            known: (2 << pc) - 1,
        }
    }

    /// Asks `get` for each register by its number in perf. `None` without the program counter or the stack pointer.
    pub fn from_perf(cpu: Cpu, get: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        let get = |register| get(cpu.perf_number(register));
        get(cpu.roles().pc).and(get(cpu.roles().sp)).map(|_| Registers::new(cpu, |it| get(it).unwrap_or(0)))
    }

    /// Those of a blocked thread, of which the kernel tells only these, and the arguments of its system call.
    pub fn of_blocked(cpu: Cpu, pc: u64, sp: u64, arguments: Option<[u64; 6]>) -> Registers {
        let mut registers = Registers { cpu, values: [0; _], known: 0 };
        registers.move_to(pc, sp);
        if let Some(arguments) = arguments {
            let holders = if cpu == Cpu::X86_64 { [5, 4, 1, 10, 8, 9] } else { [0, 1, 2, 3, 4, 5] };
            holders.into_iter().zip(arguments).for_each(|(register, it)| registers.set(register, Some(it)));
            // The call has no result yet, and 0 would mark the child of a `clone`.
            registers.set(0, Some(u64::MAX));
        }
        registers
    }

    /// `None` if it is not known.
    pub fn frame_pointer(&self) -> Option<u64> {
        self.get(self.cpu.roles().frame_pointer)
    }

    /// Takes the frame pointer to be this.
    pub fn set_frame_pointer(&mut self, value: u64) {
        self.set(self.cpu.roles().frame_pointer, Some(value));
    }

    /// Whether calls leave their return address in a register, and that is not known.
    pub fn lacks_link(&self) -> bool {
        self.cpu.roles().link.is_some_and(|link| self.get(link).is_none())
    }

    /// Takes that register to be this, if there is one.
    pub fn set_link(&mut self, value: Option<u64>) {
        self.cpu.roles().link.into_iter().for_each(|link| self.set(link, value));
    }

    /// A return address without the signature that aarch64 may put above it.
    #[inline]
    pub fn unsigned(&self, address: u64) -> u64 {
        self.without_signature(address, false)
    }

    /// Stacks and libraries lie at the top of the address space, and so tell how wide an address is.
    #[inline]
    pub(super) fn without_signature(&self, address: u64, is_signed: bool) -> u64 {
        let mask = || u64::MAX >> (self.sp() | self.pc() | (SMALLEST_SPACE - 1)).leading_zeros();
        if self.cpu == Cpu::Aarch64 && (is_signed || address >= USER_CODE.end) {
            address & mask()
        } else {
            address
        }
    }

    /// Moves to the caller's frame by the chain of frame pointers, for code that has no other rule. They stay as they are if
    /// the frame pointer cannot be one. A return address that is in no module, as `is_in_module` tells, must look like one.
    pub fn follow_frame_pointer(
        &mut self,
        stack: &StackCopy<'_>,
        is_in_module: impl Fn(u64) -> bool,
    ) -> Step {
        let frame = self
            .frame_pointer()
            .filter(|it| it % 8 == 0 && it.checked_sub(self.sp()).is_some_and(|size| size < LARGEST_FRAME));
        let caller = frame.and_then(|frame| {
            Some((
                stack.word(frame)?,
                self.unsigned(stack.word(frame.checked_add(8)?)?),
                frame.checked_add(16)?,
            ))
        });
        let is_code =
            |pc: u64| is_in_module(pc) || (USER_CODE.contains(&pc) && pc.abs_diff(self.sp()) > LARGEST_FRAME);
        let Some((frame_pointer, pc, sp)) = caller.filter(|&(_, pc, _)| is_code(pc)) else {
            return Step::Stuck;
        };
        self.known = 0;
        self.move_to(pc, sp);
        self.set_frame_pointer(frame_pointer);
        Step::Caller
    }

    /// The program counter.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.values[self.cpu.roles().pc]
    }

    /// The stack pointer.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.values[self.cpu.roles().sp]
    }

    /// Takes the frame to be somewhere else, as when its code runs from a copy.
    #[inline]
    pub fn move_to(&mut self, pc: u64, sp: u64) {
        self.set(self.cpu.roles().pc, Some(pc));
        self.set(self.cpu.roles().sp, Some(sp));
    }

    #[inline]
    pub(super) fn get(&self, register: usize) -> Option<u64> {
        self.values.get(register).copied().filter(|_| self.known & (1 << register) != 0)
    }

    #[inline]
    pub(super) fn set(&mut self, register: usize, value: Option<u64>) {
        self.values[register] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u64::from(value.is_some()) << register;
    }

    /// Moves to the caller's frame, forgetting the registers that a call may overwrite.
    #[inline]
    pub(super) fn return_to(&mut self, pc: u64, sp: u64) {
        self.known &= self.cpu.roles().preserved.iter().fold(0, |mask, register| mask | 1 << register);
        self.move_to(pc, sp);
    }
}
