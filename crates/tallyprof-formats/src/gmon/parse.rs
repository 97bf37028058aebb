//! Reads the records of a gmon.out: tagged, or in the formats of 4.3BSD and 4.4BSD.

use std::io::{self, BufRead, Read};

use super::data::{CallArc, Gmon, HistogramShape, PcHistogram};
use super::word_format::{BSD_44_VERSION, MAGIC, TAGGED_HEADER_BYTES};
use crate::error::{Fault, Position};
use crate::input::Input;
use crate::words::WordFormat;

pub(super) const HISTOGRAM: u8 = 0;
pub(super) const ARC: u8 = 1;
pub(super) const BLOCKS: u8 = 2;
/// The 4.3 format states none.
const USUAL_RATE: u32 = 100;
/// Records, blocks and bins that are not empty. glibc writes at most 2^20 arcs.
const MOST_ENTRIES: usize = 1 << 24;
const COPY_AGAIN: &str = "copy it again in binary mode, or run the program again";
/// Nearly all bins are empty, so they are first looked at this many bytes at a time.
const STRIDE: usize = 128;

struct Parser<'a> {
    input: &'a mut Input,
    words: WordFormat,
    offset: u64,
    /// Where the record that is being read began.
    record: u64,
    entries: usize,
    gmon: Gmon,
}

pub(super) fn parse(input: &mut Input, words: WordFormat) -> Result<Gmon, Fault> {
    input.refuse_endless_expansion();
    let is_tagged = input.start().bytes.starts_with(MAGIC);
    let mut parser = Parser { input, words, offset: 0, record: 0, entries: 0, gmon: Gmon::default() };
    if is_tagged { parser.tagged() } else { parser.bsd() }?;
    Ok(parser.gmon)
}

impl Parser<'_> {
    fn tagged(&mut self) -> Result<(), Fault> {
        let header: [u8; TAGGED_HEADER_BYTES] = self.bytes(TAGGED_HEADER_BYTES)?;
        let version = self.words.number(&header[4..8]);
        if version > 1 {
            return Err(self.fault(format!("its version is {version}, and only 0 and 1 are known")));
        }
        while self.has_record()? {
            match self.bytes(1)? {
                [HISTOGRAM] => {
                    let addresses = self.word()?..self.word()?;
                    let (bins, rate) = (self.number(4)? as u32, self.number(4)? as u32);
                    let unit = self.bytes(16)?;
                    self.histogram(HistogramShape { addresses, bins, rate, unit })?;
                }
                [ARC] => self.arc(4)?,
                [BLOCKS] if version == 1 => self.blocks()?,
                [BLOCKS] => {
                    let problem = "the basic-block records of version 0 cannot be read";
                    let remedy = "convert it with GNU's `gprof -s`";
                    return Err(Fault::at(Position::Byte(self.record), problem, remedy));
                }
                [tag] => return Err(self.fault(format!("a record has the unknown tag {tag}"))),
            }
        }
        Ok(())
    }

    fn bsd(&mut self) -> Result<(), Fault> {
        let (addresses, size) = (self.word()?..self.word()?, self.number(4)?);
        let next = self.input.start().bytes.get(self.offset as usize..self.offset as usize + 4);
        let mut rate = USUAL_RATE;
        if next.is_some_and(|bytes| self.words.number(bytes) == BSD_44_VERSION) {
            let rest: [u8; 20] = self.bytes(20)?;
            rate = self.words.number(&rest[4..8]) as u32;
            if let bits @ (32 | 64) = (self.words.number(&rest[8..12]) as i32).unsigned_abs() {
                let problem = format!("it has bins of {bits} bits, as some profiles of FreeBSD's kernel do");
                return Err(Fault::whole(problem, "read it with FreeBSD's gprof"));
            }
        }
        let bytes = size.checked_sub(self.offset).filter(|bytes| bytes.is_multiple_of(2));
        let bytes = bytes.ok_or_else(|| self.fault("it does not start as a gmon.out does".to_owned()))?;
        let bins = (bytes / 2) as u32;
        self.histogram(HistogramShape { addresses, bins, rate, unit: HistogramShape::SECONDS })?;
        while self.has_record()? {
            self.arc(self.words.word)?;
        }
        Ok(())
    }

    fn histogram(&mut self, shape: HistogramShape) -> Result<(), Fault> {
        let HistogramShape { addresses, bins, rate, .. } = &shape;
        if addresses.is_empty() || *rate == 0 {
            let (low, high) = (addresses.start, addresses.end);
            let problem = format!("a histogram from {low:#x} to {high:#x} at rate {rate} makes no sense");
            return Err(self.fault(problem));
        }
        let total = 2 * u64::from(*bins);
        self.expect(total, &format!("a histogram of {bins} bins"))?;
        let (mut counts, mut done) = (Vec::new(), 0);
        while done < total {
            let buffer = self.input.stream.fill_buf()?;
            let size = (buffer.len() as u64).min(total - done) as usize & !1;
            let found = counts.len();
            if size > 0 {
                add_bins(&buffer[..size], (done / 2) as u32, self.words, &mut counts);
                self.input.stream.consume(size);
                self.offset += size as u64;
            } else {
                add_bins(&self.bytes::<2>(2)?, (done / 2) as u32, self.words, &mut counts);
            }
            done += size.max(2) as u64;
            self.count_entries(counts.len() - found)?;
        }
        self.gmon.histograms.push(PcHistogram { shape, counts });
        Ok(())
    }

    fn arc(&mut self, count_bytes: usize) -> Result<(), Fault> {
        let word = self.words.word;
        let bytes: [u8; 24] = self.bytes(2 * word + count_bytes)?;
        let field = |at: usize, size: usize| self.words.number(&bytes[at..at + size]);
        let arc =
            CallArc { from: field(0, word), to: field(word, word), calls: field(2 * word, count_bytes) };
        self.gmon.arcs.push(arc);
        Ok(())
    }

    fn blocks(&mut self) -> Result<(), Fault> {
        let count = self.number(4)?;
        self.expect(count * 2 * self.words.word as u64, &format!("a record of {count} basic blocks"))?;
        self.count_entries(count as usize)?;
        for _ in 0..count {
            let block = (self.word()?, self.word()?);
            self.gmon.blocks.push(block);
        }
        Ok(())
    }

    fn has_record(&mut self) -> Result<bool, Fault> {
        self.record = self.offset;
        self.count_entries(1)?;
        Ok(!self.input.stream.fill_buf()?.is_empty())
    }

    fn count_entries(&mut self, more: usize) -> Result<(), Fault> {
        self.entries = self.entries.saturating_add(more);
        match self.entries > MOST_ENTRIES {
            true => Err(self.fault(format!("it has more than {MOST_ENTRIES} arcs, blocks and filled bins"))),
            false => Ok(()),
        }
    }

    /// Refuses at once a length that the file cannot have.
    fn expect(&self, bytes: u64, what: &str) -> Result<(), Fault> {
        let Some(size) = self.input.start().size.filter(|&size| self.offset + bytes > size) else {
            return Ok(());
        };
        Err(self.fault(format!("{what} needs {bytes} bytes, but the file is cut short at byte {size}")))
    }

    /// The next `size` bytes, at the start of an array.
    #[inline]
    fn bytes<const N: usize>(&mut self, size: usize) -> Result<[u8; N], Fault> {
        let mut bytes = [0; N];
        self.input.stream.read_exact(&mut bytes[..size]).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.fault("the file is cut short in this record".to_owned()),
            _ => error.into(),
        })?;
        self.offset += size as u64;
        Ok(bytes)
    }

    fn number(&mut self, size: usize) -> Result<u64, Fault> {
        let bytes: [u8; 8] = self.bytes(size)?;
        Ok(self.words.number(&bytes[..size]))
    }

    fn word(&mut self) -> Result<u64, Fault> {
        self.number(self.words.word)
    }

    fn fault(&self, problem: String) -> Fault {
        Fault::at(Position::Byte(self.record), problem, COPY_AGAIN)
    }
}

fn add_bins(bytes: &[u8], first: u32, words: WordFormat, counts: &mut Vec<(u32, u64)>) {
    let mut add = |bytes: &[u8], at: usize| {
        let bins = bytes.chunks_exact(2).map(|bin| words.number(bin)).enumerate();
        counts.extend(
            bins.filter(|&(_, count)| count > 0).map(|(i, count)| (first + (at / 2 + i) as u32, count)),
        );
    };
    let (strides, rest) = bytes.as_chunks::<STRIDE>();
    for (index, stride) in strides.iter().enumerate() {
        if stride.iter().fold(0, |any, byte| any | byte) != 0 {
            add(stride, index * STRIDE);
        }
    }
    add(rest, bytes.len() - rest.len());
}
