//! The general registers of one frame.

use crate::unwind::step::{StackCopy, Step};

/// No runtime puts more between the stack pointer and the frame pointer.
const LARGEST_FRAME: u64 = 1 << 20;
const USER_CODE: std::ops::Range<u64> = 1 << 16..1 << 47;

pub(super) const COUNT: usize = 17;
pub(super) const RAX: usize = 0;
pub(super) const RBP: usize = 6;
pub(super) const RSP: usize = 7;
pub(super) const RIP: usize = 16;

/// rbx, rbp and r12 to r15: those that a function hands back to its caller unchanged.
pub(super) const PRESERVED: [usize; 6] = [3, RBP, 12, 13, 14, 15];

/// rdi, rsi, rdx, r10, r8 and r9: those of a system call.
const ARGUMENTS: [usize; 6] = [5, 4, 1, 10, 8, 9];

/// For each register in DWARF's order, its number in perf.
const PERF_NUMBERS: [u64; COUNT] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];

/// The registers of one frame, each known or not. The program counter and stack pointer always are.
#[derive(Clone, Debug)]
pub struct Registers {
    values: [u64; COUNT],
    known: u32,
}

impl Registers {
    /// All registers, in DWARF's order: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip.
    pub fn x86_64(values: [u64; 17]) -> Registers {
        Registers { values, known: (1 << COUNT) - 1 }
    }

    /// Asks `get` for each register by its number in perf. `None` without the program counter or the stack pointer.
    pub fn from_perf(get: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        let values = PERF_NUMBERS.map(get);
        values[RIP].and(values[RSP]).map(|_| Registers::x86_64(values.map(|value| value.unwrap_or(0))))
    }

    /// Those of a blocked thread, of which the kernel tells only these, and the arguments of its system call.
    pub fn of_blocked(pc: u64, sp: u64, arguments: Option<[u64; 6]>) -> Registers {
        let mut registers = Registers { values: [0; COUNT], known: 0 };
        registers.move_to(pc, sp);
        if let Some(arguments) = arguments {
            ARGUMENTS.into_iter().zip(arguments).for_each(|(register, it)| registers.set(register, Some(it)));
            // The call has no result yet, and 0 would mark the child of a `clone`.
            registers.set(RAX, Some(u64::MAX));
        }
        registers
    }

    /// `None` if it is not known.
    pub fn frame_pointer(&self) -> Option<u64> {
        self.get(RBP)
    }

    /// Takes the frame pointer to be this.
    pub fn set_frame_pointer(&mut self, value: u64) {
        self.set(RBP, Some(value));
    }

    /// Moves to the caller's frame by the chain of frame pointers, for code that has no other rule. They stay as they are if
    /// the frame pointer cannot be one. A return address that is in no module, as `is_in_module` tells, must look like one.
    pub fn follow_frame_pointer(
        &mut self,
        stack: &StackCopy<'_>,
        is_in_module: impl Fn(u64) -> bool,
    ) -> Step {
        let frame = self
            .get(RBP)
            .filter(|it| it % 8 == 0 && it.checked_sub(self.sp()).is_some_and(|size| size < LARGEST_FRAME));
        let caller = frame.and_then(|frame| {
            Some((stack.word(frame)?, stack.word(frame.checked_add(8)?)?, frame.checked_add(16)?))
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
        self.values[RIP]
    }

    /// The stack pointer.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.values[RSP]
    }

    /// Takes the frame to be somewhere else, as when its code runs from a copy.
    pub fn move_to(&mut self, pc: u64, sp: u64) {
        self.set(RIP, Some(pc));
        self.set(RSP, Some(sp));
    }

    #[inline]
    pub(super) fn get(&self, register: usize) -> Option<u64> {
        self.values.get(register).copied().filter(|_| self.known & (1 << register) != 0)
    }

    #[inline]
    pub(super) fn set(&mut self, register: usize, value: Option<u64>) {
        self.values[register] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u32::from(value.is_some()) << register;
    }

    /// Moves to the caller's frame, forgetting the registers that a call may overwrite.
    #[inline]
    pub(super) fn return_to(&mut self, pc: u64, sp: u64) {
        self.known &= PRESERVED.iter().fold(0, |mask, register| mask | 1 << register);
        self.move_to(pc, sp);
    }
}
