//! Prints the table as or1ksim's `mprofile` does. It has a line for every bucket, so often millions.

use std::io::{self, Write};

use super::table::{AccessTable, Mode};

const CHUNK_BYTES: usize = 64 << 10;
const NUMBER_COLUMNS: usize = 10;

fn push_address(text: &mut Vec<u8>, address: u64) {
    let digits: [u8; 8] =
        std::array::from_fn(|index| b"0123456789abcdef"[(address >> (28 - 4 * index)) as usize % 16]);
    text.extend_from_slice(&digits);
    text.push(b':');
}

fn push_number(text: &mut Vec<u8>, number: Option<u64>) {
    let mut buffer = itoa::Buffer::new();
    let digits = number.map_or("", |number| buffer.format(number));
    text.extend_from_slice(&[b' '; 1 + NUMBER_COLUMNS]);
    text.truncate(text.len() - digits.len().min(NUMBER_COLUMNS));
    text.extend_from_slice(digits.as_bytes());
}

/// Two marks for each doubling, and one for half of it.
fn bar_length(total: u64) -> usize {
    let Some(top_bit) = total.checked_ilog2() else { return 0 };
    let half = top_bit.checked_sub(1).map_or(0, |bit| total >> bit & 1);
    2 * top_bit as usize + 1 + half as usize
}

fn push_counts(text: &mut Vec<u8>, mode: Mode, counts: [u64; 3]) {
    let total = counts.iter().sum();
    match mode {
        Mode::Detail | Mode::Width => {
            for (count, &letter) in counts.into_iter().zip(if mode == Mode::Detail { b"RWF" } else { b"BHW" })
            {
                push_number(text, Some(count).filter(|&count| count > 0));
                text.extend_from_slice(&[b' ', letter]);
            }
        }
        Mode::Access => push_number(text, Some(total)),
        Mode::Pretty => {
            push_number(text, Some(total));
            text.push(b' ');
            text.resize(text.len() + bar_length(total), b'#');
        }
    }
    text.push(b'\n');
}

impl AccessTable {
    /// Writes a header, and a line for each bucket of the range.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        let ((from, to), mask) = (self.range().into_inner(), self.request.mask());
        let (first, mut cells) = (from & !mask, self.cells.iter().peekable());
        let header = format!("start = {from:08x} ({first:08x}); end = {to:08x}; group_bits = {mask:08x}\n");
        let (mut text, mut bucket) = (header.into_bytes(), u64::from(first));
        while bucket <= to.into() {
            let mut counts = [0; 3];
            while let Some((key, count)) = cells.next_if(|(key, _)| key >> 2 == bucket) {
                counts[*key as usize % 4] = *count;
            }
            push_address(&mut text, bucket);
            push_counts(&mut text, self.request.mode, counts);
            if text.len() >= CHUNK_BYTES {
                output.write_all(&text)?;
                text.clear();
            }
            bucket += u64::from(mask) + 1;
        }
        output.write_all(&text).and_then(|()| output.flush())
    }
}
