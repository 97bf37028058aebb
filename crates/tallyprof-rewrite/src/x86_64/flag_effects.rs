//! What single instructions do to the flags, and which calls return a result in them.

use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register, RflagsBits};

/// What `inc` changes.
pub const OF_INCREMENT: u32 =
    RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::PF;
pub const ARITHMETIC: u32 = OF_INCREMENT | RflagsBits::CF;

/// Those that an instruction sets whatever its operands hold.
pub fn always_set(instruction: &Instruction) -> u32 {
    let set = instruction.rflags_modified() & ARITHMETIC;
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
    let may_do_nothing = || match instruction.mnemonic() {
        Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shr => instruction.op1_register() == Register::CL,
        Shld | Shrd => instruction.op2_register() == Register::CL,
        // The kernel gives them back.
        Mnemonic::Syscall | Mnemonic::Int | Mnemonic::Int3 => true,
        _ => instruction.is_string_instruction(),
    };
    if set == 0 || may_do_nothing() { 0 } else { set }
}

pub fn read_by(instruction: &Instruction) -> u32 {
    if instruction.flow_control() == FlowControl::Call { 0 } else { instruction.rflags_read() & ARITHMETIC }
}

/// Follows code in order, to find calls after which the flags are read.
#[derive(Default)]
pub struct ReturnedFlags {
    /// Since the last call.
    unset: u32,
    last_call: (Option<u64>, u64),
    /// Each with where it returns to, and the instruction that reads them.
    found: Vec<(Option<u64>, u64, u64)>,
}

impl ReturnedFlags {
    #[inline]
    pub fn follow(&mut self, instruction: &Instruction) {
        if instruction.mnemonic() == Mnemonic::Call {
            let callee =
                (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
            (self.unset, self.last_call) = (ARITHMETIC, (callee, instruction.next_ip()));
        } else if self.unset != 0 {
            if read_by(instruction) & self.unset != 0 {
                self.found.push((self.last_call.0, self.last_call.1, instruction.ip()));
            }
            let goes_on = instruction.flow_control() == FlowControl::Next;
            // A compiler that shifts or counts has no use for the flags that this leaves.
            let is_set = instruction.rflags_modified() & RflagsBits::ZF != 0
                && instruction.rflags_modified() & RflagsBits::CF != 0;
            self.unset = if goes_on && !is_set { self.unset & !always_set(instruction) } else { 0 };
        }
    }

    /// A call that never returns may be followed by code that gets its flags from a jump.
    pub fn callees<'a>(self, code: impl Fn() -> Decoder<'a>) -> impl Iterator<Item = Option<u64>> {
        let is_jumped_to = move |from, to| {
            code()
                .into_iter()
                .any(|it| it.op0_kind() == OpKind::NearBranch64 && (from..=to).contains(&it.near_branch64()))
        };
        self.found
            .into_iter()
            .filter(move |&(_, from, to)| !is_jumped_to(from, to))
            .map(|(callee, ..)| callee)
    }
}
