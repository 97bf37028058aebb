//! Checks the lengths in a perf.data before the parser gets it, since that allocates whatever they
//! say and takes a cut pipe for a whole one.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use linux_perf_data::{Feature, PerfFile, PerfFileReader, PerfRecordIter};

use crate::error::{Fault, Position};
use crate::input::Input;

/// Little-endian, and big-endian.
pub(super) const MAGICS: [&[u8]; 2] = [b"PERFILE2", b"2ELIFREP"];
const PIPE_HEADER_BYTES: u64 = 16;
const CORRECTED_FROM: u64 = 16;
const FEATURES_AT: u64 = 72;
const RECORD_HEADER_BYTES: u64 = 8;
/// The kernel's kinds of record and perf's own, with room for later ones, and those of Android's simpleperf.
const KNOWN_RECORDS: [Range<u64>; 3] = [1..32, 64..96, 32_768..32_800];
const MMAP2: u64 = 10;
const HAS_BUILD_ID: u64 = 1 << 14;
/// The parser panics at more.
const MOST_BUILD_ID_BYTES: u64 = 20;
const TRACING_DATA: u64 = 66;
const AUXTRACE: u64 = 71;
const FEATURE: u64 = 80;
const COMPRESSED: [u64; 2] = [81, 83];

pub(super) type Records = PerfRecordIter<Corrected>;

struct LengthChecker {
    file: BufReader<File>,
    size: u64,
    offset: u64,
    is_big_endian: bool,
    header: Vec<u8>,
}

/// A file with other bytes in its header, if there are any.
///
/// Before 3.12, perf wrote a table of events' names, which the parser takes for their attributes. So it is pointed at those.
pub(super) struct Corrected {
    file: BufReader<File>,
    offset: u64,
    header: Vec<u8>,
}

impl Read for Corrected {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(bytes)?;
        for (at, &byte) in (CORRECTED_FROM..).zip(&self.header).take_while(|_| self.offset < FEATURES_AT) {
            at.checked_sub(self.offset)
                .and_then(|at| bytes[..count].get_mut(at as usize))
                .into_iter()
                .for_each(|it| *it = byte);
        }
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for Corrected {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = self.file.seek(to)?;
        Ok(self.offset)
    }
}

pub(super) fn open(input: &mut Input) -> Result<(PerfFile, Records), Fault> {
    let magic = MAGICS.iter().position(|magic| input.start().bytes.starts_with(magic));
    let magic = magic.ok_or_else(|| damaged(Position::Whole, "it does not start as a perf.data does"))?;
    input.refuse_endless_expansion();
    let file = input.seekable()?;
    let size = file.metadata()?.len();
    let mut checker = LengthChecker {
        file: BufReader::new(file),
        size,
        offset: 0,
        is_big_endian: magic == 1,
        header: Vec::new(),
    };
    let is_pipe = checker.number(8, 8)? == PIPE_HEADER_BYTES;
    if is_pipe { checker.records(PIPE_HEADER_BYTES..size) } else { checker.sections() }?;
    checker.file.seek(SeekFrom::Start(0))?;
    let parse = if is_pipe { PerfFileReader::parse_pipe } else { PerfFileReader::parse_file };
    let reader = parse(Corrected { file: checker.file, offset: 0, header: checker.header })
        .map_err(|error| damaged(Position::Whole, format!("its header is damaged ({error})")))?;
    Ok((reader.perf_file, reader.record_iter))
}

impl LengthChecker {
    fn number(&mut self, at: u64, size: usize) -> Result<u64, Fault> {
        self.within(at, size as u64, "a header")?;
        let mut bytes = [0; 8];
        self.file.seek_relative(at.wrapping_sub(self.offset) as i64)?;
        self.file.read_exact(&mut bytes[..size])?;
        self.offset = at + size as u64;
        let little = u64::from_le_bytes(bytes);
        Ok(if self.is_big_endian { little.swap_bytes() >> (64 - 8 * size) } else { little })
    }

    fn within(&self, start: u64, length: u64, what: &str) -> Result<Range<u64>, Fault> {
        let problem =
            || format!("{what} needs {length} bytes, but the file is cut short at byte {}", self.size);
        let end = start.checked_add(length).filter(|&end| end <= self.size);
        Ok(start..end.ok_or_else(|| damaged(Position::Byte(start), problem()))?)
    }

    /// The section whose offset and size stand at `at`.
    fn section(&mut self, at: u64) -> Result<Range<u64>, Fault> {
        let (start, length) = (self.number(at, 8)?, self.number(at + 8, 8)?);
        self.within(start, length, "a section")
    }

    fn sections(&mut self) -> Result<(), Fault> {
        let (attribute_bytes, attributes, data) = (self.number(16, 8)?, self.section(24)?, self.section(40)?);
        let fits = (64..=attributes.end - attributes.start).contains(&attribute_bytes);
        if !fits {
            return Err(damaged(Position::Byte(16), "its list of events is damaged"));
        }
        if !self.section(56)?.is_empty() {
            let in_order =
                |number: u64| if self.is_big_endian { number.to_be_bytes() } else { number.to_le_bytes() };
            let words = [
                attribute_bytes - 16,
                attributes.start,
                attributes.end - attributes.start,
                data.start,
                data.end - data.start,
            ];
            self.header = words.iter().chain(&words[1..3]).copied().flat_map(in_order).collect();
        }
        let mut id_bytes = 0;
        for event in 1..=(attributes.end - attributes.start) / attribute_bytes {
            let ids = self.section(attributes.start + event * attribute_bytes - 16)?;
            id_bytes += ids.end - ids.start;
            self.within(0, id_bytes, "the list of its events' IDs")?;
        }
        if data.is_empty() {
            let remedy = "record again, and end `perf record` with Ctrl-C at worst";
            return Err(Fault::at(Position::Byte(48), "perf did not finish writing it", remedy));
        }
        let mut next = data.end;
        for feature in 0..256 {
            if self.number(FEATURES_AT + feature / 64 * 8, 8)? >> (feature % 64) & 1 == 1 {
                let section = self.section(next)?;
                self.feature(feature, section)?;
                next += 16;
            }
        }
        self.records(data)
    }

    fn feature(&mut self, feature: u64, section: Range<u64>) -> Result<(), Fault> {
        if feature == u64::from(Feature::DIR_FORMAT.0) {
            let remedy = "run `perf record` without --threads";
            return Err(Fault::whole("its samples are in other files", remedy));
        }
        let mut end = section.start;
        if feature == u64::from(Feature::CMDLINE.0) {
            end += 4 * self.number(section.start, 4)?;
        } else if feature == u64::from(Feature::EVENT_DESC.0) {
            let (events, attribute_bytes) = (self.number(end, 4)?, self.number(end + 4, 4)?);
            end += 8;
            for _ in 0..events {
                end += attribute_bytes;
                end += 8 + 8 * self.number(end, 4)? + self.number(end + 4, 4)?;
                if end > section.end {
                    break;
                }
            }
        }
        match end > section.end {
            true => Err(damaged(Position::Byte(section.start), "a list is longer than its section")),
            false => Ok(()),
        }
    }

    fn records(&mut self, data: Range<u64>) -> Result<(), Fault> {
        let mut at = data.start;
        while at < data.end {
            let (kind, mut length, position) =
                (self.number(at, 4)?, self.number(at + 6, 2)?, Position::Byte(at));
            if !KNOWN_RECORDS.iter().any(|known| known.contains(&kind)) || length < RECORD_HEADER_BYTES {
                let problem = format!("a record has the unknown kind {kind}, or the wrong length {length}");
                return Err(damaged(position, problem));
            }
            self.within(at, length, "a record")?;
            let refuse = |problem, remedy| Err(Fault::at(position, problem, remedy));
            match kind {
                _ if COMPRESSED.contains(&kind) => {
                    return refuse("its records are compressed", "run `perf record` without -z");
                }
                TRACING_DATA => {
                    return refuse("it is a pipe with tracepoints", "let `perf record` write a file");
                }
                MMAP2
                    if self.number(at + 4, 2)? & HAS_BUILD_ID != 0
                        && self.number(at + 40, 1)? > MOST_BUILD_ID_BYTES =>
                {
                    return Err(damaged(position, "a mapping's build ID is too long"));
                }
                AUXTRACE => length = length.saturating_add(self.number(at + 8, 8)?),
                FEATURE if length >= 16 => {
                    let feature = self.number(at + 8, 8)?;
                    self.feature(feature & u64::from(u32::MAX), at + 16..at + length)?;
                }
                _ => {}
            }
            at = self.within(at, length, "a record")?.end;
        }
        Ok(())
    }
}

pub(super) fn damaged(position: Position, problem: impl Into<String>) -> Fault {
    Fault::at(position, problem, "copy or record the perf.data again")
}
