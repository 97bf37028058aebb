//! Basic blocks: what has to be known of code in order to move it.

use std::ops::Range;

use iced_x86::{ConstantOffsets, FlowControl, Instruction, Mnemonic, OpKind};

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It goes on to the next. Its last bytes, if any, are not worth copying.
    Falls,
    /// By an indirect jump, or a trap.
    Leaves,
    Returns,
    Jump(u64),
    Branch(u64),
    Call(u64),
    /// Of a function that cannot tell where it returns to, and may as well return to the copy.
    LeafCall(u64),
    IndirectCall,
    /// The runtime has to see it first if its number is unknown, or one of those that it watches.
    SystemCall {
        is_watched: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: u64,
    pub exit: Exit,
    pub bytes: u32,
    /// Those of its last instruction, which is not copied as it is.
    pub exit_bytes: u32,
    pub instructions: u32,
    /// How many bytes come before its counter.
    pub counter_at: u32,
    /// Whether the flags are live there.
    pub keeps_flags: bool,
    /// Whether control may arrive at its address in the module.
    pub is_entrance: bool,
    /// Whether the flags are dead at its start.
    pub starts_free: bool,
    /// Whether its call or system call is made from its place in the module, so that it returns there.
    pub exits_in_place: bool,
    /// Whether all of it stays in the module. It then ends in a direct call, which is led through its counter.
    pub stays_in_place: bool,
    pub has_probes: bool,
}

/// The distance in an instruction that is relative to its own address.
#[derive(Clone, Copy)]
pub struct Field {
    pub address: u64,
    /// The bytes of the instruction that follow it.
    pub bytes_after: u8,
}

impl Field {
    pub fn of(instruction: &Instruction, offsets: &ConstantOffsets) -> Field {
        let offset = offsets.displacement_offset();
        Field {
            address: instruction.ip() + offset as u64,
            bytes_after: (instruction.len() - offset - 4) as u8,
        }
    }
}

impl Block {
    /// Of instructions that follow each other, of which only the last may leave.
    pub fn of(instructions: &[Instruction]) -> Block {
        let (start, last) = (instructions[0].ip(), &instructions[instructions.len() - 1]);
        let target = (last.op0_kind() == OpKind::NearBranch64).then(|| last.near_branch64());
        let exit = match (last.flow_control(), target) {
            (FlowControl::UnconditionalBranch, Some(target)) => Exit::Jump(target),
            (FlowControl::ConditionalBranch, Some(target)) => Exit::Branch(target),
            (FlowControl::Call, Some(target)) => Exit::Call(target),
            (FlowControl::Call, None) => Exit::SystemCall { is_watched: true },
            (FlowControl::IndirectCall, _) => Exit::IndirectCall,
            (FlowControl::Return, _) => Exit::Returns,
            (FlowControl::IndirectBranch, _) => Exit::Leaves,
            // A handler may step over a trap.
            _ => Exit::Falls,
        };
        let exit_start = match exit {
            Exit::Falls => instructions
                .iter()
                .rfind(|it| it.mnemonic() != Mnemonic::Nop)
                .map_or(start, Instruction::next_ip),
            Exit::Leaves => last.next_ip(),
            _ => last.ip(),
        };
        Block {
            start,
            exit,
            bytes: (last.next_ip() - start) as u32,
            exit_bytes: (last.next_ip() - exit_start) as u32,
            instructions: instructions.len() as u32,
            counter_at: 0,
            keeps_flags: false,
            is_entrance: false,
            starts_free: false,
            exits_in_place: false,
            stays_in_place: false,
            has_probes: false,
        }
    }

    pub fn end(&self) -> u64 {
        self.start + u64::from(self.bytes)
    }

    pub fn exit_code(&self) -> Range<u64> {
        self.end() - u64::from(self.exit_bytes)..self.end()
    }

    /// Whether something else runs, and then comes back to its end in the module.
    pub fn calls(&self) -> bool {
        matches!(self.exit, Exit::Call(_) | Exit::IndirectCall | Exit::SystemCall { .. })
    }

    pub fn goes_on(&self) -> bool {
        !matches!(self.exit, Exit::Leaves | Exit::Returns | Exit::Jump(_))
    }

    /// The bytes that must stay as they are in the module.
    pub fn kept(&self) -> Range<u64> {
        match (self.stays_in_place, self.exits_in_place) {
            (true, _) => self.start..self.end(),
            (false, true) => self.exit_code(),
            (false, false) => self.end()..self.end(),
        }
    }
}
