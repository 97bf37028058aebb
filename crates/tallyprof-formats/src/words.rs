//! Numbers in the word size and byte order of the program that wrote them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WordFormat {
    pub word: usize,
    pub is_big_endian: bool,
}

impl WordFormat {
    pub const ALL: [WordFormat; 4] = [
        WordFormat { word: 8, is_big_endian: false },
        WordFormat { word: 4, is_big_endian: false },
        WordFormat { word: 8, is_big_endian: true },
        WordFormat { word: 4, is_big_endian: true },
    ];

    /// Of 2, 4 or 8 bytes.
    #[inline]
    pub fn number(self, bytes: &[u8]) -> u64 {
        let little = match *bytes {
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.first_chunk().copied().map_or(0, u64::from_le_bytes),
        };
        if self.is_big_endian { little.swap_bytes() >> (64 - 8 * bytes.len()) } else { little }
    }

    /// Appends the low `size` bytes of `value`.
    pub fn put(self, bytes: &mut Vec<u8>, value: u64, size: usize) {
        match self.is_big_endian {
            true => bytes.extend(&value.to_be_bytes()[8 - size..]),
            false => bytes.extend(&value.to_le_bytes()[..size]),
        }
    }
}
