//! Parses lines as tracers print them, two digits at a time and with no search for their ends.

/// The start of a line and what follows it. It holds any such line with room to spare.
pub(super) type LineWindow = [u8; 40];

/// Added to the value of a pair's first digit, if the second byte is none.
const ONE_DIGIT: u16 = 0x100;
const NO_DIGIT: u16 = 0x200;

/// The value of any two bytes as hex digits. Only a few of its cache lines are ever used.
static PAIRS: [u16; 1 << 16] = {
    let (mut pairs, mut first) = ([NO_DIGIT; 1 << 16], 0);
    while first < 256 {
        let mut second = 0;
        while let (Some(high), 0..256) = (digit(first), second) {
            pairs[second << 8 | first] = match digit(second) {
                Some(low) => high << 4 | low,
                None => ONE_DIGIT | high,
            };
            second += 1;
        }
        first += 1;
    }
    pairs
};

const fn digit(byte: usize) -> Option<u16> {
    match (byte as u8 as char).to_digit(16) {
        Some(digit) => Some(digit as u16),
        None => None,
    }
}

#[inline(always)]
fn pair_at(window: &LineWindow, at: usize) -> u16 {
    PAIRS[usize::from(u16::from_le_bytes(*window[at..].first_chunk().expect("a window has room")))]
}

/// The number of up to 16 digits at `start`, and where it ends. Since branches find that end, the CPU
/// can guess it and begin the next line.
#[inline(always)]
pub(super) fn hex_at(window: &LineWindow, start: usize) -> Option<(u64, usize)> {
    let mut value = 0;
    for at in (0..8).map(|pairs| start + 2 * pairs) {
        match pair_at(window, at) {
            pair @ ..ONE_DIGIT => value = value << 8 | u64::from(pair),
            NO_DIGIT => return (at > start).then_some((value, at)),
            pair => return Some((value << 4 | u64::from(pair - ONE_DIGIT), at + 1)),
        }
    }
    Some((value, start + 16))
}

/// The number of exactly eight digits at `start`.
#[inline(always)]
pub(super) fn word_at(window: &LineWindow, start: usize) -> Option<u64> {
    let pairs = [0, 2, 4, 6].map(|offset| u64::from(pair_at(window, start + offset)));
    let [a, b, c, d] = pairs;
    (a | b | c | d < ONE_DIGIT.into()).then_some(a << 24 | b << 16 | c << 8 | d)
}

/// The size at `separator`, which ends the line, and the line's length.
#[inline(always)]
pub(super) fn size_at(window: &LineWindow, at: usize, separator: u8, radix: u32) -> Option<(u32, usize)> {
    let digit = |byte: u8| char::from(byte).to_digit(radix);
    match *window.get(at..)? {
        [first, ones, b'\n', ..] if first == separator => Some((digit(ones)?, at + 2)),
        [first, tens, ones, b'\n', ..] if first == separator => {
            Some((digit(tens)? * radix + digit(ones)?, at + 3))
        }
        _ => None,
    }
}
