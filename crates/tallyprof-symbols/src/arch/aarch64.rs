//! aarch64: the instructions that lead to other functions.

/// Of each `b` and `bl` in `code`, which lies at `start`.
pub(crate) fn branch_targets(code: &[u8], start: u64) -> Vec<u64> {
    let target = |(word, index): (&[u8; 4], i64)| {
        let word = i32::from_le_bytes(*word);
        (word >> 26 & 0x1f == 5).then(|| start.wrapping_add_signed(4 * (index + i64::from(word << 6 >> 6))))
    };
    code.as_chunks().0.iter().zip(0..).filter_map(target).collect()
}
