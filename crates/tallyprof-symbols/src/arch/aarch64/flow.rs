//! aarch64: the fields of an instruction, and where it leads.

/// Where an aarch64 instruction leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the one after it.
    Next,
    /// `b`.
    Jump(u64),
    /// There or to the next, by a condition.
    Branch(u64),
    /// `bl`.
    Call(u64),
    /// Through the register of this number.
    IndirectJump(u32),
    /// Through a register.
    IndirectCall,
    /// `ret`.
    Return,
    /// Nowhere.
    Trap,
}

pub(crate) fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

pub(crate) fn field(word: u32, lowest: u32, bits: u32) -> u32 {
    word >> lowest & ((1 << bits) - 1)
}

pub(crate) fn signed_field(word: u32, lowest: u32, bits: u32) -> i64 {
    (word.cast_signed() << (32 - lowest - bits) >> (32 - bits)).into()
}

/// Of the instruction `word` at `address`.
pub fn flow(word: u32, address: u64) -> Flow {
    let target = |lowest, bits| address.wrapping_add_signed(4 * signed_field(word, lowest, bits));
    match word {
        _ if word & 0xfc00_0000 == 0x1400_0000 => Flow::Jump(target(0, 26)),
        _ if word & 0xfc00_0000 == 0x9400_0000 => Flow::Call(target(0, 26)),
        _ if word & 0xff00_0000 == 0x5400_0000 || word & 0x7e00_0000 == 0x3400_0000 => {
            Flow::Branch(target(5, 19))
        }
        _ if word & 0x7e00_0000 == 0x3600_0000 => Flow::Branch(target(5, 14)),
        // These three have forms that check a signature too.
        _ if word & 0xfeff_0000 == 0xd61f_0000 => Flow::IndirectJump(field(word, 5, 5)),
        _ if word & 0xfeff_0000 == 0xd63f_0000 => Flow::IndirectCall,
        _ if word & 0xffff_0000 == 0xd65f_0000 => Flow::Return,
        _ if word & 0xffe0_001f == 0xd420_0000 || word >> 16 == 0 => Flow::Trap,
        _ => Flow::Next,
    }
}
