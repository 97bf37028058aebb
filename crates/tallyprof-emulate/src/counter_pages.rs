//! Gathers the counter pages that hold the digits of a page's counts.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use zerocopy::IntoBytes;

use crate::layout::{COUNTER_PAGE_WORDS, DIGIT_BITS};

const MOST_COUNTER_PAGES: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// The link to the next, then the cells.
pub type CounterPage = [u64; COUNTER_PAGE_WORDS];

/// Leaves the top bit only if the cell above has not yet taken its step for it.
fn digit(cell: u8, above: u8) -> u8 {
    cell ^ above << DIGIT_BITS
}

/// Adds the pages that follow the one in `counter_pages`, and says whether their links are sound. A count
/// is then the sum of its cells, each of which weighs 2^[`DIGIT_BITS`] times the one before.
pub fn gather(file: &File, file_words: u64, counter_pages: &mut Vec<CounterPage>) -> io::Result<bool> {
    while let Some(&[link @ 1..=u64::MAX, ..]) = counter_pages.last() {
        if counter_pages.len() == MOST_COUNTER_PAGES
            || link.saturating_add(COUNTER_PAGE_WORDS as u64) > file_words
        {
            return Ok(false);
        }
        counter_pages.push([0; COUNTER_PAGE_WORDS]);
        let [.., lower, higher] = counter_pages.as_mut_slice() else { unreachable!("one was there before") };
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
            for counter_page in 0..cells.len() {
                cells[counter_page] = cells[counter_page].wrapping_add(1);
                let digits = cells.windows(2).map(|pair| u64::from(digit(pair[0], pair[1])));
                assert_eq!(digits.rfold(0, |above, digit| (above << DIGIT_BITS) + digit), expected);
                if !cells[counter_page].is_multiple_of(1 << DIGIT_BITS) {
                    break;
                }
            }
        }
    }

    #[test]
    fn a_link_in_a_circle_or_out_of_the_file_is_unsound() {
        let (file, words) = (tempfile::tempfile().unwrap(), 2 + COUNTER_PAGE_WORDS as u64);
        file.write_all_at([0_u64, 1].as_bytes(), 0).unwrap();
        file.set_len(words * 8).unwrap();
        let is_sound = |link| gather(&file, words, &mut vec![[link; COUNTER_PAGE_WORDS]]).unwrap();
        assert_eq!([0, 1, 2, 3, u64::MAX].map(is_sound), [true, false, true, false, false]);
    }
}
