//! Gathers the planes that hold the digits of a page's counts.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use zerocopy::IntoBytes;

use super::layout::{DIGIT_BITS, PLANE_WORDS};

const MOST_PLANES: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// The link to the next, then the cells.
pub type Plane = [u64; PLANE_WORDS];

/// Leaves the top bit only if the cell above has not yet taken its step for it.
fn digit(cell: u8, above: u8) -> u8 {
    cell ^ above << DIGIT_BITS
}

/// Adds the planes that follow the one in `planes`, and says whether their links are sound. A count
/// is then the sum of its cells, each of which weighs 2^[`DIGIT_BITS`] times the one before.
pub fn gather(file: &File, file_words: u64, planes: &mut Vec<Plane>) -> io::Result<bool> {
    while let Some(&[link @ 1..=u64::MAX, ..]) = planes.last() {
        if planes.len() == MOST_PLANES || link.saturating_add(PLANE_WORDS as u64) > file_words {
            return Ok(false);
        }
        planes.push([0; PLANE_WORDS]);
        let [.., lower, higher] = planes.as_mut_slice() else { unreachable!("one was there before") };
        file.read_exact_at(higher.as_mut_bytes(), link * 8)?;
        let cells = lower[1..].as_mut_bytes().iter_mut().zip(higher[1..].as_bytes());
        cells.for_each(|(cell, &above)| *cell = digit(*cell, above));
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_right_at_every_moment_of_a_carry() {
        let mut cells = [0_u8; 5];
        for expected in 1..3_000_000 {
            for plane in 0..cells.len() {
                cells[plane] = cells[plane].wrapping_add(1);
                let digits = cells.windows(2).map(|pair| u64::from(digit(pair[0], pair[1])));
                assert_eq!(digits.rfold(0, |above, digit| (above << DIGIT_BITS) + digit), expected);
                if !cells[plane].is_multiple_of(1 << DIGIT_BITS) {
                    break;
                }
            }
        }
    }

    #[test]
    fn a_link_in_a_circle_or_out_of_the_file_is_unsound() {
        let (file, words) = (tempfile::tempfile().unwrap(), 2 + PLANE_WORDS as u64);
        file.write_all_at([0_u64, 1].as_bytes(), 0).unwrap();
        file.set_len(words * 8).unwrap();
        let is_sound = |link| gather(&file, words, &mut vec![[link; PLANE_WORDS]]).unwrap();
        assert_eq!([0, 1, 2, 3, u64::MAX].map(is_sound), [true, false, true, false, false]);
    }
}
