//! The logs of Java's garbage collectors, as phases and counters.
//!
//! A reader turns each file into parts, one for each JVM in it. `rotation` joins the parts of one JVM,
//! and their `log_stats` add up to its run.

pub(crate) mod hotspot;
pub(crate) mod openj9;

// What these share.
mod log_stats;
mod rotation;

fn whole_number(digits: &[u8]) -> Option<u64> {
    let add =
        |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// The number times a million, so that milliseconds give nanoseconds exactly. The JVM follows its
/// locale for the decimal mark, and never groups digits.
fn millionths(number: &[u8]) -> Option<u64> {
    let mark = number.iter().position(|byte| b".,".contains(byte));
    let (whole, fraction) = mark.map_or((number, &b"0"[..]), |mark| (&number[..mark], &number[mark + 1..]));
    let scale = 10u64.pow(6u32.checked_sub(u32::try_from(fraction.len()).ok()?)?);
    whole_number(whole)?.checked_mul(1_000_000)?.checked_add(whole_number(fraction)? * scale)
}

/// Milliseconds since 1970 of a time such as `2024-05-01T10:00:00.123`, in its own zone.
fn wall_clock_ms(text: &[u8]) -> Option<u64> {
    let time = humantime::parse_rfc3339_weak(str::from_utf8(text.get(..23)?).ok()?).ok()?;
    time.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_exact_or_refused() {
        let read = |text: &str| millionths(text.as_bytes());
        assert_eq!(
            ["9.815", "9,815", "13,2", "7", "0.000001"].map(read),
            [9_815_000, 9_815_000, 13_200_000, 7_000_000, 1].map(Some)
        );
        assert_eq!(
            ["", ".", "1.", "-1.0", "1.2.3", "1,234.5", "1e3", "0.1234567", "18446744073710"].map(read),
            [None; 9]
        );
    }
}
