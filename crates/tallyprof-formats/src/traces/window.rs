//! Parses lines as tracers print them, eight digits at a time and with no search for their ends.

/// The start of a line and what follows it. It holds any such line with room to spare.
pub(super) type Window = [u8; 40];

const EACH_BYTE: u64 = u64::MAX / 0xff;
const TOP_BITS: u64 = EACH_BYTE * 0x80;

/// The value of the leading lower-case hex digits among eight bytes, and how many they are.
#[inline(always)]
fn eight_digits(bytes: [u8; 8]) -> (u64, usize) {
    let word = u64::from_be_bytes(bytes);
    let low = word & !TOP_BITS;
    let within = |first: u8, last: u8| {
        (low + EACH_BYTE * u64::from(0x80 - first)) & !(low + EACH_BYTE * u64::from(0x7f - last))
    };
    let are_digits = (within(b'0', b'9') | within(b'a', b'f')) & !word;
    let count = (!are_digits & TOP_BITS).leading_zeros() / 8;
    let nibbles = (word & (EACH_BYTE * 0x0f)) + (word >> 6 & EACH_BYTE) * 9;
    let nibbles = nibbles.unbounded_shr(64 - 8 * count);
    let pairs = (nibbles | nibbles >> 4) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
    ((quads | quads >> 16) & 0xffff_ffff, count as usize)
}

/// The number of up to 16 digits at `start`, and where it ends.
#[inline(always)]
pub(super) fn hex_at(window: &Window, start: usize) -> Option<(u64, usize)> {
    let (high, count) = eight_digits(*window[start..].first_chunk()?);
    if count < 8 || !window[start + 8].is_ascii_hexdigit() {
        return (count > 0).then_some((high, start + count));
    }
    let (low, more) = eight_digits(*window[start + 8..].first_chunk()?);
    Some((high << (4 * more) | low, start + 8 + more))
}

/// The size at `separator`, which ends the line, and the line's length.
#[inline(always)]
pub(super) fn size_at(window: &Window, at: usize, separator: u8, radix: u32) -> Option<(u32, usize)> {
    let digit = |byte: u8| char::from(byte).to_digit(radix);
    match *window.get(at..)? {
        [first, ones, b'\n', ..] if first == separator => Some((digit(ones)?, at + 2)),
        [first, tens, ones, b'\n', ..] if first == separator => {
            Some((digit(tens)? * radix + digit(ones)?, at + 3))
        }
        _ => None,
    }
}
