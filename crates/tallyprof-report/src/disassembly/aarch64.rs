//! aarch64. What the decoder does not know, as SVE, is shown as its word.

use tallyprof_profile::MachineCode;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::instruction::Instruction;

pub(super) fn disassemble(code: &MachineCode) -> Vec<Instruction> {
    let words = code.pieces.iter().flat_map(|(start, bytes)| {
        bytes
            .as_chunks()
            .0
            .iter()
            .zip(0..)
            .map(|(word, index): (_, u64)| (start.wrapping_add(4 * index), word))
    });
    words.map(|(address, word)| describe(code, address, word)).collect()
}

fn describe(code: &MachineCode, address: u64, word: &[u8; 4]) -> Instruction {
    let addresses = address..address.saturating_add(4);
    let Ok(decoded) = InstDecoder::default().decode(&mut U8Reader::new(word)) else {
        return Instruction {
            addresses,
            text: format!(".inst   {:#010x}", u32::from_le_bytes(*word)),
            jumps_to: None,
        };
    };
    let from = if decoded.opcode == Opcode::ADRP { address & !0xfff } else { address };
    let relative = decoded.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(distance) => Some((operand.to_string(), from.wrapping_add_signed(distance))),
        _ => None,
    });
    let plain = decoded.to_string();
    let mut text =
        plain.split_once(' ').map_or(plain.clone(), |(name, operands)| format!("{name:7} {operands}"));
    if let Some((operand, target)) = &relative {
        text = text.replace(operand, &format!("{target:#x}"));
        text.extend(code.target(*target).map(|name| format!(" <{name}>")));
    }
    let is_jump = matches!(
        decoded.opcode,
        Opcode::B | Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ
    );
    let jumps_to =
        relative.map(|(_, target)| target).filter(|&target| is_jump && code.target(target).is_none());
    Instruction { addresses, text, jumps_to }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_word_has_a_text_with_no_relative_address_left() {
        let mut word = 1u32;
        for _ in 0..300_000 {
            word = word.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let text = describe(&MachineCode::default(), 0x1000, &word.to_le_bytes()).text;
            assert!(!text.is_empty() && !text.contains('$'), "{word:#x}: {text}");
        }
    }
}
