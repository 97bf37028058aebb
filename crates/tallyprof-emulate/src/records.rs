//! Reads what the plugin has left in the shared file. The program could have written anything there.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use tallyprof_launch::files::FileIdentity;
use zerocopy::IntoBytes;

use crate::layout::{
    COUNTER_PAGE_WORDS, Class, DIGIT_BITS, HEADER_WORDS, KIND_BITS, RECORD_ALIGNMENT_WORDS, TILE_COUNTERS,
    kind, state,
};

/// Room for the list of a million mappings.
const LONGEST_RECORD_WORDS: u64 = 1 << 24;
const MOST_COUNTER_PAGES: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

pub type Tile = [u64; TILE_COUNTERS];
/// The link to the next, then the cells.
pub type CounterPage = [u64; COUNTER_PAGE_WORDS];

/// `Data` has its own counter page first, and then those of the `Digits` that belong to it. The process
/// of an `Unfinished` record died while writing it, and so before counting in it.
pub enum Record<'a> {
    Start { host_base: u64, first_address: u64, maps: Vec<u8> },
    Process { id: u64 },
    File { owner: u64, file: MappedFile },
    Block(Block),
    Code { first_counter: u64, tiles: &'a [Tile] },
    Data { owner: u64, offset: u64, class: Class, counter_pages: &'a [CounterPage] },
    Digits,
    Unfinished,
    Damaged,
}

pub struct Block {
    pub owner: u64,
    pub first_counter: u64,
    pub offsets: Vec<u64>,
}

pub struct MappedFile {
    pub is_module: bool,
    /// `None` for a file that QEMU mapped itself.
    pub identity: Option<FileIdentity>,
    pub path: PathBuf,
}

fn text(words: &[u64]) -> Option<Vec<u8>> {
    let (&length, words) = words.split_first()?;
    words.as_bytes().get(..length as usize).map(<[u8]>::to_vec)
}

fn parse(position: u64, kind: u64, words: &[u64]) -> Option<Record<'_>> {
    Some(match (kind, words) {
        (0, _) => Record::Unfinished,
        (kind::START, &[host_base, first_address, ref maps @ ..]) => {
            Record::Start { host_base, first_address, maps: text(maps)? }
        }
        (kind::PROCESS, &[id, ..]) => Record::Process { id },
        (kind::FILE, &[is_module, inode, modified_ns, ref path @ ..]) => {
            let path = OsString::from_vec(text(path)?).into();
            let identity = Some(FileIdentity { inode, modified_ns: Some(modified_ns) });
            Record::File { owner: position, file: MappedFile { is_module: is_module != 0, identity, path } }
        }
        (kind::BLOCK, &[owner, first_counter, count, ref offsets @ ..]) => {
            Record::Block(Block { owner, first_counter, offsets: offsets.get(..count as usize)?.to_vec() })
        }
        (kind::CODE, &[first_counter, ref counters @ ..]) => {
            Record::Code { first_counter, tiles: counters.as_chunks().0 }
        }
        (kind::DIGITS, _) => Record::Digits,
        _ => return None,
    })
}

pub struct Records {
    pub header: [u64; HEADER_WORDS],
    file: Take<BufReader<File>>,
    position: u64,
    words: Vec<u64>,
    file_words: u64,
    counter_pages: Vec<CounterPage>,
}

impl Records {
    pub fn new(file: File) -> io::Result<Records> {
        let (bytes, mut header) = (file.metadata()?.len(), [0_u64; HEADER_WORDS]);
        let mut file = BufReader::with_capacity(1 << 16, file);
        file.read_exact(header.as_mut_bytes())?;
        let used = header[state::USED_WORDS].saturating_mul(8).min(bytes - size_of_val(&header) as u64);
        Ok(Records {
            header,
            file: file.take(used),
            position: HEADER_WORDS as u64,
            words: Vec::new(),
            file_words: bytes / 8,
            counter_pages: Vec::new(),
        })
    }

    /// The memory that the file takes, which is none for what was never written.
    pub fn bytes_in_use(&self) -> io::Result<u64> {
        Ok(self.file.get_ref().get_ref().metadata()?.blocks() * 512)
    }

    pub fn next(&mut self) -> io::Result<Option<Record<'_>>> {
        let (words_left, mut first) = (self.file.limit() / 8, 0_u64);
        if words_left < RECORD_ALIGNMENT_WORDS as u64 {
            return Ok(None);
        }
        self.file.read_exact(first.as_mut_bytes())?;
        // Room that was taken and never written is all zeros.
        let length = (first >> KIND_BITS).max(RECORD_ALIGNMENT_WORDS as u64);
        if length > words_left.min(LONGEST_RECORD_WORDS) {
            self.file.set_limit(0);
            return Ok(Some(Record::Damaged));
        }
        self.words.resize(length as usize - 1, 0);
        self.file.read_exact(self.words.as_mut_bytes())?;
        let (position, kind) = (self.position, first % (1 << KIND_BITS));
        self.position += length;
        let record = if kind == kind::DATA { self.data()? } else { parse(position, kind, &self.words) };
        Ok(Some(record.unwrap_or(Record::Damaged)))
    }

    fn data(&mut self) -> io::Result<Option<Record<'_>>> {
        let &[owner, offset, class, ref rest @ ..] = self.words.as_slice() else { return Ok(None) };
        let Some(lowest) = rest.first_chunk() else { return Ok(None) };
        let counter_pages = &mut self.counter_pages;
        counter_pages.clear();
        counter_pages.push(*lowest);
        let is_sound = gather(self.file.get_ref().get_ref(), self.file_words, counter_pages)?;
        Ok(is_sound.then_some(Record::Data { owner, offset, class: Class(class), counter_pages }))
    }
}

/// Leaves the top bit only if the cell above has not yet taken its step for it.
fn digit(cell: u8, above: u8) -> u8 {
    cell ^ above << DIGIT_BITS
}

/// Adds the pages that follow the one in `counter_pages`, and says whether their links are sound. A count
/// is then the sum of its cells, each of which weighs 2^[`DIGIT_BITS`] times the one before.
fn gather(file: &File, file_words: u64, counter_pages: &mut Vec<CounterPage>) -> io::Result<bool> {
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
