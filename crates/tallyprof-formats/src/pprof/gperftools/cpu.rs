//! What `libprofiler` writes: words of the program's size and byte order, and then its mappings as text.

use super::stacks::{REMEDY, Stacks};
use crate::error::{Fault, Position};
use crate::input::FileStart;
use crate::words::WordFormat;

/// No count, three more words, and version 0. The period in microseconds and padding follow.
const HEADER: [u64; 3] = [0, 3, 0];

#[derive(Clone, Copy)]
struct Words<'a> {
    rest: &'a [u8],
    format: WordFormat,
}

impl Iterator for Words<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.rest.split_off(..self.format.word).map(|bytes| self.format.number(bytes))
    }
}

/// The period in nanoseconds, and what follows the header.
fn header(bytes: &[u8]) -> Option<(u64, Words<'_>)> {
    WordFormat::ALL.into_iter().find_map(|format| {
        let mut words = Words { rest: bytes, format };
        let (start, period, padding) =
            ([words.next()?, words.next()?, words.next()?], words.next()?, words.next()?);
        (start == HEADER && period > 0 && padding == 0).then_some((period.checked_mul(1000)?, words))
    })
}

pub(super) fn recognises(start: &FileStart<'_>) -> bool {
    header(start.bytes).is_some()
}

pub(super) fn read(bytes: &[u8]) -> Result<Stacks, Fault> {
    let (period_ns, mut words) =
        header(bytes).ok_or_else(|| Fault::whole("its header is damaged", REMEDY))?;
    let mut stacks = Stacks::new(&[["samples", "count"], ["cpu", "nanoseconds"]], period_ns);
    loop {
        let position = Position::Byte((bytes.len() - words.rest.len()) as u64);
        let (count, addresses) =
            record(&mut words).ok_or_else(|| Fault::at(position, "the file is cut short", REMEDY))?;
        if count == 0 && addresses == [0] {
            break;
        }
        // All but the first are return addresses.
        let addresses = addresses.iter().enumerate().map(|(depth, it)| it.saturating_sub((depth > 0).into()));
        stacks.add(addresses, &[count.into(), u128::from(count) * u128::from(period_ns)], position)?;
    }
    for line in String::from_utf8_lossy(words.rest).lines() {
        stacks.add_mapping(line);
    }
    Ok(stacks)
}

fn record(words: &mut Words<'_>) -> Option<(u64, Vec<u64>)> {
    let (count, depth) = (words.next()?, words.next()?);
    Some((count, (0..depth).map(|_| words.next()).collect::<Option<_>>()?))
}
