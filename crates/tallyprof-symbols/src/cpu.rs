//! The CPUs whose stacks can be unwound, and their registers by the numbers that DWARF gives them.

/// A CPU whose code can be followed, as a 64-bit and little-endian one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    /// rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip.
    X86_64,
    /// x0 to x30, sp, pc.
    Aarch64,
}

pub(crate) const MOST_REGISTERS: usize = 33;
pub(crate) const MOST_PRESERVED: usize = 11;

pub(crate) struct RegisterRoles {
    /// The last of them.
    pub pc: usize,
    pub sp: usize,
    pub frame_pointer: usize,
    /// Where a call leaves the return address, unless that is the stack.
    pub link: Option<usize>,
    /// Those that a function hands back to its caller unchanged.
    pub preserved: &'static [usize],
}

impl Cpu {
    /// That which this code runs on.
    pub const NATIVE: Cpu = if cfg!(target_arch = "aarch64") { Cpu::Aarch64 } else { Cpu::X86_64 };

    #[inline]
    pub(crate) fn roles(self) -> &'static RegisterRoles {
        match self {
            Cpu::X86_64 => &RegisterRoles {
                pc: 16,
                sp: 7,
                frame_pointer: 6,
                link: None,
                preserved: &[3, 6, 12, 13, 14, 15],
            },
            Cpu::Aarch64 => &RegisterRoles {
                pc: 32,
                sp: 31,
                frame_pointer: 29,
                link: Some(30),
                preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
            },
        }
    }

    pub(crate) fn perf_number(self, register: usize) -> u64 {
        const OF_X86_64: [u64; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
        if self == Cpu::X86_64 { OF_X86_64[register] } else { register as u64 }
    }

    /// What `sample_regs_user` must ask for.
    pub const fn perf_mask(self) -> u64 {
        match self {
            Cpu::X86_64 => 0x00ff_01ff,
            Cpu::Aarch64 => (1 << MOST_REGISTERS) - 1,
        }
    }
}
