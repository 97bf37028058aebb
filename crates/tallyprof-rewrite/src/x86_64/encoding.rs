//! Writes the few forms of instructions that probes consist of. iced's encoder would make planning several times slower.

use crate::writer::PlanWriter;

/// By its number in the encoding.
pub type Register = u8;

pub const RAX: Register = 0;
pub const RSP: Register = 4;

#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub base: Option<Register>,
    /// With its scale.
    pub index: Option<(Register, u8)>,
    pub displacement: i32,
}

impl Memory {
    pub fn at(base: Register, displacement: i32) -> Memory {
        Memory { base: Some(base), index: None, displacement }
    }
}

/// The size of an operation. Those on bytes need no prefix either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Narrow,
    Wide,
}

fn prefix(out: &mut PlanWriter, size: Size, [register, index, base]: [Register; 3]) {
    let bits = u8::from(size == Size::Wide) << 3 | register >> 3 << 2 | index >> 3 << 1 | base >> 3;
    if bits != 0 {
        out.put(&[0x40 | bits]);
    }
}

/// `register` may be the rest of the opcode.
pub fn with_memory(
    out: &mut PlanWriter,
    size: Size,
    opcode: u8,
    register: Register,
    memory: Memory,
) -> &mut PlanWriter {
    let Memory { base, index, displacement } = memory;
    prefix(out, size, [register, index.map_or(0, |it| it.0), base.unwrap_or(0)]);
    let (mode, bytes) = match base {
        None => (0, 4),
        Some(base) if displacement == 0 && base & 7 != 5 => (0, 0),
        Some(_) if i8::try_from(displacement).is_ok() => (0x40, 1),
        Some(_) => (0x80, 4),
    };
    let operands = mode | (register & 7) << 3;
    match base.filter(|base| index.is_none() && base & 7 != RSP) {
        Some(base) => out.put(&[opcode, operands | base & 7]),
        None => {
            let (index, scale) = index.unwrap_or((RSP, 1));
            out.put(&[
                opcode,
                operands | 4,
                (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base.unwrap_or(5) & 7,
            ])
        }
    }
    .put(&displacement.to_le_bytes()[..bytes])
}

pub fn with_register<'o>(
    out: &'o mut PlanWriter,
    size: Size,
    opcode: &[u8],
    register: Register,
    other: Register,
) -> &'o mut PlanWriter {
    prefix(out, size, [register, 0, other]);
    out.put(opcode).put(&[0xc0 | (register & 7) << 3 | other & 7])
}

/// The VEX prefix for the opcodes after 0x0f. `form` has its bits W, L and pp.
pub fn vector_prefix(out: &mut PlanWriter, form: u8, register: Register, other: Register) -> &mut PlanWriter {
    out.put(&[0xc4, !(register >> 3 << 7 | other >> 3 << 5) & 0xe0 | 1, form | 0x78])
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions};
    use tallyprof_runtime::plan_layout::HOOKS;

    use super::*;

    #[test]
    fn every_operand_decodes_to_itself() {
        let number = |register: iced_x86::Register| register.is_gpr().then(|| register.number() as u8);
        let indices = (0..16).filter(|&it| it != RSP).flat_map(|it| [1, 2, 8].map(|scale| Some((it, scale))));
        for (index, base) in indices
            .chain([None])
            .flat_map(|it| (0..17).map(move |base| (it, Some(base).filter(|&it| it < 16))))
        {
            for (register, displacement) in [(0, 0), (9, -128), (5, 128), (15, i32::MIN)] {
                let mut out = PlanWriter::new(0);
                with_memory(&mut out, Size::Wide, 0x8d, register, Memory { base, index, displacement });
                let code = out.written_from(8 * HOOKS as u32);
                let read = Decoder::new(64, code, DecoderOptions::NONE).decode();
                let read_index = number(read.memory_index()).map(|it| (it, read.memory_index_scale() as u8));
                assert_eq!(
                    (
                        read.len(),
                        number(read.op0_register()),
                        number(read.memory_base()),
                        read_index,
                        read.memory_displacement64()
                    ),
                    (code.len(), Some(register), base, index, displacement as u64)
                );
            }
        }
    }
}
