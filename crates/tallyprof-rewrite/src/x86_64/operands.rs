//! What an instruction does to memory, and how its address is found.

use std::ops::Range;

use iced_x86::{CodeSize, Instruction, MemorySize, Mnemonic, OpAccess, Register, UsedMemory};
use tallyprof_runtime::probe_layout::ProbeKind;

use super::encoding::Memory;
use crate::accesses::Place;

#[derive(Clone, Copy)]
pub enum Address {
    InModule(u64),
    Absolute(u64),
    /// With whether it wraps at 32 bits.
    Computed(Memory, bool),
    /// rbx plus al.
    Translated,
}

/// Where the bits are that tell which elements are touched.
#[derive(Clone, Copy, Default)]
pub enum Mask {
    #[default]
    None,
    Register(u8),
    /// The top bit of each element of a vector.
    Signs(Register),
}

/// An operand in memory.
#[derive(Clone, Copy)]
pub struct Operand {
    pub kind: ProbeKind,
    pub address: Address,
    pub is_thread_local: bool,
    /// Of each element, if it has any.
    pub bytes: u16,
    pub elements: u8,
    pub mask: Mask,
    /// Of a gather: the register, the size of each, and their scale.
    pub indices: Option<(Register, u8, u8)>,
}

/// These read all of their operand, whatever the mask.
const UNMASKED: [&str; 17] = [
    "Vperm",
    "Vshuf",
    "Vpshuf",
    "Vunpck",
    "Vpunpck",
    "Vpack",
    "Valign",
    "Vpalignr",
    "Vinsert",
    "Vbroadcast",
    "Vpbroadcast",
    "Vmovddup",
    "Vmovsldup",
    "Vmovshdup",
    "Vpmadd",
    "Vdbpsad",
    "Vpconflict",
];
/// The legacy area and the header. What follows those depends on the CPU.
const SAVED_STATE_BYTES: u16 = 576;

/// Whether it reads, and whether it writes. A compare-and-swap that fails writes the old value back.
pub fn directions(instruction: &Instruction, used: &UsedMemory) -> [bool; 2] {
    use Mnemonic::{Cldemote, Clflush, Clflushopt, Clwb};
    match used.access() {
        _ if matches!(instruction.mnemonic(), Clflush | Clflushopt | Clwb | Cldemote) => [false, false],
        OpAccess::Read | OpAccess::CondRead => [true, false],
        OpAccess::Write | OpAccess::CondWrite => [false, true],
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => [true, true],
        OpAccess::None | OpAccess::NoMemAccess => [false, false],
    }
}

fn number(register: Register) -> Option<u8> {
    register.is_gpr().then(|| register.full_register().number() as u8)
}

impl Operand {
    pub const SYSTEM_CALL: Operand = Operand {
        kind: ProbeKind::SystemCall,
        address: Address::Absolute(0),
        is_thread_local: false,
        bytes: 0,
        elements: 0,
        mask: Mask::None,
        indices: None,
    };

    pub fn of(instruction: &Instruction, used: &UsedMemory) -> Operand {
        let (base, index) = (number(used.base()), number(used.index()).map(|it| (it, used.scale() as u8)));
        let address = match (base, index) {
            _ if used.index() == Register::AL => Address::Translated,
            (None, None) if instruction.is_ip_rel_memory_operand() => Address::InModule(used.displacement()),
            (None, None) => Address::Absolute(used.displacement()),
            _ => Address::Computed(
                Memory { base, index, displacement: used.displacement() as i32 },
                used.address_size() != CodeSize::Code64,
            ),
        };
        let size =
            if instruction.is_string_instruction() { instruction.memory_size() } else { used.memory_size() };
        let bytes = if size.size() == 0 { SAVED_STATE_BYTES } else { size.size() as u16 };
        let kind = if bytes.is_power_of_two() && bytes <= 64 { ProbeKind::Plain } else { ProbeKind::Whole };
        let whole = Operand {
            kind,
            address,
            is_thread_local: used.segment() == Register::FS,
            bytes,
            ..Operand::SYSTEM_CALL
        };
        repeated(instruction)
            .map(|kind| Operand { kind, ..whole })
            .or_else(|| whole.by_element(instruction, used, size))
            .unwrap_or(whole)
    }

    fn by_element(self, instruction: &Instruction, used: &UsedMemory, size: MemorySize) -> Option<Operand> {
        use Mnemonic::{Maskmovdqu, Vmaskmovdqu, Vmaskmovpd, Vmaskmovps, Vpmaskmovd, Vpmaskmovq};
        let in_register =
            instruction.has_op_mask().then(|| Mask::Register(instruction.op_mask().number() as u8));
        let masked = |mask, bytes: usize| {
            let elements = (usize::from(self.bytes) / bytes) as u8;
            Operand { kind: ProbeKind::Masked, bytes: bytes as u16, elements, mask, ..self }
        };
        if used.vsib_size() != 0 {
            let data = if instruction.op0_register() == Register::None {
                instruction.op1_register()
            } else {
                instruction.op0_register()
            };
            let elements =
                (used.index().size() / used.vsib_size() as usize).min(data.size() / size.size()) as u8;
            let mask = in_register.unwrap_or(Mask::Signs(instruction.op2_register()));
            let indices = Some((used.index(), used.vsib_size() as u8, used.scale() as u8));
            return Some(Operand { kind: ProbeKind::Gather, elements, mask, indices, ..self });
        }
        match instruction.mnemonic() {
            Vmaskmovps | Vpmaskmovd => Some(masked(Mask::Signs(instruction.op1_register()), 4)),
            Vmaskmovpd | Vpmaskmovq => Some(masked(Mask::Signs(instruction.op1_register()), 8)),
            Maskmovdqu | Vmaskmovdqu => Some(masked(Mask::Signs(instruction.op2_register()), 1)),
            mnemonic => {
                let mask = in_register.filter(|_| !instruction.is_broadcast())?;
                let (name, operand) = (format!("{mnemonic:?}"), masked(mask, size.element_size().max(1)));
                let is_compressed = name.contains("compress") || name.contains("expand");
                let kind = if is_compressed { ProbeKind::Compressed } else { ProbeKind::Masked };
                (!UNMASKED.iter().any(|start| name.starts_with(start))).then_some(Operand { kind, ..operand })
            }
        }
    }

    /// `constants` are sorted.
    pub fn place(&self, constants: &[Range<u64>], has_frame_pointer: bool) -> Place {
        const RSP: Option<u8> = Some(4);
        const RBP: Option<u8> = Some(5);
        let is_constant = |address: u64| {
            constants
                .get(constants.partition_point(|it| it.end <= address))
                .is_some_and(|it| it.contains(&address))
        };
        match (self.address, self.is_thread_local) {
            _ if self.kind.has_own_counter() => Place::Probed,
            (Address::InModule(address), false) if is_constant(address) => Place::Constant(address),
            (Address::Absolute(distance), true) => Place::FromThreadPointer(distance as i32),
            (Address::Computed(Memory { base, index: None, displacement }, false), false) => match base {
                RSP => Place::FromStackPointer(displacement),
                RBP if has_frame_pointer => Place::FromFramePointer(displacement),
                _ => Place::Probed,
            },
            _ => Place::Probed,
        }
    }
}

fn repeated(instruction: &Instruction) -> Option<ProbeKind> {
    use Mnemonic::{Cmpsb, Cmpsd, Cmpsq, Cmpsw, Scasb, Scasd, Scasq, Scasw};
    let is_repeated = instruction.has_rep_prefix() || instruction.has_repne_prefix();
    (instruction.is_string_instruction() && is_repeated).then(|| {
        match (instruction.mnemonic(), instruction.has_repne_prefix()) {
            (Cmpsb | Cmpsw | Cmpsd | Cmpsq, false) => ProbeKind::CompareWhileEqual,
            (Cmpsb | Cmpsw | Cmpsd | Cmpsq, true) => ProbeKind::CompareWhileDifferent,
            (Scasb | Scasw | Scasd | Scasq, false) => ProbeKind::ScanWhileEqual,
            (Scasb | Scasw | Scasd | Scasq, true) => ProbeKind::ScanWhileDifferent,
            _ => ProbeKind::Repeat,
        }
    })
}

/// Whether an access is that of the instruction's own push or pop.
pub fn is_pushed(instruction: &Instruction, is_write: bool) -> bool {
    let pushes = instruction.stack_pointer_increment() < 0;
    instruction.is_stack_instruction()
        && (pushes == is_write || matches!(instruction.mnemonic(), Mnemonic::Enter))
}
